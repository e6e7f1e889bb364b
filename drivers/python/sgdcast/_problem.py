"""Turns Python values into a problem. The library does all the validation of what they mean."""

import math
import numbers
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from . import _core
from ._errors import InputError

Path = str | os.PathLike[str]
Problem = Path | Mapping[str, Any]

_DATA_KEYS = ("model.data", "model.test_data")
_SIGNAL_KEYS = ("model.input", "model.desired", "model.system")
_LARGEST_TABLE_AS_TEXT = 1000
_MAX_DEPTH = 8


def encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def encoded_path(path: Path) -> bytes:
    name = os.fsencode(os.path.expanduser(path))
    if b"\0" in name:
        raise InputError(f"{path!r} is not a usable file name")
    return name


def _quoted(text: str) -> str:
    return '"' + re.sub(r'["\\\x00-\x1f\x7f]', lambda found: f"\\u{ord(found[0]):04x}", text) + '"'


def toml_value(value: Any, key: str, depth: int = 0) -> str:
    """The value as TOML. `key` is for messages."""
    if depth > _MAX_DEPTH:
        raise InputError(f"{key}: no key nests this deep", key)
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, numbers.Real):
        try:
            return repr(float(value))
        except OverflowError:
            raise InputError(f"{key}: the number is too large", key) from None
    if isinstance(value, str | os.PathLike):
        return _quoted(os.fsdecode(value))
    if isinstance(value, Mapping):
        given = ((str(name), item) for name, item in value.items() if item is not None)
        pairs = (f"{_quoted(name)} = {toml_value(item, f'{key}.{name}', depth + 1)}" for name, item in given)
        return "{" + ", ".join(pairs) + "}"
    if hasattr(value, "__array__") and not isinstance(value, np.generic):
        return toml_value(np.asanyarray(value).tolist(), key, depth + 1)
    if isinstance(value, Sequence) and not isinstance(value, bytes | bytearray):
        return "[" + ", ".join(toml_value(item, key, depth + 1) for item in value) + "]"
    raise InputError(f"{key}: it must be a number, text, a list, an array or a dict, not {type(value).__name__}", key)


def _set_table(problem: _core.Problem, key: str, table: Any) -> None:
    given = np.asanyarray(table)
    if given.ndim != 2 or given.size == 0:
        raise InputError(f"{key}: the array must have rows and columns, but its shape is {given.shape}", key)
    try:
        if given.dtype.kind not in "biufO":
            raise TypeError(f"it holds {given.dtype}")
        values = np.ascontiguousarray(np.ma.filled(given.astype(np.float64), math.nan))
    except (TypeError, ValueError) as error:
        raise InputError(f"{key}: the array must hold real numbers only: {error}", key) from None
    problem.set_table(encoded(key), values.shape[1], values.reshape(-1))


def _is_table(key: str, value: Any) -> bool:
    if not hasattr(value, "__array__") or isinstance(value, str):
        return False
    return key in _DATA_KEYS or (np.ndim(value) == 2 and np.size(value) > _LARGEST_TABLE_AS_TEXT)


def _is_plain(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and (dtype.kind in "iu" or dtype == np.float64)


def _set_frame(problem: _core.Problem, key: str, frame: Any) -> None:
    """As its CSV, so that one reader decides what every cell means. Plain numbers skip that detour, which is slow."""
    names = [str(name) for name in frame.columns]
    problem.set(encoded(key), b"{}")
    if hasattr(frame, "to_csv") and not all(map(_is_plain, frame.dtypes)):
        problem.set_text(encoded(f"{key}.csv"), encoded(frame.to_csv(index=False, header=names)))
    else:
        _set(problem, f"{key}.columns", names)
        _set_table(problem, f"{key}.rows", frame)
    if key == "model.data":  # Names that were meant for other data go, whether or not there are any.
        problem.set(b"model.columns", b"[]")
        problem.set(b"model.columns", b"")


def _set(problem: _core.Problem, key: str, value: Any) -> None:
    if key in _SIGNAL_KEYS and hasattr(value, "__array__") and np.ndim(value) == 1:
        _set_table(problem, key, np.asanyarray(value)[:, np.newaxis])
    elif not _is_table(key, value):
        problem.set(encoded(key), b"" if value is None else encoded(toml_value(value, key)))
    elif key in _DATA_KEYS and hasattr(value, "columns"):
        _set_frame(problem, key, value)
    else:
        _set_table(problem, key, value)


def _entries(tables: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, table in tables.items():
        if isinstance(table, Mapping):
            yield from ((f"{name}.{key}", value) for key, value in table.items())
        else:
            yield str(name), table


def _is_toml(text: str) -> bool:
    return "\n" in text or ("=" in text and not os.path.exists(text) and not text.endswith(".toml"))


def read_problem(problem: Problem, overrides: Mapping[str, Any] | None) -> _core.Problem:
    if isinstance(problem, Mapping):
        read = _core.Problem.from_text(b"")
        # Data first, so that model.columns overrides the names of a data frame.
        for key, value in sorted(_entries(problem), key=lambda entry: entry[0] != "model.data"):
            if value is not None:
                _set(read, key, value)
    elif isinstance(problem, str) and _is_toml(problem):
        read = _core.Problem.from_text(encoded(problem))
    elif isinstance(problem, str | os.PathLike):
        read = _core.Problem.from_file(encoded_path(problem))
    else:
        raise TypeError(f"a problem is a path, TOML text or a dict, not {type(problem).__name__}")
    for key, value in (overrides or {}).items():
        _set(read, key, value)
    return read
