"""Solve the equations of K random-feature classifiers, one cell at a time.

`rftheory.derive().classifier()` shows the equations and explains their names. A cell that does not
converge gives NaN, which the caller turns into an error.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.scipy import special

from rftheory.solvers import generated
from rftheory.solvers.engine import Fields, Setup
from rftheory.solvers.numerics import roots
from rftheory.solvers.numerics.margins import (
    DEVIATIONS,
    LOSSES,
    NODES,
    TAIL,
    Loss,
    margin_rule,
    means,
    pair_means,
)
from rftheory.solvers.pairs.products import Pair, Sums
from rftheory.solvers.sources.layers import Chain, DeepPair, Layers
from rftheory.solvers.sources.modes import Modes, shares

CELLS_AT_ONCE = 16
_PAIR_NODES, _ROUGH_NODES = 16, 7
_MOST_STEPS, _LONGEST_STEP, _SETTLED = 100, 1.5, 1e-6
# Under a large ridge no row lies on the hinge's margin, and the logarithm of that share diverges.
_LEAST_SHARE = 1e-14
_LARGEST_LOG = 120.0


class Problem(NamedTuple):
    """One member. The ridge is λ/D, in units of the kernel's trace."""

    modes: Modes
    width: Array
    samples: Array
    ridge: Array
    noise_std: Array
    flip: Array
    layers: Layers | None = None

    @property
    def clean_power(self) -> Array:
        return self.modes.powers.sum() + self.modes.unlearnable


class Fit(NamedTuple):
    """One member. Its margins have the law m|z| + √v ξ.

    Its own features cause part of v, within two bounds.
    """

    m: Array
    v: Array
    reach: Array
    df: Array
    df2: Array
    direct: Array
    ceiling: Array
    pull_slope: Array
    """The mean square of the slope of a row's pull."""


class _Features(NamedTuple):
    """df and df₂; the target's learned shares A and A₂; and what a member's own layers add."""

    df: Array
    df2: Array
    A: Array
    A2: Array
    rise_G: Array
    rise_B: Array


def _df(problem: Problem, x: Array, gap: Array, width: Array) -> tuple[Array, Chain | None]:
    """Where the last layer has this 1/κ and this gap."""
    modes, layers = problem.modes, problem.layers
    chain, added = None, jnp.zeros_like(x)
    if layers is not None:
        # Without a ridge or a tail every gap is zero, and only the first layer's κ is fixed.
        chain = layers.chain(x, gap, width, gap + layers.tail + layers.mean == 0)
        x, added = chain.x, chain.added
    return jnp.sum(modes.counts * shares(modes, x)[0]) + modes.tail * x + added, chain


def _features(problem: Problem, x: Array, gap: Array, width: Array) -> _Features:
    modes, (df, chain) = problem.modes, _df(problem, x, gap, width)
    x = chain.x if chain else x
    learned, left = shares(modes, x)
    powers = modes.powers / (problem.clean_power + problem.noise_std**2)
    df2, h = (jnp.sum(modes.counts * learned * part) for part in (learned, left))
    A, A2, U = (jnp.sum(powers * learned * part) for part in (1, learned, left))
    h += modes.tail * x
    if chain is None or problem.layers is None:
        return _Features(df, df2, A, A2, *generated.layers.through_layer(h, h, U, gap, gap)[:2])
    flat = Pair(width, gap, problem.samples, gap, gap, Sums(df2, h, h, U, U, U))
    pair = DeepPair(flat, gap, chain, chain, problem.layers)
    return _Features(df, pair.sums.G, A, A2, *pair.rises(1.0)[:2])


def _inverse_kappa(problem: Problem, kappa1: Array, width: Array) -> Array:
    """The x that solves p = df + pκ₁x."""
    modes = problem.modes
    if len(modes.eigenvalues) == 1 and problem.layers is None:
        # For Gaussian inputs that is a quadratic, whose positive root is taken without cancelling.
        eigenvalue, slope = modes.eigenvalues[0], modes.tail + width * kappa1
        middle = slope + eigenvalue * (1 - width)
        large = jnp.abs(middle) + jnp.sqrt(middle**2 + 4 * slope * eigenvalue * width)
        return jnp.where(middle > 0, 2 * width / large, large / (2 * slope * eigenvalue))

    def mismatch(log_x: Array) -> Array:
        gap = width * kappa1 * (x := jnp.exp(log_x))
        return _df(problem, x, gap, width)[0] + gap - width

    # Each layer adds at most x to df.
    low = -jnp.log(kappa1 + (problem.layers.most if problem.layers else 1) / width)
    span = jnp.minimum(-jnp.log(kappa1), _LARGEST_LOG) - low
    return jnp.exp(
        roots.as_root(roots.bisected(lambda at: mismatch(at) >= 0, low, span, 56), mismatch)
    )


