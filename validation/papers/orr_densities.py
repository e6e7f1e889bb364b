"""Orr's chapters 2 and 3: densities, passage times and equilibria.

The thesis prints no XOR weights, so the slices were constructed to have the features it describes.
"""

import numpy as np
from figure import CONSTRUCTED, Figure, figure
from program import Result

PREDICTED: dict[str, object] = {"question.methods": ["exact", "fokker_planck"]}


def mean_time_ratio(result: Result) -> float:
    return result.last("fokker_planck/mean_time") / result.last("exact/mean_time")


def density_error(truth: Result, result: Result, method: str) -> float:
    """The L1 distance from the exact density."""
    points, spacing = np.linspace(-4, 4, 8001, retstep=True)
    exact = np.interp(points, truth["exact/w1"], truth["exact/density"], 0, 0)
    other = np.interp(points, result[f"{method}/w1"], result[f"{method}/density"], 0, 0)
    return float(abs(other - exact).sum() * spacing)


def series(f: Figure, rate: float, order: int) -> Result:
    settings = {"rule.learning_rate": rate, "perturbation.order": order, "question.methods": ["perturbation"]}
    return f.run("lms_equilibrium", settings | {"simulation": None})


def series_error(f: Figure, exact: Result, rate: float, order: int) -> float:
    return density_error(exact, series(f, rate, order), "perturbation")


@figure("Orr 2.3", CONSTRUCTED)
def xor_cost(f: Figure) -> None:
    """The XOR cost along a line."""
    result = f.run("orr_2_3")
    weight = result["kramers_moyal/w1"]
    drift, noise = result["kramers_moyal/jump_moment"][:2]
    minima = np.flatnonzero((drift[:-1] > 0) & (drift[1:] <= 0))
    f.near("minima", weight[minima], [0, 1, 1.24], absolute=0.005)
    cost = -np.cumsum(drift) * (weight[1] - weight[0])
    f.rising("their costs, above the least", cost[minima] - cost.min())
    f.rising("noise at the minima", noise[minima])


@figure("Orr 2.4", CONSTRUCTED)
def xor_density(f: Figure) -> None:
    """The XOR density moves between basins."""
    result = f.run("xor_density")
    exact = result["exact/region_mass"]
    f.near("basin that holds the most, at each time", exact.argmax(axis=1), [2, 1, 1, 0, 0])
    for method in ("fokker_planck", "simulation"):
        f.below(
            f"largest error of a basin's mass by {method}", abs(result[f"{method}/region_mass"] - exact).max(), 0.02
        )


@figure("Orr 2.5", CONSTRUCTED, quick=False)
def xor_plane(f: Figure) -> None:
    """SGD escapes a minimum that traps batch descent."""
    result = f.run("xor_plane")
    mass = result["exact/region_mass"]
    f.above("mass at the local minimum at t = 34", mass[2, 1], 0.25)
    f.above("mass at the global minimum at t = 100", mass[4, 0], 0.9)
    f.below("largest difference from simulation", abs(result["simulation/region_mass"] - mass).max(), 0.02)
    question = {"kind": "curve", "methods": ["simulation"], "until": 100}
    batch = f.run("xor_plane", {"rule.batch_size": "all", "question": question, "grid": None})
    f.near("batch descent ends at the local minimum", batch["simulation/mean"][-1], [-0.5422, 2.1085], absolute=0.001)


@figure("Orr 2.6", CONSTRUCTED, quick=False)
def xor_passage(f: Figure) -> None:
    """XOR passage times by the backward Fokker-Planck equation."""
    result = f.run("xor_passage")
    f.simulated(result, "mean_time")
    f.near(
        "quantiles against the exact ones", result["fokker_planck/quantile"], result["exact/quantile"], relative=0.03
    )
    f.near("mean time over the exact one", mean_time_ratio(result), 1, relative=0.02)
    faster = f.run("xor_passage", {"rule.learning_rate": 0.1, "simulation": None} | PREDICTED)
    f.above("the same at four times the rate", mean_time_ratio(faster), 1.2)


@figure("Orr 2.7", CONSTRUCTED, quick=False)
def xor_steep(f: Figure) -> None:
    """On a steep slice only the exact recursion is right."""
    result = f.run("xor_steep")
    f.simulated(result, "mean_time")
    f.below("Fokker-Planck's mean time over the exact one", mean_time_ratio(result), 0.5)


@figure("Orr 2.8")
def competitive_cost(f: Figure) -> None:
    """Competitive learning has two global and two local optima."""
    for optimum in ([0.275, 0], [-0.275, 0], [0, 0.25], [0, -0.25]):
        start = [value + 0.03 for value in optimum]
        end = f.run("orr_2_8", {"start.at": start})["small_noise/mean"][-1]
        f.near("descent from nearby ends at the optimum", end, optimum, absolute=0.001)


@figure("Orr 2.9", quick=False)
def competitive_passage(f: Figure) -> None:
    """Passage times of competitive learning."""
    result = f.run("competitive")
    f.simulated(result, "mean_time")
    f.near("mean time", result["exact/mean_time"], 304.3, relative=0.01)
    f.below("largest difference in survival", abs(result["exact/survival"] - result["simulation/survival"]).max(), 0.02)


@figure("Orr 3.1")
def equilibrium(f: Figure) -> None:
    """The LMS equilibrium at rate 0.05."""
    result = f.run("lms_equilibrium")
    f.near("variance (3.41)", result["exact/moment"][1], 0.05 / (2 - 0.6), relative=1e-6)
    f.near("simulated variance", result.last("simulation/covariance"), result["exact/moment"][1], relative=0.05)
    errors = [series_error(f, result, 0.05, order) for order in (0, 1, 3, 6)]
    f.falling(
        "L1 errors of Fokker-Planck and orders 0, 1, 3", [density_error(result, result, "fokker_planck"), *errors[:3]]
    )
    f.below("L1 error of order 1", errors[1], 0.05)
    f.above("L1 error of order 6", errors[3], errors[1])


@figure("Orr 3.2")
def equilibrium_at_large_rate(f: Figure) -> None:
    """The LMS equilibrium at rate 0.1."""
    result = f.run("lms_equilibrium", {"rule.learning_rate": 0.1})
    first, fourth = (series_error(f, result, 0.1, order) for order in (1, 4))
    f.rising(
        "L1 errors of order 1, Fokker-Planck, order 4", [first, density_error(result, result, "fokker_planck"), fourth]
    )
    f.below("least density of order 4", series(f, 0.1, 4)["perturbation/density"].min(), 0)
