"""The one way in: some columns of some tables, read once, by the same rules at any size."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from offby.engine import local, threads
from offby.engine.store import Store
from offby.errors import OffbyError
from offby.read.table import SourceTable
from offby.read.wanted import Label, Number, Wanted

__all__ = ["Label", "Number", "read_columns"]

_CELL_BYTES = 8


def read_columns(
    tables: Sequence[SourceTable],
    numbers: Collection[str],
    keys: Collection[str],
    optional: Collection[str] = (),
    shown: Collection[str] = (),
    spared: Collection[tuple[SourceTable, str]] = (),
    features: Collection[str] = (),
) -> list[Store]:
    """A store for each table, with those of the columns that it has. A label has one type in all.

    Args:
        numbers: The columns to read as numbers.
        keys: The columns to read as labels, which are refused if they cannot label rows.
        optional: Further labels, which are left blank if they cannot label rows.
        shown: Labels that only name groups, so a few values such as 1.10 and 1.20 stay as written.
        spared: Tables, each with one of the `numbers` that is not to be read from it.
        features: Optional labels that are only searched, and never identify or pair rows.
    """
    threads.recycle_arrays()
    labels = list(dict.fromkeys([*keys, *optional]))
    wanted = Wanted(
        numbers={Number(name): name for name in numbers},
        labels={Label(name): name for name in labels},
        optional=frozenset(Label(name) for name in optional if name not in keys),
        shown=frozenset(shown),
        features=frozenset(features),
    )
    spill = _spill_for(tables, columns=len(numbers) + len(labels))
    stores = []
    for table in tables:
        unspared = {c: name for c, name in wanted.numbers.items() if (table, name) not in spared}
        stores.append(table.read(replace(wanted, numbers=unspared).as_named_in(table), spill))
    if not spill.in_memory:
        import pyarrow

        pyarrow.default_memory_pool().release_unused()  # what follows takes NumPy's memory
    if labels:
        from offby.read.labels import with_typed_labels  # PyArrow loads only when a label needs it

        stores = with_typed_labels(tables, stores, labels, shown)
    for table, store in zip(tables, stores, strict=True):
        if len(store) == 0:
            raise OffbyError(f"There are no rows in {table.source}. There is nothing to score.")
    return stores


def _spill_for(tables: Sequence[SourceTable], columns: int) -> local.Spill:
    """The keeper of the rows, which holds them in memory if they all seem to fit.

    Of rows that will not fit, few are held, so that memory does not grow with a large file.
    """
    expected_bytes = _CELL_BYTES * columns * sum(table.rough_rows for table in tables)
    will_fit = expected_bytes <= local.BYTES_IN_MEMORY
    return local.Spill(local.BYTES_IN_MEMORY if will_fit else None)
