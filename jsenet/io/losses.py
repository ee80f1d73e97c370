"""Warnings about what an output's format cannot hold."""

import logging
from collections.abc import Iterable, Mapping

from jsenet.io.base import Contents

_log = logging.getLogger(__name__)


def _quoted(names: Iterable[str]) -> str:
    return ", ".join(f"'{name}'" for name in names)


class Losses:
    """Names what a format loses of some contents, once for each input however many its outputs."""

    def __init__(self, format_name: str, contents: Contents) -> None:
        self._format_name, self._source = format_name, contents.source

    def warn(self, what: str) -> None:
        """`what` completes the sentence "PLY cannot hold ..."."""
        if self._source is None:
            return
        message = f"{self._source.path}: {self._format_name} cannot hold {what}"
        if message not in self._source.named_losses:
            self._source.named_losses.add(message)
            _log.warning("%s", message)

    def left_out(self, fields: list[str], kind: str) -> None:
        if fields:
            self.warn(f"{kind}. Left out: {_quoted(fields)}")

    def renamed(self, names: Mapping[str, str]) -> None:
        """`names` has each field's name in the output."""
        changes = [f"'{old}' is '{new}'" for old, new in names.items() if old != new]
        if changes:
            more = f", and {len(changes) - 3} more" if len(changes) > 3 else ""
            self.warn(f"these names of fields, so {', '.join(changes[:3])}{more}")

    def faces(self) -> None:
        if self._source and self._source.is_mesh:
            self.warn("its faces, so only the vertices are written. PLY keeps them")

    def spelling(self) -> None:
        """For a format that stores numbers, where the input has their text."""
        cells = self._source.code_like_cells if self._source else {}
        if cells:
            examples = ", ".join(f"{cell} in '{name}'" for name, cell in cells.items())
            self.warn(f"how a number is spelled, as with {examples}. CSV keeps that")
