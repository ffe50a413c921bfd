"""Gaussian inputs as a source, and the exact change with K that their closed forms allow."""

from dataclasses import dataclass
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from rftheory.solvers import generated
from rftheory.solvers.numerics.arrays import as_first, as_second, or_one, padded, repeated
from rftheory.solvers.numerics.exact import Exact
from rftheory.solvers.pairs.products import Pair, Sums
from rftheory.solvers.sources.gaussian_root import Care, State, fixed_point, fixed_point_at
from rftheory.solvers.sources.modes import Modes, of_gaussian_inputs
from rftheory.solvers.sources.protocol import Cells, Hidden


class GaussianInputs(NamedTuple):
    """Every size is in units of D. A width is given in units of `unit`."""

    unit: Array
    mu1: Array
    mu_star: Array
    signal: Array
    nonlinear: Array
    care: Care
    layers: None = None

    @property
    def hidden(self) -> Hidden:
        modes = self.modes
        return Hidden(modes, modes.eigenvalues[..., 0], modes.tail, jnp.zeros(()))

    @property
    def modes(self) -> Modes:
        return of_gaussian_inputs(self.mu1, self.mu_star, self.signal, self.nonlinear)

    @property
    def ridge_unit(self) -> Array:
        return self.mu1**2 + self.mu_star**2

    @property
    def noise_unit(self) -> float:
        return 1.0

    @property
    def has_limits(self) -> bool:
        return self.care.limits

    def counted(self, width: Array) -> Exact:
        return Exact(width) * padded(self.unit, width)

    def pair(self, width: Exact, rows: Exact, ridge: Array, is_listed: bool = False) -> Pair:
        mu1, mu_star = (repeated(moment, ridge) for moment in (self.mu1, self.mu_star))
        member = (
            width.value,
            rows.value,
            fixed_point_at(width, rows, ridge, mu1, mu_star, self.care),
        )
        return self._pair(*((as_first(member), as_second(member)) if is_listed else (member,) * 2))

    def _pair(self, first: tuple[Array, Array, State], second: tuple[Array, Array, State]) -> Pair:
        (_, rows, one), (width, _, other) = first, second
        signal, nonlinear = (padded(value, one.s) for value in (self.signal, self.nonlinear))
        known = generated.gaussian.pair_sums(*one[:3], *other[:3], signal, nonlinear)
        # h vanishes only without a tail, and u is then F²h.
        sums = Sums._make((*known, signal**2))
        # x holds zero at either end of κ.
        kappa = jnp.where(
            one.c == 0, 0.0, jnp.where(one.x == 0, jnp.inf, 1 / or_one(one.x, one.x == 0))
        )
        return Pair(width, other.a, rows, one.b, other.b, sums, kappa)

    def split(self, cells: Cells, shares: Array, ridge: Array) -> "Solution":
        """The paper's own case, which needs no sizes of double precision."""
        budget, samples, moments = cells["width"], cells["samples"], (self.mu1, self.mu_star)
        state = fixed_point(budget, self.unit, shares, samples, ridge, *moments, self.care)
        member = budget * self.unit / shares, samples, state
        target = _Target(
            budget * self.unit, samples, or_one(ridge, jnp.isinf(ridge)), *moments, self.signal,
            self.nonlinear, cells["noise_std"],
        )  # fmt: skip
        return Solution(target, shares, state, self._pair(member, member), self.has_limits)


@dataclass(frozen=True)
class OfCells:
    """Reads the source from a kernel's arguments."""

    care: Care = Care()  # noqa: RUF009

    def __call__(self, cells: Cells, _: None) -> GaussianInputs:
        mu1, signal = cells["mu1"], cells["signal"]
        return GaussianInputs(
            jnp.where(cells["is_p_over_d"] > 0, 1.0, cells["samples"]), mu1,
            cells["mu_ratio"] * jnp.abs(mu1) if "mu_ratio" in cells else cells["mu_star"],
            signal, cells.get("nonlinear", jnp.zeros_like(signal)), self.care,
        )  # fmt: skip


class _Target(NamedTuple):
    """What two ensembles that are compared have in common."""

    p_over_d: Array
    n_over_d: Array
    ridge: Array
    mu1: Array
    mu_star: Array
    signal: Array
    nonlinear: Array
    noise_std: Array


class Solution(NamedTuple):
    target: _Target
    shares: Array
    state: State
    pair: Pair
    has_limits: bool

    def changes_from(self, few: "Solution", subtracted: Array) -> tuple[Array, Array]:
        """The rise in bias and the fall in the shared variance, from `few` members to these.

        They are solved as differences, so they keep their digits even where the risks agree to
        rounding. At a pole, the fall is the one that was `subtracted`.
        """
        target, wide, narrow = self.target, few.state, self.state
        above, below = generated.gaussian.learned_fraction_fall(
            target, wide, narrow, psi1=target.p_over_d * (1 / few.shares),
            inverse_width_rise=(self.shares - few.shares) / target.p_over_d,
        )  # fmt: skip
        is_flat = self.has_limits and below == 0
        s_fall = jnp.where(is_flat, narrow.c - wide.c, above / or_one(below, is_flat))

        wide_h, narrow_h = few.pair.sums.h_ab, self.pair.sums.h_ab
        at_pole = self.has_limits and (wide.b + wide_h == 0) | (narrow.b + narrow_h == 0)
        wide, narrow = (state._replace(b=or_one(state.b, at_pole)) for state in (wide, narrow))
        cost, shared_fall = generated.gaussian.shared_changes(target, wide, narrow, s_fall)
        return cost, jnp.where(at_pole, subtracted, shared_fall)
