"""`offby check`."""

from typing import Annotated

import typer

import offby
from offby.cli import options as o
from offby.cli import progress
from offby.cli.output import deliver, refuse_early

_CONDITIONS = "Conditions"


def check(
    files: o.Files,
    candidate: Annotated[
        str, o.option(_CONDITIONS, "The column, file or label to judge.", "MODEL")
    ],
    baseline: Annotated[
        str | None, o.option(_CONDITIONS, "The one it must match.", "MODEL")
    ] = None,
    metrics: Annotated[
        list[str] | None,
        o.option(
            _CONDITIONS, "What to compare (mae by default). Repeat for more.", "KEY", "--metric"
        ),
    ] = None,
    margin: Annotated[
        str, o.option(_CONDITIONS, "How much worse the candidate may be.", "PERCENT")
    ] = "2%",
    limit: Annotated[
        list[str] | None,
        o.option(_CONDITIONS, "A bound, such as mae=25000. Repeat for more.", "KEY=BOUND"),
    ] = None,
    actual: o.Actual = None,
    predicted: Annotated[
        str | None,
        o.option(o.COLUMNS, "The predictions, where models are files or labels.", "COLUMN"),
    ] = None,
    weight: o.Weight = None,
    missing: o.Missing = o.MissingPolicy.error,
    time: o.Time = None,
    cluster: o.Cluster = None,
    independent: o.Independent = False,
    confidence: o.Confidence = 0.95,
    seed: o.Seed = 0,
    unit: o.Unit = None,
    output: o.BriefFormat = o.Format.text,
    html: o.Html = None,
    mlflow: o.Mlflow = False,
    actuals: o.Actuals = None,
    on: o.On = None,
    model_column: o.ModelColumn = None,
    history: o.History = None,
    series: o.Series = None,
    season: o.Season = 1,
    na: o.Na = None,
    sheet: o.Sheet = None,
    encoding: o.Encoding = "utf-8",
    decimal: o.Decimal = None,
) -> None:
    """Gate a model in CI. Exits 0 if it passes, 1 if it fails and 3 if undecided."""
    refuse_early(html, mlflow, [*files, actuals, history])
    with progress.shown():
        result = offby.check(
            files,
            candidate=candidate,
            baseline=baseline,
            metrics=metrics,
            margin=margin,
            limit=limit,
            actual=actual,
            predicted=predicted,
            weight=weight,
            missing=missing.value,
            time=time,
            cluster=cluster,
            independent=independent,
            confidence=confidence,
            seed=seed,
            unit=unit,
            actuals=actuals,
            on=on,
            model_column=model_column,
            history=history,
            series=series,
            season=season,
            na=na,
            sheet=sheet,
            encoding=encoding,
            decimal=decimal,
        )
    deliver(result, output, html, mlflow)
    raise typer.Exit(result.exit_status)
