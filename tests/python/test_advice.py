"""Trains with the code that `advise` writes, and holds it to the forecast."""

import ast
import gzip
import json
import runpy
import subprocess
import types
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sgdcast

AWKWARD = "a \"b\" 'c' \"\"\" ''' {d} \\n\nESCAPED = 1 # é"


def table(classes=0, rows=300):
    random = np.random.default_rng(classes)
    frame = pd.DataFrame({"size": random.normal(500, 80, rows).round(1), "age": random.exponential(3, rows).round(3)})
    frame["soil"] = random.choice(["clay", "None", "it's sand"], rows)
    frame["wet"] = random.random(rows) < 0.4
    score = (frame["size"] - 500) / 80 - frame.age / 3 + (frame.soil == "clay") + frame.wet + random.normal(size=rows)
    frame["y"] = pd.qcut(score, classes, list("cab"[:classes])).astype(str) if classes else (40 + 7 * score).round(2)
    frame.loc[[3, 50], "age"] = np.nan
    frame.loc[7, "soil"] = np.nan
    return frame


def module_of(result):
    Path("train.py").write_text(result.code, encoding="utf-8")
    return types.SimpleNamespace(**runpy.run_path("train.py"))


def held_out_loss(code, train, test, **options):
    predicted = code.predict(code.fit(train, **options), test.drop(columns=code.TARGET))
    if not code.CLASSES:
        return np.mean((predicted - test[code.TARGET]) ** 2)
    return -np.log(predicted[np.arange(len(test)), [code.CLASSES.index(label) for label in test[code.TARGET]]]).mean()


def check_forecast(result, *data):
    code, advice = module_of(result), result.advice
    train, test = code.load(*data)
    assert (len(train), len(test), code.encode(test).shape[1]) == (
        advice.train_rows,
        advice.test_rows,
        len(advice.features),
    )
    # An eighth of the rate is where a wrong factor would show.
    for rate in (advice.learning_rate, advice.learning_rate / 8):
        loss = np.mean([held_out_loss(code, train, test, seed=seed, learning_rate=rate) for seed in range(3)])
        assert loss == pytest.approx(advice.losses[advice.rates.index(rate)], rel=0.02)
    assert advice.expected_loss < 0.9 * advice.baseline_loss
    return code


@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize(
    "options",
    [
        {"framework": "sklearn"},
        {"framework": "sklearn", "weight_decay": 0.05, "epochs": 5},
        {"framework": "numpy", "momentum": 0.9, "weight_decay": 0.05},
        {"framework": "numpy", "optimizer": "adam", "weight_decay": 0.05, "steps": 150},
        {"framework": "numpy", "optimizer": "adamw", "weight_decay": 0.3, "test_fraction": 0.3},
    ],
)
def test_the_code_ends_at_the_forecast(classes, options):
    table(classes).to_csv("data.csv", index=False)
    check_forecast(sgdcast.advise("data.csv", **options))


def test_a_file_as_people_save_it_gives_the_code_the_same_rows():
    frame = table()
    frame.to_csv("clean.csv", index=False)
    clean = module_of(sgdcast.advise("clean.csv", framework="numpy"))
    german = "Messung vom 3. März\n\n" + frame.to_csv(index=False, sep=";", decimal=",", na_rep="#NV") + "Summe\n"
    money = frame.assign(size=frame["size"].map(lambda size: f"${size:,.1f}"), age=frame.age.fillna(-999))
    Path("german.csv").write_bytes(german.replace("\n", "\r\n").encode("cp1252"))
    Path("wide.txt").write_text(frame.to_csv(sep="\t"), encoding="utf-16")
    Path("money.csv.gz").write_bytes(gzip.compress(money.to_csv(index=False).encode()))
    with zipfile.ZipFile("spaced.zip", "w") as archive:
        archive.writestr("spaced.dat", frame.to_csv(index=False, sep=" ", na_rep="NA"))
    for name in ("german.csv", "wide.txt", "money.csv.gz", "spaced.zip"):
        code = module_of(sgdcast.advise(name, framework="numpy", overrides={"model.missing": [-999]}))
        for found, expected in zip(code.load(), clean.load(), strict=True):
            pd.testing.assert_frame_equal(found, expected)


