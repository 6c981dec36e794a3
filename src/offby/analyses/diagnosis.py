"""Every check on every model: their profiles, and what is wrong with them."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from offby.analyses.how_far import profile
from offby.analyses.how_sure import ranges
from offby.analyses.measured.breakdown import Breakdown
from offby.analyses.measured.model import DiagnosedModel
from offby.analyses.measured.overall import ByModel, Overall, Study, scores_alone
from offby.analyses.what_is_broken.breakage import find_breakage
from offby.analyses.what_is_broken.caps import find_cap
from offby.analyses.what_is_broken.outliers import FarOut, Outliers, far_out, find_outliers
from offby.analyses.what_is_broken.zeros import count_zeros, find_zeros
from offby.analyses.when.drift import find_drift
from offby.analyses.when.trends import Trend, trend_of
from offby.analyses.where.bands import BandTotals, PredictionBands, band_totals, find_band_faults
from offby.analyses.where.screening import screen
from offby.analyses.where.weak_segments import find_segment_faults
from offby.array_types import Indices
from offby.groups import Key
from offby.metrics.catalogue import find_metric
from offby.metrics.definition import Metric
from offby.metrics.errors_in_units import MAE
from offby.results import Estimate, Finding, Period, Profile, Range, Scores
from offby.scan.queries import ModelRows, Steps, together

PROFILED = [find_metric(key) for key in ("mae", "medae", "quantile@0.9", "rmse")]
_NO_BIAS = "Bias is undefined: only ranges are scored."


@dataclass(frozen=True, eq=False)
class FirstLook:
    """What one model's checks can gather in the first pass, as only the sample guides them."""

    far_out: FarOut | None = None
    trend: Trend | None = None
    bands: BandTotals | None = None
    worst: Indices = field(default_factory=lambda: np.empty(0, np.intp))  # the rows' positions
    zero_predictions: int = 0


def first_look(survey: Study, data: ModelRows) -> Steps[FirstLook]:
    """The queries of one model's checks that need no result of an earlier pass."""
    if survey.predictions.schema.only_ranges:
        return FirstLook()
    checks: list[Steps[Any]] = [
        far_out(data),
        trend_of(survey, data),
        band_totals(survey, data, ranges.covered_terms(data)),
        profile.worst_positions(data),
        count_zeros(data, in_actuals=False),
    ]
    return FirstLook(*(yield from together(checks)))


@dataclass(frozen=True, eq=False)
class FirstScan:
    overall: Overall
    median: float  # of the actual values
    sizes: dict[Key, Indices]
    zero_actuals: int
    looks: list[FirstLook]  # by model


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """A `broken` model's other faults are beside the point."""

    case: DiagnosedModel
    broken: Finding | None
    faults: list[Finding]
    bands: PredictionBands | None
    ranges: tuple[Range, ...]
    trend: Trend | None
    worst: Indices
    zeros: list[int]  # where runs of zeros start
    drift_periods: tuple[Period, ...] = ()

    @property
    def is_sound(self) -> bool:
        """A model that copies only some rows is judged on the others."""
        return not self.broken or 0 < self.broken.numbers.get("rows", 0) < self.case.data.size


@dataclass(frozen=True, eq=False)
class Diagnoses:
    overall: Overall
    of_models: list[Diagnosis]
    outliers: list[Outliers]
    flip: Finding | None
    zeros: tuple[Finding, int] | None  # in the actual values
    cap: Finding | None

    @property
    def positions(self) -> Indices:
        """Of the rows that the findings and the tables name."""
        named = [at for own in self.of_models for at in (*own.worst, *own.zeros)]
        named += [at for own in self.outliers for at in own.worst]
        return np.array([*named, *(self.zeros[1:] if self.zeros else ())], np.intp)

    def profiles(self, biases: ByModel, independent: bool) -> dict[str, Profile]:
        predictions, found = self.overall.predictions, {}
        if predictions.schema.only_ranges:
            return {own.case.model: _profile_of_ranges(own) for own in self.of_models}
        training = predictions.training and scores_alone(predictions.training, [MAE], independent)
        worst = profile.worst_rows(predictions, [own.worst for own in self.of_models])
        for own, rows in zip(self.of_models, worst, strict=True):
            mae, medae, nine_in_ten, rmse = (own.case.value(metric.key) for metric in PROFILED)
            model = own.case.model
            found[model] = Profile(
                model,
                mae,
                medae,
                nine_in_ten,
                None if np.isnan(rmse) else rmse,
                biases[model].estimate(model, "mbe", {}, len(predictions)),
                own.bands.as_bands() if own.bands else (),
                rows,
                training.cell(Estimate, 0, model, "mae") if training else None,
                own.trend.periods() if own.trend else (),
                own.ranges,
                own.drift_periods,
            )
        return found


