import numpy as np
import pyogrio.raw
import pytest

from jsenet.io import Metadata
from jsenet.io.lines import Line, read_lines, write_lines


@pytest.mark.filterwarnings("ignore:Recode from CP65001")
@pytest.mark.parametrize(
    "names", ["wall Tür", "œuf Łóżko", "桌子 стул", "表ドア", "의자", "باب", "דלת", "कुर्सी 桌子 🪑"]
)
def test_layers_keep_their_names_in_any_script(tmp_path, names):
    names = names.split()
    lines = [Line(name, np.eye(3)) for name in names]
    write_lines(tmp_path / "a.dxf", lines, dict.fromkeys(names, (1, 2, 3)), Metadata())
    *_, (gdal_layers,) = pyogrio.raw.read(tmp_path / "a.dxf", columns=["Layer"])
    assert list(gdal_layers) == names
    assert [line.class_name for line in read_lines(tmp_path / "a.dxf", Metadata())] == names
