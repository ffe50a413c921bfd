"""Gaussian moments of a function whose kinks and jumps are at unknown places."""

import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from numpy.polynomial import legendre

from rftheory.core.results import Floats

_REACH = 30.0
_ORDER = 16
_BLOCK = 2048
_MAX_PANELS = 20_000
_MAX_DEPTH = 70
# Below rounding, because at a jump the two estimates can agree better than they are right.
_TOLERANCE = 2e-17
_ROUNDING = 1e-14


def _lobatto() -> tuple[Floats, Floats]:
    """Nodes and weights on [0, 1]. They include the ends, so no kink hides beside an edge."""
    top = legendre.Legendre.basis(_ORDER - 1)
    inner = top.deriv().roots().real
    inner = inner - top.deriv()(inner) / top.deriv(2)(inner)
    nodes = np.concatenate([[-1.0], inner, [1.0]])
    weights = 1 / top(nodes) ** 2
    return (nodes + 1) / 2, weights / weights.sum()


def apply_callable(function: Callable[[Any], Any], z: Floats) -> Floats:
    """A user's activation on an array, whether it was written for arrays or for one number."""
    with jax.enable_x64(True), np.errstate(all="ignore"):
        try:
            values = np.asarray(function(z.copy()))
        except (TypeError, ValueError, AttributeError):
            try:
                values = np.array([function(point) for point in z.ravel().tolist()])
                values = values.astype(np.float64) if values.dtype == object else values
            except (ArithmeticError, TypeError, ValueError) as error:
                raise ValueError(
                    f"activation fails on a real number with |z| ≤ {abs(z).max():.0f}: {error}"
                ) from error
            values = values.reshape(z.shape + values.shape[1:])
    if values.shape != z.shape or values.dtype.kind not in "fiub":
        raise ValueError("activation must map each real number to one real number")
    if values.dtype.kind == "f" and values.dtype.itemsize < 8:
        raise ValueError(f"activation returned {values.dtype}; make it compute in float64")
    return values.astype(np.float64, copy=False)


def _call(function: Callable[[Any], Any], z: Floats) -> Floats:
    # One block shape, so that a JAX function compiles once.
    blocks = np.resize(z, (-(-z.size // _BLOCK), _BLOCK))
    values = np.concatenate([apply_callable(function, block) for block in blocks])
    values = values[: z.size].reshape(z.shape)
    if not np.isfinite(values).all():
        where = min(z[~np.isfinite(values)], key=abs)
        raise ValueError(
            f"activation is not finite at z = {where:g}; it must be, for |z| ≤ {_REACH:g}"
        )
    return values


def gaussian_moments(function: Callable[[Any], Any]) -> tuple[float, float, float]:
    """(μ₀, μ₁, μ★), halving each panel until its halves agree with the whole."""
    nodes, weights = _lobatto()

    def sample(starts: Floats, width: float) -> Floats:
        z = starts[:, None] + width * nodes
        mass = width * weights * np.exp(-z * z / 2) / math.sqrt(2 * math.pi)
        return np.stack([z, mass, _call(function, z)])

    def integrals(samples: Floats) -> Floats:
        _, mass, values = samples
        return np.stack([(mass * values).sum(-1), (mass * values**2).sum(-1)])

    # The odd offset keeps z = 0, where sin(z)/z and its kind are 0/0, off the nodes.
    width = 0.25
    starts = np.arange(-_REACH, _REACH, width) + width / math.e
    with np.errstate(over="ignore", invalid="ignore"):
        coarse = integrals(sample(starts, width))
    power = coarse[1].sum()
    if not np.isfinite(power) or coarse[1, [0, -1]].max() > _TOLERANCE * power:
        raise ValueError("activation grows too fast: E σ(z)² must be finite for Gaussian z")
    allowed = _TOLERANCE * np.array([[math.sqrt(power)], [power]])

    accepted = []
    for _ in range(_MAX_DEPTH):
        width /= 2
        starts = np.concatenate([starts, starts + width])
        samples = sample(starts, width)
        fine = integrals(samples)
        error = abs(fine.reshape(2, 2, -1).sum(1) - coarse)
        settled = np.tile((error <= allowed).all(0), 2)
        accepted.append(samples[:, settled].reshape(3, -1))
        starts, coarse = starts[~settled], fine[:, ~settled]
        if not 0 < starts.size <= _MAX_PANELS:
            break
    if starts.size:
        raise ValueError(
            f"activation's moments do not converge near z = {starts[0]:.3g}: it is singular, "
            "random or rounded there. Give its moments as activation=(mu1, mu_star)"
        )

    z, mass, values = np.concatenate(accepted, axis=1)
    mu0, mu1 = math.fsum(mass * values), math.fsum(mass * z * values)
    mu_star = math.sqrt(math.fsum(mass * (values - mu0 - mu1 * z) ** 2))
    return without_rounding(mu0, mu1, mu_star)


def without_rounding(*moments: float) -> tuple[float, float, float]:
    """Linear and even activations are regimes of their own, so rounding must not hide a zero."""
    floor = _ROUNDING * math.hypot(*moments)
    mu0, mu1, mu_star = (moment if abs(moment) > floor else 0.0 for moment in moments)
    return mu0, mu1, mu_star
