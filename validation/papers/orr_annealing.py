"""Orr's chapters 4, 6 and 7: LMS with a rate that falls as 1/t."""

import numpy as np
from figure import SUBSTITUTE, Figure, figure
from program import Result

SQUARE = "exact/mean_square"
EXCESS = "exact/excess_loss"
EXACT: dict[str, object] = {"question.methods": ["exact"], "simulation": None}
MOMENTA = [0, 0.4, 0.5, 0.6, 0.7, 0.8]


def from_equilibrium(rate: float) -> dict[str, object]:
    """Anneal from the variance that this rate settles at without momentum."""
    return {"rule.learning_rate": rate, "start.std": round((rate / (2 - 3 * rate)) ** 0.5, 6)}


def trade_off(f: Figure, ramp: bool) -> list[Result]:
    """Momenta 0, 0.2, 0.5 and 0.9 at an effective rate of 1/2."""
    return [
        f.run("orr_6_1", from_equilibrium(round(0.5 * (1 - b), 6)) | {"rule.momentum": b, "rule.momentum_ramp": ramp})
        for b in (0, 0.2, 0.5, 0.9)
    ]


def ill_conditioned(f: Figure, momentum: float | str = 0, offset: int = 0, inverse: bool = False) -> Result:
    rule: dict[str, object] = {"learning_rate": 0.5, "anneal": {"after": 0, "offset": offset}, "momentum": momentum}
    if inverse:
        rule |= {"learning_rate": 1, "precondition": "inverse_hessian"}
    return f.run("orr_6_4", {"rule": rule})


@figure("Orr 4.1")
def annealing(f: Figure) -> None:
    """Annealing by the small-noise expansion."""
    errors = []
    for rate in (0.01, 0.05, 0.1):
        result = f.run("orr_4_1", from_equilibrium(rate))
        f.simulated(result, "mean_square")
        errors.append(result["asymptotic/mean_square"] / result[SQUARE] - 1)
    worst = [abs(error).max() for error in errors]
    f.below("largest relative errors at rates 0.01, 0.05, 0.1", worst, 0.05)
    f.rising("they grow with the rate", worst)
    f.below("the theory falls sooner: errors at the end", [error[-1] for error in errors], 0)


@figure("Orr 4.2")
def regimes(f: Figure) -> None:
    """The two regimes of annealing."""
    rates = np.array([0.2, 0.4, 0.6, 0.8, 1.0, 1.5])
    result = f.sweep("orr_4_2", "rule.learning_rate", rates.tolist())
    f.simulated(result, "mean_square")
    for method in ("exact", "asymptotic"):
        f.near(
            f"decay exponents by {method}",
            result.exponent(f"{method}/mean_square"),
            np.minimum(1, 2 * rates),
            absolute=0.06,
        )
    f.near("best rate", rates[result[SQUARE][:, -1].argmin()], 1)
    ratios = result["asymptotic/mean_square"][:, -1] / result[SQUARE][:, -1]
    f.near("4.21 over the exact final value, rates 0.8 to 1.5", ratios[3:], 1, relative=0.1)
    f.near(
        "the same for rates 0.2 to 0.6",
        ratios[:3],
        [1.085, 0.8255, 0.8222],
        relative=0.01,
        contradicts="4.21 agrees well (to 10%) at every rate",
    )


@figure("Orr 6.1")
def annealing_with_momentum(f: Figure) -> None:
    """Annealing with momentum."""
    result = f.sweep("orr_6_1", "rule.momentum", MOMENTA)
    f.simulated(result, "mean_square")
    f.falling("final mean squares, momentum 0 to 0.8", result[SQUARE][:, -1])
    # At the critical momentum, 0.6, the decay is log(t)/t, whose exponent is 1 - 1/log(t).
    expected = [0.4, 2 / 3, 0.8, 1 - 1 / np.log(7000), 1, 1]
    f.near("decay exponents", result.exponent(SQUARE), expected, absolute=0.08)


@figure("Orr 6.2")
def rate_against_momentum(f: Figure) -> None:
    """Trading the rate for momentum."""
    ends = np.array([run.last(SQUARE) for run in trade_off(f, ramp=False)])
    f.near(
        "mean square at t = 10,000 for momentum 0.2 and 0.5, over none",
        ends[1:3] / ends[0],
        [0.833, 0.760],
        relative=0.01,
        contradicts="for small momenta the late curves overlap (to 10%)",
    )
    f.above("the same for 0.9", ends[3] / ends[0], 1)


