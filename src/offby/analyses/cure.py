"""The cheap cures for a bias, a shift and a scale, and the rows that are held out to judge them."""

import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Any

import numpy as np

from offby import wording
from offby.analyses.case import Case
from offby.analyses.overall import Overall
from offby.engine.store import sample_positions
from offby.inference.intervals import of_totals
from offby.metrics import terms
from offby.metrics.definition import Floats, Metric
from offby.metrics.errors_in_units import MAE, MBE, RMSE
from offby.options import Options, flag_of
from offby.results.calibration import Correction
from offby.scan.batch import Batch, Block, Indices, Mask
from offby.scan.totals import Codes

_OF_THE_MEAN = {"rmse", "mbe", "relative_bias", "r2", "explained_variance", "pearson"}
_OF_THE_MEAN |= {"tweedie", "poisson", "gamma", "d2_tweedie"}
_LOSSES = dict.fromkeys(("mae", "wape"), terms.absolute_error) | {"mape": terms.relative_error}
_LOSSES |= dict.fromkeys(("mse", "rmse"), terms.squared_error)
_ROWS, _FEWEST_ROWS = 3000, 20
_REAL_GAIN = 0.01
_REPEATED = "missing split last time cluster independent fold quantile_column actuals on "
_REPEATED += "model_column na sheet encoding decimal"


@dataclass(frozen=True)
class Aim:
    """What a metric rewards: the quantile `q` of the actual value or, without one, its mean."""

    q: float | None
    family: str

    @classmethod
    def of(cls, metric: Metric) -> "Aim":
        family, _, parameter = metric.key.partition("@")
        if family in _OF_THE_MEAN or metric.unit == "squared":
            return cls(None, family)
        return cls(float(parameter) if family in ("pinball", "d2_pinball") else 0.5, family)

    @property
    def name(self) -> str:
        return {None: "mean", 0.5: "median"}.get(self.q) or f"{self.q:g} quantile"

    def weights(self, rows: Batch) -> Floats:
        divisor = {"mape": rows.actual, "median_ratio": rows.predicted}.get(self.family)
        if divisor is None or not divisor.all():
            return rows.weights()
        return rows.weighted(1 / np.abs(divisor))

    def centre(self, values: Floats, weights: Floats, flipped: Any = False) -> float:
        """A `flipped` value was divided by a negative number, which turns its quantile round."""
        if self.q is None:
            return float((values * weights).sum() / weights.sum())
        order, wanted = values.argsort(), (weights * np.abs(flipped - self.q)).sum()
        below = weights[order].cumsum()[:-1]
        ends = below.searchsorted(wanted), below.searchsorted(wanted, "right")
        return float((values[order[[*ends]]] / 2).sum())


def shift(rows: Batch, aim: Aim) -> Correction:
    return Correction(intercept=aim.centre(rows.error, aim.weights(rows)))


def scale(rows: Batch, aim: Aim) -> Correction:
    """For the mean it is the ratio of the totals, which a few large rows cannot decide."""
    if not len(rows := rows.where(rows.predicted != 0)):
        return Correction()
    weights = aim.weights(rows) * np.abs(rows.predicted)
    return Correction(slope=aim.centre(rows.actual / rows.predicted, weights, rows.predicted < 0))


