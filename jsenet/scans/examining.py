"""Looks at a sample of a file's points for what the file does not say."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from jsenet import ops
from jsenet.io.surface import sample_patches
from jsenet.io.units import name_of
from jsenet.scans import scale
from jsenet.scans.file import GIVE_UNITS, FileSource
from jsenet.scans.orientation import up
from jsenet.scans.orientation.rooms import Directions
from jsenet.utils.errors import InputError

_MOST_POINTS = 1_000_000
_MESH_SAMPLES = 400_000
_REACH = 1e6  # metres from the middle, beyond which a point is a stray


class Sample(NamedTuple):
    """Points from all over a file."""

    points: np.ndarray  # (N, 3) float32, metres from the `middle`
    colors: np.ndarray  # (N, 3) uint8
    middle: np.ndarray  # (3,) float64, metres


class Examined(NamedTuple):
    directions: Directions  # the candidates for up
    sample: Sample | None  # It is there if they are several.


def sample_of(source: FileSource) -> Sample:
    if on_faces := sample_patches(source.patches, _MESH_SAMPLES):
        pieces = [(samples.points, samples.colors) for samples in on_faces]
    else:
        # At random, since the order of a file has the period of its scanner.
        share, rng, pieces = _MOST_POINTS / max(source.file.count, 1), np.random.default_rng(0), []
        for cloud in source.clouds():
            kept = np.isfinite(cloud.points).all(axis=1) & (rng.random(len(cloud.points)) < share)
            colors = np.zeros((kept.sum(), 3), "u1") if cloud.colors is None else cloud.colors[kept]
            pieces.append((cloud.points[kept], colors))
    points, colors = map(np.concatenate, zip(*pieces, strict=True))
    sparse = points[:: len(points) // 1000 + 1] if len(points) else np.zeros((1, 3))
    middle = np.percentile(sparse, 50, axis=0, method="lower")
    is_near = (np.abs(points - middle) < _REACH).all(axis=1)
    return Sample((points - middle)[is_near].astype(np.float32), colors[is_near], middle)


@ops.on_cpu()
def examine(source: FileSource, is_landscape: bool, advice: str | None = GIVE_UNITS) -> Examined:
    """Which way may be up.

    Raises:
        InputError: with the `advice`, if there is any and unstated units cannot be metres.
    """
    file, found = source.file, Directions(tf.eye(3)[None], tf.zeros(1))
    is_placed = source.up or (file.metadata.crs and not file.metadata.crs.is_engineering)
    doubts_units = advice and not source.units and not file.states_units
    if (is_placed and not doubts_units) or not len((sample := sample_of(source)).points):
        return Examined(found, None)
    if not is_placed and not up.is_on_a_map(sample.middle):
        found = up.candidates(tf.constant(sample.points), is_landscape)
    if doubts_units:
        # After `@`, NumPy's threads would spin on cores that the network needs.
        upright = np.einsum("ni,ij->nj", sample.points, up.best(found))
        count = max(file.count, len(sample.points))
        is_airborne = is_landscape and source.has_returns  # A village can look like furniture.
        if not is_airborne and (unit := scale.unit_of_rooms(sample.points, is_landscape)):
            raise InputError(f"{file.path}: it looks like rooms in {unit}, not metres. {advice}")
        if scale.is_too_large(upright, count):
            raise InputError(f"{file.path}: it is too sparse or too tall for metres. {advice}")
    return Examined(found, sample)


def summary(source: FileSource) -> str:
    """The units and the direction up in which a file is read."""
    flat, upright = map(name_of, source.metadata.units or (1, 1))
    units = flat if flat == upright else f"{flat}, z in {upright}"
    stated = source.units or source.file.states_units
    direction = up.describe(source.frame[:, 2] / np.linalg.norm(source.frame[:, 2]))
    return f"{'in' if stated else 'taken to be in'} {units}, with {direction}"
