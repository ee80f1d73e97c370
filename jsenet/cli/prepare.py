"""Turn a dataset's raw files into HDF5 tiles.

`train` and `test` do this themselves when it is needed.

Example: jsenet prepare --dataset S3DIS --data_dir ~/Stanford3dDataset_v1.2
"""

from collections.abc import Sequence

from absl import flags

from jsenet.cli import options
from jsenet.data.sources import SPLITS
from jsenet.report.tables import table


def define(values: flags.FlagValues) -> None:
    options.define_dataset(values)
    options.define_settings(values)


def run(values: flags.FlagValues, positional: Sequence[str]) -> None:
    options.no_more(positional)
    data = options.dataset(values)
    config = options.settings(values, data)
    splits = {split: scans for split in SPLITS if (scans := data.scans(split, config))}

    from jsenet.data.prepare import TileSettings, prepare

    settings = TileSettings.of(config, len(data.classes))
    rows = [["split", "scenes", "points", "edge points", "grid points"]]
    for split, scans in splits.items():
        scenes = prepare(scans, settings, options.cache_dir(values))
        counts = [(1, scene.points, scene.edge_points, len(scene.grid)) for scene in scenes]
        rows.append([split, *(f"{sum(column):,}" for column in zip(*counts, strict=True))])
    print(table(rows))
    print(f"The tiles are in {options.cache_dir(values) / 'tiles'}")
