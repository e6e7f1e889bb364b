"""The package inside programs that fork, keep threads, change folder, or open the same files."""

import copy
import multiprocessing
import os
import pickle
import subprocess
import sys
import threading
from pathlib import Path

import h5py
import pytest
import xarray as xr

import sgdcast

FORK = multiprocessing.get_context("fork")
SEEDS = {"simulation.seed": range(8)}
SLOW = {"question.methods": ["simulation"], "question.times": [1000], "simulation.runs": 20000}


def succeeds_in_a_child(action):
    child = FORK.Process(target=action, daemon=True)
    child.start()
    child.join(60)
    child.kill()
    return child.exitcode == 0


def run_script(problem, script):
    code = f"import resource, threading, time, sgdcast\nproblem = {problem!r}\nslow = {SLOW!r}\n{script}"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=300, check=False)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_process_may_fork_after_a_threaded_run(lms):
    def simulated():
        return sgdcast.run(lms, SLOW, threads=2)["simulation"]

    first = simulated()
    assert succeeds_in_a_child(lambda: xr.testing.assert_equal(first, simulated()))


def test_a_process_may_fork_while_another_thread_saves(lms):
    result = sgdcast.run(lms)
    done = threading.Event()

    def keep_saving():
        while not done.is_set():
            result.save("parent.h5")

    saver = threading.Thread(target=keep_saving)
    saver.start()
    try:
        assert all(succeeds_in_a_child(lambda: result.save("child.h5")) for _ in range(10))
    finally:
        done.set()
        saver.join()


def test_a_forked_child_does_not_keep_a_stopped_sweep_locked(lms):
    pools = []

    def stop(stage, fraction):
        if stage == "sweep" and fraction > 0:
            pools.append(FORK.Pool(1))
            raise KeyboardInterrupt

    overrides = {**SLOW, "simulation.runs": 100000}
    with pytest.raises(KeyboardInterrupt):
        sgdcast.sweep(lms, SEEDS, "s.h5", overrides=overrides, threads=1, progress=stop)
    with pools[0]:
        assert sgdcast.sweep(lms, SEEDS, "s.h5", overrides=overrides).attrs["status"] == "complete"


@pytest.mark.parametrize(
    "work",
    [
        "sgdcast.run(problem, slow, threads=2)",
        "sgdcast.run(problem, slow, progress=lambda *_: time.sleep(0.01))",
        "sgdcast.sweep(problem, {'simulation.seed': range(1000)}, 's.h5', overrides=slow)",
        "result.report()",
    ],
)
def test_python_may_exit_while_a_daemon_thread_is_at_work(lms, work):
    script = f"""
class Lingers:
    def __del__(self, sleep=time.sleep):
        sleep(0.3)
def forever():
    while True:
        {work}
result = sgdcast.run(problem)
threading.Thread(target=forever, daemon=True).start()
time.sleep(0.2)
resource.lingers = Lingers()
"""
    run_script(lms, script)


@pytest.mark.parametrize("protocol", [0, pickle.HIGHEST_PROTOCOL])
def test_a_result_survives_pickling_and_copying(lms, protocol):
    with pytest.warns(sgdcast.ResultWarning):
        result = sgdcast.run(lms, {"rule.learning_rate": 3})
    for other in (pickle.loads(pickle.dumps(result, protocol)), copy.deepcopy(result)):
        assert (other.attrs, other.answer, repr(other)) == (result.attrs, result.answer, repr(result))
        xr.testing.assert_identical(other["simulation"], result["simulation"])


def test_a_file_may_be_open_in_h5py_too(lms):
    sgdcast.run(lms).save("r.h5")
    with h5py.File("r.h5") as file:
        assert list(sgdcast.open("r.h5")["exact"].t) == list(file["exact/t"])


def test_what_a_user_adds_to_a_file_is_passed_over(lms):
    result = sgdcast.run(lms)
    result.save("r.h5")
    with h5py.File("r.h5", "a") as file:
        file["mine"] = [1.0]
        file["link"] = h5py.SoftLink("/nowhere")
        file.create_group("notes").attrs["seconds"] = 3
        file["exact"].create_group("more")["x"] = [1, 2]
        file["exact/remark"] = "text"
        file["exact/twice"] = 2 * file["exact/t"][:]
        file["exact/twice"].attrs["long_name"] = "twice the time"
    annotated = sgdcast.open("r.h5")
    assert annotated.answer == result.answer
    xr.testing.assert_identical(annotated["exact"], result["exact"])


def test_a_sweep_keeps_to_its_folder_when_the_program_moves(lms, tmp_path):
    Path("other").mkdir()
    for name in ("s.h5", "s.h5.points"):
        Path("other", name).write_text("precious")
    sgdcast.sweep(lms, SEEDS, "s.h5", progress=lambda *_: os.chdir(tmp_path / "other"))
    assert [path.read_text() for path in Path().iterdir()] == ["precious", "precious"]
    assert sorted(os.listdir(tmp_path)) == ["other", "s.h5"]


def test_the_progress_callback_has_ordinary_arithmetic(lms):
    tiny = float("1e-310")
    seen = set()
    sgdcast.run(lms, {**SLOW, "simulation.runs": 300000}, progress=lambda *_: seen.add(tiny * 1.0 > 0))
    assert seen == {True}


def test_threads_are_few_under_a_limit_on_memory(lms):
    script = """
limit = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize() + 300_000_000
resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
result = sgdcast.sweep(problem, {"simulation.seed": range(64)}, overrides={**slow, "simulation.runs": 640}, threads=64)
assert not result.warnings
"""
    run_script(lms, script)
