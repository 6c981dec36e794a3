"""The evidence of some sources: their headers, and the stacks that their rows form."""

from collections.abc import Sequence

from offby.evidence.stack_rows import StackRows, are_parts_of_one
from offby.layout.evidence import Headers, RowEvidence
from offby.layout.request import Request
from offby.layout.stated import explorable
from offby.prepare.repeats import headline_rows
from offby.prepare.sources import Sources
from offby.prepare.stack import Stack
from offby.results.layout import Layout


class SourceEvidence:
    """The `Evidence` of the user's tables: how the rules of a layout see them, with no engine."""

    def __init__(self, sources: Sources, explores: bool) -> None:
        """`explores` says whether to read the columns that may hold weak segments too."""
        self.sources, self._explores = sources, explores
        self.files = [table.source for table in sources.predictions]
        self.actual_files = [table.source for table in sources.actuals]
        self._rows_by_stack: dict[Stack, StackRows] = {}  # kept, as each remembers its answers

    def headers(self, layout: Layout) -> Headers:
        """The columns of the files that the layout scores, from their names and first rows."""
        return self.sources.headers(layout)

    def may_pair(self, layout: Layout) -> bool:
        """Whether rows may need pairing: it scores several tables, and not just parts of one."""
        prediction_tables, actual_tables = self.sources.scored_tables(layout)
        return bool(actual_tables) or not are_parts_of_one(prediction_tables)

    def columns_of(self, file: str) -> list[str]:
        """The names of the columns in one file of predictions."""
        return self.sources.tables_named([file], self.sources.predictions)[0].names

    def read(
        self, layout: Layout, request: Request, labels: Sequence[str] = (), past: Sequence[str] = ()
    ) -> None:
        """Read the columns that the layout and the request use, so that rows can be asked about.

        `labels` are further columns to read from the tables, and `past` from the history.
        """
        explored = explorable(layout, request, self.headers(layout).every) if self._explores else ()
        self.sources.read(layout, request, labels, past, explored)

    def rows(self, layout: Layout, held_out: bool = False) -> list[RowEvidence]:
        """The rows of each stack of tables. Actual values that have their own tables come first.

        They are without the rows that the layout filters out or takes for totals and, with
        `held_out`, are only those of the split that is scored.
        """
        prediction_tables, actual_tables = self.sources.scored_tables(layout)
        stacks = self.sources.stacks(layout, prediction_tables, actual_tables)
        rows: list[RowEvidence] = []
        for number, whole in enumerate(stacks):
            stack = headline_rows(whole, layout, held_out)
            if stack not in self._rows_by_stack:
                holds_actual = number == 0 or not actual_tables
                actual = layout.actual if holds_actual else None
                points = [name for name in layout.numbers if stack.has(name) and name != actual]
                self._rows_by_stack[stack] = StackRows(stack, actual, points)
            rows.append(self._rows_by_stack[stack])
        return rows

    def history(self, layout: Layout) -> RowEvidence:
        """The rows of the history: the earlier actual values, which have no predictions."""
        assert layout.history is not None
        return StackRows(self.sources.history_rows(layout), layout.history.actual, points=[])
