"""The kinds of Key, and the fold that finds a column's distinct values."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from offby import limits
from offby.array_types import Integers, Mask, Numbers, Objects
from offby.engine.parts import Part
from offby.engine.store import Store
from offby.errors import OffbyError
from offby.groups import Bands, Key
from offby.prepare.values import counted_in, is_ordinal, one_zero, plain, spelled
from offby.read.columns import Label
from offby.wording import MISSING

_WIDEST_TABLE = 1 << 22  # integers that span less are looked up by position
_CACHED_DICTIONARIES = 32
_ALWAYS_CROSSED = 10_000  # so few combinations are not worth a pass to find those that occur


@dataclass(frozen=True)
class Reader:
    """Reads a column from a part. `in_hours` turns dates into hours since 1970."""

    column: str
    in_hours: bool = False

    def __call__(self, part: Part) -> Any:
        column = part[Label(self.column)]
        if not self.in_hours:
            return column
        moments = plain(column)
        missing = np.isnat(moments) if column.null_count else None
        return pa.array(counted_in(moments, "h"), mask=missing)


@dataclass(frozen=True)
class Distinct:
    """A column's values, as pieces: a dictionary or a first integer, and which entries occur."""

    pieces: list[tuple[Any, Mask]] | None  # None past `most` values
    most: int
    has_missing: bool

    @classmethod
    def of(cls, column: Any, most: int) -> "Distinct":
        known = column.drop_null() if column.null_count else column
        entries: Any
        if pa.types.is_dictionary(column.type):
            domain, entries = _copied(known.dictionary), np.asarray(known.indices)
            size = len(domain)
        elif span := _span(known):
            domain = span[0] >> 16 << 16  # so that most parts agree on it
            size, entries = span[1] - domain + 1, np.asarray(known).astype(np.intp, copy=False)
            entries = entries - domain if domain else entries
        else:
            domain = pc.unique(one_zero(known))
            size, entries = len(domain), slice(None)
        used = np.zeros(size, bool)
        used[entries] = True
        pieces = [(domain, used)] if np.count_nonzero(used) <= most else None
        return cls(pieces, most, column.null_count > 0)

    def __add__(self, later: "Distinct") -> "Distinct":
        has_missing = self.has_missing or later.has_missing
        if self.pieces is None or later.pieces is None:
            return Distinct(None, self.most, has_missing)
        (domain, used), (other, more) = self.pieces[-1], later.pieces[0]
        pieces = self.pieces + later.pieces
        if type(domain) is type(other) and domain == other:
            used, more = sorted((used, more), key=len)
            more = more.copy()
            more[: len(used)] |= used
            pieces = [*self.pieces[:-1], (domain, more), *later.pieces[1:]]
        both = Distinct(pieces, self.most, has_missing)
        if len(pieces) == 1 or sum(len(used) for _, used in pieces) < _WIDEST_TABLE:
            return both
        values = both.values
        compact = None if values is None else [(values, np.ones(len(values), bool))]
        return Distinct(compact, self.most, has_missing)

    @cached_property
    def values(self) -> Any:
        """None if there are too many."""
        if self.pieces is None:
            return None
        arrays = [
            pa.array(np.flatnonzero(used) + domain)
            if isinstance(domain, int)
            else domain.filter(used)
            for domain, used in self.pieces
        ]
        arrays = [array for array in arrays if len(array)] or arrays[:1]
        kind = next((a.type for a in arrays if a.type != pa.int64()), pa.int64())
        arrays = [array.cast(kind) for array in arrays]
        values = arrays[0] if len(arrays) == 1 else pc.unique(pa.chunked_array(arrays))
        return values if len(values) <= self.most else None


def _copied(dictionary: Any) -> Any:
    """So that to keep it does not keep its whole part in memory."""
    return pa.concat_arrays([dictionary])


def _span(column: Any) -> tuple[int, int] | None:
    """The least and the greatest of integers that lie close together."""
    if not pa.types.is_integer(column.type) or len(column) == 0:
        return None
    numbers = np.asarray(column)
    low, high = int(numbers.min()), int(numbers.max())
    return (low, high) if high - low < _WIDEST_TABLE and high < 2**63 else None


