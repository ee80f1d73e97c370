"""Puts furniture where people put it, in each kind of room."""

from collections.abc import Callable

import numpy as np

from jsenet.simulation import clutter, fittings, furniture
from jsenet.simulation.room import Room
from jsenet.simulation.scenery import around

_CHAIR = 0.7  # the depth that one takes at a table


def _style(room: Room) -> int:
    return int(room.s.rng.integers(2**32))


def _gap(room: Room, depth: float, margin: float) -> float:
    """From a wall to something of this depth that stands in the open."""
    return room.s.between(margin, max(margin, room.size[:2].min() - depth - margin))


def _desk(room: Room, mess: float) -> None:
    s = room.s
    width, depth = s.between(1.1, 2.2 if s.chance(0.7) else 4), s.between(0.6, 0.85)
    gap = _gap(room, depth + _CHAIR, 0.6) if s.chance(0.3) else 0.02
    for _ in room.places(width, depth + 0.5, (0, 1.05), gap):
        furniture.desk(s, width, depth, mess)
        seats = max(1, round(width / 1.5))
        for x in (np.arange(seats) + 0.5 + s.rng.uniform(-0.3, 0.3, seats)) / seats - 0.5:
            with s.at(x * width, depth + s.between(-0.05, 0.45), turn=s.rng.normal(np.pi, 0.8)):
                if s.chance(0.9):
                    furniture.chair(s, _style(room))


def _table_with_chairs(room: Room, share: float) -> None:
    """It takes up to this share of the room's length."""
    s, style = room.s, _style(room)
    width, depth = s.between(0.8, max(0.9, share * room.size[:2].max())), s.between(0.7, 1.15)
    whole = depth + 2 * _CHAIR - 0.3
    for _ in room.places(width, whole, (0, 1.05), _gap(room, whole, 0.15)):
        with s.at(y=whole / 2):
            with s.at(y=-depth / 2):
                furniture.table(s, width, depth, s.between(0.7, 0.78), s.between(0, 2))
            seats = max(1, int(width / s.between(0.6, 0.85)))
            for seat, side in np.ndindex(seats, 2):
                x, y = (seat + 0.5) * width / seats - width / 2, depth / 2 + s.between(-0.1, 0.3)
                if s.chance(0.85):
                    with s.at(turn=side * np.pi), s.at(x, -y, turn=s.rng.normal(0, 0.3)):
                        furniture.chair(s, style)


def _row_of_chairs(room: Room, pitch: float, armchair_width: float = 0) -> None:
    s, count, style = room.s, room.s.rng.integers(1, 4), _style(room)
    gap = _gap(room, 0.9, 0.3) if s.chance(0.35) else 0.02
    disorder = s.between(0, 0.2) if armchair_width and count > 1 else 0.15 + gap
    for _ in room.places(pitch * count, 0.9, (0, 1.05), gap):
        for number in range(count):
            with s.at(pitch * (number - (count - 1) / 2), 0.42, turn=s.rng.normal(0, disorder)):
                furniture.chair(s, style, armchair_width)


def _chairs(room: Room) -> None:
    _row_of_chairs(room, room.s.between(0.6, 1.1))


def _armchairs(room: Room) -> None:
    width = room.s.between(0.6, 0.98)
    _row_of_chairs(room, width + 0.03 + room.s.rng.exponential(0.15), width)


def _side_table(room: Room) -> None:
    s = room.s
    width, depth = s.between(0.4, 1.0), s.between(0.4, 0.65)
    for _ in room.places(width, depth, (0, 0.9), s.sometimes(_gap(room, depth, 0.3), 0.4)):
        furniture.table(s, width, depth, s.between(0.4, 0.8), s.between(0, 6))


def _sofa(room: Room) -> None:
    s = room.s
    width, depth, has_table = s.between(1.3, 2.6), s.between(0.75, 1.0), s.chance(0.5)
    gap = _gap(room, 2, 0.5) if s.chance(0.4) else 0.05
    whole_depth = depth + 0.95 if has_table else depth
    for _ in room.places(width, whole_depth, (0, 1.05), gap):
        furniture.sofa(s, width, depth)
        if has_table:
            with s.at(y=depth + 0.35):
                furniture.table(
                    s, s.between(0.6, 1.2), s.between(0.45, 0.6), s.between(0.36, 0.5), 2
                )


