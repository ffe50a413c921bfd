"""One trial of a random-feature ensemble: an unbiased estimate of every term, at every width and K.

A trial fits each member to two independent training sets, and scores fresh test points. Products
of errors then separate the terms. Across training sets and members they give the squared bias;
across members alone they add the sampling variance; and a member's own square adds the rest.
"""

import math
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from threadpoolctl import ThreadpoolController

from rftheory.activations import resolution
from rftheory.activations.resolution import Activation
from rftheory.core import checks
from rftheory.core.parameters import PARAMETERS
from rftheory.core.results import Floats
from rftheory.validation.features import features
from rftheory.validation.features.layers import DeepMember, Layers
from rftheory.validation.features.members import Depth, member_width
from rftheory.validation.features.settings import EnsembleSettings
from rftheory.validation.features.tasks import Task
from rftheory.validation.running.estimates import Arrays, over_test_points

MOST_MEMBERS = 16
"""Past this K, the ensemble's error follows exactly from that of one member and of a pair."""
_SMALL_MATRIX = 2000
MEMBERS_AT_ONCE, _WIDTHS_AHEAD = 2, 3
_FAMILIES = 2
"""Members that share layers are fitted in this many families, each with its own shared layers."""
_OF_A_PAIR = {
    "own": "pair", "noise_own": "noise_pair", "train_own": "train_pair", "across_sets": "bias"
}  # fmt: skip

Fit = Callable[[features.Design, Any, int, Floats, int], Array]
"""(design, targets, width, ridges, seed) ↦ predictions, as in `readouts`."""
ChooseFit = Callable[[float, float], tuple[Fit, bool]]
"""(a feature's mean square, the least ridge) ↦ the fit, and whether it can work on kernels."""


def checked_depth(depth: Depth, task: Task) -> Depth:
    if depth.shared >= depth.layers:
        raise ValueError(
            "shared_layers must be below depth, so that each member has a layer of its own; got "
            f"{depth.shared} and {depth.layers}"
        )
    if depth.layers > 1 and task.spectrum is not None and task.spectrum.moments is not None:
        raise ValueError(
            "a given spectrum is simulated with linear layers, but Spectrum.gaussian has those of "
            "its activation; give input_dim and activation instead, or data"
        )
    return depth


