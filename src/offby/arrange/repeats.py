"""One row is one case for one model. Where a case comes twice, a column must say why."""

from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from offby import names
from offby.arrange.headers import Headers
from offby.arrange.layouts import case_keys, repeats_cases
from offby.arrange.roles import Roles
from offby.arrange.sides import SAME_ACTUAL
from offby.arrange.stack import Stack, input_rows
from offby.arrange.values import Hashes, Indices, hashed
from offby.engine.parts import Part, size_of
from offby.engine.store import ROW, Store
from offby.errors import UnclearColumnsError, listed
from offby.read import limits
from offby.read.columns import Label, Number

_FIRST_ROWS = 4096  # a sample seldom holds two rows that are neighbours
_FEWEST_REPEATED = 0.05  # of the rows
_MOST_OVERLAP = 0.4  # two models repeat half of the rows
_COLUMNS_TRIED = 50
_VALUES_TRIED = (20, 200)  # the fewest and the most
_MOST_REPEATS = 20


def glances(store: Store) -> list[tuple[Part, float]]:
    """Some rows, each with the chance that they hold a given other row of its case."""
    if (share := size_of(store.sample) / len(store)) == 1:
        return [(store.sample, share)]
    return [(store.sample, share), (store.take(np.arange(min(_FIRST_ROWS, len(store)))), 1)]


def explained(store: Store, roles: Roles, stack: Stack | None, independent: bool) -> Roles:
    """With what repeated cases show. `stack` has the same rows with all their columns, if any."""
    if rivals := [n for n in roles.rivals if repeats_cases(store, n, replace(roles, on=()))]:
        raise UnclearColumnsError(
            f"The same rows come again for each label of {listed(rivals)}, and would be scored as "
            "one model. If those are models, say so with --model-column (model_column= in "
            "Python). If not, name the column with --by.",
            ["--model-column", "+".join([*roles.model_columns, *rivals])],
        )
    if roles.on or roles.unit or roles.cluster or independent:
        return roles
    leads = [name for name in roles.dates if names.may_name_a_horizon(name)]
    keys = [name for name in case_keys(roles, store.sample) if name not in leads]
    given = [*roles.repeats, *roles.fold, *roles.splits, *roles.by_columns, roles.horizon or ""]
    reasons = [name for name in (*given, *leads) if Label(name) in store.sample]
    actual = Number(roles.actual)
    for part, share in glances(store) if keys else ():
        fewest = max(_FEWEST_REPEATED * size_of(part) * share, 2)
        if (pairs := _pairs(part, keys)).shape[1] < fewest or not _agree(part[actual], pairs):
            continue
        if (pairs := _pairs(part, keys + reasons)).shape[1] < fewest:
            is_lead = leads and roles.time and _pairs(part, keys + leads[:1]).shape[1] < fewest
            return replace(roles, horizon=roles.horizon or leads[0]) if is_lead else roles
        are_copies = all(np.array_equal(*part[model.point][pairs]) for model in roles.models)
        is_overlap = pairs.shape[1] < _MOST_OVERLAP * size_of(part) * share and not are_copies
        if not (roles.series and roles.time and is_overlap):
            raise _unexplained(part[ROW][pairs], keys, roles, stack)
        note = "Some times are forecast more than once, as where a backtest's windows overlap."
        return replace(roles, notes=(*roles.notes, note))
    if roles.series or roles.cutoff or (cases := _by_actual_value(store, actual)) is None:
        return roles
    # With no key, only a column that has a label for each time that a case comes is a doubt.
    for name, own in ({} if reasons else _other_columns(stack, cases, keys, roles)).items():
        if len(np.unique(own)) == cases.shape[1] and np.diff(np.sort(own)).all():
            raise UnclearColumnsError(
                f"The same actual values come again for each label of {name!r}. If it names "
                "models, give it as --model-column; if repeats of cross-validation, as --fold; "
                "and otherwise as --by.",
                ["--model-column", "NAME"],
            )
    return replace(roles, repeats_actuals=True)


