"""`offby report`, `offby demo` and `offby metrics`."""

import shlex
from typing import Annotated, Any

import typer

import offby
from offby.cli import progress
from offby.cli.commands import AnyFormat, Files, Html, Mlflow, Subcommand
from offby.cli.output import deliver, refuse_early, show, tell
from offby.data import CREDIT, demo_path
from offby.metrics.catalogue import find_entry, find_metric
from offby.render import reference, text

_COMPARING = "Comparing models"


def report(
    files: Files,
    form: AnyFormat = "text",
    html: Html = None,
    mlflow: Mlflow = False,
    **options: Any,
) -> None:
    """Report how far off each model is, where, and which is best.

    Columns with telling names, such as y_true and y_pred, need no flag. The first metric ranks.
    """
    refuse_early(html, mlflow, files, options)
    with progress.shown():
        result = offby.evaluate(files, **options)
    deliver(result, form, html, mlflow)


def demo(form: AnyFormat = "text", html: Html = None) -> None:
    """Report on real house sales that ship with offby."""
    path, models, by = str(demo_path()), ["ridge", "forest", "boosting"], "sale_condition"
    report([path], form, html, actual="price", predicted=models, by=by, explore=True, unit="$")
    words = ["offby", "report", path, "--actual", "price"]
    words += [word for model in models for word in ("--predicted", model)]
    words += ["--by", by, "--explore", "--unit", "$"]
    words += [] if form == "text" else ["--format", form]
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


DEMO = Subcommand(demo, "--html demo.html")
METRICS = Subcommand(metrics, "wape")
REPORT = Subcommand(
    report,
    "houses.csv --actual price --predicted forest --by building",
    "evaluate",
    {
        "baseline": {"help": "Compare with this model, not the leader.", "group": _COMPARING},
        "margin": {"help": "Models this close, such as 2%, are equivalent.", "group": _COMPARING},
    },
)
