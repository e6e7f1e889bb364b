"""Errors in the papers that change results and belong to no one figure. docs/errata.md explains them."""

import math

import numpy as np
from figure import Figure, figure
from orr_annealing import EXACT, SQUARE

NO_SIMULATION: dict[str, object] = {"simulation": None}


@figure("Erratum backward-sign")
def backward_sign(f: Figure) -> None:
    """The sign of the drift in the backward equation."""
    result = f.run("errata_passage")
    exact = result.last("exact/mean_time")
    f.near("mean time with a plus sign, against the exact one", result["fokker_planck/mean_time"], exact, relative=0.05)
    printed = f.run("errata_passage", {"model.update": ["w + x"], "question.methods": ["fokker_planck"]})
    f.above(
        "with the drift reversed, over the exact one",
        printed.last("fokker_planck/mean_time") / exact,
        100,
        contradicts="equation 2.36",
    )


@figure("Erratum diffusion")
def diffusion(f: Figure) -> None:
    """The second moment as the diffusion coefficient."""
    settings = {
        "model.noise_variance": 0,
        "rule.learning_rate": 0.001,
        "start.at": [1],
        "question.until": 1000,
        "question.methods": ["exact", "small_noise"],
    } | NO_SIMULATION
    ratios = []
    for form in ("variance", "second_moment"):
        result = f.run("orr_d_1", settings | {"small_noise.diffusion": form})
        exact, expanded = (
            result.last(f"{m}/mean_square") - result.last(f"{m}/mean") ** 2 for m in ("exact", "small_noise")
        )
        ratios.append(expanded / exact)
    f.near("variance over the exact one, diffusing by Var H", ratios[0], 1, relative=0.01)
    f.near(
        "diffusing by <H^2>",
        ratios[1],
        1.5,
        relative=0.01,
        contradicts="equations 2.15, 2.20 and D.22 hold to leading order",
    )


@figure("Erratum tails")
def tails(f: Figure) -> None:
    """The constant, the tail and the moments of the equilibrium."""
    result = f.run("lms_equilibrium")
    nodes, density = result["fokker_planck/w1"], result["fokker_planck/density"]
    nearest = np.argsort(np.abs(nodes))[:4]  # Densities are stored for cubic interpolation.
    peak = np.polyfit(nodes[nearest], density[nearest], 3)[-1]
    printed = math.gamma(1 + 1 / 0.6) / (math.gamma(0.5) * math.gamma(0.5 + 1 / 0.6))
    f.near(
        "mass of the density as printed",
        printed / peak,
        12**-0.5,
        relative=0.005,
        contradicts="K in 3.35 normalises it",
    )
    exponents = [result.last(f"{m}/tail_exponent") for m in ("exact", "fokker_planck")]
    f.near("moments exist below these orders: exact, Fokker-Planck", exponents, [8.3026, 4.3333], relative=1e-4)
    fourth = f.run("lms_equilibrium", {"rule.learning_rate": 0.1})["exact/moment"][3]
    f.near("fourth moment at rate 0.1", fourth, np.inf, contradicts="3.42 gives it, and the series converges to it")


@figure("Erratum transient")
def transient(f: Figure) -> None:
    """The sign of the transient in 4.17."""
    result = f.run("orr_4_1", {"rule.learning_rate": 0.1, "start.std": 0.242536})
    start, gain, decay = 0.242536**2, 0.1**2 / (2 * 0.1 - 1), 1e4**-0.2
    corrected, printed = ((start + sign * gain) * decay + gain / 1e4 for sign in (-1, 1))
    f.near("4.16 over the exact mean square", corrected / result.last(SQUARE), 1, relative=0.05)
    f.near("4.17 over it", printed / result.last(SQUARE), 0.63, relative=0.02, contradicts="4.17 equals 4.16")


