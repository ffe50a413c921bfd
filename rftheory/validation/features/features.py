"""One member's random features, shared by every width: width p uses the first p of them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from rftheory.activations import functions, quadrature
from rftheory.activations.resolution import Activation
from rftheory.validation.running.devices import matmul

Featurise = Callable[[Array, Any], Array]
LARGEST_BLOCK = 512
_SMALLEST_BLOCK = 32


def featuriser(activation: Activation) -> Featurise:
    """(inputs, θ) ↦ σ(inputs θᵀ), with the real nonlinearity."""
    if functions.is_traceable(activation):
        return _compiled(activation, activation.source)
    return lambda inputs, theta: jnp.asarray(
        quadrature.apply_callable(activation.source, np.asarray(matmul(inputs, theta.T)))
    )


@lru_cache(maxsize=16)
def _compiled(activation: Activation, source: Any) -> Featurise:
    """`source` is part of the cache's key, since activations compare by their moments."""
    function = functions.traceable(activation)
    shift = partial(functions.phases, activation)
    return jax.jit(lambda inputs, theta: function(matmul(inputs, theta.T) + shift(theta)))


@lru_cache(maxsize=16)
def gaussian_featuriser(tail_trace: float) -> Featurise:
    """Linear features, plus a spectrum's tail: independent noise for each row and each feature."""

    def featurise(inputs: Array, theta: Array) -> Array:
        def noise_of(first_weight: Array) -> Array:
            # Seeded by the feature itself, so that it is the same wherever the feature is used.
            key = jax.random.wrap_key_data(
                jax.lax.bitcast_convert_type(first_weight, jnp.uint32), impl="threefry2x32"
            )
            return jax.random.normal(key, inputs.shape[:1], jnp.float64)

        linear = matmul(inputs, theta.T)
        return (
            linear + tail_trace**0.5 * jax.vmap(noise_of)(theta[:, 0]).T if tail_trace else linear
        )

    return jax.jit(featurise)


def padded_width(width: int, samples: int) -> int:
    """One of a few sizes, so that a new width seldom compiles."""
    size = max(_SMALLEST_BLOCK, 1 << (width - 1).bit_length())
    return min(size, samples) if width <= samples else size


@partial(jax.jit, static_argnums=1)
def by_training_set(features: Array, samples: int) -> tuple[Array, ...]:
    test = features[2 * samples :]
    return tuple(jnp.vstack([features[start : start + samples], test]) for start in (0, samples))


@partial(jax.jit, static_argnums=2)
def _extended(features: Array, more: Array, samples: int) -> tuple[Array, tuple[Array, ...]]:
    every = jnp.hstack([features, more])
    return every, by_training_set(every, samples)


def _gram(train: Array) -> Array:
    """It is symmetric, so of many features a quarter of the products are copied."""
    if train.shape[1] < LARGEST_BLOCK:
        return matmul(train, train.T)
    half = len(train) // 2
    left, corner = matmul(train, train[:half].T), matmul(train[half:], train[half:].T)
    return jnp.hstack([left, jnp.vstack([left[half:].T, corner])])


def kernel_of(train: Array, test: Array) -> Array:
    return jnp.vstack([_gram(train), matmul(test, train.T)])


@partial(jax.jit, donate_argnums=0)
def _add_to_kernels(kernels: tuple[Array, ...], features: Array, count: int) -> tuple[Array, ...]:
    samples = kernels[0].shape[1]
    used = jnp.where(jnp.arange(features.shape[1])[None] < count, features, 0)
    *trains, test = jnp.split(used, [samples, 2 * samples])
    return tuple(old + kernel_of(train, test) for old, train in zip(kernels, trains, strict=True))


@jax.jit
def _moments(rows: Array, targets: Array) -> Array:
    train = rows[: len(targets)]
    # XLA's fast product takes no transposed left factor, so that is copied first.
    return matmul(jax.lax.optimization_barrier(train.T), jnp.hstack([train, targets]))


class Start(NamedTuple):
    """A random readout whose weights have unit variance, with a column for each output."""

    values: Array
    """Its weights, or beside a kernel its predictions for every row."""
    square: Array
    """Beside a kernel, the sum of its squared weights."""


@partial(jax.jit, static_argnums=3)
def _add_to_starts(
    starts: tuple[Start, ...], features: Array, weights: Array, samples: int
) -> tuple[Start, ...]:
    both = by_training_set(matmul(features, weights), samples)
    return tuple(
        Start(start.values + more, start.square + jnp.sum(weights**2))
        for start, more in zip(starts, both, strict=True)
    )


