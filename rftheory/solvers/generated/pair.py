"""The pair relation, and the built-in designs.

Generated from rftheory.symbolic.theory: bootstrap, corners, design_terms, pair, shift.
Do not edit: run `python -m rftheory.symbolic.generate`.
"""

# fmt: off
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array


class BootstrapBalance(NamedTuple):
    value: Array
    slope: Array


def bootstrap_balance(w: Any, g: Any, residual: Any) -> BootstrapBalance:
    """Its mean is zero at the root g. Unlike ν's own equation, it also fixes g at β = 0 and 1."""
    t0 = g*residual
    return BootstrapBalance(
        value=jnp.asarray((-g + w)/(t0 + w*(1.0 - residual))),
        slope=jnp.asarray(-w/(-t0 + residual*w - w)**2),
    )


class BootstrapOverlap(NamedTuple):
    rho: Array
    b_tilde: Array


def bootstrap_overlap(N_a: Any, b_a: Any, b_b: Any, covariance: Any) -> BootstrapOverlap:
    """ρ and b̃ of a member with itself."""
    t0 = b_a*b_b*covariance/N_a**2
    return BootstrapOverlap(
        rho=jnp.asarray(t0 + 1.0),
        b_tilde=jnp.asarray(-t0*(N_a - b_a) + b_a),
    )


class BootstrapTrainGain(NamedTuple):
    bootstrap_train_gain: Array


def bootstrap_train_gain(distinct: Any, residual_a: Any, residual_b: Any, covariance: Any) -> BootstrapTrainGain:
    """What the weights add to a member's own product of residuals over E, on all the rows."""
    return BootstrapTrainGain(
        bootstrap_train_gain=jnp.asarray(covariance*distinct*residual_a*residual_b*(1.0 - residual_a)*(1.0 - residual_b)),
    )


class Parts(NamedTuple):
    samp: Array
    init: Array
    noise_shared: Array
    noise_own: Array
    by_features: Array
    by_both: Array


def peak(N_a: Any, a_tilde: Any, b_tilde: Any, rho: Any, omega: Any, G: Any, h_ab: Any, h_ba: Any, B: Any, u: Any, noise_std: Any, u_over_h: Any) -> Parts:
    """`parts` where Δ = 0."""
    t0 = G/h_ab
    t1 = jnp.where(B + u > 0.0, jnp.inf, 0.0)
    t2 = noise_std**2
    return Parts(
        samp=jnp.asarray(t0*B),
        init=jnp.asarray(t1),
        noise_shared=jnp.asarray(t0*t2),
        noise_own=jnp.asarray(jnp.where(t2 > 0.0, jnp.inf, 0.0)),
        by_features=jnp.asarray(u),
        by_both=jnp.asarray(t1),
    )


def width_at_rank(N_a: Any, a_tilde: Any, b_tilde: Any, rho: Any, omega: Any, G: Any, h_ab: Any, h_ba: Any, B: Any, u: Any, noise_std: Any, u_over_h: Any) -> Parts:
    """`parts` where Δ = 0."""
    t0 = G*rho/b_tilde
    return Parts(
        samp=jnp.asarray(t0*B),
        init=jnp.asarray(0.0),
        noise_shared=jnp.asarray(t0*noise_std**2),
        noise_own=jnp.asarray(0.0),
        by_features=jnp.asarray(0.0),
        by_both=jnp.asarray(0.0),
    )


def samples_at_rank(N_a: Any, a_tilde: Any, b_tilde: Any, rho: Any, omega: Any, G: Any, h_ab: Any, h_ba: Any, B: Any, u: Any, noise_std: Any, u_over_h: Any) -> Parts:
    """`parts` where Δ = 0."""
    t0 = (0.25)*N_a*omega/a_tilde
    t1 = t0*B
    t2 = noise_std**2
    return Parts(
        samp=jnp.asarray(jnp.where(B > 0.0, jnp.inf, 0.0)),
        init=jnp.asarray(t1),
        noise_shared=jnp.asarray(jnp.where(t2 > 0.0, jnp.inf, 0.0)),
        noise_own=jnp.asarray(t0*t2),
        by_features=jnp.asarray(0.0),
        by_both=jnp.asarray(t1),
    )


def both_at_rank(N_a: Any, a_tilde: Any, b_tilde: Any, rho: Any, omega: Any, G: Any, h_ab: Any, h_ba: Any, B: Any, u: Any, noise_std: Any, u_over_h: Any) -> Parts:
    """`parts` where Δ = 0."""
    t0 = jnp.where(B > 0.0, jnp.inf, 0.0)
    t1 = (0.3333333333333333)*u_over_h
    t2 = jnp.where(noise_std**2 > 0.0, jnp.inf, 0.0)
    return Parts(
        samp=jnp.asarray(t0),
        init=jnp.asarray(t0 + t1*N_a),
        noise_shared=jnp.asarray(t2),
        noise_own=jnp.asarray(t2),
        by_features=jnp.asarray(0.0),
        by_both=jnp.asarray(t0 + t1*G),
    )


