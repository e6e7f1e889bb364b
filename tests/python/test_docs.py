"""Runs the manual's `sh` and `python` blocks, each page in order in one folder. test_install.py builds its C++."""

import os
import subprocess

import pytest

from conftest import code_blocks, needs_mpi


@pytest.mark.parametrize("page", ["python.md", pytest.param("sweeps.md", marks=needs_mpi)])
def test_the_examples_run(page, capfd):
    names = {}
    blocks = code_blocks(page)
    for language, code in blocks:
        if language == "python":
            exec(code, names)
        elif language == "sh":
            for task in "1234" if "--array=1-4" in code else "1":
                slurm = {"SLURM_ARRAY_TASK_ID": task, "SLURM_ARRAY_TASK_COUNT": "4"}
                subprocess.run(["sh", "-ec", code], env={**os.environ, **slurm}, check=True)
        else:
            continue
        assert capfd.readouterr().out, code
    assert len(blocks) >= 3
