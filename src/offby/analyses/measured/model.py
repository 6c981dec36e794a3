"""One model under diagnosis, and the significance test that band and segment findings share."""

import math
from dataclasses import dataclass

import numpy as np

from offby.analyses.measured.overall import MeasuredStudy
from offby.array_types import Floats, Mask
from offby.inference.design import Design, t_critical
from offby.scan.batch import Batch
from offby.scan.queries import ModelRows

FEWEST_ROWS = 20  # in a band or segment that a finding names
_SEARCHES = 4  # band-bias, band-error, weak-segment and segment-bias share the false alarms


@dataclass(frozen=True, eq=False)
class DiagnosedModel:
    """One of the measured models, as the checks that look for its faults see it."""

    overall: MeasuredStudy
    index: int  # its place in the schema

    @property
    def name(self) -> str:
        """The model's name, as results give it."""
        return self.overall.models[self.index]

    @property
    def rows(self) -> ModelRows:
        """All the model's rows, which are reached through queries."""
        return self.overall.rows_by_model[self.index]

    @property
    def sample(self) -> Batch:
        """The model's sampled rows, which cost no pass to read."""
        return self.rows.sample()

    @property
    def mae(self) -> float:
        """The model's MAE over all rows, against which a fault's size is judged."""
        return self.value("mae")

    def value(self, key: str) -> float:
        """The model's value of a measured metric over all rows, or NaN if it is undefined."""
        return self.overall.measured[self.index][key].value

    @np.errstate(all="ignore")
    def is_sure(
        self,
        gap: Floats | float,
        totals: Floats,
        design: Design,
        *,
        share: Floats | float,
        tried: int,
        miss_over_root_n: Floats | float | None = None,
    ) -> Mask:
        """Whether each group's mean is past a yardstick by a `gap` that chance does not explain.

        It is a t test on `totals`, by group and unit, with Bonferroni's correction for the groups
        `tried`, the models and the kinds of search. The yardstick comes from the other rows, so
        it is less sure the larger a group's `share` of the weight.

        A test of bias gives `miss_over_root_n`: a mean absolute error over the root of the group's
        rows. That sets a floor under the standard error, so that the errors count as no tamer than
        those of all rows, since a group may happen to hold none of the rare large values.
        """
        mean = totals.sum(axis=1) / design.group_weights
        influence = (totals - mean[:, None] * design.weights) / design.weight_without_unit
        spread = design.sampling_error_for_a_search(influence, signed=miss_over_root_n is not None)
        floor: Floats | float = 0
        if miss_over_root_n is not None:
            rmse = self.value("rmse")
            rmse_per_mae = 0 if math.isnan(rmse) else rmse / self.mae
            floor = rmse_per_mae * miss_over_root_n
        standard_error = np.maximum(spread.standard_error, floor)

        alpha = design.alpha / (_SEARCHES * len(self.overall.rows_by_model) * tried)
        critical = t_critical(spread.freedom, alpha / 2)
        is_beyond = gap > critical * standard_error / np.sqrt(1 - share)
        is_significant: Mask = is_beyond & design.usable & (share < 1)
        return is_significant
