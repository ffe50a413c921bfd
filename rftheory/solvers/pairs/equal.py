"""K equal members, with any budget and rows: their terms, and their gain and cost."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from rftheory.core.comparison import fall, zero_where
from rftheory.solvers import generated
from rftheory.solvers.budgets import Budget
from rftheory.solvers.numerics.arrays import or_one, weighted
from rftheory.solvers.pairs import products
from rftheory.solvers.pairs.products import Pair, Sharing
from rftheory.solvers.rows import Rows

_TIE = 1e-9


class Plain(NamedTuple):
    """The variance of members that have all their rows and none of their features in common."""

    shares: Array
    shared_variance: Array
    own_variance: Array


class Standing(NamedTuple):
    """What a comparison with another ensemble needs, beyond the fields. They hold it by name."""

    is_single: Array
    plain: Plain | None = None
    near_limit: Callable[[], Array] | None = None
    """The variance at a tiny ridge, which has the leading order of one that diverges at λ = 0."""
    solution: Any = None
    """A tuned solver's, which can find the change from a wider member's without subtracting."""


def terms(
    pair: Pair, noise_std: Array, k: Array, budget: Budget, rows: Rows, has_limits: bool
) -> dict[str, Any]:
    """The fields of `Risk` and `Anova`, and the `standing`."""
    if budget.common is not None or not rows.are_all:
        return _of_design(pair, noise_std, k, budget, rows, has_limits)
    own = pair.parts(Sharing(), noise_std, has_limits)
    # What needs only rows in common is the same for every pair, and the rest is a member's own.
    init, noise_own, by_features, by_both = (
        weighted(1 / k, part, has_limits)
        for part in (own.init, own.noise_own, own.by_features, own.by_both)
    )
    plain = Plain(budget.shares, own.samp + own.noise_shared, init + noise_own)
    like_training = own.shared_like_training + weighted(1 / k, own.own_like_training, has_limits)
    return products.fields(pair.bias, own.samp, init, own.noise_shared + noise_own) | {
        "train": weighted(pair.train_ratio, like_training, has_limits),
        "p": by_features, "x": own.samp, "px": by_both,
        "x_noise": own.noise_shared, "px_noise": noise_own,
        "standing": Standing(k == 1, plain),
    }  # fmt: skip


def own_and_two(
    pair: Pair, noise_std: Array, common: Any, rows: Rows, has_limits: bool
) -> tuple[dict[str, Array], dict[str, Array], Array]:
    """What a member with itself adds to each field, what two members do, and their ρ."""
    overlap = rows.overlap(pair.b / pair.rows, pair.other_b / pair.rows)
    itself, between = Sharing(covariance=overlap.covariance), Sharing(overlap.rho, common)
    own, two = (pair.parts(sharing, noise_std, has_limits) for sharing in (itself, between))
    # A member's own variance from its rows is partly the learner's, if it drew them itself.
    drawn = rows.either(0.0, _drawn_share(pair, itself, between))
    by_draw, noise_by_draw = (weighted(drawn, v, has_limits) for v in (own.samp, own.noise_shared))
    own = own._replace(
        samp=rows.either(own.samp, two.samp),
        noise_shared=rows.either(own.noise_shared, two.noise_shared),
        init=own.init + by_draw,
        by_both=own.by_both + by_draw,
        noise_own=own.noise_own + noise_by_draw,
    )
    of_own = pair.added(own, overlap.own_train_ratio, has_limits)
    return of_own, pair.added(two, overlap.train_ratio, has_limits), overlap.rho


def _drawn_share(pair: Pair, itself: Sharing, between: Sharing) -> Array:
    """Of a member's variance from its rows, the share that another does not have too."""
    own_rho, (rho, _, _, gap) = pair.overlaps(itself)[0], pair.overlaps(between)
    gap = or_one(gap, gap == 0)
    return generated.pair.drawn_share(pair.rows, gap, rho, own_rho, pair.sums.h_ab)[0]


def _of_design(
    pair: Pair, noise_std: Array, k: Array, budget: Budget, rows: Rows, has_limits: bool
) -> dict[str, Any]:
    common = 0.0 if budget.common is None else budget.common
    own, two, rho = own_and_two(pair, noise_std, common, rows, has_limits)
    linear = {
        name: weighted(1 / k, own[name], has_limits) + weighted(1 - 1 / k, two[name], has_limits)
        for name in own.keys() - {"bias"}
    }
    is_single = rows.either(k == 1, ((k == 1) | (common == 1)) & (rho == 1))
    terms = products.fields(pair.bias, linear["samp"], linear["init"], linear["noise"])
    return linear | terms | {"x": linear["samp"], "standing": Standing(is_single)}


def disagreement(
    pair: Pair, noise_std: Array, budget: Budget, rows: Rows, has_limits: bool
) -> Array:
    """The mean squared difference of two members' outputs, on test inputs."""
    if budget.common is None and rows.are_all:
        own = pair.parts(Sharing(), noise_std, has_limits)
        return 2 * (own.init + own.noise_own)
    overlap = rows.overlap(pair.b / pair.rows, pair.other_b / pair.rows)
    # A partition into one part gives a second member the same rows.
    rho = rows.either(jnp.where(rows.parts == 1, 1.0, 0.0), overlap.rho)
    common = 0.0 if budget.common is None else budget.common
    itself, between = Sharing(covariance=overlap.covariance), Sharing(rho, common)
    own, two = (pair.parts(sharing, noise_std, has_limits) for sharing in (itself, between))
    by_rows = weighted(_drawn_share(pair, itself, between), own.samp + own.noise_shared, has_limits)
    by_features = fall(own.init + own.noise_own, two.init + two.noise_own)
    return zero_where((rho == 1) & (common == 1), 2 * (by_rows + by_features))


def gain_and_cost(few: Mapping[str, Any], many: Mapping[str, Any]) -> tuple[Array, Array]:
    """The fall in variance and the rise in bias on going from `few` members to `many`."""
    wide, narrow, cost = few["standing"], many["standing"], many["bias"] - few["bias"]
    if wide.plain is None or narrow.plain is None:
        is_same = wide.is_single & narrow.is_single
        return zero_where(is_same, _variance_fall(few, many)), zero_where(is_same, cost)
    shared_fall = fall(wide.plain.shared_variance, narrow.plain.shared_variance)
    if narrow.solution is not None:
        cost, shared_fall = narrow.solution.changes_from(wide.solution, shared_fall)
    # Members of one width share the same variance, even where it is infinite.
    is_same_width = wide.plain.shares == narrow.plain.shares
    own_fall = fall(wide.plain.own_variance, narrow.plain.own_variance)
    return fall(zero_where(is_same_width, shared_fall), -own_fall), cost


def _variance_fall(few: Mapping[str, Any], many: Mapping[str, Any]) -> Array:
    """Where both variances diverge as λ → 0, either may do so faster, and a tiny ridge tells."""
    plain_fall = fall(few["variance"], many["variance"])
    if many["standing"].near_limit is None:
        return plain_fall
    both_diverge = jnp.isinf(few["variance"]) & jnp.isinf(many["variance"])

    def near_limit() -> Array:
        before, after = (side["standing"].near_limit() for side in (few, many))
        is_tie = jnp.abs(before - after) <= _TIE * before
        return jnp.where(is_tie, 0.0, jnp.where(before > after, jnp.inf, -jnp.inf))

    limit = lax.cond(both_diverge.any(), near_limit, lambda: jnp.zeros_like(plain_fall))
    return jnp.where(both_diverge, limit, plain_fall)