@dataclass(frozen=True)
class Design:
    """Features Φ, or the kernel ΦΦᵀ against the training rows, which are the first `samples`."""

    rows: Array
    samples: int
    is_kernel: bool
    start: Start | None = None
    _known: list[Array] = field(default_factory=list)

    def moments(self, targets: Array) -> Array | None:
        """ΦᵀΦ beside Φᵀy. Every width that these features cover shares them, for the same y."""
        if self.is_kernel:
            return None
        if not self._known or self._known[0] is not targets:
            self._known[:] = targets, _moments(self.rows, targets)
        return self._known[1]


def first_layer(stream: np.random.Generator, count: int, shape: tuple[int, int]) -> np.ndarray:
    """`count` further rows of θ, padded with zeros."""
    theta = np.zeros(shape)
    stream.standard_normal(dtype=np.float64, out=theta[:count])
    return theta


def starting_weights(stream: np.random.Generator, count: int, shape: tuple[int, int]) -> np.ndarray:
    """`count` further rows of a readout, uniform with variance one, padded with zeros."""
    weights = np.zeros(shape)
    weights[:count] = stream.uniform(-(3**0.5), 3**0.5, (count, shape[1]))
    return weights


class Member:
    """A `Design` for each of two training sets: its N rows, and then the test rows.

    `inputs` stacks the two training sets and the test points, divided by √D. Ask for widths in
    rising order. With `outputs`, each design also has a random start.
    """

    def __init__(
        self, inputs: Array, samples: int, featurise: Featurise, seed: np.random.SeedSequence,
        outputs: int = 0,
    ) -> None:  # fmt: skip
        self._inputs, self._samples, self._featurise = inputs, samples, featurise
        self._stream = np.random.default_rng(seed)
        # A stream of its own, so that the features are the same with and without a start.
        self._start_stream, self._outputs = self._stream.spawn(1)[0], outputs
        self._drawn = jnp.zeros((len(inputs), 0), jnp.float64)
        self._weights = np.zeros((0, outputs))
        self._features: list[Design] = []
        self._kernels: tuple[Array, ...] = ()
        self._starts: tuple[Any, ...] = (None, None)
        self._summed = 0

    def _theta(self, count: int, size: int) -> Any:
        return first_layer(self._stream, count, (size, self._inputs.shape[1]))

    def _next(self, count: int, size: int) -> tuple[Array, np.ndarray]:
        """`count` further features and their starting weights, padded to `size`."""
        weights = starting_weights(self._start_stream, count, (size, self._outputs))
        return self._featurise(self._inputs, self._theta(count, size)), weights

    def features(self, width: int) -> list[Design]:
        """The first features, padded with further ones that the caller must ignore."""
        if missing := padded_width(width, self._samples) - self._drawn.shape[1]:
            more, weights = self._next(missing, missing)
            self._drawn, both = _extended(self._drawn, more, self._samples)
            self._weights = np.vstack([self._weights, weights])
            start = Start(jnp.asarray(self._weights), jnp.zeros(())) if self._outputs else None
            self._features = [Design(rows, self._samples, False, start) for rows in both]
        return self._features

    def _add(self, features: Array, weights: np.ndarray, count: int) -> None:
        self._kernels = _add_to_kernels(self._kernels, features, count)
        if self._outputs:
            self._starts = _add_to_starts(self._starts, features, weights, self._samples)
        self._summed += count

    def kernels(self, width: int) -> list[Design]:
        """Each row's inner product with the training rows, over the first `width` features."""
        if not self._kernels:
            shape = (len(self._inputs) - self._samples, self._samples)
            self._kernels = (jnp.zeros(shape, jnp.float64), jnp.zeros(shape, jnp.float64))
            if self._outputs:
                self._starts = (Start(jnp.zeros((shape[0], self._outputs)), jnp.zeros(())),) * 2
            if len(self._weights):
                self._add(self._drawn, self._weights, len(self._weights))
            del self._features, self._drawn
        while missing := width - self._summed:
            # A further block costs about as much as the smallest one's worth of padding.
            padded = max(missing * 4 // 3, missing + _SMALLEST_BLOCK - 1)
            size = min(1 << padded.bit_length() - 1, LARGEST_BLOCK)
            count = min(size, missing)
            self._add(*self._next(count, size), count)
        both = zip(self._kernels, self._starts, strict=True)
        return [Design(rows, self._samples, True, start) for rows, start in both]
