"""Known predictions, and their true figures by plain NumPy."""

from dataclasses import dataclass, field, replace

import numpy as np

from tables.chance import Chance

KINDS = ("continuous", "rounded", "counts", "ratings", "mostly zero", "signed", "large offset")


@dataclass(frozen=True)
class Figures:
    """The rows scored, and for each metric's key every model's value, from low to high."""

    rows: int
    values: dict[str, list[float]] = field(default_factory=dict)


@dataclass(frozen=True)
class Known:
    """`actual` has the shape (rows,), `predicted` (models, rows) and `noise` (models,).

    `noise` is the standard deviation of each model's errors. `digits` is how many decimals the
    predictions have, or None where they are not rounded.
    """

    kind: str
    actual: np.ndarray
    predicted: np.ndarray
    noise: np.ndarray
    digits: int | None

    @property
    def rows(self) -> int:
        return len(self.actual)

    @property
    def models(self) -> int:
        return len(self.predicted)

    def rounded(self, values: np.ndarray) -> np.ndarray:
        return values if self.digits is None else values.round(self.digits)

    def take(self, rows: np.ndarray) -> "Known":
        return replace(self, actual=self.actual[rows], predicted=self.predicted[:, rows])

    def predicted_again(self, chance: Chance) -> "Known":
        """The same actual values with fresh errors, as another run of the models would give."""
        predicted = self.actual + self.noise[:, None] * chance.normal(size=(self.models, self.rows))
        if self.kind in ("counts", "mostly zero"):
            predicted = np.abs(predicted)
        return replace(self, predicted=self.rounded(predicted))

    def summed(self, *keys: np.ndarray) -> "Known":
        """A row for each combination of the whole-number keys, in their order, with its sums."""
        group = np.unique(np.column_stack(keys), axis=0, return_inverse=True)[1].ravel()
        actual = self.rounded(np.bincount(group, self.actual)).astype(self.actual.dtype)
        predicted = np.array([np.bincount(group, model) for model in self.predicted])
        return replace(self, actual=actual, predicted=self.rounded(predicted))

    def quantile(self, level: float) -> np.ndarray:
        """Each model's quantile, of the shape (models, rows). The median is the prediction."""
        return self.rounded(self.predicted + 3.2 * (level - 0.5) * self.noise[:, None])

    def figures(self) -> Figures:
        mae = np.abs(self.actual - self.predicted).mean(axis=1)
        return Figures(self.rows, {"mae": sorted(mae.tolist())})

    def figures_with_range(self, metric: str, low: float, high: float) -> Figures:
        """Adds, under the key `metric`, the coverage of the range between two quantile levels."""
        held = (self.quantile(low) <= self.actual) & (self.actual <= self.quantile(high))
        coverage = sorted(held.mean(axis=1).tolist())
        return Figures(self.rows, self.figures().values | {metric: coverage})


def draw_known(
    chance: Chance, rows: int, models: int | None = None, kinds: tuple[str, ...] = KINDS
) -> Known:
    """Actual values of one of `kinds`, and one to three models that follow them unequally well."""
    kind = chance.one_of(kinds)
    actual, digits = _draw_actuals(chance, kind, rows)
    while len(np.unique(actual)) < 3:
        actual, digits = _draw_actuals(chance, kind, rows)
    noise = actual.std() * chance.permutation([0.15, 0.27, 0.42])[: models or chance.between(1, 3)]
    return Known(kind, actual, np.empty((len(noise), rows)), noise, digits).predicted_again(chance)


def _draw_actuals(chance: Chance, kind: str, rows: int) -> tuple[np.ndarray, int | None]:
    """The values, and the number of decimals for their predictions."""
    match kind:
        case "continuous":
            return chance.one_of([0.5, 30, 2500]) * chance.lognormal(0, 0.4, rows), None
        case "rounded":
            digits = chance.between(1, 2)
            level = chance.one_of([30, 2500, 250_000])
            return (level * chance.lognormal(0, 0.4, rows)).round(digits), digits
        case "counts":
            return chance.poisson(chance.one_of([3, 30]) * chance.lognormal(0, 0.4, rows)), 2
        case "ratings":
            return chance.choice([1, 2, 3, 4, 5], rows, p=[0.1, 0.1, 0.2, 0.35, 0.25]), 2
        case "mostly zero":
            return (chance.gamma(2, 10, rows) * (chance.random(rows) < 0.25)).round(2), 2
        case "signed":
            return chance.normal(0, 10, rows).round(2), 2
        case "large offset":
            return chance.normal(chance.one_of([1013, 5_000_000]), 1, rows).round(2), 2
    raise ValueError(kind)
