"""The modes of a `Spectrum` in a formula: the sums over them, and their root."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import mpmath as mp
import numpy as np
import sympy as sp
from jax import Array

from rftheory.solvers.sources import any_root
from rftheory.spectra import tabulation
from rftheory.spectra.modes import Modes
from rftheory.symbolic.algebra import symbols as sym
from rftheory.symbolic.algebra.symbols import kappa
from rftheory.symbolic.quantities.roots import OwnRoot, as_mpf
from rftheory.symbolic.quantities.totals import Listing, Total
from rftheory.symbolic.theory import pair, spectral
from rftheory.symbolic.theory.spectral import power

eta, repeats = sym.positive("eta repeats")
_AMOUNTS = {repeats: sym.tested(repeats), power: sym.tested(power)}
SAMPLED = (
    "a data set's spectrum is corrected for the sampling of its rows, which the formulas do not "
    "show. Take the numbers from the derivation's phase_map or model, or from to_jax of its terms"
)


def exact(number: float) -> sp.Rational:
    """The shortest decimal that rounds to it."""
    return sp.Rational(repr(float(number)))


@dataclass(frozen=True)
class Listed:
    """A long list is condensed to a short one, whose sums are the same to about 14 digits."""

    over: Listing
    tail: sp.Expr
    unlearnable: sp.Expr
    mean: sp.Expr
    """μ₀², where further layers make it a mode of the last one only."""
    is_sampled: bool

    @classmethod
    def of(cls, modes: Modes, is_deep: bool) -> Self:
        hidden = tabulation.for_layers(modes) if is_deep else None
        short = hidden.modes if hidden else tabulation.condense(modes)
        columns = (
            short.eigenvalues * modes.trace,
            short.counts,
            short.powers,
            *(short.shift or ()),
        )
        rows = tuple(tuple(row) for row in np.column_stack(columns).tolist() if row[0] > 0)
        symbols = (eta, *_AMOUNTS, *_AMOUNTS.values())[: len(columns)]
        mean = modes.moments[0] ** 2 if hidden and modes.moments else 0
        tail, unlearnable = modes.tail_trace if short.tail else 0, float(short.unlearnable)
        listing = Listing(symbols, rows or ((1.0, *[0.0] * (len(columns) - 1)),))
        return cls(listing, exact(tail), exact(unlearnable), exact(mean), modes.rows is not None)

    @property
    def is_shifted(self) -> bool:
        return len(self.over.symbols) > 3

    @property
    def rank(self) -> sp.Expr:
        return sp.oo if self.tail else exact(sum(row[1] for row in self.over.rows))

    def learned(self) -> sp.Expr:
        """df without the tail."""
        return Total.of(repeats * eta / (eta + kappa), [kappa], self.over)

    def sums(self, is_one_root: bool, on_test: bool = False) -> dict[sp.Symbol, sp.Expr]:
        """`pair.SUMS` without the tail, in κ or in the two members' κ."""
        roots = (kappa, kappa) if is_one_root else (pair.kappa_a, pair.kappa_b)
        shares = ((spectral.s_a, spectral.c_a), (spectral.s_b, spectral.c_b))
        at: dict[sp.Symbol, sp.Expr] = {}
        for (learned, missed), root in zip(shares, roots, strict=True):
            at |= {learned: eta / (eta + root), missed: root / (eta + root)}
        found = {}
        for name, part in spectral.mode_sums().items():
            summand = part.xreplace(at) * (1 if part.has(power) else repeats)
            summand = summand.xreplace(_AMOUNTS) if on_test else summand
            found[name] = Total.of(summand, [*dict.fromkeys(roots)], self.over)
        return found | {pair.B: found[pair.B] + self.unlearnable}

    def check_exact(self) -> None:
        if self.is_sampled:
            raise ValueError(SAMPLED)


@dataclass(frozen=True)
class ListedRoot(OwnRoot):
    modes: Listed = field(kw_only=True)

    def __getstate__(self) -> dict[str, Any]:
        return {"df": self.df, "modes": self.modes}

    @cached_property
    def _totals(self) -> tuple[sp.Expr, sp.Expr]:
        self.modes.check_exact()
        sums = self.modes.sums(is_one_root=True)
        return sums[pair.G], sums[pair.h_ab]

    @cached_property
    def sums(self) -> dict[sp.Symbol, sp.Expr]:
        df2, h = self._totals
        return {sym.df: self.df, sym.df2: df2, sym.h: h + self.modes.tail / kappa}

    @cached_property
    def _in_mpmath(self) -> Callable[..., list[mp.mpf]]:
        def sums(root: mp.mpf) -> list[mp.mpf]:
            df2, h = (total.root.at(root) for total in self._totals)
            h += as_mpf(self.modes.tail) / root
            return [df2 + h, df2, h]

        return sums

    @cached_property
    def _solver(self) -> Callable[..., Sequence[Array]]:
        def sums(root: Array) -> tuple[Array, ...]:
            df2, h = (total.root.solve(root)[0] for total in self._totals)
            h += float(self.modes.tail) / root
            return df2 + h, df2, h

        return any_root.solver(sums)
