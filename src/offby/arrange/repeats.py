"""One row is one case for one model. Where a case comes twice, a column must say why."""

from dataclasses import replace

import numpy as np

from offby import names
from offby.arrange.headers import Headers
from offby.arrange.layouts import case_keys, repeats_cases
from offby.arrange.roles import Roles
from offby.arrange.sides import SAME_ACTUAL
from offby.arrange.stack import Stack, input_rows
from offby.arrange.values import Indices, hashed
from offby.engine.parts import Part, size_of
from offby.engine.store import ROW, Store
from offby.errors import UnclearColumnsError, listed
from offby.read import limits
from offby.read.columns import Label, Number

_FIRST_ROWS = 4096  # a sample seldom holds two rows that are neighbours
_FEWEST_REPEATED = 0.05  # of the rows
_MOST_OVERLAP = 0.4  # two models repeat half of the rows
_COLUMNS_TRIED = 50


def glances(store: Store) -> list[tuple[Part, float]]:
    """Some rows, each with the chance that they hold a given other row of its case."""
    share = size_of(store.sample) / len(store)
    head = (
        [(store.take(np.arange(_FIRST_ROWS)), 1.0)] if share < 1 < len(store) / _FIRST_ROWS else []
    )
    return [(store.sample, share), *head]


def refuse_pooled_models(
    store: Store, roles: Roles, stack: Stack | None, independent: bool
) -> list[str]:
    """`stack` holds the same rows with all their columns, if any does. Gives notes."""
    rivals = [name for name in roles.rivals if repeats_cases(store, name, replace(roles, on=()))]
    if rivals:
        raise UnclearColumnsError(
            f"The same rows come again for each label of {listed(rivals)}, and would be scored as "
            "one model. If those are models, say so with --model-column (model_column= in "
            "Python). If not, name the column with --by.",
            ["--model-column", "+".join([*roles.model_columns, *rivals])],
        )
    if roles.on or roles.unit or roles.cluster or independent:
        return []
    keys = case_keys(roles, store.sample)
    reasons = [*roles.repeats, *roles.fold, *roles.splits, *roles.by_columns, roles.horizon or ""]
    columns = [c for c in map(Label, dict.fromkeys([*keys, *reasons])) if c in store.sample]
    for part, share in glances(store) if keys else ():
        pairs = _same_cases(part, columns, Number(roles.actual))
        repeated = pairs.shape[1] / (size_of(part) * share)
        if pairs.shape[1] < 2 or repeated < _FEWEST_REPEATED:
            continue
        are_copies = all(np.array_equal(*part[model.point][pairs]) for model in roles.models)
        if roles.series and roles.time and repeated < _MOST_OVERLAP and not are_copies:
            return [
                "Some times are forecast more than once, as where a backtest's windows overlap."
            ]
        raise _unexplained(part[ROW][pairs], keys, roles, stack)
    return []


def _same_cases(part: Part, columns: list[Label], actual: Number) -> Indices:
    """Pairs of rows with the same keys, if the keys settle the actual value."""
    hashes = hashed(part[column] for column in columns)
    if np.diff(np.sort(hashes)).all():
        return np.empty((2, 0), np.intp)
    order, values = hashes.argsort(kind="stable"), part[actual].astype(np.float64)
    pairs = np.array([order[:-1], order[1:]])[:, np.diff(hashes[order]) == 0]
    pairs = pairs[:, np.isfinite(values[pairs]).all(axis=0)]
    # Many rows may have the same actual value by chance, such as 0.
    distinct, counts = np.unique(values, return_counts=True)
    usual = distinct[counts.argmax()] if counts.max() > len(values) / 2 else np.nan
    telling = values[pairs[:, (values[pairs] != usual).any(axis=0)]]
    agrees = np.isclose(telling[0], telling[1], SAME_ACTUAL, 0)
    by_chance = np.sum((counts / len(values)) ** 2) ** len(agrees) > 0.05
    is_settled = not by_chance and len(np.unique(telling)) > 1 and agrees.mean() >= 0.95
    return pairs if is_settled else pairs[:, :0]


def _unexplained(
    pairs: Indices, keys: list[str], roles: Roles, stack: Stack | None
) -> UnclearColumnsError:
    where, reasons = "", []
    if stack is not None:
        pairs = input_rows(stack.dropped, pairs[:, pairs[1].argsort()][:, :_FIRST_ROWS])
        where = f", as at {stack.place(pairs[0, 0])} and {stack.place(pairs[1, 0])}"
        reasons = _varying(stack, pairs, [roles.actual, *roles.predicted, *keys])
    message = f"Rows come twice with the same {listed(keys)} and actual value{where}. "
    if reasons:
        message += f"They differ in {listed(reasons)}. "
    return UnclearColumnsError(
        message + "If a column names models, give it as --model-column; if it names repeats of "
        "cross-validation, as --fold. Otherwise remove the copies, or score them all with "
        f"--cluster {keys[0]!r}.",
        ["--model-column", "NAME"] * bool(reasons),
    )


def _varying(stack: Stack, pairs: Indices, known: list[str]) -> list[str]:
    """The columns of few labels that tell most pairs apart."""
    others = [name for name in Headers(stack.tables).names if name not in known]
    others = [name for name in others if not names.names_a_row_number(name)][:_COLUMNS_TRIED]
    if not others:
        return []
    part = Stack.read(stack.tables, [], [], others).store.take(pairs.ravel())
    hashes = {name: hashed([part[Label(name)]]).reshape(2, -1) for name in others}
    return [
        name
        for name, own in hashes.items()
        if np.mean(own[0] != own[1]) > 0.2
        and len(np.unique(own)) <= min(limits.MODELS, own.size / 2)
    ]
