"""How far a correct theory may be from a simulation, beyond sampling error.

Everything here comes from the simulation's sizes and measurements. A theory therefore cannot
widen its own limits. docs/simulation.md gives the reason for each part.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from rftheory.core.parameters import ANOVA
from rftheory.validation.judging.predictions import spectrum_of
from rftheory.validation.judging.sizes import is_on_data, of_member, single_of

PEAK_SHIFT, CONSTANT_MODES, QUADRATIC_MODES, UNEQUAL_NORMS = 4, 1, 4, 0.3
"""The weights of the finite-size parts. They are round numbers, not bounds."""
DATA_SHARE, DATA_VARIANCE_SHARE, DATA_TRAIN_SHARE = 0.1, 0.2, 0.01
_NO_MEAN_WITHIN = 2
_VARIANCES = ("init", "noise", "variance", *(part.name for part in ANOVA))


def allowance(result: xr.Dataset, terms: Sequence[str]) -> tuple[xr.Dataset, str]:
    """For each term, and in words. Only a random-feature simulation has any."""
    if "member_width" not in result.coords or "weight_variance" not in result.attrs:
        return xr.Dataset(dict.fromkeys(terms, 0.0)), ""
    measured = abs(result[[name for name in result if f"{name}_se" in result]]).fillna(0)
    if "loss" in result.attrs:
        return _of_classifiers(result, measured), "the finite-size allowance"
    if is_on_data(result):
        shares = (
            f"{DATA_SHARE:.0%} of the measured term, or {DATA_VARIANCE_SHARE:.0%} of a variance"
        )
        found, words = _on_data(measured, of_member(result, "samples").variable), shares
    else:
        found, words = _at_finite_size(result, measured), "the finite-size allowance"
    # V_X is ξ_Samp by another name.
    return found.assign(x=found.samp), words


def _of_classifiers(result: xr.Dataset, measured: xr.Dataset) -> xr.Dataset:
    """Error rates are allowed one mode's worth. The separability threshold blurs over √N rows."""
    modes = result.samples if "spectrum" in result.attrs else result.input_dim
    rate = xr.zeros_like(measured.error) + (1 / modes + 0.1 / result.member_width).variable
    blur = float(result.samples) ** -0.5
    return xr.Dataset({
        **dict.fromkeys(("error", "vote_error", "chi"), rate),
        "train_error": rate + blur / 4,
        "log_loss": rate + 2 * blur * measured.log_loss,
    })  # fmt: skip


def _on_data(measured: xr.Dataset, samples: xr.Variable) -> xr.Dataset:
    """Wide enough for the plain spectrum, which SGD, the other designs and older results use."""
    found = DATA_SHARE * measured
    return found.assign({
        **{name: DATA_VARIANCE_SHARE * measured[name] for name in _VARIANCES if name in measured},
        # A very narrow member does not learn the features' mean as the limit has it.
        "samp": DATA_VARIANCE_SHARE * measured.samp + CONSTANT_MODES * measured.bias / samples,
        # Near interpolation the training error is a small difference.
        "train": found.train + DATA_TRAIN_SHARE * measured.total,
        # The two totals err together, so χ is allowed a share of what differs between them.
        "chi": found.chi + found.variance,
    })  # fmt: skip


def _kernel(result: xr.Dataset) -> tuple[Any, Any]:
    """The trace of the features' kernel, and its rank. Linear features span at most the inputs."""
    if "spectrum" not in result.attrs:
        return result.mu1**2 + result.mu_star**2, np.inf if result.mu_star else result.input_dim
    spectrum = spectrum_of(result)
    modes = spectrum.multiplicity[spectrum.eigenvalues > 0].sum()
    return spectrum.trace, np.inf if spectrum.tail_trace else modes


def _rank(result: xr.Dataset) -> xr.DataArray:
    return xr.ufuncs.minimum(result.member_width, _kernel(result)[1])


