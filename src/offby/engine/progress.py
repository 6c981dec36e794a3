"""Tells whoever is watching how far a pass over the rows has come."""

from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from typing import TypeVar

Item = TypeVar("Item")
Watcher = Callable[[str, float, float | None], None]  # what, how much is done, and of how much

# The command sets this to draw its bar. In the library there is none.
watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


def tell(what: str, done: float, total: float | None) -> None:
    """Report progress to the watcher, if there is one. `total` is None where it is not known."""
    if watch := watcher.get():
        watch(what, done, total)


def counted(items: Iterable[Item], total: int, what: str) -> Iterator[Item]:
    """The same items, with the progress reported as each one arrives."""
    for done, item in enumerate(items, 1):
        tell(what, done, total)
        yield item