@pytest.mark.parametrize("framework", ["pytorch", "keras", "sklearn", "numpy"])
def test_names_and_paths_stay_text(framework):
    frame = table(3).rename(columns={"size": AWKWARD, "y": AWKWARD + "y"}).replace({"clay": AWKWARD, "a": AWKWARD})
    path = Path("it's \"\nESCAPED = 2 #.csv")
    frame.to_csv(path, index=False)
    result = sgdcast.advise(path, framework=framework)
    nodes = list(ast.walk(ast.parse(result.code)))
    assert not any(isinstance(node, ast.Name) and node.id == "ESCAPED" for node in nodes)
    assert {AWKWARD, AWKWARD + "y", str(path.resolve())} <= {n.value for n in nodes if isinstance(n, ast.Constant)}
    if framework == "numpy":
        check_forecast(result)


def test_frames_and_arrays_need_no_file():
    frame = table(2).assign(zone=lambda frame: pd.Categorical(np.arange(len(frame)) % 3))
    result = sgdcast.advise(frame, "y", framework="numpy")
    assert result.advice["features"][-4:] == ["wet=True", "zone=0", "zone=1", "zone=2"]
    assert result.advice["classes"] == ["a", "c"]
    check_forecast(result, frame)
    assert sgdcast.advise(frame.drop(columns="y"), frame.y, framework="numpy").advice["losses"] == result.advice.losses

    x, y = table()[["size", "age"]].to_numpy(), table().y.to_numpy()
    code = check_forecast(sgdcast.advise(x, y, framework="sklearn"), pd.DataFrame(x).assign(y=y))
    assert code.encode(x[:2]).shape == (2, 2)
    with pytest.raises(sgdcast.InputError, match="one column"):
        sgdcast.advise(np.ones((300, 2)), np.ones((300, 2)))
    with pytest.raises(sgdcast.InputError, match="300 rows, but y has 299"):
        sgdcast.advise(x, y[1:])


def test_the_command_writes_code_that_runs_as_a_script(capsys):
    table().to_csv("data.csv", index=False)
    printed = subprocess.check_output(["sgdcast", "advise", "data.csv", "--for", "numpy", "--code", "t.py", "--json"])
    assert runpy.run_path("t.py")["LEARNING_RATE"] == json.loads(printed)["advice"]["learning_rate"]
    assert capsys.readouterr().out == ""
    runpy.run_path("t.py", run_name="__main__")
    assert "the forecast was" in capsys.readouterr().out


def test_a_filter_takes_arrays():
    random = np.random.default_rng(0)
    x = np.convolve(random.normal(size=4000), [1, 0.5])[:4000]
    heard = np.convolve(x, [0.5, -0.3, 0.1])[:4000] + 0.01 * random.normal(size=4000)
    advice = sgdcast.advise(x, taps=4, desired=heard).advice
    weights, errors = np.zeros(4), []
    for u, d in zip(np.lib.stride_tricks.sliding_window_view(np.r_[0, 0, 0, x], 4), heard, strict=True):
        errors.append(d - weights @ u)
        weights += advice.learning_rate * errors[-1] * u / (advice.regularization + u @ u)
    assert advice.erle_db == pytest.approx(10 * np.log10(heard @ heard / np.sum(np.square(errors))), abs=1e-9)

    model = {"kind": "filter", "taps": 4, "input": x, "desired": heard}
    result = sgdcast.run({"model": model, "rule": {"kind": "rls"}, "question": {"kind": "curve"}})
    assert result["exact"]["mean"][-1].values == pytest.approx([0.5, -0.3, 0.1, 0], abs=1e-3)
    with pytest.raises(sgdcast.InputError, match="finite"):
        sgdcast.advise(np.r_[x, np.nan], taps=4)
