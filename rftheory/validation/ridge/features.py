"""One member's random features, shared by every width: width p uses the first p of them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import Any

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
    return jax.jit(lambda inputs, theta: function(matmul(inputs, theta.T)))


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


@partial(jax.jit, donate_argnums=0)
def _add_to_kernels(kernels: tuple[Array, ...], features: Array, count: int) -> tuple[Array, ...]:
    samples = kernels[0].shape[1]
    used = jnp.arange(features.shape[1])[None] < count
    return tuple(
        kernel + matmul(rows, jnp.where(used, rows[:samples], 0).T)
        for kernel, rows in zip(kernels, by_training_set(features, samples), strict=True)
    )


@partial(jax.jit, static_argnums=1)
def _gram(rows: Array, samples: int) -> Array:
    return matmul(rows[:samples].T, rows[:samples])


@dataclass(frozen=True)
class Design:
    """Features Φ, or the kernel ΦΦᵀ against the training rows, which are the first `samples`."""

    rows: Array
    samples: int
    is_kernel: bool

    @cached_property
    def gram(self) -> Array | None:
        """ΦᵀΦ on the training rows, which every width that these features cover then shares."""
        return None if self.is_kernel else _gram(self.rows, self.samples)


class Member:
    """A `Design` for each of two training sets: its N rows, and then the test rows.

    `inputs` stacks the two training sets and the test points, divided by √D. Ask for widths in
    rising order.
    """

    def __init__(
        self, inputs: Array, samples: int, featurise: Featurise, seed: np.random.SeedSequence
    ) -> None:
        self._inputs, self._samples, self._featurise, self._seed = inputs, samples, featurise, seed
        self._stream = np.random.default_rng(seed)
        self._features: list[Design] = []
        self._kernels: tuple[Array, ...] = ()
        self._summed = 0

    def features(self, width: int) -> list[Design]:
        """The first features, padded with further ones that the caller must ignore."""
        size = padded_width(width, self._samples)
        if not self._features or self._features[0].rows.shape[1] != size:
            shape = (size, self._inputs.shape[1])
            theta = np.random.default_rng(self._seed).standard_normal(shape, np.float64)
            both = by_training_set(self._featurise(self._inputs, theta), self._samples)
            self._features = [Design(rows, self._samples, is_kernel=False) for rows in both]
        return self._features

    def kernels(self, width: int) -> list[Design]:
        """Each row's inner product with the training rows, over the first `width` features."""
        if not self._summed:
            self._features = []
            shape = (len(self._inputs) - self._samples, self._samples)
            self._kernels = (jnp.zeros(shape, jnp.float64), jnp.zeros(shape, jnp.float64))
        while missing := width - self._summed:
            # A block is at least three quarters full, unless it is the smallest.
            size = 1 << (missing * 4 // 3).bit_length() - 1
            size = min(max(size, _SMALLEST_BLOCK), LARGEST_BLOCK)
            count = min(size, missing)
            theta = np.zeros((size, self._inputs.shape[1]))
            self._stream.standard_normal(dtype=np.float64, out=theta[:count])
            self._kernels = _add_to_kernels(
                self._kernels, self._featurise(self._inputs, theta), count
            )
            self._summed += count
        return [Design(rows, self._samples, is_kernel=True) for rows in self._kernels]
