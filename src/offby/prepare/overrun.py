"""Whether the actual values have stopped, while the predictions go on."""

from typing import Any

import numpy as np
import pyarrow as pa

from offby import wording
from offby.engine.parts import Part, size_of
from offby.errors import counted
from offby.prepare.cases import Cases
from offby.prepare.dates import Calendar
from offby.prepare.values import plain, texts_of
from offby.read.columns import Label, Number

_MOST_NAMED = 3


def overrun_of(cases: Cases, stretch: Any) -> str | None:
    """A sentence, if some series is predicted further past its last actual value than is due.

    That is further than both the `stretch` of time and the longest horizon.
    """
    layout, sample = cases.layout, cases.store.sample
    time, horizon = Label(layout.time or ""), Label(layout.horizon or "")
    actual, points = Number(layout.actual), [model.point for model in cases.models]
    weight = layout.weight
    series, start = cases.segments.exact(layout.series), min(cases.survey.latest)
    counts_steps = horizon in sample and pa.types.is_integer(sample[horizon].type)

    def of_part(part: Part, _: int) -> tuple[np.ndarray, float]:
        """By series, the last time with an actual value and that with a prediction."""
        times, ends = plain(part[time]), np.full((2, len(series) if series else 1), start)
        codes = series.codes(part) if series else np.zeros(size_of(part), np.intp)
        lacks_all = np.all([np.isnan(part[point]) for point in points], axis=0)
        is_unscored = np.isnan(part[actual]) | (bool(weight) and part[Number(weight or "")] == 0)
        for end, is_lacking in zip(ends, (is_unscored, lacks_all), strict=True):
            rows = ~(is_lacking | np.isnan(times))
            np.maximum.at(end, codes[rows], times[rows].astype(end.dtype))
        return ends, np.fmax.reduce(plain(part[horizon]), initial=0) if counts_steps else 0

    (stops, lasts), longest = cases.store.fold(
        of_part, lambda first, later: (np.maximum(first[0], later[0]), max(first[1], later[1]))
    )
    late = np.flatnonzero(lasts - stops > stretch)
    calendar = Calendar.of(sample[time], np.zeros(size_of(sample))) if len(late) else None
    if calendar and calendar.step:
        steps = calendar.count(pa.array(lasts[late])) - calendar.count(pa.array(stops[late]))
        late = late[steps > longest * calendar.step]
    if not len(late):
        return None
    newest = late[stops[late].argmax()]
    stop, last = texts_of(pa.array([stops[newest], lasts[newest]]))
    whose = ""
    if series and len(late) < len(series):
        labels = wording.joined(
            [wording.short(series.label(at)) for at in late.tolist()], _MOST_NAMED
        )
        whose = f" of {len(late):,} of the {len(series):,} series ({labels})"
    age = _duration(lasts[newest] - stops[newest])
    return f"The actual values{whose} stop by {stop}, {age} before the last prediction, at {last}."


def _duration(gap: Any) -> str:
    if not isinstance(gap, np.timedelta64):
        return wording.number(float(gap))
    hours = round(gap / np.timedelta64(1, "h"))
    return counted(hours, "hour") if hours < 48 else counted(round(hours / 24), "day")