@partial(jax.jit, static_argnums=1)
def _trial(problem: Problem, loss: Loss, logs: Array) -> tuple[Array, Fit]:
    """At these logarithms of κ₁, m and v: the equations' mismatches, and the member."""
    kappa1, m, v = jnp.exp(logs)
    width, samples = problem.width, problem.samples
    x = _inverse_kappa(problem, kappa1, width)
    df, df2, *others = _features(problem, x, width * kappa1 * x, width)
    (reach,) = generated.classifier.reach(kappa1, df, samples, problem.ridge)
    softness, pull, power, slope = means(loss, m, v, reach, problem.flip)
    to_pull = samples / df
    *ratios, direct, ceiling = generated.classifier.residuals(
        softness + _LEAST_SHARE * (loss is LOSSES["hinge"]), to_pull * pull, to_pull**2 * power,
        m, v, problem.flip, samples, df, df2, *others,
    )  # fmt: skip
    fit = Fit(m, v, reach, df, df2, direct, ceiling, to_pull**2 * slope)
    return jnp.log(jnp.stack(ratios)), fit


def _member(problem: Problem, loss: Loss) -> Fit:
    """By Newton's method, with a cap on the steps that tightens whenever one turns back."""

    still = lax.stop_gradient(problem)

    def mismatch(logs: Array) -> Array:
        return _trial(still, loss, logs)[0]

    def newton_step(state: tuple[Any, ...]) -> tuple[Any, ...]:
        count, logs, last, cap = state
        slopes, miss = jax.jacfwd(lambda at: (mismatch(at),) * 2, has_aux=True)(logs)
        step = -roots.solved(slopes, miss)
        size = jnp.abs(step).max()
        cap = jnp.where((size > cap) & (step @ last < 0), 0.7 * cap, cap)
        return count + 1, logs + step * jnp.minimum(cap / size, 1), step, cap

    def is_unsettled(state: tuple[Any, ...]) -> Array:
        return (state[0] < _MOST_STEPS) & (jnp.abs(state[2]).max() > _SETTLED)

    start = jnp.log(jnp.array([8 * still.ridge + 0.1 / still.samples, 0.5, 0.5]))
    first = (0, start, jnp.full(3, 1e-3, start.dtype), jnp.full((), _LONGEST_STEP, start.dtype))
    _, logs, last, _ = lax.while_loop(is_unsettled, newton_step, first)
    logs = jnp.where(jnp.abs(last).max() <= _SETTLED, logs, jnp.nan)
    root = roots.as_root(logs, lambda at: _trial(problem, loss, at)[0], is_system=True)
    return _trial(problem, loss, root)[1]


def _own_variance(problem: Problem, loss: Loss, member: Fit, is_needed: Array) -> Array:
    """The part of v that differs between members. If it is not needed, it stays a first guess."""
    to_pull = problem.samples / member.df
    share, most = member.df2 / problem.samples, member.ceiling * (1 - 1e-12)

    def mismatch(own: Array, nodes: int = _PAIR_NODES) -> tuple[Array, Array]:
        """And its slope."""
        shared = jnp.maximum(member.v - own, 1e-12 * member.v)
        variance, slope = pair_means(loss, member.m, shared, own, member.reach, problem.flip, nodes)
        (miss,) = generated.classifier.own_variance_residual(
            own, member.direct, to_pull**2 * variance, member.df2, problem.samples
        )
        return miss, share * to_pull**2 * slope - 1

    def settled(start: Array, nodes: int, last_step: float) -> tuple[Array, Array]:
        def newton_step(state: tuple[Any, ...]) -> tuple[Any, ...]:
            count, own, _ = state
            miss, slope = mismatch(own, nodes)
            step = miss / slope
            return count + 1, jnp.clip(own - step, member.direct, most), abs(step) > last_step * own

        first = (0, start, is_needed)
        return lax.while_loop(lambda now: now[2] & (now[0] < 20), newton_step, first)[1:]

    guess = jnp.minimum(member.direct / jnp.maximum(1 - share * member.pull_slope, 1e-9), most)
    # A rough rule costs a fifth as much, and usually leaves the fine one a single step.
    own, is_lost = settled(settled(guess, _ROUGH_NODES, 1e-2)[0], _PAIR_NODES, 3e-4)
    return roots.as_root(jnp.where(is_lost, jnp.nan, own), lambda at: mismatch(at)[0])


