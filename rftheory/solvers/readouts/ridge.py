"""A readout that is solved for: ridge regression."""

import jax
import jax.numpy as jnp
from jax import Array, lax

from rftheory.solvers.engine import Fields, Setup
from rftheory.solvers.numerics.arrays import padded
from rftheory.solvers.pairs import equal, mixtures
from rftheory.solvers.pairs.products import Pair
from rftheory.solvers.sources.gaussian import GaussianInputs

_TINY_RIDGE = 1e-100
"""In units of the kernel's trace. Here a variance that diverges at λ = 0 has its leading order."""
_ROUNDING = 1e-15


def ridge(setup: Setup) -> Fields:
    if setup.is_mixture:
        return weighed(setup, of_pairs(setup), _ROUNDING)
    has_limits = setup.source.has_limits
    setup = setup.with_finite_budget() if has_limits else setup

    def near_limit() -> Array:
        tiny = jnp.broadcast_to(_TINY_RIDGE * setup.source.ridge_unit, setup.cells["ridge"].shape)
        return lax.stop_gradient(_of_equal(setup, tiny, has_limits=False)["variance"])

    fields = _of_equal(setup, setup.cells["ridge"], has_limits)
    standing = fields["standing"]._replace(near_limit=near_limit if has_limits else None)
    return fields | {"standing": standing}


def _of_equal(setup: Setup, ridge: Array, has_limits: bool) -> Fields:
    source, cells = setup.source, setup.cells
    if not (isinstance(source, GaussianInputs) and setup.is_plain):
        return terms(setup, setup.pair(ridge), has_limits)
    solution = source.split(cells, setup.budget.shares, ridge)
    fields = terms(setup, solution.pair, has_limits)
    return fields | {"standing": fields["standing"]._replace(solution=solution)}


def terms(setup: Setup, pair: Pair, has_limits: bool) -> Fields:
    """Of K equal members, from one pair of them."""
    noise_std = setup.cells["noise_std"] * setup.source.noise_unit
    design = (setup.budget, setup.rows, has_limits)
    fields = setup.without_traces_of_rows(equal.terms(pair, noise_std, setup.cells["k"], *design))
    if not setup.with_state:
        return fields
    return fields | pair.state | {"disagreement": equal.disagreement(pair, noise_std, *design)}


def of_pairs(setup: Setup) -> dict[str, Array]:
    """What each pair of a mixture's members adds to each field."""
    pair = setup.pair(setup.listed("ridge"))
    is_own = jnp.broadcast_to(jnp.eye(pair.sums.G.shape[-1]), pair.sums.G.shape)
    noise_std = setup.cells["noise_std"] * setup.source.noise_unit
    noise_std, rows = jax.tree.map(lambda value: padded(value, is_own), (noise_std, setup.rows))
    state = {name: jnp.broadcast_to(value, is_own.shape) for name, value in pair.state.items()}
    return mixtures.by_pair(pair, is_own, noise_std, rows, has_limits=True) | state


def weighed(setup: Setup, by_pair: dict[str, Array], rounding: float) -> Fields:
    weights = setup.listed("weight") if "weight_1" in setup.cells else None
    ridges, times = setup.listed("ridge"), setup.listed("time", jnp.inf)
    return setup.without_traces_of_rows(mixtures.weighed(by_pair, weights, ridges, times, rounding))
