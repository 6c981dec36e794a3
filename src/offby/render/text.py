"""Blocks as plain text, 80 columns wide. No colour and no markup, so names cannot act as either."""

import textwrap
from collections.abc import Iterable, Sequence

from rich.cells import cell_len

from offby import wording
from offby.render.blocks import Block, Bullets, Cell, Heading, Paragraph, Table

WIDTH = 80
_GAP = 2
_LONGEST_LABEL = 30


def write(blocks: Iterable[Block]) -> str:
    lines: list[str] = []
    after_heading = True
    for block in (block for block in blocks if block != Paragraph(())):
        lines += [] if after_heading else [""]
        after_heading = isinstance(block, Heading)
        match block:
            case Heading(text):
                lines += _wrapped(text)
            case Paragraph(texts):
                lines += (line for text in texts for line in _wrapped(text))
            case Bullets(items):
                lines += (line for item in items for line in _wrapped(item, "- "))
            case Table():
                lines += [*_wrapped(block.title), *_table(block), *_wrapped(block.note)]
    return "\n".join(line.rstrip() for line in lines)


def _wrapped(text: str, bullet: str = "") -> list[str]:
    indent = " " * len(bullet)
    return textwrap.wrap(
        wording.visible(text),
        WIDTH,
        initial_indent=bullet,
        subsequent_indent=indent,
        break_on_hyphens=False,
    )


def _table(table: Table) -> list[str]:
    """Intervals go beside their figures if they fit, else below; then the columns wrap."""
    for stacked in (False, True):
        labels, *columns = _columns(table, stacked)
        if _width([labels, *columns]) <= WIDTH:
            break
    groups: list[list[list[str]]] = [[]]
    for column in columns:
        if groups[-1] and _width([labels, *groups[-1], column]) > WIDTH:
            groups.append([])
        groups[-1].append(column)
    lines: list[str] = []
    for group in groups:
        rows = ((" " * _GAP).join(cells) for cells in zip(labels, *group, strict=True))
        lines += ["", *(row for row in rows if row.strip())]
    return lines[1:]


def _columns(table: Table, stacked: bool) -> list[list[str]]:
    """Each column as padded lines: the header, then three per row, of which blank ones vanish."""
    columns = []
    for index, name in enumerate(table.header):
        cells = [row[index] for row in table.rows]
        wordy = index in table.wordy
        lines = _words(cells, index == 0) if wordy else _figures(cells, stacked)
        lines = [_label(name), *lines]
        centred = not wordy and not stacked and any(cell.span for cell in cells)
        width = max(map(cell_len, lines))
        columns.append([_padded(line, width, left=wordy or centred) for line in lines])
    return columns


def _words(cells: Sequence[Cell], is_label: bool) -> list[str]:
    texts = (_label(cell.text) if is_label else wording.visible(cell.text) for cell in cells)
    return [line for text in texts for line in (text, "", "")]


def _figures(cells: Sequence[Cell], stacked: bool) -> list[str]:
    width = max(len(cell.text) for cell in cells)
    # Figures line up on their last digit, unless that would widen the column for one long range.
    room = max(len(cell.text) + len(cell.brief_span) for cell in cells)
    lines = []
    for cell in cells:
        figure = wording.visible(cell.text.rjust(min(width, room - len(cell.brief_span))))
        span = f"({cell.brief_span})" if cell.span else ""
        lines += [figure, span] if stacked else [f"{figure} {span}".rstrip(), ""]
        lines.append(cell.remark)
    return lines


def _label(text: str) -> str:
    return wording.short(wording.visible(text), _LONGEST_LABEL)


def _padded(text: str, width: int, left: bool) -> str:
    padding = " " * (width - cell_len(text))
    return text + padding if left else padding + text


def _width(columns: list[list[str]]) -> int:
    return sum(cell_len(column[0]) + _GAP for column in columns) - _GAP
