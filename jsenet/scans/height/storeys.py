"""One level for each storey of a whole scene."""

import numpy as np
from scipy import ndimage

BIN = 0.04  # metres, as are the next five
COARSEST_GRID = 0.2  # On a coarser one, a floor is no peak.
_THICKNESS = 0.07  # A floor's own points may lie this far below it.
_LOWEST_STOREY = 2.0
HEADROOM = 1.7  # Above a floor, walls go on for at least this far.
_SLAB = 0.55  # A ceiling and the floor above it are usually closer than this; a table is further.


def storey_of(points: np.ndarray, floors: np.ndarray) -> np.ndarray:
    """(N,) indices into the rising z of the `floors`, for `points` (N, 3)."""
    return np.searchsorted(floors[1:] - _THICKNESS, points[:, 2], side="right")


def storey_range(storey: int, floors: np.ndarray) -> np.ndarray:
    """The lowest and the highest z of a storey. The outermost are infinite."""
    return np.r_[-np.inf, floors[1:] - _THICKNESS, np.inf][storey : storey + 2]


def heights(points: np.ndarray, floors: np.ndarray) -> np.ndarray:
    """(N,) metres above their floors."""
    return points[:, 2] - floors[storey_of(points, floors)]


def find_floors(z: np.ndarray, grid_size: float) -> np.ndarray:
    """The rising z of a scene's floors, from the `z` (N,) of its grid points.

    Grid points measure area, so a level surface is a peak in their histogram. A floor is a large
    one with walls standing on it. Without any, as outdoors, the lowest hundredth is the floor.
    """
    lowest = float(np.percentile(z, 1))
    if grid_size > COARSEST_GRID:
        return np.array([lowest])
    size = max(BIN, grid_size)
    start = float(z.min()) - 1.5 * size
    counts = np.bincount(((z - start) / size).astype(np.int32), minlength=3)
    counts = np.pad(counts, (0, 2))
    areas = ndimage.uniform_filter1d(counts.astype(float), 3, mode="constant")
    lowest_storey, headroom, slab = (round(d / size) for d in (_LOWEST_STOREY, HEADROOM, _SLAB))
    walls = ndimage.median_filter(areas, headroom, mode="constant")
    crests = areas == ndimage.maximum_filter1d(areas, 3)
    peaks = np.flatnonzero(crests & (areas > 0.25 * areas.max()) & (areas > 2.5 * walls))
    if not peaks.size or counts[: max(peaks[0] - 1, 0)].sum() > 0.15 * len(z):
        return np.array([lowest])

    found = [peaks[0]]
    for peak in peaks:
        if peak - found[-1] < lowest_storey or ((peaks > peak) & (peaks <= peak + slab)).any():
            continue
        above, below = areas[peak : peak + headroom], areas[found[-1] : found[-1] + headroom]
        if len(above) == headroom and above.min() > 0.2 * np.median(below):
            found.append(peak)
    levels = (start + (peak + 0.5) * size for peak in found)
    return np.array([np.median(z[np.abs(z - level) < 1.5 * size]) for level in levels], np.float64)
