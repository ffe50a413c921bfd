"""Pools of deep networks at equal budgets, under short and long training."""

import hashlib
import itertools
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, cached_property, lru_cache, partial
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr
from jax import Array

from rftheory.core.checks import MOST_SIZE
from rftheory.core.errors import require_equinox
from rftheory.validation.networks import pools
from rftheory.validation.networks.deep.scheduling import Place, Scheduler
from rftheory.validation.networks.deep.settings import (
    MODELS,
    SGD_RATE,
    DeepSettings,
    DeepSplitArguments,
)
from rftheory.validation.networks.rows import fixed_order
from rftheory.validation.running.estimates import Arrays
from rftheory.validation.running.own_code import OwnCodeStudy
from rftheory.validation.running.runner import run_study
from rftheory.validation.running.settings import takes
from rftheory.validation.running.study import (
    RUNTIME_BYTES,
    Checkpoints,
    interpolated,
)

if TYPE_CHECKING:
    from rftheory.validation.networks.deep.training import Recipe, Trainer


_CORRECTED = "variance_corrected"


@lru_cache(maxsize=4)
def _trainer(recipe: "Recipe") -> "Trainer":
    from rftheory.validation.networks.deep.training import Trainer

    return Trainer(recipe)


class DeepStudy(OwnCodeStudy):
    """The study behind `deep_split`. A unit is one member, and `trials` is each pool's size."""

    kind = "deep"
    declared = DeepSettings
    function = "model"
    shares_units = True

    def __init__(self, given: DeepSettings) -> None:
        super().__init__(given.trials, given.seed)
        require_equinox()
        from rftheory.validation.networks.deep import models, networks

        self.given, self.data, self.schedules = given, given.data, dict(given.schedules)
        height, width, channels = self.data.image_shape
        self.image_shape, self.scheduler = (channels, height, width), Scheduler(given.together)
        self.samples = given.samples or len(self.data.x)
        self.test_points = min(given.test_points or MOST_SIZE, len(self.data.x_test))
        if isinstance(given.model, str):
            self.model, rate, step = MODELS[given.model]
            self.make = getattr(models, self.model)
            if given.hidden_head or given.dropout:
                self.make = models.vit_with(given.hidden_head, given.dropout)
        else:
            self.make, rate, step = given.model, 1e-3, 1
            self.model = getattr(given.model, "__name__", type(given.model).__name__)
        rate = SGD_RATE if given.optimiser == "sgd" else rate
        self.rate, self.width_step = given.rate or rate, given.width_step or step
        self._behaviour = (
            self._at_width(networks.behaviour, 8 * self.width_step) if callable(given.model) else ""
        )
        self._programs: dict[int, str] = {}
        self.splits = pools.Splits.of(
            sorted(set(given.widths)),
            pools.checked_ks(given.ks, self.trials),
            cache(partial(self._at_width, networks.count_parameters)),
            self.width_step,
        )

    def _at_width(self, ask: Callable[..., Any], width: int) -> Any:
        try:
            return ask(self.make, width, self.image_shape, self.data.y.shape[1])
        except ValueError as error:
            raise ValueError(
                f"at width {width}: {error}. Members' widths are tried in multiples of "
                f"width_step, which is {self.width_step}"
            ) from error

    def settings(self) -> dict[str, Any]:
        """Widths, K and schedules only choose among units, so adding some reuses the pools."""
        from rftheory.validation.networks.deep.networks import parameter_shapes

        own = {name: getattr(self, name) for name in ("model", "rate", "samples", "test_points")}
        given = ["batch_size", "augment", "bfloat16", "target_kind"]
        given += ["optimiser", "weight_decay", "hidden_head", "dropout"]
        shapes = parameter_shapes(
            self.make, 8 * self.width_step, self.image_shape, self.data.y.shape[1]
        )
        return (
            own
            | {name: getattr(self.given, name) for name in given}
            | {
                "layers": hashlib.sha256(repr(shapes).encode()).hexdigest()[:16] + self._behaviour,
                "image_shape": self.image_shape,
                "data_digest": self.data.digest,
            }
        )

    def lacks(self, existing: xr.Dataset) -> list[str]:
        held = {"widths": existing.width, "ks": existing.k, "schedules": existing.epochs}
        asked = (self.splits.widths, self.splits.ks, list(self.schedules.values()))
        return [
            name
            for name, values in zip(held, asked, strict=True)
            if not np.isin(held[name], values).all()
        ]

    def pool(self, epochs: int, width: int) -> list[str]:
        return [Place(epochs, width, number).unit for number in range(self.trials)]

    def units(self) -> list[str]:
        places = itertools.product(self.splits.pools, sorted(set(self.schedules.values())))
        return [unit for width, epochs in places for unit in self.pool(epochs, width)]

    def _program(self, width: int) -> str:
        """Empty for the package's own models."""
        from rftheory.validation.networks.deep.networks import program

        if callable(self.given.model) and width not in self._programs:
            self._programs[width] = self._at_width(program, width)
        return self._programs.get(width, "")

    def programs(self) -> dict[str, str | None]:
        widths = self.splits.pools if callable(self.given.model) else []
        places = itertools.product(widths, sorted(set(self.schedules.values())))
        return {Place(epochs, width, 0).pool: self._program(width) for width, epochs in places}

    def repeatable(self, unit: str, stored: Arrays) -> Arrays:
        if _CORRECTED not in stored and self._briefly_trained([unit]):
            return {}
        return {split: stored[split] for split in ("test", "train")}

    def replayed(self, unit: str, checkpoint: Arrays) -> Arrays:
        (epochs, width, _), seed = Place.of(unit), self._seed(unit)
        with jax.enable_x64(False):
            trainer, (x, y, _) = self.trainer(width), self.on_device
            steps = trainer.steps(
                [trainer.start(seed)], [seed], x, y, self.rate, self._steps(epochs)
            )
            reached = next(itertools.islice(steps, int(checkpoint["step"]) - 1, None))
            return trainer.stored(reached.leaves)

    def groups(self, units: Sequence[str]) -> list[list[str]]:
        return self.scheduler.groups(units)

    def rows(self, split: str) -> tuple[np.ndarray, np.ndarray]:
        """The images and targets of "train" or "test": all in order, or a fixed random subset."""
        data = self.data
        x, y, count = (
            (data.x, data.y, self.samples)
            if split == "train"
            else (data.x_test, data.y_test, self.test_points)
        )
        chosen = slice(None) if count == len(x) else fixed_order(len(x))[:count]
        return x[chosen].reshape(-1, *data.image_shape).transpose(0, 3, 1, 2), y[chosen]

    @cached_property
    def on_device(self) -> tuple[Array, ...]:
        return tuple(
            jnp.asarray(array, jnp.float32) for array in (*self.rows("train"), self.rows("test")[0])
        )

    def trainer(self, width: int) -> "Trainer":
        from rftheory.validation.networks.deep.training import Recipe

        given = self.given
        return _trainer(Recipe(
            self.make, self._program(width), width, self.image_shape, self.data.y.shape[1],
            given.target_kind, given.batch_size, given.augment, given.bfloat16,
            given.optimiser, given.weight_decay,
        ))  # fmt: skip

    def _seed(self, unit: str) -> int:
        return int(self.seed_of(unit).generate_state(1)[0])

    def _steps(self, epochs: int) -> int:
        return epochs * (self.samples // self.given.batch_size)

    def _seconds_per_step(self, width: int) -> float:
        return self.scheduler.seconds_per_step(self.trainer(width), self.on_device)

    def compute(self, unit: str, *needed: Arrays) -> Arrays:
        return dict(self.compute_group([unit], needed, Checkpoints()))[unit]

    def compute_group(
        self, units: Sequence[str], needed: Sequence[Arrays], checkpoints: Checkpoints
    ) -> Iterator[tuple[str, Arrays]]:
        epochs, width, _ = Place.of(units[0])
        with jax.enable_x64(False):
            size = self.scheduler.at_once(self.trainer(width), self.on_device, len(units))
        for start in range(0, len(units), size):
            saved = {unit: checkpoints.load(unit) for unit in units[start : start + size]}
            by_step: dict[int, dict[str, Arrays | None]] = {}
            for unit, arrays in saved.items():
                by_step.setdefault(int(arrays["step"]) if arrays else 0, {})[unit] = arrays
            for level in by_step.values():
                with jax.enable_x64(False):
                    results = self._train(level, epochs, width, checkpoints)
                yield from results.items()

    def _train(
        self, saved: Mapping[str, Arrays | None], epochs: int, width: int, checkpoints: Checkpoints
    ) -> dict[str, Arrays]:
        from rftheory.validation.networks.deep.resuming import Schedule, scored, train_to_the_end

        trainer, (x, y, _) = self.trainer(width), self.on_device
        seeds = list(map(self._seed, saved))
        schedule = Schedule(self.rate, self._steps(epochs), self.given.checkpoint_seconds)
        members, per_step = train_to_the_end(trainer, saved, seeds, (x, y), schedule, checkpoints)
        # What matters for parallel training is the time that a member takes on its own.
        if per_step is None or len(saved) > 1:
            per_step = self._seconds_per_step(width)
        extras = {"seconds": np.array(schedule.steps * per_step), _CORRECTED: np.array(True)}
        return {
            unit: scored(trainer, leaves, seed, self.on_device) | extras
            for unit, leaves, seed in zip(saved, members, seeds, strict=True)
        }

    def _briefly_trained(self, units: Sequence[str]) -> list[str]:
        """Those that end before batch norm has forgotten its first variance."""
        from rftheory.validation.networks.deep.networks import slowest_momentum

        momentum = self._at_width(slowest_momentum, self.splits.pools[0])
        return [unit for unit in units if momentum ** self._steps(Place.of(unit).epochs) > 1e-6]

    def _warn_of_misread_variances(self, result_of: Callable[[str], Arrays]) -> None:
        """Units from before batch norm was corrected are kept, with a warning."""
        brief = self._briefly_trained(self.units())
        if misread := [unit for unit in brief if _CORRECTED not in result_of(unit)]:
            warnings.warn(
                f"{len(misread)} stored members were scored without the correction that batch "
                "norm needs after so few steps. Their errors are too high. To train them "
                f"again, choose a new output name. The first is {misread[0]}",
                stacklevel=2,
            )

    def combine(self, result_of: Callable[[str], Arrays]) -> xr.Dataset:
        self._warn_of_misread_variances(result_of)
        epochs = list(self.schedules.values())
        result = self.splits.compare(
            "schedule",
            list(self.schedules),
            lambda index, width: map(result_of, self.pool(epochs[index], width)),
            {split: self.rows(split)[1] for split in ("test", "train")},
            self.given.target_kind,
        )
        result = result.assign_coords(epochs=("schedule", epochs), samples=self.samples)
        return result.assign_attrs(self.data.description(), model=self.model)

    def bytes_needed(self) -> int:
        images = 8 * (self.samples + self.test_points) * self.data.x.shape[1]
        members = self.scheduler.bytes_needed(self.trainer(self.splits.pools[-1]))
        return members + images + RUNTIME_BYTES

    def seconds_needed(self, units: Sequence[str]) -> float:
        places = list(map(Place.of, units))
        with jax.enable_x64(False):
            per_step = interpolated(self._seconds_per_step, [place.width for place in places])
        # Predicting a batch costs about a third of a step on it.
        scoring = (self.samples + self.test_points) / self.given.batch_size / 3
        return sum(per_step[width] * (self._steps(epochs) + scoring) for epochs, width, _ in places)


@takes(DeepSplitArguments)
def deep_split(given: DeepSplitArguments) -> xr.Dataset:
    """Train pools of deep networks, and compare K narrow ones with one wide one."""
    study = DeepStudy(given)
    if given.out is None:
        return study.run()
    return run_study(study, given.out, unchanged=given.unchanged)
