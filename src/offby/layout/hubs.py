"""A forecast hub's output, which keeps quantiles, samples and more in one column of values."""

from offby.errors import listed
from offby.layout.draft import Draft
from offby.layout.evidence import Evidence, labels_of
from offby.layout.formats import Format

_SCORED_KINDS = ("quantile", "sample", "mean", "median")
_VERSION = "as_of"  # the date on which some target data were published
_UNSCORED_KINDS = {
    "pmf": "the probabilities of categories",
    "cdf": "the values of a distribution function",
}


def settle_kind(draft: Draft, evidence: Evidence, tool: Format) -> bool:
    """Settle which kind of output is scored, or ask. It returns False if it had to ask."""
    column = tool.kind_column
    if column is None or not (stacks := evidence.rows(draft.layout))[-1].has(column):
        return True
    kinds = labels_of(stacks[-1], column)
    if len(kinds) != 1 or kinds[0] not in _SCORED_KINDS:
        _ask_which_kind(draft, column, kinds)
        return False
    if len(stacks) > 1 and stacks[0].has(column) and column not in draft.layout.where:
        # An oracle has each actual value once for every kind.
        where = draft.layout.where | {column: (kinds[0],)}
        draft.decide("the only kind of output that is predicted", [column], where=where)
    if len(stacks) > 1 and stacks[0].has(_VERSION):
        versions = labels_of(stacks[0], _VERSION)
        if len(versions) > 1 and _VERSION not in draft.layout.case:
            draft.ask(
                f"The actual values come in several versions, by {_VERSION!r}. Choose one with "
                f"--where {_VERSION}=DATE.",
                ["--where", f"{_VERSION}={max(versions)}"],
            )
            return False
    if not draft.layout.model_column:
        models = tuple(filter(stacks[-1].has, tool.model_column))[:1]
        draft.decide(f"as {tool.tool} names models", models, model_column=models)
    # A hub's target data run over all times and places, of which few are ever forecast.
    draft.update(skips_unpredicted=len(stacks) > 1)
    if kinds[0] == "sample" and not draft.layout.sample_column:
        numbering = tool.quantile_column[:1]
        draft.decide(f"as {tool.tool} numbers samples", numbering, sample_column=numbering)
    return True


def _ask_which_kind(draft: Draft, column: str, kinds: list[str]) -> None:
    """Ask for one kind of output, and say which of these offby does not score."""
    scored = [kind for kind in _SCORED_KINDS if kind in kinds]
    text = f"{column!r} has {listed(kinds)}."
    for kind in filter(_UNSCORED_KINDS.__contains__, kinds):
        text += f" {kind!r} holds {_UNSCORED_KINDS[kind]}, which offby does not score."
    draft.ask(
        f"{text} Choose one of {', '.join(scored or _SCORED_KINDS)} with --where {column}=KIND.",
        *(["--where", f"{column}={kind}"] for kind in scored),
    )
