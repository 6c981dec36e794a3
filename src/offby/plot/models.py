"""Which of a result's models a plot shows."""

from collections.abc import Sequence

from offby.errors import OffbyError
from offby.results import Report, Setup

MOST_MODELS = 4  # whose intervals can be told apart in one plot


def ranked_models(result: Report) -> list[str]:
    """All the models, the best first. Without a ranking, they are in the order of the input."""
    ranked = result.ranking.order if result.ranking else ()
    return list(dict.fromkeys([*ranked, *result.setup.models]))


def leading_models(result: Report, most: int = MOST_MODELS) -> list[str]:
    """The best few models, since a plot of all of them may be too crowded to read."""
    return ranked_models(result)[:most]


def models_with_ranges(result: Report) -> list[str]:
    """The best few of the models that give prediction ranges. It is an error if none does."""
    if models := [model for model in ranked_models(result) if result.profile(model).ranges]:
        return models[:MOST_MODELS]
    raise OffbyError("No model has ranges. Give it quantile columns, such as p10 and p90.")


def named_or_best(result: Report, model: str | None) -> str:
    """The model that the user named, as the result spells it, or else the best."""
    return result.best if model is None else result.setup.model(model)


def require_points(result: Report) -> None:
    """Refuse a plot of predictions or errors, where only ranges were scored."""
    if result.profile(result.best).mae is None:
        raise OffbyError("This plot needs point predictions. For ranges, use coverage or fan.")


def models_note(setup: Setup, shown: Sequence[str]) -> str:
    """The note that owns up to leaving some models out, or "" where all are shown."""
    return f"The best {len(shown)} models." if len(shown) < len(setup.models) else ""
