"""Compute a study's units on Dask workers. Only the client writes to disk."""

import hashlib
import os
import platform
import sys
import threading
import time
import traceback
import uuid
from collections import Counter, deque
from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import cloudpickle
import distributed

from rftheory._version import __version__
from rftheory.core.errors import UnitsFailed
from rftheory.core.spelling import argument
from rftheory.validation.running import restarts
from rftheory.validation.running.devices import environment, require_device
from rftheory.validation.running.estimates import Arrays
from rftheory.validation.running.study import Checkpoints, Study
from rftheory.validation.running.unit_store import StoredCheckpoints, Units

# Enough for an adaptive cluster to see the demand, while the scheduler's load stays flat.
_MOST_PENDING = 500
_MOST_HELD, _MOST_LOSSES, _LOOK_SECONDS = 3, 4, 1.0
_DIED = "every worker that tried it died; it may need more memory, or a longer walltime"
_OUTLASTED = f"it outlasted one worker after another; {restarts.ADVICE}"
_RESUME = "Finished units are kept; run the same command again to resume"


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
        self.held: dict[str, Mapping[str, Arrays]] = {}
        """The latest checkpoints that this worker made, by their tickets."""

    def setup(self, worker: distributed.Worker) -> None:
        self.joined = time.monotonic()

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

    start: Mapping[str, Arrays | None] = field(default_factory=dict)
    finished: dict[str, Arrays] = field(default_factory=dict)
    unfinished: Mapping[str, Arrays] = field(default_factory=dict)
    failure: str = ""
    environment: dict[str, str] = field(default_factory=dict)
    worker: str = ""
    ticket: str = ""
    """Names `unfinished` on that worker."""
    lacks_start: bool = False

    def load(self, unit: str) -> Arrays | None:
        return self.start.get(unit)

    def save(self, states: Mapping[str, Arrays]) -> None:
        self.unfinished = states
        raise _Paused


def _work(plugin: str, group: list[str], start: _Slice | str, needed: Sequence[Arrays]) -> _Slice:
    """`start` holds the group's checkpoints, or is the ticket of some that the worker may hold."""
    worker = distributed.get_worker()
    done = _Slice(worker=worker.address)
    try:
        here: Any = worker.plugins[plugin]
        if isinstance(start, str) and start not in here.held:
            return replace(done, lacks_start=True)
        restarts.announce(worker, plugin, group[0], time.monotonic() - here.joined)
        done.start = here.held.pop(start) if isinstance(start, str) else start.start
        study, done.environment = here.study, environment()
        with suppress(_Paused):
            for unit, arrays in study.compute_group(group, needed, done):
                done.finished[unit] = arrays
        if done.unfinished:
            done.ticket = uuid.uuid4().hex
            here.held[done.ticket] = {**done.start, **done.unfinished}
            here.held = dict(list(here.held.items())[-_MOST_HELD:])
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        where = f"{os.path.basename(place.filename)}, line {place.lineno}"
        done.failure = f"{type(error).__name__}: {error} ({where})"
    return replace(done, start={})


def _groups(plugin: str, units: list[str]) -> list[list[str]] | None:
    """Runs on a worker, whose device decides what is faster together."""
    here: Any = distributed.get_worker().plugins[plugin]
    # Whatever goes wrong here goes wrong again in each unit, which reports it.
    with suppress(Exception):
        return here.study.groups(units)
    return None


class _Watch(threading.Thread):
    """Says when a cluster has no workers, and cancels the tasks that would never finish."""

    def __init__(self, client: distributed.Client, tasks: Collection[Any], patience: float) -> None:
        super().__init__(daemon=True)
        self.client, self.tasks, self.patience = client, tasks, patience
        self.over, self.has_expired = threading.Event(), False
        self.restarts = restarts.Restarts()

    def run(self) -> None:
        since = None
        while not self.over.wait(_LOOK_SECONDS):
            # The main thread reports a scheduler that has gone.
            with suppress(Exception):
                if lost := [t for t in list(self.tasks) if self.restarts.is_hopeless(t.key)]:
                    self.client.cancel(lost)
                if not self.has_expired and self.client.nthreads():
                    since = None
                elif since is None:
                    since = time.monotonic()
                    print(
                        f"the cluster has no workers; waiting up to {self.patience:g} seconds",
                        file=sys.stderr,
                    )
                elif time.monotonic() - since >= self.patience:
                    self.has_expired = True
                    self.client.cancel(list(self.tasks))

    def check(self) -> None:
        if self.has_expired:
            raise ConnectionError(
                f"the cluster had no workers for {self.patience:g} seconds. {_RESUME}, with a "
                f"larger {argument('patience')} if workers are slow to start"
            )
        if self.client.status != "running":
            raise ConnectionError(f"the Dask scheduler went away. {_RESUME}")


