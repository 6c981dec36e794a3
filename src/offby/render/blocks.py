"""A document as plain blocks. Their text is raw: each writer escapes it for its own medium."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Paragraph:
    """`lines` each start on a new line."""

    lines: tuple[str, ...]


@dataclass(frozen=True)
class Bullets:
    items: tuple[str, ...]


@dataclass(frozen=True)
class Cell:
    """A figure, with its interval in full and in brief, and a word about it."""

    text: str
    span: str = ""
    brief_span: str = ""
    remark: str = ""
    value: float | None = None  # to sort by


@dataclass(frozen=True)
class Table:
    """The first column names the rows. Columns in `wordy` hold words, and the rest figures."""

    header: tuple[str, ...]
    rows: tuple[tuple[Cell, ...], ...]
    wordy: tuple[int, ...] = (0,)
    title: str = ""
    note: str = ""
    of_metrics: bool = False  # a row for each, from the one that ranks


Block = Heading | Paragraph | Bullets | Table


def paragraph(*lines: str | None) -> Paragraph:
    return Paragraph(tuple(filter(None, lines)))
