"""Rows that add up other rows. Scored, each would count as one huge prediction."""

import re
from collections import Counter, defaultdict

import numpy as np
from numpy.typing import NDArray

from offby.errors import OffbyError
from offby.read.arrays import Place
from offby.read.table import Mask, Table

_SUMS = "(sub|sub-)?totals?|sum|(zwischen)?summe|gesamt(ergebnis)?|totale|totaal"
_STATISTICS = "average|avg|mean|median|min|max|count|std|stdev"
_LABEL = rf"\b({_SUMS}|average|avg|mean)\b|^(all|overall|{_STATISTICS}):?$|合计|合計|总计|итого"
_BARE_SUM = re.compile(rf"(grand )?({_SUMS}):?", re.IGNORECASE)
_FOOTING = re.compile(rf"(grand )?({_SUMS})\b.*|({_STATISTICS}):?", re.IGNORECASE)
_STATISTIC = re.compile(rf"({_STATISTICS}):?", re.IGNORECASE)
_FOOT_ROWS = 8
_LABEL_COLUMNS = 5
_ALWAYS_SEARCHED = {True: 200_000, False: 10_000}  # rows of a file, and of a frame
HINTING_ROWS = 1 << 16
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
        labels = {}
        if size <= _ALWAYS_SEARCHED[table.is_file] or all(map(_hints_at_a_total, columns)):
            labels = _labelled_rows(table, scored)
            totals[_confirmed(labels, columns) if labels else []] = True
        foot = [row for row in range(size)[-_FOOT_ROWS:] if np.isfinite(columns[0][row])]
        _mark_the_foot(table, columns, labels, totals, foot)
        _refuse_unconfirmed(table, labels, totals, foot)
    return totals if totals.any() else None


def refuse_in_large(ends: list[Floats], sums: Floats, place: Place) -> None:
    """Labels are not read in a streamed table. `ends` hold its first rows, and its last."""
    values = np.nan_to_num(np.array(ends))
    with np.errstate(all="ignore"):
        above = values.cumsum(axis=1) - values
        above[:, -1] = sums - values[:, -1]
        adds_up = (np.isclose(values, above, 1e-4, 0) & (above != 0)).all(axis=0)
    adds_up &= np.cumsum(values[0] != 0) > _SURELY_TOTALLED
    adds_up[:-1] &= len(ends) > 1
    adds_up[0] = (
        values.shape[1] > _SURELY_TOTALLED
        and sums.all()
        and np.allclose(2 * values[:, 0], sums, 1e-4, 0)
    )
    if adds_up.any():
        raise OffbyError(
            f"The row at {place(int(adds_up.argmax()))} is the sum of others, so it looks "
            "like a totals row. Remove all such rows."
        )


def _hints_at_a_total(column: Floats) -> bool:
    head = np.nan_to_num(column[:HINTING_ROWS].astype(np.float64))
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
    first = table.names[:1] if table.is_file else []  # a label may be its only text
    texts = [name for name in names if table.holds_text(name) or name in first][:_LABEL_COLUMNS]
    if not texts:
        return {}
    from offby.read import matching  # PyArrow loads only when a label needs it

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


def _mark_the_foot(
    table: Table, columns: list[Floats], labels: dict[int, str], totals: Mask, foot: list[int]
) -> None:
    """A sum needs no label at the foot of a table, and the statistics under it are no data."""
    sums = np.array([_sum(column[: foot[0]], totals[: foot[0]]) for column in columns if foot])
    below_a_total = False
    for row in foot:
        values = np.array([column[row] for column in columns], np.float64)
        if below_a_total:
            means = sums / max(np.count_nonzero(~totals[:row]), 1)
            is_mean = np.allclose(values, means, _ROUNDING, 0)
            totals[row] |= is_mean or bool(_STATISTIC.fullmatch(labels.get(row, "")))
        elif not totals[row] and sums.all() and np.allclose(values, sums, 1e-4, 0):
            totals[row] = _surely_a_total(table, columns, row)
        below_a_total = totals[row]
        sums += 0 if totals[row] else np.nan_to_num(values)


def _refuse_unconfirmed(
    table: Table, labels: dict[int, str], totals: Mask, foot: list[int]
) -> None:
    uses = Counter(labels.values())
    for row, label in labels.items():
        last = row in foot[-1:] and uses[label] == 1 and _FOOTING.fullmatch(label)
        if not totals[row] and (last or _BARE_SUM.fullmatch(label)):
            raise OffbyError(
                f"The row at {table.place(row)} is labelled {label!r} like a totals row, but does "
                "not add up the rows beside it. Remove all totals and group rows or, if it is "
                "data, relabel it or name its column with --series."
            )


def _surely_a_total(table: Table, columns: list[Floats], row: int) -> bool:
    """Without a label, a short table may end in its own sum by chance."""
    terms = np.count_nonzero(columns[0][:row])
    if terms >= _SURELY_TOTALLED and len(columns) > 1:
        return True
    if terms >= _FEWEST_TOTALLED and (len(columns) > 1 or terms >= _SURELY_TOTALLED):
        raise OffbyError(
            f"The row at {table.place(row)} is the sum of those above, so it "
            "looks like a totals row. Label it Total or, if it is data, move it up."
        )
    return False


def _sum(column: Floats, skipped: Mask) -> float:
    total = np.nan if skipped.any() else np.sum(column, dtype=np.float64)
    if np.isnan(total):  # the plain sum is far quicker
        total = np.sum(column, dtype=np.float64, where=~(np.isnan(column) | skipped))
    return float(total)
