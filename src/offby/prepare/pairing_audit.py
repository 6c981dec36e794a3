"""What went wrong while rows were paired, and the refusals that say so."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from offby import names, wording
from offby.array_types import Hashes
from offby.engine.parts import Part, numbers_in, rows_of
from offby.engine.store import Store
from offby.errors import OffbyError, counted
from offby.prepare.pairing_plan import ORIGIN, ComparedColumn, PairingPlan
from offby.prepare.sides import SIDE
from offby.prepare.values import texts_of
from offby.read.arrays import bad_rows_error

EXTRA_CASES = None  # counts the cases that side 0 has no row for. No key can have this name
_NAME_A_KEY = "Name the columns that identify a row, with --on COLUMN (on= in Python)."
_MOST_CHARACTERS_SHOWN = 40

OriginPlacer = Callable[[int], str]  # where the user finds the row with some origin


# Each kind of fault starts with a row's origin, so that the least of several is the earliest.
class RepeatedKey(NamedTuple):
    """A row whose side has the same keys in an earlier row."""

    origin: int
    earlier_origin: int
    side: int


class DifferentActual(NamedTuple):
    """A row whose copy of the actual value is not that of its case."""

    origin: int
    value: float
    case_value: float


class Disagreement(NamedTuple):
    """Two rows of one case that differ in a compared column."""

    origin: int
    reference_origin: int  # of the row that the case takes its value from


class ComparedSides(NamedTuple):
    """A compared column and two sides, for which the first disagreement is kept."""

    column: ComparedColumn
    reference_side: int
    side: int


_Subject = TypeVar("_Subject")
_Fault = TypeVar("_Fault", int, RepeatedKey, DifferentActual, Disagreement)


@dataclass
class PairingAudit:
    """The first fault of each kind in some buckets, and counts. Audits merge with `+`.

    A worker records a fault and does not raise, so that the earliest of all is the one cited.
    """

    first_missing_keys: dict[str, int] = field(default_factory=dict)  # origins, by key
    repeated_key: RepeatedKey | None = None
    different_actual: DifferentActual | None = None
    disagreements: dict[ComparedSides, Disagreement] = field(default_factory=dict)
    # The rows that lack each key, by its name, and then EXTRA_CASES.
    counts: Counter[str | None] = field(default_factory=Counter)
    shared_cases: Counter[int] = field(default_factory=Counter)  # with side 0, by side

    def __add__(self, other: "PairingAudit") -> "PairingAudit":
        return PairingAudit(
            first_missing_keys=_earlier_of_each(self.first_missing_keys, other.first_missing_keys),
            repeated_key=_earlier(self.repeated_key, other.repeated_key),
            different_actual=_earlier(self.different_actual, other.different_actual),
            disagreements=_earlier_of_each(self.disagreements, other.disagreements),
            counts=self.counts + other.counts,
            shared_cases=self.shared_cases + other.shared_cases,
        )


def _earlier(first: _Fault | None, second: _Fault | None) -> _Fault | None:
    """Of two buckets' faults of one kind, the one that comes first in the input, if any."""
    return min((fault for fault in (first, second) if fault is not None), default=None)


def _earlier_of_each(
    first: dict[_Subject, _Fault], second: dict[_Subject, _Fault]
) -> dict[_Subject, _Fault]:
    """Two buckets' faults together, with the earlier where both have one of a subject."""
    return second | {
        subject: min(fault, second.get(subject, fault)) for subject, fault in first.items()
    }


def refuse_unequal_sides(plan: PairingPlan) -> None:
    """Refuse sides with different numbers of rows, for a pairing by position."""
    first_name, first_size = plan.side_names[0], plan.side_sizes[0]
    for name, size in zip(plan.side_names, plan.side_sizes, strict=True):
        if size != first_size:
            raise OffbyError(
                f"There are {counted(first_size)} in {first_name} and {size:,} in {name}, so they "
                f"cannot pair by position. {_NAME_A_KEY}"
            )


