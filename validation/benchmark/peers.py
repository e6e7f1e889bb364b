"""What a careful user would write with SciPy, NumPy, numba, py-pde and CasADi. Each runs on one thread.

A peer returns its best time in seconds and its error, so that the comparison can be held to equal accuracy.
"""

import importlib
import time
from collections.abc import Callable
from typing import Any

import casadi
import numba
import numpy as np
from numpy.typing import NDArray
from scipy import linalg, special

Array = NDArray[np.float64]

PULL = np.array([[1.0, 0.3], [0.3, 0.6]])
SPREAD = np.array([[0.5, 0.3], [0.3, 0.4]])
PLANE_START = np.array([1.5, -1.0])
OVERLAPS = np.array([[0.2, 5e-7, 8e-7, 3e-7], [5e-7, 0.4, 1e-7, 6e-7]])  # [Q, R]


def best_of(count: int, work: Callable[[], Any]) -> tuple[float, Any]:
    times = []
    for _ in range(count):
        began = time.perf_counter()
        outcome = work()
        times.append(time.perf_counter() - began)
    return min(times), outcome


def centres(cells: int) -> Array:
    return np.asarray((np.arange(cells) + 0.5) * 10 / cells - 5, dtype=float)


def gaussian(axes: list[Array], mean: Array, covariance: Array) -> Array:
    offset = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1) - mean
    form = np.sum(offset @ np.linalg.inv(covariance) * offset, axis=-1)
    return np.asarray(np.exp(-form / 2) / np.sqrt(np.linalg.det(2 * np.pi * covariance)))


def start_density(axes: list[Array]) -> Array:
    if len(axes) == 1:
        return gaussian(axes, np.array([2.0]), np.array([[0.01]]))
    return gaussian(axes, PLANE_START, np.eye(2) / 16)


def density_error(axes: list[Array], density: Array) -> float:
    """The L1 distance from the Ornstein-Uhlenbeck solution at t = 1."""
    d = len(axes)
    pull, spread = PULL[:d, :d], SPREAD[:d, :d]
    mean, variance = (np.array([2.0]), 0.01) if d == 1 else (PLANE_START, 1 / 16)
    decay = linalg.expm(-pull)
    settled = linalg.solve_continuous_lyapunov(pull, 2 * spread)
    exact = gaussian(axes, decay @ mean, settled + decay @ (variance * np.eye(d) - settled) @ decay.T)
    return float(np.abs(density.reshape(exact.shape) - exact).sum() * np.prod([x[1] - x[0] for x in axes]))


def difference_weights(order: int) -> Array:
    """Of the central difference over nine points, by Taylor's formula."""
    powers = np.vander(np.arange(-4.0, 5.0), increasing=True).T
    return np.asarray(np.linalg.solve(powers, np.eye(9)[order] * order))


SLOPE, CURVE = difference_weights(1), difference_weights(2)


def differences(cells: int) -> tuple[Array, Array]:
    """The first and the second derivative, as dense matrices: at these sizes BLAS beats any sparse format."""
    offsets = np.clip(np.arange(cells) - np.arange(cells)[:, None], -5, 5) + 5
    return np.r_[0, SLOPE, 0][offsets] * (cells / 10), np.r_[0, CURVE, 0][offsets] * (cells / 10) ** 2


def chebyshev_exponential(twice_shifted: Callable[[Array], Array], half_width: float, start: Array) -> Array:
    """exp(A) start, where A's spectrum lies in [-2 half_width, 0] and `twice_shifted` applies 2 + 2 A / half_width."""
    coefficients = 2 * special.ive(np.arange(5.5 * half_width**0.5), half_width)
    older, newer = start, twice_shifted(start) / 2
    total = coefficients[0] / 2 * older + coefficients[1] * newer
    for coefficient in coefficients[2:]:
        older, newer = newer, twice_shifted(newer) - older
        total += coefficient * newer
    return np.asarray(total)


def scipy_line(cells: int) -> tuple[float, float]:
    x = centres(cells)

    def solve() -> Array:
        slope, curve = differences(cells)
        operator = slope * x + curve / 2
        half_width = np.linalg.norm(operator, 1) / 2
        shifted = 2 * (np.eye(cells) + operator / half_width)
        return chebyshev_exponential(shifted.dot, half_width, np.exp(-50 * (x - 2) ** 2) / np.sqrt(0.02 * np.pi))

    seconds, density = best_of(200, solve)
    return seconds, density_error([x], density)


