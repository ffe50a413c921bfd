"""Tabulate a spectrum's sums for `kernels.spectral`."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.polynomial import chebyshev

from rftheory.core.results import Floats
from rftheory.kernels import generated_spectral
from rftheory.kernels.spectral import NODES, PANELS, Table
from rftheory.models.spectra.modes import Modes

SMALLEST = 1e-60
"""An eigenvalue or a tail below this share of the trace counts as zero."""

_CENTRES = 2.0 * np.arange(PANELS) + 1 - PANELS
_OFFSETS = chebyshev.chebpts1(NODES)
_BLOCK = 1024
# This far in log r beyond every eigenvalue, each sum is a power of r to within rounding.
_REACH = 39
# Those powers, for the remainder, h, df2, B, u and c2.
_POWERS_BELOW, _POWERS_ABOVE = np.array([1, 1, 0, 2, 1, 2]), np.array([-1, -1, -2, 0, -1, 0])


@jax.jit
def _block_sums(centre: Array, modes: Array) -> Array:
    eigenvalues, counts, powers = modes[:, None, :]
    ridges = jnp.exp(centre) * np.exp(_OFFSETS)[:, None]
    s, c = eigenvalues / (eigenvalues + ridges), ridges / (eigenvalues + ridges)
    h, df2, bias, u = generated_spectral.mode_sums(s, c, powers)
    remainder = jnp.where(eigenvalues > jnp.exp(centre), -c, s)
    parts = (counts * remainder, counts * h, counts * df2, bias, u, counts * c**2)
    return jnp.stack([part.sum(axis=1) for part in parts])


def _sums(eigenvalues: Floats, counts: Floats, powers: Floats) -> Floats:
    """(sum, panel, node), over positive eigenvalues."""
    if not eigenvalues.size:
        return np.zeros((len(_POWERS_BELOW), PANELS, NODES))
    modes = np.zeros((3, -(-eigenvalues.size // _BLOCK) * _BLOCK))
    modes[:, : eigenvalues.size] = eigenvalues, counts, powers
    reach = np.log([eigenvalues.min(), eigenvalues.max()]) + np.array([-_REACH, _REACH])
    first, last = np.searchsorted(_CENTRES, reach)
    with jax.enable_x64(True), jax.ensure_compile_time_eval():
        blocks = [jnp.asarray(block) for block in np.split(modes, modes.shape[1] // _BLOCK, axis=1)]
        inner = [
            np.sum([_block_sums(centre, block) for block in blocks], axis=0)
            for centre in _CENTRES[first : last + 1]
        ]
    nearest = np.arange(PANELS).clip(first, last)
    distance = _CENTRES - _CENTRES[nearest]
    exponents = np.where(distance < 0, _POWERS_BELOW[:, None], _POWERS_ABOVE[:, None]) * distance
    return np.stack(inner, axis=1)[:, nearest - first] * np.exp(exponents)[:, :, None]


def _as_polynomials(values: Floats) -> Floats:
    """By way of Chebyshev coefficients: the powers' own Vandermonde matrix would lose digits."""
    series = chebyshev.chebfit(_OFFSETS, values.T, NODES - 1)
    in_powers = [
        np.pad(chebyshev.cheb2poly([0] * n + [1]), (0, NODES - 1 - n)) for n in range(NODES)
    ]
    return series.T @ np.array(in_powers)


def tabulate(modes: Modes) -> Table:
    """The sums, with the eigenvalues as shares of the trace. A sampled spectrum lists all M."""
    eigenvalues, tail = modes.eigenvalues / modes.trace, modes.tail_trace / modes.trace
    counts, powers, is_sampled = modes.multiplicity, modes.target_power, modes.rows is not None
    unlearnable = modes.unlearnable_power
    is_zero = eigenvalues < SMALLEST
    tail = tail if tail >= SMALLEST else 0.0
    unlearnable, null_modes = unlearnable + powers[is_zero].sum(), counts[is_zero].sum()
    eigenvalues, counts, powers = (array[~is_zero] for array in (eigenvalues, counts, powers))

    remainder, h, df2, bias, u, c2 = _sums(eigenvalues, counts, powers)
    inverse_r = np.exp(-_CENTRES)[:, None] * np.exp(-_OFFSETS)
    remainder, h, bias = remainder + tail * inverse_r, h + tail * inverse_r, bias + unlearnable
    ratio = np.ones_like(h)
    if is_sampled:
        with jax.enable_x64(True), jax.ensure_compile_time_eval():
            corrected = generated_spectral.unsampled(h, df2, bias, u, c2 + null_modes)
            h, df2, bias, u, ratio = map(np.asarray, corrected)
    above = np.array([counts[eigenvalues > ridge].sum() for ridge in np.exp(_CENTRES)])
    sums = map(_as_polynomials, (remainder, ratio * inverse_r, h, df2, bias, u))
    has_finite_rank = null_modes > 0 if is_sampled else tail == 0
    least_bias = bias[0, 0] if unlearnable else 0.0
    numbers = (least_bias, modes.input_dim * modes.trace, np.sqrt(modes.outputs))
    fields: list[Any] = [above, *sums, np.bool_(has_finite_rank), *map(np.float64, numbers)]
    return Table(*fields)
