import operator
import os
import tempfile
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from . import _core
from ._errors import InputError
from ._problem import Path, Problem, encoded, encoded_path, read_problem, toml_value
from ._result import Result

Progress = Callable[[str, float], object]


def _thread_count(threads: int | None) -> int:
    if threads is not None and not 1 <= operator.index(threads) <= 1024:
        raise InputError(f"threads must be from 1 to 1024, or None for all cores, not {threads}")
    return 0 if threads is None else operator.index(threads)


def _announced(core: _core.Result) -> Result:
    result = Result(core)
    for warning in result.warnings:
        warnings.warn(warning, stacklevel=3)
    return result


def _axis_values(key: str, values: Iterable[Any] | str) -> list[bytes]:
    if isinstance(values, str):
        return [encoded(value) for value in _core.parse_axis(encoded(f"{key}={values}"))]
    if isinstance(values, Mapping) or not isinstance(values, Iterable):
        raise InputError(f"cannot vary {key}: give a list of values, or text such as 'log:0.01:1:5'", key)
    return [encoded(toml_value(value, key)) for value in values]


def run(
    problem: Problem,
    overrides: Mapping[str, Any] | None = None,
    *,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Result:
    """Answers a problem by each of its methods.

    Args:
        problem: The path of a problem file, TOML text, or a dict of its tables. In a dict, arrays may stand for
            lists, and an array or a data frame for `data`.
        overrides: New values for dotted keys, as in {"rule.learning_rate": 0.2}. None removes a key.
        threads: All cores by default. It never changes a result.
        progress: Called now and then with what is running and the fraction done. What it raises stops the work.

    Raises:
        InputError: The problem cannot be answered as it is stated.
        SolverError: The computation failed.
    """
    return _announced(_core.run(read_problem(problem, overrides), _thread_count(threads), progress))


def open(path: Path) -> Result:
    """Reads a result file."""
    return Result(_core.load(encoded_path(path)))


def _request_for_table(data: Any, target: Any) -> _core.AdviceRequest:
    frame = pd.DataFrame(data)
    if np.ndim(target) > 1 and np.shape(target)[1] > 1:
        raise InputError(f"y must be one column of values or class labels, but its shape is {np.shape(target)}")
    if np.ndim(target) > 0:
        values = target if isinstance(target, pd.Series) else pd.Series(np.ravel(target))
        if len(values) != len(frame):
            raise InputError(f"X has {len(frame)} rows, but y has {len(values)} values")
        target = "y" if values.name is None else str(values.name)
        if target in map(str, frame.columns):
            raise InputError(f"X already has a column {target}; drop it, or give y another name")
        frame = frame.assign(**{target: values.array})
    if frame.empty:
        raise InputError(f"the table must have rows and columns, but its shape is {frame.shape}")
    categorical = [str(name) for name, kind in frame.dtypes.items() if isinstance(kind, pd.CategoricalDtype)]
    request = _core.AdviceRequest(b"")
    request.table = read_problem({"model": {"data": frame.dropna(how="all"), "categorical": categorical or None}}, None)
    request.target = b"" if target is None else encoded(str(target))
    return request


def _request_for_signal(signal: Any, desired: Any) -> _core.AdviceRequest:
    model: dict[str, Any] = {}
    for key, given in {"input": signal, "desired": desired}.items():
        if isinstance(given, str | bytes | os.PathLike):
            model[key] = {"file": os.fsdecode(given)}
        elif given is not None and np.ndim(given) != 1:
            raise InputError(f"{key} must be one channel of samples, but its shape is {np.shape(given)}")
        elif given is not None:
            model[key] = np.asanyarray(given)
    request = _core.AdviceRequest(b"")
    request.table = read_problem({"model": model}, None)
    return request


def advise(
    data: Any,
    target: Any = None,
    *,
    task: str | None = None,
    framework: str = "pytorch",
    optimizer: str = "sgd",
    epochs: int | None = None,
    steps: float | None = None,
    batch_size: int | None = None,
    test_fraction: float = 0.2,
    momentum: float = 0,
    weight_decay: float = 0,
    raw: bool = False,
    taps: int | None = None,
    desired: Any = None,
    snr: float = 30,
    overrides: Mapping[str, Any] | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Result:
    """Finds the learning rate for a linear model on a table. `result.advice` has the numbers, `result.code` the loop.

    With `taps`, it finds the rule and the step of an adaptive filter instead.

    Args:
        data: The path of a CSV file, a data frame, or an array of features. For a filter, its input: a sound file or
            an array of samples.
        target: The column to predict, which is the last by default. Or its values, for a frame or an array.
        task: "regression" or "classification". By default text, or nothing but 0 and 1, means classes.
        framework: "pytorch", "sklearn", "keras" or "numpy".
        optimizer: "sgd", "adam" or "adamw".
        epochs, steps: The budget, in passes or in updates. 20 epochs by default.
        batch_size: Rows in each update: 32, and 1 for scikit-learn.
        test_fraction: The share of the rows that is held out.
        momentum, weight_decay: In the framework's terms.
        raw: Leaves the features and the target as they are, instead of standardising them.
        taps: The length of the filter.
        desired: What it is to produce, as a file or an array. Without it, a test echo with noise `snr` dB below it.
        overrides: Values for model.features, .categorical, .missing, .separator, .decimal or .header.
        threads, progress: As for `run`.
    """
    for name, count in {"epochs": epochs, "steps": steps, "batch_size": batch_size, "taps": taps}.items():
        if count is not None and not count >= 1:
            raise InputError(f"{name} must be at least 1, not {count}")
    if taps is None and desired is not None:
        raise InputError("desired belongs to a filter, so give its taps")
    if taps is not None and target is not None:
        raise InputError("a filter has no target; give what it is to produce as desired")
    if taps is not None:
        request = _request_for_signal(data, desired)
    elif not isinstance(data, str | bytes | os.PathLike):
        request = _request_for_table(data, target)
    elif np.ndim(target) > 0:
        raise InputError("for a file, the target is the name of a column")
    else:
        request = _core.AdviceRequest(encoded_path(os.fsdecode(data)))
        request.target = encoded(target or "")
    request.task, request.framework, request.optimizer = encoded(task or ""), encoded(framework), encoded(optimizer)
    request.epochs, request.steps, request.batch_size = epochs or 0, steps or 0, batch_size or 0
    request.test_fraction, request.momentum, request.weight_decay = test_fraction, momentum, weight_decay
    request.raw, request.taps, request.snr = raw, taps or 0, snr
    request.data_keys = [(encoded(key), encoded(toml_value(value, key))) for key, value in (overrides or {}).items()]
    return _announced(_core.advise(request, _thread_count(threads), progress))


def sweep(
    problem: Problem,
    vary: Mapping[str, Iterable[Any] | str],
    output: Path | None = None,
    *,
    overrides: Mapping[str, Any] | None = None,
    shard: tuple[int, int] | None = None,
    restart: bool = False,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Result:
    """Answers a problem at every combination of some values. Each key becomes a leading dimension.

    A point that fails is marked in the variable `point_status`, and does not stop the rest.

    Args:
        vary: The values of each dotted key: a list, or text as for --vary, such as "log:0.01:1:5".
        output: Where to save the result. With it, the same call resumes a sweep that was stopped.
        shard: (I, N) runs one of N shares of the points, for `merge`. I counts from 0 or from 1.
        restart: Discards the points of an unfinished sweep at `output`.
        problem, overrides, threads, progress: As for `run`.
    """
    if shard is not None and (output is None or not 0 <= shard[0] <= shard[1] or not 1 <= shard[1] < 2**32):
        raise InputError(f"a shard is (I, N) with 0 <= I <= N, and needs an output file; got {shard} and {output}")
    read = read_problem(problem, overrides)
    axes = [(encoded(key), _axis_values(key, values)) for key, values in vary.items()]
    with tempfile.TemporaryDirectory(prefix="sgdcast-", ignore_cleanup_errors=True) as folder:
        path = encoded_path(os.path.join(folder, "sweep.h5") if output is None else output)
        return _announced(_core.sweep(read, axes, path, shard or (0, 0), restart, _thread_count(threads), progress))


def merge(shards: Iterable[Path], output: Path) -> Result:
    """Joins the files of all the shards of a sweep, and saves the result."""
    paths = [shards] if isinstance(shards, str | os.PathLike) else shards
    return _announced(_core.merge([encoded_path(shard) for shard in paths], encoded_path(output)))
