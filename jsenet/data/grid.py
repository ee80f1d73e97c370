"""From full-resolution points to the grid that the network sees."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jsenet import ops
from jsenet.data import tiles
from jsenet.data.fields import declared, packed, subsample
from jsenet.data.floors import find_floors
from jsenet.data.scene import CELL_VOXELS
from jsenet.data.tiles import Fields
from jsenet.settings.config import Config


class TileSettings(NamedTuple):
    """All that tiles depend on, besides their scan."""

    grid_size: float
    edge_radius: float
    num_classes: int
    full_resolution: bool = False  # The grid holds the original points, and a mesh's vertices.

    @classmethod
    def of(cls, config: Config, num_classes: int) -> "TileSettings":
        return cls(config.grid_size, config.edge_radius, num_classes, config.full_resolution)


def with_edges(fields: Fields, settings: TileSettings) -> Fields:
    """Adds `edge_classes` (N, K) and `is_edge` (N,) to `points` and their `labels`."""
    points, labels = fields["points"], fields["labels"].astype(np.int32)
    edges = ops.edge_labels(
        points, [len(points)], labels, settings.edge_radius, settings.num_classes
    )
    return {**fields, **{name: bits.numpy() for name, bits in edges._asdict().items()}}


def count(fields: Fields, num_classes: int) -> dict[str, Any]:
    """What a scene records of its full-resolution points."""
    is_edge = fields.get("is_edge", np.zeros(0, bool))
    edge_classes = fields.get("edge_classes", np.zeros((0, num_classes), bool))
    return {
        "points": len(fields["points"]),
        "edge_points": is_edge.sum(),
        "class_points": np.bincount(fields["labels"][fields["labels"] >= 0], minlength=num_classes),
        "class_edges": edge_classes[is_edge].sum(axis=0),
    }


def write_grid(
    folder: Path,
    pieces: Iterable[tuple[np.ndarray, Fields]],
    settings: TileSettings,
    floor: float | None,
    facts: dict[str, Any],
    unlabelled_points_vote: bool,
) -> None:
    """Subsamples each tile's points into `grid.h5` and `cells.h5`. `facts` is read at the end."""
    grid_size = settings.grid_size
    with tiles.writing_tiles(folder / "grid.h5", grid_size) as grid:
        z = []
        with tiles.writing_tiles(folder / "cells.h5", grid_size) as cells:
            for tile, fields in pieces:
                if settings.full_resolution:
                    fields = {name: fields[name] for name in ("points", "rows", *declared(fields))}
                else:
                    fields = subsample(fields, grid_size, unlabelled_points_vote)
                grid.append(tile, packed(fields))
                points = fields["points"]
                coarse = ops.grid_subsample(points, [len(points)], CELL_VOXELS * grid_size)
                counts = np.bincount(coarse.voxels).astype(np.int32)
                cells.append(tile, {"points": coarse.points.numpy(), "counts": counts})
                z.append(points[:, 2].copy())
        floors = find_floors(np.concatenate(z), grid_size) if floor is None else [floor]
        grid.file.attrs.update(facts, floors=floors)
