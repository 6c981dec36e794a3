"""Whether supposed totals add up, to the digits written."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from offby.array_types import ArrowArray, Floats, Hashes, Indices, Mask
from offby.engine import parts as engine
from offby.engine.parts import Part, size_of
from offby.engine.store import Store
from offby.layout.evidence import SumCheck, Supposition
from offby.prepare.values import fingerprints, first_rows, numbered, spelled
from offby.read.columns import Label, Number
from offby.wording import MISSING

_DECIMALS = 6
_GROUP, _PARENT = "group", "parent"


class Terms(NamedTuple):
    """What some values add up to."""

    total: Floats
    size: Floats  # of their absolute values
    rounding: Floats  # half a unit in the last digit of each that has a fraction
    wholes: Floats
    known: Floats
    not_zero: Floats
    unknown: Floats


def terms_of(values: np.ndarray) -> Floats:
    """The Terms of each value alone, as rows of an array."""
    is_known = np.isfinite(values)
    values = np.where(is_known, values, 0).astype(np.float64)
    is_whole, rounding = is_known & (values == values.round()), np.zeros(len(values))
    for decimals in range(_DECIMALS, 0, -1):
        rounding[values.round(decimals) == values] = 0.5 / 10**decimals
    rounding[is_whole | ~is_known] = 0
    return np.array([values, abs(values), rounding, is_whole, is_known, values != 0, ~is_known])


def are_equal(own: Terms, others: Terms, as_mean: bool = False) -> Mask:
    """A whole number may be rounded too, but counts such as 1 and 2 must stay apart."""
    times = others.known if as_mean else 1
    rounding, wholes = others.rounding + times * own.rounding, others.wholes + times * own.wholes
    zeros = others.known - others.not_zero + times * (own.known - own.not_zero)
    slack = rounding + np.minimum(wholes / 2, others.size / 100)
    slack += (rounding > 0) * (wholes - zeros) / 20
    slack += others.size * (1e-12 if as_mean else 1e-6)  # a sum may have been made in float32
    return np.asarray(abs(times * own.total - others.total) <= slack)


def checked_against(parents: Indices, count: int, own: Terms, spans: list[Terms]) -> np.ndarray:
    """The fields of SumCheck, for rows that may each add up any of their `spans`."""
    has_rows = np.any([span.known > 0 for span in spans], axis=0)
    are_sums = [are_equal(own, span) & (span.known > 0) for span in spans]
    is_sum = np.any(are_sums, axis=0)
    is_mean = np.any([are_equal(own, span, True) & (span.known > 1) for span in spans], axis=0)
    proves = np.any(
        [fits & (s.not_zero > 1) for fits, s in zip(are_sums, spans, strict=True)], axis=0
    )
    # Where a member has no value, its total may or may not hold it.
    is_told = (own.known > 0) & (is_sum | is_mean | (spans[0].unknown == 0))
    checked = is_told & has_rows
    unchecked = (own.known > 0) & ~checked & (own.total != 0)
    fields = (checked, unchecked, checked & ~is_sum, checked & ~is_mean, checked & proves)
    return np.array([np.bincount(parents[rows], minlength=count) for rows in fields])


def places_among(column: ArrowArray, labels: ArrowArray) -> Indices:
    """Each row's place among the labels, or -1."""
    if pa.types.is_dictionary(column.type):
        entries = pa.concat_arrays([column.dictionary, pa.nulls(1, column.dictionary.type)])
        return np.asarray(places_among(entries, labels).take(column.indices.fill_null(-1)))
    texts = spelled(column).fill_null(MISSING)
    return np.asarray(pc.index_in(texts, labels).fill_null(-1), np.intp)


