"""What lets a ridge model take a training `time`."""

from collections.abc import Collection, Mapping
from copy import copy
from functools import cached_property
from typing import Any

import numpy as np

from rftheory.core.model import Model, Setting
from rftheory.core.results import Floats


def is_time(name: str) -> bool:
    """A mixture has `time_1`, `time_2` and so on."""
    return name.partition("_")[0] == "time"


def with_stopping(ridge: Any, time: Any) -> Floats:
    """The ridge that regularises about as much as this one does with this stopping time."""
    with np.errstate(divide="ignore"):
        return np.asarray(ridge + np.reciprocal(np.asarray(time, np.float64)))


class Timed(Model):
    """A call that gives a time is answered by a copy of the model, with gradient flow's kernel."""

    is_timed = False

    def for_flow(self) -> Mapping[str, Any]:
        """The attributes in which that copy differs."""
        raise NotImplementedError

    @cached_property
    def _in_time(self) -> "Timed":
        found = copy(self)
        vars(found).update(self.for_flow(), is_timed=True, has_exact_chi=False, rounding=1e-10)
        return found

    def specialised(self, names: Collection[str]) -> Model:
        return self._in_time if not self.is_timed and any(map(is_time, names)) else self

    def variant(self, setting: Setting) -> dict[str, Any]:
        if not self.is_timed:
            return {}
        times = (setting.arrays.get(name, np.inf) for name in self.parameters if is_time(name))
        return {"converges": any(np.isinf(time).any() for time in times)}

    def decades(self, name: str) -> tuple[int, int]:
        """A time acts as one over a ridge."""
        first, last = self.search_decades
        return (-last, -first) if is_time(name) else (first, last)
