"""Tells whoever is watching how far a pass over the rows has come."""

from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from typing import TypeVar

Item = TypeVar("Item")
Watcher = Callable[[str, float, float | None], None]  # what, how much is done, and of how much

watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


def tell(what: str, done: float, total: float | None) -> None:
    if watch := watcher.get():
        watch(what, done, total)


def counted(items: Iterable[Item], total: int, what: str) -> Iterator[Item]:
    for done, item in enumerate(items, 1):
        tell(what, done, total)
        yield item
