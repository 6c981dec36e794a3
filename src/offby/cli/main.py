"""The `offby` command."""

import gc
import io
import os
import shlex
import sys
from typing import Annotated

import typer

from offby import wording
from offby.cli import calibrate, check, choose, inspect, report
from offby.cli.commands import Exit
from offby.cli.output import show, tell
from offby.errors import OffbyError, UnclearColumnsError

FAILED_GATE, TROUBLE = 1, 2
COMMANDS = (
    report.DEMO,
    report.REPORT,
    check.CHECK,
    inspect.INSPECT,
    calibrate.CALIBRATE,
    choose.STRESS,
    choose.ADVISE,
    report.METRICS,
)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version  # slow to import

        show(f"offby {version('offby')}")
        raise typer.Exit


def offby(
    _: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True),
    ] = False,
) -> None:
    """How far off a regression model is, in which direction, where, and how sure that is."""


def application(words: list[str]) -> typer.Typer:
    app = typer.Typer(
        callback=offby,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
        epilog="Example: offby demo",
    )
    completing = "_OFFBY_COMPLETE" in os.environ
    for command in COMMANDS:
        command.register(app, with_flags=completing or command.run.__name__ in words)
    return app


def main(arguments: list[str] | None = None) -> None:
    """Exits with 1 only where a gate failed."""
    typed = sys.argv[1:] if arguments is None else arguments
    try:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")  # reports are redirected to files and pasted
        application(typed)(arguments, prog_name="offby")
    except Exit as gate:
        sys.exit(gate.status)
    except SystemExit as stop:
        sys.exit(TROUBLE if stop.code == FAILED_GATE else stop.code)
    except OffbyError as problem:
        tell(f"offby: {wording.visible(str(problem))}")
        if isinstance(problem, UnclearColumnsError) and problem.commands:
            lines = (shlex.join(["offby", *typed, *flags]) for flags in problem.commands)
            tell("\n  ".join(["For example:", *map(wording.visible, lines)]))
    except MemoryError:
        tell("offby: There is not enough memory. Score fewer columns or segments at a time.")
    except Exception as problem:
        cause = wording.visible(f"{type(problem).__name__}: {problem}")
        tell(f"offby: Stopped by an unexpected error. {cause}")
    sys.exit(TROUBLE)


class _WithoutPandas:
    """PyArrow imports pandas wherever it is installed, which takes longer than a small report."""

    def find_spec(self, name: str, *_: object, **__: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name=name)


def run() -> None:
    """The command, in a process of its own."""
    if "--mlflow" not in sys.argv:
        sys.meta_path.insert(0, _WithoutPandas())
    gc.set_threshold(100_000)  # or imports set off collections that find nothing
    try:
        main()
    finally:
        gc.freeze()  # nor is there anything to collect at exit
