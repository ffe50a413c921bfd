"""Condense a spectrum for the kernels: into a table of its sums, or into a few modes."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.polynomial import chebyshev

from rftheory.core.placement import host
from rftheory.core.results import Floats
from rftheory.solvers import generated
from rftheory.solvers.sources import modes as kernel_modes
from rftheory.solvers.sources.protocol import Hidden
from rftheory.solvers.sources.table import NODES, PANELS, Table
from rftheory.spectra.modes import SMALLEST, Modes

_CENTRES = 2.0 * np.arange(PANELS) + 1 - PANELS
_OFFSETS = chebyshev.chebpts1(NODES)
_BLOCK, _PADDED_TO, _FINE_PANELS = 1024, 64, 512
# This far in log r beyond every eigenvalue, each sum is a power of r to within rounding.
_REACH = 39
# Those powers, for the remainder, h, df2, B, u and c2.
_POWERS_BELOW, _POWERS_ABOVE = np.array([1, 1, 0, 2, 1, 2]), np.array([-1, -1, -2, 0, -1, 0])


@jax.jit
def _block_sums(centre: Array, modes: Array) -> Array:
    eigenvalues, counts, powers = modes[:, None, :]
    ridges = jnp.exp(centre) * np.exp(_OFFSETS)[:, None]
    s, c = eigenvalues / (eigenvalues + ridges), ridges / (eigenvalues + ridges)
    df2, h, _, bias, u = generated.spectral.mode_sums(s, c, s, c, powers)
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
    with jax.enable_x64(True), jax.ensure_compile_time_eval(), jax.default_device(host()):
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


def _in_units_of_trace(
    modes: Modes, skipped: int = 0
) -> tuple[Floats, Floats, float, float, float]:
    """The positive modes' eigenvalues and amounts; the tail, and the rest's power and count.

    The amounts are the counts and the powers, and then both as any shifted test inputs weight them.
    """
    eigenvalues, tail = modes.eigenvalues / modes.trace, modes.tail_trace / modes.trace
    counts, powers, is_zero = modes.multiplicity, modes.target_power, eigenvalues < SMALLEST
    is_zero[:skipped] = True
    tail = tail if tail >= SMALLEST else 0.0
    amounts = np.stack([counts, powers])
    if modes.test_eigenvalues is not None:
        amounts = np.vstack([amounts, amounts * modes.shift])
    return (
        eigenvalues[~is_zero], amounts[:, ~is_zero], tail,
        modes.unlearnable_power + powers[is_zero].sum(), counts[is_zero].sum(),
    )  # fmt: skip


def _panels(eigenvalues: Floats, is_fine: bool) -> Floats:
    """For each eigenvalue, the numbers that it has in common with the others of its panel."""
    if not is_fine:
        return np.floor(np.log(eigenvalues) / 2)[:, None]
    shares = eigenvalues / eigenvalues.max(initial=0)
    to_top = np.log2(np.maximum(1 - shares, 1e-30))
    return np.floor(np.column_stack([np.log(shares), _FINE_PANELS * shares, to_top]))


def condense(modes: Modes, is_fine: bool = False, skipped: int = 0) -> kernel_modes.Modes:
    """At most `NODES` modes in each panel of log η, whose sums are the spectrum's to rounding.

    Every summand is smooth in log η, so it is interpolated on the panel's Chebyshev points, which
    then carry the counts and the powers of the modes around them. The contour of SGD passes close
    to the largest eigenvalues, and needs the panels to be fine there. The first `skipped` modes
    count as zero.
    """
    listed, each, *numbers = _in_units_of_trace(modes, skipped)
    eigenvalues, repeats = np.unique(listed, return_inverse=True)
    amounts = np.column_stack([np.bincount(repeats, v) for v in each]).astype(float)
    edges = 1 + np.flatnonzero(np.diff(_panels(eigenvalues, is_fine), axis=0).any(axis=1))
    kept = []
    for places, carried in zip(np.split(eigenvalues, edges), np.split(amounts, edges), strict=True):
        if len(places) > NODES:
            centre = np.sqrt(places[0] * places[-1])
            logs = np.log(places / centre)
            half_width = abs(logs).max()
            moments = chebyshev.chebvander(logs / half_width, NODES - 1).T @ carried
            carried = np.linalg.solve(chebyshev.chebvander(_OFFSETS, NODES - 1).T, moments)
            places = centre * np.exp(half_width * _OFFSETS)
        kept.append(np.column_stack([places, carried]))
    found = np.vstack(kept)
    # Spectra that are padded to one length share their compiled code.
    padded = np.pad(found, ((0, _PADDED_TO - len(found) % _PADDED_TO), (0, 0)))
    inverse_rows = 0 if modes.rows is None else 1 / modes.rows
    numbers += [inverse_rows, modes.trace, modes.input_dim * modes.trace, modes.outputs]
    columns = padded.T.copy()
    fields: list[Any] = [*columns[:3], *map(np.float64, numbers), tuple(columns[3:]) or None]
    return kernel_modes.Modes(*fields)


def for_layers(modes: Modes, is_fine: bool = False) -> Hidden:
    """With its own activation, whose mean is then a mode of the last layer only; or with none."""
    if modes.moments is None:
        return Hidden(condense(modes, is_fine), *np.array([1.0, 0.0, 0.0]))
    mean, head, tail = np.array(modes.moments) ** 2
    if not np.isclose(mean + head + tail, modes.trace, rtol=1e-9, atol=0):
        raise ValueError(
            "further layers get inputs of variance one, so the first needs them too; divide the "
            "variances by their mean"
        )
    first = condense(modes, is_fine, skipped=1)
    return Hidden(first, head / (head + tail), tail / modes.trace, mean / modes.trace)


def tabulate(modes: Modes) -> Table:
    """The sums, with the eigenvalues as shares of the trace. A sampled spectrum lists all M."""
    eigenvalues, (counts, powers, *tested), tail, unlearnable, null_modes = _in_units_of_trace(
        modes
    )
    is_sampled = modes.rows is not None
    remainder, h, df2, bias, u, c2 = _sums(eigenvalues, counts, powers)
    inverse_r = np.exp(-_CENTRES)[:, None] * np.exp(-_OFFSETS)
    remainder, h, bias = remainder + tail * inverse_r, h + tail * inverse_r, bias + unlearnable
    ratio = np.ones_like(h)
    if is_sampled:
        with jax.enable_x64(True), jax.ensure_compile_time_eval(), jax.default_device(host()):
            corrected = generated.spectral.unsampled(df2, h, h, bias, u, c2 + null_modes)
            df2, h, _, bias, u, ratio = map(np.asarray, corrected)
    above = np.array([counts[eigenvalues > ridge].sum() for ridge in np.exp(_CENTRES)])
    sums = map(_as_polynomials, (remainder, ratio * inverse_r, h, df2, bias, u))
    has_finite_rank = null_modes > 0 if is_sampled else tail == 0
    least_bias = bias[0, 0] if unlearnable else 0.0
    numbers = (least_bias, modes.input_dim * modes.trace, np.sqrt(modes.outputs), modes.trace)
    fields: list[Any] = [above, *sums, np.bool_(has_finite_rank), *map(np.float64, numbers)]
    if tested:
        _, h, df2, bias, *_ = _sums(eigenvalues, *tested)
        fields.append(tuple(map(_as_polynomials, (df2, bias + unlearnable, h + tail * inverse_r))))
    return Table(*fields)
