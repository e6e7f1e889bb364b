#!/usr/bin/env python3
"""Measures how a sweep scales: two MPI ranks against one on 100 equal points, and memory against the points.

Needs mpirun, GNU time and two idle cores. Exits with 1 if two ranks are less than 1.7 times as fast as one.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PROBLEM = """
model = { kind = "lms", eigenvalues = [0.4, 4.0], noise_variance = 1.0 }
rule = { learning_rate = 0.05 }
start = { at = 1.0 }
question = { kind = "curve", methods = ["simulation"] }
"""
GOAL = 1.7


def seconds_on(ranks: int, updates: int, sweep: list[str]) -> float:
    began = time.perf_counter()
    points = ["--vary", "simulation.seed=lin:1:100:100", "--set", f"question.until={updates}", "--threads", "1"]
    subprocess.run(["mpirun", "--use-hwthread-cpus", "-n", str(ranks), *sweep, *points], check=True)
    return time.perf_counter() - began


def peak_megabytes(points: int, sweep: list[str]) -> float:
    command = ["/usr/bin/time", "-f", "%M", *sweep, "--set", "question.methods=exact", "--set", "question.until=100"]
    command += ["--vary", f"rule.learning_rate=lin:0.01:0.1:{points // 100}", "--vary", "start.at=lin:1:2:100"]
    return int(subprocess.run(command, check=True, capture_output=True).stderr) / 1024


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=Path(__file__).resolve().parents[1] / "build/bin/sgdcast")
    parser.add_argument("--repeats", type=int, default=3, help="the best time of so many counts")
    parser.add_argument("--updates", type=int, default=25_000, help="the length of each point's simulation")
    arguments = parser.parse_args()
    os.environ.update(OMPI_ALLOW_RUN_AS_ROOT="1", OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1")

    with tempfile.TemporaryDirectory() as folder:
        problem = Path(folder, "lms.toml")
        problem.write_text(PROBLEM)
        sweep = [str(arguments.program), "sweep", str(problem), "-o", str(Path(folder, "out.h5")), "--quiet"]
        pairs = [[seconds_on(ranks, arguments.updates, sweep) for ranks in (1, 2)] for _ in range(arguments.repeats)]
        one, two = min(pair[0] for pair in pairs), min(pair[1] for pair in pairs)
        print(f"100 points: {one:.2f} s on one rank, {two:.2f} s on two: {one / two:.2f} times as fast (goal {GOAL})")
        for points in (1000, 10_000, 100_000):
            print(f"{points:>7} points: {peak_megabytes(points, sweep):.0f} MB at the peak")
    return 0 if one / two >= GOAL else 1


if __name__ == "__main__":
    sys.exit(main())
