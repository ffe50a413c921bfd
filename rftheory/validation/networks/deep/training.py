"""Train members on data that stays on the device, a compiled step at a time."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array, lax

from rftheory.validation.networks.deep import networks
from rftheory.validation.networks.deep.networks import Make
from rftheory.validation.running.estimates import Arrays


def _directions(optimiser: str, weight_decay: float) -> Any:
    """What the rate multiplies. Adam's decay bypasses its moments, and SGD's joins the gradient."""
    decay = optax.add_decayed_weights(weight_decay)
    if optimiser == "adam":
        return optax.chain(optax.scale_by_adam(), decay)
    return optax.chain(decay, optax.trace(0.9))


@dataclass(frozen=True)
class Recipe:
    """What the compiled step depends on. A schedule's length and rate are not among it."""

    make: Make
    program: str
    """Tells a user's function from what it was before they changed something that it reads."""
    width: int
    image_shape: tuple[int, ...]
    outputs: int
    target_kind: str
    batch_size: int
    augment: bool
    bfloat16: bool
    optimiser: str
    weight_decay: float


class Member(NamedTuple):
    """Everything that changes in training, which is what a checkpoint holds."""

    weights: Any
    statistics: Any
    moments: Any
    step: Array
    loss: Array
    """The sum of the batches' losses, which stays NaN once any is."""


