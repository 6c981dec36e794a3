"""Run every check on every model, and rank what they find."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from offby.analyses.bands import find_band_faults
from offby.analyses.bias import find_bias
from offby.analyses.case import Case
from offby.analyses.outliers import find_outliers
from offby.analyses.pipeline import find_breakage
from offby.analyses.segments import find_segment_faults
from offby.analyses.zeros import find_zeros
from offby.groups import Key
from offby.inference.units import Units
from offby.metrics.definition import Metric
from offby.results import Finding, Ranking

_LEANS = ("bias", "band-bias", "segment-bias")


def diagnose(
    cases: list[Case],
    metrics: Sequence[Metric],
    ranking: Ranking | None,
    groupings: list[Key],
    explore: bool,
    place: Callable[[int], str],
) -> tuple[Finding, ...]:
    findings, sound = [], []
    for case in cases:
        if broken := find_breakage(case):
            findings.append(broken)
            if broken.code != "copied-actuals" or case.profile.mae == 0:
                continue
        sound.append(case)
        findings += find_zeros(case, case.place, in_actuals=False)
        findings += find_bias(case, [other.profile for other in cases])
        findings += find_band_faults(case)
        findings += find_segment_faults(case, groupings, pairs=explore)
    if sound:
        findings += find_zeros(min(sound, key=lambda c: c.profile.mae), place, in_actuals=True)
    findings += find_outliers(sound, cases, metrics, ranking)
    if metrics[0].asymmetric:
        findings = [finding for finding in findings if finding.code not in _LEANS]
    findings += _serial_dependence(cases[0].units, len(cases[0].data))
    # The lower a model ranks, the less likely it is to be chosen and the less its faults matter.
    places = {model: place for place, model in enumerate(ranking.order if ranking else (), 1)}
    weighed = [
        finding
        if finding.model is None or finding.code == "fragile-ranking"
        else replace(finding, importance=finding.importance / places.get(finding.model, 1))
        for finding in findings
    ]
    return tuple(sorted(weighed, key=lambda finding: -finding.importance))


def _serial_dependence(units: Units, rows: int) -> list[Finding]:
    resampling = units.resampling
    if resampling.structure != "rows" or not resampling.dependent:
        return []
    text = (
        f"Neighbouring rows have related errors, so the intervals resample {resampling.units} "
        "long blocks; name --time or --cluster, or --independent if the rows are only sorted."
    )
    numbers = {"blocks": resampling.units, "rows_per_block": round(rows / resampling.units)}
    return [Finding("serial-dependence", None, text, 0.01, numbers)]
