"""What is set into a wall or hangs on it. The wall lies at y = 0, and faces +y."""

import numpy as np

from jsenet.simulation.materials import Material
from jsenet.simulation.scenery import Scenery, Span, around, middle_of


def _frame(s: Scenery, made_of: Material, x: Span, y: Span, z: Span, width: float) -> None:
    """Around an opening. One that reaches the floor has no sill."""
    for side in x:
        s.box(made_of, around(width, side), y, z)
    for level in filter(None, z):
        s.box(made_of, (x[0] - width / 2, x[1] + width / 2), y, around(width, level))


def door(s: Scenery, x: Span, height: float, thickness: float) -> None:
    """In a wall of this `thickness`: shut, ajar, wide open, or a bare frame.

    An opening that is too wide for one leaf has a fixed panel beside it.
    """
    leaf = s.material("door", *["wood"] * 5, "white", "dark wood", "dark wood", "metal", "paint")
    frame = leaf if s.chance(0.4) else s.material("door", "white", "metal", "metal", "black")
    through = -thickness - 0.015, s.between(0.01, 0.03)
    _frame(s, frame, x, through, (0, height), s.between(0.05, 0.14))
    hinge, width = s.rng.integers(2), min(x[1] - x[0], s.between(0.85, 1.0))
    if (rest := x[1] - x[0] - width) > 0.12:
        panel = (x[0], x[0] + rest) if hinge else (x[1] - rest, x[1])
        _frame(s, frame, panel, through, (0, height), 0.07)
        pane = s.material("door", "metal", "view", "enamel") if s.chance(0.6) else leaf
        s.box(pane, panel, around(0.02, -s.between(0.02, thickness)), (0, height))
    if s.chance(0.1):
        return
    angles = [0, s.between(0.2, 1.3), s.between(1.4, 1.7), s.between(2.6, 3.05)]
    angle = s.rng.choice(angles, p=[0.36, 0.07, 0.47, 0.1])
    depth = 0.03 if angle else -s.between(0.02, thickness)
    with s.at(x[hinge], depth, turn=np.pi - angle if hinge else angle):
        s.box(leaf, (0, width), around(0.045), (0.01, height))
        s.box(s.material("door", "metal"), (width - 0.17, width - 0.05), around(0.15), (1.0, 1.04))
        if s.chance(0.25):
            inset, z = s.material("door", "print", "white", "view"), (s.between(1, 1.4), 1.75)
            s.box(inset, around(s.between(0.2, 0.5), width / 2), around(0.05), z)


def window(s: Scenery, x: Span, z: Span, thickness: float, reveal: Material) -> None:
    frame = s.material("window", "white", "white", "metal", "metal", "black", "wood")
    depth = -s.between(0.04, thickness)
    lining = frame if s.chance(0.4) else reveal.named("window")
    _frame(s, lining, x, (depth, 0.012), z, s.between(0.03, 0.1))
    if s.chance(0.4):
        s.box(lining, x, (0, s.between(0.03, 0.15)), around(0.04, z[0]))
    for bar in np.linspace(*x, round(np.ptp(x) / s.between(0.5, 1.5)) + 1):
        s.box(frame, around(0.06, bar), around(s.between(0.04, 0.14), depth), z)
    for bar in np.linspace(*z, s.rng.integers(2, 4)):
        s.box(frame, x, around(0.06, depth), around(0.06, bar))
    glass = s.material("window", "view", "view", "view", "white", "black", "print")
    glass = glass._replace(glows=True, returns=s.rng.choice([1, 1, 0.7, 0.3, 0.05]))
    s.box(glass, x, around(0.01, depth), z)
    if s.chance(0.6):
        blind = s.material("window", "white", "paint", "view", "view", "enamel", "metal")
        slats = np.array([9, 9, 0.05] if s.chance(0.7) else [0.09, 0.09, 9])
        blind = blind._replace(contrast=s.between(0.02, 0.15), patch=slats, glows=s.chance(0.4))
        lowered = max(z[0], s.between(z[0] - 0.8, z[1]))
        s.box(blind, x, around(0.01, s.between(depth + 0.04, 0.02)), (lowered, z[1]))
    s.lamp(middle_of(x), 0.5, middle_of(z), is_daylight=True)


def glazing(s: Scenery, x: Span, z: Span, thickness: float) -> None:
    """Panes between deep posts. Scanners see little of the glass."""
    frame = s.material("window", "white", "metal", "metal", "black", "view", "wood")
    y, width = (-thickness, s.between(0, 0.08)), s.between(0.05, 0.14)
    _frame(s, frame, x, y, z, width)
    for post in np.linspace(*x, round(np.ptp(x) / s.between(0.8, 1.8)) + 1):
        s.box(frame, around(width, post), y, z)
    for rail in s.between(0.55, 1.1), s.between(1.9, 2.1):
        if s.chance(0.7):
            s.box(frame, x, y, around(width, rail))
    glass = s.material("window", "view", "view", "white", "print")
    glass = glass._replace(glows=True, returns=s.rng.choice([1, 0.7, 0.4, 0.2, 0.05]))
    s.box(glass, x, around(0.01, -s.between(0.04, thickness)), z)
    for middle in np.linspace(*x, 5)[1::2]:
        s.lamp(middle, 0.5, middle_of(z), is_daylight=True)


def curtain(s: Scenery, x: Span, z: Span) -> None:
    cloth = s.material("clutter", "cloth", "white", "print")
    for fold in np.arange(*x, 0.09):
        s.cylinder(cloth, around(0.11, fold), around(0.07, s.between(0.08, 0.14)), z)


def board(s: Scenery, x: Span, z: Span) -> None:
    face = s.material("board", *["enamel"] * 14, "white", "white", "black", "card")
    depth, writing = s.between(0.004, 0.02), s.rng.uniform(0.02, 0.12, 3)
    s.box(face._replace(contrast=s.between(0, 0.08), patch=writing), x, (0, depth), z)
    rim = s.material("board", "metal", "metal", "metal", "enamel", "wood")
    _frame(s, rim, x, (0, depth + 0.005), z, s.between(0.01, 0.03))
    if s.chance(0.85):
        tray = rim._replace(color=rim.color * s.between(0.5, 1))
        s.box(tray, x, (0, s.between(0.015, 0.07)), around(s.between(0.02, 0.04), z[0]))


def picture(s: Scenery, x: Span, z: Span) -> None:
    """Or a poster, a screen or a fuse box."""
    depth = s.rng.choice([0.005, 0.025, s.between(0.04, 0.18)])
    s.box(
        s.material("clutter", "print", "print", "print", "black", "metal", "white"),
        x,
        (0, depth),
        z,
    )
    if s.chance(0.4):
        _frame(s, s.material("clutter", "black", "wood"), x, (0, depth + 0.005), z, 0.03)


def duct(s: Scenery, x: Span, z: float) -> None:
    """Or a pipe, a cable tray or a strip light, which run along a wall."""
    made_of = s.material("clutter", "white", "white", "paint", "metal")
    gap, height = s.sometimes(s.between(0, 0.2), 0.5), s.between(0.05, 0.18)
    y = gap, gap + s.between(0.06, 0.3)
    s.cushion(made_of, (x[0], x[1]), y, (z - height, z), s.between(0.05, 0.3))
