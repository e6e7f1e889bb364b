"""Random problems with known answers. Each is made in plain units, and then shifted and rescaled in state and time."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from lines import Array, Line, evaluate

Random = np.random.Generator


@dataclass(frozen=True)
class Known:
    """One stored number, and the size against which its error counts."""

    variable: str
    index: tuple[int, ...]
    value: float
    size: float


@dataclass(frozen=True)
class Problem:
    toml: str
    method: str
    known: list[Known]


def spread(random: Random, low: float, high: float) -> float:
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


@dataclass(frozen=True)
class Units:
    """x = shift + scale Y, and t = pace T."""

    shift: float
    scale: float
    pace: float

    @staticmethod
    def draw(random: Random) -> "Units":
        scale = spread(random, 1e-3, 1e3) * (1 if random.random() < 0.5 else -1)
        return Units(scale * random.normal() * spread(random, 0.1, 100), scale, spread(random, 1e-3, 1e3))

    def of(self, formula: str, axis: str = "x") -> str:
        return formula.replace("Y", f"(({axis} - ({self.shift}))/({self.scale}))").replace("T", f"(t/{self.pace})")

    def at(self, place: float) -> float:
        return self.shift + self.scale * place

    def moments(self, mean: float, deviation: float, *last: int) -> list[Known]:
        size = abs(self.scale) * deviation
        return [
            Known("mean", (*last, 0), self.at(mean), size),
            Known("covariance", (*last, 0, 0), size**2, 2 * size**2),
        ]

    def diffusion(self, drift: str, diffusion: str, start: float) -> str:
        return f"""start.at = {self.at(start)}
