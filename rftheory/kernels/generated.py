"""The fixed point and the terms of the risk, for any spectrum.

Generated from rftheory.symbolic: general, corners and response.
Do not edit: run `python -m rftheory.symbolic.generate`.
"""

# fmt: off
import jax.numpy as jnp
from jax import Array


def load(p: Array, N: Array, ridge: Array) -> tuple[Array, ...]:
    """At the fixed point, ab = load · x."""
    return (
        jnp.asarray(p*N*ridge),  # load
    )


def residual(p: Array, N: Array, ridge: Array, x: Array, df: Array, a: Array, b: Array) -> tuple[Array, ...]:
    """All zero at the fixed point."""
    return (
        jnp.asarray(-p*N*ridge*x + a*b),  # product
        jnp.asarray(-p + a + df),  # width
        jnp.asarray(-N + b + df),  # samples
    )


def root_by_p(p: Array, N: Array, x: Array, df2: Array, h: Array, a: Array, b: Array) -> tuple[Array, ...]:
    """How log x, a and b move with p, by the implicit function theorem."""
    t0 = 1.0/(p*(a*b + h*(a + b)))
    t1 = t0*b*(df2 + h)
    t2 = a + df2
    return (
        jnp.asarray(t1),  # x
        jnp.asarray(t0*a*(t2*b + h**2 + h*(t2 + 2.0*b))),  # a
        jnp.asarray(-t1*h),  # b
    )


def root_by_N(p: Array, N: Array, x: Array, df2: Array, h: Array, a: Array, b: Array) -> tuple[Array, ...]:
    """How log x, a and b move with N, by the implicit function theorem."""
    t0 = 1.0/(N*(a*b + h*(a + b)))
    t1 = t0*a*(df2 + h)
    t2 = b + df2
    return (
        jnp.asarray(t1),  # x
        jnp.asarray(-t1*h),  # a
        jnp.asarray(t0*b*(t2*a + h**2 + h*(t2 + 2.0*a))),  # b
    )


def root_by_ridge(p: Array, N: Array, x: Array, df2: Array, h: Array, a: Array, b: Array) -> tuple[Array, ...]:
    """How log x, a and b move with ridge, by the implicit function theorem."""
    t0 = p*N*x/(a*b + h*(a + b))
    t1 = t0*h
    return (
        jnp.asarray(-t0),  # x
        jnp.asarray(t1),  # a
        jnp.asarray(t1),  # b
    )


def terms(N: Array, a: Array, b: Array, h: Array, df2: Array, B: Array, u: Array, noise_std: Array, inverse_k: Array) -> tuple[Array, ...]:
    """The variance terms and the training error."""
    t0 = b + h
    t1 = (1.0/t0)
    t2 = t1*df2
    t3 = t2*B
    t4 = t1*N*inverse_k/(a*b + h*(a + b))
    t5 = t4*h*(t0*u + B*h)
    t6 = noise_std**2
    t7 = t2*t6
    t8 = t4*t6*h**2
    return (
        jnp.asarray(t3),  # samp
        jnp.asarray(t5),  # init
        jnp.asarray(t7),  # noise_shared
        jnp.asarray(t8),  # noise_own
        jnp.asarray(b**2*(t3 + t5 + t6 + t7 + t8 + B)/N**2),  # train
    )


def peak(N: Array, a: Array, b: Array, h: Array, df2: Array, B: Array, u: Array, noise_std: Array, inverse_k: Array, u_over_h: Array) -> tuple[Array, ...]:
    """`terms` as λ → 0 where Δ = 0."""
    t0 = df2/h
    t1 = noise_std**2
    return (
        jnp.asarray(t0*B),  # samp
        jnp.asarray(jnp.where(inverse_k*(B + u) > 0.0, jnp.inf, 0.0)),  # init
        jnp.asarray(t0*t1),  # noise_shared
        jnp.asarray(jnp.where(t1*inverse_k > 0.0, jnp.inf, 0.0)),  # noise_own
        jnp.asarray(0.0),  # train
    )


def width_at_rank(N: Array, a: Array, b: Array, h: Array, df2: Array, B: Array, u: Array, noise_std: Array, inverse_k: Array, u_over_h: Array) -> tuple[Array, ...]:
    """`terms` as λ → 0 where Δ = 0."""
    t0 = df2/b
    t1 = noise_std**2
    t2 = b*(b + df2)/N**2
    return (
        jnp.asarray(t0*B),  # samp
        jnp.asarray(0.0),  # init
        jnp.asarray(t0*t1),  # noise_shared
        jnp.asarray(0.0),  # noise_own
        jnp.asarray(t1*t2 + t2*B),  # train
    )


def samples_at_rank(N: Array, a: Array, b: Array, h: Array, df2: Array, B: Array, u: Array, noise_std: Array, inverse_k: Array, u_over_h: Array) -> tuple[Array, ...]:
    """`terms` as λ → 0 where Δ = 0."""
    t0 = (0.25)*N*inverse_k/a
    t1 = noise_std**2
    return (
        jnp.asarray(jnp.where(B > 0.0, jnp.inf, 0.0)),  # samp
        jnp.asarray(t0*B),  # init
        jnp.asarray(jnp.where(t1 > 0.0, jnp.inf, 0.0)),  # noise_shared
        jnp.asarray(t0*t1),  # noise_own
        jnp.asarray(0.0),  # train
    )


def both_at_rank(N: Array, a: Array, b: Array, h: Array, df2: Array, B: Array, u: Array, noise_std: Array, inverse_k: Array, u_over_h: Array) -> tuple[Array, ...]:
    """`terms` as λ → 0 where Δ = 0."""
    t0 = noise_std**2
    return (
        jnp.asarray(jnp.where(B > 0.0, jnp.inf, 0.0)),  # samp
        jnp.asarray((0.3333333333333333)*N*inverse_k*u_over_h + jnp.where(B*inverse_k > 0.0, jnp.inf, 0.0)),  # init
        jnp.asarray(jnp.where(t0 > 0.0, jnp.inf, 0.0)),  # noise_shared
        jnp.asarray(jnp.where(t0*inverse_k > 0.0, jnp.inf, 0.0)),  # noise_own
        jnp.asarray(0.0),  # train
    )
