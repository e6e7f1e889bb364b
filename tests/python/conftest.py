"""scripts/test-python runs these, with the package on PYTHONPATH and the build folder in SGDCAST_BUILD."""

import os
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("SGDCAST_BUILD", ROOT / "build")).resolve()

needs_mpi = pytest.mark.skipif(
    not (BUILD / "bin/sgdcast-mpi").exists() and "CI" not in os.environ, reason="built without MPI"
)


def code_blocks(page):
    """(language, code) for each block of a page of the manual."""
    return re.findall(r"^```(\w+)\n(.*?)^```", (ROOT / "docs" / page).read_text(encoding="utf-8"), re.M | re.S)


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{BUILD / 'bin'}{os.pathsep}{os.environ['PATH']}")
    # Test machines may have one core, and only the user root.
    monkeypatch.setenv("OMPI_MCA_rmaps_base_oversubscribe", "1")
    monkeypatch.setenv("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe")
    monkeypatch.setenv("OMPI_ALLOW_RUN_AS_ROOT", "1")
    monkeypatch.setenv("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1")


@pytest.fixture
def lms():
    return {
        "model": {"kind": "lms", "eigenvalues": [0.5, 2.0], "noise_variance": 1},
        "rule": {"learning_rate": 0.1},
        "start": {"at": [1, 2]},
        "question": {"kind": "curve", "times": [0, 5, 20], "methods": ["exact", "simulation"]},
        "simulation": {"runs": 64},
    }
