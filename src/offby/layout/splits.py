"""Rule 5, for splits: a column is named like one, and all of its labels are splits.

A split marks training and held-out rows, of which only the held-out ones are scored. `wanted` is
always the user's own choice of split, if there is one.
"""

import re
from dataclasses import replace
from typing import NamedTuple

from offby import names
from offby.errors import NameIndex, OffbyError, listed, unknown_name
from offby.layout.draft import Draft
from offby.layout.evidence import RowEvidence, label_texts
from offby.layout.file_splits import marks_of_files
from offby.layout.split_labels import (
    ALL,
    FLAG_WORDS,
    TEST,
    TRAINING,
    YES,
    Meanings,
    held_out_among,
    is_a_flag,
    may_mark_a_split,
    meanings_of,
)
from offby.results.layout import Layout, Split
from offby.wording import MISSING

_MOST_LABELS = 200  # a column with more is no split
_MOST_PARTS = 3  # training, validation and test


def find_split(
    draft: Draft,
    stacks: list[RowEvidence],
    columns: list[str],
    flags: list[str],
    wanted: str | None,
) -> None:
    """Set the one of `columns` that marks held-out rows, or ask about any that only may.

    `flags` are the columns of yes and no. A `wanted` split that nothing marks is refused.
    """
    if wanted == ALL:
        return
    sure: list[Split] = []
    unsure: list[Split] = []  # which only the user's choice speaks for
    labels_seen: list[str] = []
    if not wanted:  # a filter on a column has chosen its rows already
        columns = [name for name in columns if name not in draft.layout.where]
    for column, labels in _labels_by_column(stacks, columns).items():
        meanings = meanings_of(column, labels)
        if wanted is None and _is_in_doubt(column, meanings, flags, stacks):
            _ask_which_label(draft, column, meanings)
            continue
        is_sure = _is_a_split(column, meanings)
        if not (is_sure or (wanted and _may_hold_the_wanted(column, meanings, wanted))):
            continue
        labels_seen += labels
        if split := _chosen_split(column, meanings, wanted):
            (sure if is_sure else unsure).append(split)
        elif wanted is None and set(meanings.values()) == {TRAINING}:
            sure.append(Split(column, scored=tuple(labels)))  # there are no other rows to score

    if splits := sure or unsure:
        _decide_among(draft, splits)
    elif wanted and draft.layout.file_split is None:
        raise _no_such_split(wanted, labels_seen)


def _decide_among(draft: Draft, splits: list[Split]) -> None:
    """Take the first of some columns' splits, and ask if another would leave out rows too."""
    if any(split.training or split.other for split in splits[1:]):
        columns = listed([split.column or "" for split in splits])
        draft.ask(
            f"{columns} each mark training and held-out rows. Say which rows to score with "
            "--where COLUMN=LABEL, and add --split all."
        )
    reason = "named like a split, and its labels are splits"
    draft.decide(reason, [splits[0].column], split=splits[0])


def _labels_by_column(stacks: list[RowEvidence], columns: list[str]) -> dict[str, list[str]]:
    """The sorted labels, in all the tables, of the columns that could be a split.

    Those have few labels, and hold text or are named like a split.
    """
    labels: dict[str, set[str]] = {}
    for rows in stacks:
        held = filter(rows.has, columns)
        possible = [name for name in held if may_mark_a_split(name) or rows.kind(name) == "text"]
        for column, census in rows.census(possible).items():
            if census.is_complete and len(census.labels) <= _MOST_LABELS:
                labels.setdefault(column, set()).update(label_texts(census.labels))
    return {column: sorted(texts) for column, texts in labels.items()}


def _splits_of_filled_labels(meanings: Meanings) -> list[str | None]:
    """The split of each label but a blank, which speaks neither for a column nor against it."""
    return [split for label, split in meanings.items() if label != MISSING]


def _may_be_future(texts: list[str]) -> bool:
    """Whether a name or a label marks rows as forecasts, which makes them no sure split.

    Such rows may be held out, or may have no actual value yet.
    """
    return any("forecast" in names.words(text) for text in texts)


def _is_a_split(column: str, meanings: Meanings) -> bool:
    """Whether both witnesses agree: every label is a split, and the column is named like one.

    A flag must be named as one, like is_train. A vague name, such as `stage`, will do for training
    rows beside held-out ones, or for test rows alone.
    """
    splits = _splits_of_filled_labels(meanings)
    if None in splits or not splits:
        return False
    if is_a_flag(column, list(meanings)):
        return names.has_word(column, FLAG_WORDS) and not _may_be_future([column])
    if _may_be_future(list(meanings)) and "fitted" not in map(str.lower, meanings):
        return False
    are_telling = (TRAINING in splits and len(set(splits)) > 1) or splits == [TEST]
    return names.names_a_split(column) or (names.may_name_a_split(column) and are_telling)


def _may_hold_the_wanted(column: str, meanings: Meanings, wanted: str) -> bool:
    """Whether a column's name or any label suggests a split, which is enough if one is `wanted`."""
    has_the_label = names.may_name_a_split(column) and NameIndex("split", meanings).get(wanted)
    return bool(has_the_label) or names.names_a_split(column) or any(meanings.values())


def _is_in_doubt(
    column: str, meanings: Meanings, flags: list[str], stacks: list[RowEvidence]
) -> bool:
    """Whether a column may mark training rows, but not surely, so that offby must ask.

    A flag such as is_train is in doubt beside one such as is_bus. A bare `train` is in doubt
    unless it is plainly one of a set of one-hot columns.
    """
    is_a_split = _is_a_split(column, meanings)
    if not is_a_flag(column, list(meanings)):
        return not is_a_split and _may_mark_training(column, meanings)
    siblings = _one_hot_siblings(column, flags, stacks)
    if len(meanings) < 2:
        return False
    return siblings.exist if is_a_split else not siblings.cover_every_row


