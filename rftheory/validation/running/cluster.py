"""Compute a study's units on Dask workers. Only the client writes to disk."""

import gc
import hashlib
import os
import platform
import re
import traceback
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import cloudpickle
import distributed

from rftheory._version import __version__
from rftheory.core import checks
from rftheory.core.errors import UnitsFailed
from rftheory.validation.running.devices import environment, require_device
from rftheory.validation.running.estimates import Arrays
from rftheory.validation.running.study import Checkpoints, Study
from rftheory.validation.running.unit_store import StoredCheckpoints, Units

CONNECT_SECONDS, MOST_WORKERS = 10, 256
# Enough for an adaptive cluster to see the demand, while the scheduler's load stays flat.
_MOST_PENDING = 500
_ADDRESS = re.compile(r"((tcp|tls)://)?[^/\s]+:\d{1,5}")
# Ctrl-C reaches the whole process group, and it is the client's to stop the workers.
_IGNORE_INTERRUPTS = "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)"


@contextmanager
def connect(address: str) -> Iterator[distributed.Client]:
    client, cause = None, "that is not tcp://HOST:PORT or tls://HOST:PORT"
    if _ADDRESS.fullmatch(address):
        try:
            client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            cause = f"{error!s:.120}"
    if client is None:
        # A half-made client that is left until exit hangs there.
        gc.collect()
        tls = ", and that distributed.comm.tls is set" if address.startswith("tls") else ""
        raise OSError(
            f"cannot reach a Dask scheduler at {address} ({cause}). Check that `dask scheduler` "
            f"is running at that address{tls}"
        )
    with client:
        yield client


