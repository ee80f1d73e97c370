"""From full-resolution points to the grid that the network sees."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from jsenet import ops
from jsenet.data import tiles
from jsenet.data.classes import UNLABELLED
from jsenet.data.floors import find_floors
from jsenet.data.scene import CELL_VOXELS
from jsenet.data.tiles import Fields
from jsenet.ops.geometry import Subsampled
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


def mean_of_known(values: tf.Tensor, grid: Subsampled) -> tf.Tensor:
    """Each voxel's mean of the finite `values` (N, E), and NaN where it has none."""
    known = tf.math.is_finite(values)
    return ops.voxel_mean(tf.where(known, values, 0), grid) / ops.voxel_mean(known, grid)


def subsample(fields: Fields, size: float, unlabelled_points_vote: bool = True) -> Fields:
    """The barycentres, with mean `colors` and `extras`, and majority `labels` and edge bits."""
    grid = ops.grid_subsample(fields["points"], [len(fields["points"])], size)
    voxels, voters = grid.voxels.numpy(), fields["labels"] != UNLABELLED
    # In a voxel without any label, all points vote, and it stays unlabelled.
    voters |= unlabelled_points_vote | (np.bincount(voxels, voters) == 0)[voxels]
    labels = ops.voxel_majority(fields["labels"][voters], grid._replace(voxels=voxels[voters]))
    result = {
        "points": grid.points.numpy(),
        "colors": ops.voxel_mean(fields["colors"], grid).numpy().round().astype(np.uint8),
        "labels": labels.numpy().astype(np.int16),
    }
    if "extras" in fields:
        result["extras"] = mean_of_known(fields["extras"], grid).numpy()
    if "is_edge" in fields:
        # Few points are edges, so only those are counted.
        rows = np.flatnonzero(fields["is_edge"])
        bits = np.column_stack([fields["edge_classes"][rows], np.ones(len(rows), bool)])
        votes = np.zeros((len(result["points"]), bits.shape[1]), np.int32)
        edge, column = np.nonzero(bits)
        np.add.at(votes, (voxels[rows][edge], column), 2)
        majority = votes > np.bincount(voxels[voters])[:, None]
        result.update(edge_classes=np.packbits(majority[:, :-1], axis=1), is_edge=majority[:, -1])
    return result


def _as_they_are(fields: Fields, *_: Any) -> Fields:
    kept = fields.keys() & {"points", "colors", "labels", "extras", "rows", "is_edge"}
    edge_classes = np.packbits(fields["edge_classes"], axis=1)
    return {name: fields[name] for name in kept} | {"edge_classes": edge_classes}


def count(fields: Fields, num_classes: int) -> dict[str, Any]:
    """What a scene records of its full-resolution points."""
    return {
        "points": len(fields["points"]),
        "edge_points": fields["is_edge"].sum(),
        "class_points": np.bincount(fields["labels"][fields["labels"] >= 0], minlength=num_classes),
        "class_edges": fields["edge_classes"][fields["is_edge"]].sum(axis=0),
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
    grid_size, thin = settings.grid_size, _as_they_are if settings.full_resolution else subsample
    with tiles.writing_tiles(folder / "grid.h5", grid_size) as grid:
        z = []
        with tiles.writing_tiles(folder / "cells.h5", grid_size) as cells:
            for tile, fields in pieces:
                grid.append(tile, own := thin(fields, grid_size, unlabelled_points_vote))
                points = own["points"]
                coarse = ops.grid_subsample(points, [len(points)], CELL_VOXELS * grid_size)
                counts = np.bincount(coarse.voxels).astype(np.int32)
                cells.append(tile, {"points": coarse.points.numpy(), "counts": counts})
                z.append(points[:, 2].copy())
        floors = find_floors(np.concatenate(z), grid_size) if floor is None else [floor]
        grid.file.attrs.update(facts, floors=floors)
