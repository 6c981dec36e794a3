"""`offby report`, `offby demo` and `offby metrics`."""

import shlex
from typing import Annotated, Any

import typer

import offby
from offby.cli import progress
from offby.cli.arguments import Files, Html, Mlflow, ReportFormat
from offby.cli.output import deliver, refuse_unusable_outputs, show, tell
from offby.cli.subcommand import Subcommand
from offby.data import CREDIT, demo_path
from offby.metrics.catalogue import CATALOGUE, DEFAULT_PANEL, find_entry, find_metric
from offby.render import metric_reference, text

_COMPARING = "Comparing models"  # a group of --help


def report(
    files: Files,
    output_format: ReportFormat = "text",
    html: Html = None,
    mlflow: Mlflow = False,
    **options: Any,
) -> None:
    """Report how far off each model is, where, and which is best.

    Columns with telling names, such as y_true and y_pred, need no flag. The first metric ranks.
    """
    refuse_unusable_outputs(html, mlflow, files, options)
    with progress.shown():
        result = offby.evaluate(files, **options)
    deliver(result, output_format, html, mlflow)


def demo(output_format: ReportFormat = "text", html: Html = None) -> None:
    """Report on real house sales that ship with offby."""
    path, models, by = str(demo_path()), ["ridge", "forest", "boosting"], "sale_condition"
    report(
        [path], output_format, html, actual="price", predicted=models, by=by, explore=True, unit="$"
    )
    words = ["offby", "report", path, "--actual", "price"]
    for model in models:
        words += ["--predicted", model]
    words += ["--by", by, "--explore", "--unit", "$"]
    if output_format != "text":
        words += ["--format", output_format]
    if html is not None:
        words += ["--html", str(html)]
    tell(f"\n{CREDIT}\nThis command does the same:\n{shlex.join(words)}")


def metrics(
    key: Annotated[str | None, typer.Argument(help="A metric to explain.", metavar="[KEY]")] = None,
) -> None:
    """List the metrics, or explain one."""
    if key is None:
        show(text.write(metric_reference.listing(CATALOGUE.values(), DEFAULT_PANEL)))
    else:
        # Without its number, a family such as pinball@0.9 is explained by its example.
        metric = find_metric(key) if "@" in key else find_entry(key).example
        show(text.write(metric_reference.explanation(find_entry(key), metric)))


DEMO = Subcommand(demo, example="--html demo.html")
METRICS = Subcommand(metrics, example="wape")
REPORT = Subcommand(
    report,
    example="houses.csv --actual price --predicted forest --by building",
    api_function="evaluate",
    flag_changes={
        "baseline": {"help": "Compare with this model, not the leader.", "group": _COMPARING},
        "margin": {"help": "Models this close, such as 2%, are equivalent.", "group": _COMPARING},
    },
)
