"""The benchmark's problems, and one way to run them."""

import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np

LINE = """model = { kind = "diffusion", state = ["x"], drift = ["-x"], diffusion = [["0.5"]] }
start = { at = 2, std = 0.1 }
question = { kind = "density", times = [1], methods = ["fokker_planck"] }
grid = { bounds = [[-5, 5]], tolerance = 4e-5 }"""

PLANE = """[model]
kind = "diffusion"
state = ["x", "y"]
drift = ["-x - 0.3*y", "-0.3*x - 0.6*y"]
diffusion = [[0.5, 0.3], [0.3, 0.4]]
[start]
at = [1.5, -1]
std = 0.25
[question]
kind = "density"
times = [1]
methods = ["fokker_planck"]
[grid]
bounds = [[-5, 5], [-5, 5]]
tolerance = 1.7e-3"""

SPACE = """start = { at = 0.5, std = 0.4 }
question = { kind = "density", times = [0.1], methods = ["fokker_planck"] }
grid.bounds = [[-4, 4], [-4, 4], [-4, 4]]
[model]
kind = "diffusion"
state = ["x", "y", "z"]
drift = ["-x - 0.2*y", "-y", "-z"]
diffusion = [[0.4, 0.1, 0], [0.1, 0.3, 0], [0, 0, 0.5]]"""

WELLS = """model.kind = "diffusion"
model.state = ["x", "y"]
model.drift = ["x - x^3", "0.5*x - y"]
model.diffusion = [[0.3, 0], [0, 0.3]]
start = { at = [-1, 0], std = 0.2 }
grid.bounds = [[-3, 3], [-4, 4]]
"""
EQUILIBRIUM = WELLS + 'question = { kind = "equilibrium", methods = ["fokker_planck"] }'
PASSAGE = WELLS + 'question = { kind = "passage", until = 20, target = "x > 0.5", methods = ["fokker_planck"] }'
MOVING_PLANE = PLANE.replace('"-x - 0.3*y"', '"sin(3*t) - x - 0.3*y"')

LINE_CHAIN = """model = { kind = "lms", eigenvalues = [1], noise_variance = 1 }
rule.learning_rate = 0.1
start = { at = 1, std = 0.2 }
question = { kind = "density", times = [20], methods = ["exact"] }
grid.bounds = [[-3, 3]]"""

FILTER = """model = { kind = "filter", ar = [0.8], noise_variance = 1 }
question = { kind = "curve", methods = ["simulation"], times = [49999], window = 50000 }"""

SPECTRUM = """model = { kind = "lms", eigenvalues = "i^-1.5", dimension = 100000, noise_variance = 0.01 }
question.kind = "stability"
"""
OVERLAPS = """model = { kind = "committee", students = 3, teachers = 3 }
rule.learning_rate = 1
question = { kind = "curve", until = 300, methods = ["order_parameters"] }"""

SIMULATED = """
rule.learning_rate = 0.05
start.at = 1
question = { kind = "curve", times = [1000], methods = ["simulation"] }
simulation.runs = 100000
"""
LMS = 'model = { kind = "lms", eigenvalues = [4], noise_variance = 1 }' + SIMULATED
TYPED_LMS = (
    SIMULATED
    + """[model]
kind = "custom"
state = ["w"]
loss = "(e - w*x)^2/2"
random = { x = { law = "normal", std = 2 }, e = { law = "normal" } }"""
)

POWER_LAW = """model = { kind = "lms", eigenvalues = "i^-1.5", dimension = 100000, noise_variance = 0.01 }
rule.learning_rate = "0.2/(1 + t/100)"
start.at = "1/sqrt(i)"
question = { kind = "curve", until = 1000, methods = ["exact"] }"""
CONTINUOUS = POWER_LAW.replace('"exact"', '"continuous"').replace("100000", "10000")

WIDE_DATA = """model = { kind = "least_squares", data = "wide.csv" }
rule.learning_rate = 0.005
question = { kind = "curve", until = 10000, methods = ["exact"] }"""

