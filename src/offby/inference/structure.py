"""Which rows go together: as the user says or, failing that, as the sample shows."""

from dataclasses import replace

import numpy as np

from offby.array_types import Floats, Hashes
from offby.groups import Identifier
from offby.inference.units import FEWEST_UNITS, MOST_CROSSED, MOST_UNITS, Clusters, Timeline, Units
from offby.predictions import Predictions
from offby.scan.batch import Batch, ModelArrays
from offby.scan.queries import ModelRows

_FEWEST_SORTED = 20
_ROWS_TO_TELL_BY = 4096
_DESIGN_EFFECT = 1.5
_SURE = 3.2  # standard errors
_FEWEST_CLUSTERS = FEWEST_UNITS
_MOST_MODELS = 10
_OVERRIDE = "--cluster or --independent overrides that."


def units_of(predictions: Predictions, models: list[ModelRows], independent: bool) -> Units:
    schema, drawn, seed = predictions.schema, predictions.store.sample, predictions.setup.seed
    rows, time, cluster, note = len(predictions), schema.time, schema.cluster, None
    if independent:
        return Units("independent", rows, seed)
    samples = [data.sample() for data in models[:_MOST_MODELS]]
    timeline = Timeline(time, np.unique(time.values(drawn))) if time else None
    if cluster is None:
        cluster, note = _hidden_cluster(predictions, samples, timeline)
    few = timeline and len(timeline.moments) < FEWEST_UNITS
    if timeline and few and not timeline.time.named and cluster is None:
        timeline = None
    if cluster is None and timeline is None and schema.refits and schema.refits.test_ratio is None:
        cluster = schema.refits.case
    if cluster is not None:
        units = replace(cluster_units(predictions, cluster), note=note)
        if timeline:
            return replace(
                units, structure="time and cluster", timeline=timeline, most=MOST_CROSSED
            )
        return units
    if timeline:
        return Units("time", rows, seed, timeline)
    if order := _sorted_by(predictions, samples):
        note = (
            f"The rows are sorted by {order}, so they count as independent; --time or --cluster "
            "overrides that."
        )
        return Units("independent", rows, seed, note=note)
    return Units("rows", rows, seed)


def cluster_units(predictions: Predictions, cluster: Identifier) -> Units:
    seen, seed = np.unique(cluster.hashes(predictions.store.sample)), predictions.setup.seed
    clusters = Clusters(cluster, seen if len(seen) <= MOST_UNITS else None, seed)
    return Units("cluster", len(predictions), seed, None, clusters)


def _hidden_cluster(
    predictions: Predictions, samples: list[Batch], timeline: Timeline | None
) -> tuple[Identifier | None, str | None]:
    schema, drawn = predictions.schema, predictions.store.sample
    if timeline and (series := schema.series) and len(series) >= _FEWEST_CLUSTERS:
        # One cutoff's dates are one forecast, whose errors last. Few of those show too little.
        steps, dates = timeline.steps(drawn), len(timeline.moments)
        if schema.horizon is not None:
            pairs = np.unique(schema.horizon.codes(drawn).astype(np.intp) * dates + steps)
            dates = np.bincount(pairs // dates).max()
        if dates < FEWEST_UNITS:
            few = "cutoffs" if schema.horizon else "dates"
            note = f"With so few {few}, the intervals also take each series as a unit; {_OVERRIDE}"
            return Identifier(series.name, lambda p: series.codes(p).astype(np.uint64)), note
    if timeline and timeline.time.named:
        return None, None
    rows = len(predictions)
    effects = {own: _design_effect(own.hashes(drawn), samples, rows) for own in schema.identifiers}
    if max(effects.values(), default=0) <= _DESIGN_EFFECT:
        return None, None
    found = max(effects, key=effects.__getitem__)
    related = f"Rows with the same {found.name} have related errors"
    return found, f"{related}, so the intervals take them together; {_OVERRIDE}"


@np.errstate(all="ignore")
def _sorted_by(predictions: Predictions, samples: list[Batch]) -> str | None:
    """Such an order makes neighbours alike, and says nothing of time."""
    if len(predictions) < _FEWEST_SORTED:
        return None
    rows = slice(None, None, len(samples[0]) // _ROWS_TO_TELL_BY + 1)
    actual, predicted = samples[0].actual[rows], [batch.predicted[rows] for batch in samples]
    errors = [(actual - own) / scale for own in predicted for scale in (1, actual)]
    if any(map(_is_monotone, (*errors, *map(np.abs, errors)))):
        return "an error"
    named = {"the actual value": [actual], "a prediction": predicted}
    order = next((name for name, own in named.items() if any(map(_is_monotone, own))), None)
    return order if order and not _persist_off_their_trend(predictions, len(samples)) else None


def _is_monotone(values: Floats) -> bool:
    rises = np.diff(values) / (np.abs(values[1:]) + 1e-300)
    return bool((rises > 1e-9).any() != (rises < -1e-9).any())


def _persist_off_their_trend(predictions: Predictions, models: int) -> bool:
    """As they do in a series that only rises. Sorting gives errors no more than a smooth trend."""
    size = min(len(predictions) * 4 // 5, _ROWS_TO_TELL_BY) // 8 * 8
    part = predictions.store.take(np.arange(size) + (len(predictions) - size) // 2)
    for model in range(models):
        errors = ModelArrays.of(part, predictions.schema, model).batch().error.reshape(8, -1)
        for own in (errors, np.abs(errors)):
            signs = np.sign(own - np.median(own, axis=1, keepdims=True))
            products = signs[:, 1:] * signs[:, :-1]
            if products.sum() > _SURE * np.sqrt(np.square(products).sum()):
                return True
    return False


@np.errstate(all="ignore")
def _design_effect(hashes: Hashes, samples: list[Batch], rows: int) -> float:
    """How many times the variance grows where rows of a group go together; 0 if that is unsure."""
    _, groups, sizes = np.unique(hashes, return_inverse=True, return_counts=True)
    if np.count_nonzero(sizes > 1) < _FEWEST_CLUSTERS:
        return 0
    errors = [batch.weighted(batch.error) for batch in samples]
    misses = np.abs(errors)
    effect = 0.0
    for values in (*errors, *misses, *(misses[1:] - misses[0])):
        gaps = (values - values.mean()) / np.abs(values).max()
        own, fourth = (np.bincount(groups, gaps**power) for power in (2, 4))
        pairs = (np.bincount(groups, gaps) ** 2 - own).sum()
        # A pair is in the sample only if both of its rows are.
        if pairs > _SURE * np.sqrt(2 * (own**2 - fourth).sum()) and own.sum() > 1e-20:
            effect = max(effect, 1 + pairs / own.sum() * rows / len(hashes))
    return effect
