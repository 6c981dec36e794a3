"""Whether a stated layout fits the tables. Where it does not, it is refused with the difference."""

import math
from dataclasses import replace

from offby import names
from offby.errors import OffbyError, listed
from offby.layout.evidence import Evidence, Header, Headers, RowEvidence
from offby.layout.hierarchy import parents_among
from offby.layout.marks import Strength, marks_among
from offby.layout.request import Request
from offby.layout.shares import Share
from offby.layout.sides import overlaps
from offby.layout.splits import ALL, are_plainly_split, may_mark_a_split
from offby.layout.totals import TotalsRules
from offby.layout.unlabelled import sure_sum_rows
from offby.results.layout import Forecast, Layout, Split, Totals
from offby.wording import MISSING

_AGAIN = "Correct the layout, or print a new one with offby inspect --format toml."
_STATE_SUMS = "List such labels under [[totals]], or set sums_are_data = true"
_LEAST_SHARE = 0.1


def _misfit(difference: str) -> OffbyError:
    return OffbyError(f"The layout does not fit the data: {difference}. {_AGAIN}")


def refuse_unusable(layout: Layout, needs_predictions: bool) -> None:
    """Whatever the tables hold."""
    if layout.questions:
        raise OffbyError(
            "The layout holds an open question. Settle it, and delete it from the layout: "
            + layout.questions[0].text
        )
    models = [model.name for model in layout.models]
    splits = [split for split in (layout.split, layout.file_split) if split]
    hierarchy = layout.hierarchy
    rules = {
        "it names no actual": not layout.actual,
        "it names no models": needs_predictions and not models,
        "two of its models have one name": len(set(models)) < len(models),
        "its level must be from 0.01 to 0.999": not 0.01 <= (layout.level or 0.5) <= 0.999,
        "its split needs a column": bool(layout.split and layout.split.column is None),
        "a split lists a label twice, or scores none": not all(map(_is_sound, splits)),
        "its hierarchy must be in its series": bool(
            hierarchy and hierarchy.column != layout.series
        ),
        "where needs a label for each column": not all(layout.where.values()),
        "its decimal must be '.' or ','": layout.decimal not in (None, ".", ","),
    }
    rules |= {
        f"the model {model.name!r} needs columns, both of lower and upper or neither, and "
        "quantile levels between 0 and 1": not _is_whole(model)
        for model in layout.models
    }
    for problem in (problem for problem, is_broken in rules.items() if is_broken):
        raise OffbyError(f"The layout cannot be used: {problem}. See docs/layouts.md.")


def _is_sound(split: Split) -> bool:
    labels = [*split.scored, *split.training, *split.other]
    return bool(split.scored) and len(set(labels)) == len(labels)


def _is_whole(model: Forecast) -> bool:
    def level(text: str) -> float:
        try:
            return float(text)
        except ValueError:
            return math.nan

    are_levels = all(0 < level(text) < 1 for text in model.quantiles)
    return are_levels and bool(model.columns) and bool(model.lower) == bool(model.upper)


def refuse_other_columns(
    layout: Layout, stated: Layout, request: Request, headers: Headers
) -> None:
    """`stated` is the layout as it was given, before keywords overrode its fields."""
    header = headers.every
    used = [name for name in layout.roles() if name not in request.arrays]
    if lacking := [name for name in used if not header.has(name)]:
        raise _misfit(f"it names {listed(lacking)}, and the columns are {listed(header.names)}")
    known = {*used, *stated.roles(), *stated.unused, *stated.passed_over, *request.named}
    known = {header.find(name) for name in known if header.has(name) and header.holders(name)}
    if new := [name for name in header.names if name not in known and _may_matter(name)]:
        raise _misfit(
            f"it does not name {listed(new)}, which may be part of a forecast or tell rows apart. "
            "List such a column as unused, or give it a role"
        )
    if headers.history is not None and layout.history is None:
        raise _misfit("it does not name the columns of the history")


def _may_matter(name: str) -> bool:
    tests = [names.names_a_prediction, names.names_a_model, names.names_quantile_levels]
    tests += [names.names_a_draw, names.names_a_repeat, may_mark_a_split]
    return names.parse(name).piece is not None or any(test(name) for test in tests)


def refuse_other_files(layout: Layout, files: list[str], wanted: str | None) -> None:
    if layout.file_split is None and wanted != ALL and are_plainly_split(files):
        raise _misfit(f"it has no file_split, and {listed(files)} include training files")
    if split := layout.file_split:
        known = {*split.scored, *split.training, *split.other}
        if new := [file for file in files if file not in known]:
            raise _misfit(f"its file_split does not list {listed(new)}")
        if set(files).isdisjoint(split.scored):
            raise _misfit(
                f"it scores {listed(list(split.scored))}, and the files are {listed(files)}"
            )


