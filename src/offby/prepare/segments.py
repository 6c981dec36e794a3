"""How a column sorts rows into segments: by label, by band of a number, or by period."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow.compute as pc

from offby import limits, names
from offby.engine.store import Store
from offby.errors import OffbyError
from offby.groups import Bands, Key
from offby.layout.request import Request, Term
from offby.prepare.dates import period_names
from offby.prepare.keys import BandedKey, Crossed, Distinct, Labels, Reader, too_many
from offby.prepare.values import is_date, plain
from offby.read.columns import Label
from offby.read.labels import is_number
from offby.results.layout import Layout

MOST_EXPLORED_LABELS = 200
_MOST_NUMBERS_AS_LABELS = 12
_MOST_INTEGERS_AS_LABELS = 50
_MOST_HOURS = 1 << 27
_ROWS_TO_JUDGE_BY = 2000


def refit_columns(layout: Layout) -> list[str]:
    """Those that tell the fits of a model apart: repeats such as a seed, and then `fold`."""
    others = (layout.cutoff, layout.horizon, layout.split_column, *layout.fold)
    repeats = [name for name in layout.repeats if name not in others]
    named = [n for n in repeats if names.names_a_repeat(n) or names.names_a_split(n)]
    return [*named, *layout.fold]


def to_collect(layout: Layout, request: Request, store: Store) -> dict[Reader, int]:
    """The columns whose distinct values make the keys, each with the most that are of use."""
    exact = [layout.series, layout.cutoff, layout.horizon, *refit_columns(layout)]
    wanted = [(Reader(name), limits.SEGMENTS) for name in exact if name]
    asked = dict.fromkeys(request.explored, MOST_EXPLORED_LABELS)
    for name, most in (asked | dict.fromkeys(request.by_columns, limits.SEGMENTS)).items():
        if (column := store.sample.get(Label(name))) is not None:
            most = _MOST_HOURS if is_date(column) else _most_labels(column, name, most)
            wanted.append((Reader(name, is_date(column)), most))
    wanted = [(read, most) for read, most in wanted if most and Label(read.column) in store.sample]
    return dict(sorted(wanted, key=lambda item: item[1]))


@dataclass(frozen=True)
class KeyMaker:
    """Makes keys for the rows of `store`, from what a fold over them found."""

    store: Store
    layout: Layout
    request: Request
    distinct: Mapping[Reader, Distinct]
    made: dict[tuple[str, str], Labels]

    def exact(self, column: str | None, name: str | None = None) -> Labels | None:
        """A group for each value. None where there are too many."""
        found = self.distinct.get(Reader(column or ""))
        if column is None or found is None or found.values is None:
            return None
        name = name or self.request.shown(column)
        if (column, name) not in self.made:
            ordered = getattr(self.store.sample[Label(column)].type, "ordered", False)
            self.made[column, name] = Labels.of(name, Reader(column), found, ordered)
        return self.made[column, name]

    def by(self, name: str, terms: tuple[Term, ...]) -> Key:
        keys = []
        for term in terms:
            if (key := self._key(term, limits.SEGMENTS)) is None:
                raise too_many(term.name)
            keys.append(key)
        return keys[0] if len(keys) == 1 else Crossed(name, keys, self.store)

    def explored(self, name: str) -> Key | None:
        if Label(name) not in self.store.sample or _is_identifier(self.store, name):
            return None
        key = self._key(Term(name, name), MOST_EXPLORED_LABELS)
        return key if key is not None and len(key) <= MOST_EXPLORED_LABELS else None

    def _key(self, term: Term, most: int) -> Key | None:
        assert term.column is not None
        column = self.store.sample[Label(term.column)]
        if term.grain and not is_date(column):
            raise no_dates(term)
        if term.column in (self.layout.series, self.layout.horizon) and not term.grain:
            return self.exact(term.column, term.name)
        if is_date(column):
            found = self.distinct[read := Reader(term.column, True)]
            hours = found.values.sort()
            texts = period_names(np.asarray(hours, np.int64).view("M8[h]"), term.grain)
            return Labels(term.name, read, hours, texts, found.has_missing)
        cap = _most_labels(column, term.column, most)
        values = self.distinct[Reader(term.column)].values if cap else None
        if values is not None and len(values) <= cap:
            return self.exact(term.column, term.name)
        if is_number(column.type) and cap != most:
            return BandedKey(term.name, term.column, Bands.of(plain(column)))
        return None


def no_dates(term: Term) -> OffbyError:
    return OffbyError(
        f"{term.name!r} needs dates that can be read in only one way, and {term.column!r} does "
        "not hold those. Write dates as 2024-01-31."
    )


def _most_labels(sample: Any, name: str, most: int) -> int:
    """How many values a column like this may have as labels; 0 if it is banded in any case."""
    if not is_number(sample.type):
        return most
    values = plain(_thinned(sample))
    is_whole = bool((values == np.round(values)).all())
    if is_whole and (names.names_a_code(name) or names.names_a_group(name)):
        return most
    most = _MOST_INTEGERS_AS_LABELS if is_whole else _MOST_NUMBERS_AS_LABELS
    return most if len(np.unique(values)) <= most else 0


def _is_identifier(store: Store, name: str) -> bool:
    """Whether nearly every row has its own text or its own place in a count."""
    head = _thinned(store.sample[Label(name)])
    if len(head) == 0 or is_date(head):
        return len(head) == 0
    if len(pc.unique(head)) < 0.9 * len(head):
        return False
    if not is_number(head.type) or names.names_a_code(name):
        return True
    values = plain(head)
    is_count = (values == np.round(values)).all() and len(np.unique(values)) == len(values)
    return bool(is_count and (np.ptp(values) < 2 * len(store) or (np.diff(values) > 0).all()))


def _thinned(sample: Any) -> Any:
    step = len(sample) // _ROWS_TO_JUDGE_BY + 1
    return sample.take(np.arange(0, len(sample), step)).drop_null()
