"""Which rows of one bucket are the same case: those with equal keys, or at equal positions."""

from typing import NamedTuple

import numpy as np

from offby.array_types import Indices, Mask
from offby.engine.parts import Part, numbers_in
from offby.errors import OffbyError
from offby.prepare.pairing_audit import RepeatedKey
from offby.prepare.pairing_plan import ORIGIN, PairingPlan
from offby.prepare.sides import POSITION, SIDE
from offby.prepare.values import combination_codes, first_rows
from offby.read.columns import Label

# A table of sides by cases is refused if it is larger than both of these: it is nearly all empty.
_MOST_CELLS = 1 << 25
_MOST_CELLS_PER_ROW = 4


class Matching(NamedTuple):
    """The cases that the rows of one bucket make, numbered from 0."""

    case_of_row: Indices
    rows_by_side: Indices  # by side and then by case: the row, or -1 if the side has none
    is_kept: Mask  # by case. False where it only lent its actual value to other cases
    repeated_key: RepeatedKey | None = None  # the first row that would multiply others


def matched_rows(plan: PairingPlan, bucket: Part) -> Matching:
    """The cases in a bucket, which holds all the rows of each."""
    sides = numbers_in(bucket, SIDE).astype(np.intp)
    if plan.keys:
        return _matched_by_keys(plan, bucket, sides)
    positions = numbers_in(bucket, POSITION)
    cases = positions - positions.min()
    case_count = int(cases.max()) + 1
    rows_by_side = _rows_by_side(sides, cases, len(plan.side_names), case_count)
    return Matching(cases, rows_by_side, is_kept=np.ones(case_count, bool))


def _matched_by_keys(plan: PairingPlan, bucket: Part, sides: Indices) -> Matching:
    """The cases by their keys. Where none repeats, as is usual, one table of rows settles it."""
    keys = combination_codes(plan.key_values(name, bucket) for name in plan.keys)
    cases = keys
    if plan.prediction_keys:
        cases = combination_codes([keys, *(bucket[Label(name)] for name in plan.prediction_keys)])
    side_count, case_count = len(plan.side_names), int(cases.max()) + 1
    if side_count * case_count > max(_MOST_CELLS, _MOST_CELLS_PER_ROW * len(cases)):
        raise OffbyError("The models have few keys in common. Check the columns of --on.")
    rows_by_side = _rows_by_side(sides, cases, side_count, case_count)
    matching = Matching(cases, rows_by_side, is_kept=np.ones(case_count, bool))
    if np.count_nonzero(rows_by_side >= 0) == len(cases) and not plan.prediction_keys:
        return matching

    # These two are by key. Side 0's rows come first, so their numbers hold in the whole bucket.
    is_predicted = np.bincount(keys[sides > 0], minlength=keys.max() + 1) > 0
    actual_rows = first_rows(keys[sides == 0], len(is_predicted))
    # A row with nothing to pair with is left out, so it may repeat.
    has_partner = (is_predicted & (actual_rows >= 0))[keys] if plan.actuals_apart else None
    earlier_rows = _earlier_rows(plan, bucket, sides, matching)
    matching = _with_repeats_settled(matching, bucket, sides, earlier_rows, has_partner)
    if plan.actuals_apart and plan.prediction_keys:
        return _with_actuals_shared(matching, keys, actual_rows, is_predicted)
    return matching


def _rows_by_side(sides: Indices, cases: Indices, side_count: int, case_count: int) -> Indices:
    """A table of sides by cases, with the first row of each, or -1 where there is none."""
    rows = first_rows(sides * case_count + cases, side_count * case_count)
    return rows.reshape(side_count, case_count)


def _earlier_rows(plan: PairingPlan, bucket: Part, sides: Indices, matching: Matching) -> Indices:
    """For each row, the first with its side, its case and any number of a draw: mostly itself."""
    firsts: Indices = matching.rows_by_side[sides, matching.case_of_row]
    if not plan.sample_column:
        return firsts
    draws = combination_codes([firsts, *(bucket[Label(name)] for name in plan.sample_column)])
    return first_rows(draws)[draws]


def _with_repeats_settled(
    matching: Matching,
    bucket: Part,
    sides: Indices,
    earlier_rows: Indices,
    has_partner: Mask | None,
) -> Matching:
    """The matching with its first harmful repeat recorded, and each harmless one a case apart.

    A repeated row is harmful if it has a partner to multiply. None stands for all having one.
    """
    cases, (side_count, case_count) = matching.case_of_row, matching.rows_by_side.shape
    is_repeat = earlier_rows != np.arange(len(cases))
    is_harmful = is_repeat if has_partner is None else is_repeat & has_partner
    if is_harmful.any():
        row, origins = is_harmful.argmax(), numbers_in(bucket, ORIGIN)
        fault = RepeatedKey(int(origins[row]), int(origins[earlier_rows[row]]), int(sides[row]))
        matching = matching._replace(repeated_key=fault)

    is_harmless = is_repeat & ~is_harmful
    if not is_harmless.any():
        return matching
    cases = np.where(is_harmless, case_count - 1 + is_harmless.cumsum(), cases)
    case_count = int(cases.max()) + 1
    return matching._replace(
        case_of_row=cases,
        rows_by_side=_rows_by_side(sides, cases, side_count, case_count),
        is_kept=np.ones(case_count, bool),
    )


def _with_actuals_shared(
    matching: Matching, keys: Indices, actual_rows: Indices, is_predicted: Mask
) -> Matching:
    """The matching with each key's actual value given to all its cases, as to each cutoff's.

    The actual's row, which lacks the predictions' further keys, made a case of its own. That case
    stays only where nothing predicts its key. `keys` is by row, and the last two are by key.
    """
    rows_by_side = matching.rows_by_side
    key_of_case = keys[first_rows(matching.case_of_row)]
    rows_by_side[0] = np.where(rows_by_side[0] >= 0, rows_by_side[0], actual_rows[key_of_case])
    has_prediction = (rows_by_side[1:] >= 0).any(axis=0)
    return matching._replace(is_kept=has_prediction | ~is_predicted[key_of_case])
