"""The refusal of values that no forecast or transform allows, with the first row that has one."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from offby.array_types import Mask
from offby.engine.parts import Part
from offby.engine.store import Store
from offby.prepare.stack import input_positions
from offby.prepare.survey import Fault, Faults, merged_faults
from offby.read.arrays import bad_rows_error


class RowTest(NamedTuple):
    """A test of rows, and how to refuse those that it marks."""

    subject: str  # what the message says is at fault
    marks: Callable[[Part], Mask]  # it goes to workers, and so must hold no store
    place: Callable[[int], str]  # of a row, by its position in the input


def refuse_marked_rows(store: Store, tests: Sequence[RowTest], problem: str, advice: str) -> None:
    """Refuse the rows of the first test that marks any. All the tests share one pass."""
    if not tests:
        return
    faults = store.fold(partial(_faults_in, [test.marks for test in tests]), merged_faults) or {}
    for number, test in enumerate(tests):
        if fault := faults.get((number, "")):
            place = test.place(fault.first_row)
            raise bad_rows_error(test.subject, problem, fault.rows, place, advice)


def _faults_in(markers: list[Callable[[Part], Mask]], part: Part, start: int) -> Faults:
    """How many of a part's rows each test marks, and the first, by the number of the test."""
    faults: Faults = {}
    for number, marks in enumerate(markers):
        is_marked = marks(part)
        if count := int(np.count_nonzero(is_marked)):
            first_row = int(input_positions(part, start)[is_marked.argmax()])
            faults[number, ""] = Fault(count, first_row)
    return faults
