"""Claims on the spread of a whole distribution. Each decorated function writes its sentence."""

from offby.claims.definition import Facts, claim


@claim(
    "spread-factor",
    "statement",
    test="the model gives a whole distribution. It is too narrow or too wide where the factor's "
    "interval leaves out 1 and the factor is beyond {threshold} either way, and sound where the "
    "whole interval is within that",
    numbers="value, low, high, verdict, of_samples",
    threshold=1.1,
    is_brief=True,
)
def spread_factor(facts: Facts) -> str:
    """Say whether the stated uncertainty is too narrow or too wide, and by what factor."""
    whose = "Its" if facts.has_one_model else f"For {facts.subject}, the"
    verdict, factor = facts["verdict"], facts["value"]
    errors = f"errors are {factor:.2f} times the stated deviation"
    if facts["of_samples"]:  # their factor gives little weight to the farthest misses
        errors = f"typical {errors}"
    if verdict == "too few rows to tell":
        return f"{whose} {errors}: too few rows to tell whether that is sound."
    return f"{whose} uncertainty is {verdict}: {errors}."


@claim(
    "spread-tracks-error",
    "statement",
    test="the stated deviation varies. It names a direction only where the interval of its rank "
    "correlation with the absolute error leaves out zero",
    numbers="value, low, high",
    is_brief=True,
)
def spread_tracks_error(facts: Facts) -> str:
    """Say whether the rows with larger stated deviations are those with larger misses."""
    relation = "are not shown to go with larger"
    if facts["low"] > 0:
        relation = "go with larger"
    elif facts["high"] < 0:
        relation = "go with smaller"
    return f"Larger deviations {relation} misses (rank correlation {facts['value']:.2f})."


CLAIMS = (spread_factor, spread_tracks_error)