def _regularisation(result: xr.Dataset) -> xr.DataArray:
    """A member's ridge, plus the one that stopping early amounts to."""
    time = result.coords.get("time", np.inf)
    if "iterations" in result.coords:
        # Gaussian inputs and given spectra have one output.
        step = 2 * result.member_width * result.rate / (1 - result.momentum)
        time = (step * result.iterations / result.input_dim).where(~result.is_solved, np.inf)
    with np.errstate(divide="ignore"):
        return of_member(result, "ridge") + 1 / time


def _shares(result: xr.Dataset) -> tuple[xr.DataArray, xr.DataArray]:
    """The relative errors from the finite-size shift of the peak, and from the modes left out."""
    width, samples = (of_member(result, name) for name in ("width", "samples"))
    ridge = _regularisation(result)
    # Lower bounds on the product and the sum of the gaps p − df and N − df, for any spectrum.
    pull = _kernel(result)[0] * result.input_dim * (1 / width + 1 / samples)
    product = width * samples * (1 - pull / (ridge + pull))
    to_peak = np.sqrt((_rank(result) - samples) ** 2 + 4 * product)
    most_learned = np.maximum(_rank(result) + samples - to_peak, 0) / 2
    modes = CONSTANT_MODES + QUADRATIC_MODES * (most_learned / result.input_dim) ** 2
    # The features of a given spectrum are Gaussian, so the theory leaves none of their modes out.
    left_out = modes / samples * ("mu1" in result.attrs)
    near_peak = PEAK_SHIFT / np.maximum(to_peak, 1e-9)
    return near_peak.reset_coords(drop=True), left_out.reset_coords(drop=True)


def _at_finite_size(result: xr.Dataset, measured: xr.Dataset) -> xr.Dataset:
    near_peak, left_out = _shares(result)
    noise, bias = result.noise_std**2, measured.bias
    roughness = 0 * bias
    if "mu1" in result.attrs:
        learned = np.maximum(result.signal**2 + result.nonlinear**2 - bias, 0)
        roughness = UNEQUAL_NORMS * learned / result.input_dim

    def of_variance(term: xr.DataArray, source: xr.DataArray) -> xr.DataArray:
        return term * near_peak + (term + source) * left_out

    total = of_variance(measured.variance, bias + noise) + bias * left_out + roughness
    # The two totals err together, so χ is allowed only what differs between them. The result
    # does not hold the single model's variance, which is near the members' plus χ.
    single_peak, single_left_out = (share.variable for share in _shares(single_of(result)))
    single_variance = measured.variance + measured.chi
    chi = (
        of_variance(measured.variance, 0 * bias)
        + single_variance * (single_peak + single_left_out)
        + (bias + noise) * abs(left_out - single_left_out)
        + roughness
    )
    return xr.Dataset({
        "bias": bias * (near_peak + 2 * left_out) + roughness,
        **{
            name: of_variance(measured[name], noise if name.endswith("noise") else bias)
            for name in ("samp", *_VARIANCES)
            if name in measured
        },
        "variance": of_variance(measured.variance, bias + noise),
        "total": total,
        "train": of_variance(measured.train, bias) + roughness,
        "chi": chi,
    })  # fmt: skip


def has_mean(result: xr.Dataset) -> xr.DataArray:
    """A ridgeless fit to a nearly square matrix has errors too heavy-tailed for an average."""
    if result.attrs.get("kind") not in ("ridge", "sgd", "finite-size"):
        return xr.DataArray(True)
    is_far = abs(_rank(result) - of_member(result, "samples")) > _NO_MEAN_WITHIN
    return (_regularisation(result) > 0) | is_far


def unit_of_error(result: xr.Dataset, objective: str) -> xr.DataArray:
    """The size against which rounding is small: the target's power, or else the largest error."""
    if "signal" in result.coords:
        return result.signal**2 + result.nonlinear**2 + result.noise_std**2
    return abs(result[objective]).max()
