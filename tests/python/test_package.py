import html
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import sgdcast
from conftest import ROOT

DIABETES = ROOT / "examples/data/diabetes.csv"
LONG = {"question.methods": ["simulation"], "question.times": [1e6], "simulation.runs": 1e5}  # Many minutes.


def assert_same(a, b):
    assert list(a) == list(b)
    for method in a:
        xr.testing.assert_equal(a[method], b[method])


def stability(data, **keys):
    model = {"kind": "least_squares", "data": data, "standardize": True, **keys}
    return sgdcast.run({"model": model, "question": {"kind": "stability"}})["exact"]


def test_arrays_arrive_with_their_values_and_coordinates(lms):
    mean = sgdcast.run(lms)["exact"]["mean"]
    assert mean.dims == ("t", "component")
    np.testing.assert_array_equal(mean.t, [0, 5, 20])
    np.testing.assert_allclose(mean, np.array([1, 2]) * np.array([0.95, 0.8]) ** np.array([[0], [5], [20]]), rtol=1e-12)


def test_a_dict_text_and_a_file_are_the_same_problem(lms):
    result = sgdcast.run(lms)
    text = result.attrs["problem"]
    Path("rate=0.1.toml").write_text(text)
    for problem in (text, "rate=0.1.toml", Path("rate=0.1.toml")):
        assert_same(result, sgdcast.run(problem, threads=1))


def test_numpy_values_stand_for_numbers_and_lists(lms):
    overrides = {
        "model.eigenvalues": np.array([0.5, 9, 2.0], dtype=np.float32)[::2],
        "question.times": np.array([0, 5, 20]),
        "question.methods": np.array(["exact", "simulation"]),
        "simulation.runs": np.int16(64),
        "rule.learning_rate": np.array(0.1),
    }
    assert_same(sgdcast.run(lms), sgdcast.run(lms, overrides))


def test_a_matrix_may_be_small_or_large(lms):
    for size in (3, 40):
        overrides = {"model.eigenvalues": None, "model.covariance": np.eye(size), "start.at": 1}
        result = sgdcast.run(lms, {**overrides, "question.methods": "exact"})
        np.testing.assert_allclose(result["exact"]["mean"].sel(t=5), np.full(size, 0.9**5))


def test_data_may_be_an_array_in_any_layout_or_a_data_frame():
    import pandas

    expected = float(stability(DIABETES).max_rate)
    frame = pandas.read_csv(DIABETES)
    rows = frame.to_numpy()
    for data in (np.ascontiguousarray(rows), np.asfortranarray(rows), rows.astype(">f8"), rows.tolist()):
        assert float(stability(data).max_rate) == pytest.approx(expected, rel=1e-9)
    moved = frame[frame.columns[::-1]]
    assert float(stability(moved, target="progression").max_rate) == pytest.approx(expected, rel=1e-9)


def test_masked_cells_are_missing_values():
    rows = np.random.default_rng(0).normal(size=(20, 3))
    masked = np.ma.masked_array(rows)
    masked[0, 1] = np.ma.masked
    with pytest.warns(sgdcast.ResultWarning, match="dropped_rows"):
        assert stability(masked).max_rate == stability(rows[1:]).max_rate


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("rule.lerning_rate", 0.1, "Did you mean learning_rate"),
        ("rule.learning_rate", float("nan"), "nan"),
        ("rule.learning_rate", 1j, "not complex"),
        ("rule.learning_rate", 10**400, "too large"),
        ("rule.learning_rate", '0.1"\nmomentum = "0.5', "learning_rate"),
        ("model.eigenvalues", {1, 2}, "not set"),
        ("model.data", np.ones(3), "rows and columns"),
        ("model.data", np.ones((3, 2), dtype=complex), "real numbers"),
        ("model.data", np.array([["a", 1]], dtype=object), "real numbers"),
    ],
)
def test_bad_input_names_its_key(lms, key, value, message):
    with pytest.raises(sgdcast.InputError, match=message) as caught:
        sgdcast.run(lms, {key: value})
    assert isinstance(caught.value, ValueError)
    assert pickle.loads(pickle.dumps(caught.value)).key == key


def test_bad_arguments_are_refused(lms):
    for call in (
        lambda: sgdcast.run("missing.toml"),
        lambda: sgdcast.run(os.fsdecode(b"caf\xe9.toml")),
        lambda: sgdcast.run("a\0b.toml"),
        lambda: sgdcast.run(lms, threads=0),
        lambda: sgdcast.open(DIABETES),
        lambda: sgdcast.run(lms).save("no/such/folder.h5"),
        lambda: sgdcast.sweep(lms, {"rule.momentum": 0.5}),
        lambda: sgdcast.sweep(lms, {"rule.momentum": [0.5]}, shard=(0, 2)),
    ):
        with pytest.raises(sgdcast.InputError):
            call()
    with pytest.raises(TypeError, match="path, TOML text or a dict"):
        sgdcast.run(3)
    with pytest.raises(KeyError, match="it has exact, simulation"):
        sgdcast.run(lms)["exakt"]


def test_a_failed_write_is_a_solver_error(lms):
    script = f"""
import resource, sgdcast
result = sgdcast.run({lms!r})
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
try:
    result.save("out.h5")
except sgdcast.SolverError as error:
    print(error)
"""
    assert "writing" in subprocess.check_output([sys.executable, "-B", "-c", script], text=True)
    assert os.listdir() == []


def test_a_saved_result_opens_the_same_here_and_in_xarray(lms):
    with pytest.warns(sgdcast.ResultWarning):
        result = sgdcast.run(lms, {"rule.learning_rate": 5})
    result.save("out.h5")
    opened = sgdcast.open("out.h5")
    assert_same(result, opened)
    assert opened.attrs == result.attrs
    assert "unstable" in [warning.code for warning in opened.warnings]
    with xr.open_dataset("out.h5", group="exact", engine="h5netcdf") as dataset:
        xr.testing.assert_identical(dataset, result["exact"])