def _separable_width(problem: Problem) -> Array:
    """The least width at which a member can separate the training rows, or inf if none can."""

    def features(log_size: Array) -> _Features:
        """With no ridge. One layer's size is its 1/κ, and that of several is their width."""
        size, zero = jnp.exp(log_size), jnp.zeros_like(log_size)
        x = size if problem.layers is None else _inverse_kappa(problem, zero, size)
        return _features(problem, x, zero, size)

    def mismatch(log_size: Array) -> Array:
        df, _, learned, *_ = features(log_size)
        mean = (1 - 2 * problem.flip) * learned * problem.samples / (jnp.pi * df)
        wrong = problem.flip + (1 - 2 * problem.flip) * jnp.arctan2(1, mean) / jnp.pi
        return df / problem.samples - wrong

    low = jnp.full_like(problem.samples, -60.0)
    span = _LARGEST_LOG - low if problem.layers is None else jnp.log(problem.samples) - low
    log_size = roots.bisected(lambda at: mismatch(at) >= 0, low, span, 60)
    width = features(roots.as_root(log_size, mismatch)).df
    return jnp.where(mismatch(low + span) > 0, width, jnp.inf)


def _scores(problem: Problem, k: Array, loss: Loss, splits_error: bool) -> dict[str, Array]:
    member = _member(problem, loss)
    own = _own_variance(problem, loss, member, (k > 1) | splits_error)
    # Test labels have neither noise nor flips, so more of each score agrees with them.
    noise_share = problem.noise_std**2 / problem.clean_power
    m, v = member.m * jnp.sqrt(1 + noise_share), member.v - member.m**2 * noise_share
    shared = jnp.maximum(v - own, 1e-14 * v)

    def error_at(variance: Array) -> Array:
        return jnp.arctan2(jnp.sqrt(variance), m) / jnp.pi

    error, voters = error_at(shared + own / k), jnp.ceil(jnp.minimum(k, 1e9) / 2)
    turn = DEVIATIONS * jnp.sqrt(own / voters)
    margins, weights = margin_rule(m, shared, 0.0, [-turn, turn], NODES)
    by_vote = weights @ _outvoted(lax.stop_gradient(voters), margins / jnp.sqrt(own))
    margins, weights = margin_rule(m, shared + own / k, 0.0, [-TAIL, -5.0, 5.0, TAIL], NODES)
    log_loss = weights @ jax.nn.softplus(-margins)
    wrong_below = member.reach * loss.slope_at_zero
    margins, weights = margin_rule(member.m, member.v, problem.flip, [wrong_below], NODES)
    return {
        "error": error, "vote_error": jnp.where(jnp.isinf(k), error, by_vote),
        "log_loss": log_loss, "train_error": jnp.sum(jnp.where(margins < wrong_below, weights, 0)),
        "bias": error_at(shared), "variance": error - error_at(shared),
        "reach": member.reach, "margin_mean": member.m, "margin_variance": member.v,
        "own_variance": own,
    }  # fmt: skip


def _outvoted(voters: Array, margins: Array) -> Array:
    """The chance that most of 2·voters − 1 members err. The margin is in units of their noise."""
    chance = jnp.clip(special.ndtr(-jnp.abs(margins)), 1e-300, 0.5)
    smaller = special.betainc(voters, voters, chance)
    return jnp.where(margins > 0, smaller, 1 - smaller)


@dataclass(frozen=True)
class MarginLoss:
    loss: str
    splits_error: bool = True
    """Without it, a single model's `bias`, `variance` and `own_variance` are guesses."""

    def __call__(self, setup: Setup) -> Fields:
        return self._of_cells(setup.source_of, setup.constants, setup.cells)

    # Tracing takes seconds, and under `jit` the ensemble and the single model share one trace.
    @partial(jax.jit, static_argnums=(0, 1), inline=True)
    def _of_cells(self, source_of: Any, constants: Any, cells: Any) -> Fields:
        return Setup(source_of, constants, cells).in_each_cell(self._of_cell, CELLS_AT_ONCE)

    def _of_cell(self, setup: Setup) -> Fields:
        cell, source = setup.cells, setup.source
        width, rows = (size.value for size in setup.sizes())
        penalty = cell["ridge"] / source.ridge_unit
        problem = Problem(
            source.modes, width, rows, penalty, cell["noise_std"], cell["flip"], source.layers
        )
        separability = source.counted(cell["width"]).value / _separable_width(problem)
        scores = _scores(problem, cell["k"], LOSSES[self.loss], self.splits_error)
        return scores | {"separability": separability}
