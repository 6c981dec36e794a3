"""What a summary may say of the recommended model's misses and ranges."""

from collections.abc import Iterator
from itertools import accumulate

from offby.analyses.how_far.bias import is_material, leans, share_of_total
from offby.analyses.how_sure.ranges import fifth_of
from offby.analyses.measured.model import DiagnosedModel
from offby.analyses.which_metric.panel import is_mostly_zero
from offby.claims import overview, ranges
from offby.claims.catalogue import kind_of
from offby.results import Finding, Profile, Report

_MOST_SERIES_NAMED = 3


def overview_of(report: Report, best: DiagnosedModel) -> Iterator[Finding]:
    yield from _misses(
        report, report.profiles[best.model], is_mostly_zero(best.overall.predictions)
    )
    if best.model == report.best:  # the worst series are the leader's
        yield from _few_series(report, best)
    ranked = report.ranking.order if report.ranking else report.setup.models
    order = dict.fromkeys([best.model, *ranked])
    for place, profile in enumerate([p for m in order if (p := report.profiles[m]).ranges][:2]):
        if not any(kind_of(f) == "range" and f.model == profile.model for f in report.findings):
            statement = _ranges(profile)
            yield from [statement] * (place == 0 or bool(statement.segment))
        elif profile.model == best.model:
            yield from _source_of_wis(best, profile)
    if bare := [m.name for m in best.overall.predictions.schema.models if m.only_range]:
        yield ranges.only_ranges.found(None, {"models": bare})


def _misses(report: Report, profile: Profile, mostly_zero: bool) -> Iterator[Finding]:
    context, model, bias = report.context, profile.model, profile.bias
    if profile.mae is None or context is None:
        return
    share = profile.mae / context.mean_size if context.has_shares and context.mean_size else None
    yield overview.average.found(model, {"mae": profile.mae, "share": share})
    if profile.mae == 0:
        return
    lean = {"share_of_total": share_of_total(profile, context), "is_shown": leans(profile)}
    has_finding = any((f.code, f.model) == ("bias", model) for f in report.findings)
    yield overview.spread.found(model, {"medae": profile.medae, "nine_in_ten": profile.nine_in_ten})
    if mostly_zero and lean["share_of_total"] and not has_finding:
        yield overview.total.found(model, lean)
    elif not has_finding:
        ends = {"bias": bias.value, "low": bias.low, "high": bias.high}
        yield overview.lean.found(
            model, ends | lean | {"is_material": is_material(profile, context)}
        )


def _few_series(report: Report, best: DiagnosedModel) -> Iterator[Finding]:
    count = len(best.overall.predictions.schema.series or ())
    count = report.leaderboard[0].series if report.leaderboard else count
    worst = report.worst_series[: min(_MOST_SERIES_NAMED, count // 3)]
    for named, share in enumerate(accumulate(own.share for own in worst), 1):
        if share > overview.few_series.least:
            labels = [own.label for own in worst[:named]]
            numbers = {"series": labels, "of": count, "share": min(share, 1.0)}
            yield overview.few_series.found(best.model, numbers)
            return


def _ranges(profile: Profile) -> Finding:
    main = profile.main_range
    coverage = main.coverage
    ceiling = (coverage.low or 0) - ranges.uneven_range.least
    weak = [band for band in main.bands if main.level is None and (band.high or 1) < ceiling]
    if weak:
        band = min(weak, key=lambda band: band.value or 0)
        numbers = {"level": None, "coverage": band.value, "overall": coverage.value}
        fifth = {"fifth": fifth_of(main, band.segment)}
        return ranges.uneven_range.found(profile.model, numbers | fifth, segment=band.segment)
    figures = {"coverage": coverage.value or 0.0, "low": coverage.low, "high": coverage.high}
    verdict = {"level": main.level, "verdict": main.verdict}
    return ranges.range_verdict.found(profile.model, figures | verdict)


def _source_of_wis(best: DiagnosedModel, profile: Profile) -> Iterator[Finding]:
    if "wis" not in best.overall.measured[0] or not best.value("wis") > 0:
        return
    shares = {key: best.value(key) / best.value("wis") for key in ("wis_over", "wis_under")}
    shares["wis_spread"] = 1 - sum(shares.values())
    part, second, _ = sorted(shares, key=shares.__getitem__, reverse=True)
    verdicts = {own.verdict for own in profile.ranges}
    is_shown = "too wide" in verdicts if part == "wis_spread" else leans(profile)
    if is_shown and shares[part] > max(ranges.wis_source.least, 2 * shares[second]):
        yield ranges.wis_source.found(best.model, {"part": part, "share": min(shares[part], 1.0)})
