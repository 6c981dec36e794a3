"""The sides of a long table or of several files: models, quantile levels, samples and targets."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from offby import names, vocabulary
from offby.errors import listed
from offby.layout.draft import Draft
from offby.layout.evidence import FILE, Basis, Crossing, RowEvidence
from offby.layout.formats import Format
from offby.layout.labels import LabelKinds
from offby.layout.overlap import Overlap, twin_sides
from offby.layout.ranges import levels_of_labels

_MOST_COMMANDS = 6
_SCORED_KINDS = ("quantile", "mean", "median")  # of a forecast hub's output


def overlaps(
    rows: RowEvidence, sides: Sequence[str], bases: Sequence[Basis], given: Sequence[str] = ()
) -> dict[str, Overlap]:
    """For each side, its closest overlap on any basis, among rows that agree on `given`."""
    crossings = [
        Crossing(tuple(k for k in dict.fromkeys([*keys, *given]) if k != side), with_actual, side)
        for side in sides
        for keys, with_actual in bases
        if with_actual or set(keys) - {side}
    ]
    if not crossings:
        return dict.fromkeys(sides, Overlap())
    tallies = rows.tallies([*crossings, *[Crossing(tuple(given), False, None)] * bool(given)])
    strata = len(tallies.pop().counts) if given else 1
    found = dict.fromkeys(sides, Overlap())
    for crossing, tally in zip(crossings, tallies, strict=True):
        drawn = tally.counts.sum() / sum(rows.file_sizes)
        overlap = Overlap.of(tally, 1 + max(strata - 1, 0) * drawn)
        found[crossing.side or ""] = closest(found[crossing.side or ""], overlap)
    return found


def closest(*overlaps: Overlap) -> Overlap:
    return max(overlaps, key=lambda own: (own.bears_out_a_name, -own.dispersion, own.sides))


def labels_of(rows: RowEvidence, column: str) -> list[str]:
    census = rows.census([column])[column]
    return sorted(census.labels.to_pylist()) if census.is_complete else []


def ask_about_kinds(draft: Draft, rows: RowEvidence, tool: Format) -> None:
    """A forecast hub keeps quantiles, samples and categories in one column of values."""
    if tool.kind_column is None or not rows.has(tool.kind_column):
        return
    kinds = labels_of(rows, tool.kind_column)
    if len(kinds) > 1 or kinds[0] not in _SCORED_KINDS:
        draft.ask(
            f"{tool.kind_column!r} has {listed(kinds)}. offby scores one kind at a time, of "
            f"{', '.join(_SCORED_KINDS)}: choose it with --where {tool.kind_column}=KIND.",
            *(["--where", f"{tool.kind_column}={kind}"] for kind in kinds if kind in _SCORED_KINDS),
        )


def find_sides(
    draft: Draft, rows: RowEvidence, kinds: LabelKinds, bases: list[Basis], paired_rows: int
) -> None:
    """Columns of models or of quantile levels, and files that are models.

    Without any basis, a side must have as many rows as it is paired with by position.
    """
    tool, free = kinds.tool, [name for name in kinds.free if rows.has(name)]
    levels = [n for n in free if names.names_quantile_levels(n) or n in tool.quantile_column]
    models = [n for n in free if names.names_a_model(n) or n in tool.model_column]
    # A model that lacks a forecast lacks all its levels and repeats, which would hide the overlap.
    found = overlaps(rows, [*levels, *models], bases)
    pieces = [*levels, *draft.layout.sides]
    for given, column in product([pieces, [*pieces, *kinds.reasons]], found):
        finer = [name for name in given if name != column and rows.has(name)]
        if finer and not found[column].bears_out_a_name:
            found[column] = closest(found[column], overlaps(rows, [column], bases, finer)[column])

    def is_a_side(column: str) -> bool:
        if bases:
            return found[column].bears_out_a_name
        sizes = rows.census([column])[column].rows[:-1]
        return len(sizes) > 1 and bool((sizes == paired_rows).all())

    for column in filter(is_a_side, levels if draft.layout.quantile_column is None else ()):
        if levels_of_labels(labels_of(rows, column)):
            reason = "named like quantile levels, and each holds the same cases"
            draft.decide(reason, [column], quantile_column=column)
            break
    if not draft.layout.model_column:
        if shared := tuple(filter(is_a_side, models))[:1]:
            reason = "named like a column of models, and each holds the same cases"
            draft.decide(reason, shared, model_column=shared)
        elif lone := [n for n in models if labels_of(rows, n) == [*draft.layout.chosen.values()]]:
            draft.decide("it holds the model that is asked for", lone, model_column=(lone[0],))
        elif draft.layout.quantile_column and models and found[models[0]].sides == 1:
            draft.decide("it names the only model", models[:1], model_column=(models[0],))
        else:
            _ask_about_models_apart(draft, rows, models)
    if len(rows.files) > 1 and not rows.are_parts:
        _compare_files(draft, rows, bases, paired_rows)


def name_models(labels: list[str]) -> bool:
    """Whether several labels are mostly named like learners or their versions."""
    versions = vocabulary.VERSION - {"model"}
    named = [names.names_a_learner(label) or names.says(label, versions) for label in labels[:100]]
    return len(labels) > 1 and bool(np.mean(named) > 0.5)


def _ask_about_models_apart(draft: Draft, rows: RowEvidence, columns: list[str]) -> None:
    """Makes of car hold different rows, and are no models. Nor are the versions in a log."""
    for column in (name for name in columns if "version" not in names.words(name)):
        labels = labels_of(rows, column)
        if name_models(labels):
            draft.ask(
                f"{column!r} names the models {listed(labels)}, but they do not seem to predict "
                "the same cases. If they do, give it as --model-column, and the keys with --on. "
                "To score each on its own rows, give it as --by.",
                ["--by", column],
            )


def _compare_files(draft: Draft, rows: RowEvidence, bases: list[Basis], paired_rows: int) -> None:
    layout = draft.layout
    origins = [name for name in (layout.cutoff, layout.horizon) if name and rows.has(name)]
    overlap = overlaps(rows, [FILE], bases, [*layout.sides, *origins])[FILE]
    if layout.quantile_column and overlap.matched > 0:  # models may differ in their levels
        by_case = overlaps(rows, [FILE], bases, [*layout.model_column, *origins])[FILE]
        overlap = closest(overlap, by_case)
    if not bases:
        are_models = paired_rows in rows.file_sizes
    else:
        are_models = overlap.is_shared or (overlap.is_same and overlap.cases > 1)
    has_twins = rows.has_actual and not (are_models or origins or layout.sides or layout.series)
    has_twins = has_twins and twin_sides(rows.tallies([Crossing((), True, FILE)])[0])
    if has_twins or (bases and are_models and overlap.least_shared < 0.5):
        draft.ask(
            f"Some of the files {listed(rows.files)} hold the same rows, and others do not. Leave "
            "out any copy, and make one file per model; or add a column of models, or a cutoff "
            "column for forecasts that were made at different times."
        )
    if are_models:
        draft.decide("", [], files="models")


def ask_about_samples(draft: Draft, found: dict[str, Overlap]) -> None:
    for column, overlap in found.items():
        if names.names_a_draw(column) and overlap.bears_out_a_name:
            draft.ask(
                f"{column!r} numbers the samples of each forecast, which offby does not score. "
                "Give their median or their quantiles; or, to score each sample, add --by "
                f"{column}."
            )


def ask_about_targets(draft: Draft, rows: RowEvidence, free: list[str], keys: list[str]) -> None:
    """A column so named holds targets if its labels cross the cases, or differ in scale."""
    for column in filter(names.names_a_target, free):
        census = rows.census([column])[column]
        sizes, counts = census.sizes[:-1], census.valued[:-1]
        if not census.is_complete or len(counts) < 2 or rows.kind(column) == "number":
            continue
        scales = sizes[counts > 0] / counts[counts > 0]
        differ = rows.kind(column) == "text" and scales.max(initial=0) > 3 * scales.min(
            initial=np.inf
        )
        crossed = overlaps(rows, [column], [(tuple(keys), False)])[column].bears_out_a_name
        is_even = rows.kind(column) == "text" and np.ptp(census.rows[:-1]) == 0
        if crossed or (counts.min() > 1 and (differ or is_even)):
            labels = sorted(census.labels.to_pylist())
            draft.ask(
                f"{column!r} seems to hold several targets, {listed(labels)}, which would be "
                f"pooled. Score one at a time with --where {column}=LABEL; or, if they are one "
                f"measure, add --by {column}.",
                *(["--where", f"{column}={label}"] for label in labels[:_MOST_COMMANDS]),
            )
