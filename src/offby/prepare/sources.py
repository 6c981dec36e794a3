"""The tables that the user passed. Each is read once."""

from collections import Counter
from collections.abc import Collection
from pathlib import Path
from typing import Any

from offby import names, wording
from offby.engine.store import Store
from offby.errors import OffbyError
from offby.layout.evidence import Headers
from offby.layout.request import Request
from offby.options import Options
from offby.prepare import filters
from offby.prepare.headers import Columns
from offby.prepare.stack import Stack
from offby.read.columns import Label, Number, read_columns
from offby.read.frames import open_tables, open_tables_beside
from offby.read.table import Reading, SourceTable
from offby.results.layout import Layout


class Sources:
    def __init__(
        self, data: Any, options: Options, reading: Reading, layout_path: str | None
    ) -> None:
        tables = open_tables(data, reading)
        self.actuals = open_tables_beside(options.actuals, reading, "actuals")
        self.history = open_tables_beside(options.history, reading, "history", allow_array=True)
        if self.actuals and not tables:
            raise OffbyError("actuals joins two tables. Pass the predictions' frame or file first.")
        every = (*tables, *self.actuals, *self.history)
        self.paths = tuple(file.path for table in every for file in table.files if file.path)
        self.paths += (Path(layout_path).expanduser().absolute(),) if layout_path else ()
        self.predictions = _apart_from(tables, [*self.actuals, *self.history])
        self.names = _names_of([*self.actuals, *self.predictions])
        for table in (*self.names, *self.history):
            table.among_others = len(self.names) > 1 or table in self.history
            table.source = self.names.get(table, table.source)
        if len(self.names) > 1 and any(table.on_a_cluster for table in self.names):
            raise OffbyError("A Dask or Spark frame must be the only table. Join it there first.")
        self._headers: dict[Any, Headers] = {}
        self._stores: dict[SourceTable, Store] = {}
        self._columns: list[Number | Label] = []
        self._shown: list[str] = []
        self._stacks: dict[Any, Any] = {}
        self._past: Stack | None = None

    def scored(self, layout: Layout) -> tuple[list[SourceTable], list[SourceTable]]:
        """The tables of predictions and of actual values that the layout scores."""
        split = layout.file_split
        others = {*split.training, *split.other} if split else set()
        tables, truth = (
            [table for table in own if self.names.get(table) not in others]
            for own in (self.predictions, self.actuals)
        )
        return tables, truth

    def named(self, files: Collection[str], among: list[SourceTable]) -> list[SourceTable]:
        return [table for table in among if self.names.get(table) in files]

    def headers(self, layout: Layout) -> Headers:
        """Arrays are not among these columns."""
        if layout.file_split not in self._headers:
            tables, truth = self.scored(layout)
            own = Columns(tables)
            self._headers[layout.file_split] = Headers(
                Columns([*truth, *tables]) if truth else own,
                own,
                Columns(truth) if truth else own,
                Columns(self.history) if self.history else None,
            )
        return self._headers[layout.file_split]

    def read(
        self,
        layout: Layout,
        request: Request,
        labels: Collection[str] = (),
        history_labels: Collection[str] = (),
        explored: Collection[str] = (),
    ) -> None:
        """Read the columns that the layout and the request use, and any further labels."""
        if request.arrays:
            if len(self.names) > 1:
                raise OffbyError("To join or stack tables, name their columns, and pass no arrays.")
            beside = [table.with_columns(request.arrays) for table in self.predictions]
            self.predictions = beside or [SourceTable.of(request.arrays)]
        if not self.actuals and layout.actual in layout.numbers:
            raise OffbyError(
                f"{layout.actual!r} is named as both actual and predicted. Name two columns."
            )
        numbers = list(
            dict.fromkeys([layout.actual, *layout.numbers, *filter(None, [layout.weight])])
        )
        texts = [name for model in layout.models for name in model.texts]
        used = [*label_columns_of(layout), *request.labels]
        needed = [*layout.sides, *layout.where, *texts, *(n for n in used if n in request.named)]
        optional = [name for name in dict.fromkeys([*used, *labels]) if name not in needed]
        features = [name for name in explored if name not in (*needed, *optional)]
        optional += features
        self._columns = [*map(Number, numbers), *map(Label, dict.fromkeys([*needed, *optional]))]
        every = [*self.actuals, *self.predictions]
        tables, truth = self.scored(layout)
        self._refuse_lacking(layout, tables, truth)
        # Rows that are left out must still be counted.
        usable = {t: any(t.has(c.name) for c in self._columns) for t in every}
        optional += [table.unambiguous_names()[0] for table in every if not usable[table]]
        # Beside the predictions, the actuals' name may be on something else, as it is in fable.
        spared = {
            (table, layout.actual)
            for table in (self.predictions if self.actuals else ())
            if layout.actual not in layout.numbers and table.has(layout.actual)
            if not table.looks_numeric(table.find(layout.actual))
        }
        self._shown = _only_names(layout, request, [*needed, *optional])
        stores = read_columns(every, numbers, needed, optional, self._shown, spared, features)
        self._stores = dict(zip(every, stores, strict=True))
        if layout.history:
            self._read_history(layout, request, history_labels)

    def _refuse_lacking(
        self, layout: Layout, tables: list[SourceTable], truth: list[SourceTable]
    ) -> None:
        for table in truth or tables:
            if not table.has(layout.actual):
                raise OffbyError(f"There is no column {layout.actual!r} in {table.source}.")
        for name in (*layout.case, *layout.sides):
            for table in tables if name in layout.sides else [*truth, *tables]:
                if not table.has(name):
                    raise OffbyError(
                        f"There is no column {name!r} in {table.source}. Name it alike in each."
                    )

    def _read_history(self, layout: Layout, request: Request, labels: Collection[str]) -> None:
        assert layout.history is not None
        history, series = layout.history, layout.series and request.shown(layout.series)
        keys = [*filter(None, [history.time, series]), *(own.column for own in history.totals)]
        for table in self.history:
            for name in (history.actual, *keys):
                table.find(name)
        stores = read_columns(self.history, [history.actual], keys, labels)
        columns: list[Number | Label] = [Number(history.actual), *map(Label, {*keys, *labels})]
        self._past = Stack.of(dict(zip(self.history, stores, strict=True)), columns)

    def past(self, layout: Layout) -> Stack:
        """The rows of the history."""
        assert self._past is not None
        assert layout.history is not None
        return filters.without_totals([self._past], layout.history.totals, ())[0]

    def rows_in(self, tables: list[SourceTable]) -> int:
        return sum(len(self._stores[table]) for table in tables)

    def unfiltered(
        self, layout: Layout, tables: list[SourceTable], truth: list[SourceTable]
    ) -> list[Stack]:
        """The tables that go together. Any actuals lead."""
        groups = [*filter(None, [truth]), *_by_predictions(tables, truth, layout)]
        return [Stack.of({t: self._stores[t] for t in own}, self._columns) for own in groups]

    def stacks(
        self, layout: Layout, tables: list[SourceTable], truth: list[SourceTable]
    ) -> list[Stack]:
        """Without the rows that the layout filters out or takes for totals."""
        stacks = self.unfiltered(layout, tables, truth)
        whole = tuple(tuple(stack.tables) for stack in stacks)
        if whole not in self._stacks:
            self._stacks[whole] = filters.filtered(stacks, layout.where, self._shown)
        if (whole, layout.totals) not in self._stacks:
            stacks = filters.without_totals(self._stacks[whole], layout.totals, self._shown)
            self._stacks[whole, layout.totals] = stacks
        return list(self._stacks[whole, layout.totals])


