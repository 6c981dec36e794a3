"""Choose rows by their labels, as a layout spells those."""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from offby.array_types import ArrowArray, Mask
from offby.engine.parts import Part, size_of
from offby.errors import OffbyError, unknown_name
from offby.prepare.stack import Condition, Stack, retyped
from offby.prepare.values import is_date, plain, spelled, texts_of
from offby.read.columns import Label
from offby.read.labels import is_number
from offby.results.layout import Labels, Totals
from offby.wording import MISSING

WHERE, TOTALS = "other label", "totals row"  # reasons for leaving rows out
_TRUTH_VALUES = ("true", "false")
_PADDED = re.compile(r"[1-9]\d*\.\d*[1-9]0+")  # version 1.10 is not 1.1


def has_label(column: ArrowArray, labels: Collection[str]) -> Mask:
    """Numbers and dates match by value, as 7 does 7.0, and any other label as it is written."""
    if pa.types.is_dictionary(column.type):
        known = np.append(has_label(column.dictionary, labels), MISSING in labels)
        return np.asarray(known.take(column.indices.fill_null(-1)))
    if is_date(column) or pa.types.is_floating(column.type):
        values = plain(column)
        labels = [label for label in labels if is_date(column) or not _PADDED.fullmatch(label)]
        matches = np.isin(values, _parsed(labels, "M8[ns]" if is_date(column) else "f8"))
        if not is_date(column):  # a label shows a float32 without its noise
            matches |= np.isin(values, _parsed(labels, "f4"))
    else:
        texts = {*labels}
        for word in {label.lower() for label in labels}.intersection(_TRUTH_VALUES):
            texts |= {word, word.title(), word.upper()}
        if is_number(column.type):
            texts |= {label.removesuffix(".0") for label in labels}
        matches = np.asarray(pc.is_in(spelled(column), pa.array(texts, pa.large_string())))
    return np.asarray(matches | np.asarray(column.is_null()) if MISSING in labels else matches)


def _parsed(labels: Collection[str], dtype: str) -> np.ndarray:
    values = []
    for label in labels:
        with suppress(ValueError, OverflowError):
            values.append(np.array(label).astype(dtype))
    return np.array(values, dtype)


def labelled(column: str, labels: Labels, part: Part) -> Mask:
    """A table that lacks the column has no such rows."""
    if Label(column) not in part:
        return np.zeros(size_of(part), bool)
    return has_label(part[Label(column)], labels)


def not_among(totals: Collection[Totals]) -> Condition:
    return partial(_is_data, tuple(totals))


def _is_data(totals: tuple[Totals, ...], part: Part) -> Mask:
    return np.asarray(~np.any([labelled(t.column, t.labels, part) for t in totals], axis=0))


def _is_wanted(where: Mapping[str, Labels], part: Part) -> Mask:
    held = (labelled(name, labels, part) for name, labels in where.items() if Label(name) in part)
    return np.asarray(np.all([np.ones(size_of(part), bool), *held], axis=0))


def filtered(
    stacks: list[Stack], where: Mapping[str, Labels], shown: Collection[str]
) -> list[Stack]:
    """The rows with the wanted labels, in every table that has the column."""
    for column, labels in where.items():
        holders = [stack for stack in stacks if stack.has(column)]
        for label in labels:
            work = partial(_has_any, column, label)
            if not any(stack.store.fold(work, bool.__or__) for stack in holders):
                known = texts_of(holders[-1].store.sample[Label(column)].unique()[:1000])
                raise OffbyError(f"In {column!r}: {unknown_name('label', label, known)}")
    return _without(stacks, partial(_is_wanted, dict(where)), WHERE, shown) if where else stacks


def _has_any(column: str, label: str, part: Part, _: int) -> bool:
    return bool(labelled(column, (label,), part).any())


def without_totals(
    stacks: list[Stack], totals: Collection[Totals], shown: Collection[str]
) -> list[Stack]:
    return _without(stacks, not_among(totals), TOTALS, shown) if totals else stacks


def _without(
    stacks: list[Stack], condition: Condition, reason: str, shown: Collection[str]
) -> list[Stack]:
    kept = [stack.only(condition, reason) for stack in stacks]
    for stack in kept:
        if not stack.starts[-1]:
            raise OffbyError(
                f"No row of {stack.name} is left to score ({reason}). Check the labels."
            )
    return stacks if kept == stacks else retyped(kept, shown)
