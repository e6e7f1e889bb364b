"""Saad and Rattray: optimal learning rates for a soft committee machine."""

import numpy as np
from figure import Figure, figure
from program import Array, Result

OPTIMAL: dict[str, object] = {"question.methods": ["optimal"]}


def rate(result: Result, times: list[float] | Array) -> Array:
    return np.asarray(np.interp(times, result["optimal/knot"], result["optimal/knot_rate"]))


@figure("Saad 1")
def noiseless(f: Figure) -> None:
    """The optimal rate for a noiseless teacher."""
    result = f.run("committee_schedule")
    plateau, late, last = rate(result, [100, 290, 350])
    f.near("rate on the plateau", plateau, 1.66, absolute=0.01)
    f.near("rate after it", late, 1.8808, absolute=0.002)
    f.near("rate at the end", last, 0.59, absolute=0.02)
    f.rising(
        "final errors: optimal, best constant, greedy",
        [result.last(f"{m}/objective") for m in ("optimal", "constant", "greedy")],
    )
    before, after = (
        np.log(result.at("optimal/generalization_error", t) / result.at("optimal/generalization_error", t + 10))
        for t in (310, 340)
    )
    f.rising("fall of the log error over ten units: from 310, from 340", [before, after])
    limits = f.run("committee_schedule", {"question": {"kind": "stability"}, "start": None})
    f.near("best rate about the final fixed point", limits["order_parameters/optimal_rate"], 1.8808, absolute=5e-5)
    f.near("best rate about the symmetric one", limits["order_parameters/plateau_rate"], 1.66, absolute=0.005)


@figure("Saad 2a", quick=False)
def noisy(f: Figure) -> None:
    """The optimal rate at three levels of noise."""
    runs = [f.run("committee_noisy", {"model.noise_variance": noise} | OPTIMAL) for noise in (1e-2, 1e-5, 1e-7)]
    plateau = [rate(run, [100])[0] for run in runs]
    f.near("rates on the plateau at the two lower noises", plateau[1:], 1.66, absolute=0.01)
    f.near("at the highest, for which the paper gives no number", plateau[0], 1.575, absolute=0.01)
    times = np.arange(100.0, 600)
    f.rising("times when the rate falls below 1", [times[np.argmax(rate(run, times) < 1)] for run in runs])
    f.below("rates at the end", [rate(run, [600])[0] for run in runs], 0.1)
    small = f.run("committee_too_small")
    f.falling("with too few students: rates at 100, 200, 300", rate(small, [100, 200, 300]))


@figure("Saad 2b", quick=False)
def long_windows(f: Figure) -> None:
    """The optimal rate over longer windows."""
    short, middle, long = (
        f.run(
            "committee_noisy", {"model.noise_variance": 1e-7} | OPTIMAL | ({"question.until": end} if end > 600 else {})
        )
        for end in (600, 2000, 10000)
    )
    f.near(
        "window 600 against 10,000, at 100, 250, 400",
        rate(short, [100, 250, 400]),
        rate(long, [100, 250, 400]),
        relative=0.05,
    )
    f.near(
        "window 2,000 against 10,000, at 400, 600, 1,000",
        rate(middle, [400, 600, 1000]),
        rate(long, [400, 600, 1000]),
        relative=0.05,
    )
    early, late = rate(long, [3000, 4000])
    f.near("exponent of the rate's decay from 3,000 to 4,000", np.log(early / late) / np.log(4 / 3), 1, absolute=0.15)
    early, late = (long.at("optimal/generalization_error", time) for time in (3000, 4000))
    f.near("the same for the error", np.log(early / late) / np.log(4 / 3), 1, absolute=0.15)
    times = np.arange(300.0, 600)
    kink = times[rate(short, times) >= 0.95 * rate(long, times)][-1] + 1
    f.near("from where window 600 stays 5% below window 10,000", kink, 420, relative=0.05)
    f.below(
        "last rates over those of the next window",
        [rate(short, [600])[0] / rate(middle, [600])[0], rate(middle, [2000])[0] / rate(long, [2000])[0]],
        0.5,
    )
