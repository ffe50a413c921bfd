"""Reach a Dask scheduler, or start workers on this machine."""

import gc
import multiprocessing.resource_tracker
import os
import re
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import dask
import distributed

from rftheory.core import checks
from rftheory.validation.running import devices

CONNECT_SECONDS, MOST_WORKERS = 10, 256
_ADDRESS = re.compile(r"((tcp|tls)://)?[^/\s]+:\d{1,5}")
# Ctrl-C reaches the whole process group, and it is the client's to stop the workers.
_IGNORE_INTERRUPTS = "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)"
# By default Dask gives up on a worker whose restart takes over 15 seconds.
_KEEP_RESTARTING = {"distributed.deploy.lost-worker-timeout": "24 hours"}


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
def _interrupts_deferred() -> Iterator[None]:
    """Ctrl-C waits for the end of this block. Processes that start inside it never hear one."""
    if threading.current_thread() is not threading.main_thread() or os.name != "posix":
        yield
        return
    # Starting this helper process would lift the block again.
    multiprocessing.resource_tracker.ensure_running()
    heard = threading.Event()
    handler = signal.signal(signal.SIGINT, lambda *_: heard.set())
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        signal.signal(signal.SIGINT, handler)
    if heard.is_set():
        signal.raise_signal(signal.SIGINT)


@contextmanager
def local(workers: int, device: str | None = None) -> Iterator[distributed.Client]:
    """Worker processes on loopback, each with its own share of the cores and of the GPUs."""
    count = checks.whole_number("workers", workers, MOST_WORKERS)
    shared = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    options = shared | {"nthreads": 1, "memory_limit": 0, "silence_logs": 50, "dashboard": False}
    nannies = {
        number: {
            "cls": distributed.Nanny,
            "options": options | {"env": variables, "preload": [_IGNORE_INTERRUPTS]},
        }
        for number, variables in enumerate(devices.of_workers(count, device))
    }
    scheduler = {"cls": distributed.Scheduler, "options": shared | {"port": 0}}
    with ExitStack() as stack:
        stack.enter_context(dask.config.set(_KEEP_RESTARTING))
        with _interrupts_deferred():
            cluster = distributed.SpecCluster(nannies, scheduler, nannies[0], silence_logs=50)
            stack.enter_context(cluster)
            client = stack.enter_context(distributed.Client(cluster, set_as_default=False))
        cores = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
        for number, worker in enumerate(client.nthreads() if count <= len(cores) else ()):
            client.run(os.sched_setaffinity, 0, cores[number::count], workers=[worker])
        yield client
