"""Blocks as plain text, 80 columns wide. No colour and no markup, so names cannot act as either."""

import textwrap
from collections.abc import Iterable

from offby import wording
from offby.render.blocks import Block, Bullets, Command, Heading, Paragraph, Table
from offby.render.text_tables import WIDTH, table_lines


def write(blocks: Iterable[Block]) -> str:
    """The blocks as text. A blank line parts them, except after a heading or before a command."""
    lines: list[str] = []
    previous: Block | None = None
    for block in blocks:
        if block == Paragraph(()):
            continue
        if previous and not isinstance(previous, Heading) and not isinstance(block, Command):
            lines.append("")
        lines += _lines_of(block)
        previous = block
    return "\n".join(line.rstrip() for line in lines)


def _lines_of(block: Block) -> list[str]:
    """One block's lines. All are wrapped but a command, which must still run when it is pasted."""
    match block:
        case Heading(text):
            return _wrapped(text)
        case Paragraph(texts):
            return [line for text in texts for line in _wrapped(text)]
        case Bullets(items):
            return [line for item in items for line in _wrapped(item, bullet="- ")]
        case Command(text):
            return [f"  {wording.escape_controls(text)}"]
        case Table():
            return [*_wrapped(block.title), *table_lines(block), *_wrapped(block.note)]


def _wrapped(text: str, bullet: str = "") -> list[str]:
    """The text as lines that fit, hanging from any bullet. A --flag is not broken at its dashes."""
    return textwrap.wrap(
        wording.escape_controls(text),
        WIDTH,
        initial_indent=bullet,
        subsequent_indent=" " * len(bullet),
        break_on_hyphens=False,
    )
