"""Several models on the same rows."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from offby.results import Structure
from offby.summaries.dataset import Dataset, Indices


@dataclass(frozen=True, eq=False)
class Panel:
    """Rows stand in resampling order, so that every unit is one run of rows.

    `steps` numbers the clusters or the times, in rising order. `rows` are positions in the
    input, or None where nothing was moved or left out.
    """

    models: dict[str, Dataset]
    structure: Structure = "rows"
    steps: NDArray[np.integer] | None = None
    rows: Indices | None = None

    def __len__(self) -> int:
        return len(self.first)

    @property
    def first(self) -> Dataset:
        return next(iter(self.models.values()))

    def take(self, positions: Indices) -> "Panel":
        """Some rows, which must be given in rising order."""
        shared = self.first.take(positions)
        return Panel(
            {
                name: shared
                if data is self.first
                else replace(shared, predicted=data.predicted[positions])
                for name, data in self.models.items()
            },
            self.structure,
            None if self.steps is None else self.steps[positions],
            self.input_rows(positions),
        )

    def only(self, model: str) -> "Panel":
        return Panel({model: self.models[model]}, self.structure, self.steps, self.rows)

    def input_rows(self, positions: Indices) -> Indices:
        return positions if self.rows is None else self.rows[positions]
