"""The one way in: some columns of some tables, read once, by the same rules at any size."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from offby.engine import local, threads
from offby.engine.store import Store
from offby.errors import OffbyError
from offby.read.table import SourceTable
from offby.read.wanted import Label, Number, Wanted

__all__ = ["Label", "Number", "read_columns"]


def read_columns(
    tables: Sequence[SourceTable],
    numbers: Collection[str],
    keys: Collection[str],
    optional: Collection[str] = (),
    shown: Collection[str] = (),
    spared: Collection[tuple[SourceTable, str]] = (),
    features: Collection[str] = (),
) -> list[Store]:
    """A store for each table, with those of the columns that it has.

    A label has one type in all of them. An `optional` one that cannot be typed is blank. One
    that is `shown` only names groups, so a few values such as 1.10 and 1.20 stay as written.
    `spared` has tables, each with one of the `numbers` that is not to be read from it.
    `features` are optional labels that are only searched, and never identify or pair rows.
    """
    threads.recycle_arrays()
    labels = list(dict.fromkeys([*keys, *optional]))
    lenient = frozenset(Label(name) for name in optional if name not in keys)
    size = 8 * (len(numbers) + len(labels)) * sum(table.rough_rows for table in tables)
    # Of rows that will not fit, few are held, so that memory does not grow with a large file.
    spill = local.Spill(local.BYTES_IN_MEMORY if size <= local.BYTES_IN_MEMORY else None)
    wanted = Wanted(
        {Number(n): n for n in numbers},
        {Label(n): n for n in labels},
        lenient,
        frozenset(shown),
        frozenset(features),
    )
    stores = []
    for table in tables:
        own = {c: name for c, name in wanted.numbers.items() if (table, name) not in spared}
        stores.append(table.read(replace(wanted, numbers=own).spelled_by(table), spill))
    if not spill.in_memory:
        import pyarrow

        pyarrow.default_memory_pool().release_unused()  # what follows takes NumPy's memory
    if labels:
        from offby.read.labels import typed  # PyArrow loads only when a label needs it

        stores = typed(tables, stores, labels, shown)
    for table, store in zip(tables, stores, strict=True):
        if len(store) == 0:
            raise OffbyError(f"There are no rows in {table.source}. There is nothing to score.")
    return stores
