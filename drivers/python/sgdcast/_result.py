import html
import json
import pathlib
import tempfile
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import xarray as xr

from . import _core
from ._errors import InputError, ResultWarning
from ._problem import Path, encoded_path


class Advice(dict[str, Any]):
    """The fields of an advice, by key or as attributes."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"the advice has no field {name!r}; it has {', '.join(self)}")
        return self[name]


class Result(Mapping[str, xr.Dataset]):
    """The answer to a problem: one `xarray.Dataset` for each method, read when it is first asked for.

    The datasets are copies, so changing them does not change what `save` and `report` write.

    Attributes:
        warnings: Reasons to read it with care.
        attrs: The root attributes of the result file, such as "problem" and "status".
    """

    def __init__(self, core: _core.Result) -> None:
        self._core = core
        self._methods = {name: {"seconds": seconds, **attrs} for name, seconds, attrs in core.methods()}
        self._datasets: dict[str, xr.Dataset] = {}
        self.warnings = [ResultWarning(code, text) for code, text in core.warnings()]
        self.attrs = {**core.attributes(), "status": "interrupted" if core.interrupted else "complete"}

    @property
    def answer(self) -> str:
        """The answer in a sentence or a few."""
        return self._core.answer()

    @property
    def advice(self) -> Advice:
        """What `advise` found, such as `learning_rate` and `expected_loss`."""
        if "advice" not in self:
            raise AttributeError("only a result of sgdcast.advise has advice")
        fields = json.loads(self._core.json())["advice"]
        if "losses" in fields:
            fields["losses"] = [float(loss) for loss in fields["losses"]]
        return Advice(fields)

    @property
    def code(self) -> str:
        """A Python program that runs the advised loop."""
        if "code" not in self.attrs:
            raise AttributeError("only the advice for a table has code")
        return self.attrs["code"]

    def save(self, path: Path) -> None:
        """Writes HDF5 that is also netCDF-4. The file appears whole or not at all."""
        self._core.save(encoded_path(path))

    def report(self, path: Path | None = None) -> str:
        """Returns the report, one self-contained HTML page, and writes it if a path is given."""
        if "shard" in self.attrs:
            raise InputError("a shard has no report; merge the shards first")
        page = self._core.report()
        if path is not None:
            _core.write_text(encoded_path(path), page)
        return page

    def __getitem__(self, method: str) -> xr.Dataset:
        if method not in self._methods:
            raise KeyError(f"the result has no method {method!r}; it has {', '.join(self)}")
        if method not in self._datasets:
            self._datasets[method] = self._read(method)
        return self._datasets[method]

    def _read(self, method: str) -> xr.Dataset:
        variables = {}
        for name, long_name, dimensions, shape in self._core.variables(method):
            values: Any = np.empty(shape)
            self._core.read(method, name, values.reshape(-1))
            if (labels := self.attrs.get(f"labels:{name}")) is not None:
                values = np.array(labels.split("\n"))
            variables[name] = xr.Variable(dimensions, values, {"long_name": long_name})
        dataset = xr.Dataset(variables, attrs=self._methods[method])
        return dataset.set_coords([name for name in variables if f"{name}_index" in dataset.dims])

    def __getstate__(self) -> dict[str, Any]:
        with tempfile.TemporaryDirectory(prefix="sgdcast-") as folder:
            path = pathlib.Path(folder, "result.h5")
            self.save(path)
            return {**vars(self), "_core": path.read_bytes()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        with tempfile.TemporaryDirectory(prefix="sgdcast-", ignore_cleanup_errors=True) as folder:
            path = pathlib.Path(folder, "result.h5")
            path.write_bytes(state["_core"])
            vars(self).update(state, _core=_core.load(encoded_path(path)))

    def __contains__(self, method: object) -> bool:
        return method in self._methods

    def __iter__(self) -> Iterator[str]:
        return iter(self._methods)

    def __len__(self) -> int:
        return len(self._methods)

    def __repr__(self) -> str:
        return "".join(f"warning: {warning}\n" for warning in self.warnings) + self._core.summary().rstrip()

    def _repr_html_(self) -> str | None:
        if "shard" in self.attrs:
            return None
        # A frame keeps the report's styles and the notebook's apart.
        return (
            f'<iframe title="sgdcast report" srcdoc="{html.escape(self.report())}" '
            'style="width: 100%; height: 80vh; border: 0; resize: vertical"></iframe>'
        )
