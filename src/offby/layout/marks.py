"""What a label says about whether its rows add up others."""

import re
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from offby import names, vocabulary
from offby.array_types import ArrowArray

_WORDS = vocabulary.TOTAL | vocabulary.PERHAPS_TOTAL | vocabulary.STATISTIC
_BESIDE = {"grand", "sub", "general", "geral", "général", "gran", "of", "for", "de", "общий"}
# A quick first test. It ignores the ends of words, and takes any letter for one with an accent.
MAY_MARK = "(?i)" + "|".join(
    re.sub("[ei]", ".", word) if word in vocabulary.MEAN else word for word in sorted(_WORDS)
)


class Strength(IntEnum):
    PLAIN = 0  # Total, or North Total where North is a label too
    LIKELY = 1  # All, a blank, or Colgate Total
    FAINT = 2  # Total Wine
    STATISTIC = 3  # Average, Max


@dataclass(frozen=True)
class TotalMark:
    label: str
    strength: Strength
    member: str | None = None  # the label in the same column that it is the total of
    is_a_mean: bool = False


def marks_among(labels: ArrowArray, others: list[ArrowArray]) -> list[TotalMark]:
    """`others` are the labels of the table's other columns."""
    candidates = labels.filter(pc.match_substring_regex(labels, MAY_MARK)).to_pylist()
    candidates = [label for label in candidates if names.says(label, _WORDS)]
    stems = pa.array([_stem(label) for label in candidates], labels.type)
    members = labels.take(pc.index_in(stems, pc.utf8_lower(labels))) if candidates else stems
    is_known = np.array(members.is_valid())
    for column in others if candidates else ():
        is_known |= np.asarray(pc.is_in(stems, pc.utf8_lower(column)))
    marks = map(_mark, candidates, members.to_pylist(), is_known.tolist())
    return list(filter(None, marks))


def _stem(label: str) -> str:
    words = re.split(r"[\s:_]+", label.strip(" :_()").lower())
    return " ".join(word for word in words if word not in _WORDS and word not in _BESIDE).strip(
        "- "
    )


def _mark(label: str, member: str | None, is_known: bool) -> TotalMark | None:
    words = [word for word in names.words(label) if word not in _BESIDE]
    rest = [word for word in words if word not in _WORDS]
    if not vocabulary.TOTAL.isdisjoint(words):
        if is_known or not rest:
            return TotalMark(label, Strength.PLAIN, member)
        return TotalMark(
            label, Strength.LIKELY if words[-1] in vocabulary.TOTAL else Strength.FAINT
        )
    is_a_mean = not vocabulary.MEAN.isdisjoint(words)
    if is_a_mean or (not rest and not vocabulary.STATISTIC.isdisjoint(words)):
        return TotalMark(label, Strength.STATISTIC, member, is_a_mean)
    is_all = words[0] in vocabulary.PERHAPS_TOTAL and len(words) <= 2
    return TotalMark(label, Strength.LIKELY) if is_all else None
