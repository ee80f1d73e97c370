"""Tables, chairs, sofas and bookcases. Each has its back at the origin, and faces +y."""

import itertools

import numpy as np

from jsenet.simulation import clutter
from jsenet.simulation.materials import Material
from jsenet.simulation.scenery import Scenery, Span, around, middle_of

_BOARDS = ("wood", "wood", "dark wood", "white", "paint", "metal", "black")


def _legs(s: Scenery, made_of: Material, x: Span, y: Span, height: float, thickness: float) -> None:
    for left, back in itertools.product((x[0], x[1] - thickness), (y[0], y[1] - thickness)):
        s.box(made_of, (left, left + thickness), (back, back + thickness), (0, height))


def _upright_chair(s: Scenery) -> None:
    cover = s.material("chair", "cloth", "cloth", "black", "black", "wood")
    frame = s.material("chair", "black", "metal", "wood", "dark wood")
    width, depth, seat = s.between(0.42, 0.6), s.between(0.42, 0.55), s.between(0.42, 0.52)
    x, y, padding = around(width), around(depth), s.between(0.03, 0.11)
    s.cushion(cover, x, y, (seat - padding, seat), s.between(0.2, 0.6))
    if swivels := s.chance(0.5):
        s.cylinder(frame, around(0.06), around(0.06), (0.08, seat - padding))
        for spoke in range(5):
            with s.at(turn=spoke * 2 * np.pi / 5):
                s.box(frame, around(0.045), (0, 0.32), (0.04, 0.1))
    else:
        _legs(s, frame, x, y, seat - padding, s.between(0.025, 0.05))
    with s.at(y=y[0], z=seat, lean=s.between(0.03, 0.3)):
        top = s.between(0.35, 0.7 if swivels else 0.52)
        s.cushion(
            cover, x, around(0.8 * padding), (s.between(-0.03, 0.18), top), s.between(0.25, 0.7)
        )
        posts = [0] if swivels else [x[0] + 0.02, x[1] - 0.02]
        for post in posts:
            s.box(frame, around(0.04, post), (-0.03, 0), (-0.05, 0.7 * top))
    if s.chance(0.55):
        for side in x:
            s.box(frame, around(0.055, side), (y[0], 0.7 * y[1]), (seat + 0.18, seat + 0.21))
            s.box(frame, around(0.03, side), around(0.04, 0.1), (seat - 0.05, seat + 0.18))


def chair(s: Scenery, style: int, armchair_width: float = 0) -> None:
    """It stands around the origin. Chairs of one `style` are alike."""
    outer, s.rng = s.rng, np.random.default_rng(style)
    if armchair_width:
        with s.at(y=-0.38):
            _upholstered(s, "chair", armchair_width, armchair_width * s.between(0.85, 1.05))
    else:
        _upright_chair(s)
    s.rng = outer
    if s.chance(0.08):  # a coat over its back
        s.lump(s.material("chair", "cloth", "black"), around(0.55), (-0.42, -0.16), (0.35, 1))


def sofa(s: Scenery, width: float, depth: float) -> None:
    _upholstered(s, "sofa", width, depth)


def _upholstered(s: Scenery, name: str, width: float, depth: float) -> None:
    cover = s.material(name, "cloth", "cloth", "cloth", "black", "dark wood", "carpet", "wood")
    roundness = s.between(0.15, 0.5)
    seat, back, arm = (
        s.between(0.38, 0.48),
        s.between(0.66, 0.98),
        s.sometimes(s.between(0.05, min(0.25, width / 5)), 0.8),
    )
    x, clearance = around(width), s.between(0.02, 0.22)
    _legs(s, cover, x, (0, depth - 0.05), clearance, 0.06)
    s.cushion(cover, x, (0, depth - 0.03), (clearance, seat - 0.1), 0.15)
    s.cushion(cover, x, (0, 0.2), (clearance, back - 0.08), roundness)
    arm_top, has_rails = s.between(seat + 0.12, back - 0.05), s.chance(0.2)
    rail = s.material(name, "wood", "dark wood", "metal")
    if arm:
        for side in ((x[0], x[0] + arm), (x[1] - arm, x[1])):
            if has_rails:
                s.box(rail, side, (0, depth), (arm_top - 0.04, arm_top))
                _legs(s, rail, side, (0, depth), arm_top, 0.04)
            else:
                s.cushion(cover, side, (0, depth), (clearance, arm_top), roundness)
    cushions = max(1, round(width / 0.75)) if s.chance(0.6) else 1
    for span in itertools.pairwise(np.linspace(x[0] + arm, x[1] - arm, cushions + 1)):
        s.cushion(cover, span, (0.2, depth), (seat - 0.16, seat), roundness)
        with s.at(y=0.3, z=seat - 0.03, lean=0.22):
            s.cushion(cover, span, around(0.2), (0, back - seat + 0.03), roundness + 0.1)
        if s.chance(0.2):
            pillow = s.material(name, "cloth", "print", "white")
            with s.at(middle_of(span), 0.5, seat, turn=s.rng.normal(0, 0.4), lean=0.5):
                s.cushion(pillow, around(0.42), around(0.15), (0, 0.4), 0.7)
    clutter.strew(s, around(width - 2 * arm), (0.3, depth), seat, 0.5)


