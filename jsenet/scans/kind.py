"""Whether a file shows a building's inside or a landscape."""

import numpy as np

from jsenet import ops
from jsenet.scans import scale
from jsenet.scans.density import LANDSCAPE, Density
from jsenet.scans.examining import sample_of
from jsenet.scans.file import FileSource
from jsenet.scans.orientation import rooms, up

# Metres between points. Airborne scans are sparser than the first, and rooms rarely as the second.
_FINEST_AIRBORNE, _SPARSE = 0.025, 0.1
_MEASURED_POINTS = 200_000


@ops.on_cpu()
def is_landscape(source: FileSource) -> bool:
    """Most files tell by their first points. In doubt, all of the file is searched for rooms."""
    source.refuse_degrees()
    file, points = source.file, source.in_metres(source.first_points[:_MEASURED_POINTS])
    if not len(points):
        return False
    if not file.is_mesh:
        may_be_airborne = source.has_returns or up.is_on_a_map(points[0])
        is_small = file.count <= _MEASURED_POINTS and np.ptp(points, axis=0).max() < LANDSCAPE
        if is_small and not may_be_airborne:
            return False
        spacing = Density.of(points).spacing
        if spacing > _SPARSE and may_be_airborne:
            return True
        if spacing < _FINEST_AIRBORNE:
            return False
    points = sample_of(source).points
    if not len(points) or np.ptp(points, axis=0).max() < LANDSCAPE:
        return False
    if scale.room_score(points) >= rooms.ROOM_SCORE:
        return False
    # Rooms in centimetres are as large as a landscape.
    return bool(source.units or file.states_units) or not scale.unit_of_rooms(
        points, is_landscape=False
    )
