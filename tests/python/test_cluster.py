"""Sweeps as processes: under mpirun, killed, and measured."""

import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest
import xarray as xr

import sgdcast
from conftest import BUILD, needs_mpi

PROBLEM = """
model = { kind = "lms", eigenvalues = [0.5, 2.0], noise_variance = 1.0 }
rule = { learning_rate = 0.1 }
start = { at = 1.0 }
question = { kind = "curve", until = 2000, methods = ["exact", "simulation"] }
"""
SWEEP = "sgdcast sweep lms.toml --vary rule.learning_rate=log:0.01:0.1:30 --vary rule.momentum=0,0.5,7".split()
TWO_RANKS = ["mpirun", "-n", "2"]


@pytest.fixture(autouse=True)
def problem_file(in_an_empty_folder):
    Path("lms.toml").write_text(PROBLEM)


def execute(command):
    return subprocess.run(command, capture_output=True, text=True)


def assert_same_as_serial(path):
    assert execute([*SWEEP, "--threads", "1", "-o", "serial.h5"]).returncode == 0
    serial, other = sgdcast.open("serial.h5"), sgdcast.open(path)
    assert other.attrs == serial.attrs
    assert list(other) == ["exact", "simulation"]
    for method in serial:
        xr.testing.assert_equal(other[method], serial[method])


def begin(command):
    """Starts a sweep into out.h5, and returns once several points are finished."""
    process = subprocess.Popen([*command, "-o", "out.h5"], stderr=subprocess.PIPE, text=True)
    journal = Path("out.h5.points")
    while not journal.exists() or journal.stat().st_size < 60_000:
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.002)
    return process


def children(pid):
    parents = {}
    for status in Path("/proc").glob("[0-9]*/status"):
        try:
            parents[int(status.parent.name)] = int(re.search(r"PPid:\s*(\d+)", status.read_text())[1])
        except OSError:
            continue  # It has ended.
    return [child for child, parent in parents.items() if parent == pid]


@needs_mpi
def test_a_killed_two_rank_sweep_resumes_to_the_numbers_of_a_serial_run():
    launcher = begin([*TWO_RANKS, *SWEEP])
    ranks = children(launcher.pid)
    for rank in ranks:
        os.kill(rank, signal.SIGKILL)
    launcher.communicate()
    assert len(ranks) == 2
    assert not Path("out.h5").exists()

    changed = execute([*TWO_RANKS, *SWEEP, "-o", "out.h5", "--set", "simulation.seed=1"])
    assert changed.returncode == 2
    assert changed.stderr.count("simulation.seed = 1") == 1

    resumed = execute([*TWO_RANKS, *SWEEP, "-o", "out.h5"])
    assert resumed.returncode == 0, resumed.stderr
    assert 4 <= int(re.search(r"resuming: (\d+) of 90", resumed.stderr)[1]) < 90
    assert resumed.stdout.count("Swept 90 points") == 1
    assert not Path("out.h5.points").exists()
    assert_same_as_serial("out.h5")


@needs_mpi
def test_ranks_that_read_different_problems_stop():
    ranks = execute(["mpirun", "-n", "1", *SWEEP, ":", "-n", "1", *SWEEP, "--set", "start.at=2"])
    assert ranks.returncode != 0
    assert "another problem than rank 0" in ranks.stderr


@needs_mpi
def test_there_may_be_more_ranks_than_points():
    ranks = execute(["mpirun", "-n", "3", "sgdcast", "sweep", "lms.toml", "--vary", "start.at=1"])
    assert ranks.returncode == 0, ranks.stderr
    assert sgdcast.open("lms-sweep.h5")["exact"].point_status.values.tolist() == [0]


def test_the_plain_command_does_not_load_mpi():
    libraries = execute(["ldd", BUILD / "bin/sgdcast"]).stdout
    assert "libsgdcast" in libraries
    assert "libmpi" not in libraries


def test_ctrl_c_saves_what_is_finished_and_the_same_command_goes_on():
    process = begin(SWEEP)
    process.send_signal(signal.SIGINT)
    assert "the same command resumes" in process.communicate()[1]
    assert process.returncode == 130
    partial = sgdcast.open("out.h5")
    assert partial.attrs["status"] == "interrupted"
    assert set(partial["exact"].point_status.values.flat) == {0, 2, 3}
    assert execute([*SWEEP, "-o", "out.h5"]).returncode == 0
    assert_same_as_serial("out.h5")


def test_the_shards_of_a_job_array_merge_to_the_numbers_of_a_serial_run():
    for shard in ("1/3", "2/3", "3/3"):
        assert execute([*SWEEP, "--shard", shard]).returncode == 0
    assert execute(["sgdcast", "merge", *Path().glob("lms-shard*.h5"), "-o", "out.h5"]).returncode == 0
    assert_same_as_serial("out.h5")
    for shard in ("3", "1/0", "-1/3", "4/3", "1/3x"):
        assert execute([*SWEEP, f"--shard={shard}"]).returncode == 2


def test_memory_does_not_grow_with_the_number_of_points():
    def peak_megabytes(rates):
        command = ["sgdcast", "sweep", "lms.toml", "--quiet", "--set", "question.methods=exact"]
        command += ["--set", "question.until=100", "--set", f"model.eigenvalues={[0.1] * 50}"]
        command += ["--vary", f"rule.learning_rate=log:0.01:0.1:{rates}"]
        # GNU time forks from a small process. A child of this one would start with Python's peak.
        return int(execute(["/usr/bin/time", "-f", "%M", *command]).stderr) / 1024

    few, many = peak_megabytes(500), peak_megabytes(2500)
    assert os.path.getsize("lms-sweep.h5") > 100e6
    assert many < few + 10


@needs_mpi
def test_a_launcher_of_another_mpi_is_noticed(monkeypatch):
    monkeypatch.setenv("PMI_SIZE", "2")
    done = execute([*SWEEP, "-o", "out.h5"])
    assert done.returncode == 2
    assert re.search("MPI.*--shard", done.stderr)
    assert not Path("out.h5").exists()
