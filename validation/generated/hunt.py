"""Solves generated problems under the default tolerance, and counts the right, the refused and the wrong answers."""

import argparse
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import families
import h5py

ALLOWED = 3e-3
VERDICTS = ("right", "refused", "wrong")


def judge(program: Path, seed: int) -> tuple[str, str, str]:
    """The family, the verdict, and the reason for it."""
    family, problem = families.problem(seed)
    with tempfile.TemporaryDirectory() as folder:
        source, result = Path(folder, "problem.toml"), Path(folder, "result.h5")
        source.write_text(problem.toml + f'methods = ["{problem.method}"]\n')
        command = [str(program), "run", str(source), "-q", "--threads=1", "-o", str(result)]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            return family, "refused" if done.returncode in (1, 2) else "wrong", done.stderr.strip()
        with h5py.File(result) as file:
            group = file[problem.method]
            for known in problem.known:
                found = float(group[known.variable][()][known.index])
                if not abs(found - known.value) <= ALLOWED * known.size:
                    reason = f"{known.variable} is {found:.6g}, not {known.value:.6g}"
                    return family, "wrong", f"{reason} (estimate {group['error_estimate'][()]:.1g})"
    return family, "right", ""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=Path(__file__).parents[2] / "build/bin/sgdcast")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--family", action="append", help="only this one; may be repeated")
    parser.add_argument("--print", type=int, metavar="SEED", help="print one problem instead")
    arguments = parser.parse_args()
    if arguments.print is not None:
        _, problem = families.problem(arguments.print)
        print(f'{problem.toml}methods = ["{problem.method}"]', *problem.known, sep="\n# ")
        return 0
    seeds = [
        seed
        for seed in range(arguments.first, arguments.first + arguments.count)
        if not arguments.family or families.family_of(seed).__name__ in arguments.family
    ]
    counts: dict[str, Counter[str]] = {}
    with ThreadPoolExecutor(arguments.jobs) as pool:
        verdicts = pool.map(partial(judge, arguments.program), seeds)
        for seed, (family, verdict, reason) in zip(seeds, verdicts, strict=True):
            counts.setdefault(family, Counter())[verdict] += 1
            if reason:
                print(f"{seed} {family} {verdict}: {reason}", file=sys.stderr, flush=True)
    counts["all"] = sum(counts.values(), Counter())
    print("| family | right | refused | wrong |\n|---|---|---|---|")
    for family, count in counts.items():
        print("|", family, *(f"| {count[verdict]}" for verdict in VERDICTS), "|")
    return 1 if counts["all"]["wrong"] else 0


if __name__ == "__main__":
    sys.exit(main())
