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
    """In a wall of this `thickness`: shut, ajar, wide open, or a bare frame."""
    leaf = s.material("door", "wood", "wood", "wood", "white", "dark wood", "metal", "paint")
    frame = leaf if s.chance(0.4) else s.material("door", "white", "metal", "black", "paint")
    _frame(s, frame, x, (-thickness - 0.015, 0.015), (0, height), s.between(0.05, 0.12))
    if s.chance(0.12):
        return
    hinge, width = s.rng.integers(2), x[1] - x[0]
    angle = s.rng.choice([0, s.between(0.2, 1.3), s.between(1.4, 1.75)], p=[0.5, 0.1, 0.4])
    depth = 0 if angle else -s.between(0.02, thickness)
    with s.at(x[hinge], depth, turn=np.pi - angle if hinge else angle):
        s.box(leaf, (0, width), around(0.045), (0.01, height))
        s.box(s.material("door", "metal"), (width - 0.17, width - 0.05), around(0.15), (1.0, 1.04))
        if s.chance(0.25):
            inset = s.material("door", "print", "white", "view")
            s.box(
                inset,
                around(s.between(0.2, 0.5), width / 2),
                around(0.05),
                (s.between(1, 1.4), 1.75),
            )


def window(s: Scenery, x: Span, z: Span, thickness: float, reveal: Material) -> None:
    frame, depth = (
        s.material("window", "white", "metal", "black", "wood"),
        -s.between(0.04, thickness),
    )
    _frame(
        s,
        frame if s.chance(0.5) else reveal.named("window"),
        x,
        (depth, 0.012),
        z,
        s.between(0.03, 0.1),
    )
    for bar in np.linspace(*x, round(np.ptp(x) / s.between(0.5, 1.3)) + 1):
        s.box(frame, around(0.06, bar), around(0.06, depth), z)
    for bar in np.linspace(*z, s.rng.integers(2, 4)):
        s.box(frame, x, around(0.06, depth), around(0.06, bar))
    glass = s.material("window", "view", "view", "view", "white", "black")
    s.box(
        glass._replace(glows=True, returns=s.rng.choice([1, 1, 0.6, 0.1])),
        x,
        around(0.01, depth),
        z,
    )
    if s.chance(0.5):
        blind = s.material("window", "white", "paint", "view", "metal")
        stripes = blind._replace(contrast=s.between(0.02, 0.15), patch=np.array([9, 9, 0.05]))
        s.box(
            stripes, x, around(0.01, depth + 0.05), (max(z[0], s.between(z[0] - 0.4, z[1])), z[1])
        )
    s.lamp(middle_of(x), 0.5, middle_of(z))


def curtain(s: Scenery, x: Span, z: Span) -> None:
    cloth = s.material("clutter", "cloth", "white", "print")
    for fold in np.arange(*x, 0.09):
        s.cylinder(cloth, around(0.11, fold), around(0.07, s.between(0.08, 0.14)), z)


def board(s: Scenery, x: Span, z: Span) -> None:
    face, depth = s.material("board", *["white"] * 8, "black", "card"), s.between(0.012, 0.035)
    s.box(face._replace(contrast=s.between(0, 0.06)), x, (0, depth), z)
    rim = s.material("board", "metal", "white", "wood")
    _frame(s, rim, x, (0, depth + 0.005), z, 0.025)
    s.box(rim, x, (0, s.between(0.03, 0.08)), around(0.02, z[0]))


def picture(s: Scenery, x: Span, z: Span) -> None:
    """Or a poster, a screen or a fuse box."""
    depth = s.rng.choice([0.005, 0.025, s.between(0.04, 0.18)])
    s.box(s.material("clutter", "print", "print", "print", "black", "metal"), x, (0, depth), z)
    if s.chance(0.4):
        _frame(s, s.material("clutter", "black", "wood"), x, (0, depth + 0.005), z, 0.03)