def _pairs(part: Part, keys: list[str]) -> Indices:
    """Each row that has the keys of an earlier one, under that one."""
    hashes = hashed(part[Label(name)] for name in dict.fromkeys(keys))
    if np.diff(np.sort(hashes)).all():
        return np.empty((2, 0), np.intp)
    order = hashes.argsort(kind="stable")
    return np.array([order[:-1], order[1:]])[:, np.diff(hashes[order]) == 0]


def _agree(values: np.ndarray, pairs: Indices) -> bool:
    """Whether the pairs have one actual value each. Many may share one such as 0 by chance."""
    values = values.astype(np.float64)
    distinct, counts = np.unique(values, return_counts=True)
    usual = distinct[counts.argmax()] if counts.max() > len(values) / 2 else np.nan
    both = values[pairs]
    both = both[:, np.isfinite(both).all(axis=0) & (both != usual).any(axis=0)]
    if np.sum((counts / len(values)) ** 2) ** both.shape[1] > 0.05 or len(np.unique(both)) < 2:
        return False
    return bool(np.isclose(both[0], both[1], SAME_ACTUAL, 0).mean() >= 0.95)


def _by_actual_value(store: Store, actual: Number) -> Indices | None:
    """Some cases' rows, if each actual value comes as often as the next, and not just once."""
    drawn, share = store.sample[actual], size_of(store.sample) / len(store)
    values = np.unique(drawn, return_counts=True)[0]  # by sorting, which is the quicker way
    again = len(drawn) / len(values) - 1
    if len(values) < _VALUES_TRIED[0] or not share / 4 < again <= share * _MOST_REPEATS:
        return None
    tried = values[:: -(-len(values) // _VALUES_TRIED[1])]

    def is_tried(part: Part) -> np.ndarray:
        return np.asarray(pc.is_in(part[actual], pc.unique(tried)))

    rows = store.sample if share == 1 else store.where(is_tried, [actual]).sample  # type: ignore[list-item]
    order = rows[actual].argsort(kind="stable")
    _, firsts, counts = np.unique(rows[actual][order], return_index=True, return_counts=True)
    times = int(counts.min())
    if times < 2 or (counts % times).any():
        return None
    firsts = firsts[counts == times][: _VALUES_TRIED[1]]
    return rows[ROW][order[firsts[:, None] + np.arange(times)]]  # type: ignore[no-any-return]


def _unexplained(
    pairs: Indices, keys: list[str], roles: Roles, stack: Stack | None
) -> UnclearColumnsError:
    pairs = pairs[:, pairs[1].argsort()][:, :_FIRST_ROWS]
    places = [stack.place(row) for row in input_rows(stack.dropped, pairs[:, 0])] if stack else []
    reasons = [
        name
        for name, own in _other_columns(stack, pairs, keys, roles).items()
        if np.mean(own[0] != own[1]) > 0.2
        and len(np.unique(own)) <= min(limits.MODELS, own.size / 2)
    ]
    return UnclearColumnsError(
        f"Rows come twice with the same {listed(keys)} and actual value"
        + (f", as at {' and '.join(places)}. " if places else ". ")
        + (f"They differ in {listed(reasons)}. " if reasons else "")
        + "Give a column of models as --model-column, or one of repeats as --fold; call that of "
        "the forecasts' origins cutoff. Otherwise remove the copies, or score them all with "
        f"--cluster {keys[0]!r}.",
        ["--model-column", "NAME"] * bool(reasons),
    )


def _other_columns(
    stack: Stack | None, rows: Indices, known: list[str], roles: Roles
) -> dict[str, Hashes]:
    """Their hashes at some rows, from a second reading."""
    known = [*known, roles.actual, *roles.predicted]
    others = [name for name in Headers(stack.tables if stack else []).names if name not in known]
    others = [name for name in others if not names.names_a_row_number(name)][:_COLUMNS_TRIED]
    if stack is None or not others:
        return {}
    store = Stack.read(stack.tables, [], [], others).store
    part = store.take(input_rows(stack.dropped, rows.ravel()))
    return {name: hashed([part[Label(name)]]).reshape(rows.shape) for name in others}
