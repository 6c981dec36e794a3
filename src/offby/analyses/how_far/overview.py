"""What a summary may say of the recommended model's errors and ranges."""

from collections.abc import Iterator
from dataclasses import asdict
from itertools import accumulate

from offby.analyses.how_far.bias import is_material, leans, share_of_total
from offby.analyses.how_sure.range_faults import outer_fifth
from offby.analyses.measured.model import DiagnosedModel
from offby.analyses.which_metric.panel import is_mostly_zero
from offby.claims import overview, ranges, spread
from offby.claims.catalogue import kind_of
from offby.results import Finding, Profile, Report

_MOST_SERIES_NAMED = 3
_MOST_MODELS_WITH_RANGES = 2  # whose ranges the summary speaks of


def overview_of(report: Report, recommended: DiagnosedModel) -> Iterator[Finding]:
    """The statements of how far off the recommended model is, and of whether ranges hold."""
    predictions = recommended.overall.predictions
    profile = report.profiles[recommended.name]
    is_median = predictions.schema.models[recommended.index].has_median_as_point
    yield from _size_and_direction(report, profile, is_mostly_zero(predictions), is_median)
    if recommended.name == report.best:  # the worst series are the leader's
        yield from _few_series(report, recommended)
    yield from _range_statements(report, recommended)
    yield from _spread_statements(profile, of_samples="draws" in recommended.rows.extras)
    if without_points := [model.name for model in predictions.schema.models if model.only_range]:
        yield ranges.only_ranges.finding(None, {"models": without_points})


def _size_and_direction(
    report: Report, profile: Profile, mostly_zero: bool, is_median: bool
) -> Iterator[Finding]:
    """The statements of a model's average error, its spread and, unless a finding does, its bias.

    Where most actual values are 0, the bias is given as a share of the total, which matters more.
    Medians of such values do not add up to their total, so nothing is said of theirs.
    """
    context, model, bias = report.context, profile.model, profile.bias
    if profile.mae is None or context is None:
        return
    share = profile.mae / context.mean_size if context.has_shares and context.mean_size else None
    yield overview.average.finding(model, {"mae": profile.mae, "share": share})
    if profile.mae == 0:
        return
    yield overview.spread.finding(
        model, {"medae": profile.medae, "nine_in_ten": profile.nine_in_ten}
    )
    if any((finding.code, finding.model) == ("bias", model) for finding in report.findings):
        return
    if mostly_zero and is_median:
        return
    lean = {"share_of_total": share_of_total(profile, context), "is_shown": leans(profile)}
    if mostly_zero and lean["share_of_total"]:
        yield overview.total.finding(model, lean)
    else:
        interval = {"bias": bias.value, "low": bias.low, "high": bias.high}
        numbers = interval | lean | {"is_material": is_material(profile, context)}
        yield overview.lean.finding(model, numbers)


def _few_series(report: Report, model: DiagnosedModel) -> Iterator[Finding]:
    """The statement that a few series, and at most a third of all, hold most of the error."""
    if report.leaderboard:
        series_count = report.leaderboard[0].series
    else:
        series_count = len(model.overall.predictions.schema.series or ())
    worst = report.worst_series[: min(_MOST_SERIES_NAMED, series_count // 3)]
    for named_count, share in enumerate(accumulate(series.share for series in worst), 1):
        if share > overview.few_series.threshold:
            labels = [series.label for series in worst[:named_count]]
            numbers = {"series": labels, "of": series_count, "share": min(share, 1.0)}
            yield overview.few_series.finding(model.name, numbers)
            return


def _range_statements(report: Report, recommended: DiagnosedModel) -> Iterator[Finding]:
    """The statements about the ranges of the first models that have some, the recommended first.

    Where a finding already faults a model's ranges, its coverage is not stated again.
    """
    ranked = report.ranking.order if report.ranking else report.setup.models
    profiles = [report.profiles[model] for model in dict.fromkeys([recommended.name, *ranked])]
    with_ranges = [profile for profile in profiles if profile.ranges]
    faulted = {finding.model for finding in report.findings if kind_of(finding) == "range"}
    for rank, profile in enumerate(with_ranges[:_MOST_MODELS_WITH_RANGES]):
        if profile.model not in faulted:
            statement = _coverage_statement(profile)
            if rank == 0 or statement.segment:  # of a later model, only a weak band is news
                yield statement
        elif profile.model == recommended.name:
            yield from _source_of_wis(recommended, profile)


def _coverage_statement(profile: Profile) -> Finding:
    """The statement of how often a model's main range holds the actual value.

    A range that states no level cannot be called too narrow. The statement then names any band
    of the prediction where it holds far less often than overall.
    """
    main = profile.main_range
    coverage = main.coverage
    ceiling = (coverage.low or 0) - ranges.uneven_range.threshold
    weak_bands = [band for band in main.bands if (band.high or 1) < ceiling]
    if main.level is None and weak_bands:
        weakest = min(weak_bands, key=lambda band: band.value or 0)
        of_band = {
            "level": None,
            "coverage": weakest.value,
            "overall": coverage.value,
            "fifth": outer_fifth(main, weakest.segment),
        }
        return ranges.uneven_range.finding(profile.model, of_band, segment=weakest.segment)
    numbers = {
        "coverage": coverage.value or 0.0,
        "low": coverage.low,
        "high": coverage.high,
        "level": main.level,
        "verdict": main.verdict,
    }
    return ranges.range_verdict.finding(profile.model, numbers)


def _spread_statements(profile: Profile, of_samples: bool) -> Iterator[Finding]:
    """The statements of whether a distribution's spread is right, overall and from row to row."""
    uncertainty = profile.uncertainty
    if uncertainty is None or uncertainty.factor.value is None:
        return
    numbers = asdict(uncertainty.factor) | {
        "verdict": uncertainty.verdict,
        "of_samples": of_samples,
    }
    yield spread.spread_factor.finding(profile.model, numbers)
    if uncertainty.rank_correlation.low is not None:
        yield spread.spread_tracks_error.finding(
            profile.model, asdict(uncertainty.rank_correlation)
        )


def _source_of_wis(model: DiagnosedModel, profile: Profile) -> Iterator[Finding]:
    """The statement that one part dominates the weighted interval score, which says what to mend.

    The parts are running high, running low and width. A test must also show that same fault.
    """
    if "wis_over" not in model.overall.measured[0] or not model.value("wis") > 0:
        return
    shares = {key: model.value(key) / model.value("wis") for key in ("wis_over", "wis_under")}
    shares["wis_spread"] = 1 - sum(shares.values())
    largest, second, _ = sorted(shares, key=lambda part: shares[part], reverse=True)
    if largest == "wis_spread":
        is_shown = any(model_range.verdict == "too wide" for model_range in profile.ranges)
    else:
        is_shown = leans(profile)
    if is_shown and shares[largest] > max(ranges.wis_source.threshold, 2 * shares[second]):
        numbers = {"part": largest, "share": min(shares[largest], 1.0)}
        yield ranges.wis_source.finding(model.name, numbers)
