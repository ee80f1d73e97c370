"""From a dataset's scans to scenes in its cache."""

from collections.abc import Sequence

from jsenet.datasets.base import Dataset
from jsenet.scans.scan import Scan
from jsenet.settings.config import Config
from jsenet.tiles.grid import TileSettings
from jsenet.tiles.prepare import prepare_cached
from jsenet.tiles.scene import Scene


def prepare_scans(data: Dataset, scans: Sequence[Scan], config: Config) -> list[Scene]:
    """The scenes of some of a dataset's scans, as a run with these settings needs them."""
    return prepare_cached(scans, TileSettings.of(config, len(data.classes)), data.cache_dir)
