"""A document as plain blocks. Their text is raw: each writer escapes it for its own medium."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Heading:
    """The title of the blocks that follow."""

    text: str


@dataclass(frozen=True)
class Paragraph:
    """Running text. Outside HTML, each of `lines` starts on a new line."""

    lines: tuple[str, ...]


@dataclass(frozen=True)
class Bullets:
    """A bulleted list."""

    items: tuple[str, ...]


@dataclass(frozen=True)
class Command:
    """A line to paste into a shell, which is therefore never wrapped."""

    text: str


@dataclass(frozen=True)
class Cell:
    """A cell of a table: words, or a figure with its interval and a remark."""

    text: str
    interval: str = ""
    brief_interval: str = ""  # for the terminal, such as "13.4–15.1k"
    remark: str = ""  # such as "over-predicts"
    value: float | None = None  # what the page sorts by
    has_words_for_interval: bool = False  # such as a verdict, which stays when intervals go

    def without_interval(self) -> "Cell":
        """The cell with its interval dropped, unless words stand in that place."""
        if self.has_words_for_interval:
            return self
        return replace(self, interval="", brief_interval="")


@dataclass(frozen=True)
class Table:
    """A table whose first column names the rows."""

    header: tuple[str, ...]
    rows: tuple[tuple[Cell, ...], ...]
    text_columns: tuple[int, ...] = (0,)  # the indices of those with words; the rest hold figures
    title: str = ""
    note: str = ""  # shown under it
    has_metric_rows: bool = False  # a row for each metric, from the one that ranks

    def with_one_interval(self) -> "Table":
        """The table with intervals in its first row only, to save room on a screen."""
        first, *rest = self.rows
        bare_rows = [tuple(cell.without_interval() for cell in row) for row in rest]
        return replace(self, rows=(first, *bare_rows))


Block = Heading | Paragraph | Bullets | Command | Table


def paragraph(*lines: str | None) -> Paragraph:
    """A paragraph of the lines that are not empty, so that callers can pass optional ones."""
    return Paragraph(tuple(filter(None, lines)))
