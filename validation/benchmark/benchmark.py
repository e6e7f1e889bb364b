"""Times sgdcast beside its peers at equal accuracy, and measures how each method grows with its job."""

import argparse
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import control_peer
import growth
import peers
import problems
from problems import Runner

Comparison = tuple[str, float, float, float]  # What, the other's seconds, ours, the least ratio allowed.


def require(holds: bool, what: str) -> None:
    if not holds:
        raise SystemExit(f"not at equal accuracy: {what}")


def densities(runner: Runner) -> Iterator[Comparison]:
    cases = ("x", problems.LINE, 0.1, 4e-5, 1.5), ("xy", problems.PLANE, 0.25, 1.7e-3, 1)
    times = []
    for axes, problem, std, tolerance, floor in cases:
        ours = runner.run(problem, repeats=10)
        error = peers.density_error([ours.variables[axis] for axis in axes], ours.variables["density"][-1])
        require(error <= tolerance, f"L1 error {error:.2g}")
        what = f"Fokker-Planck, {len(axes)}-D, against"
        scipy = peers.scipy_density(len(axes), tolerance)[0]
        yield f"{what} SciPy", scipy, ours.seconds, floor
        yield f"{what} SciPy, in a sweep", scipy, runner.sweep(problem, "start.std", std, 1.001 * std, 200), floor
        times.append((len(axes), tolerance, what, ours.seconds))
    for dimension, tolerance, what, own in times:  # Last, since a short solve right after py-pde is slowed.
        seconds, theirs = peers.py_pde(dimension)
        require(tolerance / 4 < theirs < 1e-2, f"L1 error {theirs:.2g} by py-pde")
        yield f"{what} py-pde", seconds, own, 3


def ensembles(runner: Runner) -> Iterator[Comparison]:
    seconds, error = peers.numba_ensemble(100_000, 1000)
    ours = runner.run(problems.LMS, repeats=5)
    require(max(error, abs(ours.variables["mean_square"][-1] * 28 - 1)) < 0.06, "the equilibrium mean square")
    yield "LMS ensemble, against numba", seconds, ours.seconds, 2
    # On a shared machine each core's speed drifts, and a best time favours the run that needs only one of them.
    pairs = [[runner.run(problems.LMS, threads=threads).seconds for threads in (1, 2)] for _ in range(21)]
    one, two = (statistics.median(column) for column in zip(*pairs, strict=True))
    yield "two threads, against one (medians)", one, two, 1.6
    yield (
        "LMS typed as a formula, against built in",
        ours.seconds,
        runner.run(problems.TYPED_LMS, repeats=3).seconds,
        1 / 3,
    )


