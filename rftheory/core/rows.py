"""Run a kernel on rows of cells that differ in one argument alone, such as a number of steps.

Such a kernel passes through every value on its way to the largest, so a row costs about one cell.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.custom_derivatives import SymbolicZero

from rftheory.core import placement
from rftheory.core.batching import LARGE_CHUNK, Elementwise, share_out
from rftheory.core.results import Floats

ROW_LENGTHS = (1, 128, 4096)


@dataclass(frozen=True)
class Rows:
    """The cells of a shape, with the axes along which only one argument varies put last."""

    shape: tuple[int, ...]
    last: tuple[int, ...]

    @classmethod
    def of(cls, others: Sequence[Any], shape: tuple[int, ...]) -> "Rows":
        spanned = np.broadcast_shapes((1,) * len(shape), *map(np.shape, others))
        return cls(shape, tuple(axis for axis, size in enumerate(spanned) if size == 1))

    @property
    def length(self) -> int:
        return math.prod(self.shape[axis] for axis in self.last)

    @property
    def count(self) -> int:
        return math.prod(size for axis, size in enumerate(self.shape) if axis not in self.last)

    @property
    def _order(self) -> list[int]:
        return sorted(range(len(self.shape)), key=lambda axis: axis in self.last)

    def gathered(self, values: Any) -> Any:
        whole = values.__array_namespace__().broadcast_to(values, self.shape)
        return whole.transpose(self._order).reshape(self.count, self.length)

    def scattered(self, rows: Any) -> Any:
        moved = rows.reshape([self.shape[axis] for axis in self._order])
        return moved.transpose(np.argsort(self._order).tolist())


class RowWise(Elementwise):
    """`Elementwise`, for a function whose input number `along` alone may vary in one call."""

    def __init__(self, function: Callable[..., Sequence[Array]], along: int) -> None:
        super().__init__(function)
        self._along = along

    def __call__(
        self, inputs: Sequence[Floats | float], shape: tuple[int, ...], *tables: Any
    ) -> list[Floats]:
        rows = Rows.of([v for index, v in enumerate(inputs) if index != self._along], shape)
        gathered = [rows.gathered(np.asarray(value, np.float64)) for value in inputs]
        length = next((n for n in ROW_LENGTHS if n >= rows.length), ROW_LENGTHS[-1])
        # One row at a time is too little work for an accelerator.
        shapes = [(len(inputs), length)]
        executable, own_axes = self._compiled(self._on_chunk, shapes, tables, placement.host())
        outputs = [np.empty((rows.count, rows.length)) for _ in own_axes]

        def work(places: Iterable[tuple[int, slice]]) -> None:
            for place in places:
                piece = np.array([np.resize(values[place], length) for values in gathered])
                for output, result in zip(outputs, executable([piece], *tables), strict=True):
                    output[place] = np.asarray(result)[: len(output[place])]

        parts = [slice(start, start + length) for start in range(0, rows.length, length)]
        places = [(row, part) for row in range(rows.count) for part in parts]
        share_out(work, places, len(places) * LARGE_CHUNK)
        return [rows.scattered(output)[()] for output in outputs]


def traced(
    function: Callable[..., dict[str, Array]], inputs: dict[str, Array], along: str, constants: Any
) -> dict[str, Array]:
    """The same under `jit`, `vmap` and `grad`."""
    shape = np.broadcast_shapes(*(value.shape for value in inputs.values()))
    rows = Rows.of([value for name, value in inputs.items() if name != along], shape)
    of_row = _by_forward_slopes(function)
    found = lax.map(lambda row: of_row(row, constants), jax.tree.map(rows.gathered, inputs))
    return jax.tree.map(rows.scattered, found)


def _by_forward_slopes(function: Callable[..., dict[str, Array]]) -> Any:
    """JAX cannot run a loop of unknown length backwards, but a row has only a few inputs."""
    wrapped = jax.custom_jvp(lambda row, constants: function(row, constants))

    def rule(primals: Any, tangents: Any) -> Any:
        (row, constants), changes = primals, tangents[0]
        moved = [name for name, change in changes.items() if not isinstance(change, SymbolicZero)]

        def shifted(shifts: Array) -> Any:
            found = function(row | {n: row[n] + shifts[i] for i, n in enumerate(moved)}, constants)
            return found, found

        slopes, found = jax.jacfwd(shifted, has_aux=True)(jnp.zeros(len(moved)))
        change = jnp.stack([changes[name] for name in moved], axis=-1)
        return found, jax.tree.map(lambda slope: (slope * change).sum(axis=-1), slopes)

    wrapped.defjvp(rule, symbolic_zeros=True)
    return wrapped
