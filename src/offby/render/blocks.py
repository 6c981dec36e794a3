"""A document as plain blocks. Their text is raw: each writer escapes it for its own medium."""

from dataclasses import dataclass, replace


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
class Command:
    """A line to paste into a shell."""

    text: str


@dataclass(frozen=True)
class Cell:
    """A figure, with its interval in full and in brief, and a word about it."""

    text: str
    span: str = ""
    brief_span: str = ""
    remark: str = ""
    value: float | None = None  # to sort by
    is_worded: bool = False  # words stand in the place of its interval


@dataclass(frozen=True)
class Table:
    """The first column names the rows. Columns in `wordy` hold words, and the rest figures."""

    header: tuple[str, ...]
    rows: tuple[tuple[Cell, ...], ...]
    wordy: tuple[int, ...] = (0,)
    title: str = ""
    note: str = ""
    of_metrics: bool = False  # a row for each, from the one that ranks

    def with_one_interval(self) -> "Table":
        """Only the first row keeps its intervals."""
        first, *rest = self.rows

        def bare(cell: Cell) -> Cell:
            return cell if cell.is_worded else replace(cell, span="", brief_span="")

        return replace(self, rows=(first, *(tuple(map(bare, row)) for row in rest)))


Block = Heading | Paragraph | Bullets | Command | Table


def paragraph(*lines: str | None) -> Paragraph:
    return Paragraph(tuple(filter(None, lines)))
