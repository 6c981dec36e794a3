"""Rows that add up other rows. Scored, each would count as one huge prediction."""

import re
from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from offby.errors import OffbyError
from offby.sources.table import Mask, Table

_WORDS = "(sub)?totals?|sum|average|avg|mean|(zwischen)?summe|gesamt(ergebnis)?|totale|totaal"
_LABEL = rf"\b({_WORDS})\b|^(all|overall)$|合计|合計|总计|итого"
_BARE_LABEL = re.compile(rf"(grand )?({_WORDS}):?", re.IGNORECASE)
_LABEL_COLUMNS = 5
_ALWAYS_SEARCHED = 10_000  # rows; in more, only where the numbers hint at a total
_HINTING_ROWS = 1 << 16
_ROUNDING = 5e-3  # a sheet adds up more digits than it shows
_FEWEST_TOTALLED = 3
_SURELY_TOTALLED = 8

Floats = NDArray[np.float64]


def find_totals(table: Table, scored: list[str]) -> Mask | None:
    """A label marks a totals row where the `scored` columns confirm it."""
    columns = [table.numbers(name) for name in scored]
    size = len(columns[0])
    if size < 3 or any(len(column) != size for column in columns):
        return None
    totals = np.zeros(size, bool)
    with np.errstate(all="ignore"):
        if size <= _ALWAYS_SEARCHED or all(map(_hints_at_a_total, columns)):
            labels = _labelled_rows(table, scored)
            totals[_confirmed(labels, columns) if labels else []] = True
            _refuse_unconfirmed(table, labels, totals)
        if not totals[-1] and all(_ends_in_its_sum(column, totals) for column in columns):
            totals[-1] = _surely_a_total(table, columns)
    return totals if totals.any() else None


def _hints_at_a_total(column: Floats) -> bool:
    head = np.nan_to_num(column[:_HINTING_ROWS].astype(np.float64))
    running, total = head.cumsum(), _sum(column[1:-1], np.zeros(1, bool))
    ends = [total + head[0], (total + head[0]) / (len(column) - 1)]
    return bool(
        np.isclose(head[1:], running[:-1], _ROUNDING, 0).any()
        or np.isclose(2 * head[0], running[1:], _ROUNDING, 0).any()
        or np.isclose(column[-1], ends, _ROUNDING, 0).any()
        or np.isclose(column[0], total + column[-1], _ROUNDING, 0)
    )


def _labelled_rows(table: Table, scored: list[str]) -> dict[int, str]:
    names = [name for name in table.unambiguous_names() if name not in scored]
    names += [""] * (table.names.count("") == 1)
    texts = [n for n in names if table.holds_text(n) or n == table.names[0]][:_LABEL_COLUMNS]
    if not texts:
        return {}
    from offby.sources import matching  # PyArrow loads only when a label needs it

    table.load(texts)
    found: dict[int, str] = {}
    for name in reversed(texts):
        found |= matching.rows_with(table.columns[name], _LABEL)
    return dict(sorted((row, label) for row, label in found.items() if row < len(table)))


def _confirmed(labels: dict[int, str], columns: list[Floats]) -> list[int]:
    """The rows of each label that is a sum or a mean wherever it stands. Others are data."""
    values = np.column_stack(columns).astype(np.float64)
    data = np.isfinite(values)
    # Row k of these holds the sums, then the counts, of the first k rows.
    plain = np.hstack([np.where(data, values, 0), data])
    running = np.vstack([np.zeros(plain.shape[1]), plain.cumsum(axis=0)])
    rows = list(labels)
    unlabelled = running[-1] - plain[rows].sum(axis=0)
    start, totalled = 0, np.zeros(plain.shape[1])
    outcomes: dict[str, list[bool]] = defaultdict(list)
    for row, following in zip(rows, [*rows[1:], len(values)], strict=True):
        spans = np.array(
            [
                running[row] - running[start],
                running[row] - totalled,
                running[following] - running[row + 1],
                unlabelled,
            ]
        )
        sums, counts = np.hsplit(spans, 2)
        figures = np.vstack([sums, sums / counts])
        fits = (np.abs(figures - values[row]) <= _ROUNDING * np.abs(figures)) | ~data[row]
        is_total = bool((fits.all(axis=1) & np.tile(counts.any(axis=1), 2)).any())
        outcomes[labels[row]].append(is_total)
        if is_total:
            start, totalled = row + 1, totalled + plain[row]
    return [row for row in rows if all(outcomes[labels[row]])]


def _refuse_unconfirmed(table: Table, labels: dict[int, str], totals: Mask) -> None:
    for row in (len(totals) - 1, 0):
        label = labels.get(row, "")
        if (
            _BARE_LABEL.fullmatch(label)
            and not totals[row]
            and [*labels.values()].count(label) == 1
        ):
            raise OffbyError(
                f"The row at {table.place(row)} is labelled {label!r} like a totals row, but is "
                "not the sum or the mean of the others. Remove it or, if it is data, relabel it."
            )


def _ends_in_its_sum(column: Floats, totals: Mask) -> bool:
    total = _sum(column[:-1], totals[:-1])
    return total != 0 and bool(np.isclose(total, column[-1], 1e-4, 0))


def _surely_a_total(table: Table, columns: list[Floats]) -> bool:
    """Without a label, a short table may end in its own sum by chance."""
    terms = np.count_nonzero(columns[0][:-1])
    if terms >= _SURELY_TOTALLED and len(columns) > 1:
        return True
    if terms >= _FEWEST_TOTALLED and (len(columns) > 1 or terms >= _SURELY_TOTALLED):
        raise OffbyError(
            f"The last row ({table.place(len(columns[0]) - 1)}) is the sum of the others, so it "
            "looks like a totals row. Label it Total or, if it is data, move it up."
        )
    return False


def _sum(column: Floats, skipped: Mask) -> float:
    total = np.nan if skipped.any() else np.sum(column, dtype=np.float64)
    if np.isnan(total):  # the plain sum is far quicker
        total = np.sum(column, dtype=np.float64, where=~(np.isnan(column) | skipped))
    return float(total)