def watched_columns(layout: Layout, request: Request, header: Header) -> list[str]:
    """The unused columns that are named like models. One more label there is one more model."""
    unused = (name for name in layout.unused if header.has(name) and name not in request.named)
    return [header.find(name) for name in unused if names.names_a_model(name)]


def refuse_new_models(layout: Layout, evidence: Evidence, columns: list[str]) -> None:
    """With keys, the check on repeated cases finds them."""
    rows = evidence.rows(layout)[-1]
    held = [name for name in columns if rows.has(name) and rows.has_actual and not layout.case]
    given = [name for name in (*layout.sides, *layout.repeats) if rows.has(name)]
    for column, overlap in overlaps(rows, held, [((), True)], given).items():
        if overlap.bears_out_a_name:
            raise _misfit(
                f"the same cases come again for each label of {column!r}. Give it as the "
                "model_column, or list it among the repeats"
            )


def refuse_new_sums(layout: Layout, request: Request, evidence: Evidence) -> None:
    """Rows that add up others, as far as the labels in use show."""
    if layout.sums_are_data:
        return
    rows = evidence.rows(layout)[0]
    keys = [name for name in layout.case if name not in layout.identifiers]
    dates = [name for name in (layout.time, layout.cutoff) if name and rows.has(name)]
    named = [*dates, layout.series, *layout.sides, *layout.repeats]
    structure = [name for name in dict.fromkeys(named) if name and rows.has(name)]
    labels = [n for n in dict.fromkeys([*structure, *keys, *request.by_columns]) if rows.has(n)]
    labels = labels if any(rows.kind(name) == "text" for name in labels) else []
    for column, finding in TotalsRules(rows, labels, dates, structure, layout.series).findings():
        if finding.totals:
            raise _misfit(
                f"the rows where {column!r} is {listed(list(finding.totals.labels))} add up the "
                f"others. {_STATE_SUMS}"
            )


def refuse_a_sum_row(layout: Layout, evidence: Evidence, largest_share: float) -> None:
    """By its values alone. Such a row is a large share of its file, which spares most a pass."""
    if layout.sums_are_data or layout.series:
        return
    rows = evidence.rows(layout)[0]
    for row in sure_sum_rows(rows) if largest_share * len(rows.files) > _LEAST_SHARE else ():
        raise _misfit(f"the row at {row.place} is the sum of the others. {_STATE_SUMS}")


def refuse_other_labels(layout: Layout, evidence: Evidence) -> None:
    """A label of the split, or one like a total's, that the layout does not list."""
    if not (layout.split or layout.totals or layout.hierarchy):
        return
    for totals in layout.totals:
        _refuse_plain_blanks(totals, evidence.rows(replace(layout, totals=()))[0], layout.totals)
    for rows in evidence.rows(layout):
        if (split := layout.split) and rows.has(column := split.column or ""):
            known = {*split.scored, *split.training, *split.other}
            census = rows.census([column])[column]
            new = [label for label in census.labels.to_pylist() if label not in known]
            if new or not census.is_complete:
                raise _misfit(f"its split does not list {listed(new)} of {column!r}")
        for totals in filter(None, [*layout.totals, layout.hierarchy]):
            if new := _new_totals(rows, totals, totals is layout.hierarchy):
                raise _misfit(
                    f"{totals.column!r} has {listed(new)}, which may mark totals. List each among "
                    "the labels of the totals, or as data"
                )


def _refuse_plain_blanks(totals: Totals, rows: RowEvidence, every: tuple[Totals, ...]) -> None:
    """A blank marked a total when the layout was saved, but may be a gap in a later file."""
    if MISSING not in totals.labels or not rows.has(totals.column):
        return
    census = rows.census([totals.column])[totals.column]
    share = Share.of(census, [MISSING], list(totals.labels))
    if share.size_ratio and not share.may_be_margins and len(every) == 1:
        place = rows.place_of(totals.column, MISSING)
        raise _misfit(f"it takes a blank {totals.column!r} for a total, but {place} is like none")


def _new_totals(rows: RowEvidence, totals: Totals, is_hierarchy: bool) -> list[str]:
    if not rows.has(totals.column) or not rows.has_actual:
        return []
    labels = rows.census([totals.column])[totals.column].labels
    marks = [mark for mark in marks_among(labels, []) if mark.strength <= Strength.LIKELY]
    new = [mark.label for mark in marks if "/" not in mark.label or not is_hierarchy]
    new += parents_among(labels) if is_hierarchy else []
    return [label for label in dict.fromkeys(new) if label not in totals.data]
