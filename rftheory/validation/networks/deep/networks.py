"""Build, count and call any width-to-model function in the same way."""

import hashlib
import inspect
import math
from collections.abc import Callable, Iterator
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.extend.core import Literal

from rftheory.validation.networks.deep import batch_norm
from rftheory.validation.networks.deep.models import BATCH_AXIS

Make = Callable[[int, tuple[int, ...], int, Array], Any]
"""(width, (channels, height, width), outputs, key) ↦ an Equinox module."""


def build(
    make: Make, width: int, image_shape: tuple[int, ...], outputs: int, key: Array
) -> tuple[Any, eqx.nn.State]:
    return eqx.nn.make_with_state(make)(width, image_shape, outputs, key)


def parameter_shapes(
    make: Make, width: int, image_shape: tuple[int, ...], outputs: int
) -> tuple[tuple[int, ...], ...]:
    """Of every floating-point array but the running statistics, without making them."""

    def trainable() -> Any:
        model = build(make, width, image_shape, outputs, jax.random.key(0))[0]
        return eqx.filter(model, eqx.is_inexact_array)

    shapes = tuple(leaf.shape for leaf in jax.tree.leaves(jax.eval_shape(trainable)))
    if not shapes:
        raise ValueError("model must return an Equinox module with weights to train")
    return shapes


def slowest_momentum(make: Make, width: int, image_shape: tuple[int, ...], outputs: int) -> float:
    """Of the model's batch norms, or zero if it has none."""
    model = eqx.filter_eval_shape(build, make, width, image_shape, outputs, jax.random.key(0))[0]
    return max((norm.momentum for norm in batch_norm.layers_of(model)), default=0.0)


def count_parameters(make: Make, width: int, image_shape: tuple[int, ...], outputs: int) -> int:
    """The trainable numbers of `make(width, image_shape, outputs, key)`."""
    return sum(map(math.prod, parameter_shapes(make, width, tuple(image_shape), outputs)))


class _InBfloat16(eqx.Module):
    """A layer that multiplies in bfloat16. Its weights, and what is around it, stay in float32."""

    layer: Any

    def __call__(self, x: Array, *, key: Array | None = None) -> Array:
        layer, rounded = jax.tree.map(lambda leaf: leaf.astype(jnp.bfloat16), (self.layer, x))
        return layer(rounded).astype(x.dtype)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "layer"), name)


def _is_product(node: Any) -> bool:
    return isinstance(node, eqx.nn.Conv | eqx.nn.Linear)


def forward(
    model: Any, state: eqx.nn.State, images: Array, key: Array | None, bfloat16: bool
) -> tuple[Array, eqx.nn.State]:
    """A batch's outputs. With no `key` this is evaluation: running statistics, and no dropout."""
    model = eqx.nn.inference_mode(model, key is None)
    state = batch_norm.for_evaluation(model, state) if key is None else state
    takes_key = "key" in inspect.signature(model.__call__).parameters
    has_state = bool(jax.tree.leaves(state))
    if bfloat16:
        model = jax.tree.map(
            lambda node: _InBfloat16(node) if _is_product(node) else node,
            model,
            is_leaf=_is_product,
        )

    def one(image: Array, key: Array) -> tuple[Array, eqx.nn.State]:
        options = {"key": key} if takes_key else {}
        return model(image, state, **options) if has_state else (model(image, **options), state)

    keys = jax.random.split(jax.random.key(0) if key is None else key, len(images))
    return jax.vmap(one, out_axes=(0, None), axis_name=BATCH_AXIS)(images, keys)


def behaviour(make: Make, width: int, image_shape: tuple[int, ...], outputs: int) -> str:
    """A few digits of what a fresh model does in training, to tell it from one of the same shape.

    Training rebuilds a model from its key, so one that depends on anything else is refused.
    """
    rng = np.random.default_rng(0)
    images, probe = rng.standard_normal((4, *image_shape), np.float32), rng.random((4, outputs))
    # Three digits agree between devices only if a GPU multiplies in full precision.
    with jax.default_matmul_precision("highest"), jax.enable_x64(False):
        built = [build(make, width, image_shape, outputs, jax.random.key(0)) for _ in range(2)]
        if not eqx.tree_equal(*(eqx.filter(model, eqx.is_array) for model, _ in built)):
            raise ValueError(
                "model gave two different modules for one key; draw everything from `key`, and "
                "define the module's class outside the function"
            )
        found = np.asarray(forward(*built[0], jnp.asarray(images), jax.random.key(1), False)[0])
    if found.shape != probe.shape:
        raise ValueError(f"model must map one image to {outputs} outputs; got {found.shape[1:]}")
    return f"{np.sum(found**2 * probe):.3e}"


def _constants(program: Any) -> Iterator[Any]:
    """From JAX 0.12 on, large ones are passed to the compiled program and are not in its text."""
    yield from getattr(program, "consts", ())
    for equation in getattr(program, "jaxpr", program).eqns:
        yield from (given.val for given in equation.invars if isinstance(given, Literal))
        for inner in jax.tree.leaves(equation.params):
            if hasattr(inner, "eqns"):
                yield from _constants(inner)


def program(make: Make, width: int, image_shape: tuple[int, ...], outputs: int) -> str:
    """A digest of all that JAX would compile to start, differentiate and evaluate the model.

    Any edit that could move a number changes it. So may another device, or another release of JAX.
    """

    def everything(seed: Array, key: Array, images: Array) -> Any:
        model, state = build(make, width, image_shape, outputs, seed)
        trained, pull, after = eqx.filter_vjp(
            lambda module: forward(module, state, images, key, False), model, has_aux=True
        )
        # Equinox lets a state be used only once, and this one is also an output.
        evaluated = forward(model, jax.tree.map(jnp.copy, after), images, None, False)
        return eqx.filter((model, trained, after, pull(trained), evaluated), eqx.is_array)

    with jax.enable_x64(False):
        key, images = jax.random.key(0), jax.ShapeDtypeStruct((2, *image_shape), jnp.float32)
        # Flat, so that the names of the model's fields are left out.
        flat = jax.jit(lambda *given: jax.tree.leaves(everything(*given)))
        traced = flat.trace(key, key, images)
        digest = hashlib.sha256(traced.lower().as_text().encode())
    for array in _constants(traced.jaxpr):
        is_key = jax.dtypes.issubdtype(getattr(array, "dtype", float), jax.dtypes.prng_key)
        digest.update(np.asarray(jax.random.key_data(array) if is_key else array).tobytes())
    return digest.hexdigest()