class Labels(Key):
    """A group for each of `values`. Those whose `texts` are the same share one."""

    def __init__(
        self, name: str, read: Callable[[Part], Any], values: Any, texts: Any, has_missing: bool
    ) -> None:
        self.name, self.read, self._values = name, read, values
        is_ascii = not pc.string_is_ascii(texts).false_count
        # An accent can be stored in two ways that look the same.
        texts = texts if is_ascii else pc.utf8_normalize(texts, "NFC")
        last = pa.array([MISSING] * has_missing, texts.type)
        merged = pa.concat_arrays([texts, last]).dictionary_encode()
        self.texts = merged.dictionary
        groups = np.append(merged.indices, [] if has_missing else [-1])
        self._groups = groups.astype(np.min_scalar_type(-len(groups) - 1))
        self._seen: deque[tuple[Any, Integers]] = deque(maxlen=_CACHED_DICTIONARIES)

    @classmethod
    def of(cls, name: str, read: Reader, found: Distinct, ordered: bool = False) -> "Labels":
        values = found.values if ordered else found.values.take(pc.sort_indices(found.values))
        return cls(name, read, values, spelled(values), found.has_missing)

    def __getstate__(self) -> dict[str, Any]:
        kept = {k: v for k, v in vars(self).items() if k not in ("labels", "_table")}
        return kept | {"_seen": deque(maxlen=_CACHED_DICTIONARIES)}

    @property
    def grouping(self) -> str:
        return "period" * (isinstance(self.read, Reader) and self.read.in_hours)

    @cached_property
    def labels(self) -> dict[str, Objects]:
        return {self.name: self.texts.to_numpy(zero_copy_only=False)}

    def __len__(self) -> int:
        return len(self.texts)

    def codes(self, part: Part) -> Integers:
        if (known := part.get(("codes", self.read))) is not None:
            return known  # type: ignore[no-any-return]
        column = self.read(part)
        if self._table is None or column.null_count:
            return self.find(column)
        first, table = self._table
        numbers = np.asarray(column).astype(np.intp, copy=False)
        return table.take(numbers - first if first else numbers)

    def kept(self, part: Part) -> Part:
        """The codes as a column, for text that would else be hashed again on every pass."""
        return {("codes", self.read): self.codes(part)}

    def values(self, part: Part) -> Numbers | None:
        if not isinstance(self.read, Reader):
            return None
        column = part[Label(self.read.column)]
        return plain(column) if is_ordinal(column) else None

    def find(self, column: Any) -> Integers:
        """The groups of any values, which may come from another table; -1 for one that is new."""
        if pa.types.is_dictionary(column.type):
            entries = column.indices
            known = self._groups_of(column.dictionary)
            entries = entries.fill_null(len(known) - 1) if column.null_count else entries
            return known.take(np.asarray(entries))
        if column.type == self._values.type or all(
            pa.types.is_integer(c.type) and c.type != pa.uint64() for c in (column, self._values)
        ):
            codes = np.append(self._groups[:-1], -1).astype(self._groups.dtype)
            codes = codes.take(pc.index_in(one_zero(column), self._values).fill_null(-1))
        else:
            codes = np.array(pc.index_in(spelled(column), self.texts).fill_null(-1))
        if column.null_count:
            codes[np.asarray(column.is_null())] = self._groups[-1]
        return codes

    def _groups_of(self, dictionary: Any) -> Integers:
        """A dictionary is coded once, however many parts and passes use it."""
        for seen, groups in list(self._seen):
            if seen.equals(dictionary):
                return groups
        groups = np.append(self.find(dictionary), self._groups[-1:])
        self._seen.append((_copied(dictionary), groups))
        return groups

    @cached_property
    def _table(self) -> tuple[int, Integers] | None:
        if (span := _span(self._values)) is None:
            return None
        first = 0 if 0 <= span[0] <= span[1] < _WIDEST_TABLE else span[0]
        table = np.full(span[1] - first + 1, -1, self._groups.dtype)
        table[np.asarray(self._values).astype(np.intp) - first] = self._groups[:-1]
        return first, table


@dataclass(eq=False)
class BandedKey(Key):
    name: str
    column: str
    bands: Bands

    @property
    def grouping(self) -> str:
        return "band"

    @property
    def labels(self) -> dict[str, Objects]:
        return {self.name: np.array(self.bands.labels, object)}

    def __len__(self) -> int:
        return len(self.bands.labels)

    def codes(self, part: Part) -> Integers:
        return self.bands.codes(self.values(part))

    def values(self, part: Part) -> Numbers:
        return plain(part[Label(self.column)])


@dataclass(frozen=True)
class _Product:
    keys: tuple[Key, ...]

    def __call__(self, part: Part) -> Any:
        codes = tuple(key.codes(part) for key in self.keys)
        return pa.array(np.ravel_multi_index(codes, tuple(map(len, self.keys))))


class Crossed(Key):
    """The combinations of several keys' groups."""

    def __init__(self, name: str, keys: list[Key], store: Store) -> None:
        self.name, self.keys, read = name, keys, _Product(tuple(keys))
        count, found = prod(map(len, keys)), None
        if count <= _ALWAYS_CROSSED:
            found = pa.array(np.arange(count))
        elif count < 2**62:
            found = store.fold(
                lambda part, _: Distinct.of(read(part), limits.SEGMENTS), Distinct.__add__
            ).values
        if found is None:
            raise too_many(name)
        found = found.sort()
        self.members = np.unravel_index(np.asarray(found), tuple(map(len, keys)))
        self._groups = Labels(name, read, found, spelled(found), False)

    @cached_property
    def labels(self) -> dict[str, Objects]:
        return {
            name: labels[members]
            for key, members in zip(self.keys, self.members, strict=True)
            for name, labels in key.labels.items()
        }

    def __len__(self) -> int:
        return len(self._groups)

    def codes(self, part: Part) -> Integers:
        return self._groups.codes(part)


def too_many(name: str) -> OffbyError:
    return OffbyError(
        f"{name!r} has too many different values, as by takes at most {limits.SEGMENTS:,}. "
        "Group them first, or choose a coarser column."
    )
