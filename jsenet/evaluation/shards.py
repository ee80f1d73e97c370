"""Joins what the shards of a test have counted."""

from pathlib import Path

from jsenet.metrics.scores import Counts
from jsenet.utils import files
from jsenet.utils.shards import Shard


def join_shards(shard: Shard, counts: Counts, folder: Path, key: str) -> int:
    """Returns how many shards of the test with this key are still to come.

    Until that is none, the counts wait in the folder. The last shard gets the others' added.
    """
    with files.locked(folder):
        others = [folder / f"{key}-{i}-of-{shard.total}.npz" for i in range(shard.total)]
        this = others.pop(shard.number)
        if missing := sum(not path.exists() for path in others):
            counts.save(this)
            return missing
        for path in others:
            counts.add_saved(path)
        for path in this, *others:
            path.unlink(missing_ok=True)
    return 0
