"""Training rows and held-out rows, as a column or the files' names mark them."""

from typing import Any

from offby import names
from offby.arrange.values import texts_of
from offby.errors import Names
from offby.groups import MISSING
from offby.read.table import Table

TRAINING, TEST = "training", "test"
HELD_OUT = (TEST, "validation")  # in order of preference
_MOST_COLUMNS = 3
_YES, _NO = ("1", "true", "yes", "y"), ("0", "false", "no", "n")


def possible_columns(free: list[str], heads: dict[str, Any]) -> tuple[str, ...]:
    """By the first labels, or else by a name such as `is_train` or `split`."""
    found = [name for name, head in heads.items() if any(map(names.split_of, texts_of(head[:4])))]
    found += [*filter(_flagged, free), *filter(names.names_a_split, free)]
    return tuple(dict.fromkeys(found))[:_MOST_COLUMNS]


def meanings(column: str, labels: list[str]) -> dict[str, str | None]:
    """Each label's split. A column such as `is_train` holds yes and no."""
    marked = _flagged(column)
    filled = [label for label in labels if label != MISSING]
    if marked and all(label.lower() in (*_YES, *_NO) for label in filled):
        other = TEST if marked == TRAINING else TRAINING
        kind = dict.fromkeys(_YES, marked) | dict.fromkeys(_NO, other)
        return {label: kind.get(label.lower()) for label in labels}
    found = {label: names.split_of(label) for label in labels}
    kinds = [found[label] for label in filled]
    # Among other labels, train may be a way to travel, and test and dev may be servers.
    if names.names_a_split(column):
        is_sure = TRAINING in kinds or None not in kinds
    else:
        is_sure = TRAINING in kinds and not {*HELD_OUT}.isdisjoint(kinds) and kinds.count(None) < 2
    return found if is_sure else dict.fromkeys(labels)


def _flagged(column: str) -> str | None:
    """The split that a yes stands for. `is_valid` and `test_2` are about other things."""
    marked = None if any(map(str.isdigit, column)) else names.split_of(column)
    return marked if marked in (TRAINING, TEST) else None


def chosen(splits: dict[str, str | None], split: str | None) -> list[str]:
    """The labels to score, or none where these labels call for no choice."""
    if split is None:
        kinds = [kind for kind in (*HELD_OUT, None) if kind in splits.values()]
        if not kinds or (TRAINING not in splits.values() and kinds[:2] != [*HELD_OUT]):
            return []
        return [label for label, kind in splits.items() if kind == kinds[0]]
    if (label := Names("split", splits).get(split)) is not None:
        return [label]
    return [label for label, kind in splits.items() if kind and kind == names.split_of(split)]


def of_files(tables: list[Table], split: str | None) -> tuple[list[Table], dict[str, list[Table]]]:
    """The files to score, and the others by their split. A file with no mark is scored."""
    marks = _marks_of(tables)
    wanted = names.split_of(split) if split else next((k for k in HELD_OUT if k in marks), "")
    if wanted not in marks:
        return tables, {}
    scored: list[Table] = []
    others: dict[str, list[Table]] = {kind: [] for kind in marks if kind not in ("", wanted)}
    for table, mark in zip(tables, marks, strict=True):
        others.get(mark, scored).append(table)
    return scored, others


def any_held_out(tables: list[Table]) -> bool:
    return not {*HELD_OUT}.isdisjoint(_marks_of(tables))


def _marks_of(tables: list[Table]) -> list[str]:
    marks = _marks([table.path.name if table.path else "" for table in tables])
    return marks or _marks([table.path.parent.name if table.path else "" for table in tables])


def _marks(files: list[str]) -> list[str]:
    """None, unless they tell the files apart."""
    found = [[*filter(None, map(names.split_of, names.words(name)))] for name in files]
    marks = [own[-1] if own else "" for own in found]
    return marks if len({*marks}) > 1 else []
