"""Turn a dataset's raw files into HDF5 tiles, and say what is in them.

`train` and `test` do this themselves when it is needed.

Example: jsenet prepare --dataset S3DIS --data_dir ~/Stanford3dDataset_v1.2
"""

from collections.abc import Sequence

from absl import flags

from jsenet.cli import options
from jsenet.data.feature_scales import require_alike
from jsenet.data.sources import SPLITS
from jsenet.utils.shards import Shard


def define(values: flags.FlagValues) -> None:
    options.define_dataset(values)
    options.define_settings(values)
    options.shard(values, "scenes")


def run(values: flags.FlagValues, positional: Sequence[str]) -> None:
    options.no_more(positional)
    data, shard = options.dataset(values), Shard.parse(values.shard)
    config = options.settings(values, data)
    data.check(config)
    splits = {split: scans for split in SPLITS if (scans := shard.of(data.scans(split, config)))}

    from jsenet.data.prepare import TileSettings, prepare
    from jsenet.report.dataset import describe

    settings, cache_dir = TileSettings.of(config, len(data.classes)), options.cache_dir(values)
    if splits:
        scenes = {split: prepare(scans, settings, cache_dir) for split, scans in splits.items()}
        require_alike([scene for own in scenes.values() for scene in own], config.extra_features)
        print(describe(scenes, data, config))
    print(f"The tiles are in {cache_dir / 'tiles'}")
