"""The summary and the decision: which of a report's claims lead, and in which order."""

from dataclasses import replace

from offby.claims.catalogue import CLAIMS, kind_of, worded
from offby.claims.definition import Facts, named
from offby.results import Finding, Report

_VERDICTS = ("beats-baseline", "winner", "equivalent", "no-winner")
_ON_THE_RANKING = ("open-gap", "stand-in", "wis-disagrees", "series-disagree")
_ON_THE_MISS = ("scope", "average", "total", "spread", "beats-naive", "no-better-than-naive")
_ON_RANGES = ("range-verdict", "uneven-range", "wis-source", "only-ranges")
_NO_GAIN = 0.95  # of the naive miss. A larger gain may only lack the rows to show it
_FEWEST_ROWS = 20  # with fewer, it says little that no fault was found


def summarised(report: Report, remedy: Finding | None) -> Report:
    """The report with a summary and a decision, made of its statements and findings."""
    stated, best = worded(filter(None, [*report.statements, remedy]), report), report.recommended

    def said(*codes: str) -> list[Finding]:
        return [own for code in codes for own in stated if own.code == code]

    def first(*kinds: str, model: str | None = best) -> list[Finding]:
        """The most important finding of these kinds, or with these codes."""
        own = (f for f in report.findings if model is None or f.model in (model, None))
        return [f for f in own if f.code in kinds or kind_of(f) in kinds][:1]

    broken, data = first("broken"), first("data")
    changes = first("got-worse", model=None) + first("drift", "mix-shift")
    fragile = [
        f for f in first("fragile-ranking", model=None) if f.numbers["order"][0] != report.best
    ]
    ranked = report.ranking.order if report.ranking else report.setup.models
    ranged = [model for model in dict.fromkeys([best, *ranked]) if report.profiles[model].ranges][
        :2
    ]
    ranges = [finding for model in ranged for finding in first("range", model=model)]
    bias = first("bias")
    # A segment in which the model gained on its rival is no argument against it.
    weakness = [] if changes else first("weakness", "band-bias", "segment-bias")
    claims = [
        *broken,
        *said(*_VERDICTS, *_ON_THE_RANKING),
        *data,
        *fragile,
        *changes,
        *said(*_ON_THE_MISS),
        *(bias or said("lean")),
        *ranges,
        *said(*_ON_RANGES),
        *weakness,
        *said("few-series", "remedy"),
    ]
    naive = said("no-better-than-naive")
    naive = [own for own in naive if own.numbers["mae"] > _NO_GAIN * own.numbers["naive_mae"]]
    ongoing = [own for own in changes if own.model == best and not own.numbers.get("until")]
    faults = [*broken, *data, *fragile, *ongoing, *naive, *ranges, *said("remedy"), *bias]
    faults += first("weakness", "band-bias", "segment-bias")
    fault = next((f for f in faults if CLAIMS[f.code].step and f.model in (best, None)), None)
    fault = fragile[0] if fragile and not (broken or data) else fault
    how_far = said("total")[:1] or said("average", *_ON_RANGES)[:1]
    lead = [*(broken or said(*_VERDICTS)), *how_far, *([fault] if fault else changes or ranges)[:1]]
    return replace(
        report,
        statements=tuple(replace(own, in_summary=True) for own in stated),
        summary=tuple(own.text for own in claims),
        decision=(_action(report, fault), *dict.fromkeys(own.text for own in lead)),
        findings=tuple(replace(own, in_summary=own in claims) for own in report.findings),
    )


def _action(report: Report, fault: Finding | None) -> str:
    """What to do, in a manager's words."""
    step = words(Facts(report, fault)) if fault and (words := CLAIMS[fault.code].step) else ""
    is_moot = fault is not None and kind_of(fault) == "broken"
    ranking, best, baseline = report.ranking, report.best, report.setup.baseline
    if is_moot or ranking is None or len(ranking.order) < 2:
        return f"{step[0].upper()}{step[1:]}." if step else _without_a_fault(report)
    tied = ranking.tied_with_best
    if baseline == report.recommended:
        choice = f"Keep {named(report, [baseline])}{' for now' * bool(tied)}"
    elif tied:
        choice, step = f"Choose from {named(report, [best, *tied])} on other grounds", ""
    else:
        choice = f"Use {named(report, [best])}"
    return f"{choice}, but {step}." if step else f"{choice}."


def _without_a_fault(report: Report) -> str:
    if report.rows.scored < _FEWEST_ROWS:
        return "Test on more rows: these few can reveal only gross faults."
    if report.profiles[report.best].mae is None:
        return "Judge whether the ranges are narrow enough to use."
    return "Use the model if its average miss is acceptable."
