"""A gate's result for `confidence=None`, which judges the observed values alone.

The gate's figures come from a report with intervals. They had no part in the decision, so they are
taken out of what is shown.
"""

from dataclasses import replace

import numpy as np

from offby.results import Cells, Comparison, Estimate, Gate, Scores, SegmentComparison


def without_intervals(gate: Gate) -> Gate:
    """The same decision with no intervals, p-values or verdicts, and a note that says so."""
    segment_comparisons = map(_without_verdicts, gate.segment_comparisons.tables)
    return replace(
        gate,
        estimates=Cells(Estimate, map(_values_alone, gate.estimates.tables)),
        comparisons=tuple(map(_difference_alone, gate.comparisons)),
        segment_comparisons=Cells(SegmentComparison, segment_comparisons),
        notes=(*gate.notes, "The observed values are judged, with no allowance for chance."),
    )


def _values_alone(estimates: Scores) -> Scores:
    """A table of estimates with no ends, and only the notes that say why a value is undefined."""
    no_ends = np.full(estimates.shape, np.nan)
    notes = estimates.figures["note"].copy()
    notes[~np.isnan(estimates.figures["value"])] = None
    figures = estimates.figures | {"low": no_ends, "high": no_ends, "note": notes}
    return replace(estimates, figures=figures)


def _without_verdicts(comparisons: Scores) -> Scores:
    """A table of segments' comparisons with no ends, and so with every verdict undecided."""
    no_ends = np.full(comparisons.shape, np.nan)
    verdicts = np.full(comparisons.shape, "undecided", object)
    figures = comparisons.figures | {"low": no_ends, "high": no_ends, "verdict": verdicts}
    return replace(comparisons, figures=figures)


def _difference_alone(comparison: Comparison) -> Comparison:
    """A comparison cut down to the observed difference and the margin that it was held to."""
    return Comparison(
        comparison.model,
        comparison.baseline,
        comparison.metric,
        difference=comparison.difference,
        relative_difference=comparison.relative_difference,
        margin=comparison.margin,
    )
