"""Data frames, archives as Python writes them, and the split as the manual repeats it."""

import gzip
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import sgdcast
from conftest import code_blocks

RANDOM = np.random.default_rng(0)
A, B, Y = RANDOM.normal(size=(3, 40))
PLAIN = pd.DataFrame({"a": A, "b": B, "y": Y})
CITY = RANDOM.choice(["Oslo", 'Lima, "old"', "Pune"], 40)
GAPS = np.arange(40) % 9 == 4


def problem(data, **keys):
    return {
        "model": {"kind": "least_squares", "data": data, **keys},
        "rule": {"learning_rate": 0.001},
        "question": {"kind": "curve", "times": [0, 1, 9], "methods": ["exact"]},
    }


def fit(data, **keys):
    return sgdcast.run(problem(data, **keys))


@pytest.mark.parametrize(
    "column",
    [
        pd.Series(B).mask(GAPS),
        pd.Series(B, dtype="float32"),
        pd.Series(B, dtype="Float64").mask(GAPS),
        pd.Series(B > 0),
        pd.Series(B > 0, dtype="boolean").mask(GAPS),
        pd.Series([pd.NA if gap else b for b, gap in zip(B, GAPS, strict=True)], dtype=object),
        pd.Series(CITY, dtype="category").mask(GAPS),
        pd.Series(pd.date_range("2020-01-01", periods=4).repeat(10)),
    ],
    ids=lambda column: str(column.dtype),
)
def test_a_frame_reads_as_its_csv_and_its_stored_problem_runs_again(column):
    frame = PLAIN.assign(b=column)
    frame.to_csv("d.csv", index=False)
    given, read = fit(frame, standardize=True), fit("d.csv", standardize=True)
    for other in (read, sgdcast.run(given.attrs["problem"])):
        xr.testing.assert_equal(given["exact"], other["exact"])
        assert [warning.text for warning in given.warnings] == [warning.text for warning in other.warnings]


@pytest.mark.parametrize("extra", [{}, {"note": "text"}])
def test_test_columns_match_by_name(extra):
    def loss(data, test, **keys):
        model = {"kind": "network", "layers": [2, 1], "data": data, "test_data": test, **keys}
        question = {"kind": "curve", "times": [0], "methods": ["simulation"]}
        tables = {"model": model, "rule": {"learning_rate": 0.1}, "start": {"at": [2, -1, 0]}, "question": question}
        return sgdcast.run(tables)["simulation"].test_loss.item()

    expected = pytest.approx(np.mean((Y - 2 * A + B)[~GAPS] ** 2) / 2)
    test = PLAIN.assign(b=PLAIN.b.mask(GAPS))
    assert loss(PLAIN, test[["y", "b", "a"]].assign(**extra)) == expected
    assert loss(PLAIN, test[["y", "b", "a"]].assign(**extra), columns=["u", "v", "w"]) == expected
    assert loss(PLAIN, test.to_numpy()) == expected
    with pytest.raises(sgdcast.InputError, match="no column b"):
        loss(PLAIN, test.rename(columns={"b": "c"}).assign(**extra))


def test_a_sweep_takes_a_frame():
    frame = PLAIN.assign(b=CITY)
    swept = sgdcast.sweep(problem(frame), {"rule.learning_rate": [0.001, 0.002]})
    np.testing.assert_array_equal(swept["exact"].excess_loss[0], fit(frame)["exact"].excess_loss)


def zipped(*files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile("d", "w", method) as archive:
        for name, content in files:
            archive.writestr(name, content)
    return Path("d").read_bytes()


def fit_bytes(content):
    Path("d").write_bytes(content)
    return fit("d")


def test_gzip_and_zip_read_as_what_they_hold():
    csv = PLAIN.to_csv(index=False).encode("utf-16")
    for content in (
        gzip.compress(csv),
        gzip.compress(csv[:101]) + gzip.compress(csv[101:]),
        zipped(("d.csv", csv), method=zipfile.ZIP_STORED),
        zipped(("größe/", ""), ("größe/d.csv", csv), ("__MACOSX/größe/._d.csv", b"\0\5\x16\7")),
    ):
        xr.testing.assert_equal(fit_bytes(content)["exact"], fit(PLAIN)["exact"])


def test_other_archives_are_refused_with_the_cause():
    csv = PLAIN.to_csv(index=False).encode()
    changed = (csv[100:120], csv[100:120][::-1])
    for content, cause in (
        (gzip.compress(csv)[:-30], "cannot be unpacked"),
        (gzip.compress(csv, 0).replace(*changed), "checksum is wrong"),
        (zipped(("d.csv", csv), method=zipfile.ZIP_STORED).replace(*changed), "cannot be unpacked"),
        (gzip.compress(bytes(2**20)) * 257, "unpacked, it is larger than the limit of 256 MB"),
        (zipped(("a.csv", csv), ("b.csv", csv)), "2 files, a.csv and b.csv"),
        (zipped(("xl/workbook.xml", ""), ("[Content_Types].xml", "")), "workbook.*read_excel"),
        (zipped(("mimetype", "application/vnd.oasis.opendocument.spreadsheet")), "workbook"),
    ):
        with pytest.raises(sgdcast.InputError, match=cause):
            fit_bytes(content)


@pytest.mark.parametrize("seed", [0, 2**32 - 1])
@pytest.mark.parametrize("stratified", [False, True])
def test_the_manual_repeats_the_split(seed, stratified):
    names = {}
    exec(dict(code_blocks("data-files.md"))["python"], names)
    rows = np.flatnonzero(~GAPS)
    classes = (np.arange(40) > 30) + 0.0
    held = rows[names["held_out"](rows, 0.3, seed, classes[rows] if stratified else None)]

    # At these weights the loss is a known function of a, which tells one set of rows from another.
    frame = pd.DataFrame({"a": np.where(GAPS, np.nan, A), "y": classes})
    model = {"kind": "network", "layers": [1, 1], "output": "sigmoid" if stratified else "linear", "data": frame}
    model |= {"test_fraction": 0.3, "split_seed": seed}
    question = {"kind": "curve", "times": [0], "methods": ["simulation"]}
    result = sgdcast.run({"model": model, "rule": {"learning_rate": 1}, "start": {"at": [1, 0]}, "question": question})
    output = 1 / (1 + np.exp(-A)) if stratified else A
    assert result["simulation"].test_loss.item() == pytest.approx(np.mean((output - classes)[held] ** 2) / 2, rel=1e-9)


def test_numpy_is_loaded_before_the_library():
    code = "import sys, sgdcast; names = list(sys.modules); print(names.index('numpy') < names.index('sgdcast._core'))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "True\n"
