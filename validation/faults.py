"""Checks that no fault leaves a partial or corrupt result, or loses an earlier one.

    python3 validation/faults.py [--kills 200] [--program build/bin/sgdcast]

It needs h5py, so that the files are judged by a reader other than the program's own.
"""

import argparse
import hashlib
import os
import random
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import h5py

# Cheap to compute and 16 MB to write, so that many kills fall inside the write.
PROBLEM = f"""
model = {{ kind = "lms", eigenvalues = "1/i", dimension = 1000, noise_variance = 1 }}
rule.learning_rate = 0.01
start.at = 1
question = {{ kind = "curve", methods = ["exact"], times = {list(range(2000))} }}
"""
RATES = [0.01, 0.02, 0.03, 0.04]
HOUR_LONG = ["--set", "question.methods=simulation", "--set", "simulation.runs=1e6"]


class FaultError(Exception):
    """A promise was broken."""


def require(condition: bool, message: str) -> None:
    if not condition:
        raise FaultError(message)


def digest(file: h5py.File) -> str:
    """A fingerprint of all that does not vary between runs of one problem."""
    total = hashlib.sha256((file.attrs["status"] + file.attrs["problem"]).encode())
    for group in file.values():
        for dataset in group.values():
            total.update(dataset[()].tobytes())
    return total.hexdigest()


class Bench:
    """A folder with one problem and one result, which is always that of one of the rates."""

    def __init__(self, program: Path, folder: Path) -> None:
        self.program = program
        self.folder = folder
        self.problem = folder / "problem.toml"
        self.result = folder / "result.h5"
        self.problem.write_text(PROBLEM)
        self.rates: dict[str, float] = {}
        for rate in RATES:
            began = time.monotonic()
            subprocess.run(self.command(rate), check=True)
            self.seconds = time.monotonic() - began
            with h5py.File(self.result) as file:
                self.rates[digest(file)] = rate

    def command(self, rate: float, output: Path | None = None) -> list[str]:
        setting = f"rule.learning_rate={rate}"
        return [str(self.program), "run", str(self.problem), "-q", "--set", setting, "-o", str(output or self.result)]

    def stored_rate(self) -> float:
        with h5py.File(self.result) as file:
            found = digest(file)
        require(found in self.rates, "the result is none of those that were being written")
        return self.rates[found]

    def other_rate(self) -> float:
        return RATES[(RATES.index(self.stored_rate()) + 1) % len(RATES)]

    def sweep_up(self) -> int:
        """Removes the temporary files, and counts them."""
        leftovers = list(self.folder.glob(".*"))
        for path in leftovers:
            path.unlink()
        return len(leftovers)

    def expect_failure(
        self, command: list[str], status: int, cause: str, setup: Callable[[], None] | None = None
    ) -> None:
        before = self.result.read_bytes()
        ended = subprocess.run(command, capture_output=True, text=True, preexec_fn=setup, timeout=60, check=False)
        require(ended.returncode == status and cause in ended.stderr, f"exit {ended.returncode}: {ended.stderr}")
        require(self.result.read_bytes() == before, "the earlier result changed")
        require(self.sweep_up() == 0, "a temporary file was left")


def kills(bench: Bench, count: int) -> str:
    moments = random.Random(0)
    outcomes: Counter[str] = Counter()
    for _ in range(count):
        rate = bench.other_rate()
        with subprocess.Popen(bench.command(rate)) as process:
            time.sleep(moments.uniform(0, 1.2 * bench.seconds))
            process.kill()
        renamed = bench.stored_rate() == rate
        require(renamed or process.returncode != 0, "a run ended well without writing")
        outcomes["after the rename" if renamed else "while writing" if bench.sweep_up() else "before writing"] += 1
    return ", ".join(f"{number} {moment}" for moment, number in outcomes.most_common())