def _may_mark_training(column: str, meanings: Meanings) -> bool:
    """Whether a column that is no sure split is still enough like one to ask about.

    Among other labels, train may be a way to travel, and test and dev may be servers. So the
    vaguer the column's name, the fewer labels it may have that are no splits.
    """
    splits = _splits_of_filled_labels(meanings)
    if len(splits) < 2:
        return False
    is_called_split = names.names_a_split(column) and "split" in names.words(column)
    if TRAINING not in splits:
        are_folds = len(splits) > 2 and all(re.search(r"\d", label) for label in meanings)
        return is_called_split and not are_folds and (len(splits) <= _MOST_PARTS or any(splits))
    other_labels = splits.count(None)
    if names.names_a_split(column):
        return is_called_split or other_labels < 2 or TEST in splits
    most_other_labels = 1 if TEST in splits else 0
    return set(splits) != {TRAINING} and other_labels <= most_other_labels


def _ask_which_label(draft: Draft, column: str, meanings: Meanings) -> None:
    """Ask which label of a doubtful column to score, and offer its test label if it has one."""
    held_out = next((label for label, split in meanings.items() if split == TEST), "LABEL")
    draft.ask(
        f"{column!r} may mark training rows, as it has {listed(list(meanings))}. Say which label "
        "to score with --split LABEL, or score every row with --split all.",
        ["--split", held_out],
        ["--split", ALL],
    )


class _OneHotSiblings(NamedTuple):
    """What the flags that never say yes together with a given flag show about it."""

    exist: bool
    cover_every_row: bool  # in each row the flag or one of them says yes


def _one_hot_siblings(column: str, flags: list[str], stacks: list[RowEvidence]) -> _OneHotSiblings:
    """How far a flag looks like one of a set of one-hot columns, as `train` beside `bus` does."""
    rows = next(rows for rows in stacks if rows.has(column))

    def answers(columns: list[str]) -> list[list[bool]]:
        """The combinations of yes and no that occur in some flags."""
        return [[label.lower() in YES for label in row] for row in rows.combinations(columns)]

    def is_a_sibling(name: str) -> bool:
        """Whether it is named after no split, and says yes at times, but never with the flag."""
        if not rows.has(name) or any(map(names.split_of, names.words(name))):
            return False
        pairs = answers([column, name])
        return [False, True] in pairs and [True, True] not in pairs

    siblings = list(filter(is_a_sibling, flags))
    if not siblings:
        return _OneHotSiblings(exist=False, cover_every_row=False)
    return _OneHotSiblings(exist=True, cover_every_row=all(map(any, answers([column, *siblings]))))


def _chosen_split(column: str | None, meanings: Meanings, wanted: str | None) -> Split | None:
    """The labels sorted into scored, training and other, or None if there is none to score."""
    scored = _default_labels(meanings) if wanted is None else _wanted_labels(meanings, wanted)
    if not scored:
        return None
    left_out = [label for label in meanings if label not in scored]
    return Split(
        column,
        scored=tuple(scored),
        training=tuple(label for label in left_out if meanings[label] == TRAINING),
        other=tuple(label for label in left_out if meanings[label] != TRAINING),
    )


def _default_labels(meanings: Meanings) -> list[str]:
    """The labels to score where the user chooses none: test rows before validation rows.

    Beside training rows alone, the blank ones are held out. With one held-out split and no
    training rows, nothing is left out.
    """
    held_out, has_training = held_out_among(meanings), TRAINING in meanings.values()
    if not held_out:
        return [MISSING] if has_training and MISSING in meanings else []
    if len(held_out) == 1 and not has_training:
        return list(meanings)
    return [label for label, split in meanings.items() if split == held_out[0]]


def _wanted_labels(meanings: Meanings, wanted: str) -> list[str]:
    """The label that the user names or else all that mean the same, as `holdout` does `test`."""
    if (label := NameIndex("split", meanings).get(wanted)) is not None:
        return [label]
    return [label for label, split in meanings.items() if split and split == names.split_of(wanted)]


def _no_such_split(wanted: str, labels: list[str]) -> OffbyError:
    """The refusal of a split that nothing marks, which offers the nearest of any `labels`."""
    if labels:
        return unknown_name("split", wanted, labels)
    return OffbyError(f"No column or file name marks rows as {wanted!r}. Leave split out.")


def with_chosen_split(layout: Layout, wanted: str | None) -> Layout:
    """A stated layout, with the rows that `split` asks for in place of its own choice."""
    if wanted is None:
        return layout
    if wanted == ALL:
        unused = (*layout.unused, *filter(None, [layout.split_column]))
        return replace(layout, split=None, file_split=None, unused=unused)
    if layout.split and (chosen := _chosen_again(layout.split, wanted)):
        return replace(layout, split=chosen)
    if layout.file_split and (chosen := _chosen_again(layout.file_split, wanted)):
        return replace(layout, file_split=chosen)
    splits = filter(None, [layout.split, layout.file_split])
    raise _no_such_split(wanted, [label for split in splits for label in labels_in_split(split)])


def _chosen_again(split: Split, wanted: str) -> Split | None:
    """A stated split with the `wanted` labels scored instead, or None if it has none such."""
    labels = labels_in_split(split)
    meanings = meanings_of(split.column, labels) if split.column else marks_of_files(labels)
    return _chosen_split(split.column, meanings | dict.fromkeys(split.training, TRAINING), wanted)


def labels_in_split(split: Split) -> list[str]:
    """All the labels, or files, that a split lists, whether it scores them or not."""
    return [*split.scored, *split.training, *split.other]
