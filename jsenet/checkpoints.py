"""Checkpoints: named arrays in one HDF5 file. docs/formats.md describes it."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from jsenet import hdf5
from jsenet.errors import InputError
from jsenet.run import Run
from jsenet.schema import check_version

_log = logging.getLogger(__name__)

VERSION = 1
_KEPT = 2

Arrays = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Checkpoint:
    step: int
    stage: str  # the name of the stage that made this step
    weights: Arrays
    optimizer: Arrays = field(default_factory=dict)
    sampler: Arrays = field(default_factory=dict)


_GROUPS = ("weights", "optimizer", "sampler")


def values_of(variables: Mapping[str, Any]) -> Arrays:
    return {name: np.asarray(variable.numpy()) for name, variable in variables.items()}


def assign(variables: Mapping[str, Any], arrays: Arrays, origin: Path) -> None:
    """Gives every variable the array of its name."""
    for name, variable in variables.items():
        if name not in arrays or arrays[name].shape != tuple(variable.shape):
            raise InputError(f"{origin}: it has no '{name}' of shape {tuple(variable.shape)}")
        variable.assign(arrays[name])


def save(run: Run, checkpoint: Checkpoint) -> None:
    """Adds a checkpoint to the run, and then removes all but the newest two."""
    with hdf5.writing(run.checkpoint_path(checkpoint.step), VERSION) as file:
        file.attrs.update(step=checkpoint.step, stage=checkpoint.stage)
        for group in _GROUPS:
            arrays = file.create_group(group)
            for name, array in getattr(checkpoint, group).items():
                arrays.create_dataset(name, data=array, fletcher32=array.ndim > 0)
    for step in [step for step in run.checkpoint_steps() if step <= checkpoint.step][:-_KEPT]:
        run.checkpoint_path(step).unlink()


def read(path: Path, groups: tuple[str, ...] = _GROUPS) -> Checkpoint:
    def arrays_in(group: h5py.Group) -> Arrays:
        items: dict[str, Any] = {}
        group.visititems(items.__setitem__)
        return {name: item[...] for name, item in items.items() if isinstance(item, h5py.Dataset)}

    with hdf5.reading(path) as file:
        check_version(path, int(file.attrs["version"]), VERSION)
        arrays = {"weights": {}, **{group: arrays_in(file[group]) for group in groups}}
        return Checkpoint(int(file.attrs["step"]), str(file.attrs["stage"]), **arrays)


def latest(run: Run, groups: tuple[str, ...] = _GROUPS) -> Checkpoint | None:
    """The newest checkpoint that is whole, or None if the run has made none yet."""
    steps = run.checkpoint_steps()
    for step in reversed(steps):
        path = run.checkpoint_path(step)
        try:
            return read(path, groups)
        except (OSError, KeyError, RuntimeError) as error:
            if step == steps[0]:
                raise InputError(
                    f"{path}: damaged, and there is no earlier one ({error})"
                ) from None
            _log.warning("%s is damaged; using the checkpoint before it", path)
    return None
