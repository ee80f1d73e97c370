"""Where a file keeps its colours, and on which scale."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from jsenet.io.records import numeric_fields, plain_name

_CHANNELS = (
    ("red", "green", "blue"),
    ("r", "g", "b"),
    ("rf", "gf", "bf"),  # CloudCompare's text files
    ("diffusered", "diffusegreen", "diffuseblue"),
    ("colorred", "colorgreen", "colorblue"),
    ("colorr", "colorg", "colorb"),
)
_PACKED = (("rgb",), ("rgba",))  # PCL's four bytes in one field
_NAN_BITS = 0x7FC00000  # Other NaNs are the bits of opaque colours.
_SPLAT = ("fdc0", "fdc1", "fdc2")
# A Gaussian splat stores (colour - 0.5) / Y00, where Y00 is the constant spherical harmonic.
_SPLAT_WHITE = np.sqrt(np.pi)

_SAMPLED_POINTS = 100_000
_FEWEST_CONSTANT = 16  # A handful of points may share a colour by chance.
_CONSTANT_SHARE = 0.99


def color_fields(dtype: np.dtype) -> list[str]:
    """The fields of red, green and blue; or the one field that packs them; or none."""
    spelled = {plain_name(name): name for name in reversed(numeric_fields(dtype))}
    for names in (*_CHANNELS, _SPLAT, *_PACKED):
        if all(name in spelled for name in names):
            return [spelled[name] for name in names]
    return []


def unpack(values: np.ndarray) -> np.ndarray:
    """(N, 4) uint8 red, green, blue and alpha, from PCL's packed `values` (N,).

    A float holds the four bytes as its bits. Text may spell the integer of those bits instead.
    """
    if values.dtype.kind == "f":
        bits = values.astype(np.float32).view(np.uint32)
        is_missing = bits == _NAN_BITS
        known = np.where(is_missing, 0, values)
        is_spelled = values.dtype.itemsize == 8 and 1 <= known.max(initial=0) < 2**32
        values = known if is_spelled else np.where(is_missing, 0, bits)
    return (values.astype(np.int64)[:, None] >> np.array([16, 8, 0, 24])).astype(np.uint8)


@dataclass(frozen=True)
class ColorEncoding:
    """The `fields` that hold colour, and their values for no and for full brightness."""

    fields: tuple[str, ...] = ("red", "green", "blue")
    minimum: float = 0
    maximum: float = 255
    varies: bool = True  # A constant colour is a program's filler, and says nothing of the scan.

    @classmethod
    def find(cls, dtype: np.dtype, chunks: Iterable[np.ndarray]) -> "ColorEncoding | None":
        """That of the first chunk with more than one colour.

        Types do not tell the scale, as many files keep 8 bits in a 16-bit field. The usual point's
        brightness does, whatever a few stray values say.
        """
        if not (fields := tuple(color_fields(dtype))):
            return None
        found = cls(fields, varies=False)
        for records in filter(len, chunks):
            values = found.channels(records[:: len(records) // _SAMPLED_POINTS + 1])
            brightness = values.max(axis=1)
            if tuple(map(plain_name, fields)) == _SPLAT:
                scale = -_SPLAT_WHITE, _SPLAT_WHITE
            elif not (brightness > 0).any():
                continue
            elif (usual := np.percentile(brightness[brightness > 0], 50, method="lower")) > 256:
                scale = 0, 65535
            else:
                scale = 0, 1 if usual < 1.5 and values.dtype.kind == "f" else 255
            alike = (values == np.median(values, axis=0)).all(axis=1).mean()
            found = cls(fields, *scale, len(values) < _FEWEST_CONSTANT or alike < _CONSTANT_SHARE)
            if found.varies:
                break
        return found

    @property
    def is_packed(self) -> bool:
        return len(self.fields) == 1

    def channels(self, records: np.ndarray) -> np.ndarray:
        """(N, 3) on the file's own scale. A point with a value missing is black, as it has none."""
        if self.is_packed:
            return unpack(records[self.fields[0]])[:, :3]
        values = np.stack([records[name] for name in self.fields], axis=1)
        if values.dtype.kind == "f":
            values[~np.isfinite(values).all(axis=1)] = self.minimum
        return values

    def decode(self, records: np.ndarray, dtype: type[np.integer] = np.uint8) -> np.ndarray:
        """(N, 3) over the whole range of the `dtype`."""
        top = np.iinfo(dtype).max
        values = self.channels(records).astype(np.float32) - np.float32(self.minimum)
        values *= top / (self.maximum - self.minimum)
        return values.clip(0, top).round().astype(dtype)

    def encode(self, colors: np.ndarray, dtype: np.dtype) -> dict[str, np.ndarray]:
        """The fields for `colors` (N, 3) uint8, in the types that they have in the `dtype`."""
        if self.is_packed:
            field = dtype[self.fields[0]].newbyteorder("=")
            packed = colors.astype(np.uint32) @ np.array([2**16, 2**8, 1], np.uint32)
            return {self.fields[0]: packed.view(field) if field.itemsize == 4 else packed}
        values = self.minimum + colors * ((self.maximum - self.minimum) / 255)
        return {n: v.astype(dtype[n]) for n, v in zip(self.fields, values.T, strict=True)}