def test_it_displays_as_its_report(lms):
    result = sgdcast.run(lms)
    page = result.report("out.html")
    assert "<svg" in page
    assert Path("out.html").read_text(encoding="utf-8") == page
    assert html.escape(page) in result._repr_html_()
    assert result.answer in repr(result)


def test_other_threads_run_meanwhile_and_ctrl_c_stops_the_work(lms):
    seen = {}

    def interrupt():
        while not seen:
            time.sleep(0.01)
        os.kill(os.getpid(), signal.SIGINT)

    # The callback is written in C, so the interpreter does not itself switch threads or see the signal there.
    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        sgdcast.run(lms, LONG, progress=seen.__setitem__)
    assert 0 <= seen["simulation"] < 1


def test_an_error_in_the_progress_callback_stops_the_work(lms):
    with pytest.raises(ZeroDivisionError):
        sgdcast.run(lms, LONG, progress=lambda stage, fraction: 1 / 0)


def test_a_sweep_is_indexed_by_its_values(lms):
    vary = {"rule.learning_rate": "log:0.001:0.1:3", "rule.momentum": [0.5, "adaptive"], "start.at": np.eye(2)}
    result = sgdcast.sweep(lms, vary)
    point = {"rule.learning_rate": 0.01, "rule.momentum": "adaptive"}
    single = sgdcast.run(lms, {**point, "start.at": [0, 1]})
    for method in single:
        np.testing.assert_array_equal(
            result[method].excess_loss.sel({**point, "start.at": "[0, 1]"}), single[method].excess_loss
        )
    assert "<svg" in result.report()
    assert os.listdir() == []


def test_shards_merge_into_a_file_that_xarray_opens(lms):
    vary = {"question.times": [[1, 2], [3, 4, 5]], "start.at": np.linspace(0, 1, 3)}
    for shard in range(2):
        sgdcast.sweep(lms, vary, f"{shard}.h5", shard=(shard, 2))
    merged = sgdcast.merge(Path().glob("?.h5"), "all.h5")
    assert_same(merged, sgdcast.sweep(lms, vary))
    np.testing.assert_array_equal(merged["exact"].coords["t"][:, 0], [[1, 2, np.nan], [3, 4, 5]])
    with xr.open_dataset("all.h5", group="exact", engine="h5netcdf") as dataset:
        np.testing.assert_array_equal(dataset.excess_loss, merged["exact"].excess_loss)
        assert dataset.excess_loss.dims == ("question.times", "start.at", "t_index")


def test_advice_is_the_same_here_and_from_the_command():
    result = sgdcast.advise(DIABETES, "bmi", steps=200, batch_size=4)
    command = ["sgdcast", "advise", DIABETES, "--target", "bmi", "--steps", "2e2", "--batch-size", "4"]
    assert result.answer.strip() in subprocess.check_output(command, text=True)
    assert os.listdir() == []
    printed = subprocess.check_output([*command, "--raw", "-o", "raw.h5", "--report", "raw.html"], text=True)
    assert printed.endswith("\nWrote raw.h5 and raw.html\n")
    assert_same(sgdcast.open("raw.h5"), sgdcast.advise(DIABETES, "bmi", steps=200, batch_size=4, raw=True))
    assert sgdcast.open("raw.h5").answer != result.answer
    assert "<svg" in Path("raw.html").read_text(encoding="utf-8")
    assert subprocess.run(["sgdcast", "advise", DIABETES, "--steps", "0"]).returncode == 2
    with pytest.raises(sgdcast.InputError, match="bmi"):
        sgdcast.advise(DIABETES, "bmj")


def test_the_package_includes_the_command():
    command = [sys.executable, "-m", "sgdcast"]
    example = subprocess.check_output([*command, "examples", "diabetes_stability"], text=True)
    assert str(Path(sgdcast.__file__).resolve().parent) in example
    Path("problem.toml").write_text(example)
    subprocess.run([*command, "run", "problem.toml", "--quiet"], check=True)
    assert_same(sgdcast.open("problem.h5"), sgdcast.run(example))

    sweep = [*command, "sweep", "problem.toml", "--vary", "rule.momentum=0,0.5"]
    rank = subprocess.run(sweep, env={**os.environ, "OMPI_COMM_WORLD_SIZE": "2"}, capture_output=True, text=True)
    assert rank.returncode == 2
    assert "built without MPI" in rank.stderr


@pytest.mark.parametrize(
    ("example", "key", "values", "variable"),
    [
        ("relaxation", "grid.tolerance", [1e-3, 1e-2], "decay_rate"),
        ("committor", "grid.tolerance", [1e-2, 2e-2], "splitting"),
        ("momentum_escape", "grid.tolerance", [1e-2, 2e-2], "mean_time"),
        ("rare_escape", "rule.learning_rate", [0.02, 0.01], "action"),
        ("heavy_tail", "rule.learning_rate", [0.25, 0.2], "tail_exponent"),
        ("typed_schedule", "ode.tolerance", [1e-9, 1e-8], "objective"),
        ("echo", "simulation.runs", [16, 32], "misalignment"),
    ],
)
def test_a_point_of_a_sweep_is_the_single_run(example, key, values, variable):
    path = ROOT / f"examples/{example}.toml"
    swept, alone = sgdcast.sweep(path, {key: values}), sgdcast.run(path, {key: values[1]})
    method = next(iter(alone))
    np.testing.assert_array_equal(swept[method][variable][1], alone[method][variable])
    assert "<svg" in swept.report()
    assert "<svg" in alone.report()
