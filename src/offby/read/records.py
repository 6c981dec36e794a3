"""Formats with one record a line: JSON Lines, and the text that ML.NET saves."""

import json
import re
from collections.abc import Iterator
from itertools import islice, takewhile
from typing import Any

from offby.errors import OffbyError
from offby.read import limits
from offby.read.header import HEAD_ROWS, Header
from offby.read.streams import Stream
from offby.read.table import Reading
from offby.read.text import CellTable, as_text

_COLUMN = re.compile(r"#@\s+col=(?P<name>.+):(?P<type>\w+)(\[.*\])?:(?P<slot>\d{1,9})")
_SEPARATORS = {"tab": "\t", "space": " ", "comma": ",", "semicolon": ";", "bar": "|"}
_SPARSE = re.compile(r"(\d{1,9}):(.*)", re.DOTALL)


class JsonLinesTable(CellTable):
    def __init__(self, stream: Stream, reading: Reading) -> None:
        head = [record for _, record in islice(_objects(stream), HEAD_ROWS)]
        self._fields = list(dict.fromkeys(field for record in head for field in record))
        if not self._fields:
            raise OffbyError(f"{stream.name} is empty. There is nothing to score.")
        fields = self._fields[: limits.COLUMNS + 1]
        first_rows = [[as_text(record.get(field)) for field in fields] for record in head]
        super().__init__(stream, reading, Header(0, self._fields, first_rows))

    def _rows(self, columns: list[int]) -> Iterator[tuple[int, list[Any]]]:
        fields = [self._fields[column] for column in columns]
        for line, record in _objects(self._stream):
            yield line, [record.get(field) for field in fields]


def _objects(stream: Stream) -> Iterator[tuple[int, dict[str, Any]]]:
    with stream.explained("JSON Lines"):
        for number, line in enumerate(stream.lines(), 1):
            if line.isspace():
                continue
            try:
                record = json.loads(line)
            except (ValueError, RecursionError):
                record = None
            if not isinstance(record, dict):
                raise OffbyError(
                    f"Line {number} of {stream.name} is not a JSON object: {line.strip()[:60]!r}. "
                    "Write one object a line, as to_json(orient='records', lines=True) does."
                )
            yield number, record


class MlNetTable(CellTable):
    """Its `#@` lines name the columns. Vectors are skipped, and a later name hides an earlier."""

    def __init__(self, stream: Stream, reading: Reading) -> None:
        with stream.explained("ML.NET text"):
            schema = [s.strip() for s in takewhile(lambda s: s.startswith("#@"), stream.lines())]
        found = {m["name"].strip("{}"): m for m in map(_COLUMN.fullmatch, schema) if m}
        if not found:
            raise OffbyError(f"The #@ lines of {stream.name} name no column. Save it again.")
        self._slots = [int(match["slot"]) for match in found.values()]
        self._defaults = ["" if match["type"] == "TX" else "0" for match in found.values()]
        named = next((s.partition("sep=")[2] for s in schema if re.match(r"#@\s+sep=", s)), "tab")
        separator = re.escape(_SEPARATORS.get(named, named.strip("{}")[:1] or "\t"))
        self._cell = re.compile(rf'(?:^|{separator})((?:"[^"]*+"|[^{separator}])*+)')
        self._skipped = len(schema) + any(re.fullmatch(r"#@\s+header\+", s) for s in schema)
        self._stream, self.source = stream, stream.name
        head = islice(self._rows(list(range(len(found)))), HEAD_ROWS)
        super().__init__(stream, reading, Header(0, list(found), [row for _, row in head]))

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
