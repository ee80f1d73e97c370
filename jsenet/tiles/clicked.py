"""Lays clicks over a scan's stored points, so that editing them stores nothing again."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from jsenet.scans.density import Density
from jsenet.scans.scan import PlacedClicks
from jsenet.tiles.store import Tiles
from jsenet.utils.arrays import Fields
from jsenet.utils.errors import InputError

# A click may miss the nearest point by the larger of these two.
_MOST_SPACINGS = 5
_MOST_METRES = 0.1


class ClickedTiles(Tiles):
    """Reads as `Tiles` does, but the point nearest to each click has that click's label.

    Raises:
        InputError: if a click is far from every point. `title` names the scan in the message.
    """

    def __init__(self, path: Path, clicks: PlacedClicks, title: str) -> None:
        super().__init__(path)
        points = super().read(["points"])["points"]
        tree = KDTree(points, balanced_tree=False, compact_nodes=False)
        distances, nearest = tree.query(clicks.points - self.attributes["origin"])
        _require_near(clicks, distances, points, title)
        # Of several clicks on one point, the last one counts.
        self._clicked_rows, last = np.unique(nearest[::-1], return_index=True)
        self._clicked_labels = clicks.labels[::-1][last]

    def read(self, names: Sequence[str], tiles: np.ndarray | None = None) -> Fields:
        fields = super().read(names, tiles)
        if "labels" in fields:
            is_clicked = np.isin(fields["index"], self._clicked_rows)
            numbers = self._clicked_rows.searchsorted(fields["index"][is_clicked])
            fields["labels"][is_clicked] = self._clicked_labels[numbers]
        return fields


def _require_near(
    clicks: PlacedClicks, distances: np.ndarray, points: np.ndarray, title: str
) -> None:
    if (distances <= _MOST_METRES).all():
        return
    limit = max(_MOST_METRES, _MOST_SPACINGS * Density.of(points).spacing)
    far = np.flatnonzero(distances > limit)
    if far.size:
        others = f", and so are {far.size - 1} more" if far.size > 1 else ""
        raise InputError(
            f"{clicks.path}, row {clicks.rows[far[0]]}: this click is {distances[far[0]]:.3g} m "
            f"from any point of {Path(title).name}{others}"
        )
