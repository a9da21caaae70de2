"""A progress bar for long work, in terminals and notebooks only."""

import contextlib
import contextvars
import threading
import time
from collections.abc import Iterator
from typing import Any

_PATIENCE = 2.0  # seconds


class Meter:
    """Counts fits. Retries add to the total as they become known."""

    def __init__(self, description: str = "", announced: int = 0) -> None:
        self._description, self._announced = description, announced
        self._began, self._lock = time.monotonic(), threading.Lock()
        self._expected = self._done = 0
        self._bar: Any = None
        self._closed = not description

    def add(self, expected: int = 0, done: int = 0) -> None:
        with self._lock:
            self._expected, self._done = self._expected + expected, self._done + done
            if self._closed or time.monotonic() - self._began < _PATIENCE:
                return
            self._bar = self._bar or _open_bar(self._description)
            total = max(self._announced, self._expected)
            self._bar.update(self._bar.task_ids[0], total=total, completed=self._done)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            if self._bar and not self._bar.disable:
                self._bar.stop()


def _open_bar(description: str) -> Any:
    from rich import console, progress

    screen = console.Console(stderr=True)
    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        console=screen,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
        disable=not (screen.is_jupyter or screen.file.isatty()),
    )
    bar.add_task(description)
    bar.start()
    return bar


_SILENT = Meter()
_current = contextvars.ContextVar("meter", default=_SILENT)
current_meter = _current.get


@contextlib.contextmanager
def metered(description: str, announced: int = 0) -> Iterator[None]:
    """Count the fits made within, of which at least `announced` are to come."""
    meter = Meter(description, announced)
    token = _current.set(meter)
    try:
        yield
    finally:
        _current.reset(token)
        meter.close()
