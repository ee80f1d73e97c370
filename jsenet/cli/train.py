"""Train a network, or resume a run.

Example: jsenet train --dataset my_rooms --run_dir runs/first --max_minutes 20
"""

import shlex
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from absl import flags

from jsenet.cli import options
from jsenet.runs.run import RECORD_FILE, RUNS_FOLDER, Run, require_unused
from jsenet.runs.stored import read_record
from jsenet.settings.config import Config
from jsenet.training.resuming import continued
from jsenet.utils.errors import InputError
from jsenet.variants import VARIANTS

# What gives weights their meaning. A run takes these from the one that it starts from.
_BINDING = ("width", "residual_refinement", "standardize")


def define(values: flags.FlagValues) -> None:
    options.define_dataset(values)
    options.text(values, "run_dir", "the run's folder (default: a new one under runs/)")
    options.define_settings(values)
    options.text(values, "seed", "of the weights, the crops and the augmentation (default: 0)")
    options.text(values, "max_minutes", "fit the whole schedule into this time")
    options.text(values, "init_from", "a run or an export whose weights to start from")


def _source(values: flags.FlagValues, stored: Run | None) -> str | None:
    """The folder that the first weights come from."""
    given = options.path(values.init_from)
    known = stored.record.init_from if stored else None
    if given and stored and stored.has_begun() and str(given.resolve()) != known:
        raise InputError(
            f"{stored.folder}: it started from {known or 'fresh weights'}, not {given}. "
            "Fine-tuning needs another --run_dir"
        )
    return str(given.resolve()) if given else known


def _check_inherited(config: Config, inherited: dict[str, Any], source: str | None) -> None:
    if inherited and (config.model in VARIANTS) != (inherited["model"] in VARIANTS):
        raise InputError(
            f"{source}: its {inherited['model']} shares no weights with {config.model}"
        )
    for key in inherited.keys() & _BINDING:
        if getattr(config, key) != inherited[key]:
            raise InputError(f"{source}: its {key} is {inherited[key]}, not {getattr(config, key)}")


def run(values: flags.FlagValues, positional: Sequence[str]) -> None:
    options.no_more(positional)
    folder = options.path(values.run_dir)
    stored = Run.open(folder) if folder and (folder / RECORD_FILE).exists() else None
    data, source = options.dataset(values, stored), _source(values, stored)
    begun = stored if stored and stored.has_begun() else None
    inherited = {}
    if source:
        origin = begun.config if begun else read_record(Path(source)).config
        inherited = origin.model_dump(include={"model", *_BINDING})
        if not begun:
            inherited["standardize"] = origin.standardizes
    config = options.settings(values, data, stored.config if stored else None, inherited)
    folder = folder or RUNS_FOLDER / f"{Path(data.name).name}-{datetime.now():%Y%m%d-%H%M%S}"
    if begun:
        config = continued(begun, config, data.classes)
    else:
        _check_inherited(config, inherited, source)
        data.check(config)
    if not stored:
        require_unused(folder)
    train_scans, val_scans = data.scans("train", config), data.scans("val", config)
    if config.train_on_val:
        train_scans, val_scans = train_scans + val_scans, []
    if not train_scans:
        raise InputError(f"{data.data_dir or data.name}: there is nothing to train on")

    from jsenet.training.cluster import Cluster
    from jsenet.training.launch import launch

    cluster, cache_dir = Cluster(), options.cache_dir(values)
    if cluster.size > 1 and not values.run_dir:
        raise InputError("several workers need a --run_dir that they all can read")
    with cluster.joined():
        scans = train_scans, val_scans
        trainer = launch(folder, config, data, scans, cache_dir, stored, source, cluster)
    if config.max_minutes:
        lengths = trainer.config.model_dump(include={"steps", "refine_steps"}).items()
        same = " ".join(f"--set {key}={value}" for key, value in lengths if value)
        print(f"To repeat this run, give {same} in place of --max_minutes")
    command = shlex.join(["jsenet", "test", "--run_dir", str(folder)])
    print(f"Trained for {trainer.step} steps. To score it: {command}")