@dataclass(frozen=True)
class Ensembles:
    """The models to simulate."""

    widths: tuple[int, ...]
    ks: tuple[float, ...]
    split: bool
    activation: Activation | None
    """None for the Gaussian features of a given spectrum."""
    weight_variance: float
    anova: bool
    input_dim: float
    depth: Depth

    @classmethod
    def of(cls, given: EnsembleSettings, task: Task, is_plain: bool = True) -> "Ensembles":
        members = checks.checked("ks", given.ks, PARAMETERS["k"].domain_when(given.split))
        depth, least = checked_depth(Depth.of(dict(given)), task), min(given.widths)
        if is_plain and not member_width(least, members.max(), given.split, task.input_dim, depth):
            raise ValueError(
                f"ks includes {members.max():g}, more members than the {least} features of the "
                "smallest width can pay for; raise that width or lower K"
            )
        sizes = tuple(int(k) if math.isfinite(k) else math.inf for k in members)
        has_own_features = {"activation", "weight_variance"} & given.model_fields_set
        if given.spectrum is not None and has_own_features:
            raise ValueError("the spectrum sets activation and weight_variance; leave them out")
        activation = None if given.spectrum else resolution.resolve(given.activation)
        variance = 1.0 if given.spectrum else given.weight_variance
        budgets = (tuple(given.widths), sizes, given.split)
        return cls(*budgets, activation, variance, given.anova, task.input_dim, depth)

    def member_width(self, width: int, k: float) -> int:
        return member_width(width, k, self.split, self.input_dim, self.depth)

    def members_by_width(self) -> dict[int, int]:
        """How many members to fit at each member width, so that there are pairs of every kind."""
        families = _FAMILIES if self.depth.shared else 1
        return {
            width: families * max(int(min(count, MOST_MEMBERS)) // families, 2)
            for width, count in self.largest_by_width().items()
        }

    def largest_by_width(self) -> dict[int, float]:
        """The largest K at each member width, in rising order of width."""
        counts: dict[int, float] = {}
        for width in self.widths:
            for k in (1, *self.ks):
                narrow = self.member_width(width, k)
                counts[narrow] = max(counts.get(narrow, 1), k)
        return dict(sorted(counts.items()))

    def description(self) -> dict[str, Any]:
        found: dict[str, Any] = {"activation": "Gaussian features of a given spectrum"}
        if self.activation is not None:
            moments = {name: getattr(self.activation, name) for name in ("mu0", "mu1", "mu_star")}
            found = {"activation": self.activation.name, **moments}
        found |= {"split": int(self.split), "weight_variance": self.weight_variance}
        return found | {"anova": int(self.anova)} | self.depth.description()


@cache
def _libraries() -> ThreadpoolController:
    """JAX loads its LAPACK through SciPy, so that is loaded before the libraries are listed."""
    import_module("scipy.linalg")
    return ThreadpoolController()


def side_by_side(task: Task) -> AbstractContextManager[Any]:
    """Small factorisations do better side by side than on LAPACK's own threads, which spin between
    calls and starve JAX's."""
    return _libraries().limit(limits=1 if task.samples <= _SMALL_MATRIX else None, user_api="blas")


def mean_square(values: Array) -> float:
    if not math.isfinite(power := float(np.mean(np.square(values)))):
        raise ValueError("activation is not finite on these inputs; standardise the data")
    return power


class Trial:
    """One draw of two training sets and test points, and the estimates that fits to them give."""

    def __init__(self, task: Task, models: Ensembles, seed: np.random.SeedSequence) -> None:
        with side_by_side(task):
            self.draw, self.anova = task.draw(np.random.default_rng(seed)), models.anova
        # Fits are linear in the labels, so the noise gets columns of its own.
        draw, scale = self.draw, math.sqrt(models.weight_variance / task.input_dim)
        self.parts = np.stack([draw.y, draw.noise] if task.noise_std else [draw.y], axis=2)
        with jax.enable_x64(True):
            self.inputs = jnp.asarray(np.vstack([*draw.x, draw.x_test]) * scale)
        if models.activation is not None:
            self.featurise = features.featuriser(models.activation)
        else:
            self.featurise = features.gaussian_featuriser(getattr(task.spectrum, "tail_trace", 0.0))
        is_linear = models.activation is None
        self.layers = Layers(
            self.inputs, task.samples, self.featurise, models.weight_variance, is_linear
        )

    def error_products(self, predictions: Floats) -> Arrays:
        return _error_products(predictions, self.parts, self.draw.y_test)

    def of_families(self, predictions: Floats) -> Callable[[float], Arrays]:
        """K ↦ the `error_products` of whole ensembles whose members share layers.

        Members alternate between the families. Two of one family stand for two of one ensemble.
        """
        families = [predictions[start::_FAMILIES] for start in range(_FAMILIES)]
        apart = self.error_products(np.mean(families, axis=1))
        within = list(map(self.error_products, families))
        apart["disagreement"] = np.mean([each["disagreement"] for each in within], axis=0)
        return lambda k: apart | {
            own: np.mean([each[own] / k + (1 - 1 / k) * each[pair] for each in within], axis=0)
            for own, pair in _OF_A_PAIR.items()
        }  # fmt: skip

    def estimates(self, single: Arrays, members: Arrays, k: float) -> Arrays:
        """Of K averaged members, from their `error_products` and the single model's."""

        def averaged(prefix: str) -> Floats:
            return members[f"{prefix}own"] / k + (1 - 1 / k) * members[f"{prefix}pair"]

        noise, bias = averaged("noise_"), members["bias"]
        total = averaged("") + noise
        terms = {
            "bias": bias,
            "samp": members["pair"] - bias,
            "init": (members["own"] - members["pair"]) / k,
            "noise": noise,
            "variance": total - bias,
            "total": total,
            "chi": single["own"] + single["noise_own"] - total,
        }
        if "disagreement" in members:
            terms["disagreement"] = members["disagreement"]
        if self.anova:
            alone, shared_noise = (members["across_sets"] - bias) / k, members["noise_pair"]
            terms |= {"p": alone, "x": terms["samp"], "px": terms["init"] - alone}
            terms |= {"x_noise": shared_noise, "px_noise": noise - shared_noise}
        return over_test_points(terms, self.draw.test_blocks) | {"train": averaged("train_")}


def members_of(
    layers: Layers, depth: Depth, seeds: Sequence[np.random.SeedSequence], families: int,
    outputs: int = 0,
) -> Sequence[features.Member | DeepMember]:  # fmt: skip
    """One for each seed. They take turns to join the families, which may each share layers."""
    if depth.layers == 1:
        return [
            features.Member(layers.inputs, layers.samples, layers.first, seed, outputs)
            for seed in seeds
        ]
    return [
        DeepMember(layers, depth, seed, seeds[index % families], outputs)
        for index, seed in enumerate(seeds)
    ]


def feature_power(member: features.Member | DeepMember, samples: int) -> float:
    """A feature's mean square, from the first few."""
    few = 1 if isinstance(member, features.Member) else features.padded_width(1, samples)
    return mean_square(member.features(few)[0].rows)


def run_trial(
    task: Task,
    models: Ensembles,
    ridges: Floats,
    choose_fit: ChooseFit,
    seed: np.random.SeedSequence,
    has_start: bool = False,
) -> Arrays:
    """Arrays over (width, k, setting)."""
    counts = models.members_by_width()
    data_seed, *member_seeds = seed.spawn(1 + max(counts.values()))
    trial, products, of_families = Trial(task, models, data_seed), {}, {}
    outputs = task.outputs if has_start else 0
    with jax.enable_x64(True):
        targets = [jnp.asarray(part.reshape(task.samples, -1)) for part in trial.parts]
        members = members_of(trial.layers, models.depth, member_seeds, _FAMILIES, outputs)
        fit, takes_kernels = choose_fit(feature_power(members[0], task.samples), ridges.min())

    def predict(index: int, width: int) -> list[Floats]:
        member, is_kernel = members[index], takes_kernels and width > task.samples
        order_seed = int(member_seeds[index].generate_state(1)[0])
        with jax.enable_x64(True):
            designs = member.kernels(width) if is_kernel else member.features(width)
            return jax.device_get(
                [
                    fit(*pair, width, ridges, order_seed)
                    for pair in zip(designs, targets, strict=True)
                ]
            )

    with side_by_side(task), ExitStack() as stack:
        # A member keeps to one thread, which takes its widths in order without waiting for others.
        threads = [stack.enter_context(ThreadPoolExecutor(1)) for _ in range(MEMBERS_AT_ONCE)]
        started: deque[tuple[int, list[Future[list[Floats]]]]] = deque()
        for width, count in counts.items():
            fits = [threads[i % len(threads)].submit(predict, i, width) for i in range(count)]
            started.append((width, fits))
            while len(started) > (_WIDTHS_AHEAD if width < max(counts) else 0):
                done, fits = started.popleft()
                predictions = np.array([fitted.result() for fitted in fits])
                if models.depth.shared:
                    of_families[done] = trial.of_families(predictions)
                else:
                    products[done] = trial.error_products(predictions)
    if not models.depth.shared:
        return by_cell(trial, models, products)
    return _over_cells(
        models, lambda wide, p, k: trial.estimates(of_families[wide](1), of_families[p](k), k=1)
    )


def by_cell(trial: Trial, models: Ensembles, products: dict[int, Arrays]) -> Arrays:
    """From the `error_products` at each member width."""
    return _over_cells(models, lambda wide, p, k: trial.estimates(products[wide], products[p], k))


def _over_cells(models: Ensembles, estimates: Callable[[int, int, float], Arrays]) -> Arrays:
    """`estimates` takes the budget, a member's width and K."""
    cells = [
        estimates(width, models.member_width(width, k), k)
        for width in models.widths
        for k in models.ks
    ]
    shape = (len(models.widths), len(models.ks))
    return {
        name: np.reshape([cell[name] for cell in cells], shape + first.shape)
        for name, first in cells[0].items()
    }


def _error_products(predictions: Floats, parts: Floats, y_test: Floats) -> Arrays:
    """Mean products of errors at each point, for one member ("own") and for two ("pair").

    `predictions` is (member, training set, row, setting, column) and is overwritten.
    """
    count, (_, samples, part_count, outputs) = len(predictions), parts.shape
    by_part = predictions.reshape(*predictions.shape[:4], part_count, outputs)
    residuals = by_part[:, :, :samples, :, 0] - parts.sum(axis=2)[:, :, None]
    if part_count > 1:
        residuals += by_part[:, :, :samples, :, 1]
    errors = by_part[:, :, samples:]
    errors[..., 0, :] -= y_test[:, None]

    def own_and_pair(first: Floats, second: Floats, *, kept: str = "rs") -> tuple[Floats, Floats]:
        own = np.einsum(f"mtrsc,mtrsc->{kept}", first, second)
        summed = first.sum(axis=0)
        every = np.einsum(
            f"trsc,trsc->{kept}", summed, summed if second is first else second.sum(axis=0)
        )
        sets = first.shape[1]
        return own / (count * sets), (every - own) / (count * (count - 1) * sets)

    signal, noise = errors[..., 0, :], errors[..., -1, :]
    own, pair = own_and_pair(signal, signal)
    noise_own, noise_pair = own_and_pair(noise, noise) if part_count > 1 else (0 * own,) * 2
    train_own, train_pair = (
        value / samples for value in own_and_pair(residuals, residuals, kept="s")
    )
    across_sets, bias = own_and_pair(signal[:, :1], signal[:, 1:])
    return {
        "bias": bias, "across_sets": across_sets,
        "own": own, "pair": pair,
        "noise_own": noise_own, "noise_pair": noise_pair,
        "train_own": train_own, "train_pair": train_pair,
        "disagreement": 2 * (own - pair + noise_own - noise_pair),
    }  # fmt: skip
