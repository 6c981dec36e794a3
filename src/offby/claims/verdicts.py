"""Claims on which model is best. They rest on the comparisons over all rows."""

from offby import wording
from offby.claims.definition import Facts, claim
from offby.wording import percent

_GAP = "metric, rival, difference, relative_difference"


def _gap(facts: Facts) -> str:
    metric, share = facts.metric, facts["relative_difference"]
    is_amount = metric.unit == "target"
    size = abs(facts["difference"])
    text = facts.size("difference") if is_amount else wording.difference(size, metric.unit)
    return f"{text} ({percent(abs(share))})" if share and metric.better == "lower" else text


@claim(
    "beats-baseline",
    "statement",
    test="the leader's verdict against the named baseline is `better`",
    numbers=f"{_GAP}, tied",
    is_brief=True,
)
def beats_baseline(facts: Facts) -> str:
    tied = f" {facts.names(facts['tied'])} cannot be told from it." * bool(facts["tied"])
    return (
        f"{facts.subject} is better than {facts.name(facts['rival'])}, by {_gap(facts)} on "
        f"{facts.metric.label}.{tied}"
    )


@claim(
    "winner",
    "statement",
    test="every other model's verdict against the leader is `worse`",
    numbers=f"{_GAP}, models",
    is_brief=True,
)
def winner(facts: Facts) -> str:
    role, runner_up = "the better model", facts.name(facts["rival"])
    if facts["models"] > 2:
        role, runner_up = f"the best of {facts['models']} models", f"{runner_up}, the next best,"
    return f"{facts.subject} is {role}: {runner_up} is {_gap(facts)} worse on {facts.metric.label}."


@claim(
    "equivalent",
    "statement",
    test="the closest pair's verdict is `equivalent`",
    numbers=_GAP,
    is_brief=True,
)
def equivalent(facts: Facts) -> str:
    margin = facts.report.setup.margin
    close = f", to within {percent(margin)}" if margin and facts["difference"] else ""
    pair = f"{facts.subject} and {facts.name(facts['rival'])}"
    return f"{pair} are equivalent on {facts.metric.label}{close}."


@claim(
    "no-winner",
    "statement",
    test="the closest pair's verdict is `undecided`",
    numbers="metric, tied, beaten, is_tested",
    is_brief=True,
)
def no_winner(facts: Facts) -> str:
    start, beaten = (
        f"No clear winner: {facts.subject} leads on {facts.metric.label}",
        facts["beaten"],
    )
    if not facts["is_tested"]:
        return f"{start}, but no test is possible."
    worse = f" {facts.names(beaten)} {'is' if len(beaten) == 1 else 'are'} worse." * bool(beaten)
    return f"{start}, but cannot be told from {facts.names(facts['tied'])}.{worse}"


@claim(
    "open-gap",
    "statement",
    test="that pair's difference has an interval",
    numbers="metric, rival, low, high, relative_low, relative_high",
    is_brief=True,
)
def open_gap(facts: Facts) -> str:
    ends, metric = (facts["low"], facts["high"]), facts.metric
    if metric.better == "lower" and None not in (facts["relative_low"], facts["relative_high"]):
        better, worse = (percent(abs(facts[f"relative_{end}"])) for end in ("low", "high"))
    else:
        sizes = [wording.difference(abs(end), metric.unit, facts.report.setup.unit) for end in ends]
        better, worse = sizes[::-1] if metric.better == "higher" else sizes
    rival = facts.name(facts["rival"])
    return f"{facts.subject} could be up to {better} better than {rival}, or {worse} worse."


@claim(
    "scope",
    "statement",
    test="some model is shown to be better, and the rows hold one fit or one cutoff",
    numbers="cutoffs",
    is_brief=True,
)
def scope(facts: Facts) -> str:
    subject = "this cutoff" if facts["cutoffs"] else "these fitted models"
    return f"The verdict is about {subject} alone."


@claim(
    "stand-in",
    "statement",
    test="the first metric is undefined for some model, or RMSE ranks where most values are 0",
    numbers="metric, undefined",
    is_brief=True,
)
def stand_in(facts: Facts) -> str:
    if facts["undefined"] is None:
        return "RMSE ranks the models: with most actual values 0, MAE rewards predicting 0."
    first = facts.report.setup.metric(facts["undefined"]).label
    return f"{facts.metric.label} ranks the models because {first} is undefined for at least one."


@claim(
    "wis-disagrees",
    "statement",
    test="another model is shown to beat the leader on WIS",
    numbers="",
    is_brief=True,
)
def wis_disagrees(facts: Facts) -> str:
    return f"On WIS, which judges the ranges too, {facts.subject} leads instead."


@claim(
    "series-disagree",
    "statement",
    test="the leader is shown to beat a model whose win rate over the series is higher",
    numbers="series, win_rate, rival, rival_win_rate",
    is_brief=True,
)
def series_disagree(facts: Facts) -> str:
    is_pair = len(facts.report.leaderboard) == 2
    among = f"of {'the' if is_pair else 'its matches over'} {facts['series']:,} series"
    return (
        f"Series by series, {facts.subject} leads instead: it wins {percent(facts['win_rate'])} "
        f"{among}, against {percent(facts['rival_win_rate'])} for {facts.name(facts['rival'])}."
    )


CLAIMS = [beats_baseline, winner, equivalent, no_winner, open_gap, scope, stand_in]
CLAIMS += [wis_disagrees, series_disagree]
