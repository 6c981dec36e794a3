"""Every check on one model: its profile, and what is wrong with it."""

from dataclasses import dataclass
from typing import Any

from offby.analyses import profile, ranges
from offby.analyses.bands import Banded, banded, find_band_faults
from offby.analyses.case import Case
from offby.analyses.drift import Trend, find_drift
from offby.analyses.pipeline import find_breakage
from offby.analyses.screening import screen
from offby.analyses.segments import Breakdown
from offby.analyses.weak_segments import find_segment_faults
from offby.analyses.zeros import find_zeros
from offby.groups import Key
from offby.metrics.catalogue import find_metric
from offby.results import Estimate, Finding, Profile, Range, WorstRow
from offby.scan.batch import Indices
from offby.scan.queries import Steps, together

PROFILED = [find_metric(key) for key in ("mae", "medae", "quantile@0.9", "rmse", "mbe")]


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """A `broken` model's other faults are beside the point."""

    case: Case
    broken: Finding | None
    faults: list[Finding]
    bands: Banded | None
    ranges: tuple[Range, ...]
    trend: Trend | None
    worst: Indices
    zeros: list[int]  # where runs of zeros start

    @property
    def is_sound(self) -> bool:
        return not self.broken or (self.broken.code == "copied-actuals" and self.case.mae > 0)

    def profile(
        self, bias: Estimate, worst: tuple[WorstRow, ...], training: Estimate | None
    ) -> Profile:
        mae, medae, nine_in_ten, rmse, _ = (self.case.value(metric.key) for metric in PROFILED)
        return Profile(
            self.case.model,
            mae,
            medae,
            nine_in_ten,
            None if rmse != rmse else rmse,
            bias,
            self.bands.as_bands() if self.bands else (),
            worst,
            training,
            self.trend.periods() if self.trend else (),
            self.ranges,
        )


def diagnose(
    case: Case,
    median: float,
    trend: Trend | None,
    keys: list[Key],
    breakdowns: dict[Key, Breakdown],
    pairs: bool,
) -> Steps[Diagnosis]:
    """It searches `keys` for weak segments and, if asked, their `pairs`."""
    checks: list[Steps[Any]] = [
        find_breakage(case, median),
        banded(case, ranges.covered_terms(case)),
        ranges.range_totals(case),
        profile.worst_positions(case),
        find_zeros(case, in_actuals=False),
        find_drift(case, trend),
    ]
    if keys and case.mae > 0:
        checks.append(find_segment_faults(case, screen(case, keys, breakdowns, pairs)))
    broken, bands, (sums, crossed), worst, zeros, drift, *weak = yield from together(checks)
    own = ranges.ranges_of(case, sums, bands)
    tables = [found.estimates for key in keys if (found := breakdowns.get(key)) and found.estimates]
    faults = [*filter(None, [zeros and zeros[0], drift]), *find_band_faults(bands)]
    faults += [*ranges.find_range_faults(case, own, crossed, tables), *(f for w in weak for f in w)]
    return Diagnosis(case, broken, faults, bands, own, trend, worst, [zeros[1]] if zeros else [])
