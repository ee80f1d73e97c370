"""Splits scenes among processes, and joins what they counted."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from jsenet import files
from jsenet.errors import InputError
from jsenet.metrics import Counts

T = TypeVar("T")


class Shard(NamedTuple):
    number: int = 0  # from 0
    total: int = 1

    @classmethod
    def parse(cls, text: str | None) -> "Shard":
        match = re.fullmatch(r"\s*(\d{1,6})\s*/\s*(\d{1,6})\s*", "0/1" if text is None else text)
        if not match or int(match[1]) >= int(match[2]):
            raise InputError(f"--shard takes I/N with I from 0 to N - 1, such as 0/4, not '{text}'")
        return cls(int(match[1]), int(match[2]))

    def of(self, items: Sequence[T]) -> Sequence[T]:
        return items[self.number :: self.total]

    def join(self, counts: Counts, folder: Path, key: str) -> int:
        """Returns how many shards of the job with this key are still to come.

        Until that is none, the counts wait in the folder. The last shard gets the others' added.
        """
        if self.total == 1:
            return 0
        with files.locked(folder):
            others = [folder / f"{key}-{i}-of-{self.total}.npz" for i in range(self.total)]
            own = others.pop(self.number)
            if missing := sum(not path.exists() for path in others):
                counts.save(own)
                return missing
            for path in others:
                counts.add_saved(path)
            for path in own, *others:
                path.unlink(missing_ok=True)
        return 0
