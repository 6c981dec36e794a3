"""Which of a sheet's or a text file's first rows names the columns.

A role is what a column is for, such as the actual values or the predictions. Names of roles are the
best sign of a header.
"""

import re
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from offby.names import names_a_role
from offby.read.cells import NumberStyle, looks_like_number
from offby.read.dates import date_formats_of

_MOST_HEADER_ROWS = 3
_MOST_TITLE_ROWS = 10  # among which a row that names roles outweighs numbers above it
_NUMBERS_IN_DATA = 2  # a row with so many is taken for data: an actual value and a prediction
_QUANTILE_LEVEL = re.compile(r"0[.,]\d*[1-9]")
_FROM_0_TO_1 = re.compile(r"0([.,]\d*)?|1([.,]0*)?|\d([.,]\d+)?[eE]-\d+")
_YEAR = re.compile(r"(19|20)\d\d")


class NumberedRow(NamedTuple):
    """A row's cells as text, and the number of its last line, counted from 1."""

    line: int
    cells: list[str]


@dataclass(frozen=True)
class HeaderRow:
    """A header that has been found, with the first rows of data below it."""

    line: int  # its last line, counted from 1
    names: list[str]
    first_rows: list[list[str]]


class _HeaderRank(NamedTuple):
    """How much a row looks like a header. Ranks are compared field by field."""

    is_mostly_filled: bool  # a title fills few cells
    roles_named: int  # a row of units says nothing of roles
    has_no_number: bool


def find_header(rows: list[NumberedRow]) -> HeaderRow | None:
    """The header of two or more columns, below any title, or None. It never skips a row of data."""
    wide_rows = [row for row in rows if _count_filled(row.cells) > 1]
    if not wide_rows:
        return None
    width, _ = Counter(len(row.cells) for row in wide_rows).most_common(1)[0]
    full_rows = [row for row in wide_rows if len(row.cells) == width]
    header: NumberedRow | None
    if candidates := _rows_above_data(full_rows):
        header = max(candidates, key=lambda row: _header_rank(row.cells))
    else:
        header = _header_among_numbers(rows, full_rows)
    if header is None:
        return None
    line, names = _joined_header(rows, header) or header
    below = [row.cells for row in wide_rows if row.line > line and len(row.cells) == len(names)]
    return HeaderRow(line, names, below)


def find_lone_header(rows: list[NumberedRow]) -> HeaderRow | None:
    """The header of a single column of numbers, below any title, or None."""
    filled = [row for row in rows if any(row.cells)]
    first_number = next((i for i, row in enumerate(filled) if _count_numbers(row.cells)), 0)
    if first_number == 0 or any(len(row.cells) > 1 for row in filled):
        return None
    line, names = max(filled[:first_number], key=lambda row: _lone_header_rank(row.cells[0]))
    return HeaderRow(line, names, [row.cells for row in filled if row.line > line])


def _rows_above_data(full_rows: list[NumberedRow]) -> list[NumberedRow]:
    """The rows of the usual width that may be the header: those above the first row of numbers.

    A title may hold numbers too, so the first row that names two roles and has no number is also
    one. No row of data does that.
    """
    number_counts = [_count_numbers(row.cells) for row in full_rows]
    enough_numbers = min(max(number_counts), _NUMBERS_IN_DATA)
    if enough_numbers == 0:
        return full_rows
    first_data = next(i for i, count in enumerate(number_counts) if count >= enough_numbers)
    for position, row in enumerate(full_rows[:_MOST_TITLE_ROWS]):
        if _count_roles(row.cells) > 1 and number_counts[position] == 0:
            if position >= first_data:
                return [*full_rows[:first_data], row]
            break
    return full_rows[:first_data]


def _joined_header(rows: list[NumberedRow], header: NumberedRow) -> NumberedRow | None:
    """The last line and the names of a header of several rows, as pandas saves a MultiIndex.

    A header has several where one row does not tell its columns apart, or has quantile levels
    beneath it. The rows are joined by `_`. None for a header of one row.
    """
    line, names = header
    by_line = {row.line: row.cells for row in rows if len(row.cells) == len(names)}
    data = [cells for number, cells in by_line.items() if number > line + 1]
    first_line = last_line = line
    header_rows = [names]
    if _holds_levels(by_line.get(line + 1, []), names, data):
        last_line += 1
        header_rows = [_filled_rightwards(names), by_line[last_line]]

    numeric_columns = _columns_with_numbers(data)
    while _has_repeats(_joined_names(header_rows)) and len(header_rows) < _MOST_HEADER_ROWS:
        above, below = by_line.get(first_line - 1, []), by_line.get(last_line + 1, [])
        if len(_columns_named(below) & numeric_columns) > 1:
            header_rows.append(below)
            last_line += 1
        elif numeric_columns and _columns_named(above) >= numeric_columns:
            header_rows.insert(0, above)
            first_line -= 1
        else:
            return None
    joined = _joined_names(header_rows)
    if len(header_rows) == 1 or _has_repeats(joined):
        return None

    below = by_line.get(last_line + 1, [])
    if _names_the_index(below, joined):
        return NumberedRow(last_line + 1, _joined_names([joined, below]))
    return NumberedRow(last_line, joined)


def _names_the_index(row: list[str], names: list[str]) -> bool:
    """Whether a row has words only under blank names, as pandas writes the names of an index."""
    if not _columns_named(row):
        return False
    return not any(name and cell for name, cell in zip(names, row, strict=True))


