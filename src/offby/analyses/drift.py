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
_MOST_SERIES_APART = 50  # those with the most error are each searched for a drift of their own
_PRIOR_ROWS = 5  # a group with fewer in the sample counts mostly as usual
_LEAST_STAKE = 0.001  # of all the error
_FEWEST_BEFORE, _FEWEST_AFTER = 12, 3
_MATERIAL_GROWTH = 1.4
_MATERIAL_LEAN = 0.6  # of the usual miss
_DATES_TRIED = 12  # about how many independent tests all the starting dates are worth
_CARRIED = 0.7  # of the growth, by the series that are named
_MOST_NAMED = 3


@dataclass(frozen=True, eq=False)
class Trend:
    """Totals by line and period: the miss, the error, the usual miss, the weight, the rows
    and the size of the prediction.
    """

    firsts: NDArray[Any]
    lasts: NDArray[Any]
    period_of_step: Indices
    apart: Indices  # the series that have a line of their own, after that of all the others
    sums: Floats

    def periods(self) -> tuple[Period, ...]:
        count = len(self.firsts)
        step = next(step for step in (1, 7, 14) if count <= step * _MOST_SHOWN)
        starts = np.unique(np.arange(count - step, -step, -step).clip(min=0))  # the last is whole
        miss, error, usual, weight, rows, _ = np.add.reduceat(self.sums.sum(axis=1), starts, axis=1)
        firsts, lasts = self.firsts[starts], self.lasts[np.append(starts[1:], count) - 1]
        figures = (np.array([miss, error, usual]) / weight).tolist()
        return tuple(
            map(Period, _texts(firsts), _texts(lasts), rows.astype(int).tolist(), *figures)
        )


def trend_of(survey: Survey, data: Data) -> Steps[Trend | None]:
    timeline, schema = survey.units.timeline, survey.predictions.schema
    if timeline is None or len(timeline.moments) < 2:
        return None
    _, starts, period_of_step = np.unique(_period_starts(timeline.moments), True, True)
    sample, series = data.sample(), schema.series
    yardstick = Yardstick.of(sample)
    # A forecast further ahead, or of a noisier series, is expected to miss by more.
    factors, expected = {}, sample[yardstick.usual_miss]
    apart, line_of = np.zeros(0, np.intp), np.zeros(0, np.intp)
    for key in filter(None, (schema.horizon, series)):
        groups = Codes(sample.block.column(key.codes).astype(np.intp), len(key))
        misses, seen = groups.sums(sample[absolute_error]), groups.sums(None)
        ratios = np.nan_to_num(misses / groups.sums(expected), nan=1, posinf=1)
        factors[key] = (ratios * seen + _PRIOR_ROWS) / (seen + _PRIOR_ROWS)
        expected = expected * factors[key][groups.codes]
        if key is series:
            apart = np.argsort(-misses, kind="stable")[:_MOST_SERIES_APART]
            line_of = np.zeros(len(key), np.intp)
            line_of[apart] = np.arange(len(apart)) + 1

    def totals(batch: Batch) -> Floats:
        block, usual = batch.block, batch[yardstick.usual_miss]
        for key, own in factors.items():
            usual = usual * own.take(block.column(key.codes))
        codes = block.shared(Trend, lambda: period_of_step.take(block.column(timeline.steps)))
        if series is not None:
            codes = codes + line_of.take(block.column(series.codes)) * len(starts)
        cells = Codes(codes, (len(apart) + 1) * len(starts))
        columns = (batch[absolute_error], batch.error, usual, np.abs(batch.predicted))
        *sums, size = (cells.sums(batch.weighted(column)) for column in columns)
        rows = cells.sums(None)
        weight = rows if batch.weight is None else cells.sums(batch.weight)
        return np.reshape([*sums, weight, rows, size], (6, -1, len(starts)))

    (sums,) = yield data.ask(totals)
    firsts, lasts = timeline.moments[starts], timeline.moments[np.append(starts[1:], 0) - 1]
    firsts[0], lasts[-1] = timeline.time.first, timeline.time.last
    return Trend(firsts, lasts, period_of_step, apart, sums)


