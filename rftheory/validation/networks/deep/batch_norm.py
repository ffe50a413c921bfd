"""Read Equinox's running variance rightly.

With mode="batch" it starts the variance at 1, but divides by 1 − momentumᵗ as if it had started at
0. After t steps the start still adds momentumᵗ, which swamps a small variance. Training uses each
batch's own statistics, so only evaluation needs the correction.
"""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array


def without_the_start(norm: Any, state: eqx.nn.State) -> eqx.nn.State:
    steps, (mean, variance) = state.get(norm.batch_counter), state.get(norm.batch_state_index)
    start = jnp.where(steps > 0, jnp.asarray(norm.momentum, variance.dtype) ** steps, 0)
    # Setting a state uses it up, so a copy is set.
    copy = jax.tree.map(lambda leaf: leaf, state)
    return copy.set(norm.batch_state_index, (mean, jnp.maximum(variance - start, 0)))


_Uncorrected: Any = eqx.nn.BatchNorm


class BatchNorm(_Uncorrected):
    """Our models use this, so that they are right in a user's own loop too."""

    def __call__(self, x: Array, state: eqx.nn.State, **options: Any) -> tuple[Array, eqx.nn.State]:
        if self.inference:
            return super().__call__(x, without_the_start(self, state), **options)[0], state
        return super().__call__(x, state, **options)


def layers_of(model: Any) -> list[eqx.nn.BatchNorm]:
    """Every batch norm that has the fault, or that corrects it."""

    def is_norm(node: Any) -> bool:
        return isinstance(node, eqx.nn.BatchNorm) and node.mode == "batch"

    return list(filter(is_norm, jax.tree.leaves(model, is_leaf=is_norm)))


def for_evaluation(model: Any, state: eqx.nn.State) -> eqx.nn.State:
    """The state with which a user's plain Equinox layers read their variances rightly."""
    for norm in layers_of(model):
        if not isinstance(norm, BatchNorm):
            state = without_the_start(norm, state)
    return state
