"""The paper's source: random features of Gaussian inputs, as N, P and D grow together."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from rftheory.activations.resolution import ACTIVATION
from rftheory.core import checks
from rftheory.core.batching import LEAST_TILED
from rftheory.core.model import Setting
from rftheory.core.parameters import PARAMETERS
from rftheory.core.results import Floats
from rftheory.models.readouts import MarginLoss, common_name
from rftheory.models.sources import Extent, Source
from rftheory.models.theory import theory
from rftheory.solvers.sources import gaussian_root
from rftheory.solvers.sources.gaussian import OfCells
from rftheory.solvers.sources.gaussian_root import LEAST_PLAIN_ZETA, Care

NO_RATIO = "mu_ratio sets μ★ from μ₁, which is zero here; use another activation"


class GaussianInputs(Source):
    kind, name = "gaussian", "Gaussian inputs"
    sizes = tuple(PARAMETERS[name] for name in ("p_over_n", "p_over_d", "n_over_d"))
    target = tuple(PARAMETERS[name] for name in ("signal", "noise_std", "nonlinear", "mu_ratio"))
    choices = (ACTIVATION,)
    rounding, has_exact_chi, rank = 1e-14, True, 1.0

    def solver(self, plain_ridge: Setting | None) -> OfCells:
        if plain_ridge is None:
            return OfCells()
        arrays, moments = plain_ridge.arrays, plain_ridge.numbers
        ridge, budget = arrays["ridge"], arrays.get("p_over_n", arrays.get("p_over_d", np.ones(())))
        ends = (ridge.min(initial=1), ridge.max(initial=1)) if ridge.ndim else [ridge.item()] * 2
        is_endless = (budget.max(initial=0) if budget.ndim else budget.item()) == np.inf
        care = Care(limits=bool(is_endless) or not 0 < ends[0] <= ends[1] < np.inf)
        # Smaller calls gain less from another program than it costs to compile.
        if plain_ridge.size >= LEAST_TILED:
            care = care._replace(
                near_dimension="mu_ratio" in arrays
                or moments["mu_star"] ** 2 < LEAST_PLAIN_ZETA * moments["mu1"] ** 2,
                per_dimension="p_over_d" in arrays,
            )
            care = care._replace(extremes=any(care[:2]) or not self._is_moderate(plain_ridge))
        return OfCells(care)

    def _is_moderate(self, setting: Setting) -> bool:
        arrays, moments = setting.arrays, setting.numbers
        ends = {name: np.array([array.min(), array.max()]) for name, array in arrays.items()}
        budget, samples = self.measures(ends)
        ranges = (
            ([budget[0] / ends["k"][1], *budget, *samples], gaussian_root.MODERATE_SIZES),
            (ends["ridge"], gaussian_root.MODERATE_RIDGES),
            (np.abs([moments["mu1"], moments["mu_star"]]), gaussian_root.MODERATE_MOMENTS),
        )
        is_inside = all(low <= min(given) <= max(given) <= high for given, (low, high) in ranges)
        return is_inside and setting.is_plain

    def attributes(self, setting: Setting) -> dict[str, Any]:
        """`mu_ratio` replaces all of the activation but μ₁."""
        replaced = ("activation", "mu0", "mu_star") if "mu_ratio" in setting.arrays else ()
        return {name: value for name, value in setting.recorded.items() if name not in replaced}

    def measures(self, arrays: Mapping[str, Any]) -> tuple[Floats, Floats]:
        samples = arrays["n_over_d"]
        return arrays["p_over_d"] if "p_over_d" in arrays else arrays["p_over_n"] * samples, samples

    def ridge_unit(self, setting: Setting) -> float:
        return setting.numbers["mu1"] ** 2 + setting.numbers["mu_star"] ** 2

    def target_power(self, setting: Setting) -> Floats | float:
        return setting.arrays["signal"] ** 2 + setting.arrays["nonlinear"] ** 2

    def in_range(self, setting: Setting, extent: Callable[[], Extent | None]) -> None:
        is_by_rows = any(common_name(name) == "p_over_n" for name in setting.arrays)
        if is_by_rows and np.isinf(setting.arrays.get("n_over_d", 1)).any():
            raise ValueError(
                "with n_over_d=inf, P/N does not fix the width; give p_over_d instead. For that "
                "regime at a fixed P/N, use derive().limit"
            )
        if "mu_ratio" in setting.arrays and _is_even(setting):
            raise ValueError(NO_RATIO)

    def check_signs(self, setting: Setting | None) -> None:
        if setting is not None and _is_even(setting):
            raise ValueError(
                "this activation has μ₁ = 0, so a classifier learns nothing and errs half of the "
                "time; use another"
            )


def _is_even(setting: Setting) -> bool:
    return not checks.is_traced(mu1 := setting.numbers["mu1"]) and mu1 == 0


GAUSSIAN_INPUTS = GaussianInputs()
GAUSSIAN = theory(GAUSSIAN_INPUTS)
GAUSSIAN_CLASSIFIER = theory(GAUSSIAN_INPUTS, MarginLoss())
