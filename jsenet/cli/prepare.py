"""Turn a dataset's raw files into HDF5 tiles, and say what is in them.

`train` and `test` do this themselves when it is needed.

Example: jsenet prepare --dataset S3DIS --data_dir ~/Stanford3dDataset_v1.2
"""

from collections.abc import Sequence

from absl import flags

from jsenet.cli import options


def define(values: flags.FlagValues) -> None:
    options.define_dataset(values)
    options.define_settings(values)
    options.shard(values, "scenes")


def run(values: flags.FlagValues, positional: Sequence[str]) -> None:
    options.no_more(positional)
    settings = options.settings(values)
    from jsenet.training.datasets import prepare_dataset

    given = options.given(values, "shard", *options.DATASET_FOLDERS)
    print(prepare_dataset(values.dataset, **given, **settings))
