"""One trial of any design: its members are really fitted to their rows, and really averaged.

The whole learner runs twice, with its own features and its own draws of rows, on each of two
training sets. The two runs then stand where two members stand in the plain ensemble's trial. The
disagreement is that of the members within a run.

At depth, a member's own layers are standardised on its own rows, and shared layers on all N.
"""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from rftheory.core.results import Floats
from rftheory.validation.features import ensembles, features
from rftheory.validation.features.designs import MOST_MEMBERS, Cell, Designs
from rftheory.validation.features.ensembles import ChooseFit, Ensembles
from rftheory.validation.features.features import Start
from rftheory.validation.features.layers import DeepMember, Units, stream_of
from rftheory.validation.features.tasks import Task
from rftheory.validation.running.devices import matmul
from rftheory.validation.running.estimates import Arrays

_RUNS = 2
_OF_SGD = 1 + MOST_MEMBERS
"""A run's first streams draw its layers. From this one on they draw starts and batches."""


@partial(jax.jit, static_argnames="is_kernel")
def _member_rows(pool: Array, own: Array, columns: Array, width: int, is_kernel: bool) -> Array:
    """A member's own rows, and then every row of the pool. Columns past `width` are padding."""
    chosen = jnp.where(jnp.arange(len(columns))[None] < width, pool[:, columns], 0)
    every = matmul(chosen, chosen[own].T) if is_kernel else chosen
    return jnp.vstack([every[own], every])


@partial(jax.jit, static_argnames="is_kernel")
def _start(pool: Array, own: Array, columns: Array, weights: Array, is_kernel: bool) -> Start:
    if not is_kernel:
        return Start(weights, jnp.zeros(()))
    every = matmul(pool[:, columns], weights)
    return Start(jnp.vstack([every[own], every]), jnp.sum(weights**2))


class _Run(NamedTuple):
    pools: Units
    """The features from which members of one layer take theirs."""
    orders: list[np.ndarray]
    """A member that draws its rows takes the first of its own order, in every cell."""
    draws: np.ndarray
    """Likewise, with replacement."""
    seed: np.random.SeedSequence

    @classmethod
    def of(cls, trial: ensembles.Trial, designs: Designs, seed: np.random.SeedSequence) -> "_Run":
        rng, samples, columns = (
            np.random.default_rng(seed),
            trial.layers.samples,
            trial.inputs.shape[1],
        )
        paid = pool_size(cell for cell in designs.fitted if not cell.has_spare)
        theta = rng.standard_normal((paid, columns), np.float64)
        members = max(len(cell.features) for cell in designs.cells)
        orders = [rng.permutation(samples) for _ in range(members)]
        # Spare members draw last, so that they change no other estimate.
        spare = rng.standard_normal((pool_size(designs.fitted) - paid, columns), np.float64)
        pool = trial.featurise(trial.inputs, np.vstack([theta, spare]))
        draws = rng.integers(samples, size=(members, samples))
        return cls(features.by_training_set(pool, samples), orders, draws, seed)

    def rows_of(self, cell: Cell, index: int) -> np.ndarray:
        if cell.rows is not None:
            return cell.rows[index]
        drawn = self.draws if cell.bootstrap[index] else self.orders
        return drawn[index][: cell.row_counts[index]]


def pool_size(cells: Iterable[Cell]) -> int:
    shallow = (cell for cell in cells if cell.depth.layers == 1)
    return 1 + max((int(used.max()) for cell in shallow for used in cell.features), default=0)


def further_layers(designs: Designs) -> Iterator[int]:
    """The width of each layer that a trial builds for its deep members."""
    for cell in (cell for cell in designs.fitted if cell.depth.layers > 1):
        (layers, shared), widths = cell.depth, cell.widths.tolist()
        yield from _RUNS * (widths * (layers - max(shared, 1)) + widths[:1] * max(shared - 1, 0))


