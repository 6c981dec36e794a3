"""The rules in their order: from tables and what the user has stated, to a layout."""

from contextlib import suppress
from dataclasses import replace

from offby import names
from offby.errors import UnclearColumnsError, listed
from offby.layout import splits, times
from offby.layout.cases import CaseRules
from offby.layout.columns import ColumnRules
from offby.layout.draft import Draft
from offby.layout.evidence import Evidence, Header, Headers, RowEvidence
from offby.layout.formats import Format, format_of
from offby.layout.history import history_columns
from offby.layout.labels import LabelKinds
from offby.layout.request import Request
from offby.layout.sides import labels_of
from offby.layout.totals import TotalsRules
from offby.layout.unlabelled import outlined_sums, unlabelled_sums
from offby.layout.witness import Doubts, bear_out
from offby.options import Options
from offby.results.layout import History, Layout, Split, Totals
from offby.wording import MISSING


def held_out_files(evidence: Evidence, wanted: str | None) -> Split | None:
    """The split that the files' names settle before any row is read."""
    if wanted == splits.ALL and splits.are_plainly_split(evidence.files):
        return Split(None, (*evidence.files, *evidence.actual_files))
    split = splits.split_of_files(evidence.files, evidence.actual_files, wanted)
    if split is None or not splits.lacks_held_out_files(split):
        return split
    training = (file for file in split.training if file in evidence.files)
    columns = {name for file in training for name in evidence.columns_of(file)}
    scored = {
        name for name in evidence.columns_of(split.scored[0]) if names.names_a_prediction(name)
    }
    return None if any(map(names.names_a_prediction, columns)) or not scored else split


def infer(
    evidence: Evidence, stated: Layout, request: Request, options: Options, needs_predictions: bool
) -> Layout:
    """Where the tables leave a doubt, the layout holds a question."""
    draft, headers = Draft(stated), evidence.headers(stated)
    draft.decide("as stated", stated.roles())
    tool = format_of(headers.every)
    if tool.only and headers.every.has(tool.only[0]) and tool.only[0] not in stated.where:
        column, label = headers.every.find(tool.only[0]), tool.only[1]
        draft.decide(
            f"as {tool.tool} marks a forecast", [column], where=stated.where | {column: (label,)}
        )
    times.name_forecast_keys(draft, headers.every, tool)
    _ask_about_dittos(draft, headers.every, request)
    try:
        doubts = ColumnRules(draft, request, headers, tool).propose(needs_predictions)
        if headers.history is not None:
            draft.decide("", [], history=history_columns(headers.history, draft.layout, request))
    except UnclearColumnsError as unclear:
        draft.ask(str(unclear), *unclear.commands)
    else:
        _infer_rows(draft, evidence, request, options, tool, doubts)
    return with_unused(draft.layout, headers.every)


def _infer_rows(
    draft: Draft,
    evidence: Evidence,
    request: Request,
    options: Options,
    tool: Format,
    doubts: Doubts,
) -> None:
    headers = evidence.headers(draft.layout)
    kinds = LabelKinds(draft, request, headers, tool, evidence.may_pair(draft.layout))
    rivals = doubts.actual.rivals if doubts.actual else ()
    past_labels = _history_labels(headers, draft.layout)
    evidence.read(draft.layout, request, [*kinds.all, *rivals], past_labels)

    questions = _find_totals(draft, evidence, kinds, options)
    stacks = evidence.rows(draft.layout)
    bear_out(draft, doubts, stacks)
    if not draft.layout.series:
        questions = questions or unlabelled_sums(stacks[0])
    if not (draft.layout.totals or draft.layout.hierarchy):
        questions = outlined_sums(headers.every, draft.layout) or questions
    for text in questions:
        draft.ask(text)
    times.find_time(draft, stacks, kinds.all, tool)
    _find_level(draft, stacks[-1], tool)
    splits.find_split(draft, stacks, kinds.free, kinds.flags, options.split)

    cases = CaseRules(draft, stacks, kinds, headers.every, options)
    cases.find_sides()
    cases.find_repeats(stacks[-1] if cases.pairs_rows else evidence.rows(draft.layout, True)[-1])
    _find_groups(draft, kinds, cases.pairs_rows, options)
    _ask_about_training_files(draft, evidence, options, cases.pairs_rows and not headers.apart)
    if draft.layout.history and not draft.layout.series:
        _find_history_totals(draft, draft.layout.history, evidence, past_labels)


def _ask_about_dittos(draft: Draft, header: Header, request: Request) -> None:
    summed = (term.column for term in request.sum_to if term.column)
    for column in (*draft.layout.where, *request.by_columns, *summed):
        if header.has(column) and header.writes_labels_once(column):
            draft.ask(
                f"{column!r} has each label once, with blanks below it, as a pivot table does. "
                "Fill the labels down, or pass the layout of offby inspect --format toml."
            )


