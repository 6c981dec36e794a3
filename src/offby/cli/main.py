"""The `offby` command."""

import gc
import io
import shlex
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from offby import wording
from offby.cli import check, choose, report
from offby.cli.output import show, tell
from offby.errors import OffbyError, UnclearColumnsError

BAD_INPUT = 2

EXAMPLES: dict[Callable[..., None], str] = {
    report.demo: "--html demo.html",
    report.report: "houses.csv --actual price --predicted forest --by building",
    check.check: "houses.csv --actual price --candidate boosting --baseline forest",
    choose.stress: "houses.csv --actual price --predicted forest --factor 100",
    choose.advise: "--noisy-outliers --direction",
    report.metrics: "wape",
}

app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="Example: offby demo",
)
for command, flags in EXAMPLES.items():
    app.command(epilog=f"Example: offby {command.__name__} {flags}")(command)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version  # slow to import

        show(f"offby {version('offby')}")
        raise typer.Exit


@app.callback()
def offby(
    _: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True),
    ] = False,
) -> None:
    """How far off a regression model is, in which direction, where, and how sure that is."""


def main(arguments: list[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # reports are redirected to files and pasted
    try:
        app(arguments, prog_name="offby")
    except OffbyError as problem:
        tell(f"offby: {wording.visible(str(problem))}")
        if isinstance(problem, UnclearColumnsError) and problem.flags:
            typed = sys.argv[1:] if arguments is None else arguments
            command = shlex.join(["offby", *typed, *problem.flags])
            tell(f"For example:\n  {wording.visible(command)}")
        sys.exit(BAD_INPUT)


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
