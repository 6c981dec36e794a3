"""`offby inspect`."""

from typing import Any

import offby
from offby.cli import progress
from offby.cli.commands import Exit, Files, LayoutFormat, Subcommand
from offby.cli.output import deliver, show, tell

_OPEN_QUESTION = 2


def inspect(files: Files, form: LayoutFormat = "text", **options: Any) -> None:
    """Show what each column is taken for, what one case is, and which rows are left out.

    --format toml prints a file for --layout. Exits with 2 where offby would have to ask.
    """
    with progress.shown():
        layout = offby.inspect(files, **options)
    if form == "toml":
        show(layout.to_toml().rstrip("\n"))
    elif form == "json":
        show(layout.to_json())
    else:
        deliver(layout, form)
    if layout.questions:
        tell("offby: The layout holds an open question, so it cannot be used yet.")
        raise Exit(_OPEN_QUESTION)


INSPECT = Subcommand(inspect, "backtest.csv --format toml > layout.toml", "inspect")
