"""Refuse a call that would take too much time or memory, unless the user has allowed it."""

import math
import os

HOURS, GIGABYTES = "RFTHEORY_MAX_HOURS", "RFTHEORY_MAX_GB"
_DEFAULTS = {HOURS: 10.0, GIGABYTES: 8.0}


def _limit(name: str) -> float:
    try:
        return float(os.environ.get(name) or _DEFAULTS[name])
    except ValueError:
        raise ValueError(f"the environment variable {name} must be a number, or inf") from None


def _check(name: str, needed: float, said: str) -> None:
    if needed > (most := _limit(name)):
        raise ValueError(
            f"{said}, past the limit of {most:g}. Use fewer points, or allow it by setting the "
            f"environment variable {name}={math.ceil(needed)}"
        )


def check_time(cells: int, seconds: float) -> None:
    hours = seconds / 3600
    _check(HOURS, hours, f"{cells:,} cells would take about {hours:,.3g} hours of one core")


def check_memory(cells: int, size: float) -> None:
    _check(GIGABYTES, size / 1e9, f"the results of {cells:,} cells would take {size / 1e9:,.3g} GB")