def _bookcase(room: Room) -> None:
    s = room.s
    width, depth = s.between(0.5, 2.2), s.between(0.27, 0.48)
    low = s.sometimes(s.between(1.1, 1.4), 0.3)
    high = min(
        s.between(1.7, 2.3) if low or s.chance(0.6) else s.between(0.7, 1.4), room.size[2] - 0.2
    )
    for _ in room.places(width, depth, (low, high)):
        furniture.bookcase(s, width, depth, low, high)


def _board(room: Room) -> None:
    s = room.s
    width, z = s.between(0.9, 2.6), (s.between(0.8, 1.1), s.between(1.9, 2.2))
    for _ in room.places(width, 0.2, (1.1, z[1]), 0):
        fittings.board(s, around(width), z)


def _picture(room: Room) -> None:
    s = room.s
    width, z = s.between(0.15, 0.9), around(s.between(0.15, 0.9), s.between(1.2, 1.8))
    for _ in room.places(width, 0.1, z, 0):
        fittings.picture(s, around(width), z)


def _thing(room: Room) -> None:
    s = room.s
    size, gap = s.between(0.25, 0.8), _gap(room, 0.5, 0.2) if s.chance(0.2) else 0.03
    for _ in room.places(size, size, (0, 0.8), gap):
        clutter.on_the_floor(s, size, size)


def _cabinet(room: Room) -> None:
    s = room.s
    width, depth = s.between(0.45, 1.5), s.between(0.4, 0.7)
    height = s.between(0.5, 1.1) if s.chance(0.7) else s.between(1.5, 2.1)
    for _ in room.places(width, depth, (0, max(height, 1.05))):
        clutter.cabinet(s, width, depth, height)


def _bed(room: Room) -> None:
    width = room.s.between(0.9, 1.8)
    for _ in room.places(width, 2.05, (0, 1.05)):
        clutter.bed(room.s, width, 2.05)


def _counter(room: Room) -> None:
    width = room.s.between(1.2, 3)
    for _ in room.places(width, 0.62, (0, 2.2)):
        clutter.counter(room.s, width, 0.62)


# For each kind of room: what is put into it, in this order, and how many in 15 square metres.
_Piece = Callable[[Room], None]
KINDS: dict[str, list[tuple[_Piece, float]]] = {
    "office": [
        (lambda room: _desk(room, room.s.between(2, 14)), 2.8),
        (_board, 1.5),
        (_bookcase, 2.6),
        (_sofa, 0.2),
        (lambda room: _table_with_chairs(room, 0.2), 0.3),
        (_chairs, 0.7),
        (_armchairs, 0.15),
        (_cabinet, 0.3),
    ],
    "meeting": [
        (lambda room: _table_with_chairs(room, 0.6), 1.2),
        (_board, 0.9),
        (_chairs, 0.5),
        (_bookcase, 0.2),
    ],
    "store": [(_bookcase, 4), (_counter, 0.4), (_cabinet, 1), (_thing, 6)],
    "corridor": [(_board, 0.1), (_chairs, 0.1), (_armchairs, 0.1), (_sofa, 0.05), (_cabinet, 0.15)],
    "lounge": [(_armchairs, 2), (_sofa, 1.5), (_side_table, 1.2), (_chairs, 0.3)],
    "living": [
        (_sofa, 2),
        (_armchairs, 1),
        (_chairs, 0.7),
        (_side_table, 1),
        (_cabinet, 0.7),
        (lambda room: _table_with_chairs(room, 0.3), 0.5),
        (_bookcase, 0.7),
    ],
    "bedroom": [
        (_bed, 1),
        (lambda room: _desk(room, 4), 0.7),
        (_cabinet, 1.2),
        (_bookcase, 0.3),
        (_chairs, 0.3),
        (_armchairs, 0.4),
        (_side_table, 0.5),
    ],
    "kitchen": [(_counter, 1.5), (_cabinet, 0.8), (lambda room: _table_with_chairs(room, 0.35), 1)],
}


def furnish(room: Room, kind: str) -> None:
    area = np.prod(room.size[:2]) / 15
    mess = room.s.between(0, {"corridor": 0.4, "lounge": 0.4, "living": 0.8}.get(kind, 1.5))
    for piece, usual in [*KINDS[kind], (_picture, 1 + 3 * mess), (_thing, 8 * mess)]:
        for _ in range(int(usual * area**0.8 * room.s.between(0.5, 1.5) + room.s.rng.random())):
            piece(room)
