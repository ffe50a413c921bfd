"""What the benchmarks share."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from typing import NamedTuple

# Source for a child process. Unlike getrusage, Linux's high-water mark excludes the parent's.
PEAK_BYTES = "1024 * int(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"


def median_seconds(*jobs: Callable[[], object], repeats: int) -> list[float]:
    """The jobs take turns, so that a drift in the machine's speed affects them alike."""
    times: list[list[float]] = [[] for _ in jobs]
    for _ in range(repeats):
        for job, record in zip(jobs, times, strict=True):
            start = time.perf_counter()
            job()
            record.append(time.perf_counter() - start)
    return [statistics.median(record) for record in times]


def in_new_process(script: str) -> str:
    return subprocess.run(
        [sys.executable, "-c", script], check=True, capture_output=True, text=True
    ).stdout


class Measured(NamedTuple):
    """One measurement, which is most often a ratio, with the times or sizes behind it."""

    what: str
    value: float
    detail: str

    def __str__(self) -> str:
        return f"{self.what}: {self.value:.4g}; {self.detail}"
