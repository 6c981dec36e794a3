"""CSV and its relatives."""

import csv
from collections.abc import Iterator
from contextlib import closing

from offby.engine import threads
from offby.errors import OffbyError
from offby.read import cells, limits
from offby.read.blocks import Block, Parsed, blocks_of
from offby.read.header import HEAD_ROWS, Header, Row, find_header, find_lone_header
from offby.read.streams import Stream
from offby.read.table import Reading
from offby.read.text import Chunk, TextTable

_DELIMITERS = "\t;|,"


class DelimitedTable(TextTable):
    def __init__(self, stream: Stream, reading: Reading) -> None:
        with stream.explained("CSV", csv.Error):
            delimiter, header = _find_layout(_head(stream), stream.name)
        super().__init__(stream, reading, header, delimiter)

    def _chunks(self, names: list[str], numbers: list[str]) -> Iterator[Chunk]:
        wanted, floats = ([self.names.index(name) for name in own] for own in (names, numbers))
        markers, line = [*cells.MISSING, *self._style.na], self._header.line + 1

        def plain() -> bool:
            return all(self._style_of(name).is_plain for name in numbers)

        def parse(block: Block) -> tuple[Block, Parsed | None]:
            if floats and block.even_quotes and plain():
                return block, block.as_numbers(wanted, floats, markers)
            return block, None if floats else block.as_text(wanted)

        blocks = blocks_of(self._stream, self._header.line, self._style.delimiter, len(self.names))
        with self._stream.explained("CSV"):
            for block, found in threads.in_order(parse, blocks):
                # An earlier block may have shown decimal commas since this one was parsed.
                parsed = found if found and (not floats or plain()) else block.as_text(wanted)
                self._refuse_broken_row(parsed, line + parsed.count)
                lines = (
                    range(line, line + parsed.count) if parsed.rows is None else parsed.rows + line
                )
                yield Chunk(lines, dict(zip(names, parsed.columns, strict=True)))
                line += parsed.count

    def _refuse_broken_row(self, parsed: Parsed, line: int) -> None:
        if parsed.open_quote:
            raise OffbyError(f"Line {line} of {self.source} opens a quote and never closes it.")
        if (row := parsed.ragged) is not None:
            raise OffbyError(
                f"Line {line} of {self.source} has {row.actual_columns} cells where the header "
                f"has {row.expected_columns}: {row.text[:60]!r}. Correct or remove it, and put "
                f"quotes round any cell that holds {self._style.delimiter!r}."
            )


def _head(stream: Stream) -> list[str]:
    head, size = [], 0
    with closing(stream.lines()) as lines:
        for line in lines:
            head.append(line)
            size += len(line)
            if len(head) == HEAD_ROWS or (size > limits.LINE_BYTES // 4 and len(head) > 3):
                break
    return head


def _find_layout(head: list[str], source: str) -> tuple[str, Header]:
    """Choose the delimiter that splits the first lines most evenly."""
    if not "".join(head).strip():
        raise OffbyError(f"{source} is empty. There is nothing to score.")
    headers = ((mark, find_header(_split(head, mark))) for mark in _DELIMITERS)
    layouts = [(mark, header) for mark, header in headers if header]
    if layouts:
        return max(layouts, key=lambda layout: len(layout[1].first_rows))
    if lone := find_lone_header(_split(head, "\t")):
        return "\t", lone
    raise OffbyError(
        f"{source} has no header row above its numbers. Add one, such as actual,predicted, "
        "and separate cells with commas, semicolons, tabs or bars."
    )


def _split(head: list[str], delimiter: str) -> list[Row]:
    usual_limit = csv.field_size_limit(8 * limits.LINE_BYTES)
    try:
        reader = csv.reader(head, delimiter=delimiter)
        return [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    finally:
        csv.field_size_limit(usual_limit)