def _profile_of_ranges(diagnosis: Diagnosis) -> Profile:
    """A profile without the figures of a point prediction."""
    case = diagnosis.case
    bias = Estimate(case.model, "mbe", {}, case.data.size, None, None, None, _NO_BIAS)
    return Profile(case.model, None, None, None, None, bias, (), (), ranges=diagnosis.ranges)


def diagnose_all(
    first: FirstScan,
    metrics: list[Metric],
    ranked: Metric,
    keys: list[Key],
    breakdowns: dict[Key, Breakdown],
    pairs: bool,
) -> Steps[Diagnoses]:
    """It searches `keys` for weak segments and, if asked, their `pairs`."""
    cases = [DiagnosedModel(first.overall, data.model) for data in first.overall.data]
    tables = [found.estimates for key in keys if (found := breakdowns.get(key)) and found.estimates]
    if first.overall.predictions.schema.only_ranges:
        of_models = yield from together(_diagnose_ranges(case, tables) for case in cases)
        return Diagnoses(first.overall, of_models, [], None, None, None)
    checks: list[Steps[Any]] = [
        find_outliers(cases, [look.far_out for look in first.looks], metrics, ranked),
        find_zeros(min(cases, key=lambda case: case.mae), True, first.zero_actuals),
        find_cap(first.overall.data[0]),
        *(_diagnose(case, first, keys, breakdowns, tables, pairs) for case in cases),
    ]
    (outliers, flip), zeros, cap, *of_models = yield from together(checks)
    return Diagnoses(first.overall, of_models, outliers, flip, zeros, cap)


def _diagnose_ranges(case: DiagnosedModel, tables: list[Scores]) -> Steps[Diagnosis]:
    """The checks that need no point prediction."""
    sums, crossed = yield from ranges.range_totals(case)
    scored = ranges.ranges_of(case, sums, None)
    faults = list(ranges.find_range_faults(case, scored, crossed, tables))
    return Diagnosis(case, None, faults, None, scored, None, np.empty(0, np.intp), [])


def _diagnose(
    case: DiagnosedModel,
    first: FirstScan,
    keys: list[Key],
    breakdowns: dict[Key, Breakdown],
    tables: list[Scores],
    pairs: bool,
) -> Steps[Diagnosis]:
    look = first.looks[case.index]
    trend, worst = look.trend, look.worst
    bands = look.bands.banded(case) if look.bands else None
    checks: list[Steps[Any]] = [
        find_breakage(case, first.median),
        ranges.range_totals(case),
        find_zeros(case, False, look.zero_predictions),
        find_drift(case, trend),
    ]
    # It is no news that a forecast misses by more further ahead.
    keys = [key for key in keys if key is not case.overall.predictions.schema.horizon]
    if keys and case.mae > 0:
        checks.append(find_segment_faults(case, screen(case, keys, breakdowns, pairs)))
    broken, (sums, crossed), zeros, (drift, periods), *weak = yield from together(checks)
    own = ranges.ranges_of(case, sums, bands)
    faults = [*filter(None, [zeros and zeros[0], drift]), *find_band_faults(bands)]
    faults += [*ranges.find_range_faults(case, own, crossed, tables), *(f for w in weak for f in w)]
    starts = [zeros[1]] if zeros else []
    return Diagnosis(case, broken, faults, bands, own, trend, worst, starts, periods)
