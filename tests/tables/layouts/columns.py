"""One table, all of whose cases are scored: wide or long, with or without ranges."""

import numpy as np

from tables.chance import Chance
from tables.draft import Draft, frame_per_model, single, stack_labelled, wide_frame
from tables.known import draw_known
from tables.names import MODEL_COLUMNS, MODELS, TARGETS, Names, draw_keys, draw_names, numbered

# The names of a range's two ends, and the quantile levels that they stand for.
RANGES_OF_A_NAMED_MODEL = [
    ("{}-lo-80", "{}-hi-80", 0.1, 0.9),
    ("{}-lo-95", "{}-hi-95", 0.025, 0.975),
    ("{}_lower_90", "{}_upper_90", 0.05, 0.95),
    ("{}_q10", "{}_q90", 0.1, 0.9),
    ("{}_q05", "{}_q95", 0.05, 0.95),
    ("{}_p10", "{}_p90", 0.1, 0.9),
]
RANGES_OF_THE_ONLY_MODEL = [
    ("lower95", "upper95", 0.025, 0.975),
    ("Lo 80", "Hi 80", 0.1, 0.9),
    ("lower_2.5", "upper_97.5", 0.025, 0.975),
    ("interval_lower_90", "interval_upper_90", 0.05, 0.95),
    ("q025", "q975", 0.025, 0.975),
]
BOUNDS_WITH_NO_LEVEL = [("{}_lower", "{}_upper", 0.1, 0.9), ("{}_lb", "{}_ub", 0.1, 0.9)]

QUANTILE_COLUMNS = [
    {0.1: "p10", 0.5: "p50", 0.9: "p90"},
    {0.05: "q05", 0.25: "q25", 0.5: "q50", 0.75: "q75", 0.95: "q95"},
    {0.1: "0.1", 0.5: "0.5", 0.9: "0.9"},
    {0.1: "10%", 0.5: "50%", 0.9: "90%"},
    {0.025: "q0.025", 0.5: "q0.5", 0.975: "q0.975"},
]
# Levels, and the lower one of the range whose coverage is judged.
QUANTILE_LEVELS = [
    ([0.1, 0.5, 0.9], 0.1),
    ([0.05, 0.25, 0.5, 0.75, 0.95], 0.05),
    ([0.025, 0.1, 0.25, 0.5, 0.75, 0.9, 0.975], 0.1),
    ([0.0, 0.25, 0.5, 0.75, 1.0], 0.25),
    ([step / 20 for step in range(1, 20)], 0.1),
]


def wide(chance: Chance, rows: int) -> Draft:
    known = draw_known(chance, rows)
    names = draw_names(chance, known.models)
    keys = draw_keys(chance, rows) if chance.happens(0.5) else {}
    return Draft(single(wide_frame(known, names, keys)), known, names, known.figures())


def wide_with_named_target(chance: Chance, rows: int) -> Draft:
    """The actual values are named for what they measure, as `price` beside `prediction`."""
    known = draw_known(chance, rows, models=1)
    predicted = chance.one_of(["prediction", "forecast", "y_pred", ".pred"])
    names = Names(chance.one_of(TARGETS), [predicted], "elimination")
    keys = draw_keys(chance, rows) if chance.happens(0.5) else {}
    return Draft(single(wide_frame(known, names, keys)), known, names, known.figures())


def wide_with_blanks(chance: Chance, rows: int) -> Draft:
    """Rows with no actual value are left out, as on request are those that lack a prediction."""
    known = draw_known(chance, rows + 4)
    names = draw_names(chance, known.models)
    frame = wide_frame(known, names, draw_keys(chance, known.rows) if chance.happens(0.5) else {})
    blank = chance.labels([True, False, False, False], known.rows)
    column = chance.one_of([names.actual, names.predicted[-1]])
    frame[column] = frame[column].mask(blank)
    options = {} if column == names.actual else {"missing": "drop"}
    return Draft(single(frame), known, names, known.take(~blank).figures(), options=options)


def wide_with_ranges(chance: Chance, rows: int) -> Draft:
    known = draw_known(chance, rows)
    names = draw_names(chance, known.models)
    styles = RANGES_OF_A_NAMED_MODEL + BOUNDS_WITH_NO_LEVEL
    style = chance.one_of(styles + RANGES_OF_THE_ONLY_MODEL * (known.models == 1))
    lower, upper, low, high = style
    frame = wide_frame(known, names, draw_keys(chance, rows) if chance.happens(0.5) else {})
    for pattern, level in [(lower, low), (upper, high)]:
        for model, values in zip(names.predicted, known.quantile(level), strict=True):
            frame[pattern.format(model)] = values
    metric, options = _coverage_key(low), {}
    if style in BOUNDS_WITH_NO_LEVEL:
        metric, options = chance.one_of([("coverage", {}), (metric, {"level": 0.8})])
    truth = known.figures_with_range(metric, low, high)
    return Draft(single(frame), known, names, truth, options=options)


