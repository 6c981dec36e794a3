"""One model under diagnosis, and the test that findings share."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from scipy.special import stdtrit

from offby import wording
from offby.inference.assessed import Assessed, length
from offby.inference.units import Sureness, Units
from offby.results import Context, Profile
from offby.scan.dataset import Data
from offby.scan.panel import Panel

FEWEST_ROWS = 20  # in a band or segment that a finding names
_SEARCHES = 4  # band-bias, band-error, weak-segment and segment-bias share the false alarms


@dataclass(frozen=True)
class Part:
    """A band of one model's rows, measured."""

    label: str
    units: Units
    rows: int
    share: float  # of the weight
    mean_prediction: float
    mean_size: float  # of the predictions
    mae: Assessed
    bias: Assessed


@dataclass(frozen=True)
class Case:
    panel: Panel  # all the models
    units: Units
    sureness: Sureness
    unit: str | None
    context: Context
    profile: Profile
    bands: list[Part]
    place: Callable[[int], str]  # of its predictions

    @property
    def model(self) -> str:
        return self.profile.model

    @property
    def name(self) -> str:
        return wording.subject(self.model, len(self.panel.names))

    @property
    def data(self) -> Data:
        return self.panel.data(self.model)

    def amount(self, value: float) -> str:
        return wording.rough(value, self.unit)

    def is_sure(
        self,
        gap: float,
        found: Assessed,
        units: Units,
        share: float,
        tried: int,
        least_error: float = 0,
    ) -> bool:
        """Whether some rows clear a yardstick by more than the luck of `tried` tries explains.

        The yardstick comes from the other rows, so it is less sure the larger the part's `share`.
        """
        if found.spread is None or share >= 1:
            return False
        alpha = self.sureness.alpha / (_SEARCHES * len(self.panel.names) * tried)
        error = max(length(found.spread), least_error) / (1 - share) ** 0.5
        return bool(gap > -stdtrit(units.freedom, alpha / 2) * error)

    def bias_error(self, mae: float, rows: int) -> float:
        """The standard error of some rows' bias, if their errors are as wild as those of all rows.

        Their own spread is too small when they happen to hold none of the rare large values.
        """
        return (self.profile.rmse or 0) / self.profile.mae * mae / math.sqrt(rows)
