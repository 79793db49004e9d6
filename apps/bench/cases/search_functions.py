"""Test functions for small searches. Each seed shifts and rotates them anew, and the minimum is 0.

The surrogate's settings are chosen on TUNING, and REPORTED has none of its functions.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import SupportsFloat

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float64]
Shape = Callable[[Vector], SupportsFloat]

BOUND = 5
WORDS = 4


def ramp(z: Vector, most: float) -> Vector:
    return np.asarray(most ** np.linspace(0, 1, len(z)))


def sphere(z: Vector) -> float:
    return float(z @ z)


def rosenbrock(z: Vector) -> float:
    y = z + 1
    return float(np.sum(100 * (y[1:] - y[:-1] ** 2) ** 2 + (y[:-1] - 1) ** 2))


def zakharov(z: Vector) -> float:
    weighted = float(np.arange(1, len(z) + 1) @ z) / 2
    return sphere(z) + weighted**2 + weighted**4


def ackley(z: Vector) -> float:
    waves = float(np.mean(np.cos(2 * np.pi * z)))
    return 20 - 20 * math.exp(-0.2 * math.sqrt(sphere(z) / len(z))) + math.e - math.exp(waves)


def griewank(z: Vector) -> float:
    y = 20 * z
    return 1 + sphere(y) / 4000 - float(np.prod(np.cos(y / np.sqrt(np.arange(1, len(z) + 1)))))


def schaffer(z: Vector) -> float:
    pairs = np.hypot(z[1:], z[:-1])
    return float(np.mean(np.sqrt(pairs) * (1 + np.sin(50 * pairs**0.2) ** 2))) ** 2


def levy(z: Vector) -> float:
    w = 1 + z / 2
    middle = np.sum((w[:-1] - 1) ** 2 * (1 + 10 * np.sin(np.pi * w[:-1] + 1) ** 2))
    last = (w[-1] - 1) ** 2 * (1 + math.sin(2 * math.pi * w[-1]) ** 2)
    return float(math.sin(math.pi * w[0]) ** 2 + middle + last)


def dixon_price(z: Vector) -> float:
    index = np.arange(1, len(z) + 1)
    y = z + 2.0 ** (2.0 ** (1 - index) - 1)
    return float((y[0] - 1) ** 2 + index[1:] @ (2 * y[1:] ** 2 - y[:-1]) ** 2)


def salomon(z: Vector) -> float:
    radius = 4 * math.sqrt(sphere(z))
    return 1 - math.cos(2 * math.pi * radius) + radius / 10


def bohachevsky(z: Vector) -> float:
    a, b = z[:-1], z[1:]
    return float(
        np.sum(a**2 + 2 * b**2 + 7 - 3 * np.cos(3 * np.pi * a) - 4 * np.cos(4 * np.pi * b))
    )


SHAPES: dict[str, Shape] = {
    "sphere": sphere,
    "ellipsoid": lambda z: ramp(z, 1e4) @ z**2,
    "cigar": lambda z: z[0] ** 2 + 1e6 * sphere(z[1:]),
    "rosenbrock": rosenbrock,
    "powers": lambda z: np.sqrt(np.sum(np.abs(z) ** np.linspace(2, 6, len(z)))),
    "zakharov": zakharov,
    "ridge": lambda z: z[0] ** 2 + 100 * math.sqrt(sphere(z[1:])),
    "rastrigin": lambda z: sphere(z) + 10 * np.sum(1 - np.cos(2 * np.pi * z)),
    "ackley": ackley,
    "griewank": griewank,
    "schaffer": schaffer,
    # The rest are for tuning.
    "discus": lambda z: 1e5 * z[0] ** 2 + sphere(z[1:]),
    "sums": lambda z: sphere(np.cumsum(z)),
    "dixon_price": dixon_price,
    "sector": lambda z: sphere(np.where(z > 0, 10, 1) * z) ** 0.9,
    "absolute": lambda z: ramp(z, 10) @ np.abs(z),
    "quartic": lambda z: np.arange(1, len(z) + 1) @ z**4,
    "well": lambda z: 1 - 1 / (1 + ramp(z, 30) @ z**2 / (20 * len(z))),
    "banana": lambda z: z[0] ** 2 + 30 * sphere(z[1:] - np.sin(z[:-1])),
    "levy": levy,
    "salomon": salomon,
    "bohachevsky": bohachevsky,
    "alpine": lambda z: np.sum(np.abs(z * np.sin(z) + z / 10)) + sphere(z) / 20,
    "stairs": lambda z: ramp(z, 100) @ np.round(z) ** 2 + abs(z[0]) / 1000,
}


@dataclass(frozen=True)
class Function:
    """The integers come first, and the choices last."""

    shape: str
    size: int
    relative_noise: float = 0
    absolute_noise: float = 0
    integers: int = 0
    choices: int = 0

    @property
    def title(self) -> str:
        traits = {
            "noisy": self.relative_noise or self.absolute_noise,
            f"{self.integers} integers": self.integers,
            f"{self.choices} choices": self.choices,
        }
        return ", ".join([f"{self.shape} {self.size}", *(name for name in traits if traits[name])])

    @property
    def types(self) -> list[str]:
        reals = self.size - self.integers - self.choices
        return ["int"] * self.integers + ["real"] * reals + ["choice"] * self.choices


class Instance:
    """A function with one shift and rotation. It keeps the values with and without noise."""

    def __init__(self, function: Function, seed: int) -> None:
        self.function = function
        self.random = np.random.default_rng([seed, *function.title.encode()])
        size = function.size
        self.rotation = np.linalg.qr(self.random.normal(size=(size, size)))[0]
        self.shift = self.random.uniform(1 - BOUND, BOUND - 1, size)
        self.shift[: function.integers] = np.round(self.shift[: function.integers])
        # A choice's words stand for offsets from the optimum, in no order.
        self.offsets = [self.random.permutation([0, -2, 1.5, 3]) for _ in range(function.choices)]
        self.values: list[tuple[float, float]] = []

    def true_value(self, point: Sequence[float]) -> float:
        function = self.function
        x = np.array(point, dtype=float)
        x[: function.integers] = np.round(x[: function.integers])
        moved = x - self.shift
        for at, offsets in enumerate(self.offsets, function.size - function.choices):
            moved[at] = offsets[int(x[at])]
        return float(SHAPES[function.shape](self.rotation @ moved))

    def __call__(self, point: Sequence[float]) -> float:
        function, true = self.function, self.true_value(point)
        relative, absolute = self.random.normal(size=2)
        seen = true * math.exp(function.relative_noise * relative)
        self.values.append((float(seen + function.absolute_noise * absolute), true))
        return self.values[-1][0]

    def error(self, trials: int) -> float:
        """The true value at the point that looked best among the first trials."""
        return min(self.values[:trials])[1]


REPORTED = [
    Function("sphere", 20),
    Function("ellipsoid", 10),
    Function("cigar", 5),
    Function("rosenbrock", 2),
    Function("rosenbrock", 10),
    Function("powers", 20),
    Function("zakharov", 5),
    Function("ridge", 3),
    Function("rastrigin", 3),
    Function("rastrigin", 10),
    Function("ackley", 5),
    Function("ackley", 20),
    Function("griewank", 10),
    Function("schaffer", 5),
    Function("sphere", 5, absolute_noise=1),
    Function("ellipsoid", 10, relative_noise=0.2),
    Function("rosenbrock", 3, relative_noise=0.1),
    Function("ellipsoid", 8, integers=4),
    Function("ackley", 6, integers=2, choices=2),
    Function("rosenbrock", 12, integers=3, choices=3),
]

TUNING = [
    Function("discus", 8),
    Function("sums", 16),
    Function("dixon_price", 4),
    Function("dixon_price", 12),
    Function("sector", 6),
    Function("absolute", 4),
    Function("quartic", 18),
    Function("well", 7),
    Function("banana", 2),
    Function("banana", 8),
    Function("levy", 2),
    Function("levy", 9),
    Function("salomon", 4),
    Function("bohachevsky", 6),
    Function("alpine", 12),
    Function("stairs", 5),
    Function("quartic", 4, absolute_noise=1),
    Function("sums", 8, relative_noise=0.3),
    Function("sums", 7, integers=3),
    Function("levy", 5, integers=1, choices=2),
    Function("dixon_price", 10, integers=2, choices=3),
    Function("sums", 8, integers=4, choices=4),
]