def filters(runner: Runner) -> Iterator[Comparison]:
    for taps, floor in ((8, 3), (32, 3), (256, 1), (1024, 1)):
        for name, kind, rate in (("LMS", "sgd", 0.02 / taps), ("NLMS", "nlms", 0.5)):
            runs = 16 * (2000 // (taps + 64))
            seconds, mse = peers.numba_filter(taps, rate, kind == "nlms", runs, 50_000)
            keys = f"model.taps={taps}", f"model.system={1 / taps}", f"rule.kind={kind}", f"rule.learning_rate={rate}"
            ours = runner.run(problems.FILTER, *keys, f"simulation.runs={runs}", repeats=3)
            require(abs(ours.variables["mse"][-1] / mse - 1) < 0.02, f"the mean squared error, {mse:.4g} by numba")
            yield f"{name} filter of {taps} taps, against numba", seconds, ours.seconds, floor


def schedules(runner: Runner) -> Iterator[Comparison]:
    seconds, optimum = peers.casadi_schedule(0.01, 600)
    ours = runner.run(problems.COMMITTEE + problems.PAPER_START, repeats=5)
    require(abs(ours.variables["objective"] / optimum - 1) < 1e-3, f"the optimum, {optimum:.6g} by CasADi")
    yield "optimal schedule, against CasADi", seconds, ours.seconds, 80
    seconds, optimum = control_peer.casadi_rate_and_batch()
    ours = runner.run(control_peer.PROBLEM, repeats=5)
    require(0 <= 1 - ours.variables["objective"] / optimum < 1e-5, f"the optimum, {optimum:.8g} by CasADi")
    yield "typed rate and batch size, against CasADi", seconds, ours.seconds, 10


def networks(runner: Runner) -> Iterator[Comparison]:
    table = runner.write_data()
    plain = runner.run(problems.NETWORK, repeats=3).seconds
    adaptive = runner.run(problems.NETWORK, "rule.momentum=adaptive", "rule.anneal={after=0}", repeats=3).seconds
    yield "70-70-39 step, against NumPy", 10 * peers.numpy_network(table, problems.NETWORK_STEPS // 10), plain, 3
    yield "adaptive-momentum step, against plain", plain, adaptive, 1 / 3


def compare(runner: Runner) -> bool:
    print("| job | other (s) | sgdcast (s) | ratio | floor |\n|---|---|---|---|---|")
    met = True
    for rows in (densities, ensembles, filters, schedules, networks):
        for what, other, ours, floor in rows(runner):
            print(f"| {what} | {other:.3g} | {ours:.3g} | {other / ours:.3g} | {floor:.2g} |", flush=True)
            met = met and other / ours >= floor
    small = [str(runner.program), "run", str(Path(__file__).parents[2] / "examples/diabetes_stability.toml"), "-q"]
    seconds, _ = peers.best_of(10, lambda: subprocess.run(small, cwd=runner.folder, check=True, capture_output=True))
    print(f"\nThe whole command on examples/diabetes_stability.toml: {1000 * seconds:.0f} ms")
    return met


def print_growth(what: str, sizes: list[problems.Measured]) -> None:
    cells = (f"{each.seconds:.2g} | {each.megabytes:.0f}" for each in sizes)
    print(f"| {what} | {' | '.join(cells)} |", flush=True)


def scale(runner: Runner) -> None:
    runner.write_data()
    growth.write_tables(runner.folder)
    ten = "model.students=10", "model.teachers=10", "question.until=6000"
    planes = ("grid.cells=100",), ("grid.cells=316",)
    jobs: list[growth.Job] = [
        ("`exact`, 1e5 and 1e6 modes, 1,000 updates", problems.POWER_LAW, (), ("model.dimension=1e6",)),
        ("`exact`, 60 features, 1e4 and 1e5 updates", problems.WIDE_DATA, (), ("question.until=1e5",)),
        ("`continuous`, 1e4 and 1e5 modes", problems.CONTINUOUS, (), ("model.dimension=1e5",)),
        ("stability, 1e5 and 1e6 modes", problems.SPECTRUM, (), ("model.dimension=1e6",)),
        ("`order_parameters`, times 300 and 3,000", problems.OVERLAPS, (), ("question.until=3000",)),
        ("`simulation`, 1e8 and 1e9 updates", problems.LMS, (), ("question.times=[10000]",)),
        ("`fokker_planck`, 162² and 512² cells", problems.PLANE, ("grid.cells=162",), ("grid.cells=512",)),
        ("`fokker_planck`, 45³ and 96³ cells", problems.SPACE, ("grid.cells=45",), ("grid.cells=96",)),
        ("`fokker_planck`, 1e4 and 1e5 cells", problems.LINE, ("grid.cells=1e4",), ("grid.cells=1e5",)),
        ("`fokker_planck`, a drift that moves, 100² and 316² cells", problems.MOVING_PLANE, *planes),
        ("equilibrium, 100² and 316² cells", problems.EQUILIBRIUM, *planes),
        ("passage, 100² and 316² cells", problems.PASSAGE, *planes),
        ("`exact` chain, 100 and 1,000 cells", problems.LINE_CHAIN, ("grid.cells=100",), ("grid.cells=1000",)),
        ("`exact` chain, 32² and 101² cells", problems.PLANE_CHAIN, ("grid.cells=32",), ("grid.cells=101",)),
        ("`optimal`, LMS, 1e5 and 1e6 updates", problems.LMS_SCHEDULE, (), ("question.until=1e6",)),
        (
            "`optimal`, two units, windows 1,000 and 10,000",
            problems.COMMITTEE,
            ("question.until=1000",),
            ("question.until=1e4",),
        ),
        ("`optimal`, two and ten units, windows 600 and 6,000", problems.COMMITTEE, (), ten),
        ("network, 1e5 and 1e6 updates", problems.NETWORK, (), ("question.times=[1e6]",)),
        *growth.jobs(),
    ]
    print("| job | usual (s) | usual (MB) | large (s) | large (MB) |\n|---|---|---|---|---|")
    for what, problem, *sizes in jobs:
        print_growth(what, [runner.run(problem, *size) for size in sizes])
    for what, *sizes in growth.ADVICE:
        print_growth(what, [runner.advise(*size) for size in sizes])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=["peers", "scaling"], help="only this part")
    parser.add_argument("--program", type=Path, default=Path("build/bin/sgdcast"))
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        runner = Runner(arguments.program.resolve(), Path(folder))
        met = arguments.part == "scaling" or compare(runner)
        if arguments.part != "peers":
            scale(runner)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