def scipy_plane(cells: int) -> tuple[float, float]:
    """The density is a matrix, which derivatives along x multiply from the left, and along y from the right."""
    axes = [centres(cells)] * 2
    inward = np.tensordot(PULL, np.meshgrid(*axes, indexing="ij"), 1)

    def solve() -> Array:
        slope, curve = differences(cells)
        half_width = (np.trace(SPREAD) * np.linalg.norm(curve, 1) + SPREAD[0, 1] * np.linalg.norm(slope, 1) ** 2) / 2
        unit = 2 / half_width
        along_x = np.hstack([unit * slope, unit * SPREAD[0, 0] * curve + 2 * np.eye(cells)])
        slope_y, curve_y = (unit * slope).T.copy(), unit * SPREAD[1, 1] * curve
        mixed = 2 * SPREAD[0, 1] * slope.T
        stacked = np.empty((2 * cells, cells))

        def twice_shifted(p: Array) -> Array:
            np.add(inward[0] * p, p @ mixed, out=stacked[:cells])
            stacked[cells:] = p
            return np.asarray(along_x @ stacked + (inward[1] * p) @ slope_y + p @ curve_y)

        x, y = (np.exp(-8 * (axes[0] - centre) ** 2) for centre in PLANE_START)
        return chebyshev_exponential(twice_shifted, half_width, np.outer(x, y) * 8 / np.pi)

    seconds, density = best_of(40, solve)
    return seconds, density_error(axes, density)


def scipy_density(dimension: int, tolerance: float) -> tuple[float, float]:
    """On the grid that is fastest among those that meet the tolerance."""
    trials = map(scipy_line, range(64, 112, 8)) if dimension == 1 else map(scipy_plane, range(36, 54, 2))
    return min(trial for trial in trials if trial[1] <= tolerance)


def py_pde(dimension: int) -> tuple[float, float]:
    """Its compiled explicit stepper near the stability limit, without the time to compile."""
    pde = importlib.import_module("pde")  # It does not declare its exports to a type checker.
    cells, steps = (1024, 40000) if dimension == 1 else (256, 1400)
    axes = [centres(cells)] * dimension
    plane = "d_dx((x + 0.3*y)*p) + d_dy((0.3*x + 0.6*y)*p) + 0.5*d2_dx2(p) + 0.4*d2_dy2(p) + 0.6*d_dx(d_dy(p))"
    equation = pde.PDE({"p": "d_dx(x*p) + 0.5*laplace(p)" if dimension == 1 else plane}, bc={"value": 0})
    start = pde.ScalarField(pde.CartesianGrid([[-5, 5]] * dimension, cells), start_density(axes))
    stepper = pde.EulerSolver(equation, backend="numba", adaptive=False).make_stepper(start, dt=1 / steps)
    stepper(start.copy(), 0.0, 1 / steps)
    field = start.copy()
    seconds, _ = best_of(1, lambda: stepper(field, 0.0, 1.0))
    return seconds, density_error(axes, field.data)


