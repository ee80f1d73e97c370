import json
import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from jsenet.datasets.demo import generate_room
from jsenet.report.framing import in_body
from tests.support import write_ply, xyz

RNG = np.random.default_rng(0)
ROOM = generate_room(7, density=100).points
STRAYS = {
    "beside": RNG.normal((500, 0, 0), 1, (40, 3)),
    "above": RNG.normal((0, 0, 500), 1, (len(ROOM) // 20, 3)),
    "all around": RNG.uniform(-500, 500, (300, 3)),
    "absurd": np.full((30, 3), 1e30),
}


def framing(cli, folder, points):
    cli("view", write_ply(folder / "a.ply", **xyz(points)), "--output", folder / "a.html")
    scan = json.loads(re.search('id="scan">(.*?)</script>', (folder / "a.html").read_text())[1])
    return [scan["size"], *scan["heights"], *scan["origin"]]


@pytest.mark.parametrize("kind", STRAYS)
def test_strays_change_neither_the_view_nor_the_height_cut(cli, tmp_path, kind):
    assert framing(cli, tmp_path, np.r_[ROOM, STRAYS[kind]]) == framing(cli, tmp_path, ROOM)


def test_a_thin_tower_and_a_second_building_are_no_strays():
    tower = np.outer(np.linspace(0, 60, 100), (0, 0, 1)) + ROOM[0]
    for points in np.r_[ROOM, tower], np.r_[ROOM, ROOM[::2] + 500], ROOM[:1], ROOM[:2]:
        assert_array_equal(in_body(points), True)
