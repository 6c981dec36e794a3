"""Columns and labels that look as if they had a role, and that must change nothing."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tables.chance import Chance
from tables.draft import CASE, Draft
from tables.known import Known
from tables.names import dates


@dataclass(frozen=True)
class Temptation:
    """`draw` gives columns with a value for each case. A `doubtful` one excuses a question."""

    name: str
    draw: Callable[[Chance, Known], dict[str, np.ndarray]]
    doubtful: bool = False


def _labels(column: str, *labels, doubtful: bool = False) -> Temptation:
    def draw(chance: Chance, known: Known) -> dict:
        return {column: chance.labels(labels, known.rows)}

    return Temptation(f"{column} of {labels[0]}", draw, doubtful)


def _whole_numbers(low: int, high: int, *columns: str, doubtful: bool = False) -> Temptation:
    def draw(chance: Chance, known: Known) -> dict:
        return {column: chance.integers(low, high + 1, known.rows) for column in columns}

    return Temptation(" and ".join(columns), draw, doubtful)


def _measurements(*columns: str, doubtful: bool = False) -> Temptation:
    """Numbers that are far from the actual values in size, so that only their names tempt."""

    def draw(chance: Chance, known: Known) -> dict:
        level = 290 if np.median(np.abs(known.actual)) < 200 else 15
        return {name: chance.normal(level, level / 20, known.rows).round(1) for name in columns}

    return Temptation(" and ".join(columns), draw, doubtful)


def _one_hot(*columns: str, doubtful: bool = False) -> Temptation:
    def draw(chance: Chance, known: Known) -> dict:
        chosen = chance.labels(columns, known.rows)
        return {column: (chosen == column).astype(int) for column in columns}

    return Temptation(f"one-hot {columns[0]}", draw, doubtful)


def _car_models(chance: Chance, known: Known) -> dict:
    # One car has half the rows, so that the labels cannot be models that predict the same cases.
    return {"model": chance.labels(["Golf", "Golf", "Civic", "Corolla"], known.rows)}


def _birth_dates(chance: Chance, known: Known) -> dict:
    days = chance.integers(7_000, 25_000, known.rows).astype("timedelta64[D]")
    column = chance.one_of(["birth_date", "dob_date", "date_of_birth"])
    return {column: dates(np.zeros(known.rows, int)) - days}


TEMPTATIONS = [
    # Like totals and hierarchies
    _labels("visibility", "Average", "Poor", "Good"),
    _labels("shop", "Total Wine", "Aldi", "Costco", "Lidl"),
    _labels("audience", "All", "Teen", "Mature"),
    _labels("loss_type", "Total Loss", "Partial Loss"),
    _labels("fuel_brand", "Total", "Shell", "BP", "Esso", doubtful=True),
    _labels("page", "/shop", "/shop/shoes", "/shop/hats", "/blog", "/blog/2024"),
    _whole_numbers(2, 12, "total_rooms"),
    # Like splits
    _labels("dept", "Training", "Dev", "Sales", "Legal"),
    _labels("team", "Training", "Dev", "Test", doubtful=True),
    _labels("mode", "train", "bus", "car"),
    _labels("environment", "test", "dev", "prod"),
    _labels("set", "Train", "Castle", "Space"),
    _labels("split", "50/50", "60/40", "70/30"),
    _one_hot("train", "bus", "car"),
    _one_hot("mode_train", "mode_bus", "mode_car"),
    _one_hot("is_train", "is_bus", "is_car", doubtful=True),
    # Like models, repeats, levels and targets
    Temptation("model of cars", _car_models),
    _labels("method", "cash", "cash", "card", "transfer"),
    _labels("target_group", "adults", "children", "seniors"),
    _labels("sample", "blood", "saliva", "urine"),
    _whole_numbers(1, 3, "run"),
    _whole_numbers(1, 99, "percentile"),
    _whole_numbers(1, 5, "level"),
    # Like actual values, predictions, ranges and weights
    _measurements("observed_temp"),
    _measurements("true_airspeed"),
    _measurements("real_income"),
    _measurements("estimated_cost", doubtful=True),
    _measurements("credit_score"),
    _measurements("pm10", "pm25"),
    _measurements("upper_arm_length", "lower_arm_length"),
    _measurements("weight"),
    # Like keys and times
    Temptation("birth dates", _birth_dates),
    _whole_numbers(100, 140, "supplier_id"),
    _labels("notes", "see total below", None, None, None, None),
    _labels("comment", None),
]


def add_temptations(chance: Chance, draft: Draft) -> list[str]:
    """Add up to four to the draft, and return their names.

    They go into every frame of predictions or, now and then, into the actuals instead.
    """
    frames = [*draft.frames.values(), *([] if draft.actuals is None else [draft.actuals])]
    taken = {column.lower() for frame in frames for column in frame}
    features, added = pd.DataFrame(index=range(draft.known.rows)), []
    for temptation in chance.some_of(TEMPTATIONS, chance.one_of([0, 1, 1, 2, 2, 3, 4])):
        columns = pd.DataFrame(temptation.draw(chance, draft.known)).convert_dtypes()
        if taken.intersection(columns):
            continue
        has_blanks = columns.shape[1] == 1 and draft.known.rows >= 30 and chance.happens(0.15)
        if has_blanks:
            columns = columns[chance.random(len(columns)) > 0.1]
        features = features.join(columns)
        added.append(temptation.name + " with blanks" * has_blanks)
        draft.obvious &= not temptation.doubtful
    row_numbers = chance.one_of(["Unnamed: 0", "index", "row"]) if chance.happens(0.12) else None

    def extended(frame: pd.DataFrame) -> pd.DataFrame:
        frame = frame.join(features, on=CASE)
        return frame.assign(**{row_numbers: np.arange(len(frame))}) if row_numbers else frame

    if draft.actuals is not None and chance.happens(0.5):
        draft.actuals = extended(draft.actuals)
    else:
        draft.frames = {name: extended(frame) for name, frame in draft.frames.items()}
    if row_numbers:
        added.append("row numbers")
    if row_numbers or len(features.select_dtypes("number").columns):
        _allow_for_number_columns(chance, draft)
    return added


def _allow_for_number_columns(chance: Chance, draft: Draft) -> None:
    """Keep the table fair where its scored columns were known by being the only numbers."""
    if draft.names is None or draft.names.found_by == "name":
        return
    if draft.names.found_by == "convention" or chance.happens(0.5):
        draft.options |= draft.names.as_options()
    else:
        draft.obvious = False
