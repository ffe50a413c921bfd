"""How far a correct theory of regression may be from a simulation, for each source of its data.

Everything here comes from the simulation's sizes and measurements. A theory therefore cannot
widen its own limits. docs/simulation.md gives the reason for each part.
"""

from typing import Any

import numpy as np
import xarray as xr

from rftheory.core.parameters import ANOVA
from rftheory.validation.features.members import Members, redraws
from rftheory.validation.features.tasks import INPUT_VARIANCES
from rftheory.validation.judging.predictions import spectrum_of

PEAK_SHIFT, CONSTANT_MODES, QUADRATIC_MODES, UNEQUAL_NORMS, REDRAWN_MODES = 4, 1, 4, 0.3, 2
"""The weights of the finite-size parts. They are round numbers, not bounds."""
DATA_SHARE, DATA_VARIANCE_SHARE, DATA_TRAIN_SHARE = 0.1, 0.2, 0.01
_VARIANCES = ("init", "noise", "variance", *(part.name for part in ANOVA))


class Source:
    """Gaussian features of a given spectrum. The theory leaves out none of their modes."""

    needs_spectrum = True
    """Whether the paper's model cannot describe it."""
    overlap = 0.0

    def __init__(self, result: xr.Dataset) -> None:
        self.result = result
        self.spectrum = spectrum_of(result) if "spectrum" in result.attrs else None

    @property
    def is_shifted(self) -> bool:
        if self.spectrum is None:
            return "test_variances" in self.result.attrs
        return self.spectrum.test_eigenvalues is not None

    def unit_of_error(self, objective: str) -> xr.DataArray:
        return abs(self.result[objective]).max()

    def _kernel(self) -> tuple[Any, Any]:
        """The trace of the features' kernel, and its rank. Linear features span only the inputs."""
        result, spectrum = self.result, self.spectrum
        if spectrum is None:
            return result.mu1**2 + result.mu_star**2, np.inf if result.mu_star else result.input_dim
        modes = spectrum.multiplicity[spectrum.eigenvalues > 0].sum()
        return spectrum.trace, np.inf if spectrum.tail_trace else modes

    def rank(self, members: Members) -> xr.DataArray:
        return xr.ufuncs.minimum(members.width, self._kernel()[1])

    def _modes_left_out(self, most_learned: xr.DataArray) -> xr.DataArray:
        return 0 * most_learned

    def _roughness(self, bias: xr.DataArray) -> xr.DataArray:
        return 0 * bias

    def _shares(self, members: Members) -> tuple[xr.DataArray, xr.DataArray]:
        """The relative errors from the finite-size shift of the peak, and from modes left out."""
        (width, samples, ridge), rank = members, self.rank(members)
        # Lower bounds on the product and the sum of the gaps p − df and N − df, for any spectrum.
        pull = self._kernel()[0] * self.result.input_dim * (1 / width + 1 / samples)
        product = width * samples * (1 - pull / (ridge + pull))
        to_peak = np.sqrt((rank - samples) ** 2 + 4 * product)
        left_out = self._modes_left_out(np.maximum(rank + samples - to_peak, 0) / 2) / samples
        near_peak = PEAK_SHIFT / np.maximum(to_peak, 1e-9)
        return near_peak.reset_coords(drop=True), left_out.reset_coords(drop=True)

    def allowance(
        self, measured: xr.Dataset, members: Members, single: Members
    ) -> tuple[xr.Dataset, str]:
        near_peak, left_out = self._shares(members)
        noise, bias = self.result.noise_std**2, measured.bias
        roughness = self._roughness(bias)

        def of_variance(term: xr.DataArray, source: xr.DataArray) -> xr.DataArray:
            return term * near_peak + (term + source) * left_out

        # The two totals err together, so χ is allowed only what differs between them. The result
        # does not hold the single model's variance, which is near the members' plus χ.
        single_peak, single_left_out = (share.variable for share in self._shares(single))
        chi = (
            of_variance(measured.variance, 0 * bias)
            + (measured.variance + measured.chi) * (single_peak + single_left_out)
            + (bias + noise) * abs(left_out - single_left_out)
            + roughness
        )
        allowed = xr.Dataset({
            "bias": bias * (near_peak + 2 * left_out) + roughness,
            **{
                name: of_variance(measured[name], noise if name.endswith("noise") else bias)
                for name in ("samp", *_VARIANCES)
                if name in measured
            },
            "variance": of_variance(measured.variance, bias + noise),
            "total": of_variance(measured.variance, bias + noise) + bias * left_out + roughness,
            "train": of_variance(measured.train, bias) + roughness,
            "chi": chi,
        })  # fmt: skip
        # Each further draw of only p units adds to the variances, by a few modes' worth.
        redrawn = (REDRAWN_MODES * redraws(self.result) / members.width).variable
        raised = {name: name for name in ("samp", *_VARIANCES) if name in measured}
        raised |= dict.fromkeys(("total", "chi"), "variance")
        more = {name: allowed[name] + measured[term] * redrawn for name, term in raised.items()}
        if "disagreement" in measured:
            # It is twice a member's own variance, with its own part of the noise's.
            apart = measured.disagreement
            more["disagreement"] = of_variance(apart, 2 * (bias + noise)) + apart * redrawn
        return allowed.assign(more), "the finite-size allowance"


