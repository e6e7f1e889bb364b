"""Orr's experiments on data (7.5 to 8.6), and nine ways to train on each of them."""

from dataclasses import dataclass

import numpy as np
from figure import MEASURED, SUBSTITUTE, Figure, figure
from program import ROOT, Array, Result


@dataclass(frozen=True)
class Experiment:
    """An example, with the rate, the end of the search and the updates that its file gives."""

    example: str
    rate: float | str
    search: int
    updates: int
    rows: int

    def run(self, f: Figure, method: str) -> Result:
        fixed, drift = {"anneal": {"after": self.search}}, {"anneal": {"after": "drift"}}
        adaptive, ramped = {"momentum": "adaptive"}, {"momentum": "adaptive", "momentum_ramp": True}
        rules: dict[str, dict[str, object]] = {
            "constant": {},
            "annealing": {**fixed},
            "adaptive": {**fixed, **adaptive},
            "adaptive, ramped": {**fixed, **ramped},
            "ASTC": {"anneal": {"after": "drift", "switch_back": True}},
            "MASTC": {**drift, **adaptive},
            "MASTC, ramped": {**drift, **ramped},
            "averaging": {"average_after": self.search},
        }
        if method == "conjugate gradient":
            rule, until = {"kind": "conjugate_gradient"}, round(self.updates / self.rows)
            question = {"kind": "curve", "methods": ["simulation"], "until": until}
            return f.run(self.example, {"rule": rule, "question": question})
        question = {
            "kind": "curve",
            "methods": ["simulation"],
            "times": list(range(0, self.updates + 1, self.updates // 20)),
        }
        return f.run(self.example, {"rule": {"learning_rate": self.rate, **rules[method]}, "question": question})


METHODS = [
    "constant",
    "annealing",
    "adaptive",
    "adaptive, ramped",
    "ASTC",
    "MASTC",
    "MASTC, ramped",
    "averaging",
    "conjugate gradient",
]
MACKEY_GLASS = Experiment("mackey_glass", "auto", 100_000, 200_000, 1000)
IMAGE = Experiment("image_blocks", 0.011, 20_000, 100_000, 730)
ILL_CONDITIONED = Experiment("ill_conditioned", 0.5, 1000, 100_000, 1000)
DIGITS = Experiment("digits", "auto", 20_000, 40_000, 1438)


def read_data(name: str) -> Array:
    return np.loadtxt(ROOT / f"examples/data/{name}.csv", delimiter=",", skiprows=1)


def median_loss(f: Figure, experiment: Experiment, method: str) -> float:
    """Over the runs, since one run that blows up would decide a mean."""
    return float(np.median(experiment.run(f, method)["simulation/final_loss"]))


def against_annealing(f: Figure, experiment: Experiment) -> None:
    annealing, adaptive, ramped = (median_loss(f, experiment, m) for m in ("annealing", "adaptive", "adaptive, ramped"))
    f.above(
        "median training loss, adaptive momentum over annealing",
        adaptive / annealing,
        1,
        contradicts="adaptive momentum, as defined, does much better than annealing",
    )
    f.below("the same with ramped momentum", ramped / annealing, 0.8)


def compare(f: Figure, experiment: Experiment, columns: list[str]) -> dict[str, float]:
    """Fills the figure's table with means over the runs, and returns its first column."""
    f.table.append(["method", *columns, "runs that annealed"])
    for method in METHODS:
        result = experiment.run(f, method)
        cells = [f"{result.last(f'simulation/{c}'):.3g} ± {result.last(f'simulation/{c}_stderr'):.1g}" for c in columns]
        times = result["simulation/switch_time"] if "ASTC" in method else np.empty(0)
        f.table.append([method, *cells, f"{np.isfinite(times).sum()} of {times.size}" if times.size else ""])
    return {method: experiment.run(f, method).last(f"simulation/{columns[0]}") for method in METHODS}


def ranks(f: Figure, losses: dict[str, float], *methods: str) -> None:
    f.rising("loss of " + "; ".join(methods), [losses[method] for method in methods])


@figure("Orr 7.5", SUBSTITUTE, quick=False)
def image_prediction(f: Figure) -> None:
    """Predicting image blocks."""
    against_annealing(f, IMAGE)
    inputs = np.column_stack([read_data("image_blocks")[: IMAGE.rows, :128], np.ones(IMAGE.rows)])
    largest = np.linalg.eigvalsh(inputs.T @ inputs / IMAGE.rows)[-1]
    online = f.run("image_blocks", {"question": {"kind": "stability"}, "rule": None, "simulation": None})
    f.near("on-line largest eigenvalue", online["power_iteration/largest_eigenvalue"], largest, relative=0.05)


@figure("Orr 8.1", SUBSTITUTE, quick=False)
def classification(f: Figure) -> None:
    """Classification with adaptive momentum."""
    against_annealing(f, DIGITS)
    annealing, adaptive = (DIGITS.run(f, m).last("simulation/accuracy") for m in ("annealing", "adaptive"))
    f.below(
        "training accuracy, adaptive momentum less annealing",
        adaptive - annealing,
        0.005,
        contradicts="the accuracy improves greatly",
    )


@figure("Orr 8.2")
def series(f: Figure) -> None:
    """The Mackey-Glass series."""
    x = read_data("mackey_glass")[:, 3]
    slope = 0.2 * x[:-17] / (1 + x[:-17] ** 10) - 0.1 * x[17:]
    simpson = (slope[:-2] + 4 * slope[1:-1] + slope[2:]) / 3
    f.below(
        "largest residual of the delay equation over two units of time", abs(x[19:] - x[17:-2] - simpson).max(), 1e-3
    )
    f.above(
        "least distance from itself at a shift of 20 to 700",
        min(abs(x[k:] - x[:-k]).max() for k in range(20, 701)),
        0.05,
    )


@figure("Orr 8.3", SUBSTITUTE, quick=False)
def series_prediction(f: Figure) -> None:
    """Predicting the Mackey-Glass series."""
    against_annealing(f, MACKEY_GLASS)


@figure("Orr 8.4")
def drift(f: Figure) -> None:
    """The drift tells travel from noise."""
    switches = f.run("orr_8_4")["simulation/switch_time"]
    arrival = np.log(100 / (0.005 / 2) ** 0.5) / 0.005  # When the mean error has shrunk to the size of the noise.
    f.near("median time of the switch, against that of arrival", np.median(switches), arrival, relative=0.25)


@figure("Orr 8.5", SUBSTITUTE, quick=False)
def search_then_converge(f: Figure) -> None:
    """ASTC and MASTC on classification."""
    plain, adaptive = DIGITS.run(f, "ASTC"), DIGITS.run(f, "MASTC")
    f.above(
        "median time of the first switch",
        np.median(adaptive["simulation/switch_time"]),
        DIGITS.updates,
        contradicts="the drift ends the search too early",
    )
    gain = adaptive.last("simulation/accuracy") - plain.last("simulation/accuracy")
    f.below("training accuracy, MASTC less ASTC", gain, 0.005, contradicts="MASTC does much better than ASTC")


@figure("Orr 8.6", SUBSTITUTE, quick=False)
def conjugate_gradient(f: Figure) -> None:
    """Conjugate gradient on classification."""
    batch = DIGITS.run(f, "conjugate gradient").at("simulation/accuracy", 5)
    online = [DIGITS.run(f, m).at("simulation/accuracy", 5 * DIGITS.rows) for m in ("ASTC", "MASTC")]
    f.above(
        "training accuracy of ASTC and MASTC after five passes, over the batch method's", online, float(batch) + 0.05
    )


@figure("Comparison mackey_glass", MEASURED, quick=False)
def compare_on_series(f: Figure) -> None:
    """Nine methods on the Mackey-Glass series."""
    losses = compare(f, MACKEY_GLASS, ["loss", "test_loss"])
    ranks(f, losses, "adaptive, ramped", "averaging", "annealing", "conjugate gradient", "adaptive")


@figure("Comparison image_blocks", MEASURED, quick=False)
def compare_on_image(f: Figure) -> None:
    """Nine methods on image blocks."""
    losses = compare(f, IMAGE, ["loss", "test_loss"])
    ranks(f, losses, "conjugate gradient", "adaptive, ramped", "averaging", "annealing", "adaptive")


@figure("Comparison ill_conditioned", MEASURED, quick=False)
def compare_when_ill_conditioned(f: Figure) -> None:
    """Nine methods at condition number 1e5."""
    losses = compare(f, ILL_CONDITIONED, ["excess_loss"])
    ranks(f, losses, "conjugate gradient", "adaptive, ramped", "averaging", "ASTC", "annealing", "adaptive")


@figure("Comparison digits", MEASURED, quick=False)
def compare_on_digits(f: Figure) -> None:
    """Nine methods on handwritten digits."""
    losses = compare(f, DIGITS, ["loss", "test_accuracy"])
    ranks(f, losses, "adaptive, ramped", "averaging", "annealing", "adaptive")
