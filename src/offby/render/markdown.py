"""Blocks as GitHub-flavoured Markdown."""

import re
from collections.abc import Iterable

from offby import wording
from offby.render.blocks import Block, Bullets, Cell, Command, Heading, Paragraph, Table

_ACTIVE_MARK = re.compile(
    r"""
    [\\`*\[\]<>|~$&\#]          # Markdown's own marks, and $, which opens mathematics
    | (?<![^\W_])_ | _(?![^\W_])  # an underscore, except within a word
    | :(?=//) | (?<=www)\.      # what would become a link
    | ^[-+=]\s                  # the start of a list item or an underline
    """,
    re.VERBOSE,
)
_LIST_NUMBER = re.compile(r"^(\d+)([.)]\s)")
_MENTION = re.compile(r"@(?=[A-Za-z])")
_ZERO_WIDTH_SPACE = "&#8203;"


def write(blocks: Iterable[Block]) -> str:
    """The blocks as Markdown, leaving out those that are empty."""
    return "\n\n".join(filter(None, map(_block_text, blocks)))


def _escaped(text: str) -> str:
    """Text that shows as it is: no name in the data can become markup, a link or an @mention."""
    text = _ACTIVE_MARK.sub(r"\\\g<0>", wording.escape_controls(text).strip())
    text = _LIST_NUMBER.sub(r"\1\\\2", text)
    return _MENTION.sub(f"@{_ZERO_WIDTH_SPACE}", text)


def _block_text(block: Block) -> str:
    """One block as Markdown."""
    match block:
        case Heading(text):
            return f"### {_escaped(text)}"
        case Paragraph(texts):
            return "\n\n".join(map(_escaped, texts))
        case Bullets(items):
            return "\n".join(f"- {_escaped(item)}" for item in items)
        case Command(text):
            return f"```sh\n{wording.escape_controls(text)}\n```"
        case Table():
            return _table_text(block)


def _table_text(table: Table) -> str:
    """A table between its title and its note, with words aligned left and figures right."""
    header = [_escaped(heading) for heading in table.header]
    alignments = [":--" if index in table.text_columns else "--:" for index in range(len(header))]
    rows = [[_cell_text(cell) for cell in row] for row in table.rows]
    grid = "\n".join(f"| {' | '.join(line)} |" for line in (header, alignments, *rows))
    title = _block_text(Heading(table.title)) if table.title else ""
    return "\n\n".join(filter(None, [title, grid, _escaped(table.note)]))


def _cell_text(cell: Cell) -> str:
    """A cell on one line: its figure, its interval in brackets, and its remark."""
    interval = f"({cell.interval})" if cell.interval else ""
    return _escaped(" ".join(filter(None, [cell.text, interval, cell.remark])))
