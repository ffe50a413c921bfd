"""The fixed point of several layers of any widths, in mpmath and in JAX.

The unknown is the last layer's x. It gives that layer's gaps, and then every layer below.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise
from typing import Any

import jax.numpy as jnp
import mpmath as mp
import sympy as sp
from jax import Array

from rftheory.solvers.sources import any_chain
from rftheory.symbolic.algebra import symbols as sym
from rftheory.symbolic.algebra.symbols import at_layer
from rftheory.symbolic.quantities.listed import Listed
from rftheory.symbolic.quantities.roots import Arguments, Root, as_mpf
from rftheory.symbolic.theory import chain, general, layers


@cache
def _layer_below() -> Callable[..., list[mp.mpf]]:
    inputs = (sym.x, sym.a, sym.z, sym.p, layers.m)
    return sp.lambdify(inputs, list(layers.layer_below().values()), "mpmath", dummify=True)


def _narrowed(rising: Callable[[mp.mpf], mp.mpf], high: mp.mpf) -> tuple[mp.mpf, mp.mpf]:
    """A short interval that holds its zero below `high`, by bisection of the logarithm."""
    low, factor = high / 4, mp.mpf(4)
    while rising(low) >= 0:
        low /= (factor := factor**2)
    while high > low * 1.001:
        middle = mp.sqrt(low * high)
        low, high = (middle, high) if rising(middle) < 0 else (low, middle)
    return low, high


def zero_of(rising: Callable[[mp.mpf], mp.mpf], low: mp.mpf, high: mp.mpf) -> mp.mpf:
    """By the Illinois rule."""
    old, at_old, new, at_new = low, rising(low), high, rising(high)
    while at_new != 0 and abs(new - old) > 4 * mp.eps * new:
        value = rising(trial := new - at_new * (new - old) / (at_new - at_old))
        old, at_old = (new, at_new) if value * at_new < 0 else (old, at_old / 2)
        new, at_new = trial, value
    return new


@dataclass(frozen=True)
class ChainRoot(Root):
    """Its arguments are the last width, the rows, λ, μ₁ and μ★, and then the other widths."""

    depth: int
    modes: Listed | None = None
    """The first layer's, unless its inputs are the paper's. The ridge is then λ/D."""
    ridge_input = 1

    @property
    def parameters(self) -> tuple[sp.Symbol, ...]:  # type: ignore[override]
        return sym.p, sym.N, sym.ridge, sym.mu1, sym.mu_star, *[sym.p] * (self.depth - 1)

    @cached_property
    def state(self) -> tuple[sp.Symbol, ...]:  # type: ignore[override]
        each = range(1, self.depth + 1)
        return *(at_layer(name, layer) for name in (sym.x, sym.a) for layer in each), sym.b

    @property
    def slowest(self) -> int:  # type: ignore[override]
        """Linear layers as wide as the inputs, on as many rows, close every gap at once."""
        return self.depth + 2

    def precisely(self, arguments: Arguments) -> tuple[mp.mpf, ...]:
        last, rows, ridge, mu1, mu_star, *lower = arguments
        if mu_star != 0 or (self.modes and self.modes.mean):
            return self._solved([*lower, last], rows, ridge, mu1, mu_star)
        # The order of linear layers does not move the root, and this one subtracts no widths.
        widths = sorted([*lower, last], reverse=True)
        x, *others = self._solved(widths, rows, ridge, mu1, mu_star)
        *gaps, b = others[self.depth - 1 :]
        xs, gaps = [x], [gaps[widths.index(width)] for width in (*lower, last)]
        for width, gap in zip(lower, gaps, strict=False):
            xs.append(xs[-1] * as_mpf(width) / gap)
        return *xs, *gaps, b

    def _solved(self, widths: list[sp.Expr], rows: Any, ridge: Any, mu1: Any, mu_star: Any) -> Any:
        # Differences of sizes are taken exactly, before rounding to the working precision.
        least, last = min(widths[-1], rows), widths[-1]
        load = as_mpf(general.load().xreplace({sym.p: last, sym.N: rows, sym.ridge: ridge}))
        gain = as_mpf(chain.GAIN.xreplace({sym.mu1: mu1, sym.mu_star: mu_star}))
        own = (self.modes.tail, self.modes.mean) if self.modes else (mu_star**2, sp.S.Zero)
        exact = (least, last - least, rows - least, mu_star**2, *own)
        size, spare_width, spare_rows, tail, first_tail, mean = map(as_mpf, exact)
        first = self.modes.over.exact_rows() if self.modes else [(as_mpf(mu1**2), 1)]
        below = [(as_mpf(p), as_mpf(p - q)) for p, q in pairwise(widths)]
        offset = spare_width + spare_rows

        def descend(x: mp.mpf) -> tuple[mp.mpf, tuple[mp.mpf, ...]]:
            gap = 2 * load * x / (offset + mp.sqrt(offset**2 + 4 * load * x))
            xs, gaps, of_mean = [x], [gap + spare_width], mean * x / (1 + mean * x)
            for width, wider in reversed(below):
                added = tail * xs[-1] + (of_mean if len(xs) == 1 else 0)
                x, a = _layer_below()(xs[-1], gaps[-1] + wider, added, width, gain)
                xs.append(max(x, 0) if a < 2 * width else 2 * gain * xs[-1])
                gaps.append(a)
            # Modes that are mostly learned are counted apart, so that what they miss is kept.
            pulls = [(eta * xs[-1], count) for eta, count, *_ in first]
            surplus = mp.fsum(count for pull, count in pulls if pull > 1) - size
            surplus += mp.fsum(n * (-1 if pull > 1 else pull) / (1 + pull) for pull, n in pulls)
            surplus += first_tail * xs[-1] + tail * mp.fsum(xs[:-1]) + of_mean
            return surplus + gap, (*xs[::-1], *gaps[::-1], gap + spare_rows)

        def rising(x: mp.mpf) -> mp.mpf:
            return descend(x)[0]

        return descend(zero_of(rising, *_narrowed(rising, 2 * size * (size + offset) / load)))[1]

    def inputs(self, arguments: Arguments) -> Arguments:
        last, rows, ridge, mu1, mu_star, *lower = arguments
        gain = chain.GAIN.xreplace({sym.mu1: mu1, sym.mu_star: mu_star})
        return rows, ridge, mu1**2, mu_star**2, gain, *lower, last

    def solve(self, *inputs: Array) -> Sequence[Array]:
        rows, ridge, head, tail, gain, *widths = inputs
        first = any_chain.First(head[None], jnp.ones_like(head)[None], tail, jnp.zeros(()))
        if self.modes:
            columns = jnp.array(self.modes.over.rows).T.reshape(
                -1, len(self.modes.over.rows), *[1] * head.ndim
            )
            numbers = (jnp.asarray(float(value)) for value in (self.modes.tail, self.modes.mean))
            first = any_chain.First(columns[0], columns[1], *numbers)
        x, a, b = any_chain.solve(jnp.stack(widths), rows, ridge, first, tail, gain)
        return [*x, *a, b]
