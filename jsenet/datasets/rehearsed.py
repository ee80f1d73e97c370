"""The generated scans on which a run rehearses what its start knows."""

import functools

import numpy as np

from jsenet.datasets import simulated
from jsenet.scans.scan import Cloud, Scan
from jsenet.settings.config import LATER_RETURN, Config

_LANDSCAPES_VERSION = 1  # Raise it when their scans change.
_SEEDS = range(300_000, 300_040)  # The models that ship have not learnt from these.
_FINEST_GRID = 0.03  # metres. For a finer one, the rooms are shrunk.


def rehearsed_scans(config: Config) -> list[Scan]:
    """Landscapes or rooms, as suits the settings. Their labels only say which parts are rare."""
    if config.is_for_landscapes:
        read, version = _landscape, _LANDSCAPES_VERSION
    else:
        read, version = _room, simulated.VERSION
    return [
        Scan(
            f"rehearsed{read.__name__}_{seed}",
            [functools.partial(read, seed, config)],
            [],
            [version, config.extra_features],
            has_labels=False,
        )
        for seed in _SEEDS
    ]


def _room(seed: int, config: Config) -> Cloud:
    from jsenet.simulation.scanner import simulate  # It imports trimesh, which starts slowly.

    points, colors, labels = simulate(seed)
    scale = min(1, config.grid_size / _FINEST_GRID)
    return Cloud(scale * points, colors, labels, fields=_extras(config, len(points), {}))


def _landscape(seed: int, config: Config) -> Cloud:
    from jsenet.simulation.landscape import simulate_landscape

    points, codes, has_later_return = simulate_landscape(seed)
    fields = _extras(config, len(points), {LATER_RETURN: has_later_return})
    return Cloud(points, None, codes, fields=fields)


def _extras(config: Config, count: int, known: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The field `extras`, if the settings have any. Those that are not `known` are NaN."""
    columns = [known.get(name, np.full(count, np.nan)) for name in config.extra_features]
    return {"extras": np.stack(columns, axis=1)} if columns else {}