@dataclass(frozen=True, eq=False)
class Folds:
    """Each is made of the units behind the intervals, so clusters and times stay whole."""

    units: Indices
    codes: Indices
    forward: bool

    @classmethod
    def of(cls, overall: Overall, rows: Batch, count: int) -> "Folds":
        """`rows` are some or all of the sample."""
        layout = replace(overall.units, rows=len(overall.sample()))
        units = layout(rows).codes
        lines, columns = np.divmod(units, layout.shape[1])
        if (layout.timeline or overall.dependence.shown) and np.ptp(lines):
            sizes = np.bincount(lines)
            codes = ((sizes.cumsum() - sizes / 2) * count // len(rows)).astype(np.intp)[lines]
            return cls(units, codes, True)
        in_turn = columns if np.ptp(columns) else lines if np.ptp(lines) else np.arange(len(rows))
        codes = in_turn % count
        return cls(units, codes if np.ptp(codes) else (in_turn > in_turn.min()) + 0, False)

    @property
    def judged(self) -> Mask:
        """In time, the first fold has no past to learn from."""
        judged: Mask = self.codes >= self.codes.min() + self.forward
        return judged

    def __iter__(self) -> Iterator[tuple[Mask, Mask]]:
        """The rows to fit on, and the rows held out."""
        for code in np.flatnonzero(np.bincount(self.codes[self.judged])):
            yield self.codes < code if self.forward else self.codes != code, self.codes == code


@np.errstate(all="ignore")
def cure_for(case: Case, metric: Metric, options: Options) -> str | None:
    """A sentence on what a shift or a scale gains, from the sample alone."""
    overall, sample = case.overall, case.sample
    if len(sample) < _FEWEST_ROWS or overall.predictions.setup.sum_to or metric.asymmetric:
        return None
    if metric.key not in _LOSSES:
        metric = RMSE if Aim.of(metric).q is None else MAE
    block, aim, loss = sample.block, Aim.of(metric), _LOSSES[metric.key]
    few = Block(block.part, block.schema, 0, sample_positions(len(sample), _ROWS), block.of_part)
    folds = Folds.of(overall, drawn := few.batch(case.index), 2)
    rows = Batch(drawn.actual, drawn.predicted, drawn.weight)
    splits = [(rows.where(fitted), held) for fitted, held in folds]
    cells, weights = Codes(folds.units, overall.units.count), rows.weighted(folds.judged + 0.0)

    def losses(fit: Callable[[Batch, Aim], Correction]) -> Floats:
        corrected = rows.predicted.copy()
        for fitted, held in splits:
            corrected[held] = fit(fitted, aim)(corrected[held])
        return cells.sums(weights * Batch(rows.actual, corrected)[loss])

    before, after = cells.sums(weights * rows[loss]), {fit: losses(fit) for fit in (shift, scale)}
    fit = min(after, key=lambda fit: after[fit].sum())
    gain = 1 - (after[fit].sum() / before.sum()) ** (0.5 if metric.key == "rmse" else 1)
    design = overall.design_of(cells.sums(weights)[None])
    if not (gain >= _REAL_GAIN and of_totals(MBE, (before - after[fit])[None], design).low[0] > 0):
        return None
    if (own := fit(rows, aim)).slope <= 0:  # to predict 0 for every row cures nothing
        return None
    step = f"Multiplying its predictions by {wording.number(own.slope)}"
    if fit is shift:
        way = "Raising" if own.intercept > 0 else "Lowering"
        step = f"{way} its predictions by {case.amount(abs(own.intercept))}"
    return (
        f"{step} would cut {metric.label} by about {wording.percent(gain)} on held-out rows: "
        f"{_command(case, metric, options)}"
    )


def _command(case: Case, metric: Metric, options: Options) -> str:
    setup, schema = case.overall.predictions.setup, case.overall.predictions.schema
    if setup.source is None:
        return "give the same data to offby.calibrate."
    given: dict[str, Any] = {"actual": setup.actual, "predicted": case.model}
    named = options.predicted if isinstance(options.predicted, list) else [options.predicted]
    column = getattr(schema.models[case.index].point, "name", None)
    if case.model not in (column, *map(str, named)):  # it is a file or a label
        given |= {"predicted": options.predicted, "candidate": case.model}
    given |= {"metrics": None if metric.key == "mae" else metric.key, "weight": setup.weight}
    given |= {name: getattr(options, name) for name in _REPEATED.split()}
    is_named = setup.source in (path.name for path in setup.input_paths)
    words = ["offby", "calibrate", setup.source if is_named else "FILE"]
    for name, value in given.items():
        flag = flag_of(name)
        for each in value if isinstance(value, list | tuple) else [value]:
            if each is True:
                words += [flag]
            elif each is not None and str(each) != str(getattr(Options, name)):
                words += [flag, str(each) if isinstance(each, str | int | PurePath) else "NAME"]
    return shlex.join(words)
