"""How a column sorts rows into segments: by label, by band of a number, or by period."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pyarrow.compute as pc

from offby import limits, names
from offby.array_types import ArrowArray
from offby.engine.parts import labels_in
from offby.engine.store import Store
from offby.errors import OffbyError
from offby.groups import Bands, Key
from offby.layout.request import KeyTerm, Request
from offby.prepare.keys import (
    BandedKey,
    CrossedKey,
    DistinctValues,
    LabelKey,
    LabelReader,
    too_many_values,
)
from offby.prepare.periods import period_names
from offby.prepare.values import as_numpy, is_date, is_ordered_categorical
from offby.read.columns import Label
from offby.read.label_arrays import is_number
from offby.results.layout import Layout

_MOST_EXPLORED_LABELS = 200
# A column of numbers with more values than these is cut into bands.
_MOST_NUMBERS_AS_LABELS = 12
_MOST_INTEGERS_AS_LABELS = 50
_MOST_HOURS = 1 << 27  # 15,000 years, so in effect no limit
_ROWS_TO_JUDGE_BY = 2000
_DISTINCT_SHARE_OF_AN_IDENTIFIER = 0.9


def refit_columns(layout: Layout) -> list[str]:
    """The columns that tell the fits of a model apart: repeats such as a seed, and then `fold`."""
    with_other_roles = (layout.cutoff, layout.horizon, layout.split_column, *layout.fold)
    repeats = [name for name in layout.repeats if name not in with_other_roles]
    seeds = [name for name in repeats if names.names_a_repeat(name) or names.names_a_split(name)]
    return [*seeds, *layout.fold]


def columns_to_collect(layout: Layout, request: Request, store: Store) -> dict[LabelReader, int]:
    """The columns whose distinct values make the keys, each with the most that are of use.

    The survey collects them all in its one pass, so that no key needs a pass of its own.
    """
    never_banded = [layout.series, layout.cutoff, layout.horizon, *refit_columns(layout)]
    wanted = [(LabelReader(name), limits.SEGMENTS) for name in never_banded if name]

    segment_limits = dict.fromkeys(request.explored, _MOST_EXPLORED_LABELS)
    segment_limits |= dict.fromkeys(request.by_columns, limits.SEGMENTS)
    for name, limit in segment_limits.items():
        if Label(name) not in store.sample:
            continue
        sample = labels_in(store.sample, Label(name))
        if is_date(sample):
            wanted.append((LabelReader(name, in_hours=True), _MOST_HOURS))
        else:
            wanted.append((LabelReader(name), _most_labels(sample, name, limit)))

    wanted = [
        (read, limit) for read, limit in wanted if limit and Label(read.column) in store.sample
    ]
    # By rising limit, so that a column that is wanted twice keeps the greater.
    return dict(sorted(wanted, key=lambda reader_and_limit: reader_and_limit[1]))


@dataclass(frozen=True)
class KeyMaker:
    """Makes keys for the rows of `store`, from the distinct values that the survey collected."""

    store: Store
    layout: Layout
    request: Request
    distinct: Mapping[LabelReader, DistinctValues]
    # By column and name, so that a series that is also in `by` is one key.
    exact_keys: dict[tuple[str, str], LabelKey] = field(default_factory=dict)

    def exact(self, column: str | None, name: str | None = None) -> LabelKey | None:
        """A key with a group for each of a column's values, and no bands or periods.

        It is None where there is no such column, or it has too many values.
        """
        if column is None:
            return None
        distinct = self.distinct.get(LabelReader(column))
        if distinct is None or distinct.values is None:
            return None
        name = name or self.request.display_name(column)
        if (column, name) not in self.exact_keys:
            ordered = is_ordered_categorical(labels_in(self.store.sample, Label(column)))
            self.exact_keys[column, name] = LabelKey.of(
                name, LabelReader(column), distinct, ordered
            )
        return self.exact_keys[column, name]

    def by(self, name: str, terms: tuple[KeyTerm, ...]) -> Key:
        """The key for one entry of `by`, with its terms crossed. Too many groups are refused."""
        keys = []
        for term in terms:
            key = self._key_of(term, limits.SEGMENTS)
            if key is None:
                raise too_many_values(term.name)
            keys.append(key)
        return keys[0] if len(keys) == 1 else CrossedKey(name, keys, self.store)

    def explored(self, name: str) -> Key | None:
        """The key for a column that `explore` searches, or None if it makes no useful segments."""
        if Label(name) not in self.store.sample or _is_identifier(self.store, name):
            return None
        key = self._key_of(KeyTerm(name, name), _MOST_EXPLORED_LABELS)
        return key if key is not None and len(key) <= _MOST_EXPLORED_LABELS else None

    def _key_of(self, term: KeyTerm, limit: int) -> Key | None:
        """The key that suits a column: periods of dates, bands of many numbers, or else labels.

        It is None where there are more labels than `limit`.
        """
        assert term.column is not None
        sample = labels_in(self.store.sample, Label(term.column))
        if term.grain and not is_date(sample):
            raise grain_needs_dates(term)
        if term.column in (self.layout.series, self.layout.horizon) and not term.grain:
            return self.exact(term.column, term.name)
        if is_date(sample):
            return self._period_key(term.name, term.column, term.grain)
        most_labels = _most_labels(sample, term.column, limit)
        # They were not collected if all the rows had too many, even where the scored ones have few.
        distinct = self.distinct.get(LabelReader(term.column))
        values = distinct.values if distinct and most_labels else None
        if values is not None and len(values) <= most_labels:
            return self.exact(term.column, term.name)
        # Only a quantity gets a lower limit. Bands of codes, such as zip codes, would mean nothing.
        is_a_quantity = is_number(sample.type) and most_labels != limit
        return (
            BandedKey(term.name, term.column, Bands.of(as_numpy(sample))) if is_a_quantity else None
        )

    def _period_key(self, name: str, column: str, grain: str | None) -> LabelKey:
        """A key that groups dates into periods: each hour that occurs gets its period's name."""
        read = LabelReader(column, in_hours=True)
        distinct = self.distinct[read]
        assert distinct.values is not None
        hours = distinct.values.sort()
        texts = period_names(np.asarray(hours, np.int64).view("M8[h]"), grain)
        return LabelKey(name, read, hours, texts, distinct.has_missing)


