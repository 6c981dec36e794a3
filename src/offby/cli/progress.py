"""A progress bar for long work, on a terminal only."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from offby import wording
from offby.engine import progress

_QUIET_SECONDS = 1.0


class _Bar:
    """It appears only once the work has taken a while, and leaves no trace."""

    def __init__(self) -> None:
        self._started = time.monotonic()
        self._display: Any = None

    def show(self, what: str, done: float, total: float | None) -> None:
        if time.monotonic() - self._started < _QUIET_SECONDS:
            return
        if self._display is None:
            from rich import progress as bars
            from rich.console import Console

            columns = bars.TextColumn("{task.description}", markup=False), bars.BarColumn()
            self._display = bars.Progress(*columns, console=Console(stderr=True), transient=True)
            self._display.add_task("")
        (task,) = self._display.tasks
        task.description = wording.visible(what) + ("" if total else f": {done:,.0f} rows")
        task.total, task.completed = total, done
        self._display.start()  # which does nothing once it has started

    def close(self) -> None:
        if self._display is not None:
            self._display.stop()


@contextmanager
def shown() -> Iterator[None]:
    bar = _Bar()
    token = progress.watcher.set(bar.show if sys.stderr and sys.stderr.isatty() else None)
    try:
        yield
    except KeyboardInterrupt:
        bar.close()
        print("offby: Interrupted. Nothing was written.", file=sys.stderr)
        raise
    finally:
        bar.close()
        progress.watcher.reset(token)
