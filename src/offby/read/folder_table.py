"""A folder of part files, read as one table."""

from bisect import bisect_right
from functools import partial
from itertools import accumulate
from pathlib import Path

import numpy as np
import pyarrow as pa

from offby.array_types import ArrowArray
from offby.engine.local import Spill
from offby.engine.parts import Part, Parts, labels_in, size_of
from offby.engine.store import Store
from offby.read import label_arrays, labels
from offby.read.cells import NumberStyle
from offby.read.table import SourceTable, first_table_by_column
from offby.read.wanted import Label, Number, Wanted


class FolderTable(SourceTable):
    """The parts of one table, as a cluster writes them. A part may lack a column."""

    is_file = True

    def __init__(self, folder: Path, name: str, files: list[SourceTable]) -> None:
        self.path, self.source = folder.absolute(), name or folder.resolve().name
        self._files = files
        self._first_file_with = first_table_by_column(files)  # by the column's name
        super().__init__(names=self._first_file_with)
        self.rough_rows = sum(file.rough_rows for file in files)
        # Each file's first row. The list is shared with any copy, and filled in by a reading.
        self._file_starts = [0]

    @property
    def files(self) -> list[SourceTable]:
        """The part files, in the order of their rows."""
        return self._files

    def holds_text(self, name: str) -> bool:
        """Whether a column may hold text, judged by the first file that has it."""
        if name in self._in_memory:
            return super().holds_text(name)
        return self._first_file_with[name].holds_text(name)

    def place(self, row: int, index: bool = True) -> str:
        """Where the user finds this row: its place in its file, and the name of that file."""
        number = bisect_right(self._file_starts, row) - 1
        file = self._files[number]
        file_name = f"{self.source}/{file.source}" if self.is_named_in_places else file.source
        return f"{file._place_within(row - self._file_starts[number], index)} of {file_name}"

    def _stored_looks_numeric(self, name: str) -> bool:
        """Whether a column seems to hold numbers, in the first file that has it."""
        return self._first_file_with[name].looks_numeric(name)

    def _stored_head(self, name: str) -> ArrowArray:
        """A column's first values, in the first file that has it."""
        return self._first_file_with[name].head(name)

    def _label_style(self) -> NumberStyle | None:
        """How labels may spell numbers in the first file, since one program wrote them all."""
        return self._files[0]._label_style()

    def _read_stored(self, wanted: Wanted, spill: Spill) -> Parts:
        """The rows of all the files, one after another, with each label in one type."""
        stores = []
        for file in self._files:
            file.is_named_in_places = True
            stores.append(file.read(wanted.as_named_in(file), spill))
        if wanted.labels:
            names = [label.name for label in wanted.labels]
            stores = labels.with_typed_labels(
                self._files, stores, names, wanted.shown, one_table=True
            )
        self._file_starts[:] = [0, *accumulate(map(len, stores))]
        label_types = {label: self._type_of(label, stores) for label in wanted.labels}
        with_all_columns = partial(_with_all_columns, list(wanted.numbers), label_types)
        return Store.stacked([store.view(with_all_columns) for store in stores]).parts

    def _type_of(self, label: Label, stores: list[Store]) -> pa.DataType:
        """A typed label's type, from the first file with a row of it. `stores` are the files'."""
        for file, store in zip(self._files, stores, strict=True):
            if file.has(label.name) and len(store):
                first_row = store.take(np.arange(1))
                arrow_type: pa.DataType = labels_in(first_row, label).type
                return arrow_type
        return pa.null()


def _with_all_columns(
    numbers: list[Number], label_types: dict[Label, pa.DataType], part: Part, _: int
) -> Part:
    """A part with just these columns, and missing values in any that its file lacks."""
    rows = size_of(part)
    complete: Part = {}
    for column in numbers:
        complete[column] = part[column] if column in part else np.full(rows, np.nan)
    for label, arrow_type in label_types.items():
        complete[label] = part[label] if label in part else label_arrays.nulls(rows, arrow_type)
    return complete
