"""Things that are of none of the other classes. Each stands at the origin of the frame."""

import numpy as np

from jsenet.simulation.scenery import Scenery, Span, around

_ANY = ("white", "black", "card", "print", "cloth", "metal", "bold paint")


def thing(s: Scenery, size: float) -> None:
    """A box, a pile, a can or a bag of about this size."""
    made_of = s.material("clutter", *_ANY)
    x, y = (around(size * s.between(0.5, 1)) for _ in "xy")
    z = (0, size * s.between(0.15, 1.3))
    with s.at(turn=s.rng.normal(0, 0.5)):
        if s.chance(0.6):
            s.box(made_of, x, y, z)
            if s.chance(0.3):
                with s.at(z=z[1]):
                    thing(s, 0.85 * size)
        elif s.chance(0.5):
            s.cylinder(made_of, x, x, z, taper=s.between(-0.3, 0.3))
        else:
            s.lump(made_of, x, y, z)


def screen(s: Scenery) -> None:
    case, width, foot = s.material("clutter", "black", "black", "metal"), s.between(0.35, 0.65), 0.1
    s.box(case, around(0.2), around(0.16), (0, 0.02))
    s.box(case, around(0.06), (-0.05, -0.02), (0, 0.3))
    s.box(case, around(width), (-0.02, 0.02), (foot, foot + 0.62 * width))
    s.box(s.material("clutter", "black", "white"), around(0.42), (0.2, 0.34), (0, 0.025))


def lamp(s: Scenery, height: float) -> None:
    pole, shade = s.material("clutter", "metal", "black"), around(s.between(0.15, 0.4))
    s.cylinder(pole, around(0.2), around(0.2), (0, 0.03))
    s.cylinder(pole, around(0.03), around(0.03), (0, height))
    s.cylinder(s.material("clutter", "white", "paint"), shade, shade, (height - 0.2, height), 0.4)


def plant(s: Scenery, height: float) -> None:
    pot, leaves = around(0.25 * height), s.material("clutter", "print")
    s.cylinder(s.material("clutter", *_ANY), pot, pot, (0, 0.25 * height), taper=-0.25)
    for x, y, z in s.rng.uniform((-0.2, -0.2, 0.35), (0.2, 0.2, 0.95), (9, 3)) * height:
        spans = (around(height * s.between(0.05, 0.25), middle) for middle in (x, y, z))
        s.lump(leaves._replace(color=leaves.color * (0.4, 0.65, 0.3)), *spans)


def strew(s: Scenery, x: Span, y: Span, z: float, mess: float) -> None:
    """Covers a level surface with about `mess` things on each square metre."""
    for _ in range(s.rng.poisson(mess * np.ptp(x) * np.ptp(y))):
        with s.at(s.between(x[0] + 0.1, x[1] - 0.1), s.between(y[0] + 0.1, y[1] - 0.1), z):
            if s.chance(0.3):
                with s.at(turn=s.rng.normal(0, 0.4)):
                    paper = s.material("clutter", "white", "print")
                    s.box(paper, around(0.22), around(0.3), (0, s.between(0.005, 0.08)))
            elif s.chance(0.07):
                (lamp if s.chance(0.6) else plant)(s, s.between(0.35, 0.6))
            else:
                thing(s, s.between(0.08, 0.38))


def on_the_floor(s: Scenery, width: float, depth: float) -> None:
    with s.at(y=depth / 2):
        if s.chance(0.15):
            (lamp if s.chance(0.4) else plant)(s, s.between(0.9, 1.7))
        elif s.chance(0.12):  # a bean bag, or a heap
            heap = s.material("clutter", "cloth", "black", "print")
            s.lump(heap, around(1.2 * width), around(1.2 * depth), (-0.1, s.between(0.3, 0.7)))
        else:
            thing(s, min(width, depth))


def bed(s: Scenery, width: float, length: float) -> None:
    frame, top = s.material("clutter", "wood", "dark wood", "white"), s.between(0.45, 0.7)
    s.box(frame, around(width), (0, length), (s.between(0, 0.2), top - 0.22))
    s.box(frame, around(width), (0, 0.05), (0, s.between(0.6, 1.3)))
    s.cushion(
        s.material("clutter", "white", "print", "cloth"),
        around(width),
        (0, length),
        (top - 0.3, top),
        0.2,
    )
    for x in np.linspace(-width / 4, width / 4, 1 + (width > 1.2)):
        s.cushion(
            s.material("clutter", "white", "cloth"),
            around(0.55, x),
            (0.08, 0.5),
            (top - 0.05, top + 0.15),
            0.7,
        )


def counter(s: Scenery, width: float, depth: float) -> None:
    """Of a kitchen, with cupboards above it."""
    front = s.material("clutter", "wood", "white", "dark wood")
    s.box(front, around(width), (0, depth - 0.03), (0.08, 0.87))
    s.box(
        s.material("clutter", "black", "white", "carpet"), around(width), (0, depth), (0.87, 0.91)
    )
    strew(s, around(width), (0, depth), 0.91, 3)
    if s.chance(0.7):
        s.box(front, around(width), (0, 0.33), (s.between(1.35, 1.55), s.between(2.0, 2.25)))


def cabinet(s: Scenery, width: float, depth: float, height: float) -> None:
    """Or a wardrobe, a fridge or a copier."""
    case = s.material("clutter", "wood", "dark wood", "white", "white", "metal", "black")
    s.cushion(case, around(width), (0, depth), (s.between(-0.02, 0.1), height), 0.05)
    strew(s, around(width), (0, depth), height, s.between(0, 8))
    if height < 1 and width > 0.8 and s.chance(0.5):  # a television
        z = height + 0.05, height + 0.5 * width
        s.box(s.material("clutter", "black"), around(0.8 * width), around(0.05, depth / 2), z)
