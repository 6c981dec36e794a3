"""Claims that something has got worse: against another model, or over time."""

from offby import wording
from offby.claims.definition import Facts, claim

_CLEAR_LEAN = 1 / 3  # of the later one


@claim(
    "got-worse",
    "change",
    test="a model that is not worse overall is shown to be worse in a segment, by {least:.0%} or "
    "more",
    numbers="baseline, metric, rows, value, baseline_value, difference, low, high, segments, of",
    least=0.05,
    step=lambda facts: f"check it {facts.where}",
)
def got_worse(facts: Facts) -> str:
    has_share = facts.metric.better == "lower" and facts["baseline_value"] > 0
    share = (
        f"{wording.percent(facts['difference'] / facts['baseline_value'])} " if has_share else ""
    )
    return (
        f"{facts.subject} is {share}worse than {facts.name(facts['baseline'])} "
        f"{facts.where_and_rows}: {facts.metric.label} is {facts.value('value')} against "
        f"{facts.value('baseline_value')}." + facts.how_many("It is shown to be worse in")
    )


@claim(
    "drift",
    "change",
    test="from some date, the miss is {least} times what it was on like rows (1.4 in one series "
    "of many), or a new lean makes up 60% of it",
    numbers="since, until, compared_from, metric, "
    "before, after, now, bias_before, bias_after, bias_now, leans, "
    "rows, series, segments, of, is_partial",
    least=1.15,
    step=lambda facts: f"find out what changed from {facts['since']}",
)
def drift(facts: Facts) -> str:
    series, has_grown = [*map(wording.short, facts["series"])], facts["metric"] == "mae"
    place = f" on {series[0]}" if facts.finding.segment else ""
    earlier = f"from {facts['compared_from']} until then" if facts["compared_from"] else "before"
    misses = f"by {facts.amount('after')} on average, against {facts.amount('before')} {earlier}"
    if facts["until"]:
        span = f"from {facts['since']} to {facts['until']}{place}"
        lean = f"{wording.direction(facts['bias_after']).removesuffix('s')}ed"
        text = (
            f"was worse {span}: it missed {misses}. That has ended, and it has missed by "
            f"{facts.amount('now')} since"
            if has_grown
            else f"{lean} by {facts.size('bias_after')} on average {span}. That has ended"
        )
    elif has_grown:
        text = f"has got worse since {facts['since']}{place}: it misses {misses}"
        text += f", and {facts.leans('bias_after')}" * facts["leans"]
    else:
        has_turned = facts["bias_before"] / facts["bias_after"] < -_CLEAR_LEAN
        start = "has leaned the other way" if has_turned else "has begun to lean"
        text = f"{start} since {facts['since']}{place}: it {facts.leans('bias_after')} on average"
    carriers = f" Most of the change is in {wording.joined(series)}." * bool(series and not place)
    return f"{facts.subject} {text}.{carriers}" + facts.how_many("Drift is shown in")


@claim(
    "mix-shift",
    "aside",
    test="the miss has risen as for drift, but not once the segments of `by` and `series` are "
    "allowed for",
    numbers="since, before, after, key, label, share_before, share_after",
)
def mix_shift(facts: Facts) -> str:
    before, after = (wording.percent(facts[f"share_{when}"]) for when in ("before", "after"))
    return (
        f"{facts.subject} misses by {facts.amount('after')} since {facts['since']}, against "
        f"{facts.amount('before')} before, as the mix of {wording.short(facts['key'])} changed: "
        f"{wording.short(facts['label'])} went from {before} to {after} of the rows. On like rows "
        "it is not shown to be worse."
    )


CLAIMS = (got_worse, drift, mix_shift)
