"""What a pairing is to do, and the ids of the columns that go into it and come out.

Pairing is a full outer join of several sides, such as the actual values and each model's rows.
"""

from dataclasses import dataclass

from offby.array_types import ArrowArray
from offby.engine.parts import Part, labels_in, numbers_in
from offby.metrics.draws import DrawSummariser
from offby.prepare.repeats import as_key
from offby.read.columns import Label, Number

ORIGIN = "origin"  # a column: each row's position among the input rows of all the sides


@dataclass(frozen=True)
class SideColumn:
    """The id of a column of predictions.

    Before pairing, the sides share their columns, so a number alone tells one. After it, each side
    has its own.
    """

    number: int
    side: int | None = None  # None before pairing


@dataclass(frozen=True)
class ComparedColumn:
    """The id of the hashes of a column that paired rows should agree on. 0 stands for no value."""

    name: str
    must_be_equal: bool  # otherwise it may differ between sides, but not in its order alone
    is_split: bool = False  # it tells which rows are held out
    is_carried: bool = False  # a case has one value of it, which a blank does not contradict


@dataclass(frozen=True)
class SourceRow:
    """The id of a column of origins, so that a message can cite the row behind a paired value."""

    side: int | None  # None for the row that the actual value came from


@dataclass(frozen=True)
class PairingPlan:
    """Which sides to pair, on which keys, and what each case keeps. It can go to workers."""

    side_names: list[str]  # as messages call them
    side_sizes: list[int]
    actuals_apart: bool  # side 0 holds the actual values, in tables of their own
    keys: list[str]  # with none, rows pair by position
    required_keys: list[str]  # those of the keys that may not be missing
    # Keys that only the predictions have, such as a cutoff. One actual value serves all of them.
    prediction_keys: list[str]
    actual: Number
    has_copied_actuals: bool  # several sides hold the actual values, and must agree on them
    predictions: list[SideColumn]
    carried: list[Number | Label]  # a case takes each from the first of its rows that has it
    compared: list[ComparedColumn]
    traced_sides: list[int]  # those that get a SourceRow column
    # Where each row is one draw: the column that numbers them, and what to make of them.
    sample_column: tuple[str, ...] = ()
    summariser: DrawSummariser | None = None

    def key_values(self, name: str, part: Part) -> ArrowArray:
        """A part's values of one of the keys, which may be the actual value itself."""
        if name == self.actual.name:
            return as_key(numbers_in(part, self.actual))
        return labels_in(part, Label(name))
