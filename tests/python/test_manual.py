"""Runs the tutorials and the reference pages. A `toml` block is saved under the name in its first line."""

import subprocess
from pathlib import Path

import pytest

from conftest import ROOT, code_blocks

PAGES = ["tutorial-theory.md", "tutorial-filters.md", "tutorial-data.md", "problem-files.md", "result-files.md"]
PAGES += ["reports.md", "advice.md", "ode.md"]


@pytest.mark.parametrize("page", PAGES)
def test_the_page_runs(page, capfd):
    names = {}
    for language, code in code_blocks(page):
        if language == "toml":
            Path(code.split()[1]).write_text(code)
            continue
        if language == "python":
            exec(code, names)
        else:
            subprocess.run(["sh", "-ec", code], check=True)
        assert capfd.readouterr().out, code


def test_the_readme_runs():
    Path("examples").symlink_to(ROOT / "examples")
    Path("scripts").symlink_to(ROOT / "scripts")
    Path("build").symlink_to(ROOT / "build")
    commands = [line for _, code in code_blocks("../README.md") for line in code.splitlines()]
    for command in commands:
        if not command.startswith("scripts/test"):  # That one runs before this test does.
            assert subprocess.run(["sh", "-ec", command], check=True, capture_output=True).stdout, command
    assert Path("diabetes.h5").exists()
    assert Path("advice.html").exists()
