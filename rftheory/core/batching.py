"""Run an elementwise JAX kernel over arrays of any shape, in pieces of a few fixed sizes.

Fixed sizes mean that a new shape never compiles. Pieces keep the intermediates in cache, and the
memory at the size of the output. A large grid is cut into tiles, whose inputs stay a row, a column
or one number; anything else is flattened and cut into chunks. A GPU gets far larger chunks.
"""

import math
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain, pairwise
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from rftheory.core import limits, placement, progress
from rftheory.core.results import Floats

# Arrays whose size is a large power of two would compete for the same lines of the cache.
SMALL_CHUNK, LARGE_CHUNK = 64, 8064
DEVICE_CHUNK = 2**20
MOST_SMALL = 8 * SMALL_CHUNK
"""Up to this many cells go in small chunks."""
LEAST_TILED = 2**18
"""From this many cells on, a grid is worth a program of its own."""
_BANDS, _BAND_ROWS, _TILE_COLUMNS = 40, 13, 256
_TILE_ROWS = _BANDS * _BAND_ROWS
_MOST_PADDING = 1.5
_MOST_THREADS = min(os.cpu_count() or 1, 8)
# Our own threads take a piece each, so XLA must not split the pieces again.
_COMPILER_OPTIONS: dict[str, Any] = {
    "xla_cpu_prefer_vector_width": 512,
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
}


