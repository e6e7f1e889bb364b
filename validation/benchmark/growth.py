"""Jobs on filters, tables, rare events and typed equations, each at a usual size and at about ten times that."""

from pathlib import Path

import numpy as np

Job = tuple[str, str, tuple[str, ...], tuple[str, ...]]  # What, the problem, and the keys of its two sizes.

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
SPEECH = EXAMPLES / "data/speech.wav"

FILTER = """model = { kind = "filter", taps = 128, system = "exp(-i/32) * cos(0.7 * i^2)", noise_variance = 1e-3 }
rule = { kind = "nlms", learning_rate = 0.5 }
question = { kind = "curve", until = 10000 }"""
FILTER_LIMIT = """model = { kind = "filter", taps = 128, ar = [0.9] }
question = { kind = "stability", methods = ["simulation"] }"""

TABLE = """model = { kind = "logistic", data = "rows2000.csv", test_fraction = 0.2 }
rule = { learning_rate = 0.01, batch_size = 32, order = "shuffled" }
question = { kind = "curve", epochs = 5 }"""

ACTION = """model = { kind = "lms", eigenvalues = "1/i", dimension = 2, noise_variance = 1 }
rule.learning_rate = 0.02
question = { kind = "action", to = 0.3 }"""

WELL = """model = { kind = "custom", state = ["w"], loss = "(w^2 - 1)^2/4 - 1.5*e*w", random.e.law = "normal" }
rule = { learning_rate = 0.015, momentum = 0.85 }
start = { at = -1, std = 0.2 }
grid.bounds = [[-2.5, 2.5]]
"""


def example(name: str) -> str:
    return (EXAMPLES / f"{name}.toml").read_text(encoding="utf-8")


def write_tables(folder: Path) -> None:
    """Twenty features and a class, in files named by their rows."""
    generator = np.random.default_rng(0)
    for rows in (2000, 20_000, 200_000):
        features = generator.normal(size=(rows, 20))
        classes = features.sum(axis=1) / 4 + generator.logistic(size=rows) > 0
        np.savetxt(folder / f"rows{rows}.csv", np.c_[features, classes], delimiter=",", fmt="%.5g")


def job(what: str, problem: str, method: str, key: str, sizes: tuple[object, object], *more: str) -> Job:
    usual, large = ((f"question.methods={method}", f"{key}={size}", *more) for size in sizes)
    return f"`{method}`, {what}", problem, usual, large


def filter_jobs() -> list[Job]:
    taps, coloured, recorded = (128, 1280), "model.ar=[0.9]", f'model.input={{file="{SPEECH}"}}'
    return [
        job("NLMS, 128 and 1,280 taps", FILTER, "delay_line", "model.taps", taps, coloured),
        job("NLMS, 128 and 1,280 taps", FILTER, "gaussian", "model.taps", taps, coloured),
        job("NLMS, 128 and 1,280 taps", FILTER, "simulation", "model.taps", taps, coloured, "simulation.runs=1000"),
        job("NLMS on speech, 128 and 1,280 taps", FILTER, "exact", "model.taps", taps, recorded),
        job(
            "LMS with 4 taps, 1,000 and 10,000 updates",
            FILTER,
            "exact",
            "question.until",
            (1000, 10_000),
            *("model.taps=4", "rule.kind=sgd", "rule.learning_rate=0.01"),
        ),
        job("the limit of LMS, 128 and 1,280 taps", FILTER_LIMIT, "simulation", "model.taps", taps),
    ]


def table_jobs() -> list[Job]:
    rows = "model.data", ("rows2000.csv", "rows20000.csv")
    return [
        job("least squares, 2,000 and 20,000 rows", TABLE, "reshuffled", *rows, "model.kind=least_squares"),
        job("logistic under Adam, 2,000 and 20,000 rows", TABLE, "moments", *rows, "rule.kind=adam"),
        job("logistic under Adam, 2,000 and 20,000 rows", TABLE, "simulation", *rows, "rule.kind=adam"),
    ]


def toolkit_jobs() -> list[Job]:
    density = WELL + 'question = { kind = "density", times = [100] }'
    passage = WELL + 'question = { kind = "passage", until = 3000, target = "w > 0.6" }'
    cells = "grid.cells", (48, 152)
    jobs = []
    for method in ("exact", "fokker_planck"):
        jobs += [
            job("action, 2 and 20 dimensions", ACTION, method, "model.dimension", (2, 20)),
            job("spectrum, 3 and 30 modes", example("relaxation"), method, "question.modes", (3, 30)),
            job("density under momentum, 48 and 152 cells of the weight", density, method, *cells),
            job("passage under momentum, 48 and 152 cells of the weight", passage, method, *cells),
        ]
    tail, friction = example("heavy_tail"), example("committee_friction")
    return [
        *jobs,
        job("committors, 100² and 316² cells", example("committor"), "fokker_planck", "grid.cells", (100, 316)),
        (
            "`exact`, tail index, 10 and 100 dimensions",
            tail,
            ("question.methods=exact",),
            ("question.methods=exact", "model.dimension=100", "rule.learning_rate=0.095"),
        ),
        job("typed equations, 1e4 and 1e5 copies", example("typed_curve"), "exact", "model.dimension", (1e4, 1e5)),
        job("typed, 100 and 1,000 copies", example("typed_schedule"), "optimal", "model.dimension", (100, 1000)),
        (
            "`optimal`, batch sizes for 200 and 2,000 updates",
            example("growing_batch"),
            ("question.methods=optimal",),
            ("question.methods=optimal", "question.until=2000", "question.samples=20000"),
        ),
        job("friction, times 60 and 600", friction, "order_parameters", "question.until", (60, 600)),
    ]


def jobs() -> list[Job]:
    return filter_jobs() + table_jobs() + toolkit_jobs()


ADVICE = [
    ("`advise`, 20,000 and 200,000 rows", ("rows20000.csv",), ("rows200000.csv",)),
    ("`advise`, speech, 128 and 1,280 taps", (str(SPEECH), "--taps=128"), (str(SPEECH), "--taps=1280")),
]
