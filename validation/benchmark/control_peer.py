"""The rate and the batch size under a budget of samples, by CasADi and IPOPT, beside the same problem for sgdcast."""

from typing import Any

import casadi
import numpy as np
from peers import Array, best_of
from scipy.integrate import solve_ivp

MODES, NOISE, WINDOW, SAMPLES = 30, 0.25, 100, 1000
CURVATURE = np.arange(1, MODES + 1) ** -1.5
START = 1 / np.arange(1, MODES + 1)

PROBLEM = f"""start.at = "1/i"
[model]
kind = "ode"
state = ["c"]
indexed = ["c"]
dimension = {MODES}
derivative = ["rate*h*((rate*h - 2)*c + rate/batch*(h*c + 2*loss + {NOISE}))"]
define = {{ h = "i^-1.5", loss = "sum(h*c)/2" }}
controls = {{ rate = {{ low = 0, high = 1 }}, batch = {{ low = 1, high = 40 }} }}
[question]
kind = "schedule"
methods = ["optimal"]
objective = "loss"
budgets = [{{ of = "batch", at_most = {SAMPLES} }}]
until = {WINDOW}
"""


def change(state: Any, loss: Any, rate: Any, batch: Any) -> Any:
    pulled = CURVATURE * state
    return rate * ((rate * CURVATURE - 2) * pulled + rate / batch * CURVATURE * (pulled + 2 * loss + NOISE))


def replayed_loss(knots: Array, controls: Array) -> float:
    def slope(t: float, state: Array) -> Any:
        return change(state, CURVATURE @ state / 2, *(np.interp(t, knots, row) for row in controls))

    return float(CURVATURE @ solve_ivp(slope, (0, WINDOW), START, rtol=1e-11, atol=1e-14).y[:, -1] / 2)


def casadi_rate_and_batch(intervals: int = 30, steps: int = 3) -> tuple[float, float]:
    """Single shooting as one flat SX graph with the exact Hessian, on piecewise-linear controls.

    At this accuracy it solves faster than multiple shooting or collocation. Returns the solve's time, without the far
    longer set-up, and the loss of a replay.
    """
    controls = casadi.SX.sym("u", 2, intervals + 1)
    h = WINDOW / intervals / steps

    def slope(state: Any, k: int, share: float) -> Any:
        rate, batch = casadi.vertsplit((1 - share) * controls[:, k] + share * controls[:, k + 1])
        return change(state, casadi.dot(CURVATURE, state) / 2, rate, batch)

    state = casadi.SX(START)
    for k in range(intervals):
        for step in range(steps):
            first = slope(state, k, step / steps)
            second = slope(state + h / 2 * first, k, (step + 0.5) / steps)
            third = slope(state + h / 2 * second, k, (step + 0.5) / steps)
            state += h / 6 * (first + 2 * second + 2 * third + slope(state + h * third, k, (step + 1) / steps))
    spent = casadi.sum2(controls[1, 1:] + controls[1, :-1]) * WINDOW / intervals / 2
    problem = {"x": casadi.vec(controls), "f": 100 * casadi.dot(CURVATURE, state), "g": spent / SAMPLES}
    quiet = {"ipopt": {"print_level": 0, "sb": "yes", "tol": 1e-7, "mu_init": 1e-3}, "print_time": False}
    solver = casadi.nlpsol("solver", "ipopt", problem, quiet)
    guess, low, high = (np.tile(pair, intervals + 1) for pair in ([0.3, SAMPLES / WINDOW], [0.0, 1.0], [1.0, 40.0]))
    seconds, found = best_of(3, lambda: solver(x0=guess, lbx=low, ubx=high, lbg=1, ubg=1))
    return seconds, replayed_loss(np.linspace(0, WINDOW, intervals + 1), found["x"].full().reshape(-1, 2).T)
