"""What the abc studies share: the data's splits, the search for γ, and a unit for each ensemble."""

import itertools
import time
import warnings
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr

from rftheory.core import checks
from rftheory.core.errors import require_equinox, unknown_name
from rftheory.validation.networks.mlps import shapes
from rftheory.validation.networks.mlps.settings import (
    ADAM_GAMMAS,
    CROSS_ENTROPY,
    SQUARE,
    AbcSettings,
)
from rftheory.validation.networks.rows import fixed_order
from rftheory.validation.running.estimates import Arrays
from rftheory.validation.running.study import RUNTIME_BYTES, Study, interpolated

if TYPE_CHECKING:
    from rftheory.validation.networks.mlps.training import Members

_SEARCH_MEMBERS, _MOST_VALIDATION_ROWS = 2, 5000


class AbcStudy(Study):
    """A unit is one parametrization, width and trial. Within a trial, all see the same batches."""

    dtype: ClassVar[str] = "float32"
    members = 1
    shared_batches = False
    """Whether every trial sees the same batches too."""

    def __init__(self, given: AbcSettings) -> None:
        super().__init__(given.trials, given.seed)
        require_equinox()
        self.data, self.activation, self.steps = given.data, given.activation, given.steps
        self.parametrizations = shapes.parametrizations_by_label(
            given.parametrizations, given.hidden_layers, given.optimiser
        )
        self.loss, self.centred = given.loss, given.centred
        if self.loss == CROSS_ENTROPY and not self.is_classifier:
            raise ValueError("the cross-entropy needs class labels; for numbers, use loss='square'")
        self.gains = dict(given.gains or {})
        for label in self.gains.keys() - self.parametrizations.keys():
            raise ValueError(unknown_name("label in gains", label, self.parametrizations))
        self.widths, self.search_width = sorted(set(given.widths)), given.search_width
        is_adam = all(p.optimiser == "adam" for p in self.parametrizations.values())
        has_gammas = "gammas" in given.model_fields_set
        self.gammas = np.unique(ADAM_GAMMAS if is_adam and not has_gammas else given.gammas)
        self.validation_rows = min(max(len(self.data.x) // 10, 1), _MOST_VALIDATION_ROWS)
        most = len(self.data.x) - self.validation_rows
        self.samples = checks.whole_number(
            "samples, without the validation rows,", given.samples or most, most
        )
        self.batch_size = checks.whole_number(
            "batch_size", given.batch_size or self.samples, self.samples
        )
        self.test_points = min(given.test_points, len(self.data.x_test))

    def settings(self) -> dict[str, Any]:
        names = ["widths", "steps", "activation", "batch_size", "samples", "test_points"]
        return {name: getattr(self, name) for name in names} | {
            "parametrizations": [
                [label, p.as_text()] for label, p in self.parametrizations.items()
            ],
            "search_width": self.search_width,
            "gammas": self.gammas.tolist(),
            "data_digest": self.data.digest,
            "is_classifier": self.is_classifier,
            "gains": self.gains or None,
            "loss": self.loss,
            "centred": self.centred,
        }

    @property
    def is_classifier(self) -> bool:
        return self.data.is_classification

    @property
    def uses_cross_entropy(self) -> bool:
        return self.is_classifier and self.loss != SQUARE

    def trained_widths(self, index: int) -> list[int]:
        return self.widths

    def check_one_depth(self) -> int:
        depths = {
            parametrization.hidden_layers for parametrization in self.parametrizations.values()
        }
        if len(depths) > 1:
            raise ValueError(
                "parametrizations differ in depth; set hidden_layers, or run them apart"
            )
        return depths.pop()

    def units(self) -> list[str]:
        indices = range(len(self.parametrizations))
        return [f"search-{index}" for index in indices] + [
            f"fit-{index}-{width}-{trial}"
            for index in indices
            for width in self.trained_widths(index)
            for trial in range(self.trials)
        ]

    def needs(self, unit: str) -> list[str]:
        return [f"search-{unit.split('-')[1]}"] if unit.startswith("fit") else []

    def compute(self, unit: str, *needed: Arrays) -> Arrays:
        _, index, *place = unit.split("-")
        with jax.enable_x64(self.dtype == "float64"), np.errstate(all="ignore"):
            if not needed:
                return self._search(int(index))
            return self.measure(
                Fit(self, int(index), int(place[0]), float(needed[0]["gamma"]), place[1])
            )

    @abstractmethod
    def measure(self, fit: "Fit") -> Arrays:
        """One unit's numbers, among them `diverged`: whether any of its members did."""

    def _search(self, index: int) -> Arrays:
        """The γ with the least validation loss. Every candidate gets the same seeds and batches."""
        from rftheory.validation.networks.mlps.training import mean_loss

        if len(self.gammas) == 1:
            return {"gamma": self.gammas[0], "validation_loss": np.array([np.nan])}
        rows = self._order[self.samples :][-self.validation_rows :]
        x, y, losses = self.data.x[rows], jnp.asarray(self.data.y[rows], self.dtype), []
        for gamma in self.gammas:
            fit, found = Fit(self, index, self.search_width, gamma, "search"), []
            for members in map(fit.train, fit.members(_SEARCH_MEMBERS)):
                loss = float(
                    mean_loss(
                        jnp.asarray(members.outputs(x), self.dtype), y, self.uses_cross_entropy
                    )
                )
                found.append(np.inf if members.diverged.any() or not np.isfinite(loss) else loss)
            losses.append(np.mean(found))
        return {"gamma": self.gammas[np.argmin(losses)], "validation_loss": np.array(losses)}

    @cached_property
    def _order(self) -> np.ndarray:
        return fixed_order(len(self.data.x))

    def training_rows(self, most: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        rows = self._order[: self.samples][:most]
        return self.data.x[rows], self.data.y[rows]

    def test_rows(self) -> tuple[np.ndarray, np.ndarray]:
        rows = fixed_order(len(self.data.x_test))[: self.test_points]
        return self.data.x_test[rows], self.data.y_test[rows]

    @cached_property
    def on_device(self) -> tuple[jax.Array, ...]:
        return tuple(jnp.asarray(array, self.dtype) for array in self.training_rows())

    def shape(self, index: int, width: int) -> shapes.Shape:
        label, parametrization = list(self.parametrizations.items())[index]
        sizes = (self.data.x.shape[1], width, self.data.y.shape[1])
        return shapes.Shape(
            parametrization,
            *sizes,
            self.activation,
            self.dtype,
            self.rows_held(),
            self.gains.get(label, 1.0),
            self.centred,
        )

    def rows_held(self) -> int:
        return max(self.batch_size, shapes.ROWS_AT_ONCE)

    def bytes_needed(self) -> int:
        widest = max(*self.widths, self.search_width)
        member = max(
            self.shape(i, widest).bytes_in_training for i in range(len(self.parametrizations))
        )
        batches = 8 * self.steps * self.batch_size
        return max(member, shapes.CHUNK_BYTES) + batches + 4 * self.data.x.nbytes + RUNTIME_BYTES

    def seconds_needed(self, units: Sequence[str]) -> float:
        """The first parametrization of each depth is timed for all of that depth."""
        depths = [rule.hidden_layers for rule in self.parametrizations.values()]
        alike: dict[int, list[str]] = {}
        for unit in units:
            alike.setdefault(depths.index(depths[int(unit.split("-")[1])]), []).append(unit)
        return sum(self._seconds_like(index, own) for index, own in alike.items())

    def networks_in(self, unit: str) -> int:
        """How many networks of its width cost as much as this fit."""
        return self.members

    def _seconds_like(self, index: int, units: Sequence[str]) -> float:
        steps = min(self.steps - 1, 20)

        def seconds_per_step(width: int) -> float:
            fit = Fit(self, index, width, self.gammas[0], "timing")
            chunk = fit.train(next(fit.members(self.members)), until=1)
            began = time.perf_counter()
            fit.train(chunk, until=1 + steps)
            return (time.perf_counter() - began) / steps / len(chunk.losses)

        candidates = len(self.gammas) if len(self.gammas) > 1 else 0
        runs = [
            (int(unit.split("-")[2]), self.networks_in(unit))
            if self.needs(unit)
            else (self.search_width, _SEARCH_MEMBERS * candidates)
            for unit in units
        ]
        with jax.enable_x64(self.dtype == "float64"):
            per_step = interpolated(seconds_per_step, [width for width, _ in runs])
        return self.steps * sum(per_step[width] * count for width, count in runs)

    def searches(self, result_of: Callable[[str], Arrays]) -> xr.Dataset:
        """The chosen γ, and the study's description, as the start of a result."""
        found = [result_of(f"search-{index}") for index in range(len(self.parametrizations))]
        return xr.Dataset(
            {
                "gamma": ("parametrization", [float(search["gamma"]) for search in found]),
                "validation_loss": (
                    ("parametrization", "candidate"),
                    [s["validation_loss"] for s in found],
                ),
            },
            {"parametrization": list(self.parametrizations), "candidate": self.gammas},
            self.data.description() | {"activation": self.activation},
        )

    def collect(
        self, result_of: Callable[[str], Arrays], extra_dims: Mapping[str, tuple[str, ...]]
    ) -> xr.Dataset:
        """Each unit's numbers over (parametrization, width, trial), and any further dimensions."""
        dims = ("parametrization", "width", "trial")
        shape = (len(self.parametrizations), len(self.widths), self.trials)
        records = [
            result_of(f"fit-{index}-{width}-{trial}")
            for index, width, trial in itertools.product(
                range(shape[0]), self.widths, range(shape[2])
            )
        ]
        result = self.searches(result_of).assign_coords(width=self.widths)
        for name, first in records[0].items():
            values = np.reshape([record[name] for record in records], shape + np.shape(first))
            result[name] = (dims + extra_dims.get(name, ()), values)
        result["diverged"] = result.diverged.astype(np.int8)
        return result


def warn_of_divergence(diverged: xr.DataArray) -> None:
    if count := int(diverged.sum()):
        warnings.warn(
            f"training diverged in {count} of {diverged.size} runs, whose measurements are NaN; "
            "see `diverged`, and leave out the largest gammas",
            stacklevel=2,
        )


class Fit:
    """One parametrization at one width and γ, with a trial's seeds and batches."""

    def __init__(self, study: AbcStudy, index: int, width: int, gamma: float, trial: str) -> None:
        self.study, self.gamma, self.shape = study, gamma, study.shape(index, width)
        self.index, self.trial = index, trial
        # Parametrizations share their seeds, so that their differences are paired.
        self._seed = study.seed_of(f"weights-{width}-{trial}")
        rng = np.random.default_rng(
            study.seed_of("batches" if study.shared_batches else f"batches-{trial}")
        )
        per_epoch = study.samples // study.batch_size
        epochs = [
            rng.permutation(study.samples)[: per_epoch * study.batch_size]
            for _ in range(-(-study.steps // per_epoch))
        ]
        self._batches = np.reshape(epochs, (-1, study.batch_size))[: study.steps].astype(np.int32)

    def members(self, count: int) -> "Iterator[Members]":
        from rftheory.validation.networks.mlps.training import in_chunks

        return in_chunks(self.shape, count, self._seed)

    def train(self, members: "Members", until: int | None = None) -> "Members":
        """Carry on from the steps already taken, up to `until` or to the end."""
        study = self.study
        x, y = study.on_device
        return members.trained(
            x,
            y,
            jnp.asarray(self._batches),
            until or study.steps,
            self.gamma,
            study.uses_cross_entropy,
        )
