"""Tune the ridge by gradient descent through the traceable kernel."""

import jax
import jax.numpy as jnp

import rftheory as rf


def log_error(log_ridge):
    return jnp.log(rf.kernels.risk(p_over_n=1, n_over_d=10, ridge=jnp.exp(log_ridge), k=4).total)


with jax.enable_x64(True):
    slope, log_ridge = jax.jit(jax.grad(log_error)), jnp.log(0.1)
    for _ in range(500):
        log_ridge -= 2 * slope(log_ridge)
    ridge = float(jnp.exp(log_ridge))

expected = rf.optimal_ridge(p_over_n=1, n_over_d=10, k=4).ridge
print(f"gradient descent: {ridge:.8g}; optimal_ridge: {expected:.8g}")
assert abs(ridge / expected - 1) < 1e-6
