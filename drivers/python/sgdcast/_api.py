import operator
import os
import tempfile
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any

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


def advise(
    data: Path,
    target: str | None = None,
    *,
    steps: float | None = None,
    batch_size: int = 1,
    raw: bool = False,
    overrides: Mapping[str, Any] | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Result:
    """Finds the safe rate, the best schedule and the expected loss of least-squares SGD on a CSV file.

    Args:
        data: The path of the file.
        target: The column to predict; the last by default.
        steps: The number of updates to plan for.
        batch_size: Rows in each update.
        raw: Leaves the features as they are, instead of standardising them.
        overrides: Values for model.features, .categorical, .missing, .separator, .decimal or .header.
        threads, progress: As for `run`.
    """
    if steps is not None and not steps >= 1:
        raise InputError(f"steps must be at least 1, not {steps}")
    keys = [(encoded(key), encoded(toml_value(value, key))) for key, value in (overrides or {}).items()]
    request = (encoded_path(data), encoded(target or ""), float(steps or 0), float(batch_size), raw, keys)
    return _announced(_core.advise(*request, _thread_count(threads), progress))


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
