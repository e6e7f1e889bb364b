"""Checks that each folder includes only those before it, and has tests under its own name."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LAYERS = {
    "solvers": "include core linear ode ensemble grid refine hermite markov fokker_planck "
    "spectrum phase control action",
    "models": "include core formula rule descent update views linear lms least_squares logistic moments filter tuning "
    "custom competitive network diffusion committee typed",
    "drivers": "include result table output toolkit problem questions summary sweep report advice cli python",
}
ORDER = [ROOT / layer / folder for layer, folders in LAYERS.items() for folder in folders.split()]


def later_includes(folder: Path) -> Iterator[str]:
    for source in sorted(folder.rglob("*.[ch]pp")):
        for header in re.findall(r'^#include "(.+)"', source.read_text(), re.MULTILINE):
            for later in ORDER[ORDER.index(folder) + 1 :]:
                path = later / header if later.name == "include" else later.parent / header
                if path.is_relative_to(later) and path.exists():
                    yield f"{source.relative_to(ROOT)} includes {header}, from a later folder"


def has_tests(folder: Path) -> bool:
    tests = ROOT / "tests" / (folder.name if folder.name == "python" else folder.relative_to(ROOT))
    return folder.name == "include" or tests.is_dir() or tests.with_suffix(".cpp").exists()


def faults() -> Iterator[str]:
    for folder in sorted(path for layer in LAYERS for path in (ROOT / layer).iterdir() if path.is_dir()):
        if folder not in ORDER:
            yield f"{folder.relative_to(ROOT)} has no place in scripts/check_layout.py"
            continue
        yield from later_includes(folder)
        if not has_tests(folder):
            yield f"{folder.relative_to(ROOT)} has no tests under its name"


if __name__ == "__main__":
    sys.exit("\n".join(faults()) or 0)
