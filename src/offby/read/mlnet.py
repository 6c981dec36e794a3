"""The text that ML.NET saves.

Lines that start with `#@` give its schema. Each names a column and its slot, which is its position
among a row's cells.
"""

import re
from collections.abc import Iterator
from itertools import islice, takewhile

import pyarrow as pa

from offby.array_types import ArrowArray
from offby.errors import OffbyError
from offby.read.cell_tables import CellTable, batched
from offby.read.streams import Stream
from offby.read.table import HEAD_ROWS, ReadOptions
from offby.read.text import Chunk
from offby.read.wanted import Wanted

_COLUMN = re.compile(r"#@\s+col=(?P<name>.+):(?P<type>\w+)(\[.*\])?:(?P<slot>\d{1,9})")
_LONG_COLUMN = re.compile(
    r"#@\s+col=\{\s*name=(?P<name>\{.*\}|\S+)\s+type=(?P<type>\w+)(\[.*\])?(\s+key\S+)?"
    r"\s+src=(?P<slot>\d{1,9})\s*\}"
)
_TEXT_TYPE = "TX"
_SEPARATORS = {"tab": "\t", "space": " ", "comma": ",", "semicolon": ";", "bar": "|"}
_SPARSE_CELL = re.compile(r"(\d{1,9}):(.*)", re.DOTALL)
_USUAL_CELL_BYTES = 8


class MlNetTable(CellTable):
    """A file of ML.NET's text. Vectors are skipped, and a later name hides an earlier."""

    def __init__(self, stream: Stream, reading: ReadOptions) -> None:
        with stream.explaining_failures("ML.NET text"):
            schema_lines = takewhile(lambda line: line.startswith("#@"), stream.lines())
            schema = [line.strip() for line in schema_lines]
        matches = (_LONG_COLUMN.fullmatch(line) or _COLUMN.fullmatch(line) for line in schema)
        columns = {match["name"].strip("{}"): match for match in matches if match}
        if not columns:
            raise OffbyError(f"The #@ lines of {stream.name} name no column. Save it again.")
        self._slots = [int(match["slot"]) for match in columns.values()]
        # What each column holds where a sparse row leaves it out.
        self._defaults = ["" if match["type"] == _TEXT_TYPE else "0" for match in columns.values()]
        separator = re.escape(_separator_in(schema))
        self._cell_pattern = re.compile(rf'(?:^|{separator})((?:"[^"]*+"|[^{separator}])*+)')
        has_a_header = any(re.fullmatch(r"#@\s+header\+", line) for line in schema)
        self._lines_above_data = len(schema) + 1 if has_a_header else len(schema)
        super().__init__(stream, reading, list(columns))
        rows = self._rows(columns=list(range(len(columns))))
        self._first_rows = [cells for _, cells in islice(rows, HEAD_ROWS)]
        self.is_empty = not self._first_rows
        self.rough_rows = stream.size / (_USUAL_CELL_BYTES * len(columns))

    def _chunks(self, wanted: Wanted) -> Iterator[Chunk]:
        """The wanted columns of all the rows, a batch at a time."""
        rows = self._rows([self._stored_names.index(name) for name in wanted.names])
        return (self._chunk_of_rows(wanted, batch) for batch in batched(rows))

    def _verbatim_column(self, name: str, column: list[object]) -> ArrowArray:
        """A column as text to be copied. No types are noted, as every cell is text, as in CSV."""
        return pa.array([cell or None for cell in column], pa.large_string())

    def _rows(self, columns: list[int]) -> Iterator[tuple[int, list[str]]]:
        """The number of each line of data that is not blank, and its cells in these columns."""
        sources = [(self._slots[column], self._defaults[column]) for column in columns]
        with self._stream.explaining_failures("ML.NET text"):
            numbered_lines = enumerate(self._stream.lines(), 1)
            for number, line in islice(numbered_lines, self._lines_above_data, None):
                if not line.strip():
                    continue
                cells = self._cell_pattern.findall(line.rstrip("\r\n"))
                by_slot = self._cells_by_slot(cells, number)
                yield number, [_unquoted(by_slot.get(slot, default)) for slot, default in sources]

    def _cells_by_slot(self, cells: list[str], line: int) -> dict[int, str]:
        """A row's cells by slot. A row that has fewer slots than it or the schema uses is refused.

        A sparse row has some plain cells, the count of the rest, and then `index:value`s.
        """
        plain_count = len(cells)
        while plain_count and _SPARSE_CELL.fullmatch(cells[plain_count - 1]):
            plain_count -= 1
        sparse_cells = cells[plain_count:]
        slot_count = plain_count
        if sparse_cells:
            count_cell = cells[plain_count - 1] if plain_count else ""
            plain_count -= 1
            is_a_count = re.fullmatch("[0-9]{1,9}", count_cell)
            slot_count = plain_count + int(count_cell) if is_a_count else 0
        by_slot = dict(enumerate(cells[:plain_count]))
        for cell in sparse_cells:
            index, value = cell.split(":", 1)
            by_slot[plain_count + int(index)] = value
        if slot_count <= max([*self._slots, *by_slot]):
            raise OffbyError(
                f"Line {line} of {self.source} does not fit the columns in its #@ lines. "
                "Correct or remove it."
            )
        return by_slot


def _separator_in(schema: list[str]) -> str:
    """The character between cells, which a `sep=` line names or gives in braces, or else a tab."""
    for line in schema:
        if re.match(r"#@\s+sep=", line):
            stated = line.partition("sep=")[2]
            return _SEPARATORS.get(stated, stated.strip("{}")[:1] or "\t")
    return "\t"


def _unquoted(cell: str) -> str:
    """A cell's text without any quotes round it, and with each doubled quote within as one."""
    return cell[1:-1].replace('""', '"') if cell.startswith('"') else cell
