"""Notice tasks that keep losing their workers. Dask restarts one for ever if they only retire."""

import sys
from typing import Any

MOST_LIFETIMES = 3
# Four retirements of workers that have no lifetime count as too many, as four deaths do in Dask.
_SHARE_WITHOUT_LIFETIME = MOST_LIFETIMES / 4
ADVICE = (
    "give the workers a longer --lifetime and walltime, or lower checkpoint_seconds in a deep study"
)


def announce(worker: Any, topic: str, unit: str, age: float) -> None:
    """Runs on a worker, as it starts a task, `age` seconds after it joined the run."""
    left = max(0, 1 - age / worker.lifetime) if worker.lifetime else _SHARE_WITHOUT_LIFETIME
    worker.log_event(topic, {"key": worker.get_current_task(), "unit": unit, "left": left})


class Restarts:
    """A task that began just before its worker retired is not to blame, so lifetimes are summed."""

    def __init__(self) -> None:
        self._latest: dict[str, float] = {}
        self._lost: dict[str, float] = {}

    def hear(self, event: tuple[float, dict[str, Any]]) -> None:
        start = event[1]
        if (key := start["key"]) in self._latest:
            self._lost[key] = self._lost.get(key, 0) + self._latest[key]
            print(
                f"{start['unit']} lost its worker before it had stored anything more, and starts "
                f"again; if that recurs, {ADVICE}",
                file=sys.stderr,
            )
        self._latest[key] = start["left"]

    def is_hopeless(self, key: str) -> bool:
        # A worker takes a moment to begin, so no attempt has quite a whole lifetime.
        return self._lost.get(key, 0) > MOST_LIFETIMES - 0.5
