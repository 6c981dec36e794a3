"""Seeded draws."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

Item = TypeVar("Item")


class Chance(np.random.Generator):
    """NumPy's generator, with draws that return plain Python values."""

    def __init__(self, *seed: int) -> None:
        super().__init__(np.random.PCG64(seed))

    def one_of(self, items: Sequence[Item]) -> Item:
        return items[self.integers(len(items))]

    def some_of(self, items: Sequence[Item], count: int) -> list[Item]:
        return [items[place] for place in self.permutation(len(items))[:count]]

    def between(self, low: int, high: int) -> int:
        """A whole number, with both ends included."""
        return int(self.integers(low, high + 1))

    def happens(self, probability: float) -> bool:
        return bool(self.random() < probability)

    def labels(self, labels: Sequence, count: int) -> np.ndarray:
        """`count` labels in random order, each about equally often."""
        return self.permutation(np.resize(np.array(labels), count))
