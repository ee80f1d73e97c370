"""A room's shell, and the places in it that are still free."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import NamedTuple

import numpy as np

from jsenet.simulation import fittings
from jsenet.simulation.materials import Material
from jsenet.simulation.scenery import Scenery, Span, around, middle_of

_TRIES = 25


class Place(NamedTuple):
    """Against one of the four walls, which are numbered anticlockwise from the one at y = 0."""

    side: int
    x: Span  # along that wall
    y: Span  # from it
    z: Span


class Room:
    """Its floor reaches from the origin of the scenery's frame to the `size` (3,)."""

    def __init__(self, s: Scenery, size: np.ndarray, thickness: float, is_home: bool) -> None:
        self.s, self.size, self.thickness, self.is_home = s, size, thickness, is_home
        finishes = [*9 * ["paint"], "white", "bold paint"]
        if is_home:
            finishes += 2 * ["bold paint", "card"]
        self.paint = s.material("wall", *finishes)
        self.openings: list[Place] = []
        self._taken: list[np.ndarray] = []  # each (2, 3)

    def length(self, side: int) -> float:
        return self.size[side % 2]

    def _corner(self, side: int) -> np.ndarray:
        return self.size[:2] * [side in (1, 2), side in (2, 3)]

    def wall(self, side: int) -> AbstractContextManager[None]:
        """The frame in which that wall runs along x, and faces +y."""
        x, y = self._corner(side)
        return self.s.at(x, y, turn=side * np.pi / 2)

    def take(self, place: Place) -> bool:
        """Unless it is taken, or reaches out of the room."""
        xy = (np.array(place.x) + 1j * np.array(place.y)) * 1j**place.side
        box = np.sort(np.c_[np.c_[xy.real, xy.imag] + self._corner(place.side), place.z], axis=0)
        is_inside = (box[0] > -1e-6).all() and (box[1] < self.size + 1e-6).all()
        if not is_inside or any(((box[0] < b[1]) & (b[0] < box[1])).all() for b in self._taken):
            return False
        self._taken.append(box)
        return True

    def find(
        self, width: float, depth: float, z: Span, gap: float = 0.02, side: int | None = None
    ) -> Place | None:
        """Takes a free place that is `gap` from a wall. People like to use the corners."""
        for _ in range(_TRIES):
            chosen = int(self.s.rng.integers(4)) if side is None else side
            spare = self.length(chosen) - width
            left = np.clip(self.s.between(-0.25, 1.25), 0.01, 0.99) * spare
            if self.take(place := Place(chosen, (left, left + width), (gap, gap + depth), z)):
                return place
        return None

    @contextmanager
    def _standing(self, place: Place) -> Iterator[None]:
        with self.wall(place.side), self.s.at(middle_of(place.x), place.y[0]):
            yield

    def places(self, width: float, depth: float, z: Span, gap: float = 0.02) -> Iterator[None]:
        """A loop that runs once in the frame of a free place, or not at all if there is none."""
        if place := self.find(width, depth, z, gap):
            with self._standing(place):
                yield

    def free_spots(self, count: int, height: float) -> np.ndarray:
        """(count, 3), in the building's frame: where a scanner can be, as far as there is room."""
        spots = self.s.rng.uniform(0.35, self.size - 0.35, (20 * count, 3))
        spots[:, 2] = height + self.s.rng.normal(0, 0.1, len(spots))
        blocked = sum(((b[0] < spots) & (spots < b[1])).all(axis=1) for b in self._taken)
        return self.s.placed(spots[np.argsort(blocked + np.zeros(len(spots)), stable=True)[:count]])

    def add_opening(self, place: Place) -> None:
        self.openings.append(place)
        self.take(place)

    def add_door(self, side: int) -> Place | None:
        s = self.s
        width, height = s.between(0.75, 1.05), s.between(1.98, 2.2)
        width += s.sometimes(s.between(0.25, 0.9), 0.1 if self.is_home else 0.3)
        if place := self.find(width + 0.1, 0.75, (0, height), 0, side):
            place = place._replace(x=around(width, middle_of(place.x)))
            self.openings.append(place)
            with self.wall(side):
                fittings.door(s, place.x, height, self.thickness)
        return place

    def add_windows(self, side: int) -> None:
        s, count = self.s, 1 + int(self.length(side) / self.s.between(2.5, 6))
        width = min(s.between(0.8, 3.2), self.length(side) / count - 0.5)
        z = s.between(0.15, 1.15), min(s.between(1.95, 2.7), self.size[2] - 0.15)
        for _ in range(count):
            # Low furniture may stand before a window.
            if place := self.find(width + 0.2, 0.3, (max(z[0], 1.1), z[1]), 0, side):
                x = around(width, middle_of(place.x))
                self.openings.append(place._replace(x=x, z=z))
                with self.wall(side):
                    fittings.window(s, x, z, self.thickness, self.paint)
                    if self.is_home and s.chance(0.2):
                        for edge in x:
                            fittings.curtain(
                                s, around(s.between(0.3, 0.7), edge), (0.1, z[1] + 0.1)
                            )

    def add_glazing(self, side: int) -> None:
        """Windows along a whole wall, from near the floor."""
        s, margin = self.s, self.s.between(0.05, 0.3)
        x, z = (margin, self.length(side) - margin), (s.between(0.02, 0.35), self.size[2] - 0.15)
        if self.take(Place(side, x, (0, 0.3), (1.1, z[1]))):
            self.openings.append(Place(side, x, (0, 0.3), z))
            with self.wall(side):
                fittings.glazing(s, x, z, self.thickness)

    def add_structure(self) -> None:
        """Columns, inner walls, beams under the ceiling, and ducts."""
        s, top = self.s, self.size[2]
        for _ in range(s.rng.poisson(0.2 if self.is_home else 0.9)):
            self._add_column()
        if s.chance(0.4 if self.is_home else 0.1):
            self._add_inner_wall()
        beams = s.rng.poisson(0.1 if self.is_home else 0.8)
        if top <= 2.5:
            beams = 0
        for _ in range(beams):
            side, underside = int(s.rng.integers(4)), max(2.15, top - s.between(0.2, 0.8))
            gap = s.sometimes(s.between(0, self.length(side + 1) - 0.7), 0.3)
            with self.wall(side):
                y = gap, gap + s.between(0.15, 0.7)
                s.box(self.paint.named("beam"), (0, self.length(side)), y, (underside, top))
        for side in range(4):
            with self.wall(side):
                if s.chance(0.03 if self.is_home else 0.2):
                    x = s.between(0, 0.5), self.length(side) - s.between(0, 0.5)
                    fittings.duct(s, x, s.between(2.2, max(2.2, top - 0.1)))

    def _add_column(self) -> None:
        """In a hall it stands free, and otherwise out of a wall."""
        s, z, made_of = self.s, (0, self.size[2]), self.paint.named("column")
        is_free = self.size[:2].min() > 5.5 and s.chance(0.7)
        width = s.between(0.2, 0.8)
        depth = width if is_free else s.between(0.07, 0.45)
        gap = s.between(1.5, 3)
        for _ in self.places(width, depth, z, gap if is_free else 0):
            solid = s.cylinder if is_free and s.chance(0.4) else s.box
            solid(made_of, around(width), (0, depth), z)

    def _add_inner_wall(self) -> None:
        """That of a built-in closet, or a partition, which may be low."""
        s, top = self.s, self.size[2]
        is_closet = s.chance(0.4)
        width = s.between(1.1, 2) if is_closet else s.between(0.08, 0.2)
        z = 0, top if is_closet or s.chance(0.6) else s.between(0.9, 1.7)
        depth = s.between(0.5, 0.45 * self.size[:2].min())
        for _ in self.places(width, depth, z, 0):
            s.box(self._wall_finish(), around(width), (0, depth), z)

    def _wall_finish(self) -> Material:
        if self.s.chance(0.3 if self.is_home else 0.03):
            finishes = "bold paint", "wood", "wood", "dark wood", "carpet", "cloth"
            return self.s.material("wall", *finishes)
        return self.paint

    def close(self) -> None:
        """Builds the floor, the ceiling with its lamps, and the walls around the openings."""
        s, (width, depth, top), half = self.s, self.size, self.thickness / 2
        x, y = (-half, width + half), (-half, depth + half)
        floor = s.material("floor", "carpet", "carpet", "wood", "dark wood", "paint", "metal")
        ceiling = (
            self.paint.named("ceiling")
            if s.chance(0.4)
            else s.material("ceiling", "white", "paint")
        )
        s.box(floor, x, y, (-0.1, 0))
        s.box(ceiling, x, y, (top, top + 0.1))
        if s.chance(0.3 if self.is_home else 0.08):  # a rug
            rug = [around(side * s.between(0.3, 0.7), side / 2) for side in (width, depth)]
            s.box(s.material("floor", "cloth", "print", "carpet"), rug[0], rug[1], (0, 0.012))
        self._add_lamps(ceiling)
        self._add_ceiling_details(ceiling)
        skirting = s.material("wall", "white", "black", "wood", "metal") if s.chance(0.7) else None
        for side in range(4):
            paint = self._wall_finish()
            holes = sorted(place for place in self.openings if place.side == side)
            ends = [-half, *(end for hole in holes for end in hole.x), self.length(side) + half]
            pieces = [(span, (0.0, top)) for span in zip(ends[::2], ends[1::2], strict=True)]
            pieces += ((hole.x, z) for hole in holes for z in ((0, hole.z[0]), (hole.z[1], top)))
            with self.wall(side):
                for span, z in (piece for piece in pieces if np.ptp(piece[1])):
                    s.box(paint, span, (-self.thickness + 0.002, 0), z)
                    if skirting and not z[0]:
                        s.box(skirting, span, (0, 0.012), (0, 0.09))

    def _add_ceiling_details(self, ceiling: Material) -> None:
        """The seams between tiles or boards, and a lower part along one wall."""
        s, top = self.s, self.size[2]
        seam = ceiling._replace(color=ceiling.color * s.between(0.5, 1.1))
        pitch, width, depth = s.between(0.5, 1.3), s.between(0.02, 0.06), s.between(0.002, 0.03)
        for side in range(s.rng.choice(3, p=[0.7, 0.1, 0.2])):
            with self.wall(side):
                for x in np.arange(pitch, self.length(side), pitch):
                    s.box(seam, around(width, x), (0, self.length(side + 1)), (top - depth, top))
        if self.is_home and s.chance(0.3):
            with self.wall(side := int(s.rng.integers(4))):
                x, y = (0, self.length(side)), (0, s.between(0.3, 0.6) * self.length(side + 1))
                low = max(2.15, top - s.between(0.1, 0.45))
                s.box(ceiling, x, y, (low, low + 0.02))
                s.box(self.paint, x, y, (low + 0.02, top))

    def _add_lamps(self, ceiling: Material) -> None:
        s, top = self.s, self.size[2]
        shade = s.material("clutter", "white")._replace(glows=s.chance(0.7))
        length, width = (
            (s.between(0.2, 0.5),) * 2
            if self.is_home
            else (s.between(0.6, 2.2), s.between(0.15, 0.6))
        )
        drop = s.sometimes(s.between(0.15, 0.5), 0.4)
        if top <= 2.6:
            drop = 0
        counts = np.maximum(self.size[:2] // s.between(2.2, 4), 1).astype(int)
        for x, y in (np.array(list(np.ndindex(*counts))) + 0.5) / counts * self.size[:2]:
            s.lamp(x, y, top - drop - 0.6)
            z = top - drop - s.between(0.004, 0.08), top - drop
            s.box(shade, around(min(length, self.size[0] - 0.4), x), around(width, y), z)
            if shade.glows and s.chance(0.6):  # Its light spills onto the ceiling.
                spill = ceiling._replace(color=ceiling.color * s.between(1.1, 1.4))
                margin = s.between(0.1, 0.5)
                spans = around(length + margin, x), around(width + margin, y)
                s.box(spill, *spans, (top - 0.001, top))
        for x, y in s.rng.uniform(0.3, self.size[:2] - 0.3, (s.rng.poisson(0.8), 2)):
            vent = s.between(0.1, 0.55)
            s.box(
                s.material("clutter", "metal", "white"),
                around(vent, x),
                around(vent, y),
                (top - 0.03, top),
            )
