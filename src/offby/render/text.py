"""Blocks as plain text, 80 columns wide. No colour and no markup, so names cannot act as either."""

import textwrap
from collections.abc import Iterable, Sequence

from rich.cells import cell_len

from offby import wording
from offby.render.blocks import Block, Bullets, Cell, Command, Heading, Paragraph, Table

WIDTH = 80
_GAP = 2
_LONGEST_LABEL, _SHORTEST_LABEL, _SHORTEST_HEADING = 30, 20, 18
_MOST_STACKED = 8
_MORE_INTERVALS = "--format markdown has every interval."


def write(blocks: Iterable[Block]) -> str:
    lines: list[str] = []
    after_heading = True
    for block in (block for block in blocks if block != Paragraph(())):
        lines += [] if after_heading or isinstance(block, Command) else [""]
        after_heading = isinstance(block, Heading)
        match block:
            case Heading(text):
                lines += _wrapped(text)
            case Paragraph(texts):
                lines += (line for text in texts for line in _wrapped(text))
            case Bullets(items):
                lines += (line for item in items for line in _wrapped(item, "- "))
            case Command(text):
                lines.append(f"  {wording.visible(text)}")
            case Table():
                lines += [*_wrapped(block.title), *_table(block), *_wrapped(block.note)]
    return "\n".join(line.rstrip() for line in lines)


def _wrapped(text: str, bullet: str = "") -> list[str]:
    return textwrap.wrap(
        wording.visible(text),
        WIDTH,
        initial_indent=bullet,
        subsequent_indent=" " * len(bullet),
        break_on_hyphens=False,
    )


def _table(table: Table) -> list[str]:
    """Intervals go beside their figures, or below in the widest rows; then the columns wrap."""
    count, note = len(table.rows), []
    sizes = [sum(len(cell.text + cell.brief_span) for cell in row[1:]) for row in table.rows]
    widest = sorted(range(count), key=lambda row: -sizes[row])
    for below in (*range(count // 3 + 1), count):
        if below == count > _MOST_STACKED and table.of_metrics:  # which would fill the screen
            table, note = table.with_one_interval(), [_MORE_INTERVALS]
        labels, *columns = _columns(table, set(widest[:below]))
        if _width([labels, *columns]) <= WIDTH:
            break
    else:  # shorter labels cost less than a table in two parts
        room = WIDTH - _GAP - _width(columns)
        if room >= _SHORTEST_LABEL:
            shortened = wording.distinct([label.rstrip() for label in labels], room)
            labels = [_padded(label, room, left=True) for label in shortened]
    groups: list[list[list[str]]] = [[]]
    for column in columns:
        if groups[-1] and _width([labels, *groups[-1], column]) > WIDTH:
            groups.append([])
        groups[-1].append(column)
    lines: list[str] = []
    for group in groups:
        rows = ((" " * _GAP).join(cells) for cells in zip(labels, *group, strict=True))
        lines += ["", *(row for row in rows if row.strip())]
    return lines[1:] + note


def _columns(table: Table, stacked: set[int]) -> list[list[str]]:
    """Each column as padded lines: the header, then three per row, of which blank ones vanish."""
    columns = []
    share = (WIDTH - _SHORTEST_LABEL) // max(len(table.header) - 1, 1) - _GAP
    room = (
        min(max(share, _SHORTEST_HEADING), _LONGEST_LABEL) if table.of_metrics else _LONGEST_LABEL
    )
    for index, name in enumerate(_labels(table.header, room)):
        cells = [row[index] for row in table.rows]
        wordy = index in table.wordy
        lines = _words(cells, index == 0) if wordy else _figures(cells, stacked)
        lines = [name, *lines]
        centred = not wordy and len(stacked) < len(cells) and any(cell.span for cell in cells)
        width = max(map(cell_len, lines))
        columns.append([_padded(line, width, left=wordy or centred) for line in lines])
    return columns


def _words(cells: Sequence[Cell], is_label: bool) -> list[str]:
    texts = [cell.text for cell in cells]
    texts = _labels(texts) if is_label else [*map(wording.visible, texts)]
    return [line for text in texts for line in (text, "", "")]


def _figures(cells: Sequence[Cell], stacked: set[int]) -> list[str]:
    width = max(len(cell.text) for cell in cells)
    beside = ["" if row in stacked else cell.brief_span for row, cell in enumerate(cells)]
    # Figures line up on their last digit, unless that would widen the column for one long range.
    room = max(len(cell.text + span) for cell, span in zip(cells, beside, strict=True))
    lines = []
    for cell, own in zip(cells, beside, strict=True):
        figure = wording.visible(cell.text.rjust(min(width, room - len(own))))
        span = f"({cell.brief_span})" if cell.span else ""
        lines += [f"{figure} {span}", ""] if own else [figure, span]
        lines.append(cell.remark)
    return lines


def _labels(texts: Sequence[str], most: int = _LONGEST_LABEL) -> list[str]:
    return wording.distinct([*map(wording.visible, texts)], most)


def _padded(text: str, width: int, left: bool) -> str:
    padding = " " * (width - cell_len(text))
    return text + padding if left else padding + text


def _width(columns: list[list[str]]) -> int:
    return sum(cell_len(column[0]) + _GAP for column in columns) - _GAP
