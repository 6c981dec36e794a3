"""`offby check`."""

from typing import Any

import offby
from offby.cli import progress
from offby.cli.commands import Exit, Files, GateFormat, Html, Mlflow, Subcommand
from offby.cli.output import deliver, refuse_early
from offby.options import CONDITIONS


def check(
    files: Files,
    form: GateFormat = "text",
    html: Html = None,
    mlflow: Mlflow = False,
    **options: Any,
) -> None:
    """Gate a model in CI. Exits 0 if it passes, 1 if it fails and 3 if undecided."""
    refuse_early(html, mlflow, files, options)
    with progress.shown():
        result = offby.check(files, **options)
    deliver(result, form, html, mlflow)
    raise Exit(result.exit_status)


CHECK = Subcommand(
    check,
    "houses.csv --actual price --candidate boosting --baseline forest",
    "check",
    {
        "predicted": {
            "help": "The predictions, where models are files or labels.",
            "repeats": False,
        },
        "by": {"help": "Also gate each segment of this."},
        "confidence": {"help": "The level of the intervals, or none to judge the observed values."},
        "baseline": {"help": "The one it must match."},
        "margin": {"help": "How much worse the candidate may be."},
        "metrics": {"help": "What to compare, such as rmse.", "group": CONDITIONS},
    },
)