[model]
kind = "diffusion"
state = ["x"]
drift = ["{self.scale / self.pace}*({self.of(drift)})"]
diffusion = [["{self.scale**2 / self.pace}*({self.of(diffusion)})"]]
"""


def bump(random: Random, place: float, width: float, variable: str = "Y") -> tuple[str, float]:
    """A formula of height one in one of several spellings, and its area."""
    z = f"(({variable} - ({place}))/{width})"
    shapes = [(f"exp(-{z}^2)", np.sqrt(np.pi)), (f"(abs({z}) < 1)", 2), (f"(1/(1 + {z}^4))", np.pi / np.sqrt(2))]
    formula, area = shapes[random.integers(len(shapes))]
    return formula, float(area * width)


def banded(random: Random) -> Line:
    """A bowl with a thin band of drift, which makes a step in the potential, or of diffusion."""
    place, width = random.uniform(0.1, 1.2), spread(random, 1e-4, 0.1)
    shape, area = bump(random, place, width)
    if random.random() < 0.6:
        return Line(f"-Y + {random.uniform(-2, 2) / area}*{shape}", "1", -9, 9, ((place, width),))
    return Line("-Y", f"1/(1 + {random.uniform(0.2, 2) / area}*{shape})", -9, 9, ((place, width),))


def two_wells(random: Random, farthest: float = 300) -> tuple[Line, float]:
    """A well at zero and a far one of any width below it, with about as much mass, and the ridge between them."""
    ridge, width = spread(random, 4, farthest), spread(random, 0.02, 3)
    far = -ridge - width * float(np.sqrt(ridge**2 + 2 * (random.uniform(-1.5, 1.5) - np.log(width))))
    drift = f"if(Y > {-ridge}, -Y, -(Y - ({far}))/{width**2})"
    return Line(drift, "1", far - 10 * width, 10, ((-ridge, 0.1 * width), (far, width), (0, 1))), -ridge


def settled(random: Random, line: Line, cut: float) -> Problem:
    units = Units.draw(random)
    mass, mean, deviation = line.equilibrium(cut)
    question = f'[question]\nkind = "equilibrium"\nregions = ["{units.of(f"Y > {cut}")}"]\n'
    known = [Known("region_mass", (0,), mass, 1), *units.moments(mean, deviation)]
    return Problem(units.diffusion(line.drift, line.diffusion, 0) + question, "fokker_planck", known)


def passing(random: Random, drift: str, diffusion: str, target: str, mean_time: float, until: float) -> Problem:
    units = Units.draw(random)
    question = f'[question]\nkind = "passage"\ntarget = "{units.of(target)}"\nuntil = {until * units.pace}\n'
    known = [Known("mean_time", (), mean_time * units.pace, mean_time * units.pace)]
    return Problem(units.diffusion(drift, diffusion, 0) + question, "fokker_planck", known)


def band_equilibrium(random: Random) -> Problem:
    return settled(random, banded(random), random.uniform(-0.5, 1.5))


def band_passage(random: Random) -> Problem:
    line, target = banded(random), random.uniform(1.4, 2.5)
    return passing(random, line.drift, line.diffusion, f"Y > {target}", line.mean_time(0, target), 10)


def far_well(random: Random) -> Problem:
    return settled(random, *two_wells(random))


def far_trap(random: Random) -> Problem:
    (line, _), target = two_wells(random, 12), random.uniform(0.5, 2)
    return passing(random, line.drift, line.diffusion, f"Y > {target}", line.mean_time(0, target), 10)


def thin_target(random: Random) -> Problem:
    line, near, half = Line("-Y - Y^3/5", "1", -9, 9), random.uniform(0.3, 2), spread(random, 1e-6, 0.03)
    return passing(random, line.drift, "1", f"abs(Y - {near + half}) < {half}", line.mean_time(0, near), 10)


def late_start(random: Random) -> Problem:
    """A drifting Brownian motion whose clock crawls until long after the last output time."""
    late, noise = spread(random, 20, 1e5), spread(random, 0.05, 1)
    crawl = random.uniform(0.01, 0.8) / late
    inner = np.geomspace(1e-4, 200, 200_001)
    density = np.exp(-((1 - inner) ** 2) / (4 * noise * inner)) / np.sqrt(4 * np.pi * noise * inner**3)
    outer = np.minimum(inner / crawl, late + inner - crawl * late)
    pace = f"if(T < {late}, {crawl}, 1)"
    mean_time = float(np.sum(outer * density * np.gradient(inner)))
    return passing(random, pace, f"{noise}*{pace}", "Y > 1", mean_time, 5)


def evolving(random: Random, drift: str, noise: float, end: float, mean: float, deviation: float) -> Problem:
    units = Units.draw(random)
    question = f'[question]\nkind = "density"\ntimes = [{end * units.pace}]\n'
    return Problem(
        units.diffusion(drift, str(noise), 0) + question, "fokker_planck", units.moments(mean, deviation, -1)
    )


def pulse(random: Random) -> Problem:
    """A short kick to a bowl. The mean is its linear response."""
    when, width, pull = random.uniform(1, 9), spread(random, 1e-5, 0.03), random.uniform(0.05, 0.3)
    shape, area = bump(random, when, width, "T")
    force = f"{random.uniform(-3, 3) / area}*{shape}"
    _, _, _, response = Line(f"({force.replace('T', 'Y')})*exp({pull}*(Y - 10))", "1", 0, 10, ((when, width),)).cells()
    deviation = float(np.sqrt(0.2 / pull * (1 - np.exp(-20 * pull))))
    return evolving(random, f"-{pull}*Y + {force}", 0.2, 10, float(response[-1]), deviation)


def packet(random: Random) -> Problem:
    """A narrow packet that slides into a far bowl."""
    far, end = spread(random, 10, 1e4), random.uniform(0.3, 3)
    return evolving(random, f"{far} - Y", 1, end, far * (1 - np.exp(-end)), float(np.sqrt(1 - np.exp(-2 * end))))


def square_root(random: Random) -> Problem:
    """A gamma law, whose density may be singular at its natural bound."""
    shape, units = spread(random, 0.3, 8), Units.draw(random)
    toml = units.diffusion(f"{shape} - Y", "Y", shape) + '[question]\nkind = "equilibrium"\n'
    return Problem(toml, "fokker_planck", units.moments(shape, float(np.sqrt(shape))))


def in_plane(random: Random, line: Line) -> tuple[str, str, float]:
    """The line times a bowl, turned or not, in new units. Returns the problem so far, Y, and the unit of time."""
    angle = random.uniform(0, np.pi) if random.random() < 0.5 else random.integers(2) * np.pi / 2
    turn = np.round([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]], 15)
    first, second = Units.draw(random), Units.draw(random)
    plain = [first.of("Y", "x"), second.of("Y", "y")]
    along, across = (f"(({row[0]})*{plain[0]} + ({row[1]})*{plain[1]})" for row in turn)
    drifts = [line.drift.replace("Y", along), f"-{random.uniform(0.5, 2)}*{across}"]
    noises = [line.diffusion.replace("Y", along), "1"]
    back = turn * [first.scale, second.scale]

    def mixed(weights: Array, formulas: list[str]) -> str:
        return " + ".join(f"({w / first.pace})*({each})" for w, each in zip(weights, formulas, strict=True))

    toml = f"""start.at = [{first.shift}, {second.shift}]
