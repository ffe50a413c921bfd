"""Members of several random layers. Each width is drawn afresh, since it changes every unit."""

import math
from dataclasses import dataclass
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from rftheory.validation.features import features
from rftheory.validation.features.features import Design, Featurise, Start
from rftheory.validation.features.members import Depth
from rftheory.validation.running.devices import matmul

Units = tuple[Array, ...]
"""One layer's outputs for each training set: on its rows, and then on the test rows."""
_CONSTANT_BELOW = 1e-12
_LEAST_DEVIATION = 0.01
"""As a share of the layer's typical one. A ReLU unit that is barely active on one training row
would otherwise be magnified without bound on test rows, and the error would have no mean."""


def padded_layer(width: int) -> int:
    """Finer than a readout's padding, since a layer costs the square of its size."""
    step = max(32, 1 << max((width - 1).bit_length() - 3, 0))
    return -(-width // step) * step


@jax.jit
def standardised(units: Array, is_counted: Array) -> Array:
    """By the mean and deviation of the counted rows. A unit that is constant there gives zero."""
    counted = is_counted[:, None]
    mean = jnp.mean(units, axis=0, where=counted, keepdims=True)
    deviation = jnp.sqrt(jnp.mean((units - mean) ** 2, axis=0, where=counted, keepdims=True))
    varies = deviation > _CONSTANT_BELOW * abs(mean)
    least = _LEAST_DEVIATION * jnp.sqrt(jnp.mean(deviation**2, where=varies))
    return (units - mean) / jnp.where(varies, jnp.maximum(deviation, least), jnp.inf)


@jax.jit
def _used(units: Array, width: int, scale: float) -> Array:
    return jnp.where(jnp.arange(units.shape[1])[None] < width, units * scale, 0)


@dataclass(frozen=True)
class Layers:
    """How one trial's layers are built. `inputs` is as in `features.Member`."""

    inputs: Array
    samples: int
    first: Featurise
    weight_variance: float
    is_linear: bool
    """Whether the further layers are linear. They are then not standardised."""

    def next(self, below: Units | None, width: int, stream: np.random.Generator) -> Units:
        """A layer on `below`, or on the inputs. Units past `width` are padding."""
        size = padded_layer(width)
        if below is None:
            theta = features.first_layer(stream, width, (size, self.inputs.shape[1]))
            return features.by_training_set(self.first(self.inputs, theta), self.samples)
        theta = np.zeros((size, size))
        theta[:width, :width] = stream.standard_normal((width, width), np.float64)
        further = features.gaussian_featuriser(0.0) if self.is_linear else self.first
        weights, scale = jnp.asarray(theta), math.sqrt(self.weight_variance / width)
        return tuple(further(_used(units, width, scale), weights) for units in below)

    def hidden(
        self, below: Units | None, count: int, width: int, stream: np.random.Generator,
        rows: np.ndarray | None = None,
    ) -> Units | None:  # fmt: skip
        """So many layers, each standardised on these training rows, or else on all of them."""
        is_counted = np.zeros(len(self.inputs) - self.samples, bool)
        is_counted[slice(self.samples) if rows is None else rows] = True
        for _ in range(count):
            below = self.next(below, width, stream)
            if not self.is_linear:
                below = tuple(standardised(units, is_counted) for units in below)
        return below

    def last(
        self, shared: Units | None, depth: Depth, width: int, stream: np.random.Generator,
        rows: np.ndarray | None = None,
    ) -> Units:  # fmt: skip
        """A member's features, from the layers that it shares."""
        own = depth.layers - depth.shared - 1
        return self.next(self.hidden(shared, own, width, stream, rows), width, stream)


def stream_of(seed: np.random.SeedSequence, number: int) -> np.random.Generator:
    """The same numbers at each call, unlike those of `seed.spawn`."""
    return np.random.default_rng([*seed.generate_state(4), number])


@partial(jax.jit, static_argnums=1)
def _resized(units: Array, size: int) -> Array:
    return jnp.pad(units[:, :size], ((0, 0), (0, max(size - units.shape[1], 0))))


@partial(jax.jit, static_argnums=1)
def _kernel_of(rows: Array, samples: int) -> Array:
    return features.kernel_of(rows[:samples], rows[samples:])


@dataclass(frozen=True)
class DeepMember:
    """It stands where a `features.Member` does. Those with one `shared_seed` share their layers."""

    layers: Layers
    depth: Depth
    seed: np.random.SeedSequence
    shared_seed: np.random.SeedSequence
    outputs: int = 0

    def _drawn(self, width: int) -> tuple[list[Array], Array]:
        """Its features and their starting weights, padded with zeros."""
        layers, stream = self.layers, stream_of(self.seed, 0)
        shared = layers.hidden(None, self.depth.shared, width, stream_of(self.shared_seed, 1))
        both = [
            _used(units, width, 1.0) for units in layers.last(shared, self.depth, width, stream)
        ]
        weights = features.starting_weights(stream, width, (padded_layer(width), self.outputs))
        return both, jnp.asarray(weights)

    def features(self, width: int) -> list[Design]:
        (both, weights), samples = self._drawn(width), self.layers.samples
        size = features.padded_width(width, samples)
        start = Start(_resized(weights.T, size).T, jnp.zeros(())) if self.outputs else None
        return [Design(_resized(units, size), samples, False, start) for units in both]

    def kernels(self, width: int) -> list[Design]:
        (both, weights), samples = self._drawn(width), self.layers.samples

        def start(units: Array) -> Start | None:
            return Start(matmul(units, weights), jnp.sum(weights**2)) if self.outputs else None

        return [Design(_kernel_of(units, samples), samples, True, start(units)) for units in both]


def bytes_needed(rows: int, width: int) -> int:
    """To build one member's layers: their weights, and two layers' outputs for each set."""
    size = padded_layer(width)
    return 8 * size * (3 * size + 10 * rows)
