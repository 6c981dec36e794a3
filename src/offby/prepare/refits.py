"""Which rows come from one fit of the models: a fold, a random split or a seed."""

from functools import partial

import numpy as np

from offby import names
from offby.array_types import Hashes
from offby.engine.parts import Part
from offby.groups import Identifier, Key
from offby.predictions import Refits
from offby.prepare.keys import Crossed, too_many
from offby.prepare.repeats import as_key
from offby.prepare.segments import KeyMaker, refit_columns
from offby.prepare.values import hashed, numbered
from offby.read.columns import Label, Number

_SAME_CASES = 0.8  # of a fit's cases are any other's too, where the fits are seeds


def refits_of(segments: KeyMaker, independent: bool) -> Refits | None:
    layout, sample = segments.layout, segments.store.sample
    columns = [name for name in refit_columns(layout) if Label(name) in sample]
    if not columns or (independent and not layout.fold):
        return None
    exact = [segments.exact(name) for name in columns]
    if None in exact:
        raise too_many(columns[exact.index(None)])
    keys: list[Key] = [*filter(None, exact)]
    key = Crossed("+".join(columns), keys, segments.store) if keys[1:] else keys[0]
    labels = [Label(name) for name in layout.case if Label(name) in sample]
    case = Identifier("case", partial(_case_hashes, Number(layout.actual), labels))
    share = 0.0
    if labels or not names.names_a_fold(columns[-1]):  # stratified folds share their values
        fits = key.codes(sample).astype(np.intp)
        share = _chance_of_one_case(case.hashes(sample), fits) * len(segments.store)
        share /= len(np.unique(fits))
    if share > _SAME_CASES:
        return Refits(key, case, None)
    test_ratio = max(share / (1 - share), 1 / max(len(keys[-1]) - 1, 1))
    return Refits(key, case, test_ratio, keys[0] if keys[1:] else None)


def _case_hashes(actual: Number, labels: list[Label], part: Part) -> Hashes:
    return hashed([as_key(part[actual]), *(part[label] for label in labels)])


@np.errstate(all="ignore")
def _chance_of_one_case(cases: Hashes, fits: np.ndarray) -> float:
    """That two rows of different fits are one case. Rows of one fit show how often values tie."""

    def pairs(*columns: np.ndarray) -> np.float64:
        sizes = np.bincount(numbered(columns))
        return np.float64((sizes * (sizes - 1.0)).sum())

    within, tied = pairs(fits), pairs(cases, fits)
    across = (pairs(cases) - tied) / (len(cases) * (len(cases) - 1.0) - within)
    ties = np.nan_to_num(tied / within)
    return float(np.clip(np.nan_to_num((across - ties) / (1 - ties)), 0, 1))
