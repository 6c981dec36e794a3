"""Claims on where a model leans (is biased) or misses.

Each decorated function writes its claim's sentence. A `step` is the advice that goes with it.
"""

from offby import wording
from offby.claims.definition import Facts, claim
from offby.errors import counted

# A sentence tells how far off the total is only between these shares of the actual total.
_LEAST_TOTAL_GAP, _MOST_TOTAL_GAP = 0.05, 10
_ROUNDING_NOISE = 1e-6  # of MAE. A smaller bias is none


def bias_sentence(facts: Facts, adverb: str = "") -> str:
    """The sentence on a model's bias, and on what that does to its total."""
    share = facts["share_of_total"] or 0
    total = ""
    if _LEAST_TOTAL_GAP <= abs(share) < _MOST_TOTAL_GAP:
        side = "short" if share > 0 else "too high"
        total = f", so its total is {wording.percent(abs(share))} {side}"
    return f"{facts.subject} {adverb}{facts.leans('bias')} on average{total}."


def _allow_for_the_bias(facts: Facts) -> str:
    """The advice on a bias: to allow for it or, if it has ended, to judge by the later rows."""
    if facts["gone_since"]:
        return f"judge it on the rows since {facts['gone_since']}"
    if facts["share_of_total"]:
        return "allow for its lean where totals matter"
    return "allow for its lean"


def _take_care_in_the_segment(facts: Facts) -> str:
    """The advice on a fault that is confined to one segment."""
    return f"take care {facts.where}"


def _take_care_in_the_band(facts: Facts) -> str:
    """The advice on a fault that is confined to predictions of one size."""
    return f"take care where it predicts {facts.finding.segment['prediction']}"


@claim(
    "bias",
    "lean",
    test="the interval of the bias leaves out zero, and the bias is at least {threshold:.0%} of "
    "MAE or 5% of the average actual value",
    numbers="bias, low, high, mae, share_of_total, gone_since, bias_now",
    threshold=0.1,
    step=_allow_for_the_bias,
)
def bias(facts: Facts) -> str:
    """Say which way the model is off on average, and whether that has since ended."""
    if not facts["gone_since"]:
        return bias_sentence(facts)
    since = f"since {facts['gone_since']} its bias is {facts.amount('bias_now')}"
    return f"{bias_sentence(facts)} That no longer holds: {since}."


@claim(
    "errors-cancel",
    "aside",
    test="a model with almost no bias has {threshold} times the MAE of a rival that is shown to "
    "lean",
    numbers="bias, low, high, mae, rival, rival_mae",
    threshold=1.2,
)
def errors_cancel(facts: Facts) -> str:
    """Warn that a bias near zero is no sign of accuracy, as a biased rival misses by less."""
    has_bias = abs(facts["bias"]) > _ROUNDING_NOISE * facts["mae"]
    little_bias = f"a bias of only {facts.size('bias')}" if has_bias else "no bias"
    return (
        f"{facts.subject} has {little_bias} because its errors cancel out: it misses by "
        f"{facts.amount('mae')} on average, against {facts.amount('rival_mae')} for "
        f"{facts.name(facts['rival'])}."
    )


@claim(
    "band-bias",
    "lean",
    test="a band of the prediction leans by over {threshold:.0%} of its MAE, beyond what the "
    "overall bias explains",
    numbers="rows, bias, low, high",
    threshold=0.25,
    step=_take_care_in_the_band,
)
def band_bias(facts: Facts) -> str:
    """Say that the model is biased for predictions of one size, beyond any overall bias."""
    band = facts.finding.segment["prediction"]
    return f"{facts.subject} {facts.leans('bias')} on average where it predicts {band}."


@claim(
    "band-error",
    "weakness",
    test="a band's MAE is {threshold} times what the other bands suggest, whether errors stay "
    "level or grow in step with the values, and it outgrows the next smaller band",
    numbers="rows, mae, expected_mae, ratio",
    threshold=1.3,
    step=_take_care_in_the_band,
)
def band_error(facts: Facts) -> str:
    """Say that predictions of one size have larger errors than the other sizes suggest."""
    return (
        f"{facts.subject} misses by {facts.amount('mae')} on average where it predicts "
        f"{facts.finding.segment['prediction']}. Its other rows suggest about "
        f"{facts.amount('expected_mae')} at that size."
    )


