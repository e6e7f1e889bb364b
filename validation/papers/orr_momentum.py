"""Orr's chapter 5 and appendix D: LMS at a constant rate, with and without momentum."""

import numpy as np
from figure import Figure, figure
from program import Array

MOMENTA = [0, 0.2, 0.4, 0.6, 0.9]
SQUARE = "exact/mean_square"


def equilibrium_variance(rate: float | Array, momentum: Array) -> Array:
    """Equation 5.15 with R and the noise equal to 1."""
    return (1 + momentum) * rate / (2 * (1 - momentum**2) - rate * (3 + momentum))


@figure("Orr 5.1")
def roots(f: Figure) -> None:
    """The roots of the mean's recursion."""
    result = f.run("orr_5_1")
    ends = [result.last("exact/oscillating_from"), result.last("exact/oscillating_to")]
    f.near("ends of the complex range (5.6)", ends, [(1 - 0.5**0.5) ** 2, (1 + 0.5**0.5) ** 2], relative=1e-9)
    f.near("limit for the mean (5.7)", result["exact/max_rate_mean"], 3, relative=1e-9)
    rates = [0.01, 0.05, 0.1, 0.5, 1.5, 2.9, 2.95]
    size = np.exp(-1 / f.sweep("orr_5_1", "rule.learning_rate", rates)["exact/time_constant"])
    f.near("size of the roots inside that range", size[2:6], 0.5**0.5, relative=1e-9)
    f.above("size of the larger root outside it", size[[0, 1, 6]], 0.5**0.5)


@figure("Orr 5.2")
def time_constants(f: Figure) -> None:
    """Time constants of the mean."""
    constants = f.sweep("orr_5_1", "rule.momentum", MOMENTA)["exact/time_constant"]
    theory = (1 - np.array(MOMENTA)) / 0.02
    f.near("time constants up to momentum 0.6", constants[:4], theory[:4], relative=0.15)
    f.above("time constant at 0.9 over (1 - momentum)/rate", constants[4] / theory[4], 2)
    curves = f.sweep("orr_5_2", "rule.momentum", MOMENTA)
    times, mean = curves["simulation/t"], curves["simulation/mean"][..., 0]
    early = times <= 100
    slopes = np.polyfit(times[early], np.log(mean[:4, early]).T, 1)[0]
    f.near("time constants fitted to simulation", -1 / slopes, constants[:4], relative=0.05)
    f.below("least simulated mean at 0.9, which oscillates", mean[4].min(), -100)


@figure("Orr 5.3")
def mean_squares(f: Figure) -> None:
    """The mean square with momentum."""
    curves = f.sweep("orr_5_2", "rule.momentum", MOMENTA)
    f.simulated(curves, "mean_square")
    f.near("equilibrium (5.15)", curves[SQUARE][:, -1], equilibrium_variance(0.02, np.array(MOMENTA)), relative=1e-6)
    early = curves.at(SQUARE, 100)
    f.falling("mean square at t = 100 up to momentum 0.6", early[:4])
    f.above("the same at 0.9", early[4], early[3])


@figure("Orr 5.4")
def fixed_effective_rate(f: Figure) -> None:
    """Momentum at a fixed effective rate."""
    runs = [f.run("orr_5_2", {"rule.learning_rate": round(0.02 * (1 - b), 6), "rule.momentum": b}) for b in MOMENTA]
    f.near("equilibria", [run.last(SQUARE) for run in runs[1:]], runs[0].last(SQUARE), relative=0.02)
    f.rising("mean square at t = 10", [float(run.at(SQUARE, 10)) for run in runs])
    arrival = [np.interp(-np.log(2 * run.last(SQUARE)), -np.log(run[SQUARE]), run["exact/t"]) for run in runs]
    f.near(
        "updates to twice the equilibrium",
        arrival,
        [464.9, 463.1, 459.6, 452.9, 377.2],
        absolute=1,
        contradicts="no momentum does best",
    )


@figure("Orr 5.5")
def condition_bound(f: Figure) -> None:
    """The condition number that momentum can serve."""
    momenta = np.array([0.1, 0.3, 0.5, 0.7, 0.9, 0.99])
    result = f.sweep("orr_5_1", "rule.momentum", momenta.tolist(), {"rule.learning_rate": None})
    bound = 2 * (1 - momenta**2) / ((3 + momenta) * (1 - np.sqrt(momenta)) ** 2)
    f.near("bound (5.12)", result["exact/max_rate"] / result["exact/oscillating_from"], bound, relative=1e-6)


@figure("Orr 5.6")
def variance_at_fixed_rate(f: Figure) -> None:
    """The equilibrium variance at a fixed rate."""
    for rate, momenta in ((0.02, [0, 0.3, 0.6, 0.9, 0.97, 0.99]), (0.2, [0, 0.3, 0.6, 0.7, 0.78, 0.8])):
        variance = f.sweep("orr_5_1", "rule.momentum", momenta, {"rule.learning_rate": rate})[SQUARE]
        formula = equilibrium_variance(rate, np.array(momenta))
        f.near(f"5.15 at rate {rate}", variance, np.where(formula > 0, formula, np.inf), relative=1e-6)


@figure("Orr 5.7")
def variance_at_fixed_effective_rate(f: Figure) -> None:
    """The equilibrium variance at a fixed effective rate."""
    momenta = np.array([0, 0.5, 0.99])
    for effective in (0.02, 0.2):
        rules = [{"learning_rate": round(effective * (1 - b), 6), "momentum": b} for b in momenta.tolist()]
        variance = [f.run("orr_5_1", {"rule": rule}).last(SQUARE) for rule in rules]
        f.near(
            f"5.16 at {effective}", variance, equilibrium_variance(effective * (1 - momenta), momenta), relative=1e-6
        )
        f.near(
            "share left by momentum 0.99",
            variance[2] / variance[0],
            (2 - 3 * effective) / (2 - 2 * effective),
            relative=0.002,
        )


@figure("Orr D.1")
def three_predictions(f: Figure) -> None:
    """Discrete time, continuous time and the small-noise expansion."""
    methods = ("exact", "continuous", "small_noise")
    result = f.run("orr_d_1")
    f.simulated(result, "mean_square")
    f.near("equilibria", [result.last(f"{m}/mean_square") for m in methods], [1 / 7, 1 / 7, 0.1], relative=1e-6)
    exact, continuous, small_noise = (np.log(result.at(f"{m}/mean_square", 30) / 1e6) / 30 for m in methods)
    f.rising("errors of the early slope: small noise, continuous", [abs(small_noise - exact), abs(continuous - exact)])
    slow = f.run(
        "orr_d_1",
        {"rule.learning_rate": 0.002, "question.until": 15000, "question.methods": methods, "simulation": None},
    )
    gaps = [abs(slow[f"{m}/mean_square"] / slow[SQUARE] - 1).max() for m in methods[1:]]
    f.below("their largest relative errors at rate 0.002", gaps, 0.05)
