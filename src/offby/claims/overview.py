"""Claims on how far off the best model is, and on what would correct it."""

from offby import wording
from offby.claims.definition import Facts, claim
from offby.claims.faults import leaning
from offby.errors import counted
from offby.wording import percent

_YARDSTICKS = {
    "median": "always guessing the median",
    "previous": "repeating the previous actual value",
    "cutoff": "repeating the actual value at the cutoff",
}
_MOST_ROWS = 0.98  # with fewer, a sentence says how many rows it is about


@claim(
    "average",
    "statement",
    test="always. The share is left out where the actual values are logarithms or have both signs",
    numbers="mae, share",
    is_brief=True,
)
def average(facts: Facts) -> str:
    if facts["mae"] == 0:
        return f"{facts.subject} misses no row."
    share = f", or {percent(facts['share'])} of an average actual value" if facts["share"] else ""
    return f"{facts.subject} misses by {facts.amount('mae')} on average{share}."


@claim(
    "total",
    "statement",
    test="most actual values are 0, so that the total matters more than any row",
    numbers="share_of_total, is_shown",
    is_brief=True,
)
def total(facts: Facts) -> str:
    share = facts["share_of_total"]
    side, doubt = (
        "below" if share > 0 else "above",
        ", which may be chance" * (not facts["is_shown"]),
    )
    return (
        f"The total of {facts.predictions} is {percent(abs(share))} {side} the actual one{doubt}."
    )


@claim("spread", "statement", test="some row is missed", numbers="medae, nine_in_ten")
def spread(facts: Facts) -> str:
    half, most = (
        f"within {facts.amount(name)}" if facts[name] else "exact"
        for name in ("medae", "nine_in_ten")
    )
    start = "By weight, half" if facts.report.setup.weight else "Half"
    return f"{start} of {facts.predictions} are {half}, and nine in ten {most}."


def _against(facts: Facts) -> tuple[str, str]:
    """The naive forecast, and the rows on which it is known."""
    rows = facts["rows"]
    is_partial = rows < _MOST_ROWS * facts.report.rows.scored
    return _YARDSTICKS[facts["yardstick"]], f", on {counted(rows)} where that is known" * is_partial


@claim(
    "beats-naive",
    "statement",
    test="the model's absolute error is shown to be below that of the naive forecast",
    numbers="yardstick, rows, mae, naive_mae",
)
def beats_naive(facts: Facts) -> str:
    naive, rows = _against(facts)
    gain = 1 - facts["mae"] / facts["naive_mae"]
    return f"It misses {'over 99%' if gain > 0.99 else percent(gain)} less than {naive}{rows}."


@claim(
    "no-better-than-naive",
    "statement",
    test="that comparison has an interval, and the model is not shown to be better",
    numbers="yardstick, rows, mae, naive_mae, is_worse",
    is_brief=True,
    step=lambda facts: f"ask what it adds to {_YARDSTICKS[facts['yardstick']]}",
)
def no_better_than_naive(facts: Facts) -> str:
    naive, rows = _against(facts)
    against = f", against {facts.amount('mae')}" * bool(rows)
    misses = f"misses by {facts.amount('naive_mae')}{against}{rows}"
    if not facts["is_worse"]:
        return f"It is not shown to beat {naive}, which {misses}."
    in_time = ", if that is known in time," * (facts["yardstick"] == "previous")
    return f"{naive.capitalize()}{in_time} does better: it {misses}."


@claim(
    "lean",
    "statement",
    test="there is no `bias` finding. It names a direction only where the interval leaves out zero",
    numbers="bias, low, high, share_of_total, is_shown, is_material",
)
def lean(facts: Facts) -> str:
    if facts["is_shown"]:
        return leaning(facts, "" if facts["is_material"] else "slightly ")
    if facts["low"] is None:
        return "These rows cannot show how sure that is, or which way it leans."
    model = facts.finding.model
    has_drift = any((f.code, f.model) == ("drift", model) for f in facts.report.findings)
    return f"It shows no clear lean, high or low{', over the whole time' * has_drift}."


@claim(
    "few-series",
    "statement",
    test="three series at most, and a third of all, hold over {least:.0%} of the error",
    numbers="series, of, share",
    least=0.5,
)
def few_series(facts: Facts) -> str:
    names = wording.joined(wording.distinct(facts["series"]))
    return (
        f"Most of its error ({percent(facts['share'])}) is in {len(facts['series'])} of "
        f"{facts['of']:,} series: {names}."
    )


@claim(
    "remedy",
    "statement",
    test="`calibrate` finds a correction that improves the ranking metric by {least:.0%} on "
    "held-out rows",
    numbers="metric, method, slope, intercept, before, after, bias_before, bias_after, command",
    least=0.01,
    step=lambda facts: "correct its predictions",
)
def remedy(facts: Facts) -> str:
    way = "Raising" if facts["intercept"] > 0 else "Lowering"
    steps = {
        "shift": f"{way} {facts.predictions} by {facts.size('intercept')}",
        "scale": f"Multiplying {facts.predictions} by {wording.number(facts['slope'], 4)}",
        "line": f"Correcting {facts.predictions} by a line",
        "isotonic": f"Correcting {facts.predictions} by a rising curve",
    }
    bias = f" Its bias grows, from {facts.amount('bias_before')} to {facts.amount('bias_after')}."
    has_finding = any(
        (f.code, f.model) == ("bias", facts.finding.model) for f in facts.report.findings
    )
    cost = bias * (has_finding and abs(facts["bias_after"]) > abs(facts["bias_before"]))
    how = "" if facts["command"] else " offby.calibrate makes such corrections."
    return (
        f"{steps[facts['method']]} takes {facts.metric.label} from {facts.value('before')} to "
        f"{facts.value('after')} on held-out rows.{cost}{how}"
    )


CLAIMS = (average, total, spread, beats_naive, no_better_than_naive, lean, few_series, remedy)
