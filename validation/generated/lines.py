"""Diffusions on a line, dY = a dt + sqrt(2 D) dW, and their answers by quadrature. Nothing here uses sgdcast."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


def evaluate(formula: str, **variables: Array) -> Array:
    names = {"exp": np.exp, "tanh": np.tanh, "abs": np.abs, "sin": np.sin, "where": np.where, **variables}
    with np.errstate(over="ignore"):
        value = eval(formula.replace("^", "**").replace("if(", "where("), {"__builtins__": {}}, names)
    return np.asarray(value + 0 * next(iter(variables.values())), dtype=np.float64)


@dataclass(frozen=True)
class Line:
    """The coefficients are formulas in Y. `features` holds the place and width of all that needs fine steps."""

    drift: str
    diffusion: str
    low: float
    high: float
    features: tuple[tuple[float, float], ...] = ()

    def cells(self, *cuts: float) -> tuple[Array, Array, Array, Array]:
        """Midpoints, widths, the diffusion, and the integral of a/D. No cell straddles a cut or a feature's edge."""
        parts = [np.linspace(self.low, self.high, 40_001), np.array(cuts)]
        for place, width in self.features:
            parts += [place + width * np.linspace(-8, 8, 8001), place + width * np.sinh(np.linspace(-12, 12, 8001))]
        edges = np.unique(np.clip(np.concatenate(parts), self.low, self.high))
        middles, widths = (edges[1:] + edges[:-1]) / 2, np.diff(edges)
        diffusion = evaluate(self.diffusion, Y=middles)
        rises = evaluate(self.drift, Y=middles) / diffusion * widths
        return middles, widths, diffusion, np.cumsum(rises) - rises / 2

    def equilibrium(self, cut: float) -> tuple[float, float, float]:
        """The mass above the cut, the mean and the deviation."""
        middles, widths, diffusion, climb = self.cells(cut)
        masses = widths * np.exp(climb - climb.max()) / diffusion
        masses /= masses.sum()
        mean = masses @ middles
        return float(masses[middles > cut].sum()), float(mean), float(np.sqrt(masses @ (middles - mean) ** 2))

    def mean_time(self, start: float, target: float) -> float:
        """Up to a target above the start."""
        middles, widths, diffusion, climb = self.cells(start, target)
        own = climb + np.log(widths / diffusion)
        below = np.logaddexp.accumulate(own)
        way = (middles > start) & (middles < target)
        return float(widths[way] @ (np.exp(below[way] - climb[way]) - widths[way] / diffusion[way] / 2))
