"""The bounded choice of rows that a result keeps for its plots."""

from collections.abc import Callable, Sequence

import numpy as np

from offby.engine.parts import size_of
from offby.groups import Grouping
from offby.metrics.terms import absolute_error
from offby.results import Finding, Profile, Sample
from offby.scan.dataset import Indices
from offby.scan.panel import ACTUAL, Panel, dataset, predictions
from offby.scan.selection import select
from offby.engine.store import ROW, Store

PLOTTED_ROWS = 3000
_CURVE_ROWS = 20_000
_SHARES = np.linspace(0, 1, 201)


def sample_of(
    panel: Panel,
    inputs: Store,
    profiles: list[Profile],
    findings: Sequence[Finding],
    groupings_of: Callable[[Indices], list[Grouping]],
) -> Sample:
    named = [row.row for profile in profiles for row in profile.worst_rows]
    named += [finding.numbers["first_row"] for finding in findings if finding.code == "zero-run"]
    rows = np.union1d(panel.sample(PLOTTED_ROWS)[ROW], np.array(named, np.intp))
    part, curve = inputs.take(rows), panel.sample(_CURVE_ROWS)
    return Sample(
        rows,
        part[ACTUAL].astype(np.float64),
        {model: part[predictions(model)].astype(np.float64) for model in panel.names},
        {g.column: g.values for g in groupings_of(rows) if g.values is not None},
        size_of(curve),
        _SHARES,
        {
            model: np.array(select(dataset(curve, model), absolute_error, _SHARES.tolist()))
            for model in panel.names
        },
    )
