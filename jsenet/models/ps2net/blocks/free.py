"""Blocks for any scan. Nothing in them tells where in a room they lie, or how dense the scan is."""

import math

import numpy as np

from jsenet.models.ps2net.blocks.cropper import BlockCropper, Sample
from jsenet.models.ps2net.blocks.partition import Block, Columns
from jsenet.sampling.augmentation import augment
from jsenet.scans.height.storeys import storey_of
from jsenet.utils.arrays import Fields, select

# Multiples of this, modulo 1, spread evenly over a square (the R2 sequence).
_SHIFT = np.array([0.7548777, 0.5698403])


class FreeBlocks(BlockCropper):
    """A storey's column of the grid around any point, centred and turned at random."""

    def columns(self, scene: int) -> Columns:
        return Columns(self.scenes[scene], self.config.block_size, self.scenes[scene].floors)

    def partition(self, scene: int, number: int) -> list[Block]:
        return [block for *_, block in self.squares(scene, number, (0.5 + number * _SHIFT) % 1)]

    def samples_of(self, scene: int) -> list[Block | None]:
        return [None] * math.ceil(len(self.scenes[scene].grid) / self.size)

    def draw(self, sample: Sample, rng: np.random.Generator) -> tuple[Block, Fields]:
        columns, point = self.columns(sample.scene), self.random_point(sample.scene, rng)
        # The point lies anywhere in the block, as it does in a vote.
        corner = point[0, :2] - rng.uniform(0, columns.size, 2)
        block = Block(sample.scene, columns.box(corner, storey_of(point, columns.floors)[0])[None])
        fields = self.read(block)
        return block, select(fields, rng.permutation(len(fields["points"]))[: self.size])

    def topped_up(self, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return rows

    def inputs(
        self, block: Block, fields: Fields, colors: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, list[np.ndarray]]:
        centred = fields["points"] - (block.low + block.high) / 2
        placed = np.column_stack([centred[:, :2], fields["heights"]])
        return augment(placed, self.config, rng), [colors]

    def weights(self, block: Block, points: np.ndarray) -> np.ndarray:
        """Higher towards the middle, where a point has context on all sides."""
        offsets = (points - (block.low + block.high) / 2)[:, :2] / self.config.block_size
        return np.prod(1.1 - 4 * offsets**2, axis=1)
