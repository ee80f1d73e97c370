"""A folder's `dataset.toml`, and the classes that follow from it."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any, Literal

from pydantic import PositiveFloat, field_validator

from jsenet.scans.file import UNITS
from jsenet.scans.las_codes import FIRST_USER_CODE, standard_code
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
    """The id of the class that a click names: in any letter case, by its id, or as ASPRS does."""
    for id_, known in names.items():
        if known.strip().lower() == name.lower():
            return id_
    if name.isdecimal() and int(name) in names:
        return int(name)
    code = standard_code(name)
    if code and code in names and standard_code(names[code]) == code:
        return code
    return None


def with_clicked(
    names: Mapping[int, str], clicked: Iterable[str], ignored: Collection[int], in_las_codes: bool
) -> dict[int, str]:
    """The `names` by id, and the classes that only clicks have, each under an id that is free.

    With `in_las_codes`, such a class gets its standard code, or else one that is left to the user.
    """
    names = dict(names)
    first_free = FIRST_USER_CODE if in_las_codes else 0
    for name in sorted(set(clicked), key=lambda name: (name.lower(), name)):
        if clicked_id(name, names) is not None:
            continue
        code = standard_code(name) if in_las_codes else None
        if code and code not in ignored and names.get(code) in (None, f"class_{code}"):
            names[code] = name
        else:
            highest = max([*names, *ignored], default=-1)
            names[max(first_free, highest + 1)] = name
    return names


def grouped(names: Mapping[int, str], ignored: Iterable[int]) -> list[list[int]]:
    """The ids of each class. Those that share a name are one, under the first of them."""
    groups: dict[str, list[int]] = {}
    for id_ in (id_ for id_ in names if id_ not in ignored):
        groups.setdefault(names[id_].strip().lower(), []).append(id_)
    return sorted(groups.values())
