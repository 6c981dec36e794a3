"""Tables by segment. However many segments there are, a table shows a bounded choice of them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from offby import wording
from offby.array_types import Floats, Indices, Mask
from offby.render.blocks import Cell, Table
from offby.render.lookups import models_in_order, ranking_metric, shown_metrics
from offby.render.table_cells import (
    change_cell,
    count_cell,
    counts_cell,
    difference_cell,
    estimate_cell,
)
from offby.results import Estimate, Gate, MetricInfo, Report, Scores, SegmentComparison

HORIZON = "horizon"  # the key of a forecast's steps ahead, whose segments have an order
_MOST_METRICS = 4  # of a lone model
_MOST_MODELS = 10
_SURE_VERDICTS = ("better", "worse")


def of_each_key(result: Report | Gate, most_segments: int, brief: bool = False) -> Iterator[Table]:
    """The tables of every key in `by`. `brief` gives the narrower ones of the terminal."""
    for scores in result.estimates.tables[1:]:  # the first is of all rows
        yield from of_key(result, scores, most_segments, brief)


def of_key(
    result: Report | Gate, scores: Scores, most_segments: int, brief: bool = False
) -> Iterator[Table]:
    """One key's tables: one for each metric compared by segment, or else for the ranking metric."""
    comparisons = result.segment_comparisons.table(scores.key)
    metric_keys = comparisons.metrics if comparisons else (ranking_metric(result).key,)
    for metric in map(result.setup.metric, metric_keys):
        yield _SegmentTableBuilder(result, scores, metric, brief).table(most_segments)


def segments_to_show(
    result: Report | Gate, scores: Scores, metric: MetricInfo, most_segments: int
) -> list[int]:
    """The indices of a key's segments that matter most, or of all where there is room.

    Those where some model got worse come first, and then the leading model's worst. Horizons are
    instead thinned evenly, and keep their order.
    """
    count = len(scores.n)
    if count <= most_segments:
        return list(range(count))
    # Lower values are chosen first, and np.lexsort goes by the last of these before the others.
    sort_keys: list[Floats | Mask]
    if scores.key == HORIZON:
        sort_keys = [~np.isin(np.arange(count), _evenly_spaced(count, most_segments))]
    else:
        values = scores.column("value", models_in_order(result)[0], metric.key)
        sort_keys = [-metric.badness(values)]
    if comparisons := result.segment_comparisons.table(scores.key):
        sort_keys.append(~comparisons.any_worse())
    indices: list[int] = np.lexsort(sort_keys)[:most_segments].tolist()
    return sorted(indices) if scores.key == HORIZON else indices


def _evenly_spaced(count: int, wanted: int) -> Indices:
    """So many indices under `count`, from the first to the last at nearly equal steps."""
    return np.linspace(0, count - 1, wanted).round().astype(np.intp)


