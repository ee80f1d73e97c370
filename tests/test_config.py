import re

import pytest

from jsenet import InputError
from jsenet.cli.options import parse_assignments
from jsenet.models.jsenet.settings import PRESETS
from jsenet.models.registry import parse_config, setting_names
from jsenet.training.schedule import learning_rate
from tests.support import ROOT


def test_text_becomes_typed_values():
    config = parse_config(parse_assignments(["Width = 16", "joint=TRUE", "grid_size=5e-2"]))
    assert (config.width, config.joint, config.grid_size) == (16, True, 0.05)


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("widht=3", "unknown key 'widht'; did you mean 'width'?"),
        ("width=wide", "width = 'wide': input should be a valid integer"),
        ("epochs=0", "greater than 0"),
        ("grid_size=nan", "finite"),
        ("sphere_radius=0.1", "at least 10 times grid_size"),
        ("width", "key=value"),
        ("model=ps2net batch_blocks=1", "greater than or equal to 2"),
        ("crops=p1", "the model jsenet cannot take crops = 'p1'"),
        ("model=segmentaton", "did you mean 'segmentation'?"),
    ],
)
def test_bad_settings_are_named(assignment, message):
    with pytest.raises(InputError, match=re.escape(message)):
        parse_config(parse_assignments(assignment.split()))


def test_the_papers_schedule_has_two_stages_and_restarts():
    config = parse_config(PRESETS["paper"])
    first, second = config.stages
    assert (first, second) == (("coarse", 0, 105_000, 350), ("refine", 105_000, 45_000, 150))
    assert learning_rate(config, first, 299) == 0.01
    assert learning_rate(config, first, 30_000) == pytest.approx(0.001)
    assert learning_rate(config, second, 105_000) == 0.01
    assert config.updated({"joint": True}).stages == [("joint", 0, 105_000, 350)]


def test_every_setting_is_documented():
    page = (ROOT / "docs" / "settings.md").read_text()
    assert [name for name in setting_names() if f"| `{name}` |" not in page] == []
