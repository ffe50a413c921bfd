"""A spectrum as a short list of modes, and the sums over it at any real or complex ridges."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from rftheory.solvers import generated
from rftheory.solvers.numerics.arrays import or_one, padded
from rftheory.solvers.numerics.roots import moving_as
from rftheory.solvers.pairs.products import Sums


class Modes(NamedTuple):
    """A few modes that give the same sums as a whole spectrum, in units of its trace.

    Each number is one for all cells, or has the cells' shape. The modes lie along a further axis.
    """

    eigenvalues: Array
    counts: Array
    powers: Array
    tail: Array
    unlearnable: Array
    null_modes: Array
    inverse_rows: Array
    """1/M for the spectrum of M rows, and otherwise zero."""
    trace: Array
    ridge_unit: Array
    """D times the trace: a ridge here is λ over this."""
    outputs: Array
    shift: tuple[Array, Array] | None = None
    """The counts and the powers, each times the mode's test eigenvalue over its training one."""

    @property
    def laws(self) -> tuple["Modes", ...]:
        """These, and then those whose sums are the test inputs', if they differ."""
        if self.shift is None:
            return (self,)
        return self, self._replace(counts=self.shift[0], powers=self.shift[1], shift=None)


def of_gaussian_inputs(mu1: Array, mu_star: Array, signal: Array, nonlinear: Array) -> Modes:
    """With every size in units of D."""
    trace, zero, one = mu1**2 + mu_star**2, jnp.zeros(()), jnp.ones(())
    head, count, power = (value[..., None] for value in (mu1**2 / trace, one, signal**2))
    return Modes(
        head, count, power, mu_star**2 / trace, nonlinear**2, zero, zero, trace, trace, one
    )


def along_last(values: Array, like: Array) -> Array:
    """The modes' values, with an axis of length one for each further axis that `like` has."""
    *cells, count = values.shape
    return values.reshape(*cells, *(1,) * (like.ndim - len(cells)), count)


def shares(modes: Modes, inverse_ridge: Array) -> tuple[Array, Array]:
    """s and c: the part of each mode that is learned and that is missed, along a new last axis."""
    pull = along_last(modes.eigenvalues, inverse_ridge) * inverse_ridge[..., None]
    missed = 1 / (1 + pull)
    learned = pull * missed
    # The product's own slope would cancel where a mode is all but learned.
    return moving_as(learned, jnp.where(learned.real > 0.5, 1 - missed, learned)), missed


def pair_sums(modes: Modes, first: Array, second: Array) -> Sums:
    """For two members, from one over the ridge at which each takes its sums. They broadcast.

    That ridge is κ, unless the spectrum was sampled.
    """
    sides = (*shares(modes, first), *shares(modes, second))
    counts, powers = (along_last(values, first) for values in modes[1:3])
    by_mode = generated.spectral.mode_sums(*sides, powers)
    G, h_ab, h_ba = ((counts * part).sum(axis=-1) for part in by_mode[:3])
    B, u = (part.sum(axis=-1) for part in by_mode[3:])
    given: Any = (
        G,
        h_ab + padded(modes.tail, first) * first,
        h_ba + padded(modes.tail, second) * second,
        B + padded(modes.unlearnable, B),
        u,
    )
    # The paper's one mode is never a sample's, and its maps would pay for the correction.
    if modes.eigenvalues.shape[-1] == 1:
        return Sums(*given, u_over_h=u)  # type: ignore[misc]
    # With one unit of power on each mode, B is Σ c_a c_b.
    c2 = generated.spectral.mode_sums(*sides, counts)[3].sum(axis=-1) + modes.null_modes
    is_sampled = modes.inverse_rows > 0
    corrected = generated.spectral.unsampled(*(*given, or_one(c2, ~is_sampled)))
    found = (jnp.where(is_sampled, *pair) for pair in zip(corrected, given, strict=False))
    return Sums(*found, u_over_h=u)  # type: ignore[misc]
