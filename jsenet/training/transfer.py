"""Starts a network from the weights of another, which may have other classes or features."""

import logging
from collections import Counter
from collections.abc import Iterable

import numpy as np

from jsenet.inference.model import Model
from jsenet.layers import Role
from jsenet.models import Network
from jsenet.models.network import Axis
from jsenet.models.registry import family_of
from jsenet.runs.record import ModelRecord
from jsenet.settings.config import Config, Settings
from jsenet.utils.errors import InputError
from jsenet.utils.variables import values_of

_log = logging.getLogger(__name__)


def inherited_settings(source: Config) -> Settings:
    """What a run takes from the one that it starts from. It may choose another variant."""
    settings = source.model_dump(include={"model", *source.inherited_settings})
    return settings | {"standardize": source.standardizes}


def require_compatible(source: Model, config: Config) -> None:
    inherited = inherited_settings(source.config)
    if family_of(model := inherited.pop("model")) is not family_of(config.model):
        raise InputError(f"{source.folder}: its {model} shares no weights with {config.model}")
    for key, value in inherited.items():
        if getattr(config, key) != value:
            raise InputError(f"{source.folder}: its {key} is {value}, not {getattr(config, key)}")


def _names(record: ModelRecord) -> tuple[list[str], list[str]]:
    return record.config.feature_names, [name.lower() for name in record.classes.names]


def _axes(network: Network, record: ModelRecord) -> dict[str, Axis]:
    axes = {id(weight): axis for weight, axis in network.axes(*_names(record))}
    return {name: axes[id(w)] for name, w in network.named_weights().items() if id(w) in axes}


def _matched(fresh: np.ndarray, source: np.ndarray, new: Axis, old: Axis) -> np.ndarray | None:
    """With the entries that both weights have taken from the source. None if nothing of it fits."""
    fresh, source = np.moveaxis(fresh, new.number, 0), np.moveaxis(source, old.number, 0)
    shared = [name for name in new.names if name in old.names]
    if not shared or fresh.shape[1:] != source.shape[1:]:
        return None
    result = np.zeros_like(fresh) if new.is_input else fresh.copy()
    for name in shared:
        result[new.names.index(name)] = source[old.names.index(name)]
    return np.moveaxis(result, 0, new.number)


def _listed(names: Iterable[str]) -> str:
    counts = Counter(name.partition("/")[0] for name in names)
    return ", ".join(f"{part} ({count})" for part, count in counts.items()) or "nothing"


def transfer(source: Model, network: Network, record: ModelRecord) -> dict[str, list[str]]:
    """Loads what fits, and returns the weights' names under "Loaded", "Matched" and "Reset".

    Features and classes match by name. A new feature starts without effect, and a new class fresh.
    """
    weights = dict(values_of(source.network.named_weights()))
    new_axes, old_axes = _axes(network, record), _axes(source.network, source.record)
    if network.standardize and not source.network.standardize:  # It took its features as they were.
        features = source.config.feature_names
        for name, value in ("standardize/offset", 0.0), ("standardize/scale", 1.0):
            weights[name], old_axes[name] = np.full(len(features), value), Axis(0, features)
    in_metres = network.weights_with(Role.METRES)

    outcome: dict[str, list[str]] = {"Loaded": [], "Matched": [], "Reset": []}
    for name, variable in network.named_weights().items():
        array, verdict = weights.get(name), "Loaded"
        if name in new_axes and name in old_axes and new_axes[name] != old_axes[name]:
            array = _matched(variable.numpy(), weights[name], new_axes[name], old_axes[name])
            verdict = "Matched"
        if array is None or array.shape != tuple(variable.shape):
            outcome["Reset"].append(name)
            continue
        scale = record.config.grid_size / source.config.grid_size if name in in_metres else 1
        variable.assign(array * scale)
        outcome[verdict].append(name)
    _report(outcome, source, record)
    return outcome


def _report(outcome: dict[str, list[str]], source: Model, record: ModelRecord) -> None:
    _log.info("Starting from %s at step %d", source.folder, source.step)
    _log.info("Loaded: %s", _listed(outcome["Loaded"]))
    if matched := outcome["Matched"]:
        _log.info("Loaded for the classes and features of the same name: %s", _listed(matched))
    for kind, new, old in zip(
        ("features", "classes"), _names(record), _names(source.record), strict=True
    ):
        if added := [name for name in new if name not in old]:
            _log.info("New %s: %s", kind, ", ".join(added))
    _log.info("Reset: %s", _listed(outcome["Reset"]))