def size_limits(bench: Bench) -> str:
    size = bench.result.stat().st_size
    limits = [0, 100, 2000, 5000, 50_000, size // 2, size - 5000, size - 1]
    for limit in limits:

        def confine(limit: int = limit) -> None:
            resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

        bench.expect_failure(bench.command(bench.other_rate()), 1, "unchanged", confine)
    return f"{len(limits)} sizes"


def full_disk(bench: Bench) -> str:
    """A real one: a small file system in memory, mounted in a namespace that ends with the run."""
    isolated = ["unshare", "--map-root-user", "--mount"]
    disk = bench.folder / "disk"
    disk.mkdir()
    probe = [*isolated, "mount", "-t", "tmpfs", "none", str(disk)]
    if not shutil.which("unshare") or subprocess.run(probe, capture_output=True, check=False).returncode != 0:
        return "SKIPPED, since this system allows no private mount"
    script = """
        disk=$1 earlier=$2 size=$3; shift 3
        mount -t tmpfs -o "size=$size" none "$disk" && cp "$earlier" "$disk/r.h5" || exit 99
        "$@"; status=$?
        cmp -s "$earlier" "$disk/r.h5" && [ "$(ls -A "$disk")" = r.h5 ] || exit 98
        exit $status"""
    size = bench.result.stat().st_size
    spaces = [0, 4096, 65536, size // 2, size - 16384]
    for space in spaces:
        mounted = [*isolated, "sh", "-c", script, "sh", str(disk), str(bench.result), str(size + space)]
        bench.expect_failure([*mounted, *bench.command(bench.other_rate(), disk / "r.h5")], 1, "No space left")
    return f"{len(spaces)} sizes"


def unwritable_folder(bench: Bench) -> str:
    # Root writes anywhere, unless it gives up the capability to.
    ordinary = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] if os.geteuid() == 0 else []
    bench.folder.chmod(0o555)
    try:
        bench.expect_failure([*ordinary, *bench.command(0.01), *HOUR_LONG], 2, "Permission denied")
    finally:
        bench.folder.chmod(0o755)
    return "refused before computing"


def output_is_input(bench: Bench) -> str:
    link = bench.folder / "link"
    link.symlink_to(bench.problem)
    for output in (bench.problem, link):
        bench.expect_failure(bench.command(0.01, output), 2, "also reads")
    require(bench.problem.read_text() == PROBLEM, "the problem was overwritten")
    return "refused, directly and through a link"


def races(bench: Bench) -> str:
    rounds, reads = 10, 0
    for _ in range(rounds):
        processes = [subprocess.Popen(bench.command(rate)) for rate in RATES[:2]]
        while any(process.poll() is None for process in processes):
            bench.stored_rate()
            reads += 1
        require(all(process.wait() == 0 for process in processes), "a run failed")
        require(bench.stored_rate() in RATES[:2] and bench.sweep_up() == 0, "neither result was kept")
    return f"{rounds} races, read {reads} times meanwhile"


def held_open(bench: Bench) -> str:
    old, new = bench.stored_rate(), bench.other_rate()
    with h5py.File(bench.result) as file:
        subprocess.run(bench.command(new), check=True)
        require(bench.rates.get(digest(file)) == old, "the reader's file changed")
    require(bench.stored_rate() == new, "the new result is missing")
    return "the reader keeps the old file"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--program", type=Path, default=Path(__file__).parents[1] / "build/bin/sgdcast")
    arguments = parser.parse_args()
    faults: dict[str, Callable[[Bench], str]] = {
        f"{arguments.kills} kills": lambda bench: kills(bench, arguments.kills),
        "file size limit": size_limits,
        "full disk": full_disk,
        "unwritable folder": unwritable_folder,
        "output is an input": output_is_input,
        "two runs, one path": races,
        "reader holds the file": held_open,
    }
    failures = 0
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(arguments.program.resolve(), Path(folder))
        for name, fault in faults.items():
            try:
                print(f"{name:<24}{fault(bench)}", flush=True)
            except (FaultError, OSError) as error:
                print(f"{name:<24}FAILED: {error}", flush=True)
                failures += 1
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
