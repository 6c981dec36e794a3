"""Which of a sheet's or a text file's first rows names the columns."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import accumulate

from offby.names import names_a_role
from offby.read.cells import Style, looks_like_number
from offby.read.dates import orders_of

Row = tuple[int, list[str]]  # its line, and its cells

_MOST_HEADER_ROWS = 3
_LEVEL = re.compile(r"0[.,]\d*[1-9]")
_SHARE = re.compile(r"0([.,]\d*)?|1([.,]0*)?|\d([.,]\d+)?[eE]-\d+")


@dataclass(frozen=True)
class HeaderRow:
    line: int
    names: list[str]
    first_rows: list[list[str]]


def find_header(rows: list[Row]) -> HeaderRow | None:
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
    line, names = _joined_header(rows, line, names) or (line, names)
    below = [row for at, row in wide if at > line and len(row) == len(names)]
    return HeaderRow(line, names, below)


def find_lone_header(rows: list[Row]) -> HeaderRow | None:
    """The header of one column of numbers."""
    filled = [(line, row) for line, row in rows if any(row)]
    first = next((i for i, (_, row) in enumerate(filled) if _numbers(row)), 0)
    if first == 0 or any(len(row) > 1 for _, row in filled):
        return None
    line, names = max(filled[:first], key=lambda found: _lone_likelihood(found[1][0]))
    return HeaderRow(line, names, [row for at, row in filled if at > line])


def _joined_header(rows: list[Row], line: int, names: list[str]) -> Row | None:
    """The last line and the names of a header of several rows, as pandas saves a MultiIndex.

    One row does not tell its columns apart, or has quantile levels beneath it. The rows that do
    are joined by `_`. None for a header of one row.
    """
    by_line = {at: row for at, row in rows if len(row) == len(names)}
    first, last, levels = line, line, [names]
    data = [row for at, row in by_line.items() if at > line + 1]
    if _holds_levels(by_line.get(line + 1, []), names, data):
        # A workbook has a name only in the first of the cells that it spans.
        spread = [*accumulate(names, _later_if_filled)]
        last, levels = line + 1, [spread, by_line[line + 1]]
    numeric = {at for row in data for at, cell in enumerate(row) if looks_like_number(cell)}
    while _has_repeats(_joined_names(levels)) and len(levels) < _MOST_HEADER_ROWS:
        if len(_columns_named(by_line.get(last + 1, [])) & numeric) > 1:
            levels.append(by_line[last := last + 1])
        elif numeric and _columns_named(by_line.get(first - 1, [])) >= numeric:
            levels.insert(0, by_line[first := first - 1])
        else:
            return None
    if len(levels) == 1 or _has_repeats(joined := _joined_names(levels)):
        return None
    below = by_line.get(last + 1, [])
    if _columns_named(below) and not any(n and cell for n, cell in zip(joined, below, strict=True)):
        return last + 1, _joined_names([joined, below])  # the names of the index
    return last, joined


def _holds_levels(row: list[str], names: list[str], data: list[list[str]]) -> bool:
    """Whether a row beneath these names holds quantile or coverage levels, and is no data."""
    if not any(row) or not all(_LEVEL.fullmatch(cell) for cell in row if cell):
        return False
    has_a_gap = not row[0] and all(other[0] for other in data[1:] if any(other))
    cells = (other[at] for other in data for at, cell in enumerate(row) if cell)
    unlike_data = any(looks_like_number(cell) and not _SHARE.fullmatch(cell) for cell in cells)
    if _has_repeats(names):
        return has_a_gap or unlike_data
    spans = any(cell and not name for name, cell in zip(names, row, strict=True))
    return has_a_gap and not names[0] and (unlike_data or spans)


def _columns_named(row: list[str]) -> set[int]:
    """The columns in which a row has a word. There are none if it has a number or a date."""
    words = {at for at, cell in enumerate(row) if cell not in Style().missing}
    return set() if any(map(_is_a_value, row)) else words


def _joined_names(levels: list[list[str]]) -> list[str]:
    return ["_".join(filter(None, column)) for column in zip(*levels, strict=True)]


def _later_if_filled(earlier: str, later: str) -> str:
    return later or earlier


def _has_repeats(names: list[str]) -> bool:
    return len(set(filter(None, names))) < _filled(names)


def _header_among_numbers(rows: list[Row], full: list[Row]) -> Row | None:
    """Where no full row stands above the numbers: a header with a gap, or with numbers in it."""
    (first_line, first), data = full[0], [row for _, row in full]
    above = [(line, row) for line, row in rows if line < first_line and any(row)]
    line, names = above[-1] if above else (0, [])
    top = above[-2][1] if len(above) > 1 else []
    if len(top) == len(names) == len(first) and _holds_levels(names, top, data):
        return above[-2]  # one quantile, with its level beneath its name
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