def grain_needs_dates(term: KeyTerm) -> OffbyError:
    """The refusal of a term such as `shop:week`, whose column holds no dates."""
    return OffbyError(
        f"{term.name!r} needs dates that can be read in only one way, and {term.column!r} does "
        "not hold those. Write dates as 2024-01-31."
    )


def _most_labels(sample: ArrowArray, name: str, limit: int) -> int:
    """How many values a column may have and still get a group for each.

    Text and numeric codes may have `limit`, and quantities only a few. It is 0 where the sample
    has too many already, so that the column is banded and its values need not be collected.
    """
    if not is_number(sample.type):
        return limit
    values = as_numpy(_thinned(sample))
    are_whole = bool((values == np.round(values)).all())
    if are_whole and (names.names_a_code(name) or names.names_a_group(name)):
        return limit
    most_labels = _MOST_INTEGERS_AS_LABELS if are_whole else _MOST_NUMBERS_AS_LABELS
    return most_labels if len(np.unique(values)) <= most_labels else 0


def _is_identifier(store: Store, name: str) -> bool:
    """Whether a column only names rows, as ids and row numbers do, or is blank: no segments."""
    sample = _thinned(labels_in(store.sample, Label(name)))
    if len(sample) == 0:
        return True
    if is_date(sample) or len(pc.unique(sample)) < _DISTINCT_SHARE_OF_AN_IDENTIFIER * len(sample):
        return False
    if not is_number(sample.type) or names.names_a_code(name):
        return True
    values = as_numpy(sample)
    if not (values == np.round(values)).all() or len(np.unique(values)) < len(values):
        return False
    # Distinct integers number the rows if they lie about as densely as those, or always rise.
    return bool(np.ptp(values) < 2 * len(store) or (np.diff(values) > 0).all())


def _thinned(sample: ArrowArray) -> ArrowArray:
    """Evenly spaced values of a sample, without nulls: enough to judge a column by, quickly."""
    step = len(sample) // _ROWS_TO_JUDGE_BY + 1
    return sample.take(np.arange(0, len(sample), step)).drop_null()
