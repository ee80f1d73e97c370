import numpy as np
import pytest

from jsenet.tiles.feature_scales import Scale

RNG = np.random.default_rng(0)
SHARE = RNG.beta(2, 4, 5000)


@pytest.mark.parametrize(
    ("trained", "found", "differs"),
    [
        (65535 * SHARE, SHARE, True),
        (SHARE, 255 * SHARE, True),
        (65535 * SHARE, 4095 * SHARE, True),
        (65535 * SHARE, 0 * SHARE, True),
        (65535 * SHARE, np.r_[SHARE, 65535], True),
        (65535 * SHARE, 20_000 * SHARE, False),
        (SHARE, np.r_[SHARE, 1e9, np.nan], False),
        (SHARE > 0.7, SHARE > 1, False),
        (SHARE > 0.8, SHARE > 0.2, False),
        (30 * (SHARE > 0.5) * SHARE, SHARE / 2, False),
    ],
)
def test_another_scale_differs_and_another_place_does_not(trained, found, differs):
    assert Scale.of(found).differs_from(Scale.of(trained)) == differs
