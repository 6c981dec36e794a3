"""Error and bias over time, and the date since which a model has been worse or has leaned."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from offby import wording
from offby.analyses.case import Case
from offby.analyses.overall import Survey
from offby.analyses.yardstick import Yardstick
from offby.groups import Key
from offby.inference.design import stretch_of
from offby.metrics.definition import Floats
from offby.metrics.terms import absolute_error
from offby.results import Finding, Period
from offby.scan.batch import Batch, Indices
from offby.scan.queries import Data, Steps
from offby.scan.totals import Codes

_MOST_PERIODS = 800
_MOST_SHOWN = 120
_MOST_SERIES_APART = 50  # these few are each searched for a drift of their own
_FEWEST_BEFORE, _FEWEST_AFTER = 12, 3
_MATERIAL_GROWTH = 1.4
_MATERIAL_LEAN = 0.6  # of the usual miss
_DATES_TRIED = 12  # about how many independent tests all the starting dates are worth
_CARRIED = 0.7  # of the growth, by the series that are named
_MOST_NAMED = 3


@dataclass(frozen=True, eq=False)
class Trend:
    """Totals by series and period: the miss, the error, the usual miss, the weight and the rows."""

    firsts: NDArray[Any]
    lasts: NDArray[Any]
    period_of_step: Indices
    series: Key | None  # where there is a line for each
    sums: Floats

    def periods(self) -> tuple[Period, ...]:
        count = len(self.firsts)
        step = next(step for step in (1, 7, 14) if count <= step * _MOST_SHOWN)
        starts = np.unique(np.arange(count - step, -step, -step).clip(min=0))  # the last is whole
        miss, error, usual, weight, rows = np.add.reduceat(self.sums.sum(axis=1), starts, axis=1)
        firsts, lasts = self.firsts[starts], self.lasts[np.append(starts[1:], count) - 1]
        figures = (np.array([miss, error, usual]) / weight).tolist()
        return tuple(
            map(Period, _texts(firsts), _texts(lasts), rows.astype(int).tolist(), *figures)
        )


@dataclass(frozen=True)
class _Change:
    score: float
    start: int
    line: int | None  # a series' own, or of all


def trend_of(survey: Survey, data: Data) -> Steps[Trend | None]:
    timeline, schema = survey.units.timeline, survey.predictions.schema
    if timeline is None or len(timeline.moments) < 2:
        return None
    _, starts, period_of_step = np.unique(_period_starts(timeline.moments), True, True)
    series = schema.series if schema.series and len(schema.series) <= _MOST_SERIES_APART else None
    lines, sample, horizon = len(series) if series else 1, data.sample(), schema.horizon
    yardstick = Yardstick.of(sample)
    by_horizon = np.ones(0)
    if horizon is not None:  # a forecast further ahead is expected to miss by more
        ahead = Codes(sample.block.column(horizon.codes).astype(np.intp), len(horizon))
        own, usual = (ahead.sums(sample[t]) for t in (absolute_error, yardstick.usual_miss))
        by_horizon = np.nan_to_num(own / usual, nan=1, posinf=1)

    def totals(batch: Batch) -> Floats:
        block, usual = batch.block, batch[yardstick.usual_miss]
        if horizon is not None:
            usual = usual * by_horizon.take(block.column(horizon.codes))

        def cells() -> tuple[Codes, Floats, Floats]:
            codes = period_of_step.take(block.column(timeline.steps))
            if series is not None:
                codes += block.column(series.codes).astype(np.intp) * len(starts)
            found = Codes(codes, lines * len(starts))
            rows = found.sums(None)
            return found, rows if batch.weight is None else found.sums(batch.weight), rows

        found, weight, rows = block.shared(Trend, cells)
        sums = [found.sums(batch.weighted(v)) for v in (batch[absolute_error], batch.error, usual)]
        return np.reshape([*sums, weight, rows], (5, lines, -1))

    (sums,) = yield data.ask(totals)
    firsts, lasts = timeline.moments[starts], timeline.moments[np.append(starts[1:], 0) - 1]
    firsts[0], lasts[-1] = timeline.time.first, timeline.time.last
    return Trend(firsts, lasts, period_of_step, series, sums)


def find_drift(case: Case, trend: Trend | None) -> Steps[Finding | None]:
    if trend is None or case.mae == 0:
        return None
    lines = {None: trend.sums.sum(axis=1)} | dict(enumerate(trend.sums.transpose(1, 0, 2)))
    lines = lines if trend.series else {None: lines[None]}
    # All the rows get half of the false alarms, and the series share the rest.
    alpha = case.overall.design.alpha / len(case.overall.data) / (2 if trend.series else 1)
    found = [
        _change(sums, line, alpha / (1 if line is None else len(lines) - 1))
        for line, sums in lines.items()
    ]
    stakes = {c: _at_stake(lines[c.line], c.start) / lines[None][0].sum() for c in found if c}
    if not stakes:
        return None
    # A series that explains most of a change tells it better than the whole does.
    change = max(stakes, key=lambda c: stakes[c] * (_CARRIED if c.line is None else 1))
    before, after = (own.sum(axis=1) for own in np.split(lines[change.line], [change.start], 1))
    (since,), series = _texts(trend.firsts[[change.start]]), case.overall.predictions.schema.series
    segment, carriers = {}, []
    if series is not None and change.line is not None:
        segment = series.segment(change.line)
        carriers = [change.line]
    elif series is not None:
        carriers = yield from _carriers(case, trend, series, change.start, before, after)
    names = [series.label(code) for code in carriers] if series else []
    (old, old_bias), (new, new_bias) = ((own[:2] / own[3]).tolist() for own in (before, after))
    numbers: dict[str, Any] = {"since": since, "before": old, "after": new}
    numbers |= {"bias_before": old_bias, "bias_after": new_bias}
    numbers |= {"rows": int(after[4]), "series": names}
    grown = after[0] / after[2] >= _MATERIAL_GROWTH * before[0] / before[2]
    numbers["metric"] = "mae" if grown else "mbe"
    text = _sentence(case, numbers, bool(segment), grown, _leans_anew(before, after))
    # What is happening now matters more than its share of the rows says.
    return Finding("drift", case.model, text, float(0.5 + stakes[change]), numbers, segment)


def _sentence(case: Case, numbers: dict[str, Any], alone: bool, grown: bool, leans: bool) -> str:
    names, bias = [*map(wording.short, numbers["series"])], numbers["bias_after"]
    start = f"since {numbers['since']}" + (f" on {names[0]}" if alone else "")
    lean = f"{wording.direction(bias)} by {case.amount(abs(bias))}"
    if grown:
        text = f"has got worse {start}: it misses by {case.amount(numbers['after'])} on average"
        text += f", against {case.amount(numbers['before'])} before" + f", and {lean}" * leans
    else:
        text = f"has begun to lean {start}: it {lean} on average"
    carry = f" Most of that is in {wording.joined(names)}." if names and not alone else ""
    return f"{case.name} {text}.{carry}"


def _leans_anew(before: Floats, after: Floats) -> bool:
    old, new = before[1] / before[2], after[1] / after[2]
    return bool(
        min(abs(new - old), abs(new)) >= _MATERIAL_LEAN * after[0] / after[2]
        and abs(new) > abs(old)
    )


def _at_stake(sums: Floats, start: int) -> float:
    before, after = (own.sum(axis=1) for own in np.split(sums, [start], 1))
    return float(np.abs(after[:2] - before[:2] / before[2] * after[2]) @ [1, 0.25])


@np.errstate(all="ignore")
def _change(sums: Floats, line: int | None, alpha: float) -> _Change | None:
    """The best fit of two levels to the misses, or else to the errors, each over the usual miss."""
    filled = np.flatnonzero(sums[2] > 0)
    count, (miss, error, usual) = len(filled), sums[:3, filled]
    starts = np.arange(max(_FEWEST_BEFORE, count // 4), count - _FEWEST_AFTER + 1)
    for grows, values in ((True, miss / usual), (False, error / usual)) if len(starts) else ():
        earlier = values.cumsum()[starts - 1] / starts
        later = (values.sum() - earlier * starts) / (count - starts)
        if grows:  # the likelihood ratio of sizes, whose spread grows with their level
            fit = starts * np.log(earlier) + (count - starts) * np.log(later)
            ratios = np.where(later > earlier, 2 * (count * np.log(values.mean()) - fit), 0)
        else:
            ratios = (later - earlier) ** 2 * starts * (count - starts) / count
        at = int(np.nan_to_num(ratios).argmax())
        old, new = np.split(values, [starts[at]])
        before, after = (own.sum(axis=1) for own in np.split(sums[:, filled], [starts[at]], 1))
        variance, freedom = _long_run_variance(old)
        if grows:
            variance /= earlier[at] ** 2
            level = np.median(new) / np.median(old), after[0] / after[2] / (before[0] / before[2])
            material = min(level) >= _MATERIAL_GROWTH  # one bad day moves no median
        else:
            variance *= max(new.var() / old.var(), 1)
            material = _leans_anew(before, after) and abs(np.median(new)) > abs(later[at]) / 2
        score = float(np.sqrt(ratios[at] / variance))
        if material and score > -stdtrit(freedom, alpha / (3 * _DATES_TRIED)):
            return _Change(score, int(filled[starts[at]]), line)
    return None


def _long_run_variance(values: Floats) -> tuple[float, float]:
    """As for an AR(1) series, unless longer blocks vary more. With its degrees of freedom."""
    gaps, count = values - values.mean(), len(values)
    stretch = float(stretch_of(gaps[1:] @ gaps[:-1] / (gaps @ gaps), count))
    size = max(count // 12, 1)
    blocks = gaps[count % size :].reshape(-1, size).mean(axis=1)
    return max(gaps.var() * stretch, blocks.var(ddof=1) * size), max(count / stretch / 2, 4)


def _carriers(
    case: Case, trend: Trend, series: Key, start: int, before: Floats, after: Floats
) -> Steps[list[int]]:
    """The few series that hold most of the change, if a few do."""
    timeline = case.overall.units.timeline
    assert timeline is not None
    if trend.series is not None:
        sums = np.add.reduceat(trend.sums[[0, 1, 3]], [0, start], axis=2)
    else:
        first_step = int(trend.period_of_step.searchsorted(start))

        def totals(batch: Batch) -> Floats:
            late = batch.block.column(timeline.steps) >= first_step
            cells = Codes(
                batch.block.column(series.codes).astype(np.intp) * 2 + late, 2 * len(series)
            )
            own = [batch.weighted(batch[absolute_error]), batch.weighted(batch.error), batch.weight]
            return np.reshape([*map(cells.sums, own)], (3, -1, 2))

        (sums,) = yield case.data.ask(totals)
    grown = after[0] / after[2] >= _MATERIAL_GROWTH * before[0] / before[2]
    own = sums[0] if grown else sums[1] * np.sign(after[1])
    changes = own[:, 1] - np.nan_to_num(own[:, 0] / sums[2, :, 0]) * sums[2, :, 1]
    order = np.argsort(-changes, kind="stable")[:_MOST_NAMED]
    enough = changes[order].cumsum() >= _CARRIED * changes.clip(min=0).sum()
    return order[: enough.argmax() + 1].tolist() if enough.any() else []


def _period_starts(moments: NDArray[Any]) -> NDArray[Any]:
    """Each time as it is or, where they are too many, its hour, day, month or even stretch."""
    calendar = [moments.astype(f"M8[{unit}]") for unit in "hDM" if moments.dtype.kind == "M"]
    for own in (moments, *calendar):
        if _MOST_PERIODS / 25 < np.count_nonzero(own[1:] != own[:-1]) < _MOST_PERIODS:
            return own
    return np.arange(len(moments)) * min(len(moments), _MOST_PERIODS) // len(moments)


def _texts(moments: NDArray[Any]) -> list[str]:
    if moments.dtype.kind != "M":
        return [wording.exact(float(moment)) for moment in moments]
    return [text.replace("T", " ") for text in np.datetime_as_string(moments, "auto").tolist()]
