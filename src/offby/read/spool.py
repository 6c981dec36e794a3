"""A table too large for memory: read once, and kept in parts as numbers and typed keys."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import pyarrow as pa

from offby.engine import local
from offby.engine import parts as engine
from offby.engine.local import LocalParts, Spill
from offby.engine.parts import Part, Parts, joined, size_of
from offby.errors import OffbyError
from offby.read import keys, matching

_ANCHORS = 5000

Reader = Callable[
    [Any, str], Any
]  # turns a table's column of text into numbers, where it holds those
Kinds = dict[str, set[Any]]


def shelved(chunks: Iterable[Part], spill: Spill) -> LocalParts:
    """Small chunks are put together, since every part costs each pass a little time."""

    def gathered() -> Iterator[Part]:
        waiting: list[Part] = []
        for chunk in chunks:
            waiting.append(chunk)
            same_types = all(_types(other) == _types(chunk) for other in waiting[:1])
            if not same_types:
                yield joined(waiting[:-1])
                del waiting[:-1]
            if sum(map(size_of, waiting)) >= engine.PART_ROWS // 4:
                yield joined(waiting)
                waiting.clear()
        yield joined(waiting)

    return LocalParts(spill.keep(part) for part in gathered() if size_of(part))


def with_typed_keys(
    tables: list[tuple[Parts, Reader]], names: Mapping[str, str], optional: set[str]
) -> list[Parts]:
    """Read each key as its whole column would be read, and give it one type in all the tables.

    `names` maps a part's columns to the user's names for them. Where parts read a column in
    different ways, as dates and as text, it stays as it was written.
    """
    if not names:
        return [parts for parts, _ in tables]
    typings = [_Typing(names, optional, read, _anchors(parts, names)) for parts, read in tables]

    def typed(as_written: set[str]) -> tuple[list[Parts], list[Kinds], Kinds]:
        spill = Spill()
        found = [
            local.mapped(parts, partial(typing.typed, as_written), spill)
            for (parts, _), typing in zip(tables, typings, strict=True)
        ]
        seen = [parts.fold(lambda _, part: _kinds(part, names), _united) or {} for parts in found]
        return found, seen, reduce(_united, seen)

    found, seen, kinds = typed(set())
    common = {name: matching.common_type(list(own)) for name, own in kinds.items()}
    if mixed := {n for n, own in kinds.items() if len(own) > 1 and common[n] == pa.large_string()}:
        del found
        found, seen, kinds = typed(mixed)
        common = {name: matching.common_type(list(own)) for name, own in kinds.items()}

    def cast(_: int, part: Part) -> Part:
        return part | {n: matching.converted(part[n], common[n]) for n in common if n in part}

    spill = Spill()
    return [
        parts if all(own[n] == {common[n]} for n in own) else local.mapped(parts, cast, spill)
        for parts, own in zip(found, seen, strict=True)
    ]


@dataclass(frozen=True)
class _Typing:
    names: Mapping[str, str]
    optional: set[str]
    read: Reader
    anchors: Part

    def typed(self, as_written: set[str], _: int, part: Part) -> Part:
        own = (name for name in self.names if name in part)
        return part | {n: self._typed(part[n], n, n in as_written) for n in own}

    def _typed(self, column: Any, name: str, as_written: bool) -> Any:
        size, column = len(column), keys.decoded(column)
        if as_written:
            return column
        if name in self.anchors and keys.is_text(column):
            column = pa.concat_arrays([column.cast(pa.large_string()), self.anchors[name]])
        try:
            return keys.as_key(self.read(column, name), self.names[name])[:size]
        except OffbyError:
            if name not in self.optional:
                raise
            return pa.nulls(size)


def _anchors(parts: Parts, names: Iterable[str]) -> Part:
    """Distinct values from all over each text column. With them, every part settles alike."""

    def few(_: int, part: Part) -> Part:
        columns = {name: keys.decoded(part[name]) for name in names if name in part}
        return {name: _thinned(column) for name, column in columns.items() if keys.is_text(column)}

    def together(a: Part, b: Part) -> Part:
        return a | b | {n: _thinned(pa.concat_arrays([a[n], b[n]])) for n in a if n in b}

    return parts.fold(few, together) or {}


def _thinned(text: Any) -> Any:
    column = text.unique().drop_null().cast(pa.large_string())
    return column.take(pa.array(range(0, len(column), len(column) // _ANCHORS + 1), pa.int64()))


def _types(part: Part) -> list[Any]:
    return [getattr(column, "type", None) for column in part.values()]


def _kinds(part: Part, names: Iterable[str]) -> Kinds:
    found = {name: part[name] for name in names if name in part}
    return {n: {c.type if c.null_count < len(c) else pa.null()} for n, c in found.items()}


def _united(a: Kinds, b: Kinds) -> Kinds:
    return {name: a.get(name, set()) | b.get(name, set()) for name in a | b}
