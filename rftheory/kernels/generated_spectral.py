"""The sums over a listed spectrum.

Generated from rftheory.symbolic.spectral.
Do not edit: run `python -m rftheory.symbolic.generate`.
"""

# fmt: off
import jax.numpy as jnp
from jax import Array


def mode_sums(s: Array, c: Array, power: Array) -> tuple[Array, ...]:
    """What one mode adds to each sum."""
    t0 = s*c
    return (
        jnp.asarray(t0),  # h
        jnp.asarray(s**2),  # df2
        jnp.asarray(c**2*power),  # B
        jnp.asarray(t0*power),  # u
    )


def unsampled(h: Array, df2: Array, B: Array, u: Array, c2: Array) -> tuple[Array, ...]:
    """The population's sums, from a sample's at the ridge r."""
    t0 = (1.0/c2)
    t1 = c2 + h
    t2 = c2 + df2 + 2.0*h
    t3 = t0*t2
    return (
        jnp.asarray(t0*t1*h),  # h
        jnp.asarray(t0*(c2*df2 - h**2)),  # df2
        jnp.asarray(t3*B),  # B
        jnp.asarray(t3*(-B*h + c2*u)/t1),  # u
        jnp.asarray(t1/t2),  # inverse_kappa_times_r
    )