@dataclass(frozen=True)
class PairingRefuser:
    """Turns an audit into a refusal, going back to the unpaired rows for the details."""

    plan: PairingPlan
    rows: Store  # of all the sides, before pairing
    place: OriginPlacer

    def refuse_any_fault(self, audit: PairingAudit) -> None:
        """Refuse for the most basic fault, if there is any, as it may have caused the rest."""
        for name in self.plan.required_keys:
            if name in audit.first_missing_keys:
                first = self.place(audit.first_missing_keys[name])
                advice = "Fill in or remove those rows."
                raise bad_rows_error(
                    f"The key {name!r}", "missing", audit.counts[name], first, advice
                )
        if audit.repeated_key:
            raise self._repeated_key(audit.repeated_key)
        for side in range(len(self.plan.side_names)):
            if not audit.shared_cases[side]:
                raise self._no_shared_key(side)
        if audit.different_actual:
            raise self._different_actual(audit.different_actual)
        for column in self.plan.compared:
            if disagreements := self._telling_disagreements(column, audit):
                raise self._disagreement(column, min(disagreements))

    def _repeated_key(self, fault: RepeatedKey) -> OffbyError:
        """The refusal of keys that come twice in one side, which a join would multiply."""
        return OffbyError(
            f"Repeated keys of {self.plan.side_names[fault.side]} would multiply rows: "
            f"{self._keys_at(fault.origin)} is at {self.place(fault.earlier_origin)} and again at "
            f"{self.place(fault.origin)}. Remove the repeats, add a column to --on, name a column "
            "of models with --model-column, or tell forecasts that were made at different times "
            "apart by a column named cutoff. Number any samples from 1 in each forecast."
        )

    def _no_shared_key(self, side: int) -> OffbyError:
        """The refusal of a side that has no case of side 0, with a key of each to show why."""
        side_names = self.plan.side_names
        origin, reference_origin = self._first_origin(side), self._first_origin(0)
        return OffbyError(
            f"No key of {side_names[side]} is in {side_names[0]}: one has {self._keys_at(origin)} "
            f"and the other {self._keys_at(reference_origin)}. Write the keys the same way in both."
        )

    def _different_actual(self, fault: DifferentActual) -> OffbyError:
        """The refusal of paired rows with different actual values, which are likely two cases."""
        advice = "Correct one, or add a column to --on." if self.plan.keys else _NAME_A_KEY
        return OffbyError(
            f"{self.plan.actual.name!r} is {wording.exact(fault.value)} at "
            f"{self.place(fault.origin)}, but {wording.exact(fault.case_value)} in the row paired "
            f"with it. {advice}"
        )

    def _telling_disagreements(
        self, column: ComparedColumn, audit: PairingAudit
    ) -> list[Disagreement]:
        """The disagreements in a column that show the rows to be wrongly paired.

        A split keeps its old row numbers, and a feature may be rounded. So a column that need not
        be equal tells only where two sides have the same values in another order.
        """
        by_sides = {
            sides: fault for sides, fault in audit.disagreements.items() if sides.column == column
        }
        if column.must_be_equal or not by_sides:
            return list(by_sides.values())
        checksums: Hashes | None = self.rows.fold(
            partial(_checksums, column, len(self.plan.side_names)),
            lambda first, later: first + later,
        )
        assert checksums is not None
        return [
            fault
            for sides, fault in by_sides.items()
            if checksums[sides.reference_side] == checksums[sides.side]
        ]

    def _disagreement(self, column: ComparedColumn, fault: Disagreement) -> OffbyError:
        """The refusal of paired rows that differ in a column, with advice that suits its role."""
        name = column.name
        places = f"{self.place(fault.reference_origin)} and {self.place(fault.origin)}"
        if column.is_split:
            return OffbyError(
                f"The models do not agree on which rows are held out: {name!r} differs between "
                f"{places}. Give them one split, or score the rows that all hold out with --where "
                f"{name}=LABEL --missing drop."
            )
        if column.is_carried:
            return OffbyError(
                f"{name!r} differs between {places}, which are one case. Give each case one value "
                "of it, or score one model at a time with --where."
            )
        if names.names_a_row_number(name):
            advice = (
                "If one table was numbered afresh, remove that column from it. If both kept their "
                f"numbers, join them with --on {name!r}."
            )
        else:
            advice = f"Join them with --on {name!r} (on= in Python), and any other keys."
        subject = repr(name) if name else "The index"
        return OffbyError(
            f"{subject} differs between {places}, so the rows cannot pair by position. {advice}"
        )

    def _keys_at(self, origin: int) -> str:
        """One row's keys for a message, such as "shop 'A', day '2024-01-31'". It costs a pass."""
        rows = self.rows.fold(partial(_row_with_origin, origin), list.__add__)
        assert rows is not None
        keys = []
        for name in self.plan.keys:
            text = texts_of(self.plan.key_values(name, rows[0]))[0]
            keys.append(f"{name} {text[:_MOST_CHARACTERS_SHOWN]!r}")
        return ", ".join(keys)

    def _first_origin(self, side: int) -> int:
        """The origin of a side's first row, to serve as an example of its keys."""
        origins: list[int] | None = self.rows.fold(
            partial(_first_origin_in_part, side), list.__add__
        )
        assert origins is not None
        return origins[0]


def _row_with_origin(origin: int, part: Part, _: int) -> list[Part]:
    """The row that has this origin, in a list that is empty if it is in another part."""
    rows = np.flatnonzero(numbers_in(part, ORIGIN) == origin)
    return [rows_of(part, rows)] if len(rows) else []


def _first_origin_in_part(side: int, part: Part, _: int) -> list[int]:
    """The origin of a side's first row in this part, in a list that is empty if it has none."""
    return list(numbers_in(part, ORIGIN)[numbers_in(part, SIDE) == side][:1])


def _checksums(column: ComparedColumn, side_count: int, part: Part, _: int) -> Hashes:
    """Each side's sum of a column's hashes, which is the same for the same values in any order."""
    sums = np.zeros(side_count, np.uint64)
    np.add.at(sums, numbers_in(part, SIDE), numbers_in(part, column))
    return sums
