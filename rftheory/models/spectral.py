"""Any kernel's spectrum as a source: a given one, or a data set's."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rftheory.core.model import Setting
from rftheory.core.parameters import PARAMETERS
from rftheory.core.results import Floats
from rftheory.models.readouts import with_stopping
from rftheory.models.sources import Extent, Need, Source
from rftheory.solvers.sources import table
from rftheory.spectra import cautions, tabulation, uncertainty
from rftheory.spectra.modes import SMALLEST, Modes


class OfSpectrum(Source):
    name, kind, rounding = "spectrum", "spectrum", 1e-11
    sizes = (PARAMETERS["width"], PARAMETERS["samples"])
    # A data set's own label noise is already part of its target, so none is added by default.
    target = (replace(PARAMETERS["noise_std"], default=0),)
    method = "plain spectrum"

    def __init__(self, modes: Modes) -> None:
        given = "spectrum" if modes.test_eigenvalues is None else "shifted"
        self.modes, self.kind = modes, given if modes.rows is None else "data"
        self.input_dim = modes.input_dim
        self._forms: dict[tuple[Any, bool], Any] = {}
        self.uncertain = () if modes.scatter is None else ("total", "chi")
        least = modes.eigenvalues[modes.eigenvalues > 0].min(initial=modes.trace) / modes.trace
        self.search_decades = (math.floor(math.log10(max(least, SMALLEST))) - 12, 10)

    @cached_property
    def _table(self) -> table.Table:
        return tabulation.tabulate(self.modes)

    def solver(self, plain_ridge: Setting | None) -> Callable[..., Any]:
        return table.of_cells

    def constants(self, needs: Collection[Need]) -> Any:
        is_fine = "fine modes" in needs
        if "layers" in needs:
            hidden = self._condensed(tabulation.for_layers, is_fine)
            return table.Tabulated(None, hidden.modes, hidden)
        has_modes = is_fine or "modes" in needs
        return table.Tabulated(
            self._table if "table" in needs else None,
            self._condensed(tabulation.condense, is_fine) if has_modes else None,
        )

    def _condensed(self, condense: Callable[[Modes, bool], Any], is_fine: bool) -> Any:
        """Each form is made once, for all the models that share it."""
        if (condense, is_fine) not in self._forms:
            self._forms[condense, is_fine] = condense(self.modes, is_fine)
        return self._forms[condense, is_fine]

    def cell_cost(self, needs: Collection[Need]) -> int:
        if "modes" not in needs and "layers" not in needs:
            return 1
        return max(16, len(self._condensed(tabulation.condense, False).eigenvalues) // 16)

    def attributes(self, setting: Setting) -> dict[str, Any]:
        modes = self.modes
        sample = {} if modes.rows is None else {"activation": modes.activation, "rows": modes.rows}
        if modes.row_sums is not None:
            sample["method"] = self.method
        shift = {} if modes.test_eigenvalues is None else {"test_inputs": "shifted"}
        return {"input_dim": modes.input_dim, **setting.recorded, **sample, **shift}

    def measures(self, arrays: Mapping[str, Any]) -> tuple[Floats, Floats]:
        return arrays["width"], arrays["samples"]

    @property
    def rank(self) -> float:
        return max(self.modes.multiplicity[self.modes.eigenvalues > 0].sum(), 1)

    def ridge_unit(self, setting: Setting | None = None) -> float:
        return self.modes.input_dim * self.modes.trace

    def scale(self, name: str, setting: Setting) -> Floats | float:
        if name == "rate":
            return self.modes.outputs / (self.modes.trace * setting.arrays["width"])
        other = setting.arrays.get({"width": "samples", "samples": "width"}.get(name, ""))
        if other is None:
            return super().scale(name, setting)
        return np.where(np.isinf(other), self.rank, other)

    def target_power(self, setting: Setting) -> Floats | float:
        return self.modes.total_power

    def in_range(self, setting: Setting, extent: Callable[[], Extent | None]) -> None:
        if self.modes.rows is None:
            return
        if np.isinf(setting.arrays.get("samples", 1)).any():
            raise ValueError(
                f"{self.modes.rows:,} rows cannot tell what infinitely many would give; use a "
                "finite number of samples, or a given Spectrum"
            )
        if asked := extent():
            cautions.check_range(self.modes.rows, asked.usable)

    def check_signs(self, setting: Setting | None) -> None:
        if setting is None and not self.modes.target_power[self.modes.eigenvalues > 0].any():
            raise ValueError(
                "the spectrum's target has no learnable power, so every error is one half"
            )

    def cautions(self, extent: Callable[[], Extent | None]) -> Iterator[str]:
        modes = self.modes
        if modes.row_sums is not None:
            yield cautions.PLAIN_SPECTRUM
        if modes.is_cut_off and (asked := extent()) and asked.ridge is not None:
            ridge = asked.ridge / modes.input_dim
            yield from cautions.about_last_modes(modes.eigenvalues, asked.usable, ridge)
        if modes.rows is not None and (asked := extent()):
            yield from self._about_question(asked)

    def _about_question(self, asked: Extent) -> Iterator[str]:
        ridge = np.array(np.inf) if asked.ridge is None else asked.ridge
        return cautions.about_question(self.modes.rows or 0, self.ridge_unit(), *asked[:3], ridge)

    def trusted_range(
        self, name: str, setting: Setting, extent: Callable[[], Extent | None]
    ) -> tuple[ArrayLike, ArrayLike]:
        """A data set's prediction needs some ridge, whole features, and no more modes than rows."""
        low, high = super().trusted_range(name, setting, extent)
        arrays, rows = setting.arrays, self.modes.rows
        if rows is None:
            return low, high
        if name in ("ridge", "time") and (asked := extent()):
            least = cautions.least_ridge(self.ridge_unit(), asked.width, asked.rows)
            given = with_stopping(arrays.get("ridge", 0), arrays.get("time", np.inf))
            missing = np.maximum(least - given, 0)
            return (missing, high) if name == "ridge" else (low, with_stopping(0, missing))
        if name == "subsample":
            return np.minimum(1 / arrays["samples"], 0.5), high
        if name == "k" and setting.numbers["split"]:
            return low, np.maximum(np.floor(arrays["width"]), 1)
        if name in ("width", "samples") and "k" in arrays:
            fewest = arrays["k"] if name == "width" and setting.numbers["split"] else 1.0
            most = high if name == "width" else PARAMETERS[name].domain.largest
            return fewest, np.where(self.scale(name, setting) > rows, rows, most)
        return low, high

    def standard_errors(self, setting: Setting, baseline: Setting) -> dict[str, Floats]:
        scatter = self.modes.scatter
        return {} if scatter is None else uncertainty.standard_errors(scatter, setting, baseline)
