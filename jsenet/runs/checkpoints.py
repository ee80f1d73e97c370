"""Checkpoints: named arrays in one HDF5 file. docs/formats.md describes it."""

import logging
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import h5py

from jsenet.runs.run import Run
from jsenet.utils import hdf5
from jsenet.utils.errors import InputError
from jsenet.utils.schema import check_version
from jsenet.utils.variables import Arrays

_log = logging.getLogger(__name__)

VERSION = 1
CHOICES = ("last", "best")
_KEPT = 2


@dataclass(frozen=True)
class Checkpoint:
    step: int
    stage: str  # the name of the stage that made this step
    weights: Arrays
    optimizer: Arrays = field(default_factory=dict)
    sampler: Arrays = field(default_factory=dict)
    seconds: float = 0.0  # of training so far
    replicas: int = 1  # the batches in each step
    score: float = 0.0  # in validation, of the best checkpoint


_GROUPS = ("weights", "optimizer", "sampler")
_FIGURES = ("seconds", "replicas", "score")
_DAMAGE = (OSError, KeyError, RuntimeError)


def _write(path: Path, checkpoint: Checkpoint) -> None:
    with hdf5.writing(path, VERSION) as file:
        file.attrs.update({n: getattr(checkpoint, n) for n in ("step", "stage", *_FIGURES)})
        for group in _GROUPS:
            arrays = file.create_group(group)
            for name, array in getattr(checkpoint, group).items():
                arrays.create_dataset(name, data=array, fletcher32=array.ndim > 0)


def save_best(run: Run, checkpoint: Checkpoint, score: float) -> None:
    _write(run.best_path, replace(checkpoint, optimizer={}, sampler={}, score=score))


def save(run: Run, checkpoint: Checkpoint) -> None:
    """Adds a checkpoint to the run, and then removes all but the newest two."""
    _write(run.checkpoint_path(checkpoint.step), checkpoint)
    for step in [step for step in run.checkpoint_steps() if step <= checkpoint.step][:-_KEPT]:
        run.checkpoint_path(step).unlink()


def read(path: Path, groups: tuple[str, ...] = _GROUPS) -> Checkpoint:
    def arrays_in(group: h5py.Group) -> Arrays:
        items: dict[str, Any] = {}
        group.visititems(items.__setitem__)
        return {name: item[...] for name, item in items.items() if isinstance(item, h5py.Dataset)}

    with hdf5.reading(path) as file:
        check_version(path, int(file.attrs["version"]), VERSION)
        arrays: dict[str, Any] = {
            "weights": {},
            **{group: arrays_in(file[group]) for group in groups},
        }
        figures = {name: file.attrs[name].item() for name in _FIGURES if name in file.attrs}
        return Checkpoint(int(file.attrs["step"]), str(file.attrs["stage"]), **arrays, **figures)


def best(run: Run, groups: tuple[str, ...] = ("weights",)) -> Checkpoint:
    """The weights that did best in validation."""
    if not run.best_path.exists():
        raise InputError(f"{run.folder}: it has no best checkpoint, as it was never validated")
    try:
        return read(run.best_path, groups)
    except _DAMAGE as error:
        raise InputError(f"{run.best_path}: damaged ({error})") from None


def latest(run: Run, groups: tuple[str, ...] = _GROUPS) -> Checkpoint | None:
    """The newest checkpoint that is whole, or None if the run has made none yet."""
    steps = run.checkpoint_steps()
    for step in reversed(steps):
        path = run.checkpoint_path(step)
        try:
            return read(path, groups)
        except _DAMAGE as error:
            if step == steps[0]:
                raise InputError(
                    f"{path}: damaged, and there is no earlier one ({error})"
                ) from None
            _log.warning("%s is damaged; using the checkpoint before it", path)
    return None