def _find_totals(
    draft: Draft, evidence: Evidence, kinds: LabelKinds, options: Options
) -> list[str]:
    """Gives its questions. Totals in one column are set aside before the next is judged."""
    questions: dict[str, str] = {}
    for number in range(len(evidence.rows(draft.layout))):
        is_settled = False
        while not is_settled:
            layout, rows = draft.layout, evidence.rows(draft.layout)[number]
            labels = [name for name in kinds.all if rows.has(name)]
            dates = [name for name in labels if name in (layout.time, layout.cutoff, *kinds.dates)]
            structure = [*dates, *filter(None, [layout.series]), *kinds.reasons, *kinds.of_sides]
            rules = TotalsRules(rows, labels, dates, structure, layout.series)
            done = [totals.column for totals in (*layout.totals, layout.hierarchy) if totals]
            is_settled, doubts = True, {}
            for column, finding in rules.findings():
                is_stated = column == layout.series and options.series is not None
                if finding.question and rows.has_actual and not is_stated:
                    doubts[column] = finding.question
                if finding.totals and (column not in done or finding.totals.labels == (MISSING,)):
                    _decide_on_totals(draft, rows, finding.totals, finding.is_hierarchy)
                    doubts = (
                        {column: doubts[column]}
                        if column in doubts and finding.is_hierarchy
                        else {}
                    )
                    is_settled = False
                    break
            questions |= doubts
    return list(questions.values())


def _decide_on_totals(draft: Draft, rows: RowEvidence, totals: Totals, is_hierarchy: bool) -> None:
    layout, reason = draft.layout, "some labels mark totals, and all such rows add up"
    is_series = layout.series == totals.column and _is_dated(rows, layout, totals.labels)
    if layout.hierarchy is None and (is_series or (is_hierarchy and layout.series is None)):
        draft.decide(reason, [totals.column], series=totals.column, hierarchy=totals)
    else:
        draft.decide(reason, [totals.column], totals=(*layout.totals, totals))


def _is_dated(rows: RowEvidence, layout: Layout, labels: tuple[str, ...]) -> bool:
    """A series that adds up others is a level of a hierarchy, unless it is one row at the foot."""
    census = rows.census([layout.series or ""])[layout.series or ""]
    counts = dict(zip(census.labels.to_pylist(), census.rows, strict=False))
    is_timed = (
        layout.time is None
        or not rows.has(layout.time)
        or not rows.blanks([layout.time])[layout.time]
    )
    return is_timed or min(counts[label] for label in labels) > 1


def _find_groups(draft: Draft, kinds: LabelKinds, pairs_rows: bool, options: Options) -> None:
    """The labels that have no other role. The errors then show whether one of them matters."""
    layout = draft.layout
    has_rivals = pairs_rows or len(layout.models) > 1
    if has_rivals and not (layout.series or layout.cluster or options.independent):
        taken = {*layout.roles(), *layout.passed_over} - {*layout.case, *layout.equal}
        taken |= {*layout.identifiers, layout.time or ""}
        draft.decide("", [], groups=tuple(name for name in kinds.groups if name not in taken))


def _find_level(draft: Draft, rows: RowEvidence, tool: Format) -> None:
    if draft.layout.level is None and tool.level and rows.has(tool.level):
        with suppress(ValueError):  # unless it is one number, the bounds have no level
            (level,) = map(float, labels_of(rows, tool.level))
            if 0 < level < 1 and any(model.lower for model in draft.layout.models):
                draft.decide("it gives the level of the bounds", [tool.level], level=level)


def _ask_about_training_files(
    draft: Draft, evidence: Evidence, options: Options, are_paired: bool
) -> None:
    """A file such as longer_training.csv is a model if unmarked files hold the same rows."""
    split = splits.split_of_files(evidence.files, evidence.actual_files, options.split)
    if split and not draft.layout.file_split and not (are_paired or draft.layout.files == "models"):
        draft.ask(
            f"{listed(list(split.training))} may hold training rows, by its name. Leave it out if "
            "so, or score every file with --split all.",
            ["--split", splits.ALL],
        )


def _history_labels(headers: Headers, layout: Layout) -> list[str]:
    """Without series, those that may mark a total."""
    header = headers.history
    if header is None or layout.series:
        return []
    return [name for name in header.names if header.holds_text(name)]


def _find_history_totals(
    draft: Draft, history: History, evidence: Evidence, labels: list[str]
) -> None:
    rows = evidence.history(draft.layout)
    labels = [name for name in dict.fromkeys([*labels, history.time]) if name and rows.has(name)]
    findings = [finding for _, finding in TotalsRules(rows, labels, [], [], None).findings()]
    totals = tuple(finding.totals for finding in findings if finding.totals)[:1]
    draft.decide("", [], history=replace(history, totals=totals))
    questions = [] if totals else [finding.question for finding in findings if finding.question]
    for text in questions or unlabelled_sums(evidence.history(draft.layout)):
        draft.ask(text)


def with_unused(layout: Layout, header: Header) -> Layout:
    """With every column that has no role listed, and the reasons in the tables' order."""
    roles = layout.roles()
    passed = tuple(name for name in layout.passed_over if name not in roles)
    unused = tuple(name for name in header.names if name not in roles and name not in passed)
    reasons = {name: layout.reasons.get(name, "") for name in (*header.names, *roles)}
    reasons |= {name: "" for name in unused if "level" not in reasons[name]}
    return replace(layout, passed_over=passed, unused=unused, reasons=reasons)
