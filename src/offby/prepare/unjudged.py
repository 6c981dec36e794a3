"""The series and segments that the tables hold, and of which no row is scored."""

from collections.abc import Callable, Iterator
from functools import partial

import pyarrow.compute as pc

from offby.array_types import Mask
from offby.engine.parts import Part
from offby.predictions import Unjudged
from offby.prepare.cases import Cases
from offby.prepare.keys import Labels
from offby.prepare.survey import Sieve
from offby.prepare.values import is_date, spelled
from offby.read.columns import Label


def unjudged_in(cases: Cases, recent: Cases, every: Cases) -> Iterator[Unjudged]:
    """With `last`, `recent` also has the stretch before, and `every` has all the rows.

    The series of `recent` are due. So are all of them, where most would otherwise be missed.
    """
    layout, sample = cases.layout, cases.store.sample
    if len(every.store) == cases.survey.kept or not cases.survey.kept:
        return
    asked = {term.column: term for terms in cases.request.by.values() for term in terms}
    # The latest dates and horizons have no actual values yet.
    columns = dict.fromkeys([*asked, layout.series]).keys() - {layout.time, layout.horizon}
    for column in sorted(filter(None, columns)):
        if Label(column) not in sample or is_date(sample[Label(column)]):
            continue
        is_series = column == layout.series
        if not is_series and not isinstance(cases.segments.by(column, (asked[column],)), Labels):
            continue
        scored = _labels(cases, column, partial(_is_scored, cases.sieve))
        due = _labels(every if is_series else cases, column, _all_rows)
        if is_series and len(due) <= 2 * len(scored):
            due = _labels(recent, column, _all_rows)
        if lacking := sorted(due - scored):
            name = cases.request.shown(column)
            yield Unjudged(name, tuple(lacking), len(due | scored), column in asked)


def _all_rows(part: Part, start: int) -> None:
    return None


def _is_scored(sieve: Sieve, part: Part, start: int) -> Mask | None:
    return sieve.sift(part, start)[0]


def _labels(cases: Cases, column: str, chosen: Callable[[Part, int], Mask | None]) -> set[str]:
    def of_part(part: Part, start: int) -> set[str]:
        rows, values = chosen(part, start), part[Label(column)]
        distinct = pc.unique(values if rows is None else values.filter(rows)).drop_null()
        return set(spelled(distinct).to_pylist())

    return cases.store.fold(of_part, set.union) or set()
