"""Choose the device for a call of the theory."""

import os
from contextlib import suppress
from functools import cache
from typing import Any

import jax

LEAST_FOR_AN_ACCELERATOR = 2**18
"""A smaller call is over on the CPU before a GPU would have its inputs."""


_first_process = cache(os.getpid)


def claim() -> None:
    """Before any use of JAX. Its threads do not survive a fork, so a child would wait for ever."""
    if _first_process() != os.getpid():
        raise RuntimeError(
            "this process was forked from one that had already used rftheory, and JAX would hang "
            'in it. Start workers with multiprocessing.get_context("spawn") instead'
        )


def host() -> Any:
    """The CPU, unless JAX_PLATFORMS rules it out."""
    claim()
    return _host()


@cache
def _host() -> Any:
    with suppress(RuntimeError):
        return jax.local_devices(backend="cpu")[0]
    return jax.local_devices()[0]


def device_for(work: int) -> Any:
    """`work` counts cells of the Gaussian theory. A large call goes to JAX's default device."""
    claim()
    chosen = jax.config.jax_default_device  # type: ignore[attr-defined]
    if work < LEAST_FOR_AN_ACCELERATOR:
        return host()
    return jax.local_devices(backend=chosen)[0] if isinstance(chosen, str | None) else chosen
