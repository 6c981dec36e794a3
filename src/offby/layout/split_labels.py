"""Which split each label of a column stands for: training, validation, test, or none."""

from offby import names
from offby.wording import MISSING

TRAINING, VALIDATION, TEST = "training", "validation", "test"
ALL = "all"  # as a choice of split, it scores every row
YES, NO = ("1", "true", "yes", "y"), ("0", "false", "no", "n")
FLAG_WORDS = frozenset(["is", "in", "flag", "used", "for", "mask"])  # as in is_train
# Labels of training and of held-out rows, but only beside each other.
_PAIRS = (
    ("fitted", "forecast"),
    ("calibration", "validation"),
    ("analysis", "assessment"),
    ("fit", "predict"),
    ("history", "forecast"),
    ("historical", "forecast"),
    ("actual", "forecast"),
)

Meanings = dict[str, str | None]  # each label's split, or None where it names none


def may_mark_a_split(name: str) -> bool:
    """Whether a column is named like one of splits, or like a flag for one, such as is_test."""
    return names.names_a_split(name) or names_a_flag(name)


def names_a_flag(name: str) -> bool:
    """Whether a column is named after one split, as is_train is, and so may say yes or no to it."""
    return _flagged_split(name) is not None


def are_yes_and_no(labels: list[str]) -> bool:
    """Whether each label is a way to write yes or no, or is blank."""
    return all(label.lower() in (*YES, *NO, MISSING) for label in labels)


def is_a_flag(column: str, labels: list[str]) -> bool:
    """Whether a column is named after one split, and holds only yes and no."""
    return names_a_flag(column) and are_yes_and_no(labels)


def _flagged_split(column: str) -> str | None:
    """The split that a yes in a column of this name would stand for, if any.

    `is_valid` and `test_2` are about other things.
    """
    all_words = names.words(column)
    words = [word for word in all_words if word not in FLAG_WORDS]
    if words == ["forecast"] and "is" in all_words:
        return TEST
    if any(map(str.isdigit, column)):
        return None
    # The flag words are kept at first, since one is part of the split's name in is_in_sample.
    split = names.split_of(" ".join(word for word in all_words if word != "is"))
    split = split or names.split_of(" ".join(words))
    if split == VALIDATION and words not in (["val"], ["validation"]):
        return None
    return split


def meanings_of(column: str, labels: list[str]) -> Meanings:
    """The split that each label of a column stands for: by its own words, or as a flag's answer."""
    if is_a_flag(column, labels):
        on_yes = _flagged_split(column)
        on_no = TEST if on_yes == TRAINING else TRAINING
        answers = dict.fromkeys(YES, on_yes) | dict.fromkeys(NO, on_no)
        return {label: answers.get(label.lower()) for label in labels}
    present = {label.lower() for label in labels} - {MISSING}
    paired: dict[str, str] = {}
    for training, held_out in _PAIRS:
        if present == {training, held_out}:
            paired = {training: TRAINING, held_out: TEST}
    return {label: paired.get(label.lower()) or names.split_of(label) for label in labels}


def held_out_among(meanings: Meanings) -> list[str]:
    """The held-out splits that some label stands for, with the one to prefer, the test, first."""
    return [split for split in (TEST, VALIDATION) if split in meanings.values()]