class GaussianInputs(Source):
    def __init__(self, result: xr.Dataset) -> None:
        super().__init__(result)
        spreads = [np.asarray(result.attrs[n]) for n in INPUT_VARIANCES if n in result.attrs]
        self.needs_spectrum = bool(spreads)
        # Unequal variances make the inputs' norms vary as those of fewer inputs do.
        evenness = min((v.mean() ** 2 / np.mean(v**2) for v in spreads if v.any()), default=1)
        self.dimension = result.input_dim * evenness
        self.power = result.signal**2 * (spreads[-1].mean() if spreads else 1) + result.nonlinear**2

    def unit_of_error(self, objective: str) -> xr.DataArray:
        return self.power + self.result.noise_std**2

    def _modes_left_out(self, most_learned: xr.DataArray) -> xr.DataArray:
        return CONSTANT_MODES + QUADRATIC_MODES * (most_learned / self.dimension) ** 2

    def _roughness(self, bias: xr.DataArray) -> xr.DataArray:
        return UNEQUAL_NORMS * np.maximum(self.power - bias, 0) / self.dimension


class DataSet(Source):
    def __init__(self, result: xr.Dataset) -> None:
        super().__init__(result)
        self.overlap = int(result.samples) / result.attrs.get("training_rows", np.inf)

    def allowance(
        self, measured: xr.Dataset, members: Members, single: Members
    ) -> tuple[xr.Dataset, str]:
        """Wide enough for the plain spectrum, which SGD, other designs and older results use."""
        shares, of_variance = DATA_SHARE * measured, DATA_VARIANCE_SHARE * measured
        words = f"{DATA_SHARE:.0%} of the measured term, or {DATA_VARIANCE_SHARE:.0%} of a variance"
        return shares.assign({
            **{n: of_variance[n] for n in (*_VARIANCES, "disagreement") if n in measured},
            # A very narrow member does not learn the features' mean as the limit has it.
            "samp": of_variance.samp + CONSTANT_MODES * measured.bias / members.samples.variable,
            # Near interpolation the training error is a small difference.
            "train": shares.train + DATA_TRAIN_SHARE * measured.total,
            # The two totals err together, so χ is allowed a share of what differs between them.
            "chi": shares.chi + shares.variance,
        }), words  # fmt: skip


def source_of(result: xr.Dataset) -> Source:
    """As `Task.description` recorded it. A given spectrum's features have no activation."""
    if result.attrs.get("data") != "synthetic" or "data_digest" in result.attrs:
        return DataSet(result)
    return GaussianInputs(result) if "mu1" in result.attrs else Source(result)
