"""The parts a metric is made of. Users define their own metrics with the same parts."""

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from offby.errors import OffbyError
from offby.results import MetricInfo

Floats = NDArray[np.float64]
Term = Callable[["Rows"], NDArray[Any]]
Unit = Literal["target", "squared", "percent", "none"]
Better = Literal["lower", "higher", "zero"]


class Rows:
    """One block of float64 rows, as a row term sees it."""

    __slots__ = ("_terms", "actual", "predicted", "scale")

    def __init__(self, actual: Floats, predicted: Floats, scale: Floats | None = None) -> None:
        self.actual = actual
        self.predicted = predicted
        self.scale = scale  # the naive forecast's miss in each row's history, where that is given
        self._terms: dict[Term, Floats] = {}

    @property
    def error(self) -> Floats:
        """Actual minus predicted."""
        return self[error]

    def __contains__(self, term: Term) -> bool:
        return term in self._terms

    def spare(self) -> Floats:
        """An array for a term to write into. It may be reused for the next block."""
        return np.empty(len(self.actual))

    def __getitem__(self, term: Term) -> Floats:
        """A term's values, computed once per block however many metrics share it."""
        values = self._terms.get(term)
        if values is None:
            values = self._terms[term] = np.asarray(term(self))
            if values.shape != self.actual.shape:
                raise OffbyError(
                    f"A row term must give one value per row, but one gave shape {values.shape} "
                    f"for {len(self.actual)} rows. Leave the averaging to offby.Mean."
                )
        return values


def error(rows: Rows) -> Floats:
    return np.subtract(rows.actual, rows.predicted, out=rows.spare())


class Mean:
    """A recipe: the weighted mean of a row term, or the function `then` of several means."""

    def __init__(self, *terms: "Term | Centred", then: Callable[..., Any] = float) -> None:
        if not terms or (len(terms) > 1 and then is float):
            raise OffbyError("Mean takes one row term, or several and then= to combine them.")
        self.terms = terms
        self.then = then


@dataclass(frozen=True)
class Quantile:
    """A recipe: the exact weighted quantile `q` of a row term."""

    term: Term
    q: float

    def __post_init__(self) -> None:
        if not 0 <= self.q <= 1:
            raise OffbyError(f"A quantile must be from 0 to 1, not {self.q!r}.")


@dataclass(frozen=True)
class Maximum:
    """A recipe: the largest value of a row term."""

    term: Term


@dataclass(frozen=True, eq=False)
class Centred:
    """A row term that needs a centre first: the mean of `about`, or its quantile `q`.

    Finding the centre in a pass of its own keeps variances exact under a large offset.
    """

    term: Callable[[Rows, float], Floats]
    about: Term
    q: float | None = None


@dataclass(frozen=True)
class Exclusion:
    """Rows on which a metric is undefined. `cause` completes "3 rows have ..."."""

    rows: Term
    cause: str


@dataclass(frozen=True)
class Metric:
    """A metric, defined once. Values, intervals and the reference all follow from it.

    >>> shortfall = Metric("shortfall", Mean(lambda rows: np.maximum(rows.error, 0)))
    >>> shortfall.label
    'shortfall'
    """

    key: str
    recipe: Mean | Quantile | Maximum
    _: KW_ONLY
    label: str = ""
    unit: Unit = "target"
    better: Better = "lower"
    asymmetric: bool = False  # it rewards a lean, so bias is no fault in a model it ranks
    bounds: tuple[float, float] = (-math.inf, math.inf)
    excludes: tuple[Exclusion, ...] = ()
    zero_divisor: str = ""  # the cause to give when the last mean is a divisor and is zero
    instead: str = ""  # the metric to use where this one is undefined
    gradient: Term | None = None  # of a loss, the mean of one term, with respect to the prediction
    meaning: str = ""
    formula: str = ""
    use: str = ""
    differs: str = ""  # from scikit-learn

    @property
    def info(self) -> MetricInfo:
        """What a result keeps of it: plain data, without the recipe."""
        return MetricInfo(self.key, self.label, self.unit, self.better, self.meaning)

    def __post_init__(self) -> None:
        if not isinstance(self.recipe, Mean | Quantile | Maximum):
            raise OffbyError(
                f"The recipe of {self.key!r} must be offby.Mean, offby.Quantile or offby.Maximum."
            )
        for name, choices in (("unit", get_args(Unit)), ("better", get_args(Better))):
            if getattr(self, name) not in choices:
                raise OffbyError(f"{name} must be one of {choices}, not {getattr(self, name)!r}.")
        if not self.label:
            object.__setattr__(self, "label", self.key)


@dataclass(frozen=True)
class Entry:
    """A metric, the function in `offby` that computes it and, after `@`, its parameter."""

    example: Metric
    function: str
    build: Callable[[float], Metric] | None = None
