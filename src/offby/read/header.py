"""Which of a sheet's or a text file's first rows names the columns."""

import re
from collections import Counter
from dataclasses import dataclass

from offby.names import names_a_role
from offby.read.cells import looks_like_number
from offby.read.dates import orders_of

Row = tuple[int, list[str]]  # its line, and its cells


@dataclass(frozen=True)
class Header:
    line: int
    names: list[str]
    first_rows: list[list[str]]


def find_header(rows: list[Row]) -> Header | None:
    """The header of two or more columns, below any title. It never skips a row of data."""
    wide = [(line, row) for line, row in rows if _filled(row) > 1]
    if not wide:
        return None
    width = Counter(len(row) for _, row in wide).most_common(1)[0][0]
    full = [(line, row) for line, row in wide if len(row) == width]
    numbers = min(max(_numbers(row) for _, row in full), 2) or width + 1
    data_line = next((line for line, row in full if _numbers(row) >= numbers), full[-1][0] + 1)
    # A title may hold numbers too, but no row of data names both roles.
    telling = [line for line, row in full[:10] if sum(map(names_a_role, row)) > 1 > _numbers(row)]
    if above := [(line, row) for line, row in full if line < data_line or line in telling[:1]]:
        # A title fills few cells, and a row of units says nothing of roles.
        line, names = max(above, key=lambda found: _likelihood(found[1], width))
    elif not (found := _header_among_numbers(rows, full)):
        return None
    else:
        line, names = found
    below = [row for at, row in wide if at > line and len(row) == len(names)]
    return Header(line, names, below)


def find_lone_header(rows: list[Row]) -> Header | None:
    """The header of one column of numbers."""
    filled = [(line, row) for line, row in rows if any(row)]
    first = next((i for i, (_, row) in enumerate(filled) if _numbers(row)), 0)
    if first == 0 or any(len(row) > 1 for _, row in filled):
        return None
    line, names = max(filled[:first], key=lambda found: _lone_likelihood(found[1][0]))
    return Header(line, names, [row for at, row in filled if at > line])


def _header_among_numbers(rows: list[Row], full: list[Row]) -> Row | None:
    """Where no full row stands above the numbers: a header with a gap, or with numbers in it."""
    (first_line, first), data = full[0], [row for _, row in full]
    above = [(line, row) for line, row in rows if line < first_line and any(row)]
    line, names = above[-1] if above else (0, [])
    if len(names) == len(first) and not names[0] and (names[1:] == ["0"] or not _numbers(names)):
        return line, names  # pandas leaves an index column unnamed
    if len(names) == len(first) - 1 and not _numbers(names):
        if not any(row[-1] for row in data):
            return line, [*names, ""]
        if len(data) > 2 and [row[0] for row in data] == [str(i + 1) for i in range(len(data))]:
            return line, ["", *names]  # R leaves it out
    if _filled(names) > 1 and not any(map(names_a_role, first)):
        return line, names  # the rows are ragged, which the reader will say
    return full[0] if _unlike_data(first, data[1:]) else None


def _unlike_data(row: list[str], below: list[list[str]]) -> bool:
    """Whether a row with numbers in it has a name above values, or years beside a name."""
    names = [i for i, cell in enumerate(row) if not _is_a_value(cell)]
    if not any(row[i] for i in names):
        return False
    years = all(re.fullmatch(r"(19|20)\d\d", cell) for cell in filter(looks_like_number, row))
    above_values = any(row[i] and _is_a_value(other[i]) for i in names for other in below[:1])
    return years or above_values or not below or any(names_a_role(row[i]) for i in names)


def _is_a_value(cell: str) -> bool:
    return looks_like_number(cell) or bool(orders_of(cell))


def _likelihood(row: list[str], width: int) -> tuple[bool, int, bool]:
    return 2 * _filled(row) > width, min(sum(map(names_a_role, row)), 2), not _numbers(row)


def _lone_likelihood(text: str) -> tuple[bool, int]:
    return names_a_role(text), -len(text.split())


def _filled(row: list[str]) -> int:
    return sum(map(bool, row))


def _numbers(row: list[str]) -> int:
    return sum(map(looks_like_number, row))