def _holds_levels(row: list[str], names: list[str], data: list[list[str]]) -> bool:
    """Whether a row beneath these names holds quantile or coverage levels, and is no data."""
    filled_columns = [column for column, cell in enumerate(row) if cell]
    if not filled_columns or not all(_QUANTILE_LEVEL.fullmatch(row[c]) for c in filled_columns):
        return False
    # The first row of `data` is passed over, as it may name the index.
    lacks_an_index = not row[0] and all(cells[0] for cells in data[1:] if any(cells))
    is_unlike_data = any(_is_outside_0_to_1(cells[c]) for cells in data for c in filled_columns)
    if _has_repeats(names):
        return lacks_an_index or is_unlike_data
    is_under_a_merged_name = any(not names[column] for column in filled_columns)
    return lacks_an_index and not names[0] and (is_unlike_data or is_under_a_merged_name)


def _is_outside_0_to_1(cell: str) -> bool:
    """Whether a cell is a number that is not written as a share, so its column is not of shares."""
    return looks_like_number(cell) and not _FROM_0_TO_1.fullmatch(cell)


def _columns_with_numbers(data: list[list[str]]) -> set[int]:
    """The columns in which any of these rows has a number."""
    columns: set[int] = set()
    for cells in data:
        columns.update(column for column, cell in enumerate(cells) if looks_like_number(cell))
    return columns


def _columns_named(row: list[str]) -> set[int]:
    """The columns in which a row has a word. There are none if it has a number or a date."""
    if any(map(_is_a_value, row)):
        return set()
    missing = NumberStyle().missing
    return {column for column, cell in enumerate(row) if cell not in missing}


def _joined_names(header_rows: list[list[str]]) -> list[str]:
    """One name for each column, made of its filled cells in the header's rows, joined by `_`."""
    return ["_".join(filter(None, column)) for column in zip(*header_rows, strict=True)]


def _filled_rightwards(names: list[str]) -> list[str]:
    """The names with each blank filled from its left: a workbook names only a span's first cell."""
    filled = list(names)
    for column in range(1, len(filled)):
        filled[column] = filled[column] or filled[column - 1]
    return filled


def _has_repeats(names: list[str]) -> bool:
    """Whether two columns have the same name, other than a blank."""
    return len(set(filter(None, names))) < _count_filled(names)


def _header_among_numbers(
    rows: list[NumberedRow], full_rows: list[NumberedRow]
) -> NumberedRow | None:
    """The header where no full row stands above the numbers: one with a gap, or with numbers in it.

    `full_rows` are those of the usual width with two or more cells filled.
    """
    first = full_rows[0]
    width, data = len(first.cells), [row.cells for row in full_rows]
    above = [row for row in rows if row.line < first.line and any(row.cells)]
    nearest = above[-1] if above else NumberedRow(0, [])
    line, names = nearest
    upper_names = above[-2].cells if len(above) > 1 else []

    if len(upper_names) == len(names) == width and _holds_levels(names, upper_names, data):
        return above[-2]  # one quantile, with its level beneath its name
    has_no_number = _count_numbers(names) == 0
    if len(names) == width and not names[0] and (names[1:] == ["0"] or has_no_number):
        return nearest  # pandas leaves an index column unnamed
    if len(names) == width - 1 and has_no_number:
        if not any(cells[-1] for cells in data):  # each row ends in a delimiter
            return NumberedRow(line, [*names, ""])
        if _start_with_row_numbers(data):
            return NumberedRow(line, ["", *names])  # R gives that column no cell in the header
    if _count_filled(names) > 1 and _count_roles(first.cells) == 0:
        return nearest  # the rows are ragged, which the reader will say
    return first if _is_unlike_data(first.cells, below=data[1:]) else None


def _start_with_row_numbers(data: list[list[str]]) -> bool:
    """Whether the first cells count 1, 2, 3 and on, for enough rows to rule out chance."""
    return len(data) > 2 and all(cells[0] == str(n) for n, cells in enumerate(data, 1))


def _is_unlike_data(row: list[str], below: list[list[str]]) -> bool:
    """Whether a row with numbers in it is still a header, as it has words that must be names.

    They must be if its numbers are all years, a word stands above a value or names a role, or no
    row follows.
    """
    word_columns = [column for column, cell in enumerate(row) if cell and not _is_a_value(cell)]
    if not word_columns:
        return False
    return (
        not below
        or all(_YEAR.fullmatch(cell) for cell in row if looks_like_number(cell))
        or any(_is_a_value(below[0][column]) for column in word_columns)
        or any(names_a_role(row[column]) for column in word_columns)
    )


def _is_a_value(cell: str) -> bool:
    """Whether a cell looks like a number or a date, and so not like a name."""
    return looks_like_number(cell) or bool(date_formats_of(cell))


def _header_rank(row: list[str]) -> _HeaderRank:
    """How much a row looks like a header. To name more than two roles counts for no more."""
    return _HeaderRank(
        is_mostly_filled=2 * _count_filled(row) > len(row),
        roles_named=min(_count_roles(row), 2),
        has_no_number=_count_numbers(row) == 0,
    )


def _lone_header_rank(text: str) -> tuple[bool, int]:
    """How much a line looks like one column's name and not a title: a role, then fewer words."""
    return names_a_role(text), -len(text.split())


def _count_filled(row: list[str]) -> int:
    """The number of cells that are not blank."""
    return sum(map(bool, row))


def _count_numbers(row: list[str]) -> int:
    """The number of cells that look like numbers."""
    return sum(map(looks_like_number, row))


def _count_roles(row: list[str]) -> int:
    """The number of cells that name a role, such as "actual" or "forecast"."""
    return sum(map(names_a_role, row))