def find_drift(case: Case, trend: Trend | None) -> Steps[Finding | None]:
    if trend is None or case.mae == 0:
        return None
    whole, series = trend.sums.sum(axis=1), case.overall.predictions.schema.series
    lines: dict[int | None, Floats] = {None: whole}
    if len(trend.apart) > 1:
        lines |= zip(trend.apart.tolist(), trend.sums.transpose(1, 0, 2)[1:], strict=True)
    # All the rows get half of the false alarms, and the series share the rest.
    alpha = case.overall.design.alpha / len(case.overall.data) / min(len(lines), 2)
    starts = {
        code: _change(sums, alpha / (1 if code is None else len(series or lines)))
        for code, sums in lines.items()
    }
    stakes = {c: _at_stake(lines[c], at) / whole[0].sum() for c, at in starts.items() if at}
    if max(stakes.values(), default=0) < _LEAST_STAKE:
        return None
    # A series that explains most of a change tells it better than the whole does.
    code = max(stakes, key=lambda code: stakes[code] * (_CARRIED if code is None else 1))
    start = starts[code] or 0
    before, after = _either_side(lines[code], start)
    grown, segment, names = _growth(before, after) >= _MATERIAL_GROWTH, {}, []
    if series is not None and code is not None:
        segment, names = series.segment(code), [series.label(code)]
    elif series is not None and len(series) > 1:
        side = 0 if grown else int(np.sign(after[1]))
        names = [*map(series.label, (yield from _carriers(case, trend, series, start, side)))]
    (old, old_bias), (new, new_bias) = ((own[:2] / own[3]).tolist() for own in (before, after))
    numbers: dict[str, Any] = {
        "since": _texts(trend.firsts[[start]])[0],
        "before": old,
        "after": new,
    }
    numbers |= {"bias_before": old_bias, "bias_after": new_bias, "rows": int(after[4])}
    numbers |= {"series": names, "metric": "mae" if grown else "mbe"}
    text = _sentence(case, numbers, bool(segment), grown, _leans_anew(before, after))
    # What is happening now matters more than its share of the rows says.
    return Finding("drift", case.model, text, float(0.5 + stakes[code]), numbers, segment)


def _either_side(sums: Floats, start: int) -> tuple[Floats, Floats]:
    return sums[:, :start].sum(axis=1), sums[:, start:].sum(axis=1)


def _growth(before: Floats, after: Floats) -> float:
    """Of the miss, past that of the usual miss and past any of the predictions themselves."""
    miss, _, usual, weight, _, size = after / before
    return float(miss / np.fmax(usual, size if size > weight else 0))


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
    before, after = _either_side(sums, start)
    return float(np.abs(after[:2] - before[:2] / before[2] * after[2]) @ [1, 0.25])


@np.errstate(all="ignore")
def _change(sums: Floats, alpha: float) -> int | None:
    """Where two levels best fit the misses, or else the errors, each over the usual miss."""
    filled = np.flatnonzero(sums[2] > 0)
    count, (miss, error, usual) = len(filled), sums[:3, filled]
    starts = np.arange(_FEWEST_BEFORE, count - _FEWEST_AFTER + 1)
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
        before, after = _either_side(sums[:, filled], starts[at])
        variance, freedom = _long_run_variance(old)
        if grows:
            variance /= earlier[at] ** 2
            level = np.median(new) / np.median(old), _growth(before, after)
            material = min(level) >= _MATERIAL_GROWTH  # one bad day moves no median
        else:
            variance *= max(new.var() / old.var(), 1)
            material = _leans_anew(before, after) and abs(np.median(new)) > abs(later[at]) / 2
        score = float(np.sqrt(ratios[at] / variance))
        if material and score > -stdtrit(freedom, alpha / (3 * _DATES_TRIED)):
            return int(filled[starts[at]])
    return None


def _long_run_variance(values: Floats) -> tuple[float, float]:
    """As for an AR(1) series, unless longer blocks vary more. With its degrees of freedom."""
    gaps, count = values - values.mean(), len(values)
    stretch = float(stretch_of(gaps[1:] @ gaps[:-1] / (gaps @ gaps), count))
    size = max(count // 12, 1)
    blocks = gaps[count % size :].reshape(-1, size).mean(axis=1)
    return max(gaps.var() * stretch, blocks.var(ddof=1) * size), max(count / stretch / 2, 4)


def _carriers(case: Case, trend: Trend, series: Key, start: int, side: int) -> Steps[list[int]]:
    """The few series that hold most of the growth in the miss or, by its `side`, in the lean."""
    timeline, first_step = case.overall.units.timeline, trend.period_of_step.searchsorted(start)
    assert timeline is not None

    def totals(batch: Batch) -> Floats:
        late = batch.block.column(timeline.steps) >= first_step
        cells = Codes(batch.block.column(series.codes).astype(np.intp) * 2 + late, 2 * len(series))
        own = batch.weighted(side * batch.error if side else batch[absolute_error])
        return np.reshape([cells.sums(own), cells.sums(batch.weight)], (2, -1, 2))

    ((own, weights),) = yield case.data.ask(totals)
    changes = own[:, 1] - np.nan_to_num(own[:, 0] / weights[:, 0]) * weights[:, 1]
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
