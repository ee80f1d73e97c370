"""Train a network, or resume a run.

Example: jsenet train --dataset demo --run_dir runs/first --set width=16 --set epochs=10
"""

import dataclasses
import logging
import shlex
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from absl import flags

from jsenet.cli import options
from jsenet.config import Config
from jsenet.data.sources import Dataset
from jsenet.errors import InputError
from jsenet.run import RECORD_FILE, RUNS_FOLDER, Run, RunRecord, require_unused, writing

_log = logging.getLogger(__name__)

_FREE_SETTINGS = {"checkpoint_steps", "validation_batches", "votes"}  # They change no weight.


def define(values: flags.FlagValues) -> None:
    options.define_dataset(values)
    options.text(values, "run_dir", "the run's folder (default: a new one under runs/)")
    options.text(values, "model", "jsenet (default), or an ablation such as segmentation or edges")
    options.define_settings(values)
    options.text(values, "seed", "of the weights, the spheres and the augmentation (default: 0)")


def _check_resumable(run: Run, config: Config, data: Dataset) -> None:
    """A run may train for longer. Anything else would make it another run."""
    if run.record.point_budget is None:
        raise InputError(f"{run.folder}: an imported run cannot be resumed")
    if data.classes != run.record.classes:
        raise InputError(f"{run.folder}: it was trained on other classes than {data.name} has")
    step = max(run.checkpoint_steps(), default=0)
    growing = {"refine_epochs"} | ({"epochs"} if step <= run.config.stages[0].end else set())
    old = run.config.model_dump()
    differences = [
        f"{key} is {old[key]}, not {value}"
        for key, value in config.model_dump(exclude=_FREE_SETTINGS).items()
        if value != old[key] and not (key in growing and value > old[key])
    ]
    if differences:
        raise InputError(
            f"{run.folder}: its {'; '.join(differences)}. Other settings need another --run_dir"
        )


def run(values: flags.FlagValues, positional: Sequence[str]) -> None:
    options.no_more(positional)
    folder = options.path(values.run_dir)
    stored = Run.open(folder) if folder and (folder / RECORD_FILE).exists() else None
    data = options.dataset(values, stored)
    config = options.settings(values, data, stored.config if stored else None)
    folder = folder or RUNS_FOLDER / f"{Path(data.name).name}-{datetime.now():%Y%m%d-%H%M%S}"
    if stored:
        _check_resumable(stored, config, data)
    else:
        require_unused(folder)
    train_scans, val_scans = data.scans("train", config), data.scans("val", config)
    if config.train_on_val:
        train_scans, val_scans = train_scans + val_scans, []
    if not train_scans:
        raise InputError(f"{data.data_dir or data.name}: there is nothing to train on")

    from jsenet import ops
    from jsenet.data.calibration import calibrate
    from jsenet.data.prepare import TileSettings, prepare
    from jsenet.training.trainer import Trainer

    ops.backend()
    settings, cache_dir = TileSettings.of(config, len(data.classes)), options.cache_dir(values)
    scenes = prepare(train_scans, settings, cache_dir)
    if not any(scene.class_points.any() for scene in scenes):
        raise InputError(f"{data.name}: no training point has a class")
    val_scenes = prepare(val_scans, settings, cache_dir)

    known = {"config": config, **data.reference()}
    if stored:
        current = dataclasses.replace(stored, record=stored.record.model_copy(update=known))
    else:
        limits, budget = calibrate(scenes, config)
        _log.info("Neighbour limits %s; up to %d points in a batch", list(limits), budget)
        record = RunRecord(
            classes=data.classes, neighbor_limits=limits, point_budget=budget, **known
        )
        current = Run(folder, record)
    with writing(folder):
        if not stored:
            require_unused(folder)
        current.save()
        trainer = Trainer(current, scenes, val_scenes)
        print(
            f"Resuming at step {trainer.step}" if stored else f"Training into {folder}", flush=True
        )
        trainer.train()
    command = shlex.join(["jsenet", "test", "--run_dir", str(folder)])
    print(f"Trained for {trainer.step} steps. To score it: {command}")
