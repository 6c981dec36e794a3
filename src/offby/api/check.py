"""`offby.check`: a gate that passes a model only on evidence."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, Literal

from offby.api.columns import find_columns
from offby.api.evaluate import case_of, judge_of
from offby.api.outputs import Check
from offby.api.plan import Plan, key_names, name_of, parse_margin, parse_number, reading
from offby.api.prepare import prepare
from offby.analyses.pipeline import find_breakage
from offby.analyses.profile import context_of
from offby.analyses.zeros import find_zeros
from offby.errors import OffbyError, UndefinedMetricError
from offby.inference import gate
from offby.inference.compare import Judge
from offby.inference.intervals import as_estimates
from offby.metrics.catalogue import MetricChoice, choose_metrics
from offby.metrics.definition import Metric

Limits = Mapping[Any, float | str] | Iterable[str] | str | None


def check(
    data: Any = None,
    *,
    candidate: Any,
    actual: Any = None,
    baseline: Any = None,
    predicted: str | None = None,
    metrics: MetricChoice = None,
    margin: float | str = "2%",
    limit: Limits = None,
    weight: Any = None,
    missing: Literal["error", "drop"] = "error",
    unit: str | None = None,
    time: Any = None,
    cluster: Any = None,
    independent: bool = False,
    confidence: float = 0.95,
    seed: int = 0,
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
) -> Check:
    """Judge a candidate against a baseline, against limits, or both. True only if it passes.

    Args:
        candidate, baseline: Predictions, each a column's name or an array. Where the models are
            files, or labels in a long table, each is a file's name or a label.
        predicted: For such models, the column that holds their predictions.
        metrics: On each of these (MAE by default), the candidate must be shown to be no worse
            than the baseline by more than `margin`.
        limit: Bounds that the candidate's intervals must keep to, such as `{"mae": 25000}`.

    The other arguments are those of `evaluate`.
    """
    limits = list(_limits(limit))
    if baseline is None and not limits:
        raise OffbyError("There is nothing to check. Give a baseline, a limit, or both.")
    if baseline is None and metrics is not None:
        raise OffbyError("A metric is compared with a baseline. Give one, or use only limits.")
    compared = [] if baseline is None else choose_metrics(metrics, default=["mae"])
    new, old = name_of(candidate, "candidate"), name_of(baseline, "baseline")
    if new == old:
        if isinstance(candidate, str) and isinstance(baseline, str):
            raise OffbyError(f"{new!r} is both the candidate and the baseline. Name two columns.")
        new, old = "candidate", "baseline"
    share = parse_margin(margin)
    plan = Plan(
        actual,
        predicted,
        list({metric.key: metric for metric in [*compared, *(m for m, _ in limits)]}.values()),
        reading(na, encoding, decimal, sheet),
        weight=weight,
        missing=missing,
        unit=unit,
        time=time,
        cluster=cluster,
        independent=independent,
        baseline=None if baseline is None else old,
        margin=None if baseline is None else share,
        confidence=confidence,
        seed=seed,
        actuals=actuals,
        on=key_names(on),
        model_column=model_column,
        history=history,
        series=series,
        season=season,
        picked={new: candidate} if baseline is None else {new: candidate, old: baseline},
    )
    columns = find_columns(data, plan)
    prepared = prepare(columns)
    judge = judge_of(prepared, plan)

    # A row that the baseline lacks too cannot be compared. A limit is about every row.
    skipped = prepared.survey.gaps(new) if limits else prepared.survey.first_alone_lacks
    conditions = [gate.leaves_rows_out(new, skipped)] if skipped else []
    comparisons = [judge.compare(metric, new, old) for metric in compared]
    for metric, comparison in zip(compared, comparisons, strict=True):
        values = _value(judge, new, metric), _value(judge, old, metric)
        conditions.append(gate.no_worse(metric, comparison, values, share, unit))
    alone = judge
    if limits and baseline is not None and prepared.survey.gaps(old):
        # The baseline's gaps must not excuse the candidate from a limit on those rows.
        own = replace(columns.plan, baseline=None)
        only_new = replace(columns, plan=own, places={new: columns.places[new]})
        alone = judge_of(prepare(only_new), own)
    for metric, bound in limits:
        _value(alone, new, metric)
        conditions.append(gate.within_limit(metric, alone.scores[new][metric.key], bound, unit))
    case = case_of(prepared, judge, new, context_of(prepared.panel.first), banded=False)
    faults = filter(None, [find_breakage(case), *find_zeros(case, case.place, in_actuals=False)])
    return Check(
        prepared.setup,
        prepared.rows,
        judge.units.resampling,
        new,
        tuple(conditions),
        tuple(fault.text for fault in faults),
        tuple(as_estimates(judge.scores, {}, len(prepared.panel))),
        tuple(comparisons),
    )


def _value(judge: Judge, model: str, metric: Metric) -> float:
    found = judge.scores[model][metric.key]
    if found.value is None:
        raise UndefinedMetricError(f"For {model!r}, {found.note}")
    return found.value


def _limits(given: Limits) -> Iterator[tuple[Metric, float]]:
    if isinstance(given, Mapping):
        pairs = list(given.items())
    else:
        texts = [] if given is None else given if isinstance(given, list | tuple) else [given]
        pairs = [
            (str(text).partition("=")[0].strip(), str(text).partition("=")[2]) for text in texts
        ]
    for key, text in pairs:
        if text == "" or str(key).endswith(("<", ">")):
            raise OffbyError(f"Write a limit as metric=bound, such as mae=25000, not as {key!r}.")
        (metric,) = choose_metrics(key)
        bound = parse_number(text, f"The limit on {metric.key}")
        in_percent = str(text).strip().endswith("%")
        if in_percent and metric.unit in ("target", "squared"):
            raise OffbyError(f"{metric.key} is not a percentage. Limit it in units, or limit wape.")
        if metric.unit == "percent" and not in_percent and bound >= 1:
            raise OffbyError(
                f"{metric.key}={bound:g} would mean {bound:.0%}. Write {bound:g}% or {bound:.0%}."
            )
        if metric.better == "zero" and bound <= 0:
            raise OffbyError(f"A limit on {metric.key} is a distance from zero. Make it positive.")
        yield metric, bound