def _only_names(layout: Layout, request: Request, labels: list[str]) -> list[str]:
    """The labels that name groups or models, and are never counted with, so 1.10 is not 1.1."""
    naming = {*request.by_columns, *request.show, *layout.where, *layout.model_column}
    counted = [names.names_a_time, names.names_a_horizon, names.may_name_a_horizon]
    counted += [names.names_quantile_levels]
    labels = [name for name in labels if name not in (layout.time, layout.quantile_column)]
    shown = (name for name in labels if name in naming or names.names_a_model(name))
    return [name for name in shown if not any(test(name) for test in counted)]


def label_columns_of(layout: Layout) -> list[str]:
    """The columns that it reads as labels."""
    totals = (own.column for own in (*layout.totals, layout.hierarchy) if own)
    columns = [*carried_labels(layout), *layout.case, *layout.equal, *layout.aligned, *totals]
    return [name for name in dict.fromkeys(columns) if name != layout.actual]


def carried_labels(layout: Layout) -> list[str]:
    """Those that stay with the scored rows."""
    columns = [layout.time, layout.cutoff, layout.horizon, layout.cluster, layout.series]
    columns += [*layout.fold, *layout.repeats, *layout.groups, layout.split_column]
    columns += [name for name in layout.identifiers if name != layout.actual]
    columns += [layout.history.time if layout.history else None]
    return [name for name in dict.fromkeys(columns) if name is not None]


def _by_predictions(
    tables: list[SourceTable], truth: list[SourceTable], layout: Layout
) -> list[list[SourceTable]]:
    """Tables that share a column of predictions go together."""
    leading = [model.columns[0] for model in layout.models]
    held = {table: frozenset(filter(table.has, leading)) for table in tables}
    groups: list[frozenset[str]] = []
    for own, table in {own: table for table, own in reversed(held.items())}.items():
        if not own and (leading or truth):
            column = f"no column {leading[0]!r}" if leading else "no predictions"
            raise OffbyError(
                f"{table.source} has {column}. Name its predictions with --predicted too or, if "
                "it holds the actual values, pass it as --actuals."
            )
        groups = [*(g for g in groups if not g & own), own.union(*(g for g in groups if g & own))]
    members: dict[frozenset[str], list[SourceTable]] = {}
    for table, own in held.items():
        members.setdefault(next(group for group in groups if own <= group), []).append(table)
    return list(members.values())


def _apart_from(tables: list[SourceTable], others: list[SourceTable]) -> list[SourceTable]:
    """A folder or a pattern may take in the file of actuals, or a file named once more."""

    def identity(table: SourceTable) -> Any:
        status = table.path.stat() if table.path else None
        return (status.st_dev, status.st_ino) if status and status.st_ino else table.path or table

    files: dict[Any, SourceTable] = {}
    for table in tables:
        if files.setdefault(identity(table), table) is not table:
            raise OffbyError(f"{table.source} is given twice. Name each file once.")
    taken = set(map(identity, others))
    return [table for file, table in files.items() if file not in taken] or tables


def _names_of(tables: list[SourceTable]) -> dict[SourceTable, str]:
    """What a layout calls each. A name that repeats gets its folder's too."""
    counts = Counter(table.source for table in tables)
    return {
        table: f"{Path(table.path).parent.name}/{table.path.name}"
        if counts[table.source] > 1 and table.path
        else table.source
        for table in tables
    }


def source_of(tables: list[SourceTable]) -> str | None:
    files = [table.source for table in tables if table.is_file]
    return f"{len(files):,} files" if len(files) > 3 else wording.joined(files) if files else None