def augmented(images: Array, targets: Array, key: Array, target_kind: str) -> tuple[Array, Array]:
    """Shift each image by up to an eighth of its shorter side, and mirror half of them."""
    reach, (shift_key, flip_key) = max(1, min(images.shape[2:]) // 8), jax.random.split(key)
    corners = jax.random.randint(shift_key, (len(images), 2), 0, 2 * reach + 1, jnp.int32)
    padded = jnp.pad(images, [(0, 0), (0, 0), (reach, reach), (reach, reach)])
    images = jax.vmap(
        lambda image, at: lax.dynamic_slice(image, (jnp.int32(0), *at), images.shape[1:])
    )(padded, corners)
    flips = jax.random.uniform(flip_key, (len(images), 1), jnp.float32) < 0.5
    if target_kind == "gaze":
        targets = jnp.where(flips & (jnp.arange(2)[None] == 1), -targets, targets)
    return jnp.where(flips[:, :, None, None], images[..., ::-1], images), targets


class Trainer:
    """The compiled functions for one recipe. A member's arrays travel as a flat list."""

    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        sizes = (recipe.make, recipe.width, recipe.image_shape, recipe.outputs)
        self._optimiser = _directions(recipe.optimiser, recipe.weight_decay)
        self._build = partial(networks.build, *sizes)
        self._outline, self._structure = jax.tree.flatten(
            jax.eval_shape(self._fresh, jax.random.key(0))
        )
        self._step_alone = jax.jit(self._step, donate_argnums=0)
        self._step_together = jax.jit(
            jax.vmap(self._step, (0, 0, 0, None, None, None)), donate_argnums=0
        )
        # It runs once for each member, so optimising it would cost more than it saves.
        self._start = jax.jit(self._fresh, compiler_options={"xla_backend_optimization_level": 0})
        self._predict = jax.jit(self._outputs)

    def _fresh(self, key: Array) -> Member:
        model, statistics = self._build(key)
        weights = eqx.filter(model, eqx.is_inexact_array)
        moments = self._optimiser.init(weights)
        return Member(weights, statistics, moments, jnp.int32(0), jnp.float32(0))

    def _forward(
        self, weights: Any, statistics: Any, seed: Array, images: Array, key: Array | None
    ) -> Any:
        # What is not trained, such as a fixed permutation, is rebuilt from the member's seed.
        fixed = eqx.filter(self._build(seed)[0], eqx.is_inexact_array, inverse=True)
        model = eqx.combine(weights, fixed)
        return networks.forward(model, statistics, images, key, self.recipe.bfloat16)

    def _loss(
        self, weights: Any, statistics: Any, seed: Array, images: Array, targets: Array, key: Array
    ) -> Any:
        outputs, statistics = self._forward(weights, statistics, seed, images, key)
        if self.recipe.target_kind == "classes":
            return optax.softmax_cross_entropy(outputs, targets).mean(), statistics
        return optax.squared_error(outputs, targets).mean(), statistics

    def _step(
        self, leaves: list[Array], seed: Array, batches: Array, x: Array, y: Array, schedule: Array
    ) -> list[Array]:
        """`batches` is this epoch's (step, row). `schedule` is the first rate and all the steps."""
        member = self.member(leaves)
        rows = batches[member.step % len(batches)]
        crop_key, model_key = jax.random.split(
            jax.random.fold_in(jax.random.fold_in(seed, 2**31), member.step)
        )
        batch = (x[rows], y[rows])
        if self.recipe.augment:
            batch = augmented(*batch, crop_key, self.recipe.target_kind)
        (loss, statistics), gradients = jax.value_and_grad(self._loss, has_aux=True)(
            member.weights, member.statistics, seed, *batch, model_key
        )
        directions, moments = self._optimiser.update(gradients, member.moments, member.weights)
        rate = (
            schedule[0] * (1 + jnp.cos(math.pi * member.step.astype(jnp.float32) / schedule[1])) / 2
        )
        weights = jax.tree.map(lambda w, d: w - rate * d, member.weights, directions)
        return jax.tree.leaves(
            Member(weights, statistics, moments, member.step + 1, member.loss + loss)
        )

    def _outputs(self, leaves: list[Array], seed: Array, x: Array, start: Array) -> Array:
        member = self.member(leaves)
        images = x[jnp.minimum(start + jnp.arange(self.recipe.batch_size), len(x) - 1)]
        outputs = self._forward(member.weights, member.statistics, seed, images, None)[0]
        return jax.nn.softmax(outputs) if self.recipe.target_kind == "classes" else outputs

    def start(self, seed: int) -> list[Array]:
        return jax.tree.leaves(self._start(jax.random.key(seed)))

    def member(self, leaves: Sequence[Any]) -> Member:
        return jax.tree.unflatten(self._structure, leaves)

    def stored(self, leaves: Sequence[Any]) -> Arrays:
        return {f"array_{number}": np.array(leaf) for number, leaf in enumerate(leaves)}

    def restored(self, arrays: Arrays) -> list[Array]:
        leaves = [
            arrays.get(f"array_{number}", np.empty(0)) for number in range(len(self._outline))
        ]
        if [np.shape(leaf) for leaf in leaves] != [leaf.shape for leaf in self._outline]:
            raise ValueError(
                "a checkpoint holds another model; restore that model, or choose a new output name"
            )
        return list(map(jnp.array, leaves))

    def steps(
        self,
        members: Sequence[list[Array]],
        seeds: Sequence[int],
        x: Array,
        y: Array,
        rate: float,
        total: int,
    ) -> Iterator["Progress"]:
        """Step members that are all at the same step, up to `total`. Several go as one batch."""
        size, is_alone = self.recipe.batch_size, len(members) == 1
        per_epoch, first = len(x) // size, int(self.member(members[0]).step)

        def stacked(*parts: Any) -> Array:
            return jnp.asarray(parts[0]) if is_alone else jnp.stack(parts)

        leaves = jax.tree.map(stacked, *members)
        keys, schedule = stacked(*map(jax.random.key, seeds)), jnp.array([rate, total], jnp.float32)
        for step in range(first, total):
            if step == first or step % per_epoch == 0:
                orders = (
                    np.random.default_rng([seed, step // per_epoch]).permutation(len(x))
                    for seed in seeds
                )
                batches = stacked(
                    *(o[: per_epoch * size].reshape(-1, size).astype(np.int32) for o in orders)
                )
            leaves = (self._step_alone if is_alone else self._step_together)(
                leaves, keys, batches, x, y, schedule
            )
            yield Progress(leaves, len(members), step + 1 == total)

    def predict(self, leaves: list[Array], seed: int, x: Array) -> np.ndarray:
        """Probabilities or outputs, by the running statistics."""
        starts, key = range(0, len(x), self.recipe.batch_size), jax.random.key(seed)
        return np.vstack([self._predict(leaves, key, x, np.int32(start)) for start in starts])[
            : len(x)
        ]

    def seconds_per_step(self, x: Array, y: Array, together: int = 1) -> float:
        """The best of a few short bursts, after a step that compiles."""
        seeds = range(together)
        steps = self.steps([self.start(seed) for seed in seeds], seeds, x, y, 0.0, 10**6)
        next(steps).wait()
        best, burst, deadline = math.inf, 1, time.perf_counter() + 0.3
        while burst < 4 or time.perf_counter() < deadline:
            began = time.perf_counter()
            for _ in range(burst):
                progress = next(steps)
            progress.wait()
            best, burst = min(best, (time.perf_counter() - began) / burst), 2 * burst
        return best

    def bytes_per_member(self) -> int:
        """What the backward pass keeps, before the compiler fuses any, and the state twice."""
        member, size = self.member(self._outline), self.recipe.batch_size
        batch = (
            jax.ShapeDtypeStruct((size, *shape), jnp.float32)
            for shape in (self.recipe.image_shape, (self.recipe.outputs,))
        )

        def kept(weights: Any, statistics: Any, images: Array, targets: Array) -> Any:
            key = jax.random.key(0)
            return jax.vjp(
                lambda w: self._loss(w, statistics, key, images, targets, key)[0], weights
            )[1]

        residuals = jax.tree.leaves(jax.eval_shape(kept, member.weights, member.statistics, *batch))
        return sum(leaf.size * leaf.dtype.itemsize for leaf in (*residuals, *self._outline * 2))


class Progress(NamedTuple):
    """The state after a step. Read it before the next one, which reuses its memory."""

    leaves: list[Array]
    together: int
    is_last: bool

    def wait(self) -> None:
        jax.block_until_ready(self.leaves)

    def members(self) -> list[list[Array]]:
        if self.together == 1:
            return [self.leaves]
        return [[leaf[number] for leaf in self.leaves] for number in range(self.together)]
