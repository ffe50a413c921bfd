"""Show how far a long call has come, on a terminal or in a notebook."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from time import monotonic

from rftheory.core.text import duration

QUIET_SECONDS, _REDRAW_SECONDS, _WIDTH = 3.0, 0.5, 48


class _Line:
    def __init__(self) -> None:
        self.began = self.drawn = monotonic()
        self.share, self.first, self.is_shown = 0.0, (0.0, 0.0), False

    def reach(self, share: float) -> None:
        now, self.share = monotonic(), max(self.share, share)
        # The pace is taken from the first piece on, which leaves out the compiling.
        self.first = self.first if self.first[1] else (now, self.share)
        is_due = now - self.began >= QUIET_SECONDS and now - self.drawn >= _REDRAW_SECONDS
        if is_due and self.first[1] < self.share < 1 and _is_watched():
            left = (now - self.first[0]) * (1 - self.share) / (self.share - self.first[1])
            self.drawn, self.is_shown = now, True
            _write(f"{self.share:.0%} done, about {duration(left)} left")


def _is_watched() -> bool:
    is_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    return is_notebook or (sys.stderr is not None and sys.stderr.isatty())


def _write(text: str) -> None:
    print(f"\r{text:{_WIDTH}}", end="" if text else "\r", file=sys.stderr, flush=True)


@dataclass
class Task:
    """A span of the whole call, in equal steps. A task that begins inside one fills that step."""

    line: _Line
    start: float
    step: float

    def advance(self) -> None:
        self.start += self.step
        self.line.reach(self.start)


_CURRENT: ContextVar[Task | None] = ContextVar("task", default=None)


@contextmanager
def task(steps: int) -> Iterator[Task]:
    outer = _CURRENT.get()
    whole = outer or Task(_Line(), 0.0, 1.0)
    token = _CURRENT.set(own := Task(whole.line, whole.start, whole.step / max(steps, 1)))
    try:
        yield own
    finally:
        _CURRENT.reset(token)
        if outer is None and own.line.is_shown:
            _write("")


def advance() -> None:
    """A step of the task that the caller is inside, if there is one."""
    if (current := _CURRENT.get()) is not None:
        current.advance()
