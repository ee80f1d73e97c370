"""The three protocols of PS2-Net's paper. Each takes a scene for a room, at its full density."""

import dataclasses
import math
from abc import abstractmethod
from collections.abc import Iterator

import numpy as np

from jsenet.models.ps2net.blocks.cropper import BlockCropper, Sample
from jsenet.models.ps2net.blocks.partition import Block, merge_small
from jsenet.utils import cache, files
from jsenet.utils.arrays import Fields, select


class PublishedBlocks(BlockCropper):
    scores_every_point = False  # Otherwise the points of the test clouds are scored, as drawn.

    @abstractmethod
    def test_clouds(self, scene: int) -> Iterator[tuple[Block, Fields]]:
        """The fields of the clouds that the paper scores."""

    def partition(self, scene: int, number: int) -> list[Block]:
        return [block for *_, block in self.squares(scene, number)]

    def augmented(self, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        if not self.training:
            return points
        noise, reach = self.config.noise, self.config.scale_range
        jitter = rng.normal(0, noise, points.shape).clip(-5 * noise, 5 * noise)
        return (points + jitter) * rng.uniform(1 - reach, 1 + reach)


class P1(PublishedBlocks):
    """After PointNet: fixed blocks with one fixed draw each, and their place in the room."""

    def samples_of(self, scene: int) -> list[Block | None]:
        return [block for _, count, block in self.squares(scene, 0) if count >= 100]

    def draw(self, sample: Sample, rng: np.random.Generator) -> tuple[Block, Fields]:
        assert sample.block
        fields, fixed = self.read(sample.block), self.fixed_rng(sample.block)
        count = len(fields["points"])
        rows = fixed.integers(count, size=self.size) if count > self.size else np.arange(count)
        return sample.block, select(fields, self.topped_up(rows, fixed))

    def test_clouds(self, scene: int) -> Iterator[tuple[Block, Fields]]:
        for block in filter(None, self.samples_of(scene)):
            yield self.draw(Sample(scene, block, self.size), self.fixed_rng(block))

    def inputs(
        self, block: Block, fields: Fields, colors: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, list[np.ndarray]]:
        low, high = self.scenes[block.scene].bounds
        in_room = fields["points"] - low
        middle = (in_room.min(axis=0) + self.config.block_size / 2) * (1, 1, 0)
        return self.augmented(in_room - middle, rng), [colors, in_room / (high - low).clip(1e-6)]


class P2(PublishedBlocks):
    """After PointCNN: two partitions, an evened density, and the height as the second column."""

    scores_every_point = True
    _CLOUDS = 4  # in a sample
    _VOXEL = 0.03  # metres

    def partition(self, scene: int, number: int) -> list[Block]:
        squares = list(self.squares(scene, number, number % 2 / 2))
        blocks = {cell: block for cell, _, block in squares}
        counts = {cell: count for cell, count, _ in squares}
        return [
            dataclasses.replace(
                blocks[host], boxes=np.concatenate([blocks[c].boxes for c in cells])
            )
            for host, cells in merge_small(counts, self._CLOUDS * self.size / 10).items()
        ]

    def read(self, block: Block) -> Fields:
        """With the points of sparse voxels repeated, until those hold the mean count."""
        fields, rng = super().read(block), self.fixed_rng(block)
        cells = ((fields["points"] - fields["points"].min(axis=0)) // self._VOXEL).astype(np.int64)
        keys = np.ravel_multi_index(cells.T, cells.max(axis=0) + 1)
        order = rng.permutation(len(keys))
        order = order[keys[order].argsort(kind="stable")]
        _, starts, counts = np.unique(keys[order], return_index=True, return_counts=True)
        wanted = np.maximum(counts, len(keys) // len(counts))
        offsets = np.arange(wanted.sum()) - np.repeat(wanted.cumsum() - wanted, wanted)
        return select(fields, order[starts.repeat(wanted) + offsets % counts.repeat(wanted)])

    def _sample_count(self, points: int) -> int:
        return math.ceil(points / (self._CLOUDS * self.size))

    def samples_of(self, scene: int) -> list[Block | None]:
        """An epoch visits each sample twice. Counting them reads every block, so it is kept."""
        blocks = self.partition(scene, 0) + self.partition(scene, 1)
        counts = cache.remember(
            self.scenes[scene].folder,
            files.fingerprint(["p2", self.config.block_size, self.size]),
            lambda: [self._sample_count(len(self.read(block)["points"])) for block in blocks],
        )
        return [b for b, count in zip(blocks, counts, strict=True) for _ in range(2 * count)]

    def draw(self, sample: Sample, rng: np.random.Generator) -> tuple[Block, Fields]:
        assert sample.block
        fields = self.read(sample.block)
        rows = rng.permutation(len(fields["points"]))[: self.size]
        return sample.block, select(fields, self.topped_up(rows, rng))

    def test_clouds(self, scene: int) -> Iterator[tuple[Block, Fields]]:
        for block in self.partition(scene, 0) + self.partition(scene, 1):
            fields, rng = self.read(block), self.fixed_rng(block)
            order = rng.permutation(len(fields["points"]))
            step = math.ceil(len(order) / self._sample_count(len(order)))
            for first in range(0, len(order), step):
                cycled = np.resize(order[first : first + step], self._CLOUDS * self.size)
                for rows in rng.permutation(cycled).reshape(self._CLOUDS, -1):
                    yield block, select(fields, rows)

    def inputs(
        self, block: Block, fields: Fields, colors: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, list[np.ndarray]]:
        low, high = self.scenes[block.scene].bounds
        placed = fields["points"] - (low + (high - low) * (0.5, 0.5, 0))
        return self.augmented(placed[:, [0, 2, 1]], rng), [colors - 0.5]


class P3(PublishedBlocks):
    """After PointNet++: a padded box anywhere in the scene, in the scene's own coordinates."""

    padding = 0.2
    _TRIES = 10
    _GRID = np.array([31, 31, 62])

    def samples_of(self, scene: int) -> list[Block | None]:
        return [None]

    def draw(self, sample: Sample, rng: np.random.Generator) -> tuple[Block, Fields]:
        columns = self.columns(sample.scene)
        for _ in range(self._TRIES):
            corner = self.random_point(sample.scene, rng)[0, :2] - columns.size / 2
            block = Block(sample.scene, columns.box(corner, 0)[None])
            fields = self.read(block)
            inside = fields["points"][block.holds(fields["points"], 0.01)]
            cells = np.ceil((inside - block.low) / (block.high - block.low) * self._GRID)
            occupied = len(np.unique(cells, axis=0)) / self._GRID.prod()
            if np.mean(fields["labels"] >= 0) >= 0.7 and occupied >= 0.02:
                break
        return block, select(fields, rng.integers(len(fields["points"]), size=self.size))

    def test_clouds(self, scene: int) -> Iterator[tuple[Block, Fields]]:
        for block in self.partition(scene, 0):
            fields, rng = self.read(block), self.fixed_rng(block)
            cloud = select(fields, rng.integers(len(fields["points"]), size=self.size))
            if block.holds(cloud["points"], 0.001).mean() >= 0.01:
                yield block, cloud

    def inputs(
        self, block: Block, fields: Fields, colors: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, list[np.ndarray]]:
        # From the lowest corner, so that a scan on a map looks like one near the origin.
        placed = fields["points"] - self.scenes[block.scene].bounds[0]
        return self.augmented(placed, rng), [colors]
