"""Resampling units: runs of rows that are drawn together."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from offby.errors import counted
from offby.inference import dependence
from offby.metrics.definition import Floats
from offby.results import Resampling, Structure
from offby.scan.dataset import Indices, effective_count
from offby.scan.panel import Panel
from offby.scan.totals import even_steps, totals

RESAMPLES = 4000
MOST_UNITS = 400
FEWEST_UNITS = 6  # the fewest whose range holds their median with 95% confidence
_FEWEST_EFFECTIVE_UNITS = 3
_FEWEST_BLOCKS = 10
# Times MOST_UNITS, a tile is too small for OpenBLAS to thread. Resamples come in whole tiles.
_TILE_ROWS, _TILE_RESAMPLES = 5, 100
_MANY_SEGMENTS = 500
_UNITS_AMONG_MANY = 50  # an eighth of the work, for intervals about 2% wider


@dataclass(frozen=True)
class Sureness:
    confidence: float = 0.95
    seed: int = 0

    @property
    def alpha(self) -> float:
        return 1 - self.confidence


@dataclass(frozen=True, eq=False)
class Units:
    starts: Indices
    effective: float  # how many units of equal weight these are worth
    resampling: Resampling

    @property
    def freedom(self) -> float:
        return self.effective - 1

    @property
    def independent_rows(self) -> bool:
        return (
            self.resampling.structure in ("rows", "independent") and not self.resampling.dependent
        )

    @property
    def too_few(self) -> str | None:
        noun = {"cluster": "cluster", "time": "time step"}.get(self.resampling.structure, "row")
        if len(self.starts) < FEWEST_UNITS:
            found = counted(len(self.starts), noun)
            return f"No interval: only {found}, where it takes at least {FEWEST_UNITS}."
        if self.effective < _FEWEST_EFFECTIVE_UNITS:
            return f"No interval: one or two {noun}s carry nearly all the weight."
        return None


def lay_out(panel: Panel, within: Units | None = None, among: int = 1) -> Units:
    """Cut the rows into units.

    `within` gives the units of the whole, where this is a segment
    `among` so many.
    """
    in_sequence = panel.structure in ("rows", "time")
    views = dependence.views_of(panel) if in_sequence else []
    most = MOST_UNITS if among <= _MANY_SEGMENTS else _UNITS_AMONG_MANY
    resampling = _resampling(panel.structure, panel.steps, views, within, most)
    starts = panel.rows_at(even_steps(panel.steps, resampling.units))
    if panel.weighted:
        weights = panel.first.fold([totals([], starts)])[0][0]
    else:
        weights = np.diff(starts, append=len(panel)).astype(np.float64)
    return Units(starts, effective_count(weights), resampling)


def lay_out_cells(sums: Floats, within: Units) -> Units:
    """The same for rows known only by their totals of `dependence.PROBED` and weight, per cell."""
    structure, cells = within.resampling.structure, sums.shape[1]
    views = [(1.0, sums[None])] if structure in ("rows", "time") else []
    resampling = _resampling(structure, cells, views, within, MOST_UNITS)
    starts = even_steps(cells, resampling.units)
    return Units(starts, effective_count(np.add.reduceat(sums[-1], starts)), resampling)


def _resampling(
    structure: Structure, steps: int, views: list[dependence.View], within: Units | None, most: int
) -> Resampling:
    expected = structure == "time" or (within is not None and within.resampling.dependent)
    length = dependence.block_length(views, expected) if views else 1
    count = min(steps, most, max(int(steps / length), _FEWEST_BLOCKS))
    return Resampling(structure, count, length > 1)


def resampled_totals(sums: Floats, seed: int, resamples: int = RESAMPLES) -> NDArray[np.float32]:
    """From a column per unit to a column per resample. Models share the draws, which pairs them."""
    counts = resample_counts(sums.shape[1], seed)[: resamples // _TILE_RESAMPLES]
    rows = sums.astype(np.float32)
    # Small products keep BLAS on one thread. Its others would spin afterwards, and slow ours.
    tiles = [rows[at : at + _TILE_ROWS] @ counts for at in range(0, len(rows), _TILE_ROWS)]
    return np.concatenate([tile.transpose(1, 0, 2) for tile in tiles]).reshape(-1, resamples)


@lru_cache(maxsize=8)
def resample_counts(units: int, seed: int) -> NDArray[np.float32]:
    """How often each unit is drawn in each resample, in tiles of units by resamples."""
    random = np.random.default_rng(seed)
    counts = np.empty((RESAMPLES // _TILE_RESAMPLES, units, _TILE_RESAMPLES), np.float32)
    for piece in np.split(counts.transpose(0, 2, 1), 20):  # in pieces that fit the cache
        draws = random.integers(units, size=(piece.size // units, units), dtype=np.uint16)
        cells = draws + np.arange(len(draws))[:, None] * units
        piece[:] = np.bincount(cells.ravel(), minlength=piece.size).reshape(piece.shape)
    return counts
