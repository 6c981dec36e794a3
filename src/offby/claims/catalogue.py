"""Every claim, by its code."""

from collections.abc import Iterable
from dataclasses import replace

from offby.claims import changes, faults, overview, pipeline, ranges, verdicts
from offby.claims.definition import Claim, Facts
from offby.results import Finding, Report

CLAIMS: dict[str, Claim] = {
    claim.code: claim
    for module in (pipeline, faults, changes, ranges, verdicts, overview)
    for claim in module.CLAIMS
}


def worded(found: Iterable[Finding], report: Report) -> tuple[Finding, ...]:
    """Each with its sentence."""
    return tuple(replace(own, text=CLAIMS[own.code].sentence(Facts(report, own))) for own in found)


def kind_of(finding: Finding) -> str:
    """A stored result may hold a code of a later release."""
    return CLAIMS[finding.code].kind if finding.code in CLAIMS else "aside"
