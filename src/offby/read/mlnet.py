"""The text that ML.NET saves."""

import re
from collections.abc import Iterator
from itertools import islice, takewhile
from typing import Any

import pyarrow as pa

from offby.errors import OffbyError
from offby.read.streams import Stream
from offby.read.table import HEAD_ROWS, Reading
from offby.read.text import CellTable, Chunk, batched
from offby.read.wanted import Wanted

_COLUMN = re.compile(r"#@\s+col=(?P<name>.+):(?P<type>\w+)(\[.*\])?:(?P<slot>\d{1,9})")
_LONG_COLUMN = re.compile(
    r"#@\s+col=\{\s*name=(?P<name>\{.*\}|\S+)\s+type=(?P<type>\w+)(\[.*\])?(\s+key\S+)?"
    r"\s+src=(?P<slot>\d{1,9})\s*\}"
)
_SEPARATORS = {"tab": "\t", "space": " ", "comma": ",", "semicolon": ";", "bar": "|"}
_SPARSE = re.compile(r"(\d{1,9}):(.*)", re.DOTALL)


class MlNetTable(CellTable):
    """Its `#@` lines name the columns. Vectors are skipped, and a later name hides an earlier."""

    def __init__(self, stream: Stream, reading: Reading) -> None:
        with stream.explained("ML.NET text"):
            schema = [s.strip() for s in takewhile(lambda s: s.startswith("#@"), stream.lines())]
        columns = (_LONG_COLUMN.fullmatch(line) or _COLUMN.fullmatch(line) for line in schema)
        found = {match["name"].strip("{}"): match for match in columns if match}
        if not found:
            raise OffbyError(f"The #@ lines of {stream.name} name no column. Save it again.")
        self._slots = [int(match["slot"]) for match in found.values()]
        self._defaults = ["" if match["type"] == "TX" else "0" for match in found.values()]
        named = next((s.partition("sep=")[2] for s in schema if re.match(r"#@\s+sep=", s)), "tab")
        separator = re.escape(_SEPARATORS.get(named, named.strip("{}")[:1] or "\t"))
        self._cell = re.compile(rf'(?:^|{separator})((?:"[^"]*+"|[^{separator}])*+)')
        self._skipped = len(schema) + any(re.fullmatch(r"#@\s+header\+", s) for s in schema)
        super().__init__(stream, reading, list(found))
        self._first_rows = [
            row for _, row in islice(self._rows(list(range(len(found)))), HEAD_ROWS)
        ]
        self.is_empty, self.rough_rows = not self._first_rows, stream.size / (8 * len(found))

    def _chunks(self, wanted: Wanted) -> Iterator[Chunk]:
        rows = self._rows([self._own_names.index(name) for name in wanted.names])
        return (self._of_rows(wanted, some) for some in batched(rows))

    def _verbatim(self, name: str, column: list[Any]) -> Any:
        """Its cells are all text, as a CSV file's are, so their type tells nothing."""
        return pa.array([cell or None for cell in column], pa.large_string())

    def _rows(self, columns: list[int]) -> Iterator[tuple[int, list[Any]]]:
        wanted = [(self._slots[column], self._defaults[column]) for column in columns]
        with self._stream.explained("ML.NET text"):
            for number, line in islice(enumerate(self._stream.lines(), 1), self._skipped, None):
                if line.strip():
                    slots = self._slots_of(self._cell.findall(line.rstrip("\r\n")), number)
                    yield number, [_unquoted(slots.get(at, default)) for at, default in wanted]

    def _slots_of(self, cells: list[str], line: int) -> dict[int, str]:
        """A sparse row has some plain cells, the count of the rest, and then `index:value`s."""
        plain = len(cells)
        while plain and _SPARSE.fullmatch(cells[plain - 1]):
            plain -= 1
        pairs, size = [cell.split(":", 1) for cell in cells[plain:]], plain
        if pairs:
            count = cells[plain - 1] if plain else ""
            plain -= 1
            size = plain + int(count) if re.fullmatch("[0-9]{1,9}", count) else 0
        slots = dict(enumerate(cells[:plain])) | {plain + int(at): cell for at, cell in pairs}
        if size <= max([*self._slots, *slots]):
            raise OffbyError(
                f"Line {line} of {self.source} does not fit the columns in its #@ lines. "
                "Correct or remove it."
            )
        return slots


def _unquoted(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if cell.startswith('"') else cell
