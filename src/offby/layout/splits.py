"""Rule 5, for splits: a column is named like one, and all of its labels are splits."""

import re
from dataclasses import replace
from pathlib import PurePath

from offby import names
from offby.errors import Names, OffbyError, listed, unknown_name
from offby.layout.draft import Draft
from offby.layout.evidence import RowEvidence
from offby.results.layout import Layout, Split
from offby.wording import MISSING

TRAINING, VALIDATION, TEST = "training", "validation", "test"
ALL = "all"
_YES, _NO = ("1", "true", "yes", "y"), ("0", "false", "no", "n")
_FLAG_WORDS = {"is", "in", "flag", "used", "for", "mask"}
# Labels of training and of held-out rows, but only beside each other.
_PAIRS: tuple[tuple[str, str], ...] = (
    ("fitted", "forecast"),
    ("calibration", "validation"),
    ("analysis", "assessment"),
)
_PAIRS += (
    ("fit", "predict"),
    *((past, "forecast") for past in ("history", "historical", "actual")),
)
_MOST_LABELS = 200

Meanings = dict[str, str | None]  # each label's split


def may_mark_a_split(name: str) -> bool:
    return names.names_a_split(name) or names_a_flag(name)


def names_a_flag(name: str) -> bool:
    return _flagged(name) is not None


def are_yes_and_no(labels: list[str]) -> bool:
    return all(label.lower() in (*_YES, *_NO, MISSING) for label in labels)


def find_split(
    draft: Draft, stacks: list[RowEvidence], labels: list[str], flags: list[str], wanted: str | None
) -> None:
    """`labels` have no other role, and `flags` hold yes and no. `wanted` is the user's choice."""
    if wanted == ALL:
        return
    splits: list[Split] = []
    unsure: list[Split] = []  # which only the user's choice speaks for
    known: list[str] = []
    labels = [name for name in labels if wanted or name not in draft.layout.where]
    for column, texts in _labels_by_column(stacks, labels).items():
        meanings, doubt = _meanings(column, texts), None
        is_a_split = _is_a_split(column, meanings)
        if wanted is None and _is_a_flag(column, texts):
            siblings, is_one_hot = _one_hot_siblings(column, flags, stacks)
            is_in_doubt = bool(siblings) if is_a_split else not is_one_hot
            doubt = _question(column, meanings) if is_in_doubt and len(texts) > 1 else None
        elif wanted is None and not is_a_split and _may_mark_training(column, meanings):
            doubt = _question(column, meanings)
        if not (is_a_split or doubt or (wanted and _may_be_one(column, meanings, wanted))):
            continue
        known += texts
        if doubt:
            draft.ask(*doubt)
        elif split := _chosen(column, meanings, wanted):
            (splits if is_a_split else unsure).append(split)
        elif wanted is None and set(meanings.values()) == {TRAINING}:
            splits.append(Split(column, tuple(texts)))
    splits = splits or unsure
    if len(splits) > 1 and any(split.training or split.other for split in splits[1:]):
        columns = listed([split.column or "" for split in splits])
        draft.ask(
            f"{columns} each mark training and held-out rows. Say which rows to score with "
            "--where COLUMN=LABEL, and add --split all."
        )
    if splits:
        reason = "named like a split, and its labels are splits"
        draft.decide(reason, [splits[0].column], split=splits[0])
    elif wanted and draft.layout.file_split is None:
        raise _no_such_split(wanted, known)


def _labels_by_column(stacks: list[RowEvidence], columns: list[str]) -> dict[str, list[str]]:
    labels: dict[str, dict[str, None]] = {}
    for rows in stacks:
        held = [
            n for n in columns if rows.has(n) and (may_mark_a_split(n) or rows.kind(n) == "text")
        ]
        for column, census in rows.census(held).items():
            if census.is_complete and len(census.labels) <= _MOST_LABELS:
                labels.setdefault(column, {}).update(dict.fromkeys(census.labels.to_pylist()))
    return {column: sorted(texts) for column, texts in labels.items()}


