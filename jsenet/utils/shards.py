"""Splits work among processes."""

import re
from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from jsenet.utils.errors import InputError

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
