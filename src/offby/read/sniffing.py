"""Tell a CSV file's delimiter and header from its first lines."""

import csv
from collections.abc import Iterable
from contextlib import closing
from itertools import chain

from offby import limits
from offby.errors import OffbyError
from offby.names import names_a_role
from offby.read.cells import looks_like_number
from offby.read.header import HeaderRow, NumberedRow, find_header, find_lone_header
from offby.read.streams import Stream
from offby.read.table import HEAD_ROWS

_DELIMITERS = "\t;|,"  # of those that fit equally well, the first wins
_FEWEST_LINES = 4  # that are read, however long they are


def first_lines(stream: Stream) -> list[str]:
    """The first `HEAD_ROWS` lines of a file, or fewer where they are very long."""
    head: list[str] = []
    size = 0
    with stream.explaining_failures("CSV"), closing(stream.lines()) as lines:
        for line in lines:
            head.append(line)
            size += len(line)
            is_large = size > limits.LINE_BYTES // 4 and len(head) >= _FEWEST_LINES
            if len(head) == HEAD_ROWS or is_large:
                break
    return head


def find_delimiter_and_header(head: list[str], source: str) -> tuple[str, HeaderRow]:
    """The delimiter that splits the most lines as it does the header, and that header.

    Failing those, the file is separated by spaces or has one column. One with no header is refused.
    """
    if not "".join(head).strip():
        return ",", HeaderRow(0, [], [])
    headers: dict[str, HeaderRow] = {}
    for delimiter in _DELIMITERS:
        if header := find_header(split_rows(head, delimiter)):
            headers[delimiter] = header
    if headers:
        best = max(headers, key=lambda delimiter: len(headers[delimiter].first_rows))
        return best, headers[best]

    lone_header = find_lone_header(split_rows(head, "\t"))
    spaced_header = find_header(split_rows(head, " "))
    if spaced_header and _may_be_spaced(head, spaced_header):
        # A space may also group the digits of one column: 1 200.
        names_two_roles = sum(map(names_a_role, spaced_header.names)) > 1
        if not lone_header or names_two_roles:
            return " ", spaced_header
    if lone_header:
        return "\t", lone_header
    raise OffbyError(
        f"{source} has no header row above its numbers. Add one, such as actual,predicted, "
        "and separate cells with commas, semicolons, tabs, bars or spaces."
    )


def split_rows(head: list[str], delimiter: str) -> list[NumberedRow]:
    """The first lines as rows of trimmed cells. Python's reader is used, as rows may be ragged."""
    is_spaced = delimiter == " "
    lines: Iterable[str] = head
    if is_spaced:  # NumPy's savetxt writes "# " before its header
        lines = (line.strip().removeprefix("# ") + "\n" for line in head)
    usual_limit = csv.field_size_limit(8 * limits.LINE_BYTES)  # more than the head can hold
    try:
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=is_spaced)
        return [NumberedRow(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    finally:
        csv.field_size_limit(usual_limit)


def _may_be_spaced(head: list[str], spaced_header: HeaderRow) -> bool:
    """Whether the lines below a header split at spaces have numbers, and no other delimiter.

    A comma does not count, since it may be the decimal mark.
    """
    below = "".join(head[spaced_header.line :])
    if any(delimiter in below for delimiter in "\t;|"):
        return False
    return any(map(looks_like_number, chain.from_iterable(spaced_header.first_rows)))