@figure("Orr 6.3")
def ramped_momentum(f: Figure) -> None:
    """The same with ramped momentum."""
    plain, ramped = (np.array([run[SQUARE].max() for run in trade_off(f, ramp)]) for ramp in (False, True))
    f.below("highest mean square, ramped over plain, at momentum 0.5 and 0.9", ramped[2:] / plain[2:], 0.9)


@figure("Orr 6.4", SUBSTITUTE, quick=False)
def optimal_momentum(f: Figure) -> None:
    """The optimal momentum matrix at condition number 1e5."""
    inverse, optimal = ill_conditioned(f, inverse=True), ill_conditioned(f, "optimal")
    others = [ill_conditioned(f), ill_conditioned(f, 0.99), f.run("orr_6_4", {"rule": {"learning_rate": 0.5}})]
    f.near(
        "excess loss at t = 1e7, over the inverse Hessian's",
        optimal.last(EXCESS) / inverse.last(EXCESS),
        2.136,
        relative=0.01,
        contradicts="the two converge alike (to 25%)",
    )
    limit = f.run("orr_6_4", {"question": {"kind": "stability"}})["exact/limit"]
    f.near("in the limit they agree: t E|v|^2", limit, 1e7 * inverse.last(SQUARE), relative=0.01)
    f.above(
        "that of momentum 0, 0.99 and a constant rate, over it",
        [r.last(EXCESS) / optimal.last(EXCESS) for r in others],
        10,
    )
    f.above("rise of the mean square under the inverse Hessian", inverse[SQUARE].max() / inverse[SQUARE][0], 100)
    delayed = [ill_conditioned(f, offset=offset, inverse=True) for offset in (10, 1000)]
    f.below(
        "its peak with offsets 10 and 1000, over that", [r[SQUARE].max() / inverse[SQUARE].max() for r in delayed], 0.1
    )
    f.near("their final mean squares", [r.last(SQUARE) for r in delayed], inverse.last(SQUARE), relative=0.01)


@figure("Orr 7.1")
def adaptive_in_one_dimension(f: Figure) -> None:
    """Adaptive momentum in one dimension."""
    plain, ramped = (
        f.run("orr_6_1", {"rule.momentum": "adaptive", "rule.momentum_ramp": ramp}) for ramp in (False, True)
    )
    f.simulated(plain, "mean_square")
    f.near("decay exponent", plain.exponent(SQUARE), 1, absolute=0.02)
    f.below("highest mean square, ramped over plain", ramped[SQUARE].max() / plain[SQUARE].max(), 0.9)
    f.near("final mean square, ramped against plain", ramped.last(SQUARE), plain.last(SQUARE), relative=0.02)
    momenta = [0.6, 0.7, 0.8, 0.9]
    ends = f.sweep("orr_6_1", "rule.momentum", momenta, EXACT)[SQUARE][:, -1]
    f.near("best constant momentum", momenta[ends.argmin()], 0.8, contradicts="the optimal momentum is 0.6")


@figure("Orr 7.2")
def adaptive_in_two_dimensions(f: Figure) -> None:
    """Adaptive momentum in two dimensions."""
    adaptive = f.run("orr_7_2")
    f.simulated(adaptive, "mean_square")
    ends = f.sweep("orr_7_2", "rule.momentum", [0, 0.5, 0.8, 0.9, 0.96], EXACT)[SQUARE][:, -1]
    f.falling("final mean squares, momentum 0 to 0.96", ends)
    f.near("that of adaptive momentum, against 0.96", adaptive.last(SQUARE), ends[-1], relative=0.25)
    rates = f.sweep("orr_7_2", "rule.learning_rate", [0.02, 0.05, 0.1, 0.15], EXACT)
    f.near(
        "t E|v|^2 at the end, for rates 0.02, 0.05, 0.1, 0.15",
        1e4 * rates[SQUARE][:, -1],
        [5.101, 3.801, 5.340, 419.5],
        relative=0.01,
        contradicts="after a few hundred updates the error does not depend on the rate",
    )


@figure("Orr 7.3", SUBSTITUTE, quick=False)
def adaptive_when_ill_conditioned(f: Figure) -> None:
    """Adaptive momentum at condition number 1e5."""
    adaptive, optimal = ill_conditioned(f, "adaptive"), ill_conditioned(f, "optimal")
    f.near(
        "mean square at t = 1e7, adaptive over optimal", adaptive.last(SQUARE) / optimal.last(SQUARE), 1, relative=0.25
    )
    f.near(
        "the same for the excess loss",
        adaptive.last(EXCESS) / optimal.last(EXCESS),
        1.668,
        relative=0.01,
        contradicts="the misadjustments are alike (to 25%)",
    )
