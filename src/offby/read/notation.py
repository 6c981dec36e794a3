"""Whether labels that spell numbers would lose anything by being read as numbers.

A program writes all the numbers of a column in one notation, in which each number has one
spelling. Text in no one notation, such as the versions 1.1, 1.2 and 1.10, may be names.
"""

import operator
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial, reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from offby.engine.parts import Part
from offby.engine.store import Store
from offby.groups import scrambled
from offby.read import cells
from offby.read.cells import Style
from offby.read.spellings import distinct, spelled
from offby.read.wanted import Label

_MOST_NAMES = 12  # more numbers than this are measurements, which are shown in bands
_SHORTEST = "shortest"  # the notation in which offby shows a number


@dataclass(frozen=True)
class NumberText:
    """A column of text that one `spelling` reads as numbers, in one table or all its files."""

    stores: Sequence[Store]
    column: Label
    spelling: str
    style: Style

    def texts(self, part: Part) -> Any:
        """The cells of a part that hold a value, without most repeats."""
        values = part.get(self.column)
        if values is None or values.null_count == len(values):
            return pa.array([], pa.large_string())
        return distinct(values, self.style.missing)[0]

    def numbers(self, texts: Any) -> Any:
        """What the cells spell, as a NumPy array."""
        return np.asarray(spelled(texts, self.spelling, self.style, None), np.float64)


@dataclass(frozen=True)
class _Summary:
    """How some rows write their numbers. Added up, these say how a whole column does."""

    notations: frozenset[str] | None = None  # those that fit every cell; None before any value
    names: dict[str, float] | None = field(default_factory=dict)  # None past _MOST_NAMES

    def __add__(self, other: "_Summary") -> "_Summary":
        if self.notations is None or other.notations is None:
            return other if self.notations is None else self
        notations = self.notations & other.notations
        if self.names is None or other.names is None:
            return _Summary(notations, None)
        names = self.names | other.names
        return _Summary(notations, names if len(names) <= _MOST_NAMES else None)


def must_stay_text(columns: Sequence[NumberText], only_text: bool, shown: bool) -> bool:
    """Whether reading a label as numbers would merge two of its values, or respell a name.

    Args:
        columns: The label in each table that holds it as text.
        only_text: No other table holds it as numbers, which text could not be paired with.
        shown: It only names groups, so nothing needs its few values to be numbers.
    """
    summaries = [_summary_of(column) for column in columns]
    mixed = [c for c, s in zip(columns, summaries, strict=True) if s.notations == frozenset()]
    pooled = reduce(operator.add, summaries, _Summary())
    if only_text and pooled.names and (mixed or shown):
        is_respelled = _SHORTEST not in (pooled.notations or ())
        whole = [number for number in pooled.names.values() if number.is_integer()]
        if is_respelled and len(set(whole)) == len(whole):  # 7 must pair with another table's 7.0
            return True
    return any(map(_spells_a_number_twice, mixed))


def _summary_of(column: NumberText) -> _Summary:
    work = partial(_summary_of_part, _without_rows(column))
    summaries = (summary for store in column.stores for summary in store.parts.each(work))
    return reduce(operator.add, summaries, _Summary())


def _summary_of_part(column: NumberText, _: int, part: Part) -> _Summary:
    texts = column.texts(part)
    if len(texts) == 0:
        return _Summary()
    first = texts[: cells.JUDGED_CELLS]  # most columns soon rule out all but one notation
    notations = frozenset(
        name
        for name, pattern in _notations(first[0].as_py(), column.spelling)
        if not any(pc.match_substring_regex(some, pattern).false_count for some in (first, texts))
    )
    if len(first.unique()) > _MOST_NAMES or len(names := texts.unique()) > _MOST_NAMES:
        return _Summary(notations, None)
    return _Summary(notations, dict(zip(names.to_pylist(), column.numbers(names), strict=True)))


def _notations(cell: str, spelling: str) -> Iterable[tuple[str, str]]:
    """The name and the pattern of each notation that a column with this cell may be in."""
    whole, mark = r"-?(0|[1-9]\d*)", "," if spelling == "," else r"\."
    yield _SHORTEST, rf"^{whole}({mark}\d*[1-9])?$"
    yield "shortest with a mark", rf"^{whole}{mark}(0|\d*[1-9])$"
    if decimals := re.search(rf"{mark}(\d{{1,99}})", cell):
        count = len(decimals[1])
        yield f"{count} decimals", rf"^{whole}{mark}\d{{{count}}}$"
        mantissa, zero = rf"[1-9]{mark}\d{{{count}}}", rf"0{mark}0{{{count}}}"
        e = "E" if "E" in cell else "e"
        yield f"{count} decimals and {e}", rf"^-?({mantissa}{e}[-+]\d\d|{zero}{e}\+00)$"


def _spells_a_number_twice(column: NumberText) -> bool:
    """Whether two cells differ in text and not in value. Equal values meet in one part."""
    work = partial(_spellings_and_bits, _without_rows(column))
    parts = Store.stacked([store.view(work) for store in column.stores]).parts
    if (count := parts.count) > 1:
        parts = parts.shuffle(lambda _, part: scrambled(part["bits"]) % np.uint64(count), count)
    return any(parts.each(_repeats_bits))


def _spellings_and_bits(column: NumberText, part: Part, _: int) -> Part:
    """By their bits, -0.0 and 0.0 are two numbers, so a column may hold both."""
    texts = column.texts(part)
    return {"text": texts, "bits": column.numbers(texts).view(np.uint64)}


def _repeats_bits(_: int, part: Part) -> bool:
    if not part:
        return False
    order = part["bits"].argsort()
    ties = np.flatnonzero(np.diff(part["bits"][order]) == 0)
    earlier, later = part["text"].take(order[ties]), part["text"].take(order[ties + 1])
    return not earlier.equals(later)


def _without_rows(column: NumberText) -> NumberText:
    """For work on a part, which must not hold a store."""
    return NumberText((), column.column, column.spelling, column.style)