def computed_on(
    client: distributed.Client,
    study: Study,
    missing: list[str],
    units: Units,
    *,
    device: str | None,
    patience: float,
) -> Iterator[str]:
    """Each unit once it is stored. Failures are raised together, after the rest have finished."""
    if not isinstance(client, distributed.Client) or client.status != "running":
        raise ValueError("client must be a running distributed.Client")
    if not missing:
        return
    worker_devices(client, device)
    # The same run replaces what a killed client left behind, and no other run shares the name.
    plugin = (
        "rftheory-"
        + hashlib.sha256(os.fsencode(f"{platform.node()}:{units.folder}")).hexdigest()[:16]
    )
    client.register_plugin(_StudyOnWorker(study, device), name=plugin)
    failures: dict[str, str] = {}
    try:
        yield from _collect(client, plugin, study, missing, units, failures, patience)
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
    patience: float,
) -> Iterator[str]:
    checkpoints, unfinished = StoredCheckpoints(units), set(missing)
    pending = distributed.as_completed(loop=client.loop)
    waiting: list[list[str]] = []
    ready: deque[list[str]] = deque()
    running: dict[Any, list[str]] = {}
    losses: Counter[str] = Counter()
    watch = _Watch(client, running, patience)
    awaited = {name for unit in missing for name in study.needs(unit)}

    def release_ready() -> None:
        groups = waiting[:]
        waiting.clear()
        for group in groups:
            (ready if unfinished.isdisjoint(study.needs(group[0])) else waiting).append(group)

    def submit(group: list[str], start: Any = None, worker: str | None = None) -> None:
        """No checkpoint travels in a task. A worker that lacks one asks, and gets it as data."""
        if start is None:
            start = "stored" if any(map(checkpoints.exists, group)) else _Slice()
        needed = [units.load(name) for name in study.needs(group[0])]
        # That worker holds the checkpoint, and has already compiled the step.
        placement = {"priority": 1, "workers": [worker], "allow_other_workers": True}
        future = client.submit(
            _work, plugin, group, start, needed, pure=False, **placement if worker else {}
        )
        running[future] = group
        pending.add(future)

    def send_checkpoints(group: list[str], worker: str) -> None:
        start = _Slice({unit: checkpoints.load(unit) for unit in group})
        try:
            (data,) = client.scatter([start], workers=[worker], hash=False, timeout=10)
        except OSError:
            submit(group)
        else:
            submit(group, data, worker)

    def grouped() -> list[list[str]]:
        future = client.submit(_groups, plugin, missing, pure=False)
        running[future] = []
        groups = _outcome(future)
        del running[future]
        watch.check()
        return groups if isinstance(groups, list) else study.groups(missing)

    watch.start()
    try:
        client.subscribe_topic(plugin, watch.restarts.hear)
        waiting += grouped()
        release_ready()
        while ready or running:
            while ready and len(running) < _MOST_PENDING:
                submit(ready.popleft())
            future = next(pending)
            watch.check()
            done, group = _outcome(future), running.pop(future)
            watch.check()
            if done is None and watch.restarts.is_hopeless(future.key):
                done = _Slice(failure=_OUTLASTED)
            elif done is None:
                # The checkpoint that was sent went down with its worker.
                losses[group[0]] += 1
                if losses[group[0]] < _MOST_LOSSES:
                    submit(group)
                    continue
                done = _Slice(failure=_DIED)
            if done.lacks_start:
                send_checkpoints(group, done.worker)
                continue
            del losses[group[0]]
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
                submit(left, done.ticket, done.worker)
            if not awaited.isdisjoint(done.finished):
                release_ready()
    finally:
        watch.over.set()
        if client.status == "running":
            client.cancel(list(running))
            client.unsubscribe_topic(plugin)
    failures.update({unit: "a unit that it needs failed" for group in waiting for unit in group})


def _outcome(future: distributed.Future) -> Any:
    try:
        return future.result()
    except distributed.KilledWorker:
        return _Slice(failure=_DIED)
    except CancelledError:
        return None
    finally:
        future.release()
