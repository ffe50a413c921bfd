"""What must hold for an expression to mean anything, and the check of it at given values."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

_ROUNDING = 1e-12


@dataclass(frozen=True)
class Condition:
    """`margin` is a number of order one that must not be negative, or a matrix with no negative
    eigenvalue."""

    margin: sp.Basic
    fault: str
    """What is wrong if it fails, and how to mend that."""
    is_strict: bool = False
    rank: int = 0
    """Those of lower rank are checked first, since later ones may rely on them."""

    def where(self, values: Mapping[sp.Symbol, sp.Expr]) -> "Condition":
        return replace(self, margin=self.margin.xreplace(values))

    def is_undecided(self) -> bool:
        """Whether it depends on the values. If it can never hold, that is an error at once."""
        if self.margin.is_Matrix:
            return True
        margin = sp.factor(self.margin)
        holds = margin.is_positive if self.is_strict else margin.is_nonnegative
        if holds is False:
            raise ValueError(self.fault)
        return holds is None


@lru_cache(maxsize=512)
def _compiled(margin: sp.Basic) -> tuple[list[str], Any]:
    symbols = sorted(margin.free_symbols, key=str)
    entries = list(margin) if margin.is_Matrix else [margin]
    return [symbol.name for symbol in symbols], sp.lambdify(symbols, entries, "scipy", dummify=True)


def check(conditions: Iterable[Condition], values: Mapping[str, Any]) -> None:
    """Raise at the first cell that breaks one. Those that need an absent value are passed over."""
    for condition in conditions:
        names, function = _compiled(condition.margin)
        if not values.keys() >= {*names}:
            continue
        arrays = np.broadcast_arrays(*(np.asarray(values[name], np.float64) for name in names))
        with np.errstate(all="ignore"):
            entries = np.stack(
                np.broadcast_arrays(*function(*arrays), *arrays)[: -len(arrays) or None], axis=-1
            ).astype(np.float64)
        margin = entries[..., 0]
        if condition.margin.is_Matrix:
            square = np.nan_to_num(entries, posinf=0).reshape(
                *margin.shape, *condition.margin.shape
            )
            margin = np.linalg.eigvalsh(square)[..., 0] / (1 + abs(square).max(axis=(-2, -1)))
        if (is_broken := margin <= 0 if condition.is_strict else margin < -_ROUNDING).any():
            cell = [
                f"{n}={array[is_broken].flat[0]:g}"
                for n, array in zip(names, arrays, strict=True)
                if n != "split"
            ]
            raise ValueError(
                f"at {', '.join(cell)}, {condition.fault}" if cell else condition.fault
            )