class Elementwise:
    """A function from equally shaped float64 arrays to a sequence of them.

    Any `tables` follow the arrays, whole. Each set of shapes of them compiles once. A function
    whose `cell_cost` is above one gets smaller pieces, and its outputs may have further last axes.
    """

    def __init__(self, function: Callable[..., Sequence[Array]], cell_cost: int = 1) -> None:
        self._function, self._cell_cost = function, cell_cost
        self._executables: dict[Any, Any] = {}

    def __call__(
        self, inputs: Sequence[Floats | float], shape: tuple[int, ...], *tables: Any
    ) -> list[Floats]:
        device = placement.device_for((cells := math.prod(shape)) * self._cell_cost)
        is_tiled = cells >= LEAST_TILED and self._cell_cost == 1 and device == placement.host()
        if is_tiled and (grid := _as_grid(inputs, shape)):
            return [output.reshape(shape) for output in self._in_tiles(grid, tables)]
        outputs = self._in_chunks(inputs, shape, tables, device)
        return [output.reshape(shape + output.shape[1:])[()] for output in outputs]

    def _in_chunks(
        self, inputs: Sequence[Floats | float], shape: tuple[int, ...], tables: tuple[Any, ...],
        device: Any,
    ) -> list[Floats]:  # fmt: skip
        cells, is_host = math.prod(shape), device == placement.host()
        largest = (LARGE_CHUNK if is_host else DEVICE_CHUNK) // self._cell_cost
        chunk = max(1, min(SMALL_CHUNK, largest) if cells <= MOST_SMALL else largest)
        shapes = [(len(inputs), chunk)]
        executable, own_axes = self._compiled(self._on_chunk, shapes, tables, device)
        if cells > chunk:
            limits.check_memory(cells, 8 * cells * sum(map(math.prod, own_axes)))
        outputs = [np.empty((cells, *sizes)) for sizes in own_axes]
        arrays = [np.asarray(value) for value in inputs]
        varying = {row: np.broadcast_to(v, shape) for row, v in enumerate(arrays) if v.size != 1}
        # Padding lanes keep these values, or an earlier chunk's, so they are always valid input.
        firsts = np.array([array.item(0) if cells else 1.0 for array in arrays], np.float64)

        def work(starts: Iterable[int]) -> None:
            rows = _aligned_empty(len(inputs), chunk)
            rows[:] = firsts[:, None]
            for start in starts:
                count = min(chunk, cells - start)
                for row, array in varying.items():
                    _copy_flat(array, start, rows[row, :count])
                found = executable([rows], *tables)
                # This starts every output's copy before it waits for any.
                found = found if is_host else jax.device_get(found)
                for output, result in zip(outputs, found, strict=True):
                    output[start : start + count] = np.asarray(result)[:count]

        share_out(work, range(0, cells, chunk), cells * self._cell_cost * is_host)
        return outputs

    def _on_chunk(self, stacked: list[Array], *tables: Any) -> tuple[Array, ...]:
        return tuple(self._function(*stacked[0], *tables))

    def _in_tiles(self, grid: list[Floats], tables: tuple[Any, ...]) -> list[Floats]:
        shape, tile = np.broadcast_shapes(*map(np.shape, grid)), (_TILE_ROWS, _TILE_COLUMNS)
        kinds = tuple(
            "column" if len(part) > 1 else "row" if part.size > 1 else "number" for part in grid
        )
        # Each kind travels as one array. An axis is padded with its first values, which are valid.
        rows, columns = _padded(shape)
        numbers, down, across = (
            np.array([np.resize(p, size) for p, k in zip(grid, kinds, strict=True) if k == kind])
            for kind, size in (("number", 1), ("column", rows), ("row", columns))
        )
        shapes = [numbers.shape, (len(down), tile[0]), (len(across), tile[1])]
        executable, own_axes = self._compiled(
            self._on_tile, shapes, tables, placement.host(), kinds
        )
        limits.check_memory(cells := math.prod(shape), 8 * cells * len(own_axes))
        outputs = [np.empty(shape) for _ in own_axes]

        def work(corners: Iterable[tuple[int, int]]) -> None:
            places = ((slice(i, i + tile[0]), slice(j, j + tile[1])) for i, j in corners)
            started = (
                (at, executable([numbers, down[:, at[0]], across[:, at[1]]], *tables))
                for at in places
            )
            # The next tile is started first, so that it is computed while this one is copied.
            for (place, found), _ in pairwise(chain(started, [((), ())])):
                for output, result in zip(outputs, found, strict=True):
                    part = output[place]
                    part[:] = np.asarray(result)[: len(part), : part.shape[1]]

        tops, lefts = (range(0, size, step) for size, step in zip(shape, tile, strict=True))
        share_out(work, [(top, left) for top in tops for left in lefts], cells)
        return outputs

    def _on_tile(self, kinds: tuple[str, ...], parts: list[Array], *tables: Any) -> Any:
        """A band of rows at a time, which is as much as the cache holds."""
        numbers, down, across = parts
        fixed = {"number": [number[0] for number in numbers], "row": list(across[:, None])}

        def on_band(columns: list[Array]) -> tuple[Array, ...]:
            supply = {kind: iter(values) for kind, values in (fixed | {"column": columns}).items()}
            band = (_BAND_ROWS, _TILE_COLUMNS)
            inputs = (jnp.broadcast_to(next(supply[kind]), band) for kind in kinds)
            return tuple(self._function(*inputs, *tables))

        found = lax.map(on_band, list(down.reshape(-1, _BANDS, _BAND_ROWS, 1)))
        return tuple(bands.reshape(_TILE_ROWS, -1) for bands in found)

    def _compiled(
        self,
        function: Callable[..., Any],
        shapes: list[Any],
        tables: tuple[Any, ...],
        device: Any,
        *fixed: Any,
    ) -> tuple[Any, list[tuple[int, ...]]]:
        """The executable, and each output's shape past its first axis."""
        # Compiled ahead of time, so that a call inside someone's `jit` still returns numbers.
        leaves, structure = jax.tree.flatten(tables)
        key = (
            *shapes,
            *fixed,
            device,
            structure,
            *((np.shape(leaf), np.result_type(leaf)) for leaf in leaves),
        )
        if key not in self._executables:
            with jax.enable_x64(True), jax.default_device(device):
                with jax.ensure_compile_time_eval():
                    place = jax.device_put(np.zeros(()), device).sharding
                inputs = [jax.ShapeDtypeStruct(s, np.float64, sharding=place) for s in shapes]
                lowered = jax.jit(partial(function, *fixed)).lower(inputs, *tables)
                executable = lowered.compile(
                    _COMPILER_OPTIONS if device.platform == "cpu" else None
                )
                self._executables[key] = executable, [out.shape[1:] for out in lowered.out_info]
        return self._executables[key]


