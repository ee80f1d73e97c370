"""Generated offices, for trying jsenet without a download."""

import functools
from typing import Any

import numpy as np

from jsenet.datasets.base import SPLITS, Dataset
from jsenet.scans.classes import Classes
from jsenet.scans.scan import Cloud, Scan
from jsenet.settings.config import Config

CLASSES = Classes.numbered(
    "ceiling floor wall window door table chair bookcase board clutter".split()
)
LARGEST_ROOM = 6.5  # metres

_VERSION = 1  # of the generator: raise it when the rooms change
_ROOMS = {"train": 16, "val": 2, "test": 3}
_TYPICAL_COLORS = {
    "ceiling": (215, 215, 210),
    "floor": (125, 110, 95),
    "wall": (195, 190, 175),
    "window": (140, 170, 195),
    "door": (140, 100, 65),
    "table": (170, 135, 95),
    "chair": (65, 70, 90),
    "bookcase": (120, 90, 65),
    "board": (232, 235, 235),
    "clutter": (128, 128, 128),
}

Span = tuple[float, float]


class _Office:
    """Builds a room from boxes, of which a scanner sees the surfaces."""

    def __init__(self, rng: np.random.Generator, density: float) -> None:
        self.rng = rng
        self.density = density
        self.size = np.array([*rng.uniform(4.0, LARGEST_ROOM, 2), rng.uniform(2.6, 3.1)])
        self.surfaces: list[tuple[np.ndarray, np.ndarray, int]] = []  # points, colour, label
        self.place(np.zeros(2), 0)

        x, y, z = self.size
        self.box("floor", (0, x), (0, y), (0, 0))
        self.box("ceiling", (0, x), (0, y), (z, z))
        paint = self.color("wall")
        fittings = rng.permutation(["door", "window", "board", "bookcase"])
        for side, corner in enumerate([(0, 0), (x, 0), (x, y), (0, y)]):
            self.place(np.array(corner), side * np.pi / 2)
            self.wall(self.size[side % 2], str(fittings[side]), paint)
        tables = 1 + (x > 5.4)
        for i in range(tables):
            middle = np.array([x * (2 * i + 1) / (2 * tables), y / 2]) + rng.uniform(-0.15, 0.15, 2)
            self.workplace(middle, rng.normal(0, 0.15))

    def place(self, origin: np.ndarray, angle: float) -> None:
        """Sets the frame of the next boxes."""
        cos, sin = np.cos(angle), np.sin(angle)
        self.origin = np.array([*origin, 0])
        self.axes = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])

    def color(self, name: str) -> np.ndarray:
        tint = self.rng.normal(0, 60 if name == "clutter" else 8, 3)
        return np.add(_TYPICAL_COLORS[name], tint + self.rng.normal(0, 12))

    def box(self, name: str, x: Span, y: Span, z: Span, color: np.ndarray | None = None) -> None:
        """Samples all faces but the bottom. A box without thickness is one face."""
        color = self.color(name) if color is None else color
        low, high = np.transpose([x, y, z])
        for axis, span in enumerate((x, y, z[1:])):
            area = np.prod(np.delete(high - low, axis))
            for level in sorted(set(span)):
                points = self.rng.uniform(low, high, (self.rng.poisson(area * self.density), 3))
                points[:, axis] = level
                points = points @ self.axes + self.origin
                self.surfaces.append((points, color, CLASSES.names.index(name)))

    def wall(self, length: float, fitting: str, paint: np.ndarray) -> None:
        """A wall along x that faces +y, with one thing in it or before it."""
        uniform, top = self.rng.uniform, self.size[2]
        width = uniform(0.85, 1.0) if fitting == "door" else uniform(1.2, 2.2)
        left = uniform(0.5, length - width - 0.5)
        x = (left, left + width)
        z = (0 if fitting in ("door", "bookcase") else uniform(0.8, 1.1), uniform(1.9, 2.2))
        for piece in ((0, left), (0, top)), ((x[1], length), (0, top)), (x, (z[1], top)):
            self.box("wall", piece[0], (0, 0), piece[1], paint)
        if z[0]:
            self.box("wall", x, (0, 0), (0, z[0]), paint)
        if fitting == "bookcase":
            self.bookcase(x, z[1])
        else:
            depth = {"door": -0.04, "window": -0.1, "board": 0.025}[fitting]
            self.box(fitting, x, (depth, depth), z)
            if depth < 0:
                for jamb in x:
                    self.box(fitting, (jamb, jamb), (depth, 0), z)

    def bookcase(self, x: Span, height: float) -> None:
        wood = self.color("bookcase")
        self.box("bookcase", x, (0.02, 0.02), (0, height), wood)
        for side in x:
            self.box("bookcase", (side, side), (0.02, 0.35), (0, height), wood)
        for shelf in np.linspace(0.08, height, 6):
            self.box("bookcase", x, (0.02, 0.35), (shelf - 0.02, shelf), wood)

    def legs(self, name: str, x: float, y: float, height: float, color: np.ndarray) -> None:
        for left in (-x, x - 0.04):
            for front in (-y, y - 0.04):
                self.box(name, (left, left + 0.04), (front, front + 0.04), (0, height), color)

    def workplace(self, middle: np.ndarray, angle: float) -> None:
        """A table with things on it, a bin beside it, and chairs."""
        uniform = self.rng.uniform
        self.place(middle, angle)
        x, y, z, wood = uniform(0.55, 0.8), uniform(0.35, 0.45), 0.74, self.color("table")
        self.box("table", (-x, x), (-y, y), (z - 0.04, z), wood)
        self.legs("table", x, y, z - 0.04, wood)
        for left in uniform(-x, x - 0.3, self.rng.integers(1, 4)):
            front, (a, b, c) = uniform(-y, y - 0.3), uniform(0.1, 0.3, 3)
            self.box("clutter", (left, left + a), (front, front + b), (z, z + c))
        self.box("clutter", (x + 0.05, x + 0.3), (0, 0.25), (0, uniform(0.25, 0.45)))
        axes = self.axes[:2, :2]
        for side in (-1, 1):
            offset = np.array([uniform(-0.3, 0.3), side * (y + uniform(0.25, 0.45))])
            self.place(middle + offset @ axes, angle + (side < 0) * np.pi + uniform(-0.5, 0.5))
            cloth = self.color("chair")
            self.box("chair", (-0.23, 0.23), (-0.23, 0.23), (0.41, 0.46), cloth)
            self.box("chair", (-0.23, 0.23), (0.19, 0.23), (0.46, uniform(0.8, 1.0)), cloth)
            self.legs("chair", 0.23, 0.23, 0.41, cloth)

    def scan(self) -> Cloud:
        """All surfaces, with a scanner's noise and uneven light."""
        clouds, paints, labels = zip(*self.surfaces, strict=True)
        counts = [len(cloud) for cloud in clouds]
        points = np.concatenate(clouds)
        points += self.rng.normal(0, 0.003, points.shape)
        light = 1 + 0.08 * np.sin(points @ self.rng.normal(0, 1, (3, 2))).sum(axis=1, keepdims=True)
        colors = np.repeat(paints, counts, axis=0) * light + self.rng.normal(0, 6, points.shape)
        return Cloud(points, colors.clip(0, 255).astype(np.uint8), np.repeat(labels, counts))


def generate_room(seed: int, density: float = 1200) -> Cloud:
    """An office with `density` points per square metre of surface, and a corner at the origin."""
    return _Office(np.random.default_rng(seed), density).scan()


class Demo(Dataset):
    name = "demo"
    classes = CLASSES

    @property
    def settings(self) -> dict[str, Any]:
        return {"edge_radius": 0.05}

    def scans(self, split: str, config: Config) -> list[Scan]:
        first = 100 * SPLITS.index(split)
        return [
            Scan(f"office_{seed}", [functools.partial(generate_room, seed)], [], [_VERSION, seed])
            for seed in range(first, first + _ROOMS[split])
        ]
