"""`offby report`, `offby demo` and `offby metrics`."""

import shlex
from typing import Annotated

import typer

import offby
from offby.cli import options as o
from offby.cli import progress
from offby.cli.output import deliver, refuse_early, show, tell
from offby.data import CREDIT, demo_path
from offby.metrics.catalogue import find_entry, find_metric
from offby.render import reference, text


def report(
    files: o.Files,
    actual: o.Actual = None,
    predicted: o.Predicted = None,
    by: Annotated[
        list[str] | None, o.option(o.COLUMNS, "Break the results down. Repeat for more.", "COLUMN")
    ] = None,
    explore: Annotated[
        bool, o.option(o.COLUMNS, "Search the other columns for weak segments.", None, "--explore")
    ] = False,
    weight: o.Weight = None,
    missing: o.Missing = o.MissingPolicy.error,
    baseline: Annotated[
        str | None, o.option(o.SURENESS, "Compare with this model, not the leader.", "COLUMN")
    ] = None,
    margin: Annotated[
        str | None,
        o.option(o.SURENESS, "Models this close, such as 2%, are equivalent.", "PERCENT"),
    ] = None,
    time: o.Time = None,
    cluster: o.Cluster = None,
    independent: o.Independent = False,
    confidence: o.Confidence = 0.95,
    seed: o.Seed = 0,
    metrics: o.Metrics = None,
    unit: o.Unit = None,
    output: o.AnyFormat = o.ReportFormat.text,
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
    """Report how far off each model is, where, and which is best.

    Columns with telling names, such as y_true and y_pred, need no flag. The first metric ranks.
    """
    refuse_early(html, mlflow, [*files, actuals, history])
    with progress.shown():
        result = offby.evaluate(
            files,
            actual=actual,
            predicted=predicted,
            metrics=metrics,
            by=by,
            weight=weight,
            missing=missing.value,
            unit=unit,
            baseline=baseline,
            margin=margin,
            time=time,
            cluster=cluster,
            independent=independent,
            confidence=confidence,
            seed=seed,
            explore=explore,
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


def demo(output: o.AnyFormat = o.ReportFormat.text, html: o.Html = None) -> None:
    """Report on real house sales that ship with offby."""
    actual, models, by, unit = "price", ["ridge", "forest", "boosting"], "sale_condition", "$"
    report(
        [str(demo_path())], actual, models, [by], explore=True, unit=unit, output=output, html=html
    )
    words = ["offby", "report", str(demo_path()), "--actual", actual]
    words += [word for model in models for word in ("--predicted", model)]
    words += ["--by", by, "--explore", "--unit", unit]
    words += [] if output == "text" else ["--format", output]
    words += [] if html is None else ["--html", str(html)]
    tell(f"\n{CREDIT}\nThis command does the same:\n{shlex.join(words)}")


def metrics(
    key: Annotated[str | None, typer.Argument(help="A metric to explain.", metavar="[KEY]")] = None,
) -> None:
    """List the metrics, or explain one."""
    if key is None:
        show(text.write(reference.listing()))
    else:
        metric = find_metric(key) if "@" in key else find_entry(key).example
        show(text.write(reference.explanation(find_entry(key), metric)))
