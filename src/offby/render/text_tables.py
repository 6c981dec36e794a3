"""A table as plain text, fitted to the width of a terminal."""

from collections.abc import Sequence

from rich.cells import cell_len  # the width on a screen, where some characters take two places

from offby import wording
from offby.render.blocks import Cell, Table

WIDTH = 80
_GAP = 2  # spaces between columns
_LONGEST_LABEL, _SHORTEST_LABEL, _SHORTEST_HEADING = 30, 20, 18
_MOST_STACKED_METRICS = 8  # more of them, at two lines each, would fill the screen
_MORE_INTERVALS = "--format markdown has every interval."

# A column's lines, all padded to one width: its heading, and then three for each row. Those are the
# figure, its interval if that is stacked under it, and its remark. Lines that are blank across the
# whole table are dropped at the end.
_ColumnLines = list[str]


def table_lines(table: Table) -> list[str]:
    """A table's header and rows as lines, narrowed step by step until they fit.

    Intervals start beside their figures. They are stacked under them in the widest rows, up to a
    third of the rows, and then in all. Next the labels are shortened, and last the table is cut
    into parts that each repeat the labels.
    """
    row_count, footnotes = len(table.rows), []
    widest_first = sorted(range(row_count), key=lambda row: -_length_of_figures(table.rows[row]))
    for stacked_count in (*range(row_count // 3 + 1), row_count):
        stacks_all = stacked_count == row_count
        if stacks_all and table.has_metric_rows and row_count > _MOST_STACKED_METRICS:
            table, footnotes = table.with_one_interval(), [_MORE_INTERVALS]
        labels, *columns = _columns(table, stacked_rows=set(widest_first[:stacked_count]))
        if _width([labels, *columns]) <= WIDTH:
            break
    if _width([labels, *columns]) > WIDTH:
        labels = _shortened_to_fit(labels, columns)

    lines: list[str] = []
    for part in _parts_that_fit(labels, columns):
        joined = ((" " * _GAP).join(cells) for cells in zip(labels, *part, strict=True))
        lines += ["", *(line for line in joined if line.strip())]
    return lines[1:] + footnotes  # the first part needs no blank line above it


def _length_of_figures(row: Sequence[Cell]) -> int:
    """The characters in a row's figures and intervals, which tell the rows best worth stacking."""
    return sum(len(cell.text + cell.brief_interval) for cell in row[1:])


def _shortened_to_fit(labels: _ColumnLines, columns: list[_ColumnLines]) -> _ColumnLines:
    """The labels cut to the room that the columns leave, unless too little of them would be left.

    Shorter labels cost the reader less than a table in two parts.
    """
    room = WIDTH - _GAP - _width(columns)
    if room < _SHORTEST_LABEL:
        return labels
    shortened = wording.short_and_distinct([label.rstrip() for label in labels], room)
    return [_padded(label, room, align_left=True) for label in shortened]


def _parts_that_fit(labels: _ColumnLines, columns: list[_ColumnLines]) -> list[list[_ColumnLines]]:
    """The columns in runs that each fit beside the labels. A run has one column, however wide."""
    parts: list[list[_ColumnLines]] = [[]]
    for column in columns:
        if parts[-1] and _width([labels, *parts[-1], column]) > WIDTH:
            parts.append([])
        parts[-1].append(column)
    return parts


def _columns(table: Table, stacked_rows: set[int]) -> list[_ColumnLines]:
    """Every column's padded lines, with intervals under their figures in the `stacked_rows`."""
    columns = []
    for index, heading in enumerate(_shortened(table.header, _longest_heading(table))):
        cells = [row[index] for row in table.rows]
        if index in table.text_columns:
            lines = [heading, *_lines_of_words(cells, are_labels=index == 0)]
            align_left = True
        else:
            lines = [heading, *_lines_of_figures(cells, stacked_rows)]
            # Figures with intervals beside them are lined up already, and must not be moved.
            align_left = len(stacked_rows) < len(cells) and any(cell.interval for cell in cells)
        width = max(map(cell_len, lines))
        columns.append([_padded(line, width, align_left) for line in lines])
    return columns


def _longest_heading(table: Table) -> int:
    """How long a heading may be. Over metrics they are models' names, which share the width."""
    if not table.has_metric_rows:
        return _LONGEST_LABEL
    model_count = max(len(table.header) - 1, 1)
    equal_share = (WIDTH - _SHORTEST_LABEL) // model_count - _GAP
    return min(max(equal_share, _SHORTEST_HEADING), _LONGEST_LABEL)


def _lines_of_words(cells: Sequence[Cell], are_labels: bool) -> list[str]:
    """Three lines for each cell of words, the last two blank. Only labels are shortened."""
    texts = [cell.text for cell in cells]
    texts = (
        _shortened(texts, _LONGEST_LABEL) if are_labels else [*map(wording.escape_controls, texts)]
    )
    return [line for text in texts for line in (text, "", "")]


def _lines_of_figures(cells: Sequence[Cell], stacked_rows: set[int]) -> list[str]:
    """Three lines for each cell of figures: the figure, its interval if stacked, and its remark."""
    beside = ["" if row in stacked_rows else cell.brief_interval for row, cell in enumerate(cells)]
    cells_and_beside = list(zip(cells, beside, strict=True))
    longest_figure = max(len(cell.text) for cell in cells)
    longest_line = max(len(cell.text + text_beside) for cell, text_beside in cells_and_beside)
    lines = []
    for cell, text_beside in cells_and_beside:
        # Figures line up on their last digit, unless that would widen the column for one interval.
        figure_width = min(longest_figure, longest_line - len(text_beside))
        figure = wording.escape_controls(cell.text.rjust(figure_width))
        interval = f"({cell.brief_interval})" if cell.interval else ""
        if text_beside:
            lines += [f"{figure} {interval}", "", cell.remark]
        else:
            lines += [figure, interval, cell.remark]
    return lines


def _shortened(texts: Sequence[str], longest: int) -> list[str]:
    """The texts with control codes spelled out, and cut short so that they still differ."""
    return wording.short_and_distinct([*map(wording.escape_controls, texts)], longest)


def _padded(text: str, width: int, align_left: bool) -> str:
    """The text padded to a width on screen, which `str.ljust` gets wrong for wide characters."""
    padding = " " * (width - cell_len(text))
    return text + padding if align_left else padding + text


def _width(columns: list[_ColumnLines]) -> int:
    """The width on screen of some columns side by side, with the gaps between them."""
    return sum(cell_len(column[0]) + _GAP for column in columns) - _GAP
