"""Units: the sets of rows whose totals stand for independent draws, or for stretches of time."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from offby.array_types import Hashes, Indices, Numbers
from offby.engine.parts import Part
from offby.groups import Identifier, Time, scrambled
from offby.results import Structure
from offby.scan.batch import Batch
from offby.scan.segments import SMALL_SEGMENT, SegmentBlock
from offby.scan.totals import Codes, Runs

MOST_UNITS = 400
FEWEST_UNITS = 6  # the fewest whose range holds their median with 95% confidence
MOST_CROSSED, _FEWEST_EACH_WAY = 10_000, 8  # where time and clusters are crossed
_FEWEST_IN_A_SEGMENT = 32  # which widens its intervals by 4%
_UNITS_OF_ALL_SEGMENTS = 1 << 18
_LONG_RUN = 8  # rows, from which runs add up faster than codes
_LARGEST_GRID = 1 << 20


@dataclass(frozen=True, eq=False)
class Timeline:
    """The steps are the times in the sample. Any other time belongs to the step before it."""

    time: Time
    moments: Numbers

    @cached_property
    def _grid(self) -> tuple[int, Indices] | None:
        """The spacing of evenly spaced times, and the step of each: a look-up beats a search."""
        offsets = self._offsets(self.moments)
        if (offsets != offsets.round()).any() or not 0 < offsets[-1] < 2**62:
            return None
        spacing = int(np.gcd.reduce(offsets.astype(np.int64)))
        if (last := int(offsets[-1]) // spacing) > _LARGEST_GRID:
            return None
        return spacing, offsets.searchsorted(np.arange(last + 1) * spacing, "right") - 1

    def _offsets(self, moments: Numbers) -> Numbers:
        offsets: Numbers = moments - self.moments[0]
        return offsets.view(np.int64) if offsets.dtype.kind == "m" else offsets

    def steps(self, part: Part) -> Indices:
        moments = self.time.values(part)
        if self._grid is None:
            return np.maximum(self.moments.searchsorted(moments, "right") - 1, 0)
        spacing, steps = self._grid
        return steps.take(self._offsets(moments).astype(np.int64) // spacing, mode="clip")


@dataclass(frozen=True, eq=False)
class Clusters:
    """Each cluster is a unit or, where they are many, falls in one by chance."""

    identifier: Identifier
    seen: Hashes | None
    seed: int

    def buckets(self, part: Part) -> Indices:
        hashes = self.identifier.hashes(part)
        if self.seen is None:
            return _by_chance(hashes, self.seed)
        return self.seen.searchsorted(hashes).clip(max=len(self.seen) - 1)


@dataclass(frozen=True, eq=False)
class Units:
    """A table of units: a line per stretch of time, or of rows, and a column per cluster."""

    structure: Structure
    rows: int
    seed: int
    timeline: Timeline | None = None
    clusters: Clusters | None = None
    most: int = MOST_UNITS
    note: str | None = None  # what offby concluded by itself
    fewest: int = FEWEST_UNITS  # for an interval

    @cached_property
    def shape(self) -> tuple[int, int]:
        most = self.most
        if self.timeline and self.clusters:
            most = max(math.isqrt(most), _FEWEST_EACH_WAY)
        if self.structure == "rows":
            return min(self.rows, most), 1
        if self.structure == "independent":
            return 1, min(self.rows, most)
        seen = self.clusters.seen if self.clusters else ()
        return (
            min(len(self.timeline.moments), most) if self.timeline else 1,
            min(MOST_UNITS if seen is None else len(seen) or 1, most),
        )

    @property
    def count(self) -> int:
        return self.shape[0] * self.shape[1]

    @property
    def steps(self) -> int:
        return len(self.timeline.moments) if self.timeline else self.rows

    @cached_property
    def starts(self) -> Indices:
        """The first step of each line."""
        return -(-np.arange(self.shape[0]) * self.steps // self.shape[0])

    def __call__(self, batch: Batch) -> Runs | Codes:
        block = batch.block
        if self.structure == "rows":
            return block.shared(self, lambda: Runs.of(self.starts, block))
        return block.shared(self, lambda: Codes(self._codes(batch), self.count))

    def _codes(self, batch: Batch) -> Indices:
        (lines, columns), block = self.shape, batch.block
        if self.structure == "independent":
            each = self.rows <= columns
            return block.positions if each else _by_chance(block.positions, self.seed) % columns
        codes: Any = block.column(self.clusters.buckets) % columns if self.clusters else 0
        if self.timeline:
            codes = block.column(self.timeline.steps) * lines // self.steps * columns + codes
        return np.asarray(codes)

    @property
    def carried(self) -> dict[str, Any]:
        """What a segment's own units are made from."""
        steps = {"step": self.timeline.steps} if self.timeline else {}
        return steps | ({"bucket": self.clusters.buckets} if self.clusters else {})

    def among(self, segments: int) -> "Units":
        most = max(_UNITS_OF_ALL_SEGMENTS // max(segments, 1), _FEWEST_IN_A_SEGMENT)
        return replace(self, most=min(most, MOST_UNITS))

    def of_segments(self, segments: SegmentBlock) -> tuple[Runs | Codes, tuple[int, int]]:
        """Each segment is cut afresh: in a sorted file, the units of all rows would give it few."""
        (lines, columns), sizes, part = self.shape, segments.sizes, segments.part
        if not (self.timeline or self.clusters):
            return self._of_rows(segments)
        codes: Any = part["bucket"] % columns if self.clusters else 0
        if self.timeline:
            first = np.minimum.reduceat(steps := part["step"], segments.starts)
            spans = np.maximum.reduceat(steps, segments.starts) - first + 1
            codes += (steps - first.repeat(sizes)) * lines // spans.repeat(sizes) * columns
        codes += (np.arange(len(sizes)) * lines * columns).repeat(sizes)
        return Codes(codes, len(sizes) * lines * columns), (lines, columns)

    def _of_rows(self, segments: SegmentBlock) -> tuple[Runs | Codes, tuple[int, int]]:
        """In a small segment, each row is a unit."""
        sizes, starts, in_order = segments.sizes, segments.starts, self.structure == "rows"
        widths = np.where(sizes <= max(self.count, SMALL_SEGMENT), sizes, self.count)
        width, rows = int(widths.max()), int(sizes.sum())
        count, shape = len(sizes) * width, (width, 1) if in_order else (1, width)
        if count == rows and (sizes == width).all():
            return Runs(np.arange(rows + 1), 0, count), shape
        if in_order and sizes.min() >= _LONG_RUN * width:
            edges = starts[:, None] - (-np.outer(sizes, np.arange(width)) // width)
            return Runs(np.append(edges, rows), 0, count), shape
        codes = np.arange(rows) - starts.repeat(sizes)
        if in_order:
            codes = (codes * (widths / sizes).repeat(sizes) + 1e-9).astype(np.intp)
        else:
            chance = _by_chance(codes, self.seed) % self.count
            codes = np.where((sizes > widths).repeat(sizes), chance, codes)
        return Codes(codes + np.arange(0, count, width).repeat(sizes), count), shape


def _by_chance(numbers: Numbers, seed: int) -> Indices:
    salt = scrambled(np.array([seed % 2**64], np.uint64))
    mixed = scrambled(numbers.astype(np.uint64) ^ salt) >> np.uint64(32)
    return (mixed * np.uint64(MOST_UNITS) >> np.uint64(32)).astype(np.intp)
