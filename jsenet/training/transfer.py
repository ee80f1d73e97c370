"""Starts a network from the weights of another, which may have other classes or features."""

import logging
from collections import Counter
from collections.abc import Iterable

import numpy as np

from jsenet.models import Network
from jsenet.models.network import Axis
from jsenet.runs.run import RunRecord
from jsenet.runs.stored import Stored

_log = logging.getLogger(__name__)


def _names(record: RunRecord) -> tuple[list[str], list[str]]:
    return record.config.feature_names, [name.lower() for name in record.classes.names]


def _matched(fresh: np.ndarray, source: np.ndarray, own: Axis, theirs: Axis) -> np.ndarray | None:
    """The places that both weights have, from the source. None if nothing of it fits."""
    fresh, source = np.moveaxis(fresh, own.axis, 0), np.moveaxis(source, own.axis, 0)
    shared = [place for place in own.places if place in theirs.places]
    if not shared or fresh.shape[1:] != source.shape[1:] or len(source) != len(theirs.places):
        return None
    result = np.zeros_like(fresh) if own.is_input else fresh.copy()
    for place in shared:
        result[own.places.index(place)] = source[theirs.places.index(place)]
    return np.moveaxis(result, 0, own.axis)


def _listed(names: Iterable[str]) -> str:
    counts = Counter(name.partition("/")[0] for name in names)
    return ", ".join(f"{part} ({count})" for part, count in counts.items()) or "nothing"


def transfer(source: Stored, network: Network, record: RunRecord) -> dict[str, list[str]]:
    """Loads what fits, and returns the weights' names under "Loaded", "Matched" and "Reset".

    Features and classes match by name. A new feature starts without effect, and a new class fresh.
    """
    old, weights = source.trained.run, dict(source.weights)
    if network.standardize and "standardize/scale" not in weights:
        count = old.config.feature_count
        weights |= {"standardize/offset": np.zeros(count), "standardize/scale": np.ones(count)}
    own_axes, their_axes = network.axes(*_names(record)), network.axes(*_names(old))

    outcome: dict[str, list[str]] = {"Loaded": [], "Matched": [], "Reset": []}
    for name, variable in network.named_weights().items():
        value, verdict = weights.get(name), "Loaded"
        if value is not None and own_axes.get(name) != their_axes.get(name):
            value = _matched(variable.numpy(), value, own_axes[name], their_axes[name])
            verdict = "Matched"
        if value is None or value.shape != tuple(variable.shape):
            outcome["Reset"].append(name)
            continue
        if name.endswith("/kernel_points"):  # They are in metres.
            value = value * (record.config.grid_size / old.config.grid_size)
        variable.assign(value)
        outcome[verdict].append(name)

    _log.info("Starting from %s", source.origin)
    _log.info("Loaded: %s", _listed(outcome["Loaded"]))
    if outcome["Matched"]:
        _log.info(
            "Loaded for the classes and features of the same name: %s", _listed(outcome["Matched"])
        )
    for kind, own, theirs in zip(("features", "classes"), _names(record), _names(old), strict=True):
        if new := [name for name in own if name not in theirs]:
            _log.info("New %s: %s", kind, ", ".join(new))
    _log.info("Reset: %s", _listed(outcome["Reset"]))
    return outcome