@figure("Erratum momentum")
def momentum(f: Figure) -> None:
    """Stability, speed and misadjustment with momentum 0.9."""
    limit = f.run("errata_limits", {"rule.momentum": 0.9})["exact/max_rate"]
    f.near(
        "largest stable rate in ten dimensions", limit, 0.38 / 21, relative=1e-6, contradicts="5.8 allows up to 0.0317"
    )
    slow = f.sweep("orr_5_1", "rule.momentum", [0, 0.9], {"rule.learning_rate": 1e-5})
    constants, excess = slow["exact/time_constant"], slow["exact/excess_loss"]
    f.near(
        "time constant over that without momentum",
        constants[1] / constants[0],
        0.1,
        relative=0.01,
        contradicts="5.9 gives 0.68",
    )
    f.near(
        "misadjustment over that without",
        excess[1] / excess[0],
        10,
        relative=0.01,
        contradicts="it grows by 1 + momentum",
    )


@figure("Erratum best-rate")
def best_rate(f: Figure) -> None:
    """The best scalar rate for annealing."""
    result = f.run("orr_7_2", {"question": {"kind": "stability"}, "rule.momentum": 0} | NO_SIMULATION)
    f.near("for eigenvalues 0.4 and 4", result["exact/optimal_rate"], 2.135, relative=1e-3, contradicts="it is 1/0.4")


@figure("Erratum safe-rate")
def safe_rate(f: Figure) -> None:
    """The rates that the thesis recommends."""
    limit = f.run("errata_limits")["exact/max_rate"]
    f.near(
        "largest stable rate for ten eigenvalues of 1",
        limit,
        1 / 6,
        relative=1e-6,
        contradicts="any rate below 2/3 is stable, so use 1/2",
    )
    question = {"kind": "curve", "methods": ["simulation"], "until": 200}
    paths = f.run("errata_limits", {"rule.learning_rate": 0.5, "question": question, "start.at": 1})
    f.above("simulated mean square after 200 updates at 1/2", paths.last("simulation/mean_square"), 1e20)


@figure("Erratum adaptive")
def adaptive(f: Figure) -> None:
    """The limit and the late error of adaptive momentum."""
    rule = {"rule.momentum": "adaptive", "rule.anneal": {"after": 0}}
    limits = [f.run(problem, rule).last("exact/max_rate") for problem in ("orr_5_1", "errata_limits")]
    f.near(
        "largest stable rate for one and for ten eigenvalues of 1",
        limits,
        [2 / 3, 1 / 6],
        relative=1e-6,
        contradicts="any rate below 1 is stable",
    )
    curves = f.sweep(
        "orr_6_1", "rule.learning_rate", [0.2, 0.5, 0.7], {"rule.momentum": "adaptive", "question.until": 1e6} | EXACT
    )
    ends = 1e6 * curves[SQUARE][:, -1]
    f.near(
        "t E v^2 at t = 1e6, at rates 0.2 and 0.5",
        ends[:2],
        [9 / 7, 3],
        relative=0.01,
        contradicts="it does not depend on the rate",
    )
    f.above("the same at 0.7", ends[2], 1e20)


@figure("Erratum drift", quick=False)
def drift(f: Figure) -> None:
    """The drift threshold of 2."""
    anneal = {"after": "drift", "switch_back": True}
    settings = {
        "model.eigenvalues": "1",
        "model.dimension": 1000,
        "start.at": 0,
        "rule.learning_rate": 1e-9,
        "simulation.runs": 8,
    }
    thesis, default = (
        f.run("orr_8_4", settings | {"rule.anneal": anneal | threshold}) for threshold in ({"threshold": 2}, {})
    )
    f.above(
        "median switches in 5,000 updates of 1,000 weights at their optimum",
        np.median(thesis["simulation/switch_count"]),
        8,
        contradicts="a drift above 2 means that the rate is too low",
    )
    f.below("the same with the default threshold", np.median(default["simulation/switch_count"]), 4)


@figure("Erratum plateau")
def plateau(f: Figure) -> None:
    """1.66 as the largest bounded rate."""
    question = {"kind": "curve", "methods": ["order_parameters"], "until": 1500}
    result = f.run("committee_schedule", {"rule.learning_rate": 2.2, "question": question})
    f.below(
        "final error at the constant rate 2.2",
        result.last("order_parameters/generalization_error"),
        1e-8,
        contradicts="1.66 is the largest rate at which the weights stay bounded",
    )
    f.near("the students' squared lengths", result["order_parameters/Q"][-1].diagonal(), 1, absolute=1e-4)
