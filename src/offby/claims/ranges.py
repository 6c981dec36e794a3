"""Claims on whether a model's ranges hold as often as they say.

A range is a prediction interval. Its `level` is the coverage that it states, and its `coverage` is
the share of actual values that it holds. Each decorated function writes its claim's sentence.
"""

from offby.claims.definition import Facts, claim
from offby.errors import counted
from offby.wording import percent

_COVERAGE_NUMBERS = "level, rows, coverage, low, high, overall, side, fifth, segments, of"


def _coverage_clause(facts: Facts, key: str, only: bool = False) -> str:
    """The opening "ridge has 90% ranges that hold 81% of the actual values".

    `key` picks the share that is told. `only` puts that word before it, to stress a shortfall.
    """
    stated = "" if facts["level"] is None else f"{percent(facts['level'], 3)} "
    held = f"only {percent(facts[key])}" if only else percent(facts[key])
    return f"{facts.subject} has {stated}ranges that hold {held} of the actual values"


def _where_it_fails(facts: Facts) -> str:
    """The phrase for where the coverage is off: a segment, or a band of the prediction."""
    band = facts.finding.segment.get("prediction")
    if band is None:
        return facts.where_and_rows
    if facts["fifth"]:
        return f"in the {facts['fifth']} fifth of its predictions ({band})"
    return f"where it predicts {band}"


@claim(
    "narrow-range",
    "range",
    test="a range is shown to miss too often, overall or else in a band or a segment: {threshold} "
    "times as often as its level allows and by 2 points, or by 5 points",
    numbers=_COVERAGE_NUMBERS,
    threshold=1.3,
    step=lambda facts: "do not plan on its ranges as they stand",
)
def narrow_range(facts: Facts) -> str:
    """Say that the ranges hold less often than they state, overall or in a band or a segment."""
    if facts.finding.segment:
        return (
            f"{_coverage_clause(facts, 'overall')} overall, but only {percent(facts['coverage'])} "
            f"{_where_it_fails(facts)}: too narrow there."
        ) + facts.how_many_segments("They are shown to be too narrow in")
    side = f", and most of the rest lie {facts['side']} them" if facts["side"] else ""
    return f"{_coverage_clause(facts, 'coverage', only=True)}: they are too narrow{side}."


@claim(
    "wide-range",
    "range",
    test="it is shown to miss too seldom: {threshold} times as often and by 2 points, or by 5 "
    "points. Not where actual values often lie on its ends, as counts do",
    numbers=_COVERAGE_NUMBERS,
    threshold=0.6,
)
def wide_range(facts: Facts) -> str:
    """Say that the ranges hold more often than they state, and so are wider than they need be."""
    if facts.finding.segment:
        return (
            f"{_coverage_clause(facts, 'overall')} overall, but {percent(facts['coverage'])} "
            f"{_where_it_fails(facts)}: too wide there."
        ) + facts.how_many_segments("They are shown to be too wide in")
    return f"{_coverage_clause(facts, 'coverage')}: they are too wide."


@claim(
    "crossed-quantiles",
    "aside",
    test="a lower quantile lies above a higher one",
    numbers="rows",
)
def crossed_quantiles(facts: Facts) -> str:
    """Say in how many rows the quantiles are out of order, which no distribution allows."""
    return (
        f"{facts.subject} has crossed quantiles in {counted(facts['rows'])}: a lower one lies "
        "above a higher one. They are scored as given; sort them before use."
    )


@claim(
    "range-verdict",
    "statement",
    test="a model's ranges have no finding. They are sound if the whole interval of their coverage "
    "is within 5 points of their level, or fewer for a level above 90%",
    numbers="level, coverage, low, high, verdict",
    threshold=0.05,
    is_brief=True,
)
def range_verdict(facts: Facts) -> str:
    """Give the coverage of ranges that have no fault, and say whether it shows them to be sound."""
    coverage = _coverage_clause(facts, "coverage")
    if facts["level"] is None:
        return f"{coverage}. They state no level to judge that by."
    if facts["verdict"] == "sound":
        return f"{coverage}: they are sound."
    return f"{coverage}: too few rows to tell whether they are sound."


@claim(
    "uneven-range",
    "statement",
    test="a range states no level, and the interval of its coverage in a band lies 2 points "
    "below that of all rows",
    numbers="level, coverage, overall, fifth",
    threshold=0.02,
    is_brief=True,
)
def uneven_range(facts: Facts) -> str:
    """Say that ranges with no stated level hold less often in one band than they do overall."""
    return (
        f"{_coverage_clause(facts, 'overall')} overall, but only {percent(facts['coverage'])} "
        f"{_where_it_fails(facts)}."
    )


@claim(
    "wis-source",
    "statement",
    test="a model's ranges have a finding, and one part is over {threshold:.0%} of its WIS and "
    "twice each other part. Running high or low takes a bias that is shown too",
    numbers="part, share",
    threshold=0.5,
)
def wis_source(facts: Facts) -> str:
    """Say which part of the weighted interval score dominates, and so what to mend first."""
    causes = {"wis_over": "running high", "wis_under": "running low"}
    whose = "its WIS" if facts.has_one_model else f"the WIS of {facts.subject}"
    cause = causes.get(facts["part"], "the width of its ranges")
    return f"Most of {whose} ({percent(facts['share'])}) comes from {cause}."


@claim(
    "only-ranges",
    "statement",
    test="some model gives neither a point prediction nor a median",
    numbers="models",
    is_brief=True,
)
def only_ranges(facts: Facts) -> str:
    """Explain why the report has no point metrics and, perhaps, no ranking."""
    who = "it" if facts.has_one_model else facts.names(facts["models"])
    gives = "gives" if len(facts["models"]) == 1 else "give"
    text = f"Only ranges are scored, as {who} {gives} no point prediction or median."
    if not facts.has_one_model and facts.report.ranking is None:
        text += " Without a score such as WIS for each, the models are not ranked."
    return text


CLAIMS = (
    narrow_range,
    wide_range,
    crossed_quantiles,
    range_verdict,
    uneven_range,
    wis_source,
    only_ranges,
)
