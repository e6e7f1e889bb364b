"""Writes the generated files in examples/data: mackey_glass.csv, image_blocks.csv and ill_conditioned.csv.

    python3 examples/generate_data.py

It needs NumPy. The legacy RandomState is used because its streams are the same in every release.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
DATA = Path(__file__).resolve().parent / "data"


def write(name: str, header: list[str], rows: Array, cell: Callable[[float], str]) -> None:
    lines = [",".join(header)] + [",".join(map(cell, row)) for row in rows]
    (DATA / name).write_text("\n".join(lines) + "\n")


def mackey_glass_series(length: int) -> Array:
    """x' = 0.2 x(t - 17) / (1 + x(t - 17)^10) - 0.1 x at whole times, by Heun's method, from x = 1.2 for t <= 0."""
    steps, delay = 50, 17

    def slope(now: float, delayed: float) -> float:
        return 0.2 * delayed / (1 + delayed**10) - 0.1 * now

    lag = delay * steps
    x = [1.2] * (lag + 1)
    for _ in range(length * steps):
        first = slope(x[-1], x[-1 - lag])
        second = slope(x[-1] + first / steps, x[-lag])
        x.append(x[-1] + (first + second) / (2 * steps))
    return np.array(x[lag::steps])


def mackey_glass() -> None:
    series = mackey_glass_series(2100)
    times = np.arange(500, 2000)  # The first 500 are left for the series to reach its attractor.
    rows = np.column_stack([series[times + shift] for shift in (-18, -12, -6, 0, 85)])
    write("mackey_glass.csv", ["lag18", "lag12", "lag6", "now", "ahead85"], rows, "{:.5f}".format)


def image_blocks() -> None:
    """Every second 4 x 4 block each way of the photograph at half size, after its eight neighbours, shuffled."""
    pixels = np.frombuffer((DATA / "camera.pgm").read_bytes()[-512 * 512 :], dtype=np.uint8) / 255
    image = pixels.reshape(256, 2, 256, 2).mean(axis=(1, 3))
    blocks = image.reshape(64, 4, 64, 4).swapaxes(1, 2).reshape(64, 64, 16)
    shifts = [(down, right) for down in (-1, 0, 1) for right in (-1, 0, 1) if down or right] + [(0, 0)]
    centres = [(i, j) for i in range(1, 63, 2) for j in range(1, 63, 2)]
    rows = np.array([np.concatenate([blocks[i + down, j + right] for down, right in shifts]) for i, j in centres])
    np.random.RandomState(0).shuffle(rows)
    header = [f"x{k + 1}" for k in range(128)] + [f"y{k + 1}" for k in range(16)]
    write("image_blocks.csv", header, rows, lambda value: f"{value:.2f}".removeprefix("0"))


def ill_conditioned() -> None:
    """Gaussian inputs, scaled so that their mean products have eigenvalues from 1 to 1e-5 exactly."""
    random = np.random.RandomState(0)
    inputs = random.standard_normal((1000, 4))
    inputs = inputs @ np.linalg.inv(np.linalg.cholesky(inputs.T @ inputs / 1000)).T
    inputs *= np.sqrt(np.logspace(0, -5, 4))
    target = inputs.sum(axis=1) + 0.1 * random.standard_normal(1000)
    write("ill_conditioned.csv", ["x1", "x2", "x3", "x4", "y"], np.column_stack([inputs, target]), "{:.5g}".format)


if __name__ == "__main__":
    mackey_glass()
    image_blocks()
    ill_conditioned()
