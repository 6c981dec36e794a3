"""A table too large for memory: read once, and kept in parts as numbers and typed keys."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import pyarrow as pa

from offby.engines import local
from offby.engines import parts as engine
from offby.engines.local import LocalParts, Shelf
from offby.engines.parts import Part, Parts, joined, size_of
from offby.errors import OffbyError
from offby.sources import keys, matching

_ANCHORS = 512


def shelved(chunks: Iterable[Part], shelf: Shelf) -> LocalParts:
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

    return LocalParts(shelf.keep(part) for part in gathered() if size_of(part))


def with_typed_keys(
    tables: list[Parts], names: Mapping[str, str], optional: set[str]
) -> list[Parts]:
    """Read each key as its whole column would be read, and give it one type in all the tables.

    `names` maps a part's columns to the user's names for them.
    """
    if not names:
        return tables
    shelf = Shelf()
    typed = [local.mapped(parts, _typing(parts, names, optional), shelf) for parts in tables]
    seen: list[dict[str, set[Any]]] = [
        parts.fold(lambda _, part: _kinds(part, names), _united) or {} for parts in typed
    ]
    kinds = {name: set().union(*(own.get(name, ()) for own in seen)) for name in names}
    common = {name: matching.common_type(list(found)) for name, found in kinds.items()}

    def cast(_: int, part: Part) -> Part:
        return part | {n: matching.converted(part[n], common[n]) for n in common if n in part}

    shelf = Shelf()
    return [
        parts if all(own[n] == {common[n]} for n in own) else local.mapped(parts, cast, shelf)
        for parts, own in zip(typed, seen, strict=True)
    ]


def _typing(parts: Parts, names: Mapping[str, str], optional: set[str]) -> Any:
    """Values from all over a column anchor each part, so that dates settle alike in all."""

    def few(_: int, part: Part) -> Part:
        texts = (name for name in names if name in part and keys.is_text(part[name]))
        return {name: _thinned(part[name].cast(pa.large_string()).drop_null()) for name in texts}

    def together(a: Part, b: Part) -> Part:
        return a | b | {n: _thinned(pa.concat_arrays([a[n], b[n]])) for n in a if n in b}

    anchors = parts.fold(few, together) or {}

    def typed(column: Any, name: str) -> Any:
        if name in anchors and keys.is_text(column):
            anchored = pa.concat_arrays([column.cast(pa.large_string()), anchors[name]])
            return keys.as_key(anchored, names[name])[: len(column)]
        with suppress(OffbyError if name in optional else ()):  # type: ignore[arg-type]
            return keys.as_key(column, names[name])
        return pa.nulls(len(column))

    return lambda _, part: part | {name: typed(part[name], name) for name in names if name in part}


def _thinned(column: Any) -> Any:
    return column.take(pa.array(range(0, len(column), len(column) // _ANCHORS + 1), pa.int64()))


def _types(part: Part) -> list[Any]:
    return [getattr(column, "type", None) for column in part.values()]


def _kinds(part: Part, names: Iterable[str]) -> dict[str, set[Any]]:
    found = {name: part[name] for name in names if name in part}
    return {n: {c.type if c.null_count < len(c) else pa.null()} for n, c in found.items()}


def _united(a: dict[str, set[Any]], b: dict[str, set[Any]]) -> dict[str, set[Any]]:
    return {name: a.get(name, set()) | b.get(name, set()) for name in a | b}
