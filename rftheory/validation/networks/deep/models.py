"""ResNet18 and the Vision Transformer. As usual in Equinox, each maps one (C, H, W) image."""

import math
from collections.abc import Callable
from functools import lru_cache, partial

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from rftheory.core import checks
from rftheory.core.checks import MOST_SIZE
from rftheory.validation.networks.deep.batch_norm import BatchNorm
from rftheory.validation.networks.deep.settings import check_dropout

BATCH_AXIS = "batch"
LAYERS, HEADS = 6, 8
_MOST_PATCHES = 64
# Pinned, or a caller's 64-bit mode would change both the precision and the random draws.
_FLOAT = jnp.float32


def _checked(width: int, image_shape: tuple[int, ...], outputs: int) -> tuple[int, ...]:
    if len(image_shape) != 3:
        raise ValueError(f"image_shape must be (channels, height, width); got {image_shape}")
    sizes = [
        ("width", width),
        *(("image_shape", size) for size in image_shape),
        ("outputs", outputs),
    ]
    return tuple(checks.whole_number(name, size, MOST_SIZE) for name, size in sizes)


class _NormalisedConvolution(eqx.Module):
    convolution: eqx.nn.Conv2d
    norm: BatchNorm

    def __init__(self, inputs: int, outputs: int, size: int, stride: int, key: Array) -> None:
        self.convolution = eqx.nn.Conv2d(
            inputs, outputs, size, stride, size // 2, use_bias=False, dtype=_FLOAT, key=key
        )
        self.norm = BatchNorm(outputs, BATCH_AXIS, momentum=0.9, mode="batch", dtype=_FLOAT)

    def __call__(self, x: Array, state: eqx.nn.State) -> tuple[Array, eqx.nn.State]:
        return self.norm(self.convolution(x), state)


class _ResidualBlock(eqx.Module):
    first: _NormalisedConvolution
    second: _NormalisedConvolution
    shortcut: _NormalisedConvolution | None

    def __init__(self, inputs: int, outputs: int, key: Array) -> None:
        keys, stride = jax.random.split(key, 3), outputs // inputs
        self.first = _NormalisedConvolution(inputs, outputs, 3, stride, keys[0])
        self.second = _NormalisedConvolution(outputs, outputs, 3, 1, keys[1])
        self.shortcut = (
            _NormalisedConvolution(inputs, outputs, 1, stride, keys[2]) if stride > 1 else None
        )

    def __call__(self, x: Array, state: eqx.nn.State) -> tuple[Array, eqx.nn.State]:
        change, state = self.first(x, state)
        change, state = self.second(jax.nn.relu(change), state)
        if self.shortcut is not None:
            x, state = self.shortcut(x, state)
        return jax.nn.relu(x + change), state


class ResNet18(eqx.Module):
    """He et al. (2016), with filters [w, 2w, 4w, 8w] and the 3 × 3 stem that is usual for CIFAR.

    Make it with `equinox.nn.make_with_state`, and map it over an axis named "batch".
    """

    stem: _NormalisedConvolution
    blocks: tuple[_ResidualBlock, ...]
    head: eqx.nn.Linear

    def __init__(self, width: int, image_shape: tuple[int, ...], outputs: int, key: Array) -> None:
        width, channels, _, _, outputs = _checked(width, image_shape, outputs)
        filters, keys = [width * n for n in (1, 1, 1, 2, 2, 4, 4, 8, 8)], jax.random.split(key, 10)
        self.stem = _NormalisedConvolution(channels, width, 3, 1, keys[0])
        self.blocks = tuple(
            _ResidualBlock(filters[i], filters[i + 1], keys[i + 1]) for i in range(8)
        )
        self.head = eqx.nn.Linear(filters[-1], outputs, dtype=_FLOAT, key=keys[9])

    def __call__(self, x: Array, state: eqx.nn.State) -> tuple[Array, eqx.nn.State]:
        x, state = self.stem(x, state)
        x = jax.nn.relu(x)
        for block in self.blocks:
            x, state = block(x, state)
        return self.head(x.mean(axis=(1, 2))), state


def _split(key: Array | None, count: int) -> list[Array | None]:
    return [None] * count if key is None else list(jax.random.split(key, count))


