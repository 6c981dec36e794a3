"""Numbers and names as people read them."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import takewhile

import numpy as np

from offby.results import Estimate, MetricInfo, Segment

_SIGNIFICANT = 3
_PLAIN_RANGE = (1e-5, 1e12)
_LONGEST_NAME = 60
MISSING = "(missing)"  # the label of a blank
BIASES = ("mbe", "relative_bias")
ARTEFACT = "A lean here is an artefact of grouping by the actual value: even a sound model has one."
_JOINERS = "\u200c\u200d"  # invisible, but part of Persian spelling and of emoji


def number(value: float, digits: int = _SIGNIFICANT) -> str:
    """At least three significant digits, and every digit of a whole part."""
    if value == 0:
        return "0"
    if not _PLAIN_RANGE[0] <= abs(value) < _PLAIN_RANGE[1]:
        return f"{value:.{digits}g}"
    if float(value).is_integer():
        return f"{value:,.0f}"
    rounded = float(f"{value:.{digits}g}")
    return f"{value:,.{max(digits - 1 - math.floor(math.log10(abs(rounded))), 0)}f}"


def exact(value: float) -> str:
    """Every digit that a value has, without the noise of having been a float32."""
    with np.errstate(over="ignore"):
        single = np.float32(value)
    text = repr(value) if value.is_integer() or float(single) != value else str(single)
    return text.removesuffix(".0")


def amount(value: float, unit: str | None, digits: int = _SIGNIFICANT) -> str:
    """A number in the user's unit: $25,000 or 634 MW."""
    if not unit:
        return number(value, digits)
    if _is_currency(unit):
        digits = max(digits, 4) if 10 <= abs(value) < 100 else digits  # $12.70, never $12.7
        return ("-" if value < 0 else "") + unit + number(abs(value), digits)
    return number(value, digits) + ("" if unit == "%" else " ") + unit


def in_full(value: float, unit: str | None) -> str:
    """An amount with every digit that it has."""
    return amount(value, unit, next(d for d in range(1, 18) if float(f"{value:.{d}g}") == value))


def rough(value: float, unit: str | None) -> str:
    """An amount for a sentence, rounded to three digits."""
    if abs(value) < 100:
        return amount(value, unit)
    return amount(float(f"{value:.{_SIGNIFICANT}g}"), unit)


def _is_currency(unit: str) -> bool:
    return unicodedata.category(unit[-1]) == "Sc"


def digits_for(value: float, low: float | None, high: float | None) -> int:
    """Enough that a value, once rounded, does not seem to lie outside a narrow interval."""
    if low is None or high is None or value == 0 or high <= low:
        return _SIGNIFICANT
    needed = math.floor(math.log10(abs(value))) - math.floor(math.log10((high - low) / 2)) + 1
    return min(max(needed, _SIGNIFICANT), 8)


def percent(fraction: float, digits: int = 2) -> str:
    while 0.99 < fraction < 1 and float(f"{fraction:.{digits}g}") == 1 and digits < 8:
        digits += 1
    return number(round(fraction * 100, 12), digits) + "%"


def times(ratio: float) -> str:
    return f"{ratio:,.0f}×" if ratio >= 9.95 else f"{ratio:.1f}×"


def measured(value: float, kind: str, unit: str | None = None, digits: int = _SIGNIFICANT) -> str:
    """A metric's value, where `kind` is the metric's unit."""
    if kind == "percent":
        return percent(value, digits)
    if kind == "none" and 0.99 < value < 1:  # a score of 0.99993 is not "1.00"
        return number(value, max(min(1 - math.floor(math.log10(1 - value)), 10), digits))
    return amount(value, unit if kind == "target" else None, digits)


def difference(value: float, kind: str, unit: str | None = None) -> str:
    """A gap between two percentages is in points, or it would read as a relative change."""
    return f"{number(value * 100)} points" if kind == "percent" else measured(value, kind, unit)