@dataclass(frozen=True)
class _Families:
    """A family is the labels that some totals add up. Family 0 is every label that is no total."""

    column: Label
    parents: ArrowArray
    of_parent: Indices
    members: ArrowArray
    starts: Indices  # of each member's families
    families: Indices
    has_all: bool
    times: int  # how often the members hold each total

    @classmethod
    def of(cls, supposed: Supposition) -> "_Families":
        listed = [(n, m) for n, own in enumerate(supposed.members, 1) for m in own or ()]
        members = pa.array([member for _, member in listed], pa.large_string()).dictionary_encode()
        codes = np.asarray(members.indices, np.intp)
        of_parent = np.array([n * (own is not None) for n, own in enumerate(supposed.members, 1)])
        return cls(
            Label(supposed.column),
            pa.array(supposed.labels, pa.large_string()),
            of_parent,
            members.dictionary,
            np.append(0, np.bincount(codes).cumsum()).astype(np.intp),
            np.array([family for family, _ in listed], np.intp)[codes.argsort(kind="stable")],
            None in supposed.members,
            supposed.times,
        )

    def memberships(self, part: Part, is_data: Mask) -> tuple[Indices, Indices]:
        """Rows, each once for every family that it is in, and those families."""
        member = places_among(part[self.column], self.members)
        rows = np.flatnonzero(is_data & (member >= 0))
        first, times = self.starts[member[rows]], np.diff(self.starts)[member[rows]]
        entries = np.arange(times.sum()) + np.repeat(first - times.cumsum() + times, times)
        everyone = np.flatnonzero(is_data & self.has_all)
        families = np.append(self.families[entries], np.zeros(len(everyone), np.intp))
        return np.append(np.repeat(rows, times), everyone), families


def _added(groups: Hashes, terms: Floats) -> tuple[Hashes, Floats]:
    codes = numbered([groups])
    return groups[first_rows(codes)], np.array([np.bincount(codes, own) for own in terms])


def sums_by_key(store: Store, value: Number, supposed: Supposition, keys: list[str]) -> SumCheck:
    count = len(supposed.labels)
    pieces = store.map(partial(_keyed, _Families.of(supposed), value, keys))
    if pieces.parts.count > 1:
        buckets = max(-(-len(pieces) // engine.PART_ROWS), 1)
        pieces = Store(pieces.parts.shuffle(partial(_bucket, buckets), buckets))
    fields = pieces.fold(partial(_checked_by_key, count), np.add)
    return SumCheck(*(np.zeros((5, count), np.intp) if fields is None else fields))


def _keyed(families: _Families, value: Number, keys: list[str], part: Part, _: int) -> Part:
    """A row for each total, and one for the members of each group, whose parent is -1."""
    parent, terms = places_among(part[families.column], families.parents), terms_of(part[value])
    hashes = fingerprints((part[Label(name)] for name in keys), size_of(part))
    rows, family = families.memberships(part, parent < 0)
    groups, sums = _added(fingerprints([hashes[rows], family], len(rows)), terms[:, rows])
    totals = np.flatnonzero(parent >= 0)
    own = fingerprints([hashes[totals], families.of_parent[parent[totals]]], len(totals))
    pieces: Part = dict(enumerate(np.hstack([sums, terms[:, totals] * families.times])))
    parents = np.append(np.full(len(groups), -1), parent[totals])
    return pieces | {_GROUP: np.append(groups, own), _PARENT: parents}


def _bucket(count: int, _: int, part: Part) -> Indices:
    return np.asarray((part[_GROUP] >> np.uint64(32)) % np.uint64(count), np.intp)


def _checked_by_key(count: int, part: Part, _: int) -> np.ndarray:
    terms = np.array([part[number] for number in range(len(Terms._fields))])
    codes, is_total = numbered([part[_GROUP]]), part[_PARENT] >= 0
    sums = np.array([np.bincount(codes, own * ~is_total) for own in terms])
    own, members = Terms(*terms[:, is_total]), Terms(*sums[:, codes[is_total]])
    return checked_against(part[_PARENT][is_total], count, own, [members])
