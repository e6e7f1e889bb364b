"""Predicts what stochastic gradient descent will do.

result = sgdcast.run("diabetes.toml")
result["exact"].excess_loss.plot()
"""

# A process keeps the first libstdc++ that it loads. NumPy brings its own Python's, which may be newer than the one that
# _core would bring, and which other packages then need.
import numpy as _numpy  # noqa: F401

from . import _core
from ._api import advise, merge, open, run, sweep
from ._errors import InputError, ResultWarning, SolverError
from ._result import Result

__version__: str = _core.version

__all__ = ["InputError", "Result", "ResultWarning", "SolverError", "advise", "merge", "open", "run", "sweep"]
