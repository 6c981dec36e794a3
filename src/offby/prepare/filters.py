"""Choose rows by their labels, as a layout spells those: for `where`, splits and totals."""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from offby.array_types import ArrowArray, Mask, Numbers
from offby.engine.parts import Part, labels_in, size_of
from offby.errors import OffbyError, unknown_name
from offby.prepare.stack import Condition, Stack, retyped
from offby.prepare.values import as_arrow_text, as_numpy, is_date, texts_of
from offby.read.columns import Label
from offby.read.label_arrays import is_number
from offby.results.layout import Labels, Totals
from offby.wording import MISSING

# Reasons for leaving rows out.
OTHER_LABEL = "other label"
TOTALS_ROW = "totals row"

_TRUTH_VALUES = ("true", "false")
_ZERO_PADDED = re.compile(r"[1-9]\d*\.\d*[1-9]0+")  # version 1.10 is not 1.1
_MOST_LABELS_TO_SUGGEST_FROM = 1000


def has_label(column: ArrowArray, labels: Collection[str]) -> Mask:
    """Which rows have one of the labels, where "(missing)" stands for a null.

    Numbers and dates match by value, as 7 does 7.0, and any other label as it is written.
    """
    if isinstance(column, pa.DictionaryArray):
        entry_matches = np.append(has_label(column.dictionary, labels), MISSING in labels)
        return np.asarray(entry_matches.take(np.asarray(column.indices.fill_null(-1))))
    if is_date(column):
        matches = np.isin(as_numpy(column), _parsed(labels, "M8[ns]"))
    elif pa.types.is_floating(column.type):
        matches = _has_float(column, labels)
    else:
        matches = _has_text(column, labels)
    if MISSING in labels:
        matches = matches | np.asarray(column.is_null())
    return matches


def _has_float(column: ArrowArray, labels: Collection[str]) -> Mask:
    """Which floats equal a label, read as float64 or as float32: labels omit a float32's noise."""
    values = as_numpy(column)
    labels = [label for label in labels if not _ZERO_PADDED.fullmatch(label)]
    matches = np.isin(values, _parsed(labels, "f8"))
    matches |= np.isin(values, _parsed(labels, "f4"))
    return matches


def _has_text(column: ArrowArray, labels: Collection[str]) -> Mask:
    """Which values are spelled as a label is. "True" also finds "true", and "7.0" the integer 7."""
    spellings = set(labels)
    for word in {label.lower() for label in labels}.intersection(_TRUTH_VALUES):
        spellings |= {word, word.title(), word.upper()}
    if is_number(column.type):
        spellings |= {label.removesuffix(".0") for label in labels}
    return np.asarray(pc.is_in(as_arrow_text(column), pa.array(spellings, pa.large_string())))


def _parsed(labels: Collection[str], dtype: str) -> Numbers:
    """The labels that read as values of a NumPy type. Any other can match no row of that type."""
    values = []
    for label in labels:
        with suppress(ValueError, OverflowError):
            values.append(np.array(label).astype(dtype))
    return np.array(values, dtype)


def rows_with_label(column: str, labels: Labels, part: Part) -> Mask:
    """Which of a part's rows have one of the labels. None has, if its table lacks the column."""
    if Label(column) not in part:
        return np.zeros(size_of(part), bool)
    return has_label(labels_in(part, Label(column)), labels)


def not_among(totals: Collection[Totals]) -> Condition:
    """The condition that a row is none of these totals, which would count other rows twice."""
    return partial(_is_no_total, tuple(totals))


def _is_no_total(totals: tuple[Totals, ...], part: Part) -> Mask:
    """Which rows have none of the labels that mark a total, in any of the columns."""
    is_total = [rows_with_label(marks.column, marks.labels, part) for marks in totals]
    return np.asarray(~np.any(is_total, axis=0))


def filtered(
    stacks: list[Stack], where: Mapping[str, Labels], naming_labels: Collection[str]
) -> list[Stack]:
    """The stacks with only the rows that `where` asks for, in every table that has its columns."""
    if not where:
        return stacks
    for column, labels in where.items():
        holders = [stack for stack in stacks if stack.has(column)]
        for label in labels:
            _require_label(holders, column, label)
    return _only(stacks, partial(_is_wanted, dict(where)), OTHER_LABEL, naming_labels)


def _require_label(stacks: list[Stack], column: str, label: str) -> None:
    """Refuse a label that no row has, as it is likely a slip, and suggest the nearest ones."""

    def occurs_in(part: Part, _: int) -> bool:
        return bool(rows_with_label(column, (label,), part).any())

    if not any(stack.store.fold(occurs_in, bool.__or__) for stack in stacks):
        sampled = labels_in(stacks[-1].store.sample, Label(column)).unique()
        candidates = texts_of(sampled[:_MOST_LABELS_TO_SUGGEST_FROM])
        raise OffbyError(f"In {column!r}: {unknown_name('label', label, candidates)}")


def _is_wanted(where: Mapping[str, Labels], part: Part) -> Mask:
    """Which rows have a wanted label in every column of `where` that their table has."""
    is_wanted = np.ones(size_of(part), bool)
    for column, labels in where.items():
        if Label(column) in part:
            is_wanted &= rows_with_label(column, labels, part)
    return is_wanted


def without_totals(
    stacks: list[Stack], totals: Collection[Totals], naming_labels: Collection[str]
) -> list[Stack]:
    """The stacks without the rows that add up other rows."""
    return _only(stacks, not_among(totals), TOTALS_ROW, naming_labels) if totals else stacks


def _only(
    stacks: list[Stack], condition: Condition, reason: str, naming_labels: Collection[str]
) -> list[Stack]:
    """The rows of each stack that meet a condition, with labels typed afresh if any row went.

    A stack with no row left is refused.
    """
    kept = [stack.only(condition, reason) for stack in stacks]
    for stack in kept:
        if not stack.starts[-1]:
            raise OffbyError(
                f"No row of {stack.name} is left to score ({reason}). Check the labels."
            )
    return stacks if kept == stacks else retyped(kept, naming_labels)