@contextmanager
def local(workers: int, device: str | None = None) -> Iterator[distributed.Client]:
    """Worker processes on loopback, each on its own share of the cores if that can be set."""
    count = checks.whole_number("workers", workers, MOST_WORKERS)
    # Otherwise the first worker would reserve most of a GPU.
    variables = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"} | (
        {"JAX_PLATFORMS": "cpu"} if device == "cpu" else {}
    )
    with (
        distributed.LocalCluster(
            n_workers=count, threads_per_worker=1, host="127.0.0.1",
            dashboard_address="127.0.0.1:0", memory_limit=0, env=variables, silence_logs=50,
            preload=[_IGNORE_INTERRUPTS],
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):  # fmt: skip
        cores = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
        for number, worker in enumerate(client.nthreads() if count <= len(cores) else ()):
            client.run(os.sched_setaffinity, 0, cores[number::count], workers=[worker])
        yield client


def _checked_device(version: str, device: str | None) -> str:
    """Runs on a worker."""
    if version != __version__:
        raise ValueError(f"it has rftheory {__version__}; install {version} on it")
    require_device(device)
    return environment()["device"]


def worker_devices(client: distributed.Client, device: str | None) -> list[str]:
    """Each present worker's device. One that cannot run the study is refused before any work."""
    found = client.run(_checked_device, __version__, device, on_error="return")
    for worker, answer in found.items():
        if isinstance(answer, Exception):
            raise ValueError(f"the worker {worker} cannot run this study: {answer}")
    return list(found.values())


class _StudyOnWorker(distributed.WorkerPlugin):
    """The scheduler hands a plugin to each worker once, even one that joins or restarts later."""

    def __init__(self, study: Study, device: str | None) -> None:
        # Opened in the first task, so that a fault is a unit's and not the worker's.
        self.pickled, self.device, self.version = cloudpickle.dumps(study), device, __version__

    @cached_property
    def study(self) -> Study:
        _checked_device(self.version, self.device)
        study = cloudpickle.loads(self.pickled)
        study.check_memory()
        return study


class _Paused(Exception):
    """A worker has no disk to rely on, so a task ends at each checkpoint and hands it over."""


@dataclass
class _Slice(Checkpoints):
    """What one task starts from, and what it achieved."""

    start: Mapping[str, Arrays | None]
    finished: dict[str, Arrays] = field(default_factory=dict)
    unfinished: Mapping[str, Arrays] = field(default_factory=dict)
    failure: str = ""
    environment: dict[str, str] = field(default_factory=dict)
    worker: str = ""

    def load(self, unit: str) -> Arrays | None:
        return self.start[unit]

    def save(self, states: Mapping[str, Arrays]) -> None:
        self.unfinished = states
        raise _Paused


def _work(plugin: str, start: Mapping[str, Arrays | None], needed: Sequence[Arrays]) -> _Slice:
    worker, done = distributed.get_worker(), _Slice(start)
    try:
        study = worker.plugins[plugin].study  # type: ignore[attr-defined]
        done.environment = environment()
        with suppress(_Paused):
            for unit, arrays in study.compute_group(list(start), needed, done):
                done.finished[unit] = arrays
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        where = f"{os.path.basename(place.filename)}, line {place.lineno}"
        done.failure = f"{type(error).__name__}: {error} ({where})"
    done.start, done.worker = {}, worker.address
    return done


def computed_on(
    client: distributed.Client, study: Study, missing: list[str], units: Units, device: str | None
) -> Iterator[str]:
    """Each unit once it is stored. Failures are raised together, after the rest have finished."""
    if not isinstance(client, distributed.Client) or client.status != "running":
        raise ValueError("client must be a running distributed.Client")
    if not missing:
        return
    worker_devices(client, device)
    # The same run replaces what a killed client left behind, and no other run shares the name.
    plugin = (
        "rftheory-" + hashlib.sha256(f"{platform.node()}:{units.folder}".encode()).hexdigest()[:16]
    )
    client.register_plugin(_StudyOnWorker(study, device), name=plugin)
    failures: dict[str, str] = {}
    try:
        yield from _collect(client, plugin, study, missing, units, failures)
    finally:
        if client.status == "running":
            client.unregister_worker_plugin(plugin)
    if failures:
        raise UnitsFailed(failures)


def _collect(
    client: distributed.Client,
    plugin: str,
    study: Study,
    missing: list[str],
    units: Units,
    failures: dict[str, str],
) -> Iterator[str]:
    checkpoints, unfinished = StoredCheckpoints(units), set(missing)
    waiting, pending = study.groups(missing), distributed.as_completed(loop=client.loop)
    ready: deque[list[str]] = deque()
    running: dict[Any, list[str]] = {}
    awaited = {name for group in waiting for name in study.needs(group[0])}

    def release_ready() -> None:
        groups = waiting[:]
        waiting.clear()
        for group in groups:
            (ready if unfinished.isdisjoint(study.needs(group[0])) else waiting).append(group)

    def submit(group: list[str], **placement: Any) -> None:
        start = {unit: checkpoints.load(unit) for unit in group}
        needed = [units.load(name) for name in study.needs(group[0])]
        future = client.submit(_work, plugin, start, needed, pure=False, **placement)
        running[future] = group
        pending.add(future)

    release_ready()
    try:
        while ready or running:
            while ready and len(running) < _MOST_PENDING:
                submit(ready.popleft())
            future = next(pending)
            group = running.pop(future)
            if future.status == "cancelled" or client.status != "running":
                raise ConnectionError(
                    "the Dask scheduler went away. Finished units are kept; run the same command "
                    "again to resume"
                )
            done = _outcome(future)
            for unit, arrays in done.finished.items():
                units.save(unit, arrays, done.environment)
                checkpoints.discard(unit)
                unfinished.remove(unit)
                yield unit
            checkpoints.save(done.unfinished, done.environment)
            left = [unit for unit in group if unit in unfinished]
            if done.failure:
                failures.update(dict.fromkeys(left, done.failure))
            elif left:
                # That worker has already compiled the step.
                submit(left, priority=1, workers=[done.worker], allow_other_workers=True)
            if not awaited.isdisjoint(done.finished):
                release_ready()
    finally:
        if running and client.status == "running":
            client.cancel(list(running))
    failures.update({unit: "a unit that it needs failed" for group in waiting for unit in group})


def _outcome(future: distributed.Future) -> _Slice:
    try:
        return future.result()
    except distributed.KilledWorker:
        return _Slice({}, failure="every worker that tried it died; it may need more memory")
    finally:
        future.release()