[model]
kind = "diffusion"
state = ["x", "y"]
drift = {[mixed(back[:, i], drifts) for i in range(2)]}
diffusion = {[[mixed(back[:, i] * back[:, j], noises) for j in range(2)] for i in range(2)]}
"""
    return toml, along, first.pace


def plane_equilibrium(random: Random) -> Problem:
    line, cut = two_wells(random, 10) if random.random() < 0.5 else (banded(random), random.uniform(-0.5, 1.5))
    toml, along, _ = in_plane(random, line)
    toml += f'[question]\nkind = "equilibrium"\nregions = ["{along} > {cut}"]\n'
    return Problem(toml, "fokker_planck", [Known("region_mass", (0,), line.equilibrium(cut)[0], 1)])


def plane_passage(random: Random) -> Problem:
    line, near, half = Line("-Y", "1", -9, 9), random.uniform(0.5, 1.5), spread(random, 1e-4, 1)
    toml, along, pace = in_plane(random, line)
    toml += f'[question]\nkind = "passage"\ntarget = "abs({along} - {near + half}) < {half}"\nuntil = {5 * pace}\n'
    mean_time = line.mean_time(0, near) * pace
    return Problem(toml, "fokker_planck", [Known("mean_time", (), mean_time, mean_time)])


def chain(units: Units, update: str, values: Array, chances: Array, rate: float, batch: int, start: float) -> str:
    return f"""start.at = {units.at(start)}
rule = {{ learning_rate = {rate}, batch_size = {batch} }}
[model]
kind = "custom"
state = ["x"]
update = ["{units.scale}*({units.of(update)})"]
random.z = {{ law = "choice", values = {values.tolist()}, probabilities = {chances.tolist()} }}
"""


def counted_chain(random: Random) -> Problem:
    """A few updates of a nonlinear chain, by enumerating every sequence of batches."""
    batch, units, rate = int(random.integers(1, 4)), Units.draw(random), random.uniform(0.1, 0.6)
    values, chances = random.normal(size=3), random.dirichlet(np.full(3, 3.0))
    update = f"z*(1 + {random.uniform(0, 0.5)}*sin(Y)) - tanh({random.uniform(0.5, 2)}*Y)"
    picks = np.array(list(itertools.product(range(3), repeat=batch)))
    states, weights, updates = np.array([0.5]), np.array([1.0]), 9 // batch
    for _ in range(updates):
        states = (states[:, None] + rate * evaluate(update, Y=states[:, None], z=values[picks].mean(axis=1))).ravel()
        weights = np.outer(weights, chances[picks].prod(axis=1)).ravel()
    mean = float(weights @ states)
    kind = "curve" if random.random() < 0.5 else "density"
    toml = (
        chain(units, update, values, chances, rate, batch, 0.5) + f'[question]\nkind = "{kind}"\ntimes = [{updates}]\n'
    )
    return Problem(toml, "exact", units.moments(mean, float(np.sqrt(weights @ (states - mean) ** 2)), -1))


def rare_draw(random: Random) -> Problem:
    """A running mean, much of whose variance comes from a rare large draw, settled or after any count of updates."""
    units, rate, rare = Units.draw(random), spread(random, 0.02, 0.3), spread(random, 1e-4, 1e-2)
    values = np.array([-1, 0.3, 1, random.uniform(0.3, 2) / np.sqrt(rare)])
    chances = np.append(random.dirichlet(np.full(3, 5.0)) * (1 - rare), rare)
    updates = int(spread(random, 10, 1e6)) if random.random() < 0.5 else 0
    left = (1 - rate) ** updates if updates else 0.0
    centre = float(chances @ values)
    deviation = float(np.sqrt(chances @ (values - centre) ** 2 * rate / (2 - rate) * (1 - left**2)))
    question = f'kind = "density"\ntimes = [{updates}]' if updates else 'kind = "equilibrium"'
    toml = chain(units, "z - Y", values, chances, rate, 1, 0) + f"[question]\n{question}\n"
    return Problem(toml, "exact", units.moments(centre * (1 - left), deviation, *([-1] if updates else [])))


LINES = [band_equilibrium, band_passage, far_well, far_trap, thin_target, late_start, pulse, packet, square_root]
# Planes take far longer, so they come up half as often.
FAMILIES: list[Callable[[Random], Problem]] = [
    *LINES,
    *[counted_chain, rare_draw, plane_equilibrium],
    *LINES,
    *[counted_chain, rare_draw, plane_passage],
]


def family_of(seed: int) -> Callable[[Random], Problem]:
    return FAMILIES[seed % len(FAMILIES)]


def problem(seed: int) -> tuple[str, Problem]:
    return family_of(seed).__name__, family_of(seed)(np.random.default_rng(seed))
