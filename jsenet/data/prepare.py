"""Turns scans into scenes in the cache.

Each part is read once and stored in tiles. Edge labels and the grid are then made tile by tile,
with a margin from the tiles around. Every file appears whole, so an interrupted run carries on.
"""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from jsenet import files, ops
from jsenet.classes import UNLABELLED
from jsenet.config import Config
from jsenet.data import tiles
from jsenet.data.scene import CELL_VOXELS, Parts, Scene, part_path
from jsenet.data.sources import Cloud, Scan
from jsenet.data.tiles import Fields, Tiles
from jsenet.errors import InputError
from jsenet.progress import progress

_log = logging.getLogger(__name__)

# Origins are multiples of this many voxels, 100 m at the paper's grid. So a scan that lies near
# zero keeps its coordinates as they are.
_ORIGIN_VOXELS = 2500
# Beyond this many voxels from the origin, float32 is coarser than a thirtieth of a voxel.
_MOST_VOXELS = 2**18


class TileSettings(NamedTuple):
    """All that tiles depend on, besides their scan."""

    grid_size: float
    edge_radius: float
    num_classes: int

    @classmethod
    def of(cls, config: Config, num_classes: int) -> "TileSettings":
        return cls(config.grid_size, config.edge_radius, num_classes)


def prepare(scans: Sequence[Scan], settings: TileSettings, cache_dir: Path) -> list[Scene]:
    """The scenes of these scans. Those that the cache lacks are built."""
    folders = [_folder(scan, settings, cache_dir) for scan in scans]
    pairs = list(zip(scans, folders, strict=True))
    if missing := [(scan, folder) for scan, folder in pairs if not (folder / "grid.h5").exists()]:
        ops.backend()
        total = sum(len(scan.parts) for scan, _ in missing)
        with progress(None, "Preparing", total=total) as bar:
            for scan, folder in missing:
                with files.building(folder):
                    if not (folder / "grid.h5").exists():
                        _build(scan, settings, folder, bar)
    return [Scene(scan.name, folder) for scan, folder in pairs]


def _folder(scan: Scan, settings: TileSettings, cache_dir: Path) -> Path:
    key = files.fingerprint([tiles.VERSION, settings, scan.recipe, scan.floor], scan.sources)
    return cache_dir / "tiles" / f"{scan.name[:100]}-{key}"


def _build(scan: Scan, settings: TileSettings, folder: Path, bar: tqdm) -> None:
    parts, origin = Parts(), None
    for number, read in enumerate(scan.parts):
        path = part_path(folder, number)
        if not path.exists():
            _write_part(path, read(), origin, settings.grid_size, scan)
        parts.append(Tiles(path))
        if len(parts[-1]):
            origin = parts[-1].attributes["origin"]
        bar.update(0.5)
    if origin is None:
        raise InputError(f"{scan.title}: there are no points in it")

    occupied = np.unique(np.concatenate([part.tiles for part in parts]), axis=0)
    pieces, done = [], bar.n
    totals: Fields = {}
    for number, tile in enumerate(occupied):
        piece, counts = _subsample_tile(parts, tile, settings)
        pieces.append(piece)
        totals = {name: totals.get(name, 0) + count for name, count in counts.items()}
        bar.update(done + 0.5 * len(parts) * ((number + 1) / len(occupied)) - bar.n)
    grid = tiles.concatenate(pieces)

    cells = ops.grid_subsample(
        grid["points"], [len(grid["points"])], CELL_VOXELS * settings.grid_size
    )
    coarse = {"points": cells.points.numpy(), "counts": np.bincount(cells.voxels).astype(np.int32)}
    tiles.write_tiles(folder / "cells.h5", coarse, settings.grid_size)
    # The lowest hundredth is floor in any building, and is deaf to stray points below it.
    floor = np.percentile(grid["points"][:, 2], 1) if scan.floor is None else scan.floor - origin[2]
    facts = {"origin": origin, "floor": floor, "parts": len(parts), **totals}
    tiles.write_tiles(folder / "grid.h5", grid, settings.grid_size, **facts)


def _write_part(
    path: Path, cloud: Cloud, origin: np.ndarray | None, grid_size: float, scan: Scan
) -> None:
    count = len(cloud.points)
    finite = np.isfinite(cloud.points).all(axis=1)
    if not finite.all():
        _log.warning("%s: %d points are not finite and get no label", scan.title, (~finite).sum())
    if origin is None:
        sample = cloud.points[finite][:: count // 1000 + 1] if finite.any() else np.zeros((1, 3))
        step = _ORIGIN_VOXELS * grid_size
        origin = np.round(np.median(sample, axis=0) / step) * step
    local = cloud.points - origin
    if (np.abs(local).max(axis=1, initial=0)[finite] > _MOST_VOXELS * grid_size).any():
        raise InputError(
            f"{scan.title}: it has points more than {_MOST_VOXELS * grid_size:,.0f} m from its "
            "middle. Remove stray points, check that it is in metres, or raise grid_size"
        )
    fields = {
        "points": local.astype(np.float32),
        "colors": np.zeros((count, 3), np.uint8) if cloud.colors is None else cloud.colors,
        "labels": np.full(count, UNLABELLED) if cloud.labels is None else cloud.labels,
        "rows": np.arange(count, dtype=np.int32),
    }
    fields["labels"] = fields["labels"].astype(np.int16)
    fields = fields if finite.all() else tiles.select(fields, finite)
    tiles.write_tiles(path, fields, grid_size, origin=origin, rows=count)


def _subsample_tile(
    parts: Parts, tile: np.ndarray, settings: TileSettings
) -> tuple[Fields, Fields]:
    """One tile of the grid, and what there is to count in it at full resolution."""
    near = parts.around(tile, settings.edge_radius, ["colors", "labels"])
    near["labels"] = near["labels"].astype(np.int32)
    edges = ops.edge_labels(
        near["points"],
        [len(near["points"])],
        near["labels"],
        settings.edge_radius,
        settings.num_classes,
    )
    near.update(edge_classes=edges.edge_classes.numpy(), is_edge=edges.is_edge.numpy())
    own = tiles.select(near, near["inside"])
    grid = ops.grid_subsample(own["points"], [len(own["points"])], settings.grid_size)
    piece = {
        "points": grid.points.numpy(),
        "colors": ops.voxel_mean(own["colors"], grid).numpy().round().astype(np.uint8),
        "labels": ops.voxel_majority(own["labels"], grid).numpy().astype(np.int16),
        "edge_classes": np.packbits(ops.voxel_mean(own["edge_classes"], grid) > 0.5, axis=1),
        "is_edge": ops.voxel_mean(own["is_edge"], grid).numpy() > 0.5,
    }
    labelled = own["labels"][own["labels"] >= 0]
    return piece, {
        "points": np.array(len(own["points"])),
        "edge_points": own["is_edge"].sum(),
        "class_points": np.bincount(labelled, minlength=settings.num_classes),
        "class_edges": own["edge_classes"][own["is_edge"]].sum(axis=0),
    }