class _EncoderLayer(eqx.Module):
    norms: tuple[eqx.nn.LayerNorm, ...]
    queries_keys_values: eqx.nn.Linear
    mix: eqx.nn.Linear
    hidden: eqx.nn.Linear
    out: eqx.nn.Linear
    dropout: eqx.nn.Dropout

    def __init__(self, width: int, dropout: float, key: Array) -> None:
        self.dropout = eqx.nn.Dropout(dropout)
        self.norms = tuple(eqx.nn.LayerNorm(width, dtype=_FLOAT) for _ in range(2))
        self.queries_keys_values, self.mix, self.hidden, self.out = (
            eqx.nn.Linear(width, factor * width, dtype=_FLOAT, key=part)
            for factor, part in zip((3, 1, 1, 1), jax.random.split(key, 4), strict=True)
        )

    def __call__(self, tokens: Array, key: Array | None, kept: int | None = None) -> Array:
        """The first `kept` tokens, having attended to all."""
        projected = jax.vmap(lambda token: self.queries_keys_values(self.norms[0](token)))(tokens)
        queries, keys, values = projected.reshape(len(tokens), 3, HEADS, -1).transpose(1, 2, 0, 3)
        scores = queries[:, :kept] / math.sqrt(keys.shape[-1]) @ keys.mT
        attended = (jax.nn.softmax(scores) @ values).transpose(1, 0, 2)
        draws = _split(key, 3)
        mixed = jax.vmap(self.mix)(attended.reshape(len(attended), -1))
        tokens = tokens[:kept] + self.dropout(mixed, key=draws[0])
        hidden = jax.nn.gelu(jax.vmap(lambda token: self.hidden(self.norms[1](token)))(tokens))
        change = jax.vmap(self.out)(self.dropout(hidden, key=draws[1]))
        return tokens + self.dropout(change, key=draws[2])


class ViT(eqx.Module):
    """Dosovitskiy et al. (2020), with 6 layers, 8 heads, and an MLP as wide as the tokens.

    By default the patches are the smallest that leave about 64 of them: 4 × 4 for CIFAR. An image
    that they do not divide is padded with zeros. `hidden_head` gives the head a hidden layer
    of the same width, as in the memory-split paper. `dropout` acts on the embedded patches, on each
    attention's output and on both layers of each MLP; training then needs a `key` in every call.
    """

    embedding: eqx.nn.Linear
    class_token: Array
    positions: Array
    layers: tuple[_EncoderLayer, ...]
    norm: eqx.nn.LayerNorm
    head: eqx.nn.Linear
    before_head: eqx.nn.Linear | None
    dropout: eqx.nn.Dropout
    patch_size: int = eqx.field(static=True)

    def __init__(
        self,
        width: int,
        image_shape: tuple[int, ...],
        outputs: int,
        key: Array,
        patch_size: int | None = None,
        *,
        hidden_head: bool = False,
        dropout: float = 0.0,
    ) -> None:
        width, channels, rows, columns, outputs = _checked(width, image_shape, outputs)
        if width % HEADS:
            raise ValueError(f"a ViT's width must be a multiple of its {HEADS} heads; got {width}")
        default = max(2, math.ceil(math.sqrt(rows * columns / _MOST_PATCHES)))
        size = checks.whole_number(
            "patch_size", default if patch_size is None else patch_size, MOST_SIZE
        )
        patches, keys = (
            math.ceil(rows / size) * math.ceil(columns / size),
            jax.random.split(key, LAYERS + 3),
        )
        self.patch_size, self.dropout = size, eqx.nn.Dropout(check_dropout("dropout", dropout))
        self.embedding = eqx.nn.Linear(channels * size**2, width, dtype=_FLOAT, key=keys[0])
        self.class_token = jnp.zeros((1, width), _FLOAT)
        self.positions = 0.02 * jax.random.normal(keys[1], (patches + 1, width), _FLOAT)
        self.layers = tuple(_EncoderLayer(width, self.dropout.p, part) for part in keys[3:])
        self.norm = eqx.nn.LayerNorm(width, dtype=_FLOAT)
        self.head = eqx.nn.Linear(width, outputs, dtype=_FLOAT, key=keys[2])
        self.before_head = (
            eqx.nn.Linear(width, width, dtype=_FLOAT, key=jax.random.fold_in(key, 2**31))
            if checks.flag("hidden_head", hidden_head)
            else None
        )

    def __call__(self, x: Array, *, key: Array | None = None) -> Array:
        size, draws = self.patch_size, _split(key, LAYERS + 1)
        x = jnp.pad(x, [(0, 0), *((0, -length % size) for length in x.shape[1:])])
        patches = x.reshape(len(x), x.shape[1] // size, size, -1, size).transpose(1, 3, 0, 2, 4)
        tokens = jax.vmap(self.embedding)(patches.reshape(-1, len(x) * size**2))
        tokens = jnp.vstack([self.class_token, tokens]) + self.positions
        tokens = self.dropout(tokens, key=draws[0])
        for layer, draw in zip(self.layers[:-1], draws[1:-1], strict=True):
            tokens = layer(tokens, draw)
        summary = self.norm(self.layers[-1](tokens, draws[-1], kept=1)[0])
        if self.before_head is not None:
            summary = jax.nn.gelu(self.before_head(summary))
        return self.head(summary)


@lru_cache
def vit_with(hidden_head: bool, dropout: float) -> Callable[..., ViT]:
    """One function for each choice, so that equal studies share their compiled steps."""
    return partial(ViT, hidden_head=hidden_head, dropout=dropout)
