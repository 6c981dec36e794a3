"""Tables by segment. However many segments there are, a table shows a bounded choice of them."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from offby import wording
from offby.render import tables
from offby.render.blocks import Cell, Table
from offby.results import Estimate, Gate, MetricInfo, Report, Scores, SegmentComparison

HORIZON = "horizon"
_METRICS_PER_SEGMENT = 4
_MOST_MODELS = 10


def of_each_key(result: Report | Gate, most: int, brief: bool = False) -> Iterator[Table]:
    for scores in result.estimates.tables[1:]:
        yield from of_key(result, scores, most, brief)


def of_key(
    result: Report | Gate, scores: Scores, most: int, brief: bool = False
) -> Iterator[Table]:
    """The ranking metric for every model, or each metric that is compared."""
    compared = result.segment_comparisons.table(scores.key)
    for key in compared.metrics if compared else [tables.ranking_metric(result).key]:
        yield _table(result, scores, result.setup.metric(key), most, brief)


def chosen(result: Report | Gate, scores: Scores, metric: MetricInfo, most: int) -> list[int]:
    """All the segments, or else those that got worse and then the leading model's worst."""
    if len(scores.n) <= most:
        return [*range(len(scores.n))]
    values = scores.column("value", tables.models_in_order(result)[0], metric.key)
    order = [-metric.badness(values)]
    if scores.key == HORIZON:
        order = [~np.isin(np.arange(len(values)), _spread(len(values), most))]
    if compared := result.segment_comparisons.table(scores.key):
        order.append(~compared.any_worse())
    places: list[int] = np.lexsort(order)[:most].tolist()
    return sorted(places) if scores.key == HORIZON else places


def _table(
    result: Report | Gate, scores: Scores, metric: MetricInfo, most: int, brief: bool
) -> Table:
    setup, models = result.setup, tables.models_in_order(result)[:_MOST_MODELS]
    compared, key = result.segment_comparisons.table(scores.key), wording.short(scores.key)
    artefact = setup.actual in scores.labels
    columns = {model: (model, metric) for model in models}
    if len(models) == 1:
        columns = {
            m.label: (models[0], m) for m in tables.shown_metrics(result)[:_METRICS_PER_SEGMENT]
        }
    header = ["" if brief else key, "Rows", *columns]
    paired = len(setup.models) == 2  # so that the comparison has room for columns of its own
    verdict_at = len(header) if brief else 2  # where a phone still shows it

    def row(at: int, label: str) -> tuple[Cell, ...]:
        own = [m for m in compared.models if m in models] if compared else []
        found = {m: compared.cell(SegmentComparison, at, m, metric.key) for m in own if compared}
        cells = [Cell(label), tables.count(int(scores.n[at]))]
        for model, info in columns.values():
            estimate = scores.cell(Estimate, at, model, info.key)
            cell = tables.figure(estimate, info, setup.unit, leans=not artefact)
            if not paired and model in found and found[model].verdict in ("better", "worse"):
                cell = replace(cell, remark=_verdict(found[model], metric))
            cells.append(cell)
        for c in found.values() if paired else ():
            words = _verdict(c, metric) if setup.confidence else tables.change(c, metric).text
            cells.insert(verdict_at, Cell(words, value=c.relative_difference))
            cells += [] if brief else [tables.difference(c, metric, setup.unit)]
        return tuple(cells)

    places = chosen(result, scores, metric, most)
    labels = wording.distinct([", ".join(scores.segment(at).values()) for at in places])
    rows, wordy, notes = tuple(map(row, places, labels)), [0], []
    if compared:
        baseline = wording.short(compared.figures["baseline"].flat[0])
        if paired:
            header.insert(verdict_at, f"{compared.models[0]} vs {baseline}")
            header += ["Difference"] * (not brief)
            wordy.append(verdict_at)
        elif any(cell.remark.endswith(("better", "worse")) for cells in rows for cell in cells):
            notes.append(f"Better and worse are against {baseline}.")
    if artefact and any(info.key in wording.BIASES for _, info in columns.values()):
        notes.append(wording.ARTEFACT)
    if len(models) < len(setup.models):
        notes.append(f"These are the best {len(models)} of {len(setup.models):,} models.")
    title = f"{metric.label} by {key}" if len(models) > 1 else f"By {key}"
    if len(rows) < len(scores.n):
        title += f": {len(rows):,} of {len(scores.n):,}"
        notes.append(_how_cut(result, scores, metric, len(rows)))
    return Table(tuple(header), rows, tuple(wordy), title, " ".join(notes))


def _how_cut(result: Report | Gate, scores: Scores, metric: MetricInfo, shown: int) -> str:
    compared, best = result.segment_comparisons.table(scores.key), tables.models_in_order(result)[0]
    worse = int(compared.any_worse().sum()) if compared else 0
    whose = f" of {wording.short(best)}" * (len(result.setup.models) > 1)
    rest = (
        "an even spread" if scores.key == HORIZON else f"those with the worst {metric.label}{whose}"
    )
    first = f"the {worse:,} that got worse, and then " * bool(worse)
    chosen = f"{shown:,} of the {worse:,} that got worse" if worse > shown else first + rest
    form = "csv" if isinstance(result, Report) else "json"
    return f"These are {chosen}. --format {form} has every segment."


def got_worse(result: Report | Gate, most: int) -> Table | None:
    """The segments that got worse, of the keys that have no table of their own."""
    found: list[SegmentComparison] = []
    for scores in result.segment_comparisons.tables:
        if result.estimates.table(scores.key) is None:
            for at, m, k in np.argwhere(scores.figures["verdict"] == "worse").tolist():
                found.append(
                    scores.cell(SegmentComparison, at, scores.models[m], scores.metrics[k])
                )
    rows = (
        (
            Cell(wording.described(c.segment)),
            Cell(c.model),
            tables.count(c.n),
            tables.difference(c, result.setup.metric(c.metric), result.setup.unit),
            tables.change(c, result.setup.metric(c.metric)),
        )
        for c in sorted(found, key=lambda c: -abs(c.relative_difference or 0))[:most]
    )
    if not found:
        return None
    name = wording.compared(result.setup.metric(found[0].metric))
    header = ("Where", "Model", "Rows", f"{name} difference", "Change")
    title = f"Other segments that are worse than with {wording.short(found[0].baseline)}"
    note = f"These are the {most:,} largest changes of {len(found):,}." * (len(found) > most)
    return Table(header, tuple(rows), (0, 1), title, note)


def _verdict(comparison: SegmentComparison, metric: MetricInfo) -> str:
    change = tables.change(comparison, metric).text
    return f"{change}, {comparison.verdict}" if change else comparison.verdict


def _spread(count: int, most: int) -> list[int]:
    return list(np.linspace(0, count - 1, min(count, most)).round().astype(int).tolist())
