"""Turn a seed into a table."""

from dataclasses import dataclass
from pathlib import Path

from tables.chance import Chance
from tables.draft import CASE, Draft
from tables.known import Figures
from tables.layouts import LAYOUTS
from tables.temptations import add_temptations
from tables.writing import FILE_FORMATS, FRAME_FORMATS, ORDERS, reorder_rows, write


@dataclass(frozen=True, eq=False)
class Table:
    """`offby.evaluate(data, **options)` must give `truth` or ask. With no truth, it must ask.

    `obvious` says whether any analyst would know the truth without asking.
    """

    seed: int
    layout: str
    order: str
    data: object
    options: dict
    truth: Figures | None
    obvious: bool
    description: str


def generate(seed: int, folder: Path, order: str | None = None) -> Table:
    """The table of this seed, with any files under `folder`, which should be empty.

    With `order`, one of `writing.ORDERS`, the same table comes with its rows in that order.
    """
    chance = Chance(seed)
    layout = chance.one_of(LAYOUTS)
    draft = layout(chance, _draw_size(chance))
    if draft.names and chance.happens(0.15):
        draft.options |= draft.names.as_options()
    temptations = add_temptations(chance, draft)
    form = chance.one_of(FILE_FORMATS + FRAME_FORMATS * (draft.given_as == "anything"))

    # The order has draws of its own, so that it changes nothing else about the table.
    ordering = Chance(seed, 1)
    order = order or ordering.one_of(ORDERS)
    reorder_rows(ordering, draft, order)
    data, options = write(chance, draft, form, Path(folder))

    name = layout.__name__.replace("_", " ")
    description = f"seed {seed}: {name}; {_describe(draft, temptations)}; {order}; {form}"
    return Table(seed, name, order, data, options, draft.truth, draft.obvious, description)


def _draw_size(chance: Chance) -> int:
    """Mostly 8 to 1,500 rows. A few tables are larger than any sample of rows is likely to be."""
    if chance.happens(0.005):
        return chance.one_of([72_000, 75_000, 80_000, 90_000, 210_000])
    return round(8 * (1500 / 8) ** chance.random())


def _describe(draft: Draft, temptations: list[str]) -> str:
    frames = list(draft.frames.values())
    columns = [column for column in frames[0] if column != CASE]
    parts = [
        *draft.notes,
        f"{sum(map(len, frames)):,} rows, {draft.known.kind}",
        f"files {list(draft.frames)}" if len(frames) > 1 else "",
        f"columns {', '.join(columns[:12])}" + ", ..." * (len(columns) > 12),
        "" if draft.actuals is None else f"actuals {', '.join(draft.actuals.columns.drop(CASE))}",
        f"options {draft.options}" if draft.options else "",
        f"tempted by {', '.join(temptations) or 'nothing'}",
        "" if draft.obvious else "not obvious",
    ]
    return "; ".join(filter(None, parts))
