"""`offby.evaluate`: measure, compare and diagnose."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any, Literal

from offby.api.columns import find_columns
from offby.api.outputs import Evaluation
from offby.api.plan import Plan, key_names, parse_margin, reading
from offby.api.prepare import Prepared, prepare
from offby.analyses import profile
from offby.analyses.case import Case
from offby.analyses.derived import honest_keys
from offby.analyses.findings import diagnose
from offby.analyses.sample import sample_of
from offby.analyses.summary import with_summary
from offby.groups import Key
from offby.inference.compare import Judge
from offby.inference.intervals import as_estimates, assess_models
from offby.inference.units import Sureness, Units, lay_out
from offby.metrics.catalogue import DEFAULT_PANEL, MetricChoice, choose_metrics
from offby.metrics.definition import Metric
from offby.metrics.errors_in_units import MAE
from offby.results import Context, Estimate
from offby.scan.panel import Panel


def evaluate(
    data: Any = None,
    *,
    actual: Any = None,
    predicted: Any = None,
    metrics: MetricChoice = None,
    by: Any = None,
    weight: Any = None,
    missing: Literal["error", "drop"] = "error",
    unit: str | None = None,
    baseline: str | None = None,
    margin: float | str | None = None,
    time: Any = None,
    cluster: Any = None,
    independent: bool = False,
    confidence: float = 0.95,
    seed: int = 0,
    explore: bool = False,
    actuals: Any = None,
    on: str | Iterable[str] | None = None,
    model_column: str | None = None,
    history: Any = None,
    series: Any = None,
    season: int = 1,
    na: str | Iterable[str] | None = None,
    sheet: str | None = None,
    encoding: str = "utf-8",
    decimal: str | None = None,
) -> Evaluation:
    """Score one model or several, with intervals, comparisons and findings.

    Args:
        data: A data frame (Dask and Spark too), a file or a folder, or a list of those.
            Leave it out to pass arrays.
        actual: The actual values: a column's name or an array.
        predicted: A column's name, a list of names, an array, or a mapping from model names to
            either. Columns with telling names, such as `y_true` and `y_pred`, need no naming.
        metrics: Keys such as "mae" or "quantile@0.9", or your own `Metric`. The first ranks.
        by: One or more columns to break the results down by, each on its own.
        weight: How much each row counts.
        missing: "drop" leaves a row out for every model where any has no prediction.
        unit: Shown with amounts, such as "$" or "MW".
        baseline: The model to compare the others with. By default, the leader.
        margin: Models shown to be this close, such as "2%" or 0.02, are equivalent.
        time: Orders the rows. Intervals then resample stretches of time.
        cluster: Groups whose rows belong together. Intervals then resample whole groups.
        independent: Take the rows as independent, whatever their order suggests.
        confidence: The level of the intervals.
        seed: Seeds the resampling.
        explore: Search the other columns, and their pairs, for weak segments.
        actuals: A frame or a file that holds the actual values, where `data` does not.
        on: The columns that identify a row, to pair tables or models by.
        model_column: In a long table, the column that names each row's model.
        history, series, season: For MASE: the training values, the column that tells the series
            apart, and how many steps back the naive forecast looks.
        na, sheet, encoding, decimal: For files: further markers of a missing value, a workbook's
            sheet, the text encoding, and the decimal mark.

    >>> result = evaluate(actual=[3, -0.5, 2, 7], predicted=[2.5, 0, 2, 8])
    >>> result.estimate("mae").value
    0.5
    """
    plan = Plan(
        actual,
        predicted,
        choose_metrics(metrics, [*DEFAULT_PANEL, *["mase"] * (history is not None)]),
        reading(na, encoding, decimal, sheet),
        weight=weight,
        missing=missing,
        unit=unit,
        by=by,
        explore=explore,
        time=time,
        cluster=cluster,
        independent=independent,
        baseline=baseline,
        margin=None if margin is None else parse_margin(margin),
        confidence=confidence,
        seed=seed,
        actuals=actuals,
        on=key_names(on),
        model_column=model_column,
        history=history,
        series=series,
        season=season,
    )
    prepared = prepare(find_columns(data, plan))
    plan, baseline, segments = prepared.columns.plan, prepared.setup.baseline, prepared.segments
    judge = judge_of(prepared, plan)
    ranking = judge.rank(plan.metrics, baseline)
    if ranking is None and len(judge.scores) > 1:  # MAE is defined on any rows
        plan = replace(plan, metrics=[*plan.metrics, MAE])
        prepared = replace(
            prepared, setup=replace(prepared.setup, metrics=(*prepared.setup.metrics, MAE.info))
        )
        judge = judge_of(prepared, plan)
        ranking = judge.rank(plan.metrics, baseline)
    comparisons = judge.compare_all(plan.metrics, baseline, ranking.order[0]) if ranking else []
    estimates = as_estimates(judge.scores, {}, len(prepared.panel))
    for key in segments.by:
        work = partial(_segment_estimates, key, plan.metrics, judge.units, judge.sureness)
        estimates += chain.from_iterable(prepared.panel.each_segment(key, work))
    context = profile.context_of(prepared.panel.first)
    cases = [case_of(prepared, judge, model, context) for model in judge.scores]
    keys = honest_keys(prepared.panel, segments.by, segments.others, segments.groupings)
    profiles = [case.profile for case in cases]
    findings = diagnose(cases, plan.metrics, ranking, keys, explore, prepared.columns.place)
    result = Evaluation(
        prepared.setup,
        prepared.rows,
        judge.units.resampling,
        tuple(estimates),
        tuple(comparisons),
        ranking,
        findings,
        {found.model: found for found in profiles},
        context,
        sample_of(prepared.panel, prepared.columns.store, profiles, findings, segments.groupings),
    )
    return with_summary(result)


def judge_of(prepared: Prepared, plan: Plan) -> Judge:
    """Every model's estimates over all rows, ready to be compared."""
    panel, sureness = prepared.panel, Sureness(float(plan.confidence), int(plan.seed))
    units = lay_out(panel)
    scores = assess_models(panel, plan.metrics, units, sureness, paired=len(panel.names) > 1)
    return Judge(panel, scores, units, sureness, plan.margin)


def _segment_estimates(
    key: Key, metrics: list[Metric], whole: Units, sureness: Sureness, panel: Panel, label: str
) -> list[Estimate]:
    scores = assess_models(panel, metrics, lay_out(panel, whole, len(key.labels) - 1), sureness)
    return as_estimates(scores, {key.column: label}, len(panel))


def case_of(
    prepared: Prepared, judge: Judge, model: str, context: Context, banded: bool = True
) -> Case:
    panel, units, sureness, unit = prepared.panel, judge.units, judge.sureness, prepared.setup.unit
    place, known = prepared.columns.places[model], judge.scores[model]
    bands = profile.bands_of(panel, model, units, sureness, unit) if banded else []
    worst = profile.worst_rows(panel, model, place, prepared.segments.labels)
    found = profile.profile_of(model, panel.data(model), units, sureness, known, bands, worst)
    return Case(panel, units, sureness, unit, context, found, bands, place)