@numba.njit(fastmath=True, error_model="numpy")  # type: ignore[untyped-decorator]
def lms_lanes(state: Any, steps: int) -> Array:
    """One-dimensional LMS with sgdcast's own generator, written so that every loop over the lanes is vectorised."""
    f32, u64, lanes = np.float32, np.uint64, state.shape[1]
    a, b, c, d = state[0].copy(), state[1].copy(), state[2].copy(), state[3].copy()
    high, low = np.empty(lanes, np.int32), np.empty(lanes, np.int32)
    uniform, powers, error = np.empty(lanes, f32), np.empty(lanes, f32), np.ones(lanes)
    pattern = uniform.view(np.int32)
    for _ in range(steps):
        for k in range(lanes):
            total, mixed, other = a[k] + d[k], c[k] ^ a[k], d[k] ^ b[k]
            bits = (total << u64(23) | total >> u64(41)) + a[k]
            c[k], d[k] = mixed ^ b[k] << u64(17), other << u64(45) | other >> u64(19)
            a[k] ^= other
            b[k] ^= mixed
            high[k], low[k] = bits >> u64(33), bits
        for k in range(lanes):
            uniform[k] = (f32(high[k]) + f32(0.5)) * f32(2.0**-31)
        for k in range(lanes):
            exponent = np.int32(pattern[k] - 0x3F3504F3) >> 23
            pattern[k] -= exponent << 23
            powers[k] = f32(np.int32(exponent)) * f32(2 * np.log(2))
        for k in range(lanes):
            z = (uniform[k] - f32(1)) / (uniform[k] + f32(1))
            logarithm = z * (f32(4.00000047) + z * z * (f32(1.33304447) + z * z * f32(0.825927507))) + powers[k]
            radius = np.sqrt(abs(logarithm)) * f32(np.int32(1 - 2 * (low[k] & 1)))
            x = f32(low[k]) * f32(np.pi * 2.0**-33)
            sine = x + x**3 * (f32(-0.166666507) + x * x * (f32(0.00833197866) - x * x * f32(0.000194956364)))
            cosine = f32(1) + x * x * (f32(-0.499998948) + x * x * (f32(0.0416562946) - x * x * f32(0.00135978231)))
            rise = f32(2) * radius * sine
            sample = 2 * np.float64(radius - rise * sine)
            error[k] += 0.05 * sample * (rise * cosine - sample * error[k])
    return error


