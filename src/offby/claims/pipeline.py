"""Claims that the pipeline or the data are at fault, and not the model.

Each decorated function writes its claim's sentence. A `step` is the advice that goes with it.
"""

from offby import wording
from offby.claims.definition import Facts, claim


def _fix_the_pipeline(_: Facts) -> str:
    """The advice on any broken model, whose figures say nothing of how good it could be."""
    return "fix the pipeline before relying on these figures"


@claim(
    "constant-predictions",
    "broken",
    test="the predictions all lie within {threshold:.0%} of their own size, and of the spread of "
    "the actual values",
    numbers="value, low, high",
    threshold=0.01,
    step=_fix_the_pipeline,
)
def constant_predictions(facts: Facts) -> str:
    """Say that the model gives about one value for every row, as an unfitted one does."""
    about = "" if facts["low"] == facts["high"] else "about "
    return (
        f"{facts.subject} predicts {about}{facts.amount('value')} for every row: "
        "check that it was fitted and given its inputs."
    )


@claim(
    "copied-actuals",
    "broken",
    test="all predictions equal the actual values, or 99% do where the values vary widely, or "
    "{threshold:.0%} where they are finely measured. Rounding to float32 or to cents does not hide "
    "it, and nor does noise far below the last digit of the actual values",
    numbers="rows, is_exact",
    threshold=0.2,
    step=_fix_the_pipeline,
)
def copied_actuals(facts: Facts) -> str:
    """Say that the predictions match the actual values too well to be honest, as after a leak."""
    share = facts["rows"] / facts.report.rows.scored
    if not facts["is_exact"]:
        extent = "to more digits than it has"
    elif share == 1:
        extent = "in every row"
    else:
        extent = f"in {wording.percent(share)} of the rows"
    return f"{facts.subject} equals the actual value {extent}: check for a leak or a copied column."


@claim(
    "wrong-scale",
    "broken",
    test="the model does worse than guessing the median, but would beat that guess and any shift "
    "after exp, log, or a factor such as 1,000",
    numbers="mae, sampled_mae_after_repair, repair, factor",
    step=_fix_the_pipeline,
)
def wrong_scale(facts: Facts) -> str:
    """Say that the predictions look transformed or in another unit, and how to undo that."""
    symptoms = {
        "exp": "like logarithms of the actual values: apply exp",
        "expm1": "like log(1 + x) of the actual values: apply expm1",
        "exp10": "like base-10 logarithms of the actual values: raise 10 to them",
        "log": "like plain values while the actual values are logarithms: apply log",
        "multiply": f"{facts['factor']:,} times too small: check the unit",
        "divide": f"{facts['factor']:,} times too large: check the unit",
    }
    return f"{facts.subject} gives predictions that look {symptoms[facts['repair']]}."


@claim(
    "zero-run",
    "data",
    test="{threshold} or more predictions, or actual values, are exactly 0 while the other side is "
    "far from 0. Where zeros are normal, it takes 20 in a row",
    numbers="rows, longest_run, first_row, place, other_side",
    threshold=3,
    step=lambda facts: "check the rows that are exactly 0",
)
def zero_run(facts: Facts) -> str:
    """Say where zeros look like filled gaps: in predictions or, if it names no model, actuals."""
    rows, other_side = facts["rows"], facts.amount("other_side")
    if facts["longest_run"] == rows:
        where = f"{rows:,} consecutive rows, from {facts['place']}"
    else:
        where = f"{rows:,} rows, such as {facts['place']}"
    if facts.finding.model is None:
        text = f"The actual value is exactly 0 in {where}, where about {other_side} was predicted"
    else:
        text = (
            f"{facts.subject} predicts exactly 0 for {where}, where the actual is about "
            f"{other_side}"
        )
    return f"{text}: check for gaps filled with zeros."


@claim(
    "capped-actuals",
    "data",
    test="{threshold:.0%} of the actual values, and ten rows, equal the highest, which is five "
    "times as common as any of the ten values under it",
    numbers="cap, rows, share",
    threshold=0.02,
    step=lambda facts: "check whether the actual values are capped",
)
def capped_actuals(facts: Facts) -> str:
    """Say that the actual values pile up at their maximum, as values censored at a cap do."""
    cap = wording.in_full(facts["cap"], facts.report.setup.unit)
    return (
        f"{wording.percent(facts['share'])} of the actual values sit at a cap of {cap}. If the "
        "true values are higher, the errors of those rows mislead."
    )


CLAIMS = (constant_predictions, copied_actuals, wrong_scale, zero_run, capped_actuals)
