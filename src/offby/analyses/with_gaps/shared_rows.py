"""The rows that some models all predict, as predictions with no gaps."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from offby.array_types import Mask
from offby.engine.parts import Part, numbers_in
from offby.predictions import Model, Predictions


def on_shared_rows(predictions: Predictions, names: Sequence[str]) -> Predictions:
    """These models alone, on the rows that they all predict. There may be none."""
    schema = predictions.schema
    models = tuple(model for name in names for model in schema.models if model.name == name)
    kept_schema = replace(schema, models=models)
    of_other_models = set(schema.numbers) - set(kept_schema.numbers)
    columns = [column for column in predictions.store.sample if column not in of_other_models]
    store = predictions.store.where(partial(_all_predict, models), columns)
    levels = {label: on_shared_rows(level, names) for label, level in predictions.levels.items()}
    training = predictions.training and on_shared_rows(predictions.training, names)
    return replace(
        predictions,
        store=store,
        schema=kept_schema,
        setup=replace(predictions.setup, models=tuple(names), baseline=None),
        rows=replace(predictions.rows, scored=len(store)),
        training=training or None,
        levels={label: level for label, level in levels.items() if len(level)},
        has_gaps=False,
    )


def _all_predict(models: Sequence[Model], part: Part) -> Mask:
    """Which rows each of these models predicts."""
    return np.asarray(np.all([model.predicts(part) for model in models], axis=0))


def with_gaps_filled(predictions: Predictions) -> Predictions:
    """All the rows, with each missing point replaced by the mean of the other models' points.

    It shows how the rows depend on each other. No figure of a model may be taken from it.
    """
    models = predictions.schema.models
    points = tuple(Model(model.name, ("filled", model.name)) for model in models)
    return replace(
        predictions,
        store=predictions.store.view(partial(_with_filled_points, models, points)),
        schema=replace(predictions.schema, models=points),
    )


def _with_filled_points(
    models: Sequence[Model], filled_models: Sequence[Model], part: Part, _start: int
) -> Part:
    """The part with a column of points, with no gap, for each of `filled_models`."""
    has_row = np.array([model.predicts(part) for model in models])
    points = np.array([numbers_in(part, model.point) for model in models], np.float64)
    filled = np.where(has_row, points, points.mean(axis=0, where=has_row))
    return part | {model.point: line for model, line in zip(filled_models, filled, strict=True)}
