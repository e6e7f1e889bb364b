"""Runs sgdcast as a user would, and reads what it wrote."""

import json
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Settings = Mapping[str, object]
ROOT = Path(__file__).resolve().parents[2]


class ProgramError(Exception):
    """The program refused a problem or failed on it."""


@dataclass(frozen=True)
class Result:
    """A result file, whose variables are named "method/variable", and the command that made it."""

    path: Path
    command: str

    def __getitem__(self, name: str) -> Array:
        with h5py.File(self.path) as file:
            return np.asarray(file[name][()], dtype=np.float64)

    def last(self, name: str) -> float:
        """A scalar, or the value of a curve at its last time."""
        return float(self[name].flat[-1])

    def at(self, name: str, time: float) -> Array:
        """A curve, or each curve of a sweep, interpolated to one time."""
        times = self[name.split("/")[0] + "/t"]
        return np.asarray(np.apply_along_axis(lambda curve: np.interp(time, times, curve), -1, self[name]))

    def exponent(self, name: str) -> Array:
        """The p of a decay t^-p, over the last factor of two in time."""
        times = self[name.split("/")[0] + "/t"]
        first = int(np.searchsorted(times, times[-1] / 2))
        return np.asarray(np.log(self[name][..., first] / self[name][..., -1]) / np.log(times[-1] / times[first]))


def toml(value: object) -> str:
    """The text that --set takes. None removes a key."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key} = {toml(item)}" for key, item in value.items()) + "}"
    return "" if value is None else json.dumps(value)


class Program:
    """Solves each distinct problem once, leaving its result and its report in a folder."""

    def __init__(self, executable: Path, folder: Path) -> None:
        self.executable = executable
        self.folder = folder
        self.results: dict[str, Result] = {}

    def solve(self, problem: str, settings: Settings, vary: Mapping[str, Sequence[float]]) -> Result:
        """`problem` is the stem of a file in this folder or in examples/."""
        own = f"validation/papers/{problem}.toml"
        arguments = ["sweep" if vary else "run", own if (ROOT / own).exists() else f"examples/{problem}.toml"]
        for key, value in settings.items():
            arguments += ["--set", f"{key}={toml(value)}"]
        for key, values in vary.items():
            arguments += ["--vary", f"{key}={','.join(map(str, values))}"]
        command = " ".join(["sgdcast"] + [f"'{word}'" if "=" in word else word for word in arguments])
        if command not in self.results:
            path = self.folder / f"{problem}-{len(self.results)}.h5"
            self.call(*arguments, "-o", str(path), "--quiet", *(["--restart"] if vary else []))
            self.call("show", str(path), "--report", str(path.with_suffix(".html")))
            self.results[command] = Result(path, command)
        return self.results[command]

    def call(self, *arguments: str) -> None:
        done = subprocess.run([self.executable, *arguments], cwd=ROOT, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise ProgramError(f"sgdcast {' '.join(arguments)} ended with status {done.returncode}: {done.stderr}")
