"""`offby stress` and `offby advise`: the commands that help to choose a metric."""

import os
import sys
from typing import Annotated, Any

import typer

import offby
from offby.analyses.which_metric.advice_tree import QUESTIONS, walk
from offby.cli import progress
from offby.cli.commands import BriefFormat, Files, Subcommand
from offby.cli.output import deliver
from offby.options import FLAGS, MATTERS


def stress(files: Files, form: BriefFormat = "text", **options: Any) -> None:
    """Show what a few outliers would do to each metric."""
    with progress.shown():
        result = offby.stress(files, **options)
    deliver(result, form)


def advise(
    files: Annotated[
        list[str] | None, typer.Argument(help="Data to look at as well.", metavar="FILE")
    ] = None,
    form: BriefFormat = "text",
    **options: Any,
) -> None:
    """Recommend two or three metrics. On a terminal, with no answer flags, it asks."""
    advice = progress.shown()(offby.advise)
    result = advice(files or None, **options)  # a bad file is refused before any question
    if all(FLAGS[name].group != MATTERS for name in options) and _attended():
        result = advice(files or None, **options, **_ask())
    deliver(result, form)


STRESS = Subcommand(stress, "houses.csv --actual price --predicted forest --factor 100", "stress")
ADVISE = Subcommand(advise, "--noisy-outliers --direction", "advise")


def _attended() -> bool:
    streams = (sys.stdin, sys.stdout, sys.stderr)
    return all(stream and stream.isatty() for stream in streams) and not os.environ.get("CI")


def _ask() -> dict[str, Any]:
    answers: dict[str, Any] = {}

    def answer(question: str) -> bool:
        yes = typer.confirm(QUESTIONS[question], err=True)
        if question != "unequal_cost":
            answers[question] = yes
        elif yes:
            ask = "If predicting 1 too high costs 1, what does 1 too low cost?"
            answers["under_cost"] = typer.prompt(ask, type=float, err=True)
        return yes and answers.get("under_cost") != 1

    walk(answer)
    answer("direction")
    print(file=sys.stderr)
    return answers
