"""The bounded choice of rows that a result keeps for its plots."""

from collections.abc import Sequence

import numpy as np

from offby.grouping import Grouping
from offby.metrics.terms import absolute_error
from offby.results import Finding, Profile, Sample
from offby.summaries.dataset import sample_positions
from offby.summaries.panel import Panel
from offby.summaries.selection import select

PLOTTED_ROWS = 3000
_CURVE_ROWS = 20_000
_SHARES = np.linspace(0, 1, 201)


def sample_of(
    panel: Panel, profiles: list[Profile], findings: Sequence[Finding], groupings: list[Grouping]
) -> Sample:
    named = [row.row for profile in profiles for row in profile.worst_rows]
    named += [finding.numbers["first_row"] for finding in findings if finding.code == "zero-run"]
    worst = np.array(named, np.intp)
    if panel.rows is not None:
        worst = np.flatnonzero(np.isin(panel.rows, worst))
    positions = np.union1d(sample_positions(len(panel), PLOTTED_ROWS), worst)
    positions = positions[panel.input_rows(positions).argsort()]
    curve_rows = sample_positions(len(panel), _CURVE_ROWS)
    return Sample(
        panel.input_rows(positions),
        panel.first.actual[positions].astype(np.float64),
        {m: data.predicted[positions].astype(np.float64) for m, data in panel.models.items()},
        {g.column: g.values[positions] for g in groupings if g.values is not None},
        len(curve_rows),
        _SHARES,
        {
            model: np.array(select(data.take(curve_rows), absolute_error, _SHARES.tolist()))
            for model, data in panel.models.items()
        },
    )
