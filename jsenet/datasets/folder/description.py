"""A folder's `dataset.toml`."""

from typing import Any, Literal

from pydantic import PositiveFloat, field_validator

from jsenet.scans.file import UNITS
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
