"""A progress bar for long work, on a terminal only."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from offby import wording
from offby.engine import progress

if TYPE_CHECKING:
    from rich.progress import Progress

_QUIET_SECONDS = 1.0  # work that ends sooner shows no bar


class _ProgressBar:
    """A bar on standard error that appears only once work has taken a while, and is erased."""

    def __init__(self) -> None:
        self._started = time.monotonic()
        self._display: Progress | None = None

    def show(self, what: str, done: float, total: float | None) -> None:
        """Show how far a step has come. Without a total, `done` is shown as a count of rows."""
        if time.monotonic() - self._started < _QUIET_SECONDS:
            return
        if self._display is None:
            self._display = _new_display()
        (task,) = self._display.tasks
        task.description = wording.escape_controls(what) + ("" if total else f": {done:,.0f} rows")
        task.total, task.completed = total, done
        self._display.start()  # which does nothing once it has started

    def close(self) -> None:
        """Erase the bar, if it ever appeared."""
        if self._display is not None:
            self._display.stop()


def _new_display() -> "Progress":
    """Rich's display of one task. It is imported only now, as quick work never needs it."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    description = TextColumn("{task.description}", markup=False)  # it may hold a file's name
    display = Progress(description, BarColumn(), console=Console(stderr=True), transient=True)
    display.add_task("")
    return display


@contextmanager
def shown() -> Iterator[None]:
    """Show the engine's progress during the block, and on Ctrl-C say that nothing was written."""
    bar = _ProgressBar()
    is_terminal = sys.stderr is not None and sys.stderr.isatty()
    token = progress.watcher.set(bar.show if is_terminal else None)
    try:
        yield
    except KeyboardInterrupt:
        bar.close()
        print("offby: Interrupted. Nothing was written.", file=sys.stderr)
        raise
    finally:
        bar.close()
        progress.watcher.reset(token)