PLANE_CHAIN = """model = { kind = "competitive", width = 1.1, height = 1.0 }
rule.learning_rate = 0.05
start = { at = [0, 0.25], std = 0.03 }
question = { kind = "density", times = [100], methods = ["exact"] }
grid = { bounds = [[-0.6, 0.6], [-0.6, 0.6]], walls = "reflecting" }"""

COMMITTEE = """model = { kind = "committee", students = 2, teachers = 2, noise_variance = 0.01 }
question = { kind = "schedule", until = 600, methods = ["optimal"] }
"""
PAPER_START = "start = { R = [[8e-7, 3e-7], [1e-7, 6e-7]], Q = [[0.2, 5e-7], [5e-7, 0.4]] }"

LMS_SCHEDULE = """model = { kind = "lms", eigenvalues = [1, 0.1], noise_variance = 1 }
start.at = 1
question = { kind = "schedule", until = 100000, methods = ["optimal"] }"""

NETWORK_STEPS = 100_000
NETWORK = f"""rule.learning_rate = 0.1
question = {{ kind = "curve", times = [{NETWORK_STEPS}] }}
simulation.runs = 1
[model]
kind = "network"
layers = [70, 70, 39]
hidden = "sigmoid"
output = "sigmoid"
data = "classes.csv"
"""


@dataclass
class Measured:
    seconds: float
    megabytes: float
    variables: dict[str, Any]


@dataclass
class Runner:
    program: Path
    folder: Path

    def write_data(self) -> Any:
        """Writes the two data files, and returns the classes' table with one-hot targets."""
        generator = np.random.default_rng(0)
        wide = generator.standard_t(8, size=(2000, 61))
        wide[:, -1] += wide[:, :-1].sum(axis=1) / 8
        np.savetxt(self.folder / "wide.csv", wide, delimiter=",", fmt="%.6f")
        inputs, labels = generator.normal(size=(390, 70)), np.arange(390) % 39
        np.savetxt(self.folder / "classes.csv", np.c_[inputs, labels], delimiter=",", fmt="%.6f")
        return np.c_[inputs, np.eye(39)[labels]]

    def advise(self, *arguments: str) -> Measured:
        """The whole process's seconds and peak memory, on one thread."""
        command = ["time", "-f%e %M", str(self.program), "advise", "-q", "--threads=1", *arguments]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=True)
        seconds, kilobytes = done.stderr.split()[-2:]
        return Measured(float(seconds), int(kilobytes) / 1024, {})

    def sweep(self, problem: str, key: str, low: float, high: float, points: int) -> float:
        """The method's mean seconds over a sweep on one thread, in which its code is loaded only once."""
        source, result = self.folder / "problem.toml", self.folder / "sweep.h5"
        source.write_text(problem)
        command = [str(self.program), "sweep", str(source), "-q", "-o", str(result), "--threads=1", "--restart"]
        subprocess.run([*command, f"--vary={key}=lin:{low}:{high}:{points}"], capture_output=True, check=True)
        with h5py.File(result) as file:
            return float(next(iter(file.values())).attrs["seconds"]) / points

    def run(self, problem: str, *overrides: str, threads: int = 1, repeats: int = 1) -> Measured:
        """The method's own `seconds`, best of the repeats, and the whole process's peak memory."""
        source, result, memory = (self.folder / name for name in ("problem.toml", "result.h5", "memory.txt"))
        source.write_text(problem)
        command = ["time", "-f%M", f"-o{memory}", str(self.program), "run", str(source), "-q", "-o", str(result)]
        command += ["--threads", str(threads), *(f"--set={each}" for each in overrides)]
        times = []
        for _ in range(repeats):
            done = subprocess.run(command, capture_output=True, text=True, check=False)
            if done.returncode != 0:
                raise SystemExit(done.stderr)
            with h5py.File(result) as file:
                group = next(iter(file.values()))
                times.append(float(group.attrs["seconds"]))
                variables = {name: data[()] for name, data in group.items() if data.size < 1e6}
        return Measured(min(times), int(memory.read_text()) / 1024, variables)