def _flagged(column: str) -> str | None:
    """The split that a yes stands for. `is_valid` and `test_2` are about other things."""
    words = [word for word in names.words(column) if word not in _FLAG_WORDS]
    whole = names.split_of(" ".join(word for word in names.words(column) if word != "is"))
    marked = None if any(map(str.isdigit, column)) else whole or names.split_of(" ".join(words))
    if words == ["forecast"] and names.says(column, frozenset(["is"])):
        return TEST
    return marked if marked != VALIDATION or words in (["val"], ["validation"]) else None


def _is_a_flag(column: str, labels: list[str]) -> bool:
    return names_a_flag(column) and are_yes_and_no(labels)


def _meanings(column: str, labels: list[str]) -> Meanings:
    if not _is_a_flag(column, labels):
        words = {label.lower() for label in labels} - {MISSING}
        pair = next(
            (dict(zip(p, (TRAINING, TEST), strict=True)) for p in _PAIRS if {*p} == words), {}
        )
        return {label: pair.get(label.lower()) or names.split_of(label) for label in labels}
    marked = _flagged(column)
    kinds = dict.fromkeys(_YES, marked) | dict.fromkeys(
        _NO, TEST if marked == TRAINING else TRAINING
    )
    return {label: kinds.get(label.lower()) for label in labels}


def _kinds(meanings: Meanings) -> list[str | None]:
    return [kind for label, kind in meanings.items() if label != MISSING]


def _may_be_future(texts: list[str]) -> bool:
    """Rows that are marked as forecasts may be held out, or may have no actual value yet."""
    return any("forecast" in names.words(text) for text in texts)


def _is_a_split(column: str, meanings: Meanings) -> bool:
    kinds = _kinds(meanings)
    if None in kinds or not kinds:
        return False
    if _is_a_flag(column, list(meanings)):
        return not _FLAG_WORDS.isdisjoint(names.words(column)) and not _may_be_future([column])
    if _may_be_future(list(meanings)) and "fitted" not in map(str.lower, meanings):
        return False
    is_whole = (TRAINING in kinds and len(set(kinds)) > 1) or kinds == [TEST]
    return names.names_a_split(column) or (names.may_name_a_split(column) and is_whole)


def _may_be_one(column: str, meanings: Meanings, wanted: str) -> bool:
    """Where the user asks for a split, that is one witness."""
    has_the_label = names.may_name_a_split(column) and Names("split", meanings).get(wanted)
    return bool(has_the_label) or names.names_a_split(column) or any(meanings.values())


def _may_mark_training(column: str, meanings: Meanings) -> bool:
    """Among other labels, train may be a way to travel, and test and dev may be servers."""
    kinds = _kinds(meanings)
    if len(kinds) < 2:
        return False
    if TRAINING not in kinds:
        is_named = names.names_a_split(column) and "split" in names.words(column)
        are_folds = len(kinds) > 2 and all(re.search(r"\d", label) for label in meanings)
        return is_named and not are_folds and (len(kinds) <= 3 or any(kinds))
    if names.names_a_split(column):
        return "split" in names.words(column) or kinds.count(None) < 2 or TEST in kinds
    return set(kinds) != {TRAINING} and kinds.count(None) <= (TEST in kinds)


def _question(column: str, meanings: Meanings) -> tuple[str, list[str], list[str]]:
    held_out = [label for label, kind in meanings.items() if kind == TEST] or ["LABEL"]
    text = (
        f"{column!r} may mark training rows, as it has {listed(list(meanings))}. Say which label "
        "to score with --split LABEL, or score every row with --split all."
    )
    return text, ["--split", held_out[0]], ["--split", ALL]


def _one_hot_siblings(
    column: str, flags: list[str], stacks: list[RowEvidence]
) -> tuple[list[str], bool]:
    """The flags that never say yes when this one does, and whether one of all these always does."""
    rows = next(rows for rows in stacks if rows.has(column))

    def yeses(columns: list[str]) -> list[list[bool]]:
        return [[label.lower() in _YES for label in own] for own in rows.combinations(columns)]

    def is_a_sibling(name: str) -> bool:
        pairs = yeses([column, name])
        return [False, True] in pairs and [True, True] not in pairs

    others = [n for n in flags if rows.has(n) and not any(map(names.split_of, names.words(n)))]
    siblings = list(filter(is_a_sibling, others))
    return siblings, bool(siblings) and all(map(any, yeses([column, *siblings])))


