"""Turn a results folder of the original JSENet into a run.

FOLDER holds parameters.txt and snapshots/. The original does not save its neighbour limits: give
them, or a dataset to calibrate them on. Otherwise they are 26,31,34,33,30.

Example: jsenet import results/Log_S3DIS --run_dir runs/published --dataset S3DIS
"""

import re
from collections.abc import Sequence
from pathlib import Path

from absl import flags

from jsenet.cli import options
from jsenet.data.sources import SPLITS
from jsenet.runs.run import Run, RunRecord, require_unused, writing
from jsenet.utils.errors import InputError

# Those of the reference cases. Dense indoor scans calibrate to about these.
_DEFAULT_LIMITS = (26, 31, 34, 33, 30)


def define(values: flags.FlagValues) -> None:
    options.text(values, "run_dir", "the new run's folder", required=True)
    options.text(values, "neighbor_limits", "a,b,c,d,e: one for each level")
    options.define_dataset(values)


def _parse_limits(text: str) -> tuple[int, ...]:
    words = re.split(r"[,;\s]+", text.strip("[]() "))
    if len(words) != 5 or not all(w.isdecimal() and 0 < int(w) <= 1000 for w in words):
        raise InputError(f"--neighbor_limits takes five numbers from 1 to 1000, not '{text}'")
    return tuple(map(int, words))


def run(values: flags.FlagValues, positional: Sequence[str]) -> None:
    if not positional:
        raise InputError("name the folder to import (see jsenet import --help)")
    options.no_more(positional[1:])
    folder = Path(values.run_dir).expanduser()
    require_unused(folder)
    limits = _parse_limits(values.neighbor_limits) if values.neighbor_limits else None
    data = options.dataset(values) if values.dataset else None

    from jsenet.data.croppers import cropper_of
    from jsenet.data.prepare import TileSettings, prepare
    from jsenet.runs import checkpoints
    from jsenet.training.importer import OriginalResults

    original = OriginalResults(Path(positional[0]))
    config = original.config()
    if data and "edge_radius" in data.settings:
        config = config.updated({"edge_radius": data.settings["edge_radius"]})
    source = "given" if limits else "default"
    if data and not limits:
        scans = next(filter(None, (data.scans(split, config) for split in SPLITS)), [])
        if not scans:
            raise InputError(f"{data.data_dir}: there are no scenes to calibrate on")
        scenes = prepare(
            scans, TileSettings.of(config, len(data.classes)), options.cache_dir(values)
        )
        limits, source = cropper_of(scenes, config).calibrate().neighbor_limits, "calibrated"
    record = RunRecord(
        config=config,
        classes=original.classes(data.classes if data else None),
        neighbor_limits=limits or _DEFAULT_LIMITS,
        **(data.reference() if data else {}),
    )
    imported = Run(folder, record)
    checkpoint = original.checkpoint(imported)
    with writing(folder):
        require_unused(folder)
        checkpoints.save(imported, checkpoint)
        imported.save()
    shown = ",".join(map(str, record.neighbor_limits))
    print(f"Imported {original.snapshot} into {folder}, with the {source} neighbour limits {shown}")
