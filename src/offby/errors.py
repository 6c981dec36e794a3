"""The errors offby raises on purpose."""

import re
import unicodedata
from collections.abc import Iterable
from difflib import get_close_matches

_MOST_NAMES_LISTED = 12


class OffbyError(ValueError):
    """Input that offby refuses. The message names the cause and the way out."""


class UndefinedMetricError(OffbyError):
    """A metric that has no value on these rows, such as MAPE with a zero actual."""


class UnclearColumnsError(OffbyError):
    """The names leave a doubt. Each of `commands` holds flags that would settle it one way."""

    def __init__(self, message: str, *commands: Iterable[str]) -> None:
        super().__init__(message)
        self.commands = [flags for flags in map(list, commands) if flags]


class Names:
    """Finds a name as typed or else, where only one fits, in another case or spacing."""

    def __init__(self, kind: str, known: Iterable[str]) -> None:
        self._kind, self._known = kind, dict.fromkeys(known)
        self._alike: dict[str, list[str]] = {}
        for name in self._known:
            self._alike.setdefault(_bare(name), []).append(name)

    def get(self, name: str) -> str | None:
        alike = [name] if name in self._known else self._alike.get(_bare(name), [])
        return alike[0] if len(alike) == 1 else None

    def find(self, name: str) -> str:
        if (found := self.get(name)) is not None:
            return found
        if alike := self._alike.get(_bare(name)):
            raise OffbyError(f"The {self._kind} {name!r} could be {listed(alike)}. Spell one out.")
        raise unknown_name(self._kind, name, self._known)


def _bare(name: str) -> str:
    # A hyphen before a digit may be a minus sign.
    return re.sub(r"[\s_]|-(?!\d)", "", unicodedata.normalize("NFC", str(name)).casefold())


def unknown_name(kind: str, name: object, known: Iterable[str], hint: str = "") -> OffbyError:
    """Refuse a column, model or metric that does not exist, offering the nearest names."""
    known = list(filter(None, known))
    folded = {candidate.casefold(): candidate for candidate in known}
    typed = str(name).casefold()
    near = [candidate for candidate in folded if sorted(candidate) == sorted(typed)]  # transposed
    near += get_close_matches(typed, folded, cutoff=0.6)
    near = list(dict.fromkeys(near + [candidate for candidate in folded if typed in candidate]))
    if near:
        advice = "Did you mean " + " or ".join(repr(folded[match]) for match in near[:3]) + "?"
    else:
        advice = "" if hint else f"The {kind}s are {listed(known)}."
    return OffbyError(" ".join(filter(None, [f"There is no {kind} {name!r}.", advice, hint])))


def listed(names: list[str]) -> str:
    shown = ", ".join(repr(name[:40]) for name in names[:_MOST_NAMES_LISTED])
    more = len(names) - _MOST_NAMES_LISTED
    return f"{shown} and {more:,} more" if more > 0 else shown


def counted(count: int, noun: str = "row") -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")
