"""What a layout returns: clean frames with their truth, yet to be disguised and saved."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from tables.known import Figures, Known
from tables.names import Names

CASE = "_case"
"""A hidden column that numbers the cases, so that all rows of a case get the same features."""

NO_CASE = -1
"""The case of a row that sums others up. Its features are blank."""


@dataclass
class Draft:
    """
    Attributes:
        frames: The tables of predictions, by the names that their files would have.
        known: The actual value of each case, by which rows may be sorted.
        names: The columns that a user could state, or None where stating them changes the truth.
        truth: The right figures, or None where the only right outcome is a question.
        actuals: The table of actual values, where they are kept apart.
        options: Keywords for `offby.evaluate`.
        obvious: Whether any analyst would know the truth without asking.
        by_position: Rows pair by their order, so every frame must be reordered alike.
        given_as: "files" where the files' names matter, and "folder" to give only their folder.
        notes: The choices that the layout made, for the table's description.
    """

    frames: dict[str, pd.DataFrame]
    known: Known
    names: Names | None
    truth: Figures | None
    actuals: pd.DataFrame | None = None
    options: dict = field(default_factory=dict)
    obvious: bool = True
    by_position: bool = False
    given_as: str = "anything"
    notes: list[str] = field(default_factory=list)


def single(frame: pd.DataFrame) -> dict[str, pd.DataFrame]:
    return {"results": frame}


def wide_frame(known: Known, names: Names, others: dict, cases=None) -> pd.DataFrame:
    """The columns `others`, the actual values and a column for each model.

    Each row is a case of its own, unless `cases` says otherwise.
    """
    scored = {names.actual: known.actual} | dict(zip(names.predicted, known.predicted, strict=True))
    cases = np.arange(known.rows) if cases is None else cases
    return pd.DataFrame(others | scored | {CASE: cases})


def frame_per_model(known: Known, names: Names, others: dict) -> list[pd.DataFrame]:
    """Frames with the same columns, one of which holds a single model's predictions."""
    (column,) = names.predicted
    cases = np.arange(known.rows)
    return [
        pd.DataFrame(others | {names.actual: known.actual, column: predicted, CASE: cases})
        for predicted in known.predicted
    ]


def stack(frames: list[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(frames, ignore_index=True)


def stack_labelled(frames: list[pd.DataFrame], column: str, labels: list) -> pd.DataFrame:
    """Stack the frames, with a column that gives each one's label."""
    pairs = zip(frames, labels, strict=True)
    return stack([frame.assign(**{column: label}) for frame, label in pairs])
