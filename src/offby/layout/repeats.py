"""Rule 4, for repeats: the columns that explain why a case comes again, as a cutoff or a seed does.

A case is one thing that is predicted, and its keys tell it from the others. One that comes again
with no explanation would be counted twice, so offby asks.
"""

from typing import NamedTuple

from offby.errors import listed
from offby.layout.case_tables import CaseTables
from offby.layout.evidence import BY_ACTUAL, Duplicates, RowEvidence, by_keys, labels_of
from offby.layout.keys import are_the_same_cases
from offby.layout.overlap import overlaps
from offby.layout.sides import are_model_names


class ExplainedCases(NamedTuple):
    """The keys of a case, the columns that explain its repeats, and what they leave unexplained."""

    keys: list[str]
    repeats: list[str]
    duplicates: (
        Duplicates | None
    )  # rows that agree in all of those and in any sides; None if none do


def explain_repeats(tables: CaseTables, rows: RowEvidence, keys: list[str]) -> ExplainedCases:
    """The columns that explain why a case comes again in `rows`, and the keys that then remain.

    Each possible reason is tried in turn, and kept if it tells apart rows of the same case.
    """
    sides = tables.sides
    keys = [name for name in keys if name not in sides]
    origin = _origin_among(tables, rows, keys)
    keys = [name for name in keys if name != origin]
    reasons = _possible_reasons(tables, rows, keys, origin)
    repeats = [
        name for name in tables.available(tables.kinds.cutoffs_and_folds) if name not in keys
    ]
    if tables.pairs_rows:  # repeats must match for rows to pair, so a fold must prove needed
        repeats = [name for name in repeats if name == tables.draft.layout.cutoff]
    reasons = [name for name in reasons if name not in repeats]
    if not keys:
        repeats += filter(tables.repeats_actuals, reasons)
        return ExplainedCases(keys, repeats, duplicates=None)

    duplicates = rows.repeats([*keys, *sides, *repeats])
    for name in reasons:
        if not duplicates.rows:
            break
        remaining = rows.repeats([*keys, *sides, *repeats, name])
        need_a_reason = tables.stated_keys or tables.pairs_rows or are_the_same_cases(duplicates)
        if remaining.rows < duplicates.rows and (need_a_reason or tables.repeats_actuals(name)):
            repeats.append(name)
            duplicates = remaining
    return ExplainedCases(keys, repeats, duplicates if duplicates.rows else None)


def _origin_among(tables: CaseTables, rows: RowEvidence, keys: list[str]) -> str | None:
    """Of several dates among the keys, one that the actual value does not depend on.

    Such a date, like that of a run, is no part of the case, but a reason for it to come again.
    """
    dates = [name for name in keys if rows.has(name) and rows.kind(name) == "date"]
    if len(dates) < 2 or not rows.has_actual or tables.stated_keys:
        return None
    for date in dates:
        without_it = rows.repeats([*(key for key in keys if key != date), *tables.sides])
        if date != tables.draft.layout.time and without_it.rows and are_the_same_cases(without_it):
            return date
    return None


def _possible_reasons(
    tables: CaseTables, rows: RowEvidence, keys: list[str], origin: str | None
) -> list[str]:
    """The columns that may explain a repeat, likeliest first: those so named, and then dates."""
    reasons = [name for name in tables.available(tables.kinds.repeat_reasons) if name not in keys]
    if origin is not None:
        reasons.append(origin)
    dates = [name for name in tables.available(tables.kinds.dates) if name not in keys]
    reasons += [name for name in dates if tables.repeats_actuals(name) or not rows.has_actual]
    return list(dict.fromkeys(reasons))


def ask_about_repeating_columns(
    tables: CaseTables, rows: RowEvidence, cases: ExplainedCases, repeats_are_allowed: bool
) -> bool:
    """Ask about columns that repeat the cases for no known reason, and return whether any does.

    Even where `repeats_are_allowed`, it asks about one that is named like models or their levels.
    """
    draft, kinds = tables.draft, tables.kinds
    explained = [*cases.keys, *cases.repeats, *kinds.repeat_reasons, *kinds.dates]
    columns = [name for name in tables.available(kinds.may_repeat_cases) if name not in explained]
    bases = [BY_ACTUAL] if rows.has_actual else []
    if cases.duplicates and (are_the_same_cases(cases.duplicates) or not rows.has_actual):
        bases.append(by_keys(cases.keys))
    overlap_of = overlaps(rows, columns, bases, given=[*tables.sides, *cases.repeats])
    named = [
        name
        for name in columns
        if name in kinds.named_like_sides and overlap_of[name].bears_out_a_name
    ]
    if named:
        draft.ask(
            f"The same cases come again for each label of {listed(named)}, and would be "
            "scored as one model. If those are models, say so with --model-column "
            "(model_column= in Python), and if quantile levels, with --quantile-column. "
            "Give repeated fits of one model as --fold, and anything else as --by.",
            _as_model_columns(tables, named),
        )
        return True
    unnamed = [name for name in columns if overlap_of[name].is_shared]
    if repeats_are_allowed or not unnamed:
        return False
    draft.ask(
        f"The same cases come again for each label of {listed(unnamed)}. Give a column of "
        "models as --model-column, one of quantile levels as --quantile-column, and one "
        "of repeats as --fold or --by; or keep one label with --where.",
        _as_model_columns(tables, ["NAME"]),
    )
    return True


def _as_model_columns(tables: CaseTables, columns: list[str]) -> list[str]:
    """The flags that make some columns name the models, together with any that already do."""
    return ["--model-column", "+".join([*tables.draft.layout.model_column, *columns])]


def ask_about_copies(tables: CaseTables, keys: list[str], duplicates: Duplicates) -> None:
    """Ask about rows with the same keys and actual value, which no column tells apart."""
    advice = (
        "Give a column of models as --model-column, or one of repeats as --fold; call that of "
        "the forecasts' origins cutoff. Otherwise remove the copies"
    )
    if len(tables.rows.files) > 1:
        advice = f"If they are of different models, make one file for each. {advice}"
    elif not tables.options.sum_to:
        advice += f", or score them all with --cluster {keys[0]!r}"
    tables.draft.ask(
        f"Rows come twice with the same {listed(keys)} and actual value, as at "
        f"{' and '.join(duplicates.places)}. {advice}."
    )


def ask_about_runs_named_like_models(
    tables: CaseTables, rows: RowEvidence, repeats: list[str]
) -> None:
    """Ask about a column of repeats, such as `run`, whose labels are named like models.

    Taken for repeats, different models would be scored as one.
    """
    for name in repeats:
        if name not in tables.kinds.unassigned or rows.kind(name) != "text":
            continue
        if are_model_names(labels_of(rows, name)):
            tables.draft.ask(
                f"The labels of {name!r} are named like models. If they are, give it as "
                "--model-column. If they are repeats of one model, give it as --fold.",
                _as_model_columns(tables, [name]),
            )
