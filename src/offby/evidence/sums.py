"""Whether a supposed total equals the sum of some rows, to the digits written."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from offby.array_types import ArrowArray, Floats, Indices, Mask, Numbers
from offby.layout.evidence import SumCheck
from offby.prepare.values import as_arrow_text
from offby.wording import MISSING

_MOST_DECIMALS = 6  # a value with more is taken not to have been rounded
_SUM_CHECK_FIELDS = 5
# The error of arithmetic, as a share of the size. A sum may have been made in float32.
_SUM_TOLERANCE, _MEAN_TOLERANCE = 1e-6, 1e-12


class Addends(NamedTuple):
    """What some values add up to, and how far their rounding could have moved that.

    Every field is a sum over the values, so those of two sets of rows add and subtract. For that
    they are mostly kept as a table with a line for each field, and named with `Addends(*table)`.
    """

    total: Floats
    size: Floats  # of their absolute values
    rounding: Floats  # half a unit in the last digit of each that has a fraction
    # Counts of values:
    wholes: Floats
    finite: Floats
    not_zero: Floats
    not_finite: Floats  # missing or infinite


def addends_of(values: Numbers) -> Floats:
    """The `Addends` of each value alone: a table with a line per field and a column per value."""
    is_finite = np.isfinite(values)
    values = np.where(is_finite, values, 0).astype(np.float64)
    is_whole = is_finite & (values == values.round())
    rounding = np.zeros(len(values))
    for decimals in range(_MOST_DECIMALS, 0, -1):  # the fewest that write a value come last
        rounding[values.round(decimals) == values] = 0.5 / 10**decimals
    rounding[is_whole | ~is_finite] = 0
    return np.array([values, abs(values), rounding, is_whole, is_finite, values != 0, ~is_finite])


def adds_up(supposed: Addends, members: Addends, as_mean: bool = False) -> Mask:
    """Whether each supposed total is the sum, or the mean, of its members, but for rounding."""
    times = members.finite if as_mean else 1
    rounding = members.rounding + times * supposed.rounding
    wholes = members.wholes + times * supposed.wholes
    zeros = members.finite - members.not_zero + times * (supposed.finite - supposed.not_zero)
    # A whole number may be rounded too, but counts such as 1 and 2 must stay apart.
    slack = rounding + np.minimum(wholes / 2, members.size / 100)
    # Among fractions, a whole number other than 0 may have been rounded to one decimal.
    slack += (rounding > 0) * (wholes - zeros) / 20
    slack += members.size * (_MEAN_TOLERANCE if as_mean else _SUM_TOLERANCE)
    return np.asarray(abs(times * supposed.total - members.total) <= slack)


def check_totals(
    labels: Indices, label_count: int, supposed: Addends, spans: list[Addends]
) -> Indices:
    """How the rows of each supposed total fare: a line per field of `SumCheck`, a column per label.

    `labels` says which total each row is of. A row passes if it adds up any of its `spans` of
    members, of which the first is the likeliest. The counts of several parts can be added.
    """
    has_members = np.any([span.finite > 0 for span in spans], axis=0)
    sum_by_span = [adds_up(supposed, span) & (span.finite > 0) for span in spans]
    mean_by_span = [adds_up(supposed, span, as_mean=True) & (span.finite > 1) for span in spans]
    # To equal a single member proves nothing, since any repeated value would.
    proof_by_span = [
        fits & (span.not_zero > 1) for fits, span in zip(sum_by_span, spans, strict=True)
    ]
    is_sum, is_mean = np.any(sum_by_span, axis=0), np.any(mean_by_span, axis=0)
    is_proof = np.any(proof_by_span, axis=0)
    # Where a member has no value, its total may or may not hold it.
    can_tell = (supposed.finite > 0) & (is_sum | is_mean | (spans[0].not_finite == 0))
    checked = can_tell & has_members
    unchecked = (supposed.finite > 0) & ~checked & (supposed.total != 0)
    fields = (checked, unchecked, checked & ~is_sum, checked & ~is_mean, checked & is_proof)
    return np.array([np.bincount(labels[rows], minlength=label_count) for rows in fields])


def nothing_checked(label_count: int) -> SumCheck:
    """The check of so many supposed totals in which no row was looked at: every count is 0."""
    return SumCheck(*np.zeros((_SUM_CHECK_FIELDS, label_count), np.intp))


def places_among(column: ArrowArray, labels: ArrowArray) -> Indices:
    """Each row's place among some labels, or -1. Values are compared as a census spells them."""
    if isinstance(column, pa.DictionaryArray):
        entries = pa.concat_arrays([column.dictionary, pa.nulls(1, column.dictionary.type)])
        entry_of_row = pc.fill_null(column.indices, -1)  # a blank takes the last entry
        return np.asarray(places_among(entries, labels).take(entry_of_row))
    texts = pc.fill_null(as_arrow_text(column), MISSING)
    return np.asarray(pc.index_in(texts, labels).fill_null(-1), np.intp)
