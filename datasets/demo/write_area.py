"""Writes generated offices as an area of S3DIS, to try the real thing's size without it.

Example: python datasets/demo/write_area.py --output data/generated/Area_5 --points 30000000
"""

import itertools
from pathlib import Path

import numpy as np
from absl import app, flags

from jsenet.datasets.demo import CLASSES, LARGEST_ROOM, generate_room
from jsenet.utils import files
from jsenet.utils.progress import progress

OUTPUT = flags.DEFINE_string("output", None, "the area's folder, which is new", required=True)
POINTS = flags.DEFINE_integer("points", 30_000_000, "rooms are added until there are this many")
DENSITY = flags.DEFINE_float("density", 7000, "points per square metre of surface, as in S3DIS")


def main(arguments: list[str]) -> None:
    area = Path(OUTPUT.value)
    if area.exists():
        raise app.UsageError(f"{area} exists already")
    with progress(None, "Writing", "point", total=POINTS.value, unit_scale=True) as bar:
        for seed in itertools.takewhile(lambda _: bar.n < POINTS.value, itertools.count()):
            points, colors, labels, *_ = generate_room(seed, DENSITY.value)
            corner = (LARGEST_ROOM + 0.3) * np.array([*divmod(seed, 8), 0])
            rows = np.hstack([points + corner, np.asarray(colors)])
            for label, name in enumerate(CLASSES.names):
                path = area / f"office_{seed + 1}" / "Annotations" / f"{name}_1.txt"
                with files.atomic(path) as partial:
                    np.savetxt(partial, rows[labels == label], "%.3f %.3f %.3f %d %d %d")
            bar.update(len(rows))


if __name__ == "__main__":
    app.run(main)
