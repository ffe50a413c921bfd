"""A data set's risk when its rows and its features are not all alike.

Every size is in units of the sum of the kernel matrix's eigenvalues. The tables lie along the
ridge r of the kernel fit to all M rows, and along z = a/r, where a is the ridge that the real fit
feels. Their sizes do not depend on M. docs/prediction.md gives the method.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, nn

from rftheory.solvers import generated
from rftheory.solvers.engine import Fields, Setup
from rftheory.solvers.numerics import roots
from rftheory.solvers.numerics.arrays import or_one
from rftheory.solvers.numerics.row_grids import (
    CORRECTIONS,
    LOG_R,
    LOG_Z,
    MEANS,
    NOISE_NODES,
    PENALTIES,
    SUMS,
)
from rftheory.solvers.numerics.splines import interpolate
from rftheory.solvers.pairs import products

FLOOR_MARGIN = 0.01
_HALVINGS = 58


class Tables(NamedTuple):
    """The first four are splines. Most hold logarithms."""

    odds: Array
    """(r, z): of the share of a row that is fitted."""
    sums: Array
    """(r, z, `SUMS`)"""
    spread: Array
    """(r, z): the variance over rows of how much their influence changes."""
    means: Array
    """(r, `MEANS`)"""
    narrow: Array
    """(width, penalty, `CORRECTIONS`)"""
    resized: Array
    """(size, width, penalty, `CORRECTIONS`): what is still left at other numbers of rows."""
    log_sizes: Array
    errors: Array
    """(r, noise from rows, noise from features): the log-odds of a wrong class."""
    output_size: Array
    """(r,): the mean square that those noises are measured against."""
    unfitted_mean: Array
    """(r,): the share of an error in the intercept that the features do not make up for."""
    widest: Array
    rows: Array
    ridge_unit: Array
    outputs: Array
    power: Array
    """The error at an infinite ridge."""
    rank: Array
    floor: Array
    mean_doubt: Array
    """The intercept's variance, as a share of the target's, that the tables already hold."""
    majority: Array
    """The share of rows whose class is right at an infinite ridge."""
    trace: Array


def _node(nodes: np.ndarray, value: Array) -> Array:
    return (value - float(nodes[0])) / float(nodes[1] - nodes[0])


def _log_fitted(tables: Tables, log_r: Array, log_z: Array) -> Array:
    """ln F. Beyond the table, the odds fall as 1/z."""
    odds = interpolate(tables.odds, [_node(LOG_R, log_r), _node(LOG_Z, log_z)])
    return nn.log_sigmoid(odds - (log_z - jnp.clip(log_z, *LOG_Z[[0, -1]].tolist())))


def _state(tables: Tables, width: Array, penalty: Array, log_r: Array) -> tuple[Array, ...]:
    """ln F(r, 1), the share c of the features that is left unused, and ln z."""
    fitted = _log_fitted(tables, log_r, jnp.zeros_like(log_r))
    unused = jnp.maximum(1 - tables.rows * jnp.exp(fitted) / width, 1e-200)
    return fitted, unused, jnp.log(penalty / unused) - log_r


def _root(tables: Tables, width: Array, q: Array, penalty: Array) -> Array:
    """The ln r at which the two fits have the same degrees of freedom."""

    def mismatch(log_r: Array) -> Array:
        fitted, _, log_z = _state(tables, width, penalty, log_r)
        return jnp.log(q) + _log_fitted(tables, log_r, log_z) - fitted

    lowest, span = jnp.full_like(width, LOG_R[0]), float(np.ptp(LOG_R))
    log_r = roots.bisected(lambda at: mismatch(at) >= 0, lowest, span, _HALVINGS)
    return roots.as_root(log_r, mismatch)


def _sums(tables: Tables, log_r: Array, log_z: Array) -> dict[str, Array]:
    found = interpolate(tables.sums, [_node(LOG_R, log_r), _node(LOG_Z, log_z)])
    beyond = jnp.maximum(log_z - float(LOG_Z[-1]), 0)
    return {name: jnp.exp(value - 2 * beyond) for name, value in zip(SUMS, found, strict=True)}


def _kept_positive(base: Array, change: Array, o: Array) -> Array:
    """base + change. More rows cannot remove more than the variance that the M rows leave."""
    return jnp.maximum(base + change, base / (1 + 2 * o))


def _corrections(
    tables: Tables, width: Array, samples: Array, fitted: Array, r: Array
) -> tuple[dict[str, Array], Array]:
    """From the narrow fits that match this one's r, and its place along their penalties.

    Past the widest of them, the effect of non-Gaussian features fades as 1/p. That of the number
    of rows stays.
    """

    def place(width: Array) -> Array:
        penalty = jnp.maximum(width - fitted, 1e-30) * r * tables.rows
        return _node(np.log(PENALTIES), jnp.log(penalty))

    held = jnp.minimum(width, tables.widest)
    narrow = (
        interpolate(tables.narrow, [jnp.log2(width), place(width)], False) * (held / width)[None]
    )
    level = jnp.interp(
        jnp.log(samples), tables.log_sizes, jnp.arange(len(tables.log_sizes), dtype=float)
    )
    resized = interpolate(tables.resized, [level, (jnp.log2(held) - 1) / 2, place(held)], False)
    return dict(zip(CORRECTIONS, narrow + resized, strict=True)), place(held)


def ridge(setup: Setup) -> Fields:
    """The readout for plain ensembles on a source whose constants are `Tables`."""
    setup = setup.with_finite_budget()
    cells, width = setup.cells, setup.budget.width(setup.cells["width"])
    return _terms(
        setup.constants, width, *(cells[n] for n in ("samples", "ridge", "k", "noise_std"))
    )


def _terms(
    tables: Tables, width: Array, samples: Array, ridge: Array, k: Array, noise_std: Array
) -> Fields:
    rows = tables.rows
    # Each row's leave-one-out fit has M − 1 rows, and stands for N = M too.
    q = jnp.minimum(samples / (rows - 1), jnp.maximum(samples / rows, 1))
    is_frozen = jnp.isinf(ridge)
    per_row = samples * jnp.where(is_frozen, 1e60, ridge) / (rows * tables.ridge_unit * q)
    least, most = np.exp(LOG_R[[1, -2]]).tolist()
    penalty = jnp.clip(q * per_row, least * jnp.maximum(q, 1), most * q)
    log_r = _root(tables, width, q, penalty)
    fitted, unused, log_z = _state(tables, width, penalty, log_r)
    r, zero = jnp.exp(log_r), jnp.zeros_like(log_r)
    endless_z = zero + float(LOG_Z[-1])
    # The sums of the M rows' own fit, of the real fit, and of one to endless rows.
    every = _sums(tables, jnp.stack([log_r] * 3), jnp.stack([zero, log_z, endless_z]))
    own, real, endless_sums = ({name: v[i] for name, v in every.items()} for i in range(3))
    means = jnp.exp(interpolate(tables.means, [_node(LOG_R, log_r)]))
    mean = dict(zip(MEANS, means, strict=True))
    all_rows, h, o = mean["all_rows"], mean["h"], mean["o"]
    e = mean["e"] * all_rows

    def variances(q: Array, log_z: Array, real: dict[str, Array]) -> tuple[Any, Any]:
        """τ, σ and the shared σ, for the targets and for label noise of unit variance."""
        change = {name: q * real[name] - own[name] for name in SUMS}
        given = (width * unused, q, r * jnp.exp(log_z), r, real["h"], real["o"], change["ho"])
        of_targets = (q * all_rows * real[name] - own[name] for name in ("he", "oe"))
        # The noise leaves a row the residual 1 + o.
        of_noise = (change["h"] + change["ho"], change["o"] + change["oo"])
        solve = generated.spectral.row_variances
        return solve(*given, mean["Q"], *of_targets), solve(*given, mean["noise_Q"], *of_noise)

    (tau, sigma, shared_sigma), by_noise = variances(q, log_z, real)
    shared = _kept_positive(e, shared_sigma * o, o)
    init = jnp.maximum(tau * h + (sigma - shared_sigma) * o, 0)
    # With endless rows and the same r, only the bias and the features' own variance are left.
    endless_q = jnp.exp(fitted - _log_fitted(tables, log_r, endless_z))
    endless = variances(endless_q, endless_z, endless_sums)[0]
    bias = jnp.minimum(_kept_positive(e, endless[2] * o, o), shared)
    by_features = jnp.clip(endless[0] * h + (endless[1] - endless[2]) * o, 0, init)
    power = noise_std**2 * tables.outputs
    noise_shared = power * jnp.maximum(1 + by_noise[2], 0) * o
    noise_own = power * jnp.maximum(by_noise[0] * h + (by_noise[1] - by_noise[2]) * o, 0)

    fix, place = _corrections(tables, width, samples, rows * jnp.exp(fitted), r)
    scale = jnp.exp(fix["shared"])
    more_init = jnp.maximum((shared + init) * jnp.exp(fix["own"]) - shared * scale, 0)
    by_features *= more_init / or_one(init, init == 0)

    def resting(value: Array, if_frozen: Array | float = 0.0) -> Array:
        return jnp.where(is_frozen, if_frozen, value)

    is_peak = (ridge == 0) & (jnp.minimum(width, tables.rank) == samples)
    of_one = [
        jnp.where(is_peak & (source > 0), jnp.inf, part)
        for source, part in ((tables.power, more_init), (power, noise_own))
    ]
    more_init, noise_own = (jnp.where(jnp.isinf(part), part, part / k) for part in of_one)
    # An intercept from fewer rows than the data set has is less exact than the tables' own.
    of_mean = jnp.maximum(1 / samples - tables.mean_doubt, 0) * jnp.exp(
        interpolate(tables.unfitted_mean, [_node(LOG_R, log_r)])
    )
    samp = resting((shared - bias) * scale) + of_mean * tables.power
    init_of_k, noise_shared = resting(more_init), resting(noise_shared) + of_mean * power
    # Past M rows, this share of the bias is extrapolated and not seen.
    unseen = jnp.maximum(1 - rows / samples, 0) * jnp.maximum(tables.floor - bias * scale, 0)
    found = products.fields(
        resting(bias * scale + unseen, tables.power),
        samp,
        init_of_k,
        noise_shared + resting(noise_own),
    )

    def of_k(single: Array, pair: Array | float) -> Array:
        return pair + (single - pair) / k

    # A row's residual in training is its leave-one-out residual times a·u.
    signal, noise = (
        base + of_k(found[0], 0.0) * real["h"] + of_k(found[1], found[2]) * real["o"]
        for base, found in (
            (all_rows * real["e"], (tau, sigma, shared_sigma)), (real["1"] + real["o"], by_noise)
        )
    )  # fmt: skip
    lift = of_k((shared + init) * jnp.exp(fix["own"]), shared * scale) / of_k(shared + init, shared)
    train = (r * jnp.exp(log_z)) ** 2 / rows * jnp.maximum(lift * signal + power * noise, 0)
    spread = interpolate(tables.spread, [_node(LOG_R, log_r), _node(LOG_Z, log_z)])
    spread = jnp.sqrt(jnp.maximum(spread, 1e-30))
    narrow_doubt = of_k(fix["own_doubt"], fix["shared_doubt"])
    odds = _log_odds_of_error(
        tables, log_r, shared - e + noise_shared, init / k + jnp.where(is_peak, 0, noise_own)
    )
    share_of_one = jnp.clip((4 / k - 1) / 3, 0, 1)
    odds += share_of_one * fix["error_of_one"] + (1 - share_of_one) * fix["error_of_four"]
    error = jnp.where(is_peak, 1 - 1 / tables.outputs, nn.sigmoid(odds))
    return found | {
        "train": resting(train, tables.power + power),
        "p": resting(by_features / k), "x": samp, "px": init_of_k - resting(by_features / k),
        "x_noise": noise_shared, "px_noise": resting(noise_own),
        "error": resting(error, 1 - tables.majority),
        "margin": resting(2 * narrow_doubt + FLOOR_MARGIN + spread / 4),
        "narrow_doubt": resting(narrow_doubt), "unlike_rows": resting(spread),
        "log_r": log_r, "place": place, "disagreement": resting(2 * (of_one[0] + of_one[1])),
    } | _fixed_point(tables, log_r, is_frozen)  # fmt: skip


def _fixed_point(tables: Tables, log_r: Array, is_frozen: Array) -> Fields:
    """Drawing the M rows rescaled κ to r. df₂ is the slope of κ·df in κ."""

    def kappa_and_df(log_r: Array) -> tuple[Array, Array]:
        fitted = _log_fitted(tables, log_r, jnp.zeros_like(log_r))
        return -tables.trace * jnp.exp(log_r) / jnp.expm1(fitted), tables.rows * jnp.exp(fitted)

    (kappa, df), (rise, change) = jax.jvp(kappa_and_df, (log_r,), (jnp.ones_like(log_r),))
    df2 = jnp.clip(df + kappa * change / rise, 0, df)
    return {
        "kappa": jnp.where(is_frozen, jnp.inf, kappa),
        **{name: jnp.where(is_frozen, 0.0, value) for name, value in (("df", df), ("df2", df2))},
    }


def _log_odds_of_error(tables: Tables, log_r: Array, by_rows: Array, by_features: Array) -> Array:
    """More rows than M take variance away. That is read as the mirror image of adding it."""
    along_r = _node(LOG_R, log_r)
    size = jnp.exp(interpolate(tables.output_size, [along_r]))

    def node(variance: Array) -> Array:
        ratio = jnp.sqrt(jnp.maximum(variance / size, 1e-30))
        return (NOISE_NODES - 1) * ratio / (1 + ratio)

    places = [(along_r, along_r), (node(jnp.abs(by_rows)), 0 * along_r), (node(by_features),) * 2]
    added, plain = interpolate(tables.errors, list(map(jnp.stack, places)), is_cubic=False)
    return jnp.where(by_rows >= 0, added, 2 * plain - added)