def table(s: Scenery, width: float, depth: float, height: float, mess: float) -> None:
    top = s.material("table", "wood", *_BOARDS)
    base = top if s.chance(0.5) else s.material("table", "metal", "black", "paint")
    x, y, under = around(width), (0.0, depth), height - s.between(0.025, 0.06)
    if width < 1.4 * depth and s.chance(0.5):
        s.cylinder(top, x, y, (under, height))
        s.cylinder(base, around(0.09), around(0.09, depth / 2), (0, under))
        s.cylinder(base, around(0.5), around(0.5, depth / 2), (0, 0.04))
        x, y = around(0.7 * width), around(0.7 * depth, depth / 2)
    else:
        s.box(top, x, y, (under, height))
        if s.chance(0.6):
            _legs(s, base, around(width - 0.08), (0.04, depth - 0.04), under, s.between(0.03, 0.07))
            s.box(
                base, around(width - 0.1), (0.05, depth - 0.05), (under - s.between(0, 0.1), under)
            )
        else:
            for side in x[0] + 0.02, x[1] - 0.02:
                s.box(base, around(0.03, side), y, (0, under))
            if s.chance(0.6):
                s.box(base, x, (0.03, 0.05), (s.between(0, 0.4), under))
        if height > 0.6 and s.chance(0.35):
            drawers = around(0.42, s.rng.choice([-1, 1]) * (width / 2 - 0.23))
            s.box(base, drawers, (0.05, depth - 0.03), (0.03, under))
    clutter.strew(s, x, y, height, mess)


def desk(s: Scenery, width: float, depth: float, mess: float) -> None:
    height = s.between(0.7, 0.78)
    table(s, width, depth, height, mess)
    for _ in range(s.rng.poisson(0.8 * width)):
        with s.at(s.between(-0.35, 0.35) * width, 0.2, height, turn=s.rng.normal(0, 0.3)):
            clutter.screen(s)
    if s.chance(0.5):
        with s.at(s.between(-0.35, 0.35) * width):
            clutter.on_the_floor(s, 0.4, 0.45)


def _books(s: Scenery, x: Span, depth: float, z: Span, fullness: float) -> None:
    left = x[0]
    while left < x[1] - 0.05:
        right = min(x[1], left + s.between(0.05, 0.35))
        if s.chance(fullness):
            spines = s.material("bookcase", "print", "print", "white", "cloth", "card")
            top = z[0] + min(z[1] - z[0], s.between(0.08, 0.32))
            s.box(spines, (left, right), (0.02, depth * s.between(0.6, 1)), (z[0], top))
        left = right


def bookcase(s: Scenery, width: float, depth: float, low: float, high: float) -> None:
    """Shelves with what is in them, or a filing cabinet."""
    boards, x, y = s.material("bookcase", *_BOARDS), around(width), (0, depth)
    closed = high if s.chance(0.2) else s.sometimes(s.between(low, low + 0.8), 0.2)
    if closed > low:
        s.box(boards, x, y, (low, min(closed, high)))
    if s.chance(0.7):
        s.box(boards, x, (0, 0.02), (low, high))
    if not low or s.chance(0.5):
        for side in np.linspace(*x, round(width / 0.85) + 1):
            s.box(boards, around(0.025, side), y, (low, high))
    count, fullness = max(1, round((high - low) / s.between(0.3, 0.42))), s.between(0.15, 1)
    for shelf, above in itertools.pairwise(np.linspace(low + 0.04, high, count + 1)):
        s.box(boards, x, y, (shelf - 0.025, shelf))
        _books(s, x, depth, (shelf, above - 0.04), fullness)
    s.box(boards, x, y, (high - 0.025, high))
    clutter.strew(s, x, y, high, s.between(0, 6))
