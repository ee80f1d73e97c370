import pytest

from jsenet import InputError
from jsenet.inference.outputs import plan_batch


@pytest.mark.parametrize(
    ("inputs", "format_", "outputs"),
    [
        (["tile.copc.laz"], None, ["tile.laz"]),
        (["TILE.COPC.LAZ"], None, ["TILE.LAZ"]),
        (["tile.copc.laz"], "las", ["tile.las"]),
        (["tile.copc.ply"], "laz", ["tile.laz"]),
        (["a.copc.laz", "a.laz"], None, ["a.copc.laz.laz", "a.laz.laz"]),
    ],
)
def test_no_output_is_named_as_copc(tmp_path, inputs, format_, outputs):
    batch = plan_batch([tmp_path / name for name in inputs], tmp_path / "out", format_)
    assert [job.output.name for job in batch.jobs] == outputs


def test_asking_for_copc_is_refused_before_any_labelling(tmp_path):
    with pytest.raises(InputError, match=r"writes no COPC.*use out\.laz"):
        plan_batch([tmp_path / "tile.laz"], tmp_path / "out.copc.laz")
