"""Blocks as GitHub-flavoured Markdown."""

import re
from collections.abc import Iterable

from offby import wording
from offby.render.blocks import Block, Bullets, Cell, Command, Heading, Paragraph, Table

# Besides Markdown's own marks: $ opens mathematics, and www. or :// would become a link.
_ACTIVE = re.compile(r"[\\`*\[\]<>|~$&#]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|^[-+=]\s")
_NUMBERED = re.compile(r"^(\d+)([.)]\s)")
_MENTION = re.compile(r"@(?=[A-Za-z])")


def write(blocks: Iterable[Block]) -> str:
    return "\n\n".join(filter(None, map(_block, blocks)))


def escaped(text: str) -> str:
    text = _ACTIVE.sub(r"\\\g<0>", wording.visible(text).strip())
    return _MENTION.sub("@&#8203;", _NUMBERED.sub(r"\1\\\2", text))


def _block(block: Block) -> str:
    match block:
        case Heading(text):
            return f"### {escaped(text)}"
        case Paragraph(texts):
            return "\n\n".join(map(escaped, texts))
        case Bullets(items):
            return "\n".join(f"- {escaped(item)}" for item in items)
        case Command(text):
            return f"```sh\n{wording.visible(text)}\n```"
        case Table(header, rows, wordy, title, note):
            rule = [":--" if index in wordy else "--:" for index in range(len(header))]
            lines = [[*map(escaped, header)], rule, *([*map(_cell, row)] for row in rows)]
            grid = "\n".join(f"| {' | '.join(line)} |" for line in lines)
            return "\n\n".join(
                filter(None, [title and _block(Heading(title)), grid, escaped(note)])
            )


def _cell(cell: Cell) -> str:
    return escaped(" ".join(filter(None, [cell.text, cell.span and f"({cell.span})", cell.remark])))
