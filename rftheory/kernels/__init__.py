"""Traceable JAX: the same numbers as the host API, under `jit`, `vmap` and `grad`."""

from rftheory.kernels.traceable import advantage, risk

__all__ = ["advantage", "risk"]