def numba_ensemble(runs: int, steps: int) -> tuple[float, float]:
    """The error is that of the equilibrium mean square."""
    states = np.random.default_rng(0).integers(2**64, size=(runs // 250, 4, 256), dtype=np.uint64)
    seconds, errors = best_of(5, lambda: [lms_lanes(state, steps) for state in states])
    return seconds * 250 / 256, abs(float(np.mean(np.square(errors))) * 28 - 1)


@numba.njit(fastmath=True)  # type: ignore[untyped-decorator]
def filter_runs(system: Array, rate: float, normalised: bool, runs: int, steps: int, generator: Any) -> float:
    """The mean squared error of LMS or NLMS on an AR(1) input, with one pass over the taps for each update."""
    taps, total = len(system), 0.0
    signal = np.zeros(steps + taps)
    for _ in range(runs):
        for t in range(1, len(signal)):
            signal[t] = 0.8 * signal[t - 1] + generator.standard_normal()
        left = system.copy()
        echo, power = float(np.sum(left * signal[:taps])), np.sum(signal[:taps] ** 2)
        for t in range(steps):
            error = echo + generator.standard_normal()
            total += error**2
            gain = rate * error / (power if normalised else 1.0)
            now, then = signal[t : t + taps], signal[t + 1 : t + taps + 1]
            echo = 0.0
            for i in range(taps):
                left[i] -= gain * now[i]
                echo += left[i] * then[i]
            power += then[-1] ** 2 - now[0] ** 2
    return total / (runs * steps)


def numba_filter(taps: int, rate: float, normalised: bool, runs: int, steps: int) -> tuple[float, float]:
    generator = np.random.Generator(np.random.SFC64(0))
    return best_of(4, lambda: filter_runs(np.full(taps, 1 / taps), rate, normalised, runs, steps, generator))


def numpy_network(table: Array, steps: int) -> float:
    """Plain SGD on a 70-70-39 sigmoid network, in place wherever NumPy allows."""
    generator = np.random.default_rng(0)
    lower, upper = generator.normal(size=(70, 71)) / 70**0.5, generator.normal(size=(39, 71)) / 70**0.5
    inputs, targets = np.c_[table[:, :70], np.ones(len(table))], table[:, 70:].copy()
    hidden = np.ones(71)

    def train() -> None:
        for row in generator.integers(len(table), size=steps):
            x = inputs[row]
            h = special.expit(lower @ x, out=hidden[:70])
            y = special.expit(upper @ hidden)
            delta = (y - targets[row]) * y * (1 - y)
            below = (delta @ upper)[:70] * h * (1 - h)
            linalg.blas.dger(-0.1, hidden, delta, a=upper.T, overwrite_a=True)
            linalg.blas.dger(-0.1, x, below, a=lower.T, overwrite_a=True)

    return best_of(3, train)[0]


def committee_equations(noise: float) -> tuple[Any, Any]:
    """The order-parameter equations and the error for two erf students and teachers, as CasADi functions."""
    places = [(0, 0), (0, 1), (1, 1), (0, 2), (0, 3), (1, 2), (1, 3)]
    state, rate, signs = casadi.SX.sym("x", 7), casadi.SX.sym("rate"), [-1, -1, 1, 1]
    fields = casadi.SX.eye(4)
    fields = casadi.densify(fields)
    for k, (a, b) in enumerate(places):
        fields[a, b] = fields[b, a] = state[k]

    def weighted(c: Any, unit: int) -> Any:
        return c - casadi.mtimes(c[:, unit] / (1 + c[unit, unit]), c[unit, :])

    def error(c: Any) -> Any:
        scale = [(1 + c[a, a]) ** -0.5 for a in range(4)]
        pairs = [(a, b, signs[a] * signs[b] * (1 if a == b else 2)) for a in range(4) for b in range(a, 4)]
        return sum(weight * casadi.asin(c[a, b] * scale[a] * scale[b]) for a, b, weight in pairs) / np.pi

    def slopes(a: int, b: int) -> Any:
        return 2 / np.pi / casadi.sqrt((1 + fields[a, a]) * (1 + fields[b, b]) - fields[a, b] ** 2)

    once = [weighted(fields, unit) for unit in range(2)]
    pull = [casadi.mtimes(once[i], casadi.vertcat(*[signs[a] * slopes(i, a) for a in range(4)])) for i in range(2)]
    change = []
    for a, b in places:
        own = pull[a][b]
        if b < 2:
            own += pull[b][a] + rate * slopes(a, b) * (2 * error(weighted(once[a], b)) + noise)
        change.append(rate * own)
    return (
        casadi.Function("change", [state, rate], [casadi.cse(casadi.vertcat(*change))]),
        casadi.Function("error", [state], [error(fields)]),
    )


def casadi_schedule(noise: float, window: float, intervals: int = 100) -> tuple[float, float]:
    """Hermite-Simpson collocation on expanded expressions, from a good guess. Returns IPOPT's time and its optimum."""
    change, error = committee_equations(noise)
    start = np.r_[OVERLAPS[0, :2], OVERLAPS[1, 1], OVERLAPS[:, 2:].ravel()]
    h = window / intervals
    state, rate = casadi.SX.sym("x", 7), casadi.SX.sym("rate")
    half_step = casadi.integrator("step", "rk", {"x": state, "p": rate, "ode": change(state, rate)}, 0, h / 2)
    path = [start]
    for _ in range(2 * intervals):
        path.append(half_step(x0=path[-1], p=1.5)["xf"].full().ravel())

    rates, ends, middles = (casadi.MX.sym("z", *size) for size in ((1, intervals + 1), (7, intervals), (7, intervals)))
    nodes = casadi.horzcat(start, ends)
    at_nodes = change.map(intervals + 1)(nodes, rates)
    at_middles = change.map(intervals)(middles, (rates[1:] + rates[:-1]) / 2)
    left, right = at_nodes[:, :-1], at_nodes[:, 1:]
    defects = casadi.veccat(
        middles - (ends + nodes[:, :-1]) / 2 - h / 8 * (left - right),
        ends - nodes[:, :-1] - h / 6 * (left + right + 4 * at_middles),
    )
    problem = {"x": casadi.veccat(rates, ends, middles), "f": casadi.log(error(ends[:, -1])), "g": defects}
    quiet = {"ipopt": {"print_level": 0, "sb": "yes"}, "print_time": False, "show_eval_warnings": False, "expand": True}
    solver = casadi.nlpsol("solver", "ipopt", problem, quiet)
    free = np.full(14 * intervals, np.inf)
    guess = np.r_[np.full(intervals + 1, 1.5), np.ravel(path[2::2]), np.ravel(path[1::2])]
    low, high = np.r_[np.zeros(intervals + 1), -free], np.r_[np.full(intervals + 1, 3), free]
    seconds, solution = best_of(1, lambda: solver(x0=guess, lbx=low, ubx=high, lbg=0, ubg=0))
    return seconds, float(np.exp(float(solution["f"])))
