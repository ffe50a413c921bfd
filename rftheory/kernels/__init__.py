"""Traceable JAX: the same numbers as the host API, under `jit`, `vmap` and `grad`."""

from typing import TYPE_CHECKING

from rftheory.core.exports import on_demand

if TYPE_CHECKING:
    from rftheory.api.traceable import advantage, anova, classification, mixture, risk

__all__ = ["advantage", "anova", "classification", "mixture", "risk"]
__getattr__ = on_demand(__name__, {"api.traceable": "advantage anova classification mixture risk"})


def __dir__() -> list[str]:
    return __all__