def run_trial(
    task: Task,
    models: Ensembles,
    designs: Designs,
    choose_fit: ChooseFit,
    seed: np.random.SeedSequence,
    has_start: bool = False,
) -> Arrays:
    """Arrays over (cell, setting)."""
    data_seed, *run_seeds = seed.spawn(1 + _RUNS)
    trial = ensembles.Trial(task, models, data_seed)
    targets = [part.reshape(task.samples, -1) for part in trial.parts]
    with jax.enable_x64(True):
        runs = [_Run.of(trial, designs, run_seed) for run_seed in run_seeds]
        least = min(cell.ridges.min() for cell in designs.fitted)
        powers = (
            ensembles.feature_power(DeepMember(trial.layers, depth, seed, seed), task.samples)
            if depth.layers > 1
            else ensembles.mean_square(runs[0].pools[0])
            for depth in {cell.depth for cell in designs.singles}
        )
        fit, takes_kernels = choose_fit(max(powers), least)

    def of_member(cell: Cell, index: int, run: _Run, shared: Units | None) -> Iterator[Floats]:
        """Its predictions from each training set."""
        pools, used, own = run.pools, cell.features[index], run.rows_of(cell, index)
        width, count = len(used), len(own)
        if cell.depth.layers > 1:
            stream, used = stream_of(run.seed, 1 + index), np.arange(width)
            pools = trial.layers.last(shared, cell.depth, width, stream, own)
        columns = np.resize(used, features.padded_width(width, count))
        is_kernel, stream = takes_kernels and width > count, stream_of(run.seed, _OF_SGD + index)
        weights = features.starting_weights(stream, width, (len(columns), task.outputs * has_start))
        order_seed = int(stream.integers(2**32))
        for pool, labels in zip(pools, targets, strict=True):
            matrix = _member_rows(pool, own, columns, width, is_kernel)
            start = _start(pool, own, columns, weights, is_kernel) if has_start else None
            design = features.Design(matrix, count, is_kernel, start)
            fitted = fit(design, labels[own], width, cell.ridges[index], order_seed)
            yield np.asarray(fitted)[count:]

    def predict(cell: Cell, run: _Run) -> tuple[Floats, Floats]:
        """The ensemble's predictions, and its members' summed squared distance from their mean."""
        shape = (len(targets), task.samples + task.test_points, cell.ridges.shape[1])
        found = np.zeros((*shape, targets[0].shape[1]))
        summed, squares = np.zeros((2, *found[:, task.samples :].shape))
        with jax.enable_x64(True):
            stream = stream_of(run.seed, 0)
            shared = trial.layers.hidden(None, cell.depth.shared, len(cell.features[0]), stream)
            for index in np.flatnonzero(~np.isinf(cell.ridges).all(axis=1)).tolist():
                fitted = np.array(list(of_member(cell, index, run, shared)))
                found += fitted * cell.weights[index][:, None]
                summed += fitted[:, task.samples :]
                squares += fitted[:, task.samples :] ** 2
        return found, (squares - summed**2 / len(cell.features)).sum(axis=-1)

    have_pairs = all(len(cell.features) > 1 for cell in designs.cells)
    with ensembles.side_by_side(task), ThreadPoolExecutor(_RUNS) as threads:

        def products(cell: Cell) -> Arrays:
            predictions, scatter = zip(*threads.map(partial(predict, cell), runs), strict=True)
            found = trial.error_products(np.array(predictions))
            del found["disagreement"]
            if have_pairs and (others := len(cell.features) - 1):
                found["disagreement"] = 2 * np.mean(scatter, axis=(0, 1)) / others
            return found

        # One width's single models are kept, which is one for each depth.
        of_single = lru_cache(len({cell.depth for cell in designs.singles}))(products)
        found = [
            trial.estimates(of_single(single), products(cell), k=1)
            for single, cell in zip(designs.singles, designs.cells, strict=True)
        ]
    return {name: np.array([cell[name] for cell in found]) for name in found[0]}
