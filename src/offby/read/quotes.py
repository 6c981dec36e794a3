"""Find quotes in CSV that were opened by mistake, and so swallow the rows below them.

A cell in quotes may span lines, so two stray quotes, such as marks for inches, make valid CSV in
which the rows between them vanish. Throughout, `row_starts` has the line on which each row starts,
and then the line after the last row.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from offby.array_types import ArrowArray, Integers


def rows_with_stray_quotes(
    lines: list[bytes], row_starts: Integers, delimiter: str, width: int
) -> Integers:
    """The first lines of the rows whose quotes are ill-formed, or hold what look like more rows."""
    text = pa.array(lines, pa.large_string())
    return np.union1d(
        _rows_that_hold_rows(text, row_starts, delimiter, width),
        _ill_formed_rows(text, row_starts, delimiter),
    )


def _rows_that_hold_rows(
    lines: ArrowArray, row_starts: Integers, delimiter: str, width: int
) -> Integers:
    """The first lines of the rows with a later line that is shaped like a row of data itself."""
    is_suspect = np.asarray(pc.count_substring(lines, delimiter)) >= width - 1
    is_suspect[row_starts[row_starts < len(lines)]] = False
    suspects = np.flatnonzero(is_suspect)  # lines within quotes, with enough cells for a row
    first_lines = row_starts[row_starts.searchsorted(suspects) - 1]  # of the row that each is in

    shapes = _shapes(lines.take(suspects), delimiter)
    first_shapes = _shapes(lines.take(first_lines), delimiter)
    number_counts = np.asarray(pc.count_substring(shapes, "0"))
    is_like_a_row = np.asarray(pc.equal(shapes, first_shapes)) & (number_counts > 0)
    # The first line may lack a value, so the others are also compared among themselves.
    is_like_previous = np.asarray(pc.equal(shapes[1:], shapes[:-1])) & (np.diff(first_lines) == 0)
    is_like_a_row[1:] |= is_like_previous & (number_counts[1:] > 1)
    holders: Integers = first_lines[is_like_a_row]
    return holders


def _ill_formed_rows(lines: ArrowArray, row_starts: Integers, delimiter: str) -> Integers:
    """The first lines of the rows that span lines, and in which a closing quote ends no cell."""
    long_rows = np.flatnonzero(np.diff(row_starts) > 1)
    lines_by_row = pa.LargeListArray.from_arrays(pa.array(row_starts, pa.int64()), lines).take(
        long_rows
    )
    row_texts = pc.binary_join(lines_by_row, pa.scalar("", lines.type))
    cell = rf'("([^"]|"")*" *|[^"{delimiter}\n][^{delimiter}\n]*|)'  # in quotes, bare or empty
    row = rf"^{cell}([{delimiter}]{cell})*[\r\n]*$"
    is_well_formed = np.asarray(pc.match_substring_regex(row_texts, row))
    ill_formed: Integers = row_starts[long_rows[~is_well_formed]]
    return ill_formed


def _shapes(lines: ArrowArray, delimiter: str) -> ArrowArray:
    """Each line's outline, with x for a cell of text and 0 for a number, so a,1.5,2 is x,0,0."""
    rest_of_cell = rf"[^{delimiter}]*"
    letter = r"[^\PLeE]"  # any but the e of an exponent
    for pattern, replacement in (
        (rest_of_cell + letter + rest_of_cell, "x"),
        (rest_of_cell + r"\d" + rest_of_cell, "0"),
        (rf"[^{delimiter}x0]", ""),
    ):
        lines = pc.replace_substring_regex(lines, pattern, replacement)
    return lines