def span(low: float, high: float, percentage: bool = False, compact: bool = False) -> str:
    """An interval, rounded outward to the digits that its width supports."""
    low, high = (low * 100, high * 100) if percentage else (low, high)
    largest, suffix = max(abs(low), abs(high)), "%" if percentage else ""
    if not high - low > 1e-12 * largest or not _PLAIN_RANGE[0] <= largest < _PLAIN_RANGE[1]:
        return f"{number(low)}{suffix} to {number(high)}{suffix}"
    place = min(math.floor(math.log10(high - low)), math.floor(math.log10(largest))) - 1
    small = min(abs(low), abs(high))
    if low * high > 0 and small >= largest / 50:
        place = min(place, math.floor(math.log10(small)) - 1)
    shift, places = 0, [place, place]
    if (low * high >= 0) * largest / 1000 < small < largest / 50:  # it keeps digits of its own
        places[int(abs(high) == small)] = max(math.floor(math.log10(small)) - 1, place - 4)
    elif compact and not percentage and largest >= 1000 and high - low >= 400:
        places = [max(place, 2)] * 2
        shift, suffix = (6, "M") if place >= 5 else (3, "k")
    first, last = (
        f"{out(round(end / 10.0**at, 6)) * 10.0 ** (at - shift):,.{max(shift - at, 0)}f}{suffix}"
        for end, at, out in zip((low, high), places, (math.floor, math.ceil), strict=True)
    )
    return f"{first.removesuffix(suffix)}–{last}" if compact and low >= 0 else f"{first} to {last}"


def is_far_below(metric: MetricInfo, bound: float) -> bool:
    """Whether it is a bound on a score such as R² under −1, whose digits would mean nothing."""
    return bound < -1 and metric.key.startswith(("r2", "explained_variance", "d2_"))


def signed(text: str) -> str:
    return text if text.startswith("-") or not any(c in "123456789" for c in text) else "+" + text


def direction(bias: float) -> str:
    return "over-predicts" if bias < 0 else "under-predicts" if bias > 0 else "no lean"


def lean(bias: Estimate) -> str:
    """A direction only where the interval leaves zero out."""
    if bias.value is None or bias.low is None or bias.high is None:
        return ""
    return "no clear lean" if bias.low <= 0 <= bias.high else direction(bias.value)


def compared(metric: MetricInfo) -> str:
    """Where nearer is better, it is the distance that is compared."""
    if metric.better != "zero":
        return metric.label
    return f"{metric.label} {'gap' if metric.ideal else 'size'}"


def range_name(level: float | None) -> str:
    return "Range" if level is None else f"{percent(level)} range"


def p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}" if p < 0.1 else f"{p:.2f}"


def joined(items: Iterable[str], most: int | None = None) -> str:
    """Such as "a, b and c" or, past `most` of them, "a, b and 7 more"."""
    shown = list(items)
    if most is not None and len(shown) > most:
        shown[most:] = [f"{len(shown) - most:,} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def described(segment: Segment) -> str:
    return " and ".join(f"{short(column)} is {short(label)}" for column, label in segment.items())


def where(segment: Segment) -> str:
    """Such as "where region is North", or "in store 100" for a label that names its own column."""
    whole = {c: own for c, own in segment.items() if re.match(rf"(?i){re.escape(c)}[\W_\d]", own)}
    others = {column: label for column, label in segment.items() if column not in whole}
    parts = [f"in {labelled(whole)}" * bool(whole), f"where {described(others)}" * bool(others)]
    return " ".join(filter(None, parts))


def labelled(segment: Segment, most: int = _LONGEST_NAME) -> str:
    """A segment as a table or an axis names it."""
    return ", ".join(short(label, most) for label in segment.values())


def short(name: str, most: int = _LONGEST_NAME) -> str:
    """Cut from the middle, since long names tend to differ at either end."""
    if len(name) <= most:
        return name
    tail = (most - 1) // 2
    return name[: most - 1 - tail] + "…" + name[-tail:]


def distinct(names: Sequence[str], most: int = _LONGEST_NAME) -> list[str]:
    """Each name cut short. Where two would then look alike, they keep the part that differs."""
    shown = [short(name, most) for name in names]
    alike: dict[str, dict[str, None]] = {}
    for text, name in zip(shown, names, strict=True):
        alike.setdefault(text, {})[name] = None
    apart: dict[str, str] = {}
    for group in (list(group) for group in alike.values() if len(group) > 1):
        head = most // 3
        same = [*takewhile(lambda letters: len({*letters}) == 1, zip(*group, strict=False))]
        start = max(len(same) - head, head)
        cuts = [f"{name[:head]}…{name[start : start + most - head - 2]}…" for name in group]
        if len(set(cuts)) < len(group):
            cuts = [f"{short(name, most - 4)} ({n})" for n, name in enumerate(group, 1)]
        apart |= dict(zip(group, cuts, strict=True))
    return [apart.get(name, text) for text, name in zip(shown, names, strict=True)]


def visible(text: str) -> str:
    """Spell out control codes and direction overrides, so that they cannot act."""
    if text.isprintable():
        return text
    return "".join(
        c.encode("unicode_escape").decode()
        if not (c.isprintable() or c in _JOINERS or unicodedata.category(c) == "Zs")
        else c
        for c in text
    )
