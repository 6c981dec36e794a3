"""Tables of which only some cases are scored: those held out, or those that `where` names."""

import numpy as np

from tables.chance import Chance
from tables.draft import CASE, Draft, frame_per_model, single, stack_labelled, wide_frame
from tables.known import draw_known
from tables.names import MODEL_COLUMNS, MODELS, draw_keys, draw_names

SPLIT_COLUMNS = ["split", "Split", "set", "subset", "partition", "dataset", "data_split"]
# The last label of each is the one to score.
SPLITS = [
    ["train", "test"],
    ["Train", "Test"],
    ["training", "testing"],
    ["train", "val", "test"],
    ["TRAIN", "VALIDATE", "TEST"],
    ["train", "validation"],
    ["train", "holdout"],
]


def split_column(chance: Chance, rows: int) -> Draft:
    labels = chance.one_of(SPLITS)
    known = draw_known(chance, max(rows, 20))
    split = _draw_split(chance, labels, known.rows)
    column = chance.one_of(SPLIT_COLUMNS)
    if known.models > 1 and chance.happens(0.3):
        frames = frame_per_model(known, draw_names(chance), draw_keys(chance, known.rows))
        frames = [frame.assign(**{column: split}) for frame in frames]
        models = chance.some_of(MODELS, known.models)
        names, frame = None, stack_labelled(frames, chance.one_of(MODEL_COLUMNS), models)
    else:
        names = draw_names(chance, known.models)
        keys = draw_keys(chance, known.rows) if chance.happens(0.5) else {}
        frame = wide_frame(known, names, keys | {column: split})
    draft = Draft(single(frame), known, names, known.take(split == labels[-1]).figures())
    if chance.happens(0.2):
        wanted = draft.options["split"] = chance.one_of(["all", *labels])
        draft.truth = (known if wanted == "all" else known.take(split == wanted)).figures()
    elif chance.happens(0.15):
        unlabelled = np.flatnonzero(split == labels[0])[::2]
        frame[column] = frame[column].mask(frame[CASE].isin(unlabelled))
        draft.obvious = False
        draft.notes.append("some rows have no split")
    return draft


def split_flag(chance: Chance, rows: int) -> Draft:
    known = draw_known(chance, max(rows, 20))
    names = draw_names(chance, known.models)
    held_out = _draw_split(chance, [False, True], known.rows)
    column, flag = chance.one_of([("is_train", ~held_out), ("is_test", held_out)])
    yes, no = chance.one_of([(True, False), (1, 0), ("yes", "no")])
    keys = draw_keys(chance, known.rows) if chance.happens(0.5) else {}
    frame = wide_frame(known, names, keys | {column: np.where(flag, yes, no)})
    return Draft(single(frame), known, names, known.take(held_out).figures())


def split_files(chance: Chance, rows: int) -> Draft:
    known = draw_known(chance, max(rows, 20))
    names = draw_names(chance, known.models)
    labels = chance.one_of([["train", "test"], ["train", "val", "test"]])
    split = _draw_split(chance, labels, known.rows)
    frame = wide_frame(known, names, draw_keys(chance, known.rows) if chance.happens(0.5) else {})
    pattern = chance.one_of(["{}", "run_{}", "{}_predictions", "{}/predictions"])
    frames = {pattern.format(label): frame[split == label] for label in labels}
    return Draft(frames, known, names, known.take(split == "test").figures(), given_as="files")


def _draw_split(chance: Chance, labels: list, rows: int) -> np.ndarray:
    """The first label has the most rows. They come in blocks, or mixed."""
    split = np.array(labels)[np.sort(chance.labels([0, *range(len(labels))], rows))]
    return chance.permutation(split) if chance.happens(0.5) else split


def where_a_segment(chance: Chance, rows: int) -> Draft:
    known = draw_known(chance, max(rows, 24))
    names, keys = draw_names(chance, known.models), draw_keys(chance, known.rows)
    column, labels = chance.one_of(
        [
            ("region", ["North", "North East", "South"]),
            ("country", ["NA", "NL", "NO"]),
            ("release", ["1.1", "1.10", "1.2"]),
        ]
    )
    segment, wanted = chance.labels(labels, known.rows), chance.one_of(labels)
    frame = wide_frame(known, names, keys | {column: segment})
    truth = known.take(segment == wanted).figures()
    draft = Draft(single(frame), known, names, truth, options={"where": {column: wanted}})
    if chance.happens(0.3):
        draft.frames = single(frame.drop(columns=names.actual))
        draft.actuals = frame.drop(columns=names.predicted)
        draft.options["on"] = list(keys)
    return draft


def where_one_of_the_runs(chance: Chance, rows: int) -> Draft:
    """Each case comes once for each label, which without `where` would call for a question."""
    column, labels = chance.one_of(
        [("scenario", ["base", "high", "low"]), ("feature_group", ["soil", "weather"])]
    )
    known = draw_known(chance, max(8, rows // len(labels)))
    names, keys = draw_names(chance, known.models), draw_keys(chance, known.rows)
    runs = {label: known.predicted_again(chance) for label in labels}
    frame = stack_labelled([wide_frame(run, names, keys) for run in runs.values()], column, labels)
    wanted = chance.one_of(labels)
    options = {"where": {column: wanted}}
    return Draft(single(frame), known, names, runs[wanted].figures(), options=options)


LAYOUTS = [split_column, split_flag, split_files, where_a_segment, where_one_of_the_runs]
