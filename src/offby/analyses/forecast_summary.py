"""What a summary adds for ranges, many series and horizons."""

from collections.abc import Iterator

import numpy as np

from offby import wording
from offby.analyses.case import Case
from offby.results import Finding, Profile, Range, Report
from offby.wording import percent, short

_FAULTS = ("narrow-range", "wide-range")
_MOST_OF_THE_SCORE = 0.5
_CLEAR_MAJORITY = 0.65


def disagreements(report: Report, best: Case) -> Iterator[str]:
    """Where another way to rank the models would choose another."""
    if report.ranking is None or len(report.ranking.order) < 2:
        return
    scores = best.overall.measured[0].get("wis") and best.overall.values("wis")
    if scores and not np.isnan([*scores.values()]).any():
        leader = min(scores, key=scores.__getitem__)
        if scores[leader] < scores[best.model]:
            yield f"On WIS, which judges the ranges too, {short(leader)} leads instead."
    yield from _over_series(report)
    yield from _over_horizons(report)


def _over_series(report: Report) -> Iterator[str]:
    if not (board := report.leaderboard):
        return
    own, top = next(one for one in board if one.model == report.best), board[0]
    wins = "of the {:,} series" if len(board) == 2 else "of its matches over {:,} series"
    wins = wins.format(own.series)
    if top.win_rate > own.win_rate:
        yield (
            f"Series by series, {short(top.model)} leads instead: it wins {percent(top.win_rate)} "
            f"{wins}, against {percent(own.win_rate)} for {short(own.model)}."
        )
    elif own.win_rate < _CLEAR_MAJORITY and not (report.ranking and report.ranking.tied_with_best):
        yield f"But {short(own.model)} wins only {percent(own.win_rate)} {wins}."


def _over_horizons(report: Report) -> Iterator[str]:
    table, ranking = report.estimates.table("horizon"), report.ranking
    if table is None or ranking is None or len(table.n) < 2:
        return
    values = table.figures["value"][:, :, table.metrics.index(ranking.metric)]
    badness = np.nan_to_num(report.setup.metric(ranking.metric).badness(values), nan=np.inf)
    own = badness[:, table.models.index(report.best)]
    leaders = np.where(badness.min(axis=1) < own, badness.argmin(axis=1), -1)
    if (leaders < 0).all():
        return
    rival, labels = int(np.bincount(leaders[leaders >= 0]).argmax()), table.labels["horizon"]
    edges = np.flatnonzero(np.diff(leaders == rival, prepend=False, append=False)).reshape(-1, 2)
    runs = [labels[a] if b == a + 1 else f"{labels[a]} to {labels[b - 1]}" for a, b in edges]
    count = int((leaders == rival).sum())
    where = f"horizon{'s' * (count > 1)} {wording.joined(runs)}"
    where = where if len(runs) <= 3 else f"{count:,} of the {len(labels):,} horizons"
    yield f"The ranking changes with the horizon: {short(table.models[rival])} is ahead at {where}."


def ranges(report: Report, best: Case) -> tuple[list[str], list[Finding]]:
    """Sentences on the ranges of the best model that has any, and the findings that they tell."""
    order = report.ranking.order if report.ranking else report.setup.models
    sentences, told = [], []
    for profile in [report.profiles[m] for m in order if report.profiles[m].ranges][:2]:
        faults = [f for f in report.findings if f.code in _FAULTS and f.model == profile.model][:1]
        fall = _in_the_weakest_band(profile, report)
        if fall and not any(f.segment.keys() - {"prediction"} or not f.segment for f in faults):
            sentences.append(fall)
        elif faults and not sentences:
            sentences.append(faults[0].text)
        elif not sentences:
            sentences.append(f"{_holds(profile, _main(profile), report)}.")
        else:
            continue
        told += faults
    return [*sentences, *_source_of_the_score(best)], told


def _main(profile: Profile) -> Range:
    return min(profile.ranges, key=lambda own: abs((own.level or 0.9) - 0.9))


def _holds(profile: Profile, own: Range, report: Report) -> str:
    name = wording.subject(profile.model, len(report.profiles))
    stated = "" if own.level is None else f"{percent(own.level, 3)} "
    held = percent(own.coverage.value or 0)
    return f"{name} has {stated}ranges that hold {held} of the actual values"


def _in_the_weakest_band(profile: Profile, report: Report) -> str | None:
    """A range that states no level can still be seen to hold less in one band than overall."""
    own = _main(profile)
    found = [f for f in report.findings if (f.code, f.model) == ("narrow-range", profile.model)]
    flagged = [(f.numbers["level"], f.segment) for f in found if "prediction" in f.segment]
    if flagged:
        own = next(one for one in profile.ranges if one.level == flagged[0][0])
    weak = [
        (band.value, at)
        for at, band in enumerate(own.bands)
        if (own.level, band.segment) in flagged
        or (own.level is None and (band.high or 1) < (own.coverage.low or 0) - 0.02)
    ]
    if not weak:
        return None
    value, at = min(weak)
    label = own.bands[at].segment["prediction"]
    fifth = {0: "lowest", 4: "highest"}.get(at) if len(own.bands) == 5 else None
    where = (
        f"in the {fifth} fifth of its predictions ({label})"
        if fifth
        else f"where it predicts {label}"
    )
    return f"{_holds(profile, own, report)} overall, but only {percent(value or 0)} {where}."


def _source_of_the_score(best: Case) -> Iterator[str]:
    if "wis" not in best.overall.measured[0] or not best.value("wis") > 0:
        return
    over, under = (best.value(key) / best.value("wis") for key in ("wis_over", "wis_under"))
    parts = {
        "running high": over,
        "running low": under,
        "the width of its ranges": 1 - over - under,
    }
    cause = max(parts, key=parts.__getitem__)
    most = "Most" if parts[cause] > _MOST_OF_THE_SCORE else "The largest part"
    whose = "its WIS" if len(best.overall.data) == 1 else f"the WIS of {short(best.model)}"
    yield f"{most} of {whose} ({percent(min(parts[cause], 1))}) comes from {cause}."