class _SegmentTableBuilder:
    """Builds the table of one key and metric, with a row for each segment.

    Each model has a column, but a lone model has one for each of a few metrics. Of two models, the
    comparison gets columns of its own. Of more, a sure verdict is a remark beside the figure.
    """

    def __init__(
        self, result: Report | Gate, scores: Scores, metric: MetricInfo, brief: bool
    ) -> None:
        """Decide the columns, which the header and every row share."""
        self.result, self.scores, self.metric, self.brief = result, scores, metric, brief
        self.setup = result.setup
        self.models = models_in_order(result)[:_MOST_MODELS]
        self.comparisons = result.segment_comparisons.table(scores.key)
        self.has_two_models = len(self.setup.models) == 2
        # Even a sound model leans within segments of the actual value, so no lean is named there.
        self.is_by_actual = self.setup.actual in scores.labels
        # The model and the metric of each column of estimates, by its heading.
        self.columns = {model: (model, metric) for model in self.models}
        if len(self.models) == 1:
            metrics = shown_metrics(result)[:_MOST_METRICS]
            self.columns = {shown.label: (self.models[0], shown) for shown in metrics}
        # After the label and the rows, where a phone still shows it, or last in the terminal.
        self.verdict_column = 2 + len(self.columns) if brief else 2

    def table(self, most_segments: int) -> Table:
        """The finished table, whose title and note say if it leaves out segments."""
        scores, key = self.scores, wording.short(self.scores.key)
        indices = segments_to_show(self.result, scores, self.metric, most_segments)
        labels = wording.short_and_distinct(
            [", ".join(scores.segment(index).values()) for index in indices]
        )
        rows = tuple(map(self._row, indices, labels))

        header, text_columns = ["" if self.brief else key, "Rows", *self.columns], [0]
        if self.comparisons and self.has_two_models:
            versus = f"{self.comparisons.models[0]} vs {_baseline_name(self.comparisons)}"
            header.insert(self.verdict_column, versus)
            text_columns.append(self.verdict_column)
            if not self.brief:
                header.append("Difference")

        title = f"{self.metric.label} by {key}" if len(self.models) > 1 else f"By {key}"
        if len(rows) < len(scores.n):
            title += f": {len(rows):,} of {len(scores.n):,}"
        note = " ".join(self._notes(rows))
        return Table(tuple(header), rows, text_columns=tuple(text_columns), title=title, note=note)

    def _row(self, index: int, label: str) -> tuple[Cell, ...]:
        """The cells of the segment at this index: its size, its estimates and any verdicts."""
        unit, comparisons = self.setup.unit, self._comparisons_in(index)
        cells = [Cell(label), counts_cell(self.scores.counts[index].tolist())]
        for model, metric in self.columns.values():
            estimate = self.scores.cell(Estimate, index, model, metric.key)
            cell = estimate_cell(estimate, metric, unit, with_lean=not self.is_by_actual)
            is_sure = model in comparisons and comparisons[model].verdict in _SURE_VERDICTS
            if is_sure and not self.has_two_models:
                cell = replace(cell, remark=self._change_and_verdict(comparisons[model]))
            cells.append(cell)
        if self.has_two_models:
            for comparison in comparisons.values():
                cells.insert(self.verdict_column, self._verdict_cell(comparison))
                if not self.brief:
                    cells.append(difference_cell(comparison, self.metric, unit))
        return tuple(cells)

    def _comparisons_in(self, index: int) -> dict[str, SegmentComparison]:
        """Each shown model's comparison with the baseline in one segment, where it has one."""
        if self.comparisons is None:
            return {}
        return {
            model: self.comparisons.cell(SegmentComparison, index, model, self.metric.key)
            for model in self.comparisons.models
            if model in self.models
        }

    def _verdict_cell(self, comparison: SegmentComparison) -> Cell:
        """The cell that compares two models. With no confidence level, it has the change alone."""
        if self.setup.confidence:
            text = self._change_and_verdict(comparison)
        else:
            text = change_cell(comparison, self.metric).text
        return Cell(text, value=comparison.relative_difference)

    def _change_and_verdict(self, comparison: SegmentComparison) -> str:
        """A comparison in a few words, such as "+12%, worse"."""
        change = change_cell(comparison, self.metric).text
        return f"{change}, {comparison.verdict}" if change else comparison.verdict

    def _notes(self, rows: Sequence[Sequence[Cell]]) -> Iterator[str]:
        """The sentences under the table: how to read it, and what it leaves out."""
        if self.comparisons and not self.has_two_models:
            baseline = _baseline_name(self.comparisons)
            if any(cell.remark.endswith(_SURE_VERDICTS) for row in rows for cell in row):
                yield f"Better and worse are against {baseline}."
        shows_bias = any(metric.key in wording.BIASES for _, metric in self.columns.values())
        if self.is_by_actual and shows_bias:
            yield wording.ARTEFACT
        if len(self.models) < len(self.setup.models):
            yield f"These are the best {len(self.models)} of {len(self.setup.models):,} models."
        if len(rows) < len(self.scores.n):
            full_format = "csv" if isinstance(self.result, Report) else "json"
            yield f"These are {self._choice(len(rows))}. --format {full_format} has every segment."

    def _choice(self, shown_count: int) -> str:
        """The segments that `segments_to_show` chose, in words."""
        worse_count = int(self.comparisons.any_worse().sum()) if self.comparisons else 0
        if worse_count > shown_count:
            return f"{shown_count:,} of the {worse_count:,} that got worse"
        if self.scores.key == HORIZON:
            rest = "an even spread"
        else:
            whose = f" of {wording.short(self.models[0])}" if len(self.setup.models) > 1 else ""
            rest = f"those with the worst {self.metric.label}{whose}"
        return f"the {worse_count:,} that got worse, and then {rest}" if worse_count else rest


def _baseline_name(comparisons: Scores) -> str:
    """The shortened name of the baseline, which every cell of a table of comparisons shares."""
    return wording.short(comparisons.figures["baseline"].flat[0])


def other_worse_segments(result: Report | Gate, most_segments: int) -> Table | None:
    """A table of the segments that got worse, of the keys that have no table of their own.

    The largest relative changes come first. It is None where there is no such segment.
    """
    setup, worse = result.setup, list(_worse_outside_by(result))
    if not worse:
        return None
    largest_first = sorted(worse, key=lambda comparison: -abs(comparison.relative_difference or 0))
    rows = tuple(
        (
            Cell(wording.described(comparison.segment)),
            Cell(comparison.model),
            count_cell(comparison.n),
            difference_cell(comparison, setup.metric(comparison.metric), setup.unit),
            change_cell(comparison, setup.metric(comparison.metric)),
        )
        for comparison in largest_first[:most_segments]
    )
    metric_name = wording.compared_label(setup.metric(worse[0].metric))
    note = ""
    if len(worse) > most_segments:
        note = f"These are the {most_segments:,} largest changes of {len(worse):,}."
    return Table(
        ("Where", "Model", "Rows", f"{metric_name} difference", "Change"),
        rows,
        text_columns=(0, 1),
        title=f"Other segments that are worse than with {wording.short(worse[0].baseline)}",
        note=note,
    )


def _worse_outside_by(result: Report | Gate) -> Iterator[SegmentComparison]:
    """Each comparison with the verdict "worse" in a key that was explored, but is not in `by`."""
    for scores in result.segment_comparisons.tables:
        if result.estimates.table(scores.key) is not None:
            continue
        for segment, model, metric in np.argwhere(scores.figures["verdict"] == "worse").tolist():
            yield scores.cell(
                SegmentComparison, segment, scores.models[model], scores.metrics[metric]
            )