def share_out(work: Callable[[Any], None], pieces: Sequence[Any], cells: int) -> None:
    """Give each thread a run of the pieces, so that it fills its own part of the output.

    Once any thread fails, or the user presses Ctrl-C, the others stop after their current piece.
    """
    if len(pieces) < 2:
        with jax.enable_x64(True):
            return work(pieces)
    threads = max(1, min(_MOST_THREADS, cells // (2 * LARGE_CHUNK), len(pieces)))
    length, is_over = -(-len(pieces) // threads), threading.Event()
    first, *others = (pieces[start : start + length] for start in range(0, len(pieces), length))

    def until_over(run: Sequence[Any]) -> Iterator[Any]:
        for piece in run:
            if is_over.is_set():
                return
            yield piece
            task.advance()

    def in_float64(run: Sequence[Any]) -> None:
        try:
            with jax.enable_x64(True):
                work(until_over(run))
        except BaseException:
            is_over.set()
            raise

    with progress.task(len(pieces)) as task, ThreadPoolExecutor(threads) as pool:
        try:
            finished = pool.map(in_float64, others)
            in_float64(first)
            list(finished)
        finally:
            is_over.set()


def _padded(shape: tuple[int, ...]) -> tuple[int, ...]:
    steps = zip(shape, (_TILE_ROWS, _TILE_COLUMNS), strict=True)
    return tuple(size if size == 1 else -(-size // step) * step for size, step in steps)


def _as_grid(inputs: Sequence[Floats | float], shape: tuple[int, ...]) -> list[Floats] | None:
    """Each input as a column, a row or one number, if the axes part into rows and columns so."""
    arrays = [np.array(value, ndmin=len(shape), copy=None) for value in inputs]
    for cut in range(1, len(shape)):
        sides = math.prod(shape[:cut]), math.prod(shape[cut:])
        spans = [(math.prod(a.shape[:cut]) > 1, math.prod(a.shape[cut:]) > 1) for a in arrays]
        is_snug = math.prod(_padded(sides)) <= _MOST_PADDING * math.prod(shape)
        if is_snug and {(True, False), (False, True)} == set(spans) - {(False, False)}:
            return [
                np.broadcast_to(array, shape[:cut] + array.shape[cut:]).reshape(-1, 1)
                if in_rows
                else np.broadcast_to(array, array.shape[:cut] + shape[cut:]).reshape(1, -1)
                if in_columns
                else array.reshape(1, 1)
                for array, (in_rows, in_columns) in zip(arrays, spans, strict=True)
            ]
    return None


def _aligned_empty(rows: int, columns: int) -> Floats:
    """JAX reads an array in place, without a copy, only if it starts on a 64-byte boundary."""
    padded = np.empty(rows * columns + 8)
    start = -padded.ctypes.data % 64 // 8
    return padded[start : start + rows * columns].reshape(rows, columns)


def _copy_flat(array: np.ndarray, start: int, target: np.ndarray) -> None:
    """target[:] = array.flat[start : start + len(target)], by block copies, which are faster."""
    if array.ndim == 1:
        target[:] = array[start : start + len(target)]
        return
    stride = array.size // len(array)
    while len(target):
        row, offset = divmod(start, stride)
        whole_rows = 0 if offset else len(target) // stride
        count = whole_rows * stride or min(stride - offset, len(target))
        if whole_rows:
            target[:count].reshape(whole_rows, *array.shape[1:])[...] = array[
                row : row + whole_rows
            ]
        else:
            _copy_flat(array[row], offset, target[:count])
        start, target = start + count, target[count:]
