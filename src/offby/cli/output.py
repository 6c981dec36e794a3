"""Where a result goes: the screen, a page, and MLflow."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from offby import wording
from offby.render import files, tracking


def refuse_early(html: Path | None, mlflow: bool, inputs: Iterable[str | None]) -> None:
    """Before the work, not after it."""
    if html is not None:
        files.refuse_unwritable(html, map(Path, filter(None, inputs)))
    if mlflow:
        tracking.require_mlflow()


def deliver(result: Any, form: str, html: Path | None = None, mlflow: bool = False) -> None:
    """MLflow comes last, so that a server that is down costs the user nothing else."""
    if html is not None:
        result.to_html(html)
    show(str(result) if form == "text" else getattr(result, f"to_{form}")())
    if html is not None:
        tell(f"Saved {wording.visible(str(html))}")
    if mlflow:
        tell(f"Logged to the MLflow run {result.to_mlflow()}")


def show(text: str) -> None:
    _write(text, sys.stdout)


def tell(message: str) -> None:
    _write(message, sys.stderr)


def _write(text: str, stream: Any) -> None:
    """A reader that has seen enough, as `head` does, must not change the exit status."""
    try:
        print(text.rstrip("\n"), file=stream, flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
