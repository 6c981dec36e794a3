"""The `offby` command."""

import gc
import io
import shlex
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from offby import wording
from offby.cli import check, choose, report
from offby.errors import OffbyError, UnclearColumnsError

BAD_INPUT = 2

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
for command in (
    report.demo,
    report.report,
    check.check,
    choose.stress,
    choose.advise,
    report.metrics,
):
    app.command()(command)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"offby {version('offby')}")
        raise typer.Exit


@app.callback()
def offby(
    _: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_show_version)
    ] = False,
) -> None:
    """How far off a regression model is, in which direction, where, and how sure that is."""


def main(arguments: list[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # reports are redirected to files and pasted
    try:
        app(arguments, prog_name="offby")
    except OffbyError as problem:
        print(f"offby: {wording.visible(str(problem))}", file=sys.stderr)
        if isinstance(problem, UnclearColumnsError) and problem.flags:
            typed = sys.argv[1:] if arguments is None else arguments
            command = shlex.join(["offby", *typed, *problem.flags])
            print(f"For example:\n  {wording.visible(command)}", file=sys.stderr)
        sys.exit(BAD_INPUT)


class _WithoutPandas:
    """PyArrow imports pandas wherever it is installed, which takes longer than a small report."""

    def find_spec(self, name: str, *_: object, **__: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name=name)


def run() -> None:
    """The command, in a process of its own."""
    sys.meta_path.insert(0, _WithoutPandas())
    gc.set_threshold(100_000)  # or imports set off collections that find nothing
    try:
        main()
    finally:
        gc.freeze()  # nor is there anything to collect at exit
