"""What the studies of random-feature ensembles share, however their readout is trained."""

import hashlib
import math
import warnings
from collections.abc import Callable
from typing import Any

import xarray as xr

from rftheory.core.errors import PredictionWarning
from rftheory.core.parameters import ANOVA, OUTPUTS
from rftheory.core.results import Floats
from rftheory.spectra import samples, storage
from rftheory.spectra.modes import Modes
from rftheory.validation.features.ensembles import Ensembles
from rftheory.validation.features.settings import EnsembleSettings, RidgeSettings
from rftheory.validation.features.tasks import Task
from rftheory.validation.running import estimates
from rftheory.validation.running.estimates import Arrays
from rftheory.validation.running.settings import MOST_CELLS
from rftheory.validation.running.study import Study


def _attributes(name: str) -> dict[str, str]:
    for part in (part for part in ANOVA if part.name == name):
        return {"long_name": part.label, "symbol": part.symbol}
    return {"long_name": OUTPUTS[name].label if name in OUTPUTS else name}


class EnsembleStudy(Study):
    """A result records `_coordinates`, `_fixed` and `_description`. So does the study's identity,
    and a theory takes from them whatever arguments it names."""

    axes: dict[str, list[Any]]
    """The dimensions after those of the ensembles."""
    uses_mean = False
    """Whether the activation's mean matters, so that Gaussian inputs need a spectrum too."""

    def __init__(self, given: EnsembleSettings, task: Task, is_plain: bool = True) -> None:
        super().__init__(given.trials, given.seed)
        self.task, self.models = task, Ensembles.of(given, task, is_plain)
        default = min(samples.DEFAULT_ROWS, 2000 + 4 * given.samples)
        self.spectrum_rows = default if given.spectrum_rows is None else given.spectrum_rows
        if (cells := math.prod(map(len, self._coordinates().values()))) > MOST_CELLS:
            raise ValueError(
                f"the study has {cells:,} cells, past the limit of {MOST_CELLS:,}; split it"
            )

    @classmethod
    def defaults(cls) -> dict[str, Any]:
        """Where a kind lacks a setting of ridge regression, it has that one's default."""
        return RidgeSettings.defaults() | super().defaults()

    def _coordinates(self) -> dict[str, list[Any]]:
        return {"width": list(self.models.widths), "k": list(self.models.ks), **self.axes}

    def _fixed(self) -> dict[str, Any]:
        return self.task.parameters()

    def _description(self) -> dict[str, Any]:
        return self.task.description() | self.models.description()

    def _member_sizes(self) -> dict[str, Any]:
        models = self.models
        each = [[models.member_width(width, k) for k in models.ks] for width in models.widths]
        return {"member_width": (("width", "k"), each)}

    def _penalties(self, ridges: Floats, rows: int, width: int) -> Floats:
        return ridges * (rows * width / self.task.input_dim)

    def _reviewed(self, terms: Arrays, diverged: Floats) -> Arrays:
        """The estimates to keep, given the number of trials that were lost in each cell."""
        return terms

    def settings(self) -> dict[str, Any]:
        described = self._description()
        # A renamed file with the same numbers is the same data.
        if "data_digest" in described:
            del described["data"]
        if "spectrum" in described:
            described["spectrum"] = hashlib.sha256(described["spectrum"].encode()).hexdigest()[:16]
        return self._coordinates() | self._fixed() | described

    def combine(self, result_of: Callable[[str], Arrays]) -> xr.Dataset:
        terms = self._reviewed(*estimates.combine(map(result_of, self.units())))
        coordinates = self._coordinates()
        shape = tuple(map(len, coordinates.values()))
        result = xr.Dataset(
            {n: (list(coordinates), v.reshape(shape), _attributes(n)) for n, v in terms.items()},
            coordinates | self._fixed() | self._member_sizes(),
            self._description(),
        )
        if (spectrum := self._spectrum()) is not None:
            result.attrs["spectrum"] = storage.to_text(spectrum)
            result.attrs |= {"training_rows": len(self.task.data.x)} if self.task.data else {}
        return result

    def _spectrum(self) -> Modes | None:
        """A result carries its inputs' spectrum, so that it can be judged without the data."""
        task, activation = self.task, self.models.activation
        scale: dict[str, Any] = {"weight_variance": self.models.weight_variance, **task.by_input()}
        if activation is None or not (task.data or task.variances or self.uses_mean):
            return None
        try:
            if (data := task.data) is None:
                sizes = (task.input_dim, activation, task.signal, task.nonlinear)
                return Modes.gaussian(*sizes, **scale)
            if min(rows := self.spectrum_rows, len(data.x)) < samples.FEWEST_ROWS:
                return None
            # The verdict repeats the cautions, which concern the prediction alone.
            with warnings.catch_warnings(action="ignore", category=PredictionWarning):
                return Modes.from_data(data.x, data.y, activation, max_samples=rows, **scale)
        except ValueError as error:
            warnings.warn(f"the result has no prediction: {error}", stacklevel=2)
            return None