def wide_with_quantiles(chance: Chance, rows: int) -> Draft:
    """The models have only quantiles, so each one's median is its prediction."""
    known = draw_known(chance, rows)
    actual = chance.one_of(["actual", "observed", "y_true", "target_value"])
    names = Names(actual, chance.some_of(MODELS, known.models))
    frame = wide_frame(known, names, draw_keys(chance, rows) if chance.happens(0.5) else {})
    if known.models == 1:
        prefixes, suffixes = [""], chance.one_of(QUANTILE_COLUMNS)
    else:
        prefixes = [f"{model}_" for model in names.predicted]
        suffixes = chance.one_of(QUANTILE_COLUMNS[:2])
    for level, suffix in suffixes.items():
        for prefix, values in zip(prefixes, known.quantile(level), strict=True):
            frame[prefix + suffix] = values
    truth = known.figures_with_range(_coverage_key(min(suffixes)), min(suffixes), max(suffixes))
    return Draft(single(frame.drop(columns=names.predicted)), known, None, truth)


def long_by_model(chance: Chance, rows: int) -> Draft:
    models = chance.between(2, 3)
    known = draw_known(chance, max(8, rows // models), models)
    names, column = draw_names(chance), chance.one_of(MODEL_COLUMNS)
    keys = draw_keys(chance, known.rows) if chance.happens(0.75) else {}
    frames = frame_per_model(known, names, keys)
    frame = stack_labelled(frames, column, chance.some_of(MODELS, models))
    options = {"model_column": column} if chance.happens(0.25) else {}
    if keys and chance.happens(0.25):
        options["on"] = list(keys)
    return Draft(single(frame), known, None, known.figures(), options=options, by_position=not keys)


def long_by_level(chance: Chance, rows: int) -> Draft:
    return _long_quantiles(chance, rows, models=1)


def long_by_level_and_model(chance: Chance, rows: int) -> Draft:
    return _long_quantiles(chance, rows, models=chance.between(2, 3))


def _long_quantiles(chance: Chance, rows: int, models: int) -> Draft:
    levels, low = chance.one_of(QUANTILE_LEVELS)
    known = draw_known(chance, max(8, rows // (models * len(levels))), models)
    names, keys = draw_names(chance), draw_keys(chance, known.rows)
    column = chance.one_of(["quantile", "quantile_level"])
    quantiles = {level: known.quantile(level) for level in levels}
    if chance.happens(0.2):  # a blank level marks a point prediction
        quantiles[np.nan] = known.predicted
    frames = []
    for model, frame in enumerate(frame_per_model(known, names, keys)):
        parts = [frame.assign(**{names.predicted[0]: each[model]}) for each in quantiles.values()]
        frames.append(stack_labelled(parts, column, list(quantiles)))
    if models == 1:
        (frame,) = frames
    else:
        frame = stack_labelled(frames, chance.one_of(MODEL_COLUMNS), chance.some_of(MODELS, models))
    options = chance.one_of([{}, {}, {"quantile_column": column}, {"on": list(keys)}])
    truth = known.figures_with_range(_coverage_key(low), low, round(1 - low, 3))
    return Draft(single(frame), known, None, truth, options=options)


def repeated_cross_validation(chance: Chance, rows: int) -> Draft:
    """Every repeat predicts each case once, and all repeats are scored."""
    repeats, folds = chance.between(1, 4), chance.between(2, 5)
    known = draw_known(chance, max(10, rows // repeats))
    names, keys = draw_names(chance, known.models), draw_keys(chance, known.rows)
    cases = np.tile(np.arange(known.rows), repeats)
    runs = known.take(cases).predicted_again(chance)
    repeat = np.repeat(np.arange(1, repeats + 1), known.rows)
    fold = np.concatenate([chance.labels(range(1, folds + 1), known.rows) for _ in range(repeats)])
    splits = chance.one_of(
        [
            {"repeat": repeat, "fold": fold},
            {"seed": repeat + 41, "fold": fold - 1},
            {"Resample": np.char.add(numbered("Fold", fold), numbered(".Rep", repeat))},
        ]
    )
    others = {name: values[cases] for name, values in keys.items()} | splits
    options = {"fold": list(splits)} if chance.happens(0.25) else {}
    frame = wide_frame(runs, names, others, cases)
    return Draft(single(frame), known, names, runs.figures(), options=options)


def _coverage_key(low: float) -> str:
    """The metric of the central range whose lower end is the quantile `low`."""
    return f"coverage@{1 - 2 * low:g}"


LAYOUTS = [
    wide,
    wide_with_named_target,
    wide_with_blanks,
    wide_with_ranges,
    wide_with_quantiles,
    long_by_model,
    long_by_level,
    long_by_level_and_model,
    repeated_cross_validation,
]
