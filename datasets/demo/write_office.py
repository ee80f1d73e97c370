"""Writes office.laz, the simulated scan that `make demo` labels.

Example: python datasets/demo/write_office.py --output office.laz
"""

from pathlib import Path

import laspy
import numpy as np
from absl import app, flags

from jsenet.simulation.scanner import simulate
from jsenet.utils import files

OUTPUT = flags.DEFINE_string("output", None, "a new LAZ file", required=True)
SEED = flags.DEFINE_integer("seed", 200_002, "of the scan. No model has learnt from the default")


def main(arguments: list[str]) -> None:
    output = Path(OUTPUT.value)
    if output.exists():
        raise app.UsageError(f"{output} exists already")
    points, colors, _ = simulate(SEED.value)
    scan = laspy.create(point_format=7)
    scan.header.scales = np.full(3, 0.001)
    scan.xyz = points
    scan.red, scan.green, scan.blue = 257 * colors.astype(np.uint16).T
    with files.atomic(output) as partial:
        scan.write(partial)


if __name__ == "__main__":
    app.run(main)
