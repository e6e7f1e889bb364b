"""A figure of a paper: the problems solved for it, and the claims checked against their results."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike
from program import Program, Result, Settings

REPRODUCED = "reproduced"
MEASURED = "measured"
CONSTRUCTED = "reproduced on constructed weights"
SUBSTITUTE = "reproduced on substitute data"
STANDARD_ERRORS = 4


def show(values: ArrayLike) -> str:
    return ", ".join(f"{value:.5g}" for value in np.ravel(np.asarray(values, dtype=float)))


@dataclass(frozen=True)
class Check:
    claim: str
    measured: str
    required: str
    passed: bool
    contradicts: str | None


@dataclass
class Figure:
    """Each check takes `contradicts`, the paper's claim, where the value checked is one that refutes the paper."""

    name: str
    title: str
    basis: str
    program: Program
    results: list[Result] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)
    table: list[list[str]] = field(default_factory=list)  # Measurements to show, with a header first.

    @property
    def verdict(self) -> str:
        if not all(check.passed for check in self.checks):
            return "failed"
        return "contradicted" if any(check.contradicts for check in self.checks) else self.basis

    def run(self, problem: str, settings: Settings | None = None) -> Result:
        return self.keep(self.program.solve(problem, settings or {}, {}))

    def sweep(self, problem: str, key: str, values: Sequence[float], settings: Settings | None = None) -> Result:
        return self.keep(self.program.solve(problem, settings or {}, {key: values}))

    def keep(self, result: Result) -> Result:
        if result not in self.results:
            self.results.append(result)
        return result

    def record(self, claim: str, measured: ArrayLike, required: str, holds: ArrayLike, contradicts: str | None) -> None:
        passed = np.size(holds) > 0 and bool(np.all(holds))
        self.checks.append(Check(claim, show(measured), required, passed, contradicts))

    def near(
        self,
        claim: str,
        measured: ArrayLike,
        expected: ArrayLike,
        *,
        relative: float = 0,
        absolute: float = 0,
        contradicts: str | None = None,
    ) -> None:
        got, wanted = np.asarray(measured, dtype=float), np.asarray(expected, dtype=float)
        holds = wanted.shape in ((), got.shape) and np.isclose(got, wanted, rtol=relative, atol=absolute)
        tolerance = f" within {100 * relative:g}%" if relative else f" within {absolute:g}" if absolute else ""
        self.record(claim, got, show(wanted) + tolerance, holds, contradicts)

    def below(self, claim: str, measured: ArrayLike, bound: float, *, contradicts: str | None = None) -> None:
        self.record(claim, measured, f"below {bound:.5g}", np.asarray(measured, dtype=float) < bound, contradicts)

    def above(self, claim: str, measured: ArrayLike, bound: float, *, contradicts: str | None = None) -> None:
        self.record(claim, measured, f"above {bound:.5g}", np.asarray(measured, dtype=float) > bound, contradicts)

    def rising(self, claim: str, measured: ArrayLike, *, contradicts: str | None = None) -> None:
        self.record(claim, measured, "rising", np.diff(np.asarray(measured, dtype=float)) > 0, contradicts)

    def falling(self, claim: str, measured: ArrayLike, *, contradicts: str | None = None) -> None:
        self.record(claim, measured, "falling", np.diff(np.asarray(measured, dtype=float)) < 0, contradicts)

    def simulated(self, result: Result, variable: str) -> None:
        """Simulation confirms the exact method: for a scalar, or at the last time of each curve."""
        exact, mean, error = (
            np.atleast_1d(result[name])[..., -1]
            for name in (f"exact/{variable}", f"simulation/{variable}", f"simulation/{variable}_stderr")
        )
        claim = f"standard errors between the simulated and the exact {variable}"
        self.below(claim, abs(mean - exact) / error, STANDARD_ERRORS)


Study = Callable[[Figure], None]


@dataclass(frozen=True)
class Entry:
    name: str
    basis: str
    quick: bool
    study: Study


def figure(name: str, basis: str = REPRODUCED, *, quick: bool = True) -> Callable[[Study], Entry]:
    """Marks a function as the study of a figure. Its docstring is the figure's title."""
    return lambda study: Entry(name, basis, quick, study)
