"""Turns scenes with few labels into fully labelled ones, which are then learnt as any others."""

import hashlib
import itertools
import logging
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from jsenet.data.classes import UNLABELLED, are_few_labels
from jsenet.data.fields import declared
from jsenet.data.prepare import TileSettings, prepare
from jsenet.data.randomness import Purpose, generator
from jsenet.data.scene import Scene
from jsenet.data.sources import Cloud, Dataset, Scan
from jsenet.data.spheres.windows import Window, Windows
from jsenet.data.spreading.regression import Piece, spread
from jsenet.data.spreading.surface import Surface
from jsenet.data.tiles import Fields
from jsenet.inference.model import Model
from jsenet.settings.config import Config
from jsenet.utils import cache
from jsenet.utils.progress import delayed_progress

_log = logging.getLogger(__name__)

# Grid points. Boxes without a label are taken only to fill up the first, and a group of boxes is
# in memory together.
_ENOUGH_POINTS, _GROUP_POINTS = 400_000, 1_000_000


class _Box(NamedTuple):
    """A scene, or a part of a large one."""

    cover: Windows
    views: list[Window]

    def read(self) -> Fields:
        return self.cover.scenes[0].grid.read_box(self.cover.field_names, *self.reach)

    @property
    def reach(self) -> np.ndarray:
        return self.cover.reach(self.views[0])


def _is_sparse(scene: Scene) -> bool:
    return are_few_labels(scene.class_points.sum(), scene.points, scene.ignored_points)


def _boxes(scenes: Sequence[Scene], config: Config) -> list[_Box]:
    labelled: list[_Box] = []
    others: list[_Box] = []
    for scene in scenes:
        cover, cells = Windows([scene], config, training=False), scene.cells()
        marked = cells["points"][cells["labels"] >= 0]
        by_box: dict[bytes, list[Window]] = {}
        for view in cover.cover(1):
            by_box.setdefault(view.box.tobytes(), []).append(view)
        for views in by_box.values():
            low, high = views[0].box
            has_labels = ((low <= marked) & (marked <= high)).all(axis=1).any()
            (labelled if has_labels else others).append(_Box(cover, views))
    sizes = np.cumsum([box.views[0].size for box in labelled + others])
    return (labelled + others)[: max(len(labelled), int(sizes.searchsorted(_ENOUGH_POINTS)))]


def _groups(boxes: Sequence[_Box]) -> Iterator[list[_Box]]:
    numbers = np.cumsum([box.views[0].size for box in boxes]) // _GROUP_POINTS
    return (list(itertools.compress(boxes, numbers == n)) for n in np.unique(numbers))


def _opinion(model: Model, box: _Box, rng: np.random.Generator) -> Fields:
    """What the model says of a box. A feature that the box lacks is black, or unknown."""
    config, outputs = box.cover.config, []
    for view in box.views:
        batch = box.cover.batch([view], rng)
        columns = dict(zip(config.feature_names, batch["features"].T, strict=True))
        missing = np.zeros(len(batch["points"]))
        features = [
            columns.get(name, missing * np.nan if name.startswith("field") else missing)
            for name in model.config.feature_names
        ]
        points = batch["points"] * max(1, model.config.grid_size / config.grid_size)
        outputs.append(model.forward(points, np.transpose(features), batch["lengths"]))
    return {name: np.mean([view[name] for view in outputs], axis=0) for name in outputs[0]}


def _piece(fields: Fields, data: Dataset, config: Config, model: Model | None) -> Piece:
    """Its prior has a column for each class, and a last one for all that are to be ignored."""
    prior = np.zeros((len(fields["points"]), len(data.classes) + 1), np.float32)
    if model and "class_probabilities" in fields:
        probabilities = fields["class_probabilities"]
        for k, in_model in enumerate(model.classes.indices_of(data.classes)):
            if in_model is not None:
                prior[:, k] = probabilities[:, in_model]
        ignored = {name.strip().lower() for name in data.ignored_names()}
        is_ignored = [name.lower() in ignored for name in model.classes.names]
        prior[:, -1] = probabilities[:, is_ignored].sum(axis=1)
    surface = Surface(fields, config.grid_size, config.is_for_landscapes)
    return Piece(surface, fields["labels"], prior)


def _scan(box: _Box, fields: Fields, labels: np.ndarray) -> Scan:
    """A box with its spread `labels`, less those of the points that are to be ignored."""
    is_ignored = labels == box.cover.num_classes
    is_ignored |= fields.get("is_ignored", False) & (fields["labels"] < 0)
    labels = np.where(is_ignored, UNLABELLED, labels)
    scene, replaced = box.cover.scenes[0], ("colors", "labels", "edge_classes", "is_edge")
    others = {name: fields[name] for name in declared(fields) if name not in replaced}
    cloud = Cloud(fields["points"].astype(np.float64), fields["colors"], labels, fields=others)
    recipe = [scene.folder.name, box.reach.tolist(), hashlib.sha256(labels.data).hexdigest()]
    return Scan(scene.name, [lambda: cloud], [], recipe, floor=0)


def with_spread_labels(
    scenes: Sequence[Scene],
    data: Dataset,
    config: Config,
    first_model: Callable[[], Model | None],
) -> list[Scene]:
    """The `scenes`, with the sparse ones replaced. `first_model` gives the run's start."""
    full = [scene for scene in scenes if not _is_sparse(scene)]
    # Beside labelled scenes, one without any label has merely been forgotten.
    full += [scene for scene in scenes if full and not scene.class_points.any()]
    sparse = [scene for scene in scenes if scene not in full]
    if not (config.spread_labels and (count := sum(s.class_points.sum() for s in sparse))):
        return list(scenes)
    model = first_model()
    model = model if model and model.takes_windows else None
    _log.info("Spreading %d labels%s", count, f" over what {model.folder} says" if model else "")
    rng = generator(config.seed, Purpose.SPREADING)
    # The grid's points stand for the scan's, and have to reach each other.
    radius = max(config.edge_radius, 1.1 * config.grid_size)
    settings = TileSettings.of(config, len(data.classes))._replace(edge_radius=radius)
    scratch = cache.lease_scratch()  # They are soon made again, and differ after any edit.
    for boxes in _groups(_boxes(sparse, config)):
        read = [
            box.read() | (_opinion(model, box, rng) if model else {})
            for box in delayed_progress(boxes, "Spreading")
        ]
        pieces = [_piece(fields, data, config, model) for fields in read]
        if any((piece.labels >= 0).any() for piece in pieces):
            scans = list(map(_scan, boxes, read, spread(pieces, rng)))
            for scene in prepare(scans, settings, scratch.folder):
                scene.leases.append(scratch)
                full.append(scene)
    return full
