"""Checks sgdcast against the figures and claims of the two papers, and writes a gallery of its reports."""

import argparse
import sys
import time
from pathlib import Path

import errata
import experiments
import orr_annealing
import orr_densities
import orr_momentum
import saad_rattray
from figure import Check, Entry, Figure
from gallery import write_gallery
from program import ROOT, Program, ProgramError

MODULES = [orr_densities, orr_momentum, orr_annealing, experiments, saad_rattray, errata]


def entries() -> list[Entry]:
    found = [value for module in MODULES for value in vars(module).values() if isinstance(value, Entry)]
    return sorted(found, key=lambda entry: (not entry.name.startswith(("Orr", "Saad")), entry.name))


def study(entry: Entry, program: Program) -> Figure:
    figure = Figure(entry.name, (entry.study.__doc__ or "").splitlines()[0].rstrip("."), entry.basis, program)
    start = time.monotonic()
    try:
        entry.study(figure)
    except (ProgramError, KeyError) as error:
        figure.checks.append(Check("the program answers", str(error).strip(), "a complete result", False, None))
    print(f"{figure.name}: {figure.title}: {figure.verdict} ({time.monotonic() - start:.1f} s)")
    for check in figure.checks:
        print(f"  {'ok  ' if check.passed else 'FAIL'} {check.claim}: {check.measured} (required: {check.required})")
        if check.contradicts:
            print(f"       contradicts the paper: {check.contradicts}")
    for row in figure.table:
        print(f"  | {' | '.join(row)} |")
    sys.stdout.flush()
    return figure


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/validate", description=__doc__)
    parser.add_argument("figures", nargs="*", metavar="FIGURE", help="only those with this in their name, such as 5.2")
    parser.add_argument("--quick", action="store_true", help="leave out the slow figures")
    parser.add_argument("--program", type=Path, default=ROOT / "build/bin/sgdcast", metavar="PATH")
    parser.add_argument("--output", type=Path, default=ROOT / "build/validation", metavar="FOLDER")
    options = parser.parse_args()
    if not options.program.is_file():
        parser.error(f"there is no program at {options.program}")
    chosen = [
        entry
        for entry in entries()
        if (entry.quick or not options.quick)
        and any(part.lower() in entry.name.lower() for part in options.figures or [""])
    ]
    if not chosen:
        parser.error("no figure matches; there are " + ", ".join(entry.name for entry in entries()))

    options.output.mkdir(parents=True, exist_ok=True)
    program = Program(options.program.resolve(), options.output.resolve())
    figures = [study(entry, program) for entry in chosen]
    write_gallery(figures, options.output / "index.html")
    outcomes = [check.passed for figure in figures for check in figure.checks]
    print(f"The gallery is {options.output / 'index.html'}")
    print(f"{sum(outcomes)} passed, {outcomes.count(False)} failed")
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
