"""What the judges of random-feature studies share: a source of data, and measured terms."""

from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr

from rftheory import Model, Risk
from rftheory.core.parameters import PARAMETERS
from rftheory.core.text import wrapped
from rftheory.validation.judging.allowances import source_of
from rftheory.validation.judging.judge import Judge, NoTheoryError
from rftheory.validation.judging.predictions import Predictor


class FeatureJudge(Judge):
    def __init__(self, result: xr.Dataset) -> None:
        super().__init__(result)
        self.source = source_of(result)
        self.overlap = self.source.overlap
        self.has_theory = self._has_source()
        self.refusals: list[str] = []
        """Why the result is not judged, though its source has a theory."""
        try:
            if self.has_theory:
                self.predictor()
        except NoTheoryError as reason:
            self.has_theory = False
            self.refusals = [wrapped(f"This is measured but not judged, since {reason}")]

    def _has_source(self) -> bool:
        """Whether the package has a theory of the result's inputs and features."""
        return True

    def _options(self) -> list[str]:
        """The optional parameters that have one value, other than their default."""
        stated: Any = {**self.result.attrs, **self.result.coords}
        return [
            f"{parameter.label} = {float(value):g}"
            for name, parameter in PARAMETERS.items()
            if (parameter.is_optional or parameter.of_design)
            and np.ndim(value := stated.get(name, parameter.default)) == 0
            and value != parameter.default
        ] + ["shifted test inputs"] * self.source.is_shifted

    @property
    def measured(self) -> xr.Dataset:
        """The size of each term."""
        return abs(self.result[[n for n in self.result if f"{n}_se" in self.result]]).fillna(0)

    def unit_of_error(self, objective: str) -> xr.DataArray:
        return self.source.unit_of_error(objective)

    def _suits_derived(self, model: Model) -> bool:
        return False

    def _by_function(self, function: Callable[..., Risk[Any]] | None) -> Predictor:
        if function is not None or self.source.spectrum is None:
            raise ValueError(
                "beyond ridge on Gaussian inputs the theory needs a spectrum; simulate again so "
                "that the result carries one, or pass Spectrum.from_data or Spectrum.gaussian, "
                "with the result's activation and weight_variance, as theory"
            )
        return self.predictor(self.source.spectrum)