class Rows(NamedTuple):
    rho: Array
    own_train_ratio: Array
    train_ratio: Array


def drawn_rows(subsample: Any, residual_a: Any, residual_b: Any) -> Rows:
    t0 = residual_a*residual_b
    t1 = subsample - 1.0
    t2 = t1*subsample
    return Rows(
        rho=jnp.asarray(subsample),
        own_train_ratio=jnp.asarray(1.0 - subsample + t0*subsample),
        train_ratio=jnp.asarray(-residual_a*t2 - residual_b*t2 + t0*subsample**2 + t1**2),
    )


def split_rows(k: Any, residual_a: Any, residual_b: Any) -> Rows:
    t0 = (1.0/k)
    t1 = residual_a*t0
    return Rows(
        rho=jnp.asarray(0.0),
        own_train_ratio=jnp.asarray(residual_b*t1 + t0*(k - 1.0)),
        train_ratio=jnp.asarray(residual_b*t0 + t0*(k - 2.0) + t1),
    )


class Width(NamedTuple):
    width: Any


def member_width(width: Any, k: Any, shared_features: Any) -> Width:
    """Plain arithmetic, for any kind of number."""
    return Width(
        width=width/(k*(1.0 - shared_features) + shared_features),
    )


class Gaps(NamedTuple):
    a_tilde: Array
    b_tilde: Array


def gaps(p_b: Any, N_a: Any, a_b: Any, b_a: Any, rho: Any, omega: Any) -> Gaps:
    """Of two members that have only some rows or features in common."""
    return Gaps(
        a_tilde=jnp.asarray(a_b*omega + p_b*(1.0 - omega)),
        b_tilde=jnp.asarray(N_a*(1.0 - rho) + b_a*rho),
    )


def parts(N_a: Any, a_tilde: Any, b_tilde: Any, rho: Any, omega: Any, G: Any, h_ab: Any, h_ba: Any, B: Any, u: Any, noise_std: Any) -> Parts:
    """The product of two members' errors, less B."""
    t0 = B*rho
    t1 = h_ab*rho
    t2 = t1 + b_tilde
    t3 = (1.0/t2)
    t4 = t3*G
    t5 = t2*u
    t6 = h_ab*omega
    t7 = h_ba*omega
    t8 = t3/(t1*a_tilde + t7*b_tilde + a_tilde*b_tilde)
    t9 = t8*N_a
    t10 = noise_std**2
    t11 = t7 + a_tilde
    t12 = (1.0/t11)
    return Parts(
        samp=jnp.asarray(t0*t4),
        init=jnp.asarray(t6*t9*(t0*h_ba + t5)),
        noise_shared=jnp.asarray(t10*t4*rho),
        noise_own=jnp.asarray(t1*t10*t7*t9),
        by_features=jnp.asarray(t12*t6*u),
        by_both=jnp.asarray(t1*t12*t8*omega*(t11*B*N_a*h_ba + t5*(t7*G + t7*h_ab + G*a_tilde))),
    )


class DrawnShare(NamedTuple):
    drawn_share: Array


def drawn_share(N_a: Any, b_tilde: Any, rho: Any, own_rho: Any, h_ab: Any) -> DrawnShare:
    """The share of a member's own `samp` that comes from drawing its rows, and so is ξ_Init."""
    return DrawnShare(
        drawn_share=jnp.asarray(N_a*(own_rho - rho)/(own_rho*(b_tilde + h_ab*rho))),
    )


class TrainRatio(NamedTuple):
    train_ratio: Array


def train_ratio(N_a: Any, b_a: Any, b_b: Any) -> TrainRatio:
    """The product of residuals over E, for two members that each have every row."""
    return TrainRatio(
        train_ratio=jnp.asarray(b_a*b_b/N_a**2),
    )


class ShiftFactors(NamedTuple):
    by_rows: Array
    by_features: Array
    to_init: Array
    to_both: Array


def shift_factors(N_a: Any, b_tilde: Any, rho: Any, G: Any, h_ab: Any, test_G: Any, ratio_B: Any, ratio_G: Any) -> ShiftFactors:
    """What turns a pair's parts on training inputs into those on shifted ones."""
    t0 = (1.0/N_a)
    t1 = t0*rho
    t2 = t1*test_G
    return ShiftFactors(
        by_rows=jnp.asarray(t2),
        by_features=jnp.asarray(t0*ratio_G*(b_tilde + h_ab*rho) + t2),
        to_init=jnp.asarray(ratio_B - ratio_G),
        to_both=jnp.asarray(t0*rho*test_G - t1*G*ratio_G),
    )
