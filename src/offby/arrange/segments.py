"""How a column sorts rows into segments: by label, by band of a number, or by period."""

import unicodedata
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from offby import wording
from offby.groups import MISSING, Bands, Grouping, Periods
from offby.read.arrow import is_number
from offby.read.keys import decoded, one_zero, plain_values
from offby.read.names import names_an_identifier

_MOST_NUMBERS_AS_LABELS = 12
_MOST_INTEGERS_AS_LABELS = 50
_ROWS_TO_JUDGE_BY = 2000


@dataclass(frozen=True)
class Distinct:
    """A column's distinct values, or its hours; None once there are more than `most`."""

    values: Any
    most: float

    @classmethod
    def of(cls, column: Any, most: float) -> "Distinct":
        if pa.types.is_timestamp(column.type):
            column = pa.array(plain_values(column).astype("M8[h]").astype("M8[s]"))
        elif pa.types.is_dictionary(column.type):
            column = column.dictionary
        values = pc.unique(one_zero(column)).drop_null()
        return cls(values if len(values) <= most else None, most)

    def __add__(self, other: "Distinct") -> "Distinct":
        if self.values is None or other.values is None:
            return Distinct(None, self.most)
        return Distinct.of(pa.concat_arrays([self.values, other.values]), self.most)


@dataclass(frozen=True, eq=False)
class Labels:
    """One group per distinct value."""

    values: Any
    renumbered: NDArray[np.int32]
    labels: list[str]

    @classmethod
    def of(cls, values: Any, ordered: bool = False) -> "Labels":
        values = values if ordered else values.take(pc.sort_indices(values))
        if pa.types.is_floating(values.type):
            texts = [wording.exact(value) for value in values.to_pylist()]
        elif pa.types.is_duration(values.type):
            gaps = map(str, values.to_pylist())
            texts = [gap.removesuffix(", 0:00:00").removesuffix(" 00:00:00") for gap in gaps]
        else:
            texts = values.cast(pa.large_string()).to_pylist()
        # An accent can be stored in two ways that look the same.
        merged: dict[str, int] = {}
        spelled = [unicodedata.normalize("NFC", text) for text in [*texts, MISSING]]
        renumbered = [merged.setdefault(text, len(merged)) for text in spelled]
        return cls(values, np.array(renumbered, np.int32), list(merged))

    def codes(self, column: Any) -> NDArray[np.int32]:
        if pa.types.is_dictionary(column.type):
            known = np.append(self.codes(column.dictionary), self.renumbered[-1])
            return np.asarray(pa.array(known).take(column.indices.fill_null(len(known) - 1)))
        places = pc.index_in(one_zero(column), self.values).fill_null(len(self.values))
        return np.asarray(pa.array(self.renumbered).take(places))


@dataclass(frozen=True, eq=False)
class Rule:
    name: str
    groups: Labels | Bands | Periods

    @property
    def labels(self) -> list[str]:
        return self.groups.labels

    def codes(self, column: Any) -> NDArray[np.integer]:
        given = column if isinstance(self.groups, Labels) else _values(column)
        return self.groups.codes(given).astype(np.min_scalar_type(-len(self.labels)), copy=False)

    def grouping(self, column: Any) -> Grouping:
        return Grouping(self.name, self.codes(column), self.labels, _values(column))


def most_distinct(sample: Any, name: str, most_labels: int) -> float:
    """How many distinct values are worth collecting for a column like this; 0 if it is banded."""
    if pa.types.is_timestamp(sample.type):
        return np.inf
    if not is_number(sample.type):
        return most_labels
    head = _numbers(sample[:: len(sample) // _ROWS_TO_JUDGE_BY + 1])
    whole = bool((head == np.round(head))[~np.isnan(head)].all())
    if whole and names_an_identifier(name):
        return most_labels
    most = _MOST_INTEGERS_AS_LABELS if whole else _MOST_NUMBERS_AS_LABELS
    return most if len(np.unique(head)) <= most + 1 else 0


def rule_for(name: str, sample: Any, distinct: Distinct | None, most_labels: int) -> Rule | None:
    """None where there are too many labels."""
    if distinct is not None and distinct.values is not None:
        if pa.types.is_timestamp(sample.type):
            return Rule(name, Periods.of(np.sort(np.asarray(distinct.values))))
        return Rule(name, Labels.of(distinct.values, getattr(sample.type, "ordered", False)))
    if is_number(sample.type) and (distinct is None or distinct.most != most_labels):
        return Rule(name, Bands.of(_numbers(sample)))
    return None


def labels(column: Any, name: str) -> Grouping:
    """Each of a few rows under its own value."""
    column = decoded(column)
    found = Labels.of(pc.unique(one_zero(column)).drop_null())
    return Grouping(name, found.codes(column), found.labels)


def is_identifier(sample: Any, name: str, rows: int) -> bool:
    """Whether nearly every row has its own text or its own place in a count."""
    head = sample[:: len(sample) // _ROWS_TO_JUDGE_BY + 1].drop_null()
    if len(head) == 0 or pa.types.is_timestamp(sample.type):
        return len(head) == 0
    if len(pc.unique(head)) < 0.9 * len(head):
        return False
    if not is_number(sample.type) or names_an_identifier(name):
        return True
    values = _numbers(head)
    whole = (values == np.round(values)).all() and len(np.unique(values)) == len(values)
    return bool(whole and (np.ptp(values) < 2 * rows or (np.diff(values) > 0).all()))


def _values(column: Any) -> Any:
    if pa.types.is_timestamp(column.type):
        return plain_values(column)
    return _numbers(column) if is_number(column.type) else None


def _numbers(column: Any) -> NDArray[np.float64]:
    return np.asarray(column.cast(pa.float64(), safe=False))
