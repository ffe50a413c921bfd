"""Random-feature ridge regression for any kernel spectrum: a given one, or a data set's."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rftheory.core.checks import SPLIT
from rftheory.core.model import Model, Setting
from rftheory.core.parameters import PARAMETERS
from rftheory.core.results import Floats, Risk
from rftheory.kernels import ensemble, spectral
from rftheory.models.spectra import cautions, tabulation, uncertainty
from rftheory.models.spectra.modes import Modes

# A data set's own label noise is already part of its target, so none is added by default.
_NOISE = replace(PARAMETERS["noise_std"], default=0)
SPECTRAL_PARAMETERS = (*(PARAMETERS[n] for n in ("width", "samples", "ridge", "k")), _NOISE)


class SpectralModel(Model):
    rounding = 1e-11

    def __init__(self, modes: Modes) -> None:
        super().__init__(
            "spectrum",
            SPECTRAL_PARAMETERS,
            Risk.field_names(),
            spectral.kernel,
            choices=[SPLIT],
            constants=tabulation.tabulate(modes),
            gain_and_cost=ensemble.gain_and_cost,
        )
        self.modes, self.ridge_unit = modes, float(self.constants.ridge_unit)
        least = modes.eigenvalues[modes.eigenvalues > 0].min(initial=modes.trace) / modes.trace
        self.search_decades = (math.floor(math.log10(max(least, tabulation.SMALLEST))) - 12, 10)

    def attributes(self, setting: Setting) -> dict[str, Any]:
        modes = self.modes
        sample = {} if modes.rows is None else {"activation": modes.activation, "rows": modes.rows}
        return {"input_dim": modes.input_dim, **setting.recorded, **sample}

    def _widths(self, setting: Setting, compares: bool) -> tuple[Floats, Floats]:
        """Of the widest model involved, and of a member."""
        width, k = setting.arrays["width"], setting.arrays.get("k", 1)
        member = width / k if setting.numbers["split"] else width
        return width if compares else member, member

    def in_range(self, setting: Setting, compares: bool) -> None:
        if self.modes.rows is not None and setting.arrays.keys() >= {"width", "samples"}:
            widest, _ = self._widths(setting, compares)
            cautions.check_range(self.modes.rows, widest, setting.arrays["samples"])

    def cautions(self, setting: Setting, compares: bool) -> Iterator[str]:
        arrays = setting.arrays
        if self.modes.rows is not None and arrays.keys() >= {"width", "samples"}:
            yield from cautions.about_question(
                self.modes.rows, self.ridge_unit, *self._widths(setting, compares),
                arrays["samples"], arrays.get("ridge", np.array(np.inf)),
            )  # fmt: skip

    def scale(self, name: str, setting: Setting) -> Floats | float:
        other_size = {"width": "samples", "samples": "width"}.get(name)
        if other_size:
            return setting.arrays[other_size]
        return self.ridge_unit if name == "ridge" else 1.0

    def trusted_range(self, name: str, setting: Setting) -> tuple[ArrayLike, ArrayLike]:
        """A data set's prediction needs some ridge, whole features, and no more modes than rows."""
        low, high = super().trusted_range(name, setting)
        arrays, rows = setting.arrays, self.modes.rows
        if rows is None:
            return low, high
        if name == "ridge":
            _, member = self._widths(setting, compares=False)
            return cautions.least_ridge(self.ridge_unit, member, arrays["samples"]), high
        if name == "k" and setting.numbers["split"]:
            return low, np.maximum(np.floor(arrays["width"]), 1)
        if name in ("width", "samples"):
            fewest = arrays["k"] if name == "width" and setting.numbers["split"] else 1.0
            return fewest, np.where(self.scale(name, setting) > rows, rows, high)
        return low, high

    def thresholds(self, name: str, setting: Setting) -> list[Floats]:
        """Where the single model's width, or a member's, meets N or the number of modes."""
        if name not in ("width", "samples"):
            return []
        arrays, modes = setting.arrays, self.modes
        counts = (np.ones_like(arrays["k"]), arrays["k"])
        rank = max(modes.multiplicity[modes.eigenvalues > 0].sum(), 1)
        if name == "samples":
            return [rank * counts[0], *(arrays["width"] / count for count in counts)]
        return [count * size for size in (arrays["samples"], rank) for count in counts]

    def target_power(self, setting: Setting) -> Floats | float:
        return self.modes.total_power

    @property
    def uncertain(self) -> tuple[str, ...]:
        return () if self.modes.scatter is None else ("total", "chi")

    def standard_errors(
        self, setting: Setting, baseline: Setting | None = None
    ) -> dict[str, Floats]:
        if self.modes.scatter is None:
            return super().standard_errors(setting, baseline)
        single = baseline or setting.with_arrays(k=np.ones_like(setting.arrays["k"]))
        return uncertainty.standard_errors(self.modes.scatter, setting, single)
