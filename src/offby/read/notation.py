"""Whether labels that spell numbers would lose anything by being read as numbers.

A program writes all the numbers of a column in one notation, in which each number has one
spelling. Text in no one notation, such as the versions 1.1, 1.2 and 1.10, may be names.
"""

import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from typing import cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from offby.array_types import ArrowArray, Floats, Hashes
from offby.engine.parts import Part, labels_in, numbers_in
from offby.engine.store import Store
from offby.groups import scrambled
from offby.read import cells
from offby.read.cells import NumberStyle
from offby.read.spellings import present_text, read_as
from offby.read.wanted import Label

_MOST_NAMES = 12  # more numbers than this are measurements, which are shown in bands
_SHORTEST = "shortest"  # the notation in which offby shows a number


@dataclass(frozen=True)
class NumberText:
    """A column of text that one `spelling` reads as numbers, in one table or all its files."""

    stores: Sequence[Store]
    column: Label
    spelling: str
    style: NumberStyle

    def texts_in(self, part: Part) -> ArrowArray:
        """The column's cells in a part that hold a value. Coded text comes without its repeats."""
        if self.column in part:
            values = labels_in(part, self.column)
            if values.null_count < len(values):
                return present_text(values, self.style.missing).text
        return pa.array([], pa.large_string())

    def numbers_of(self, texts: ArrowArray) -> Floats:
        """The numbers that some of the column's cells spell."""
        return np.asarray(read_as(texts, self.spelling, self.style, zone=None), np.float64)

    def without_stores(self) -> "NumberText":
        """A copy for a function that runs on each part, which must not hold a store."""
        return replace(self, stores=())


@dataclass(frozen=True)
class _NotationSummary:
    """How some rows write their numbers. Added up, these say how a whole column does."""

    notations: frozenset[str] | None = None  # those that fit every cell; None before any value
    # Each different text with its number. None where there are too many for them to be names.
    names: dict[str, float] | None = field(default_factory=dict)

    def __add__(self, other: "_NotationSummary") -> "_NotationSummary":
        """The summary of both sets of rows."""
        if self.notations is None:
            return other
        if other.notations is None:
            return self
        notations = self.notations & other.notations
        if self.names is None or other.names is None:
            return _NotationSummary(notations, names=None)
        names = self.names | other.names
        return _NotationSummary(notations, names if len(names) <= _MOST_NAMES else None)

    @property
    def is_mixed(self) -> bool:
        """Whether the rows have values, and no one notation fits them all."""
        return self.notations == frozenset()


def must_stay_text(columns: Sequence[NumberText], *, only_text: bool, shown: bool) -> bool:
    """Whether reading a label as numbers would merge two of its values, or respell a name.

    Args:
        columns: The label in each table that holds it as text.
        only_text: No other table holds it as numbers, which text could not be paired with.
        shown: It only names groups, so nothing needs its few values to be numbers.
    """
    summaries = [_summary_of(column) for column in columns]
    mixed = [column for column, summary in zip(columns, summaries, strict=True) if summary.is_mixed]
    pooled = reduce(operator.add, summaries, _NotationSummary())
    if only_text and pooled.names and (mixed or shown):
        is_respelled = _SHORTEST not in (pooled.notations or ())
        wholes = [number for number in pooled.names.values() if number.is_integer()]
        has_a_whole_twice = len(set(wholes)) < len(wholes)  # 7 must pair with another table's 7.0
        if is_respelled and not has_a_whole_twice:
            return True
    return any(map(_spells_a_number_twice, mixed))


def _summary_of(column: NumberText) -> _NotationSummary:
    """How a whole column writes its numbers, from a pass over all its parts."""
    summarise = partial(_summary_of_part, column.without_stores())
    total = _NotationSummary()
    for store in column.stores:
        total = reduce(operator.add, store.parts.per_part(summarise), total)
    return total


def _summary_of_part(column: NumberText, _: int, part: Part) -> _NotationSummary:
    """The notations that fit the column in one part, and its values if there are few."""
    texts = column.texts_in(part)
    if len(texts) == 0:
        return _NotationSummary()
    trial = texts[: cells.TRIAL_CELLS]  # most columns soon rule out all but one notation
    patterns = _possible_notations(trial[0].as_py(), column.spelling)
    notations = frozenset(
        name
        for name, pattern in patterns.items()
        if _all_match(trial, pattern) and _all_match(texts, pattern)
    )
    if len(trial.unique()) > _MOST_NAMES or len(names := texts.unique()) > _MOST_NAMES:
        return _NotationSummary(notations, names=None)
    spelled = zip(cast(list[str], names.to_pylist()), column.numbers_of(names), strict=True)
    return _NotationSummary(notations, dict(spelled))


def _all_match(texts: ArrowArray, pattern: str) -> bool:
    """Whether every cell matches a regular expression."""
    return not pc.match_substring_regex(texts, pattern).false_count


def _possible_notations(cell: str, spelling: str) -> dict[str, str]:
    """The pattern of each notation that a column with this cell may be in, by its name."""
    whole = r"-?(0|[1-9]\d*)"
    mark = "," if spelling == "," else r"\."
    patterns = {
        _SHORTEST: rf"^{whole}({mark}\d*[1-9])?$",  # 7 and 7.25
        "shortest with a mark": rf"^{whole}{mark}(0|\d*[1-9])$",  # 7.0 and 7.25
    }
    if decimals := re.search(rf"{mark}(\d{{1,99}})", cell):
        count = len(decimals[1])
        patterns[f"{count} decimals"] = rf"^{whole}{mark}\d{{{count}}}$"  # 7.00 and 7.25
        mantissa, zero = rf"[1-9]{mark}\d{{{count}}}", rf"0{mark}0{{{count}}}"
        e = "E" if "E" in cell else "e"
        scientific = rf"^-?({mantissa}{e}[-+]\d\d|{zero}{e}\+00)$"  # 7.00e+00 and 7.25e+00
        patterns[f"{count} decimals and {e}"] = scientific
    return patterns


def _spells_a_number_twice(column: NumberText) -> bool:
    """Whether two cells differ in text and not in value, as 1.1 and 1.10 do.

    The cells are shuffled by a hash of their value, so that equal values meet in one part.
    """
    texts_and_bits = partial(_texts_and_bits, column.without_stores())
    parts = Store.stacked([store.view(texts_and_bits) for store in column.stores]).parts
    if parts.count > 1:
        parts = parts.shuffle(partial(_part_by_value, parts.count), parts.count)
    return any(parts.per_part(_has_two_texts_for_a_value))


def _texts_and_bits(column: NumberText, part: Part, _start: int) -> Part:
    """The column's filled cells in a part, as "text", and the "bits" of the float that each spells.

    By their bits, -0.0 and 0.0 are two numbers, so a column may hold both.
    """
    texts = column.texts_in(part)
    return {"text": texts, "bits": column.numbers_of(texts).view(np.uint64)}


def _part_by_value(part_count: int, _: int, part: Part) -> Hashes:
    """The part to which each cell is shuffled, which depends on its value alone."""
    return scrambled(numbers_in(part, "bits")) % np.uint64(part_count)


def _has_two_texts_for_a_value(_: int, part: Part) -> bool:
    """Whether a part from `_texts_and_bits` has two rows with the same bits and different text."""
    if not part:
        return False
    bits, texts = numbers_in(part, "bits"), labels_in(part, "text")
    order = bits.argsort()
    ties = np.flatnonzero(np.diff(bits[order]) == 0)
    earlier, later = texts.take(order[ties]), texts.take(order[ties + 1])
    return not earlier.equals(later)
