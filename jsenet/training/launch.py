"""From a dataset and settings to a trained run."""

import contextlib
import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from jsenet import ops
from jsenet.data.croppers import cropper_of
from jsenet.data.feature_scales import require_alike, require_as_trained
from jsenet.data.prepare import TileSettings, prepare
from jsenet.data.scene import Scene
from jsenet.data.sources import Dataset, Scan
from jsenet.io.records import plain_name
from jsenet.report.dataset import label_notes
from jsenet.runs.run import Run, RunRecord, require_unused, writing
from jsenet.runs.stored import read_model
from jsenet.settings.config import Config
from jsenet.training.cluster import Cluster
from jsenet.training.pacing import Clock
from jsenet.training.trainer import Trainer
from jsenet.utils.errors import InputError
from jsenet.utils.shards import Shard

_log = logging.getLogger(__name__)


def _labelled(scenes: Sequence[Scene], data: Dataset) -> list[Scene]:
    """The scenes that there is something to learn from."""
    kept = [scene for scene in scenes if scene.class_points.any()]
    if not kept:
        raise InputError(f"{data.name}: no training point has a class")
    if empty := [scene.name for scene in scenes if scene not in kept]:
        _log.warning("Not training on %s, where no point has a class", ", ".join(empty))
    counts = zip(data.classes.names, np.sum([s.class_points for s in kept], axis=0), strict=True)
    if absent := [name for name, count in counts if not count]:
        _log.warning("No training point is of these classes: %s", ", ".join(absent))
    return kept


def _new_record(scenes: Sequence[Scene], config: Config, data: Dataset) -> RunRecord:
    cropper = cropper_of(scenes, config)
    limits, budget = cropper.calibrate()
    limited = f"; neighbour limits {list(limits)}" if limits else ""
    _log.info("Up to %d points in a batch%s", budget, limited)
    fields = {plain_name(field) for field in data.label_fields("train") if field}
    return RunRecord(
        config=config,
        classes=data.classes,
        neighbor_limits=limits,
        point_budget=budget,
        learnt_classification="classification" in fields,
    )


def _with_epoch_length(record: RunRecord, scenes: Sequence[Scene], replicas: int) -> RunRecord:
    config = record.config
    if config.steps_per_epoch or not record.point_budget:
        return record
    steps = max(1, cropper_of(scenes, config).batches_per_pass(record.point_budget) // replicas)
    return record.model_copy(update={"config": config.updated({"steps_per_epoch": steps})})


def launch(
    folder: Path,
    config: Config,
    data: Dataset,
    scans: tuple[Sequence[Scan], Sequence[Scan]],
    cache_dir: Path,
    stored: Run | None,
    init_from: str | None,
    cluster: Cluster,
) -> Trainer:
    """Trains on the first `scans` and validates on the second, into a new or the `stored` run."""
    ops.backend()
    settings = TileSettings.of(config, len(data.classes))
    if cluster.size > 1:  # Each worker prepares a share first, and then finds the rest done.
        prepare(Shard(cluster.rank, cluster.size).of([*scans[0], *scans[1]]), settings, cache_dir)
    scenes, val_scenes = (prepare(own, settings, cache_dir) for own in scans)
    require_alike([*scenes, *val_scenes], config.extra_features)
    if init_from and config.extra_features and not (stored and stored.has_begun()):
        trained = read_model(Path(init_from)).feature_scales()
        require_as_trained(scenes, config.extra_features, trained)
    for note in label_notes(data, ["train"]):
        _log.info("%s", note)
    scenes, clock = _labelled(scenes, data), Clock()

    record = stored.record if stored and stored.has_begun() else _new_record(scenes, config, data)
    record = record.model_copy(
        update={"config": config, "init_from": init_from, **data.reference()}
    )
    run = Run(folder, _with_epoch_length(record, scenes, cluster.replicas))
    agreed = run.record.model_dump(mode="json", exclude={"dataset", "data_dir", "init_from"})
    cluster.require_same(agreed, f"{folder}: the workers have different settings or data")
    if cluster.replicas > 1:
        _log.info("Each step learns from %d batches, one on each device", cluster.replicas)

    with writing(folder) if cluster.is_chief else contextlib.nullcontext():
        if cluster.is_chief:
            if not stored:
                require_unused(folder)
            run.save()
        trainer = Trainer(run, scenes, val_scenes, cluster, clock)
        print(
            f"Resuming at step {trainer.step}" if stored else f"Training into {folder}", flush=True
        )
        trainer.train()
    return trainer
