"""The errors offby raises on purpose."""

from collections.abc import Iterable
from difflib import get_close_matches

_MOST_NAMES_LISTED = 12


class OffbyError(ValueError):
    """Input that offby refuses. The message names the cause and the way out."""


class UndefinedMetricError(OffbyError):
    """A metric that has no value on these rows, such as MAPE with a zero actual."""


def unknown_name(kind: str, name: object, known: Iterable[str]) -> OffbyError:
    """Refuse a column, model or metric that does not exist, offering the nearest names."""
    known = list(known)
    folded = {candidate.casefold(): candidate for candidate in known}
    typed = str(name).casefold()
    near = [candidate for candidate in folded if sorted(candidate) == sorted(typed)]  # transposed
    near += get_close_matches(typed, folded, cutoff=0.6)
    near = list(dict.fromkeys(near + [candidate for candidate in folded if typed in candidate]))
    if near:
        advice = "Did you mean " + " or ".join(repr(folded[match]) for match in near[:3]) + "?"
    else:
        advice = f"The {kind}s are {listed(known)}."
    return OffbyError(f"There is no {kind} {name!r}. {advice}")


def listed(names: list[str]) -> str:
    shown = ", ".join(repr(name[:40]) for name in names[:_MOST_NAMES_LISTED])
    more = len(names) - _MOST_NAMES_LISTED
    return f"{shown} and {more:,} more" if more > 0 else shown


def counted(count: int, noun: str = "row") -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")
