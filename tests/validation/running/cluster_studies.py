"""A study whose units can be watched and spoilt. Workers import it from here."""

import os
import time
from pathlib import Path

import numpy as np
import xarray as xr

from rftheory.validation.running.study import Study


class Watched(Study):
    """Each start of a unit, and each arrival in a process, leaves a line in `log`."""

    kind = "watched"

    def __init__(self, log, trials, broken=(), hold=None):
        super().__init__(trials, seed=0)
        self.log, self.broken, self.hold = Path(log), broken, hold

    def _note(self, event):
        with self.log.open("a") as file:
            file.write(f"{event} {os.getpid()}\n")

    def events(self):
        return (
            [line.split() for line in self.log.read_text().splitlines()]
            if self.log.exists()
            else []
        )

    def __setstate__(self, state):
        vars(self).update(state)
        self._note("arrived")

    def settings(self):
        return {}

    def units(self):
        return ["first", *super().units()]

    def needs(self, unit):
        return [] if unit == "first" else ["first"]

    def compute(self, unit, *needed):
        self._note(unit)
        if unit in self.broken:
            raise FloatingPointError(f"{unit} is broken")
        while unit == self.hold and not self.log.with_name("go").exists():
            time.sleep(0.02)
        own = np.random.default_rng(self.seed_of(unit)).random()
        return {"value": np.array(own + sum(arrays["value"] for arrays in needed))}

    def combine(self, result_of):
        return xr.Dataset({"value": ("unit", [result_of(unit)["value"] for unit in self.units()])})

    def bytes_needed(self):
        return 0


class Independent(Watched):
    def units(self):
        return super().units()[1:]

    def needs(self, unit):
        return []


class PairedOnWorkers(Independent):
    """Like ridge trials, which form batches only in a process that has a GPU."""

    def __init__(self, log, trials):
        super().__init__(log, trials)
        self.client_process = os.getpid()

    def groups(self, units):
        size = 1 if os.getpid() == self.client_process else 2
        return [units[start : start + size] for start in range(0, len(units), size)]

    def compute_group(self, units, needed, checkpoints):
        return [(unit, {"value": np.array(len(units))}) for unit in units]
