"""A report's first scan: all that can be gathered with only the sample as a guide."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from offby.analyses.how_far.worst_rows import worst_positions
from offby.analyses.how_sure.ranges import covered_terms
from offby.analyses.measured.overall import MeasuredStudy, Study
from offby.analyses.what_is_broken.huge_misses import HugeMisses, gather_huge_misses
from offby.analyses.what_is_broken.zeros import count_zeros
from offby.analyses.when.trends import Trend, trend_of
from offby.analyses.where.bands import BandTotals, band_totals
from offby.array_types import Indices
from offby.groups import Key
from offby.metrics import ranges, terms
from offby.metrics.catalogue import find_metric
from offby.metrics.definition import Metric
from offby.predictions import Schema
from offby.scan.queries import ModelRows, Steps, alongside, answers, together
from offby.scan.segments import group_sizes
from offby.scan.selection import select

# Every model's profile has these, whichever metrics were asked for.
PROFILED = [find_metric(key) for key in ("mae", "medae", "quantile@0.9", "rmse")]
_WIS_PARTS = (ranges.WIS, ranges.WIS_OVER, ranges.WIS_UNDER)


@dataclass(frozen=True, eq=False)
class FirstLook:
    """What one model's checks gather in the first scan: nothing, where only ranges are scored."""

    huge_misses: HugeMisses | None = None
    trend: Trend | None = None
    bands: BandTotals | None = None
    worst_positions: Indices = field(default_factory=lambda: np.empty(0, np.intp))
    zero_predictions: int = 0  # how many are exactly 0


@dataclass(frozen=True, eq=False)
class FirstScan:
    """The answers of the first scan, from which the breakdowns and the diagnoses start."""

    overall: MeasuredStudy
    median_actual: float
    sizes: dict[Key, Indices]  # the rows in each segment of `by`, each series and each fit
    zero_actuals: int  # how many are exactly 0
    looks: list[FirstLook]  # by model


def first_scan(study: Study, metrics: Sequence[Metric]) -> Steps[FirstScan]:
    """The metrics over all rows, with every other query that can share their passes."""
    schema = study.predictions.schema
    fits = schema.refits.key if schema.refits else None
    keys = list(dict.fromkeys(filter(None, (*schema.by, schema.series, fits))))
    wis_parts = _WIS_PARTS if ranges.WIS in metrics or _has_only_quantiles(schema) else ()
    rows = study.rows_by_model[0]  # the actual values and the keys are the same for every model

    overall, median_actual, sizes, zero_actuals, looks = yield from alongside(
        study.measure([*PROFILED, *wis_parts, *metrics]),
        select(rows, terms.actual, 0.5),
        answers(rows.ask(*map(group_sizes, keys))),
        count_zeros(rows, in_actuals=True),
        together(_first_look(study, model_rows) for model_rows in study.rows_by_model),
    )
    return FirstScan(
        overall,
        median_actual=median_actual,
        sizes=dict(zip(keys, sizes, strict=True)),
        zero_actuals=zero_actuals,
        looks=looks,
    )


def _has_only_quantiles(schema: Schema) -> bool:
    """Whether some model gives quantiles and no whole distribution, so that WIS is its score."""
    return any(model.quantiles and not model.is_a_distribution for model in schema.models)


def _first_look(study: Study, model_rows: ModelRows) -> Steps[FirstLook]:
    """The answers to those of one model's checks that need no result of an earlier pass."""
    if study.predictions.schema.only_ranges:
        return FirstLook()
    huge_misses, trend, bands, worst, zero_predictions = yield from alongside(
        gather_huge_misses(model_rows),
        trend_of(study, model_rows),
        band_totals(study, model_rows, covered_terms(model_rows)),
        worst_positions(model_rows),
        count_zeros(model_rows, in_actuals=False),
    )
    return FirstLook(huge_misses, trend, bands, worst, zero_predictions)
