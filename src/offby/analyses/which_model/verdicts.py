"""What the comparisons over all rows allow a summary to say of the models."""

from collections.abc import Iterator
from typing import Any

from offby.analyses.measured.overall import Overall
from offby.analyses.which_metric.panel import is_mostly_zero
from offby.analyses.which_model.verdict_basis import cutoffs_in
from offby.claims import verdicts
from offby.results import Comparison, Finding, Ranking, Report


def verdicts_of(report: Report, overall: Overall) -> Iterator[Finding]:
    ranking = report.ranking
    if ranking is None or len(ranking.order) < 2:
        return
    compared = {c.model: c for c in report.comparisons if c.metric == ranking.metric}
    yield from _verdict(ranking, compared, report.setup.baseline)
    cutoffs, refits = cutoffs_in(overall), overall.predictions.schema.refits
    has_several_fits = cutoffs > 1 or (refits and len(refits.key) > 1)
    if not has_several_fits and any(c.verdict in ("better", "worse") for c in compared.values()):
        yield verdicts.scope.found(None, {"cutoffs": cutoffs})
    first = report.setup.metrics[0].key
    if first != ranking.metric or (first == "rmse" and is_mostly_zero(overall.predictions)):
        undefined = None if first == ranking.metric else first
        yield verdicts.stand_in.found(None, {"metric": ranking.metric, "undefined": undefined})
    yield from _disagreements(report, ranking)


def _verdict(
    ranking: Ranking, compared: dict[str, Comparison], baseline: str | None
) -> Iterator[Finding]:
    best, tied = ranking.order[0], [*ranking.tied_with_best]
    if baseline in ranking.order and baseline != best:
        closest = compared[best]
        if closest.verdict == "better":
            others = {"tied": [model for model in tied if model != baseline]}
            yield verdicts.beats_baseline.found(best, _gap(closest, best) | others)
            return
        tied = [baseline]
    else:
        closest = compared.get((tied or ranking.order[1:])[0]) or compared[best]
        if not tied and closest.verdict == "worse":
            yield verdicts.winner.found(best, _gap(closest, best) | {"models": len(ranking.order)})
            return
    if closest.verdict == "equivalent":
        yield verdicts.equivalent.found(best, _gap(closest, best))
        return
    tied = tied or [closest.model]
    beaten = [m for m in ranking.order[1:] if m not in (*tied, *ranking.tied_with_best)]
    numbers = {"metric": ranking.metric, "tied": tied, "beaten": beaten}
    yield verdicts.no_winner.found(best, numbers | {"is_tested": closest.p_value is not None})
    if closest.low is not None and closest.high is not None and closest.low < 0 < closest.high:
        names = ("metric", "low", "high", "relative_low", "relative_high")
        ends = {name: getattr(closest, name) for name in names}
        yield verdicts.open_gap.found(closest.model, ends | {"rival": closest.baseline})


def _gap(comparison: Comparison, best: str) -> dict[str, Any]:
    return {
        "metric": comparison.metric,
        "rival": comparison.baseline if comparison.model == best else comparison.model,
        "difference": comparison.difference,
        "relative_difference": comparison.relative_difference,
    }


def _disagreements(report: Report, ranking: Ranking) -> Iterator[Finding]:
    """Where another way to rank the models would choose another."""
    best, on_wis = report.best, [c for c in report.comparisons if c.metric == "wis"]
    rivals = [c.model for c in on_wis if (c.baseline, c.verdict) == (best, "better")]
    rivals += [c.baseline for c in on_wis if (c.model, c.verdict) == (best, "worse")]
    if rivals:
        leader = min(rivals, key=lambda model: report.estimate("wis", model).value or 0)
        yield verdicts.wis_disagrees.found(leader, {})
    if report.leaderboard:
        top = report.leaderboard[0]
        own = next(standing for standing in report.leaderboard if standing.model == best)
        if top.win_rate > own.win_rate and top.model not in ranking.tied_with_best:
            numbers = {"series": own.series, "win_rate": top.win_rate, "rival": best}
            numbers |= {"rival_win_rate": own.win_rate}
            yield verdicts.series_disagree.found(top.model, numbers)
