"""Which files hold training rows and which held-out rows, as their names or folders mark them."""

from pathlib import PurePath

from offby import names
from offby.layout.split_labels import TRAINING, Meanings, held_out_among
from offby.results.layout import Split


def split_of_files(files: list[str], actual_files: list[str], wanted: str | None) -> Split | None:
    """The files to score and those to leave out, or None where their names leave none out.

    The `wanted` split is scored, or else the test or the validation files. So is any unmarked file.
    """
    marks = marks_of_files(files)
    if wanted:
        scored_mark = names.split_of(wanted)
        if scored_mark is None:
            return None
    else:
        scored_mark = next(iter(held_out_among(marks)), None)
    if not _tell_files_apart(marks) or scored_mark not in marks.values():
        return None
    actual_marks = marks_of_files(actual_files)
    if _tell_files_apart(actual_marks):
        marks |= actual_marks
    left_out = [file for file, mark in marks.items() if mark not in (None, scored_mark)]
    if not left_out:
        return None
    return Split(
        column=None,
        scored=tuple(file for file in marks if file not in left_out),
        training=tuple(file for file in left_out if marks[file] == TRAINING),
        other=tuple(file for file in left_out if marks[file] != TRAINING),
    )


def are_plainly_split(files: list[str]) -> bool:
    """Whether the files' names mark both training and held-out files."""
    marks = set(marks_of_files(files).values()) - {None}
    return TRAINING in marks and len(marks) > 1


def lacks_held_out_files(split: Split) -> bool:
    """Whether none of the files to score is marked as held out, which leaves the split in doubt.

    Beside files with no mark, train.csv may be about trains, or a model's name.
    """
    marks = marks_of_files([*split.scored, *split.training])
    return not any(marks[file] for file in split.scored)


def marks_of_files(files: list[str]) -> Meanings:
    """The split that each file's name gives or, if those are all alike, its folder's name."""

    def last_split_in(name: str) -> str | None:
        return next(filter(None, map(names.split_of, reversed(names.words(name)))), None)

    by_name = {file: last_split_in(PurePath(file).name) for file in files}
    if _tell_files_apart(by_name):
        return by_name
    return {file: last_split_in(PurePath(file).parent.name) for file in files}


def _tell_files_apart(marks: Meanings) -> bool:
    """Whether the files differ in their marks. One that all of them have splits nothing."""
    return len(set(marks.values())) > 1
