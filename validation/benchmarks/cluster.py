"""The speed of the runner: two workers against one, and its own cost for each unit."""

import os
import tempfile
import time
from collections.abc import Callable

import numpy as np
import xarray as xr

from rftheory import validation
from rftheory.validation.running import clients
from rftheory.validation.running.study import Study
from validation.benchmarks.measure import Measured


class Trivial(Study):
    """Units that take no time, so that what is left is the runner's."""

    kind = "trivial"

    def settings(self) -> dict:
        return {}

    def compute(self, unit: str) -> dict:
        return {"value": np.ones(10)}

    def combine(self, result_of: Callable) -> xr.Dataset:
        return xr.Dataset({"total": sum(result_of(unit)["value"].sum() for unit in self.units())})

    def bytes_needed(self) -> int:
        return 0


def seconds(study: Study, client: object = None) -> float:
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        validation.run_study(study, f"{folder}/result.nc", client=client)
        return time.perf_counter() - start


def flatness(where: str, client: object = None) -> Measured:
    seconds(Trivial(20, 0), client)
    few, many = (seconds(Trivial(count, 0), client) / count for count in (500, 5000))
    what = f"cost of a unit {where} at 5,000 units, against 500"
    return Measured(what, many / few, f"{1000 * many:.1f} ms")


def run() -> list[Measured]:
    def study(trials: int) -> Study:
        return validation.load_study(
            "ridge-synthetic", widths=[100, 400, 1600, 4000], trials=trials
        )

    figures, times = [flatness("in-process")], {}
    for count in (1, 2):
        with clients.local(count) as client:
            for core, worker in zip(os.sched_getaffinity(0), client.nthreads(), strict=False):
                client.run(os.sched_setaffinity, 0, [core], workers=[worker])
            # Each worker compiles once, which a long study does not notice.
            seconds(study(4), client)
            times[count] = seconds(study(32), client)
            figures += [flatness("on Dask", client)] if count == 2 else []
    what = "two single-core workers against one"
    return [*figures, Measured(what, times[1] / times[2], f"{times[2]:.1f} s for 32 units")]
