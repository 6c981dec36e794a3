"""A command whose flags follow from the signature of its API function, and from `FLAGS`."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from inspect import Parameter, Signature, signature
from typing import Annotated, Any, TypedDict

import typer
from typer.core import TyperCommand

import offby
from offby.cli.arguments import option
from offby.errors import OffbyError
from offby.options import FLAGS, OUTPUT, Flag, flag_of

_AFTER_THE_FIRST_GROUP = 0.5  # between the places of the first two flags


class Exit(Exception):
    """Ends a command with a status that it chose, such as 1 for a failed gate.

    Typer's `Exit` will not do, as Typer also exits with 1 by itself.
    """

    def __init__(self, status: int) -> None:
        self.status = status


class FlagChanges(TypedDict, total=False):
    """The fields of a `Flag` that one command overrides, as its keyword means something else."""

    help: str
    group: str
    repeats: bool


@dataclass(frozen=True)
class Subcommand:
    """A command of `offby`, with a flag for each keyword of the API function that it calls.

    `run` gives the command its name and its help, and declares any further arguments. In
    `**options` it gets only the flags that were typed, so that the API's defaults apply.
    """

    run: Callable[..., None]
    example: str  # the arguments of the example that ends its --help
    api_function: str | None = None  # its name in `offby`, which loads it only on first use
    flag_changes: Mapping[str, FlagChanges] = field(default_factory=dict)  # by keyword

    @property
    def name(self) -> str:
        """The word that calls the command."""
        return self.run.__name__

    def register(self, app: typer.Typer, with_api_flags: bool) -> None:
        """Add the command to the application, under a signature that Typer reads its flags from.

        The API's flags cost an import, so only the command that is called needs to get them.
        """
        declared = [
            parameter.replace(kind=Parameter.KEYWORD_ONLY)
            for parameter in signature(self.run).parameters.values()
            if parameter.kind != Parameter.VAR_KEYWORD
        ]
        api_flags = self._api_flags({p.name for p in declared}) if with_api_flags else {}

        def run_with_typed_flags(context: typer.Context, **values: Any) -> None:
            """What Typer calls: `run`, without the API's flags that the user did not type."""
            not_typed = [p.name for p in api_flags if _is_left_at_default(context, p.name)]
            self.run(**{name: value for name, value in values.items() if name not in not_typed})

        # The flags that the command declares are about output, so they lead that group in --help.
        before = [p for p, flag in api_flags.items() if _place_of(flag.group) < _place_of(OUTPUT)]
        after = [p for p in api_flags if p not in before]
        context = Parameter("context", Parameter.KEYWORD_ONLY, annotation=typer.Context)
        whole_signature = Signature([context, *before, *declared, *after])
        run_with_typed_flags.__signature__ = whole_signature  # type: ignore[attr-defined]
        add_command = app.command(
            self.name,
            cls=_NoRepeatedFlagsCommand,
            help=self.run.__doc__,
            epilog=f"Example: offby {self.name} {self.example}",
        )
        add_command(run_with_typed_flags)

    def _api_flags(self, declared_names: set[str]) -> dict[Parameter, Flag]:
        """A parameter for each flag that the API function takes, in the order of --help.

        Those that `run` declares itself are left out.
        """
        if self.api_function is None:
            return {}
        keywords = signature(getattr(offby, self.api_function)).parameters
        flags = {
            name: replace(flag, **self.flag_changes.get(name, FlagChanges()))
            for name, flag in FLAGS.items()
            if name in keywords and name not in declared_names
        }
        ordered = sorted(flags, key=lambda name: _place_of(flags[name].group))
        return {_as_typer_parameter(keywords[name], flags[name]): flags[name] for name in ordered}


def _is_left_at_default(context: typer.Context, parameter_name: str) -> bool:
    """Whether the user did not type the flag. Its value cannot tell: they may type the default."""
    source = context.get_parameter_source(parameter_name)
    return source is not None and source.name == "DEFAULT"


def _place_of(group: str) -> float:
    """A number that sorts the groups of --help. A group that only one command has comes second."""
    groups = [flag.group for flag in FLAGS.values()]
    return groups.index(group) if group in groups else _AFTER_THE_FIRST_GROUP


def _as_typer_parameter(keyword: Parameter, flag: Flag) -> Parameter:
    """An API function's keyword, annotated so that Typer makes this flag of it."""
    value_type: type
    if flag.metavar is None:
        value_type = bool
    elif flag.repeats:
        value_type = list[str]
    else:
        value_type = flag.kind
    help_text = f"{flag.help} Repeat for more." if flag.repeats else flag.help
    declaration = option(flag_of(keyword.name), help_text, flag.group, metavar=flag.metavar)
    return keyword.replace(
        kind=Parameter.KEYWORD_ONLY,
        default=None if flag.repeats else keyword.default,
        annotation=Annotated[value_type, declaration],
    )


class _NoRepeatedFlagsCommand(TyperCommand):
    """A command that refuses a second value for a flag that takes one.

    Typer would keep the last value without a word.
    """

    # The context is Click's or Typer's own, depending on the release of Typer.
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Count each flag in a trial parse, and then parse as usual."""
        _, _, flags_as_typed = self.make_parser(ctx).parse_args(list(args))
        is_completing = ctx.resilient_parsing
        times_given: Counter[Any] = Counter(flags_as_typed)
        for flag, times in times_given.items():
            if times > 1 and not (flag.multiple or flag.is_flag or is_completing):
                raise OffbyError(f"{flag.opts[0]} takes one value, but is given {times} times.")
        return super().parse_args(ctx, args)