def _chosen(column: str | None, meanings: Meanings, wanted: str | None) -> Split | None:
    """Test rows before validation rows. None where these labels offer nothing to choose."""
    if wanted is None:
        kinds = [kind for kind in (TEST, VALIDATION) if kind in meanings.values()]
        scored = [label for label, kind in meanings.items() if kinds and kind == kinds[0]]
        if TRAINING not in meanings.values() and len(kinds) < 2:
            scored = scored and list(meanings)
        elif not kinds and MISSING in meanings:
            scored = [MISSING]
    elif (label := Names("split", meanings).get(wanted)) is not None:
        scored = [label]
    else:
        scored = [
            label for label, kind in meanings.items() if kind and kind == names.split_of(wanted)
        ]
    others = [label for label in meanings if label not in scored]
    training = [label for label in others if meanings[label] == TRAINING]
    rest = (label for label in others if label not in training)
    return Split(column, tuple(scored), tuple(training), tuple(rest)) if scored else None


def _no_such_split(wanted: str, known: list[str]) -> OffbyError:
    if known:
        return unknown_name("split", wanted, known)
    return OffbyError(f"No column or file name marks rows as {wanted!r}. Leave split out.")


def with_choice(layout: Layout, wanted: str | None) -> Layout:
    """A stated layout, with the rows that `split` asks for in place of its own choice."""
    if wanted is None:
        return layout
    if wanted == ALL:
        unused = (*layout.unused, *filter(None, [layout.split_column]))
        return replace(layout, split=None, file_split=None, unused=unused)
    known: list[str] = []
    for field in ("split", "file_split"):
        if split := getattr(layout, field):
            labels = [*split.scored, *split.training, *split.other]
            meanings = _meanings(split.column, labels) if split.column else _marks(labels)
            meanings |= dict.fromkeys(split.training, TRAINING)
            if chosen := _chosen(split.column, meanings, wanted):
                return replace(layout, **{field: chosen})  # type: ignore[arg-type]
            known += labels
    raise _no_such_split(wanted, known)


def split_of_files(files: list[str], actual_files: list[str], wanted: str | None) -> Split | None:
    """As their names or their folders' names mark them. A file with no mark is scored."""
    marks = _marks(files)
    held_out = next((kind for kind in (TEST, VALIDATION) if kind in marks.values()), None)
    scored = names.split_of(wanted) if wanted else held_out
    if len(set(marks.values())) < 2 or scored not in marks.values() or (wanted and not scored):
        return None
    if len(set((actual_marks := _marks(actual_files)).values())) > 1:
        marks |= actual_marks
    others = [file for file, mark in marks.items() if mark not in (None, scored)]
    if not others:
        return None
    return Split(
        None,
        tuple(file for file in marks if file not in others),
        tuple(file for file in others if marks[file] == TRAINING),
        tuple(file for file in others if marks[file] != TRAINING),
    )


def are_plainly_split(files: list[str]) -> bool:
    """Whether their names mark both training and held-out files."""
    marks = set(_marks(files).values()) - {None}
    return TRAINING in marks and len(marks) > 1


def lacks_held_out_files(split: Split) -> bool:
    """Beside files with no mark, train.csv may be about trains, or a model's name."""
    return not any(_marks([*split.scored, *split.training])[file] for file in split.scored)


def _marks(files: list[str]) -> Meanings:
    def mark(name: str) -> str | None:
        return next(filter(None, map(names.split_of, reversed(names.words(name)))), None)

    by_name = {file: mark(PurePath(file).name) for file in files}
    by_folder = {file: mark(PurePath(file).parent.name) for file in files}
    return by_name if len(set(by_name.values())) > 1 else by_folder
