"""Training rows and held-out rows, as a column or the files' names mark them."""

from typing import Any

from offby import names
from offby.arrange.values import texts_of
from offby.errors import Names
from offby.read.table import Table

TRAINING, TEST = "training", "test"
HELD_OUT = (TEST, "validation")  # in order of preference
_MOST_COLUMNS = 3
_YES, _NO = ("1", "true"), ("0", "false")


def possible_columns(free: list[str], heads: dict[str, Any]) -> tuple[str, ...]:
    """By a name such as `split` or `is_train`, or else by the first labels."""
    found = [name for name in free if names.names_a_split(name) or names.split_of(name)]
    found += [name for name, head in heads.items() if any(map(names.split_of, texts_of(head[:4])))]
    return tuple(dict.fromkeys(found))[:_MOST_COLUMNS]


def meanings(column: str, labels: list[str]) -> dict[str, str | None]:
    """Each label's split. A column such as `is_train` holds yes and no."""
    marked = names.split_of(column)
    if marked in (TRAINING, TEST) and all(label.lower() in (*_YES, *_NO) for label in labels):
        other = TEST if marked == TRAINING else TRAINING
        return {label: marked if label.lower() in _YES else other for label in labels}
    found = {label: names.split_of(label) for label in labels}
    # Under another name, train may be a way to travel, and test and dev may be servers.
    is_sure = TRAINING in found.values() and not {*HELD_OUT}.isdisjoint(found.values())
    return found if is_sure or names.names_a_split(column) else dict.fromkeys(labels)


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
    marks = _marks([table.path.name if table.path else "" for table in tables])
    marks = marks or _marks([table.path.parent.name if table.path else "" for table in tables])
    wanted = names.split_of(split) if split else next((k for k in HELD_OUT if k in marks), "")
    if wanted not in marks:
        return tables, {}
    scored: list[Table] = []
    others: dict[str, list[Table]] = {kind: [] for kind in marks if kind not in ("", wanted)}
    for table, mark in zip(tables, marks, strict=True):
        others.get(mark, scored).append(table)
    return scored, others


def _marks(files: list[str]) -> list[str]:
    """None, unless they tell the files apart."""
    found = [[*filter(None, map(names.split_of, names.words(name)))] for name in files]
    marks = [own[-1] if own else "" for own in found]
    return marks if len({*marks}) > 1 else []
