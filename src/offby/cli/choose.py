"""`offby stress` and `offby advise`: the commands that help to choose a metric."""

import os
import sys
from typing import Annotated, Any

import typer

import offby
from offby.cli import options as o
from offby.cli import progress
from offby.cli.output import deliver
from offby.analyses.advice_tree import QUESTIONS, walk

_OUTLIERS, _MATTERS = "Outliers", "What matters"


def stress(
    files: o.Files,
    outliers: Annotated[int, o.option(_OUTLIERS, "How many rows to corrupt.", "N")] = 3,
    factor: Annotated[float, o.option(_OUTLIERS, "What to multiply their actuals by.", "X")] = 10,
    actual: o.Actual = None,
    predicted: o.Predicted = None,
    weight: o.Weight = None,
    missing: o.Missing = o.MissingPolicy.error,
    seed: o.Seed = 0,
    metrics: o.Metrics = None,
    unit: o.Unit = None,
    output: o.BriefFormat = o.Format.text,
    actuals: o.Actuals = None,
    on: o.On = None,
    model_column: o.ModelColumn = None,
    na: o.Na = None,
    sheet: o.Sheet = None,
    encoding: o.Encoding = "utf-8",
    decimal: o.Decimal = None,
) -> None:
    """Show what a few outliers would do to each metric."""
    with progress.shown():
        result = offby.stress(
            files,
            outliers=outliers,
            factor=factor,
            actual=actual,
            predicted=predicted,
            weight=weight,
            missing=missing.value,
            seed=seed,
            metrics=metrics,
            unit=unit,
            actuals=actuals,
            on=on,
            model_column=model_column,
            na=na,
            sheet=sheet,
            encoding=encoding,
            decimal=decimal,
        )
    deliver(result, output)


def _yes(question: str) -> Any:
    return o.option(
        _MATTERS, f"Yes to: {QUESTIONS[question]}", None, "--" + question.replace("_", "-")
    )


def advise(
    files: Annotated[
        list[str] | None, typer.Argument(help="Data to look at as well.", metavar="FILE")
    ] = None,
    large_misses: Annotated[bool, _yes("large_misses")] = False,
    noisy_outliers: Annotated[bool, _yes("noisy_outliers")] = False,
    relative: Annotated[bool, _yes("relative")] = False,
    direction: Annotated[bool, _yes("direction")] = False,
    many_scales: Annotated[bool, _yes("many_scales")] = False,
    under_cost: Annotated[
        float | None,
        o.option(_MATTERS, "The cost of 1 too low, where 1 too high costs 1.", "RATIO"),
    ] = None,
    actual: o.Actual = None,
    predicted: o.Predicted = None,
    output: o.BriefFormat = o.Format.text,
    actuals: o.Actuals = None,
    on: o.On = None,
    model_column: o.ModelColumn = None,
    na: o.Na = None,
    sheet: o.Sheet = None,
    encoding: o.Encoding = "utf-8",
    decimal: o.Decimal = None,
) -> None:
    """Recommend two or three metrics. On a terminal, with no answer flags, it asks."""
    answers: dict[str, Any] = {
        "large_misses": large_misses,
        "noisy_outliers": noisy_outliers,
        "relative": relative,
        "direction": direction,
        "many_scales": many_scales,
    }

    @progress.shown()
    def advice() -> offby.Advice:
        return offby.advise(
            files or None,
            actual=actual,
            predicted=predicted,
            actuals=actuals,
            on=on,
            model_column=model_column,
            na=na,
            sheet=sheet,
            encoding=encoding,
            decimal=decimal,
            **answers,
        )

    unanswered = under_cost is None and not any(answers.values())
    answers["under_cost"] = 1 if under_cost is None else under_cost
    result = advice()  # a bad file is refused before any question
    if unanswered and _attended():
        answers |= _ask()
        result = advice()
    deliver(result, output)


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
