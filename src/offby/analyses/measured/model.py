"""One model under diagnosis, and the test that findings share."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from offby.analyses.measured.overall import Overall
from offby.array_types import Floats
from offby.inference.design import Design, t_critical
from offby.scan.batch import Batch
from offby.scan.queries import ModelRows

FEWEST_ROWS = 20  # in a band or segment that a finding names
_SEARCHES = 4  # band-bias, band-error, weak-segment and segment-bias share the false alarms


@dataclass(frozen=True, eq=False)
class DiagnosedModel:
    overall: Overall
    index: int

    @property
    def model(self) -> str:
        return self.overall.models[self.index]

    @property
    def data(self) -> ModelRows:
        return self.overall.data[self.index]

    @property
    def sample(self) -> Batch:
        return self.data.sample()

    @property
    def mae(self) -> float:
        return self.value("mae")

    def value(self, key: str) -> float:
        return self.overall.measured[self.index][key].value

    @np.errstate(all="ignore")
    def is_sure(
        self,
        gap: Any,
        totals: Floats,
        design: Design,
        share: Any,
        tried: int,
        usual_miss: Any = None,
    ) -> Any:
        """Whether some groups' means clear a yardstick by more than `tried` tries explain.

        The yardstick comes from the other rows, so it is less sure the larger a group's `share`.
        For a bias, `usual_miss` is over the root of the rows. The errors then count as no tamer
        than those of all rows, since a group may happen to hold none of the rare large values.
        """
        mean = totals.sum(axis=1) / design.total
        influence = (totals - mean[:, None] * design.weights) / design.rest
        spread = design.spread_for_a_search(influence, signed=usual_miss is not None)
        wildness = 0 if math.isnan(self.value("rmse")) else self.value("rmse") / self.mae
        error = np.maximum(spread.error, 0 if usual_miss is None else wildness * usual_miss)
        alpha = design.alpha / (_SEARCHES * len(self.overall.data) * tried)
        beyond = gap > t_critical(spread.freedom, alpha / 2) * error / np.sqrt(1 - share)
        return beyond & design.usable & (share < 1)
