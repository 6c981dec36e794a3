"""Claims on whether a model's ranges hold as often as they say."""

from offby.claims.definition import Facts, claim
from offby.errors import counted
from offby.wording import percent

_NUMBERS = "level, rows, coverage, low, high, overall, side, fifth, segments, of"


def _hold(facts: Facts, number: str, only: bool = False) -> str:
    stated = "" if facts["level"] is None else f"{percent(facts['level'], 3)} "
    held = "only " * only + percent(facts[number])
    return f"{facts.subject} has {stated}ranges that hold {held} of the actual values"


def _place(facts: Facts) -> str:
    band = facts.finding.segment.get("prediction")
    if band is None:
        return facts.where_and_rows
    if facts["fifth"]:
        return f"in the {facts['fifth']} fifth of its predictions ({band})"
    return f"where it predicts {band}"


@claim(
    "narrow-range",
    "range",
    test="a range is shown to miss too often, overall or else in a band or a segment: {least} "
    "times as often as its level allows and by 2 points, or by 5 points",
    numbers=_NUMBERS,
    least=1.3,
    step=lambda facts: "do not plan on its ranges as they stand",
)
def narrow_range(facts: Facts) -> str:
    if facts.finding.segment:
        return (
            f"{_hold(facts, 'overall')} overall, but only {percent(facts['coverage'])} "
            f"{_place(facts)}: too narrow there."
        ) + facts.how_many("They are shown to be too narrow in")
    side = f", and most of the rest lie {facts['side']} them" if facts["side"] else ""
    return f"{_hold(facts, 'coverage', only=True)}: they are too narrow{side}."


@claim(
    "wide-range",
    "range",
    test="it is shown to miss too seldom: {least} times as often and by 2 points, or by 5 points. "
    "Not where actual values often lie on its ends, as counts do",
    numbers=_NUMBERS,
    least=0.6,
)
def wide_range(facts: Facts) -> str:
    if facts.finding.segment:
        return (
            f"{_hold(facts, 'overall')} overall, but {percent(facts['coverage'])} "
            f"{_place(facts)}: too wide there."
        ) + facts.how_many("They are shown to be too wide in")
    return f"{_hold(facts, 'coverage')}: they are too wide."


@claim(
    "crossed-quantiles",
    "aside",
    test="a lower quantile lies above a higher one",
    numbers="rows",
)
def crossed_quantiles(facts: Facts) -> str:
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
    least=0.05,
    is_brief=True,
)
def range_verdict(facts: Facts) -> str:
    if facts["level"] is None:
        return f"{_hold(facts, 'coverage')}. They state no level to judge that by."
    if facts["verdict"] == "sound":
        return f"{_hold(facts, 'coverage')}: they are sound."
    return f"{_hold(facts, 'coverage')}: too few rows to tell whether they are sound."


@claim(
    "uneven-range",
    "statement",
    test="a range states no level, and the interval of its coverage in a band lies 2 points "
    "below that of all rows",
    numbers="level, coverage, overall, fifth",
    least=0.02,
    is_brief=True,
)
def uneven_range(facts: Facts) -> str:
    return (
        f"{_hold(facts, 'overall')} overall, but only {percent(facts['coverage'])} {_place(facts)}."
    )


@claim(
    "wis-source",
    "statement",
    test="a model's ranges have a finding, and one part is over {least:.0%} of its WIS and twice "
    "each other part. Running high or low takes a bias that is shown too",
    numbers="part, share",
    least=0.5,
)
def wis_source(facts: Facts) -> str:
    causes = {"wis_over": "running high", "wis_under": "running low"}
    is_alone = len(facts.report.setup.models) == 1
    whose = "its WIS" if is_alone else f"the WIS of {facts.subject}"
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
    has_several = len(facts.report.setup.models) > 1
    whose = facts.names(facts["models"]) if has_several else "it"
    gives = "gives" if len(facts["models"]) == 1 else "give"
    text = f"Only ranges are scored, as {whose} {gives} no point prediction or median."
    is_unranked = has_several and facts.report.ranking is None
    return text + " Without a score such as WIS for each, the models are not ranked." * is_unranked


CLAIMS = [narrow_range, wide_range, crossed_quantiles, range_verdict, uneven_range, wis_source]
CLAIMS += [only_ranges]
