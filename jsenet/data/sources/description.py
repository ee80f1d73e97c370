"""A folder's `dataset.toml`, and the classes that follow from it."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal

from pydantic import PositiveFloat, field_validator

from jsenet.data.sources.file import UNITS
from jsenet.utils.schema import Record


class Description(Record):
    """The contents of `dataset.toml`."""

    label_field: str | None = None
    features: tuple[str, ...] = ()
    units: str | None = None
    up: Literal["z", "y"] | None = None
    grid_size: PositiveFloat | None = None
    sphere_radius: PositiveFloat | None = None
    block_size: PositiveFloat | None = None
    edge_radius: PositiveFloat | None = None
    classes: dict[int, str] = {}  # noqa: RUF012 (pydantic copies it)
    ignore: tuple[int, ...] = ()

    @field_validator("up", mode="before")
    @classmethod
    def _in_any_case(cls, axis: Any) -> Any:
        return axis.lower() if isinstance(axis, str) else axis

    @field_validator("units")
    @classmethod
    def _known_unit(cls, unit: str) -> str:
        if unit.lower() not in UNITS:
            raise ValueError(f"choose from {', '.join(UNITS)}")
        return unit.lower()


def clicked_id(name: str, names: Mapping[int, str]) -> int | None:
    """The id of the class that a click names, in any letter case or by that id."""
    ids = (id_ for id_, known in names.items() if known.strip().lower() == name.lower())
    return next(ids, int(name) if name.isdecimal() and int(name) in names else None)


def with_clicked(names: Mapping[int, str], clicked: Iterable[str], least: int) -> dict[int, str]:
    """The `names` by id, and after them those that only clicks have, from the `least` id on."""
    names = dict(names)
    for name in sorted(set(clicked), key=lambda name: (name.lower(), name)):
        if clicked_id(name, names) is None:
            names[max([least, *(id_ + 1 for id_ in names)])] = name
    return names


def grouped(names: Mapping[int, str], ignored: Iterable[int]) -> list[list[int]]:
    """The ids of each class. Those that share a name are one, under the first of them."""
    groups: dict[str, list[int]] = {}
    for id_ in (id_ for id_ in names if id_ not in ignored):
        groups.setdefault(names[id_].strip().lower(), []).append(id_)
    return sorted(groups.values())
