"""The files that a mesh names. Only those in the mesh's own folder, or below it, are ever read."""

import logging
import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image, UnidentifiedImageError

_log = logging.getLogger(__name__)

NOT_FOUND = "not in the mesh's folder"

_MOST_PIXELS = 2 * 16_384**2  # They take 2 GB while they are decoded.
_LONGEST_KEPT_SIDE = 8192  # pixels. This is far finer than any grid that a mesh is sampled for.
_pillow_lock = threading.Lock()


def find_beside(mesh: Path, name: str) -> Path | None:
    r"""The file that a mesh calls `name`, if that is in its folder.

    Programs write paths of their own machine. So `C:\scan\maps\t.png` is looked for as
    `scan/maps/t.png`, `maps/t.png` and `t.png`, and in any letter case, as on Windows.
    """
    folder = mesh.parent.resolve()
    steps = [step for step in name.replace("\\", "/").split("/") if step]
    for first in range(len(steps)):
        with suppress(OSError, ValueError, RuntimeError):  # for a name that no file can have
            found = _descend(folder, steps[first:])
            if found and found.is_file():
                return found
    return None


def _descend(folder: Path, steps: list[str]) -> Path | None:
    """The path of these steps, or None if one of them, or a link, leads out of the folder."""
    path = folder
    for step in steps:
        if not (path / step).exists():
            alike = (entry.name for entry in sorted(path.iterdir()))
            step = next((name for name in alike if name.lower() == step.lower()), step)
        path = (path / step).resolve()
        if not path.is_relative_to(folder):
            return None
    return path


@contextmanager
def _without_pillows_limit() -> Iterator[None]:
    """Pillow refuses the 16,384 pixels a side that photogrammetry uses. We have our own limit."""
    with _pillow_lock:
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            yield
        finally:
            Image.MAX_IMAGE_PIXELS = limit


def _pixels(stream: BinaryIO) -> np.ndarray:
    # Only formats of textures: for some others, such as EPS, Pillow would start a program.
    formats = ["PNG", "JPEG", "WEBP", "TIFF", "BMP", "GIF", "PPM", "DDS", "AVIF", "TGA"]
    Image.init()
    with _without_pillows_limit():
        image: Image.Image = Image.open(stream, formats=[f for f in formats if f in Image.OPEN])
        if image.width * image.height > _MOST_PIXELS:
            raise ValueError(f"{image.width:,} by {image.height:,} pixels are too many")
        factor = math.ceil(max(image.size) / _LONGEST_KEPT_SIDE)
        if factor > 1:
            size = math.ceil(image.width / factor), math.ceil(image.height / factor)
            image.draft("RGB", size)  # A JPEG can be decoded at that size.
            image = image.resize(size, Image.Resampling.NEAREST)
        return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def decode_texture(mesh: Path, name: str, stream: BinaryIO) -> np.ndarray | None:
    """(H, W, 3) uint8, or None with a warning if the stream holds no image that can be read."""
    try:
        return _pixels(stream)
    except UnidentifiedImageError:
        cause = "it is no PNG, JPEG or other usual image"
    except (OSError, ValueError, SyntaxError) as error:  # Pillow raises each for a damaged image.
        cause = str(error)
    _log.warning("%s: its texture '%s' is left out (%s)", mesh, name, cause)
    return None


def read_texture(mesh: Path, name: str) -> np.ndarray | None:
    """(H, W, 3) uint8 from the file that a mesh names, or None with a warning."""
    if not (path := find_beside(mesh, name)):
        _log.warning("%s: its texture '%s' is %s", mesh, name, NOT_FOUND)
        return None
    with path.open("rb") as stream:
        return decode_texture(mesh, name, stream)
