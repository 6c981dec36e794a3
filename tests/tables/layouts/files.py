"""Several tables, to be paired or stacked."""

from dataclasses import replace

import numpy as np

from tables.chance import Chance
from tables.draft import CASE, Draft, frame_per_model, single, wide_frame
from tables.known import draw_known
from tables.names import MODELS, TARGETS, Names, draw_keys, draw_names


def actuals_with_on(chance: Chance, rows: int) -> Draft:
    keys = draw_keys(chance, rows + 2)
    draft = replace(_actuals_apart(chance, rows + 2, keys), options={"on": list(keys)})
    if chance.happens(0.3):
        arrived = chance.labels([True, True, True, True, False], draft.known.rows)
        draft.actuals, draft.truth = draft.actuals[arrived], draft.known.take(arrived).figures()
        draft.notes.append("some predictions have no actual")
    return draft


def actuals_with_shared_keys(chance: Chance, rows: int) -> Draft:
    return _actuals_apart(chance, rows, draw_keys(chance, rows))


def actuals_by_position(chance: Chance, rows: int) -> Draft:
    return replace(_actuals_apart(chance, rows, {}), by_position=True)


def _actuals_apart(chance: Chance, rows: int, keys: dict) -> Draft:
    known = draw_known(chance, rows)
    names = draw_names(chance, known.models)
    frame = wide_frame(known, names, keys)
    predictions, actuals = frame.drop(columns=names.actual), frame[[*keys, names.actual, CASE]]
    if known.models == 1 and chance.happens(0.3):  # as a competition's submission and its solution
        target = chance.one_of(TARGETS)
        predictions = predictions.rename(columns={names.predicted[0]: target})
        actuals = actuals.rename(columns={names.actual: target})
        names = Names(target, [target], "elimination")
    return Draft(single(predictions), known, names, known.figures(), actuals=actuals)


def file_per_model(chance: Chance, rows: int) -> Draft:
    known = draw_known(chance, rows, models=chance.between(2, 3))
    names = draw_names(chance)
    keys = draw_keys(chance, rows) if chance.happens(0.75) else {}
    files = chance.some_of([*MODELS, "longer_training"], known.models)
    frames = dict(zip(files, frame_per_model(known, names, keys), strict=True))
    draft = Draft(frames, known, None, known.figures(), by_position=not keys, given_as="files")
    if keys and chance.happens(0.5):
        draft.options["on"] = list(keys)
    if chance.happens(0.3):
        draft.actuals = frames[files[0]][[*keys, names.actual, CASE]]
        draft.frames = {file: frame.drop(columns=names.actual) for file, frame in frames.items()}
    return draft


def stacked_files(chance: Chance, rows: int) -> Draft:
    files, given_as = chance.one_of(
        [
            (["2022", "2023", "2024"], "anything"),
            (["north", "south"], "anything"),
            (["fold_0", "fold_1", "fold_2"], "files"),
            (["part-00000", "part-00001", "part-00002"], "folder"),
            (["bus", "train", "tram"], "files"),
        ]
    )
    known = draw_known(chance, max(rows, 4 * len(files)))
    names = draw_names(chance, known.models)
    # Without keys, only the actual values show that the files hold different cases.
    keyless = known.kind in ("continuous", "rounded", "signed") and chance.happens(0.5)
    frame = wide_frame(known, names, {} if keyless else draw_keys(chance, known.rows))
    pieces = np.array_split(np.arange(known.rows), len(files))
    frames = {file: frame.iloc[piece] for file, piece in zip(files, pieces, strict=True)}
    obvious = "train" not in files
    return Draft(frames, known, names, known.figures(), obvious=obvious, given_as=given_as)


LAYOUTS = [
    actuals_with_on,
    actuals_with_shared_keys,
    actuals_by_position,
    file_per_model,
    stacked_files,
]
