"""Where a result goes: the screen, a page, and MLflow."""

import os
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

from offby import wording
from offby.errors import OffbyError
from offby.render import data, files, tracking


def refuse_early(
    html: Path | None, mlflow: bool, inputs: Iterable[str], options: Mapping[str, Any]
) -> None:
    """Before the work, not after it."""
    if html is not None:
        beside = (options[name] for name in ("actuals", "history", "layout") if name in options)
        files.refuse_for_a_page(html, map(Path, [*inputs, *beside]))
    if mlflow:
        tracking.require_mlflow()


def deliver(result: Any, form: str, html: Path | None = None, mlflow: bool = False) -> None:
    """MLflow comes last, so that a server that is down costs the user nothing else."""
    if html is not None:
        result.to_html(html)
    if form == "csv":
        _write(data.csv_pieces(result), sys.stdout)
    elif form == "json":
        _write(chain(data.json_pieces(result), "\n"), sys.stdout)
    elif form == "junit":
        show(result.to_junit())
    else:
        show(str(result) if form == "text" else result.to_markdown())
    if html is not None:
        tell(f"Saved {wording.visible(str(html))}")
    if mlflow:
        tell(f"Logged to the MLflow run {result.to_mlflow()}")


def show(text: str) -> None:
    _write([text, "\n"], sys.stdout)


def tell(message: str) -> None:
    with suppress(OffbyError):  # there is nowhere left to say so
        _write([message, "\n"], sys.stderr)


def _write(pieces: Iterable[str], stream: Any) -> None:
    """A reader that has seen enough, as `head` does, must not change the exit status."""
    try:
        for piece in pieces if stream else ():
            print(piece, end="", file=stream, flush=True)
    except OSError as problem:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())  # or Python fails again at exit
        if not isinstance(problem, BrokenPipeError):
            raise OffbyError(f"The output cannot be written: {problem.strerror}.") from None
