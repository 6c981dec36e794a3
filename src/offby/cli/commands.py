"""A command whose flags follow from the signature of its API function, and from `FLAGS`."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

import offby
from offby.errors import OffbyError
from offby.options import FLAGS, OUTPUT, Flag, flag_of

_FILES = "CSV, Parquet, Arrow, JSON or Excel files, a folder, or - for standard input."


def option(group: str, text: str, value: str | None, name: str) -> Any:
    return typer.Option(name, help=text, metavar=value or "", rich_help_panel=group)


def _format(*choices: str) -> Any:
    def chosen(typed: str) -> str:
        if typed not in choices:
            raise OffbyError(f"The format must be one of {', '.join(choices)}, not {typed!r}.")
        return typed

    return typer.Option(
        "--format",
        help=f"{', '.join(choices[:-1])} or {choices[-1]}.",
        metavar="FORMAT",
        rich_help_panel=OUTPUT,
        callback=chosen,
        autocompletion=lambda: list(choices),
    )


Files = Annotated[list[str], typer.Argument(help=_FILES, metavar="FILE")]
Html = Annotated[Path | None, option(OUTPUT, "Also save the result as one page.", "PATH", "--html")]
Mlflow = Annotated[bool, option(OUTPUT, "Also log to MLflow.", None, "--mlflow")]
AnyFormat = Annotated[str, _format("text", "json", "markdown", "csv")]
BriefFormat = Annotated[str, _format("text", "json", "markdown")]
GateFormat = Annotated[str, _format("text", "json", "markdown", "junit")]
LayoutFormat = Annotated[str, _format("text", "toml", "json", "markdown")]


class Exit(Exception):
    """A command's own status. Typer's `Exit` will not do, as Typer also exits with 1 by itself."""

    def __init__(self, status: int) -> None:
        self.status = status


@dataclass(frozen=True)
class Subcommand:
    """`run` declares its own arguments. In `**options` it gets those of `verb` that were typed."""

    run: Callable[..., None]
    example: str
    verb: str | None = None  # the name of a function of offby
    changes: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # to a keyword's Flag

    def register(self, app: typer.Typer, with_flags: bool) -> None:
        """Flags cost an import, so only the command that is called gets them."""
        own = [p for p in signature(self.run).parameters.values() if p.kind != p.VAR_KEYWORD]
        own = [parameter.replace(kind=Parameter.KEYWORD_ONLY) for parameter in own]
        flags = self._flags({p.name for p in own}) if self.verb and with_flags else {}
        # The command's own flags are about output, so they lead that group.
        early = [p for p, flag in flags.items() if _rank(flag) < _rank(FLAGS["unit"])]
        context = Parameter("context", Parameter.KEYWORD_ONLY, annotation=typer.Context)
        parameters = [context, *early, *own, *(p for p in flags if p not in early)]

        def call(context: typer.Context, **values: Any) -> None:
            source: Any = context.get_parameter_source
            untyped = [p.name for p in flags if source(p.name).name == "DEFAULT"]
            self.run(**{name: value for name, value in values.items() if name not in untyped})

        call.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
        name = self.run.__name__
        epilog = f"Example: offby {name} {self.example}"
        app.command(name, cls=_OnceEach, help=self.run.__doc__, epilog=epilog)(call)

    def _flags(self, taken: set[str]) -> "dict[Parameter, Flag]":
        keywords = signature(getattr(offby, self.verb or "")).parameters
        flags = {
            name: replace(flag, **self.changes.get(name, {}))
            for name, flag in FLAGS.items()
            if name in keywords and name not in taken
        }
        ordered = sorted(flags, key=lambda name: _rank(flags[name]))
        return {_parameter(keywords[name], flags[name]): flags[name] for name in ordered}


def _rank(flag: Flag) -> float:
    """The place of its group in --help. A command's own group follows the first."""
    groups = [known.group for known in FLAGS.values()]
    return groups.index(flag.group) if flag.group in groups else 0.5


def _parameter(keyword: Parameter, flag: Flag) -> Parameter:
    kind: Any = bool if flag.value is None else list[str] if flag.repeats else flag.kind
    text = flag.help + " Repeat for more." * flag.repeats
    return keyword.replace(
        kind=Parameter.KEYWORD_ONLY,
        default=None if flag.repeats else keyword.default,
        annotation=Annotated[kind, option(flag.group, text, flag.value, flag_of(keyword.name))],
    )


class _OnceEach(TyperCommand):
    """Of a flag that is given twice, Typer would keep the last value without a word."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        given: Counter[Any] = Counter(self.make_parser(ctx).parse_args(list(args))[2])
        for flag, times in given.items():
            if times > 1 and not (flag.multiple or flag.is_flag or ctx.resilient_parsing):
                raise OffbyError(f"{flag.opts[0]} takes one value, but is given {times} times.")
        return super().parse_args(ctx, args)