@claim(
    "weak-segment",
    "weakness",
    test="a segment's MAE is {threshold} times that of other rows with such predictions",
    numbers="rows, mae, low, high, expected_mae, ratio, segments, of",
    threshold=1.3,
    step=_take_care_in_the_segment,
)
def weak_segment(facts: Facts) -> str:
    """Say that a segment has larger errors than other rows with predictions of the same size."""
    if facts["ratio"]:
        expected = facts.amount("expected_mae")
        against = f"against about {expected} for other rows with such predictions"
    else:
        against = "while the other rows are exact"
    return (
        f"{facts.subject} misses by {facts.amount('mae')} on average {facts.where_and_rows}, "
        f"{against}." + facts.how_many_segments("It is shown to be weak in")
    )


@claim(
    "segment-bias",
    "lean",
    test="a segment leans by {threshold:.0%} of its MAE, and by that much more than other rows "
    "with such predictions",
    numbers="rows, bias, low, high, segments, of",
    threshold=0.35,
    step=_take_care_in_the_segment,
)
def segment_bias(facts: Facts) -> str:
    """Say that the model is biased in one segment, and in how many segments it is so."""
    text = f"{facts.subject} {facts.leans('bias')} on average {facts.where_and_rows}."
    return text + facts.how_many_segments("It is shown to lean, one way or the other, in")


@claim(
    "outliers",
    "weakness",
    test="huge misses hold {threshold:.0%} of the squared error, and are more than a long tail",
    numbers="rows, share_of_squared_error, worst, actual, predicted, without",
    threshold=0.2,
    step=lambda facts: "check its worst rows for errors in the data",
)
def outliers(facts: Facts) -> str:
    """Say how much of the squared error a few huge misses hold, and where to find the worst."""
    # These are not rounded as other amounts are, since a value such as 9,999 is a clue.
    predicted = wording.amount(facts["predicted"], facts.report.setup.unit)
    actual = wording.amount(facts["actual"], facts.report.setup.unit)
    misses = f"{facts['rows']:,} huge {'miss' if facts['rows'] == 1 else 'misses'}"
    return (
        f"{facts.subject} has {misses} holding {wording.percent(facts['share_of_squared_error'])} "
        f"of its squared error; the worst is {facts['worst']}, predicted "
        f"{predicted} against an actual {actual}."
    )


@claim(
    "fragile-ranking",
    "aside",
    test="the order of the models changes without those rows",
    numbers="rows, metric, order, overtaken, without",
    step=lambda facts: "check the worst rows, on which the ranking rests",
)
def fragile_ranking(facts: Facts) -> str:
    """Say which model would overtake which, were a few rows with huge misses left out."""
    them = "it" if facts["rows"] == 1 else "them"
    and_leads = " and leads" if facts["order"][0] == facts.finding.model else ""
    return (
        f"The ranking rests on {counted(facts['rows'])} with huge misses: without {them}, "
        f"{facts.subject} moves ahead of {facts.name(facts['overtaken'])} on "
        f"{facts.metric.label}{and_leads}."
    )


@claim(
    "overfit",
    "weakness",
    test="the held-out MAE is {threshold} times that on the training rows, and their intervals are "
    "apart",
    numbers="mae, training_mae, training_rows",
    threshold=1.5,
    step=lambda facts: "do not go by its error on the training rows",
)
def overfit(facts: Facts) -> str:
    """Say that the model does far worse on held-out rows than on those that it was trained on."""
    return (
        f"{facts.subject} misses by {facts.amount('mae')} on average on held-out rows, against "
        f"only {facts.amount('training_mae')} on its training rows."
    )


@claim(
    "serial-dependence",
    "aside",
    test="neighbouring rows have related errors, and nothing names a time",
    numbers="blocks, rows_per_block",
)
def serial_dependence(facts: Facts) -> str:
    """Say that autocorrelated errors made the intervals treat row order as time."""
    return (
        "Neighbouring rows have related errors, so the intervals take the row order as time; "
        "name --time or --cluster, or --independent if the rows are only sorted."
    )


CLAIMS = (
    bias,
    errors_cancel,
    band_bias,
    band_error,
    weak_segment,
    segment_bias,
    outliers,
    fragile_ranking,
    overfit,
    serial_dependence,
)
