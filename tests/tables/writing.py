"""Put a draft's rows and columns in some order, and save it in some format."""

from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

from tables.chance import Chance
from tables.draft import CASE, NO_CASE, Draft

ORDERS = ("as built", "reversed", "shuffled", "sorted by actual")
FILE_FORMATS = ("csv", "csv", "parquet", "jsonl")
FRAME_FORMATS = ("pandas", "polars")


def reorder_rows(chance: Chance, draft: Draft, order: str) -> None:
    """Shuffle each frame in its own way, unless the rows pair by position."""
    place_of_case = chance.permutation(draft.known.rows)

    def reordered(frame: pd.DataFrame) -> pd.DataFrame:
        cases = frame[CASE].to_numpy()
        match order:
            case "as built":
                return frame
            case "reversed":
                return frame.iloc[::-1]
            case "shuffled":
                rank = place_of_case[cases] if draft.by_position else chance.permutation(len(frame))
            case "sorted by actual":
                rank = np.where(cases == NO_CASE, np.inf, draft.known.actual[cases])
            case _:
                raise ValueError(order)
        return frame.iloc[np.argsort(rank, kind="stable")]

    draft.frames = {name: reordered(frame) for name, frame in draft.frames.items()}
    if draft.actuals is not None:
        draft.actuals = reordered(draft.actuals)


def write(chance: Chance, draft: Draft, form: str, folder: Path) -> tuple[object, dict]:
    """The data for `offby.evaluate`, and its keywords. Half the time the columns are shuffled."""
    shuffle_columns = chance.happens(0.5)

    def saved(frame: pd.DataFrame, stem: Path) -> object:
        frame = frame.drop(columns=CASE).reset_index(drop=True)
        if shuffle_columns:
            frame = frame.iloc[:, chance.permutation(frame.shape[1])]
        return _save(frame, form, stem)

    sources = [saved(frame, folder / "data" / name) for name, frame in draft.frames.items()]
    options = dict(draft.options)
    if draft.actuals is not None:
        options["actuals"] = saved(draft.actuals, folder / "actuals")
    if draft.given_as == "folder":
        return folder / "data", options
    return (sources if len(sources) > 1 else sources[0]), options


def _save(frame: pd.DataFrame, form: str, stem: Path) -> object:
    if form == "pandas":
        return frame
    if form == "polars":
        return pl.from_pandas(frame)
    path = stem.with_suffix(f".{form}")
    path.parent.mkdir(parents=True, exist_ok=True)
    if form == "csv":
        frame.to_csv(path, index=False)
    elif form == "parquet":
        frame.to_parquet(path, index=False)
    else:  # pandas would write other digits than the numbers have
        pl.from_pandas(frame).write_ndjson(path)
    return path
