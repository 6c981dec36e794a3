"""What a label says about whether its rows add up others."""

import re
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from offby import names, vocabulary
from offby.array_types import ArrowArray
from offby.layout.evidence import label_texts

_MARK_WORDS = vocabulary.TOTAL | vocabulary.PERHAPS_TOTAL | vocabulary.STATISTIC
# These go with a word for a total, as in Grand Total, and say nothing of their own.
_FILLERS = {"grand", "sub", "general", "geral", "général", "gran", "of", "for", "de", "общий"}
# A quick first test. It ignores the ends of words, and takes any letter for one with an accent.
MAY_MARK = "(?i)" + "|".join(
    re.sub("[ei]", ".", word) if word in vocabulary.MEAN else word for word in sorted(_MARK_WORDS)
)


class Strength(IntEnum):
    """How surely a label marks a total. The lowest is the surest."""

    PLAIN = 0  # Total, or North Total where North is a label too
    LIKELY = 1  # All, a blank, or Colgate Total
    FAINT = 2  # Total Wine
    STATISTIC = 3  # Average, Max


@dataclass(frozen=True)
class TotalMark:
    """A label that is worded like a total or another summary of rows."""

    label: str
    strength: Strength
    member: str | None = None  # the label in the same column that it is the total of
    is_a_mean: bool = False


def marks_among(labels: ArrowArray, other_columns: list[ArrowArray]) -> list[TotalMark]:
    """The labels of a column that are worded like totals, each with how surely.

    `other_columns` hold the table's other labels. North Total is surer where North is a label.
    """
    candidates = label_texts(labels.filter(pc.match_substring_regex(labels, MAY_MARK)))
    candidates = [label for label in candidates if names.has_word(label, _MARK_WORDS)]
    if not candidates:
        return []
    subjects: ArrowArray = pa.array([_subject(label) for label in candidates], labels.type)
    members = labels.take(pc.index_in(subjects, pc.utf8_lower(labels)))
    is_a_label = np.array(members.is_valid())
    for column in other_columns:
        is_a_label |= np.asarray(pc.is_in(subjects, pc.utf8_lower(column)))
    marks = map(_mark, candidates, members.to_pylist(), is_a_label.tolist())
    return list(filter(None, marks))


def _subject(label: str) -> str:
    """What a label would be the total of, in lower case: "north" for Total for North."""
    words = re.split(r"[\s:_]+", label.strip(" :_()").lower())
    others = [word for word in words if word not in _MARK_WORDS and word not in _FILLERS]
    return " ".join(others).strip("- ")


def _mark(label: str, member: str | None, subject_is_a_label: bool) -> TotalMark | None:
    """How surely a label with a word such as total, mean or all marks a summary, if it does at all.

    `member` is the label in the same column that the rest of its words spell, if any.
    """
    words = [word for word in names.words(label) if word not in _FILLERS]
    has_a_subject = any(word not in _MARK_WORDS for word in words)
    if not vocabulary.TOTAL.isdisjoint(words):
        if subject_is_a_label or not has_a_subject:
            return TotalMark(label, Strength.PLAIN, member)
        ends_in_total = words[-1] in vocabulary.TOTAL
        return TotalMark(label, Strength.LIKELY if ends_in_total else Strength.FAINT)
    is_a_mean = not vocabulary.MEAN.isdisjoint(words)
    if is_a_mean or (not has_a_subject and not vocabulary.STATISTIC.isdisjoint(words)):
        return TotalMark(label, Strength.STATISTIC, member, is_a_mean)
    is_all = words[0] in vocabulary.PERHAPS_TOTAL and len(words) <= 2  # All, or All regions
    return TotalMark(label, Strength.LIKELY) if is_all else None
