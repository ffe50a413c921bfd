"""What a theory expects of a simulation: any model, asked at the result's own coordinates."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import xarray as xr

from rftheory.api.gaussian import risk
from rftheory.api.spectrum import Spectrum
from rftheory.core.evaluation import evaluate
from rftheory.core.model import Model, Setting
from rftheory.core.results import Risk
from rftheory.models.gaussian import GAUSSIAN
from rftheory.models.spectra import storage

Theory: TypeAlias = Callable[..., Risk[Any]] | Spectrum | Model


def is_on_data(result: xr.Dataset) -> bool:
    return result.attrs.get("data") != "synthetic" or "data_digest" in result.attrs


def has_theory(result: xr.Dataset) -> bool:
    """Whether one of the package's own models describes the result."""
    if result.attrs.get("kind") not in ("ridge", "finite-size"):
        return False
    if is_on_data(result):
        return "spectrum" in result.attrs
    return bool(result.attrs["weight_variance"] == 1)


def spectrum_of(result: xr.Dataset) -> Spectrum:
    """The spectrum of the training rows, which a ridge simulation on a data set carries."""
    if not isinstance(result, xr.Dataset) or "spectrum" not in result.attrs:
        raise ValueError("result has no spectrum; it must come from simulate_ridge on a data set")
    return _parsed(result.attrs["spectrum"])


@lru_cache(maxsize=4)
def _parsed(text: str) -> Spectrum:
    return storage.from_text(Spectrum, text, Path("the result's spectrum"))


@dataclass(frozen=True)
class Predictor:
    """A theory as a model. A `function` stands in for the kernel of the paper's model."""

    model: Model
    function: Callable[..., Risk[Any]] | None = None
    spectrum: Spectrum | None = None

    @classmethod
    def of(cls, result: xr.Dataset, theory: Theory = risk) -> "Predictor":
        if not isinstance(result, xr.Dataset):
            raise ValueError("result must be the Dataset that a simulation returns")
        if isinstance(theory, Model):
            modes = getattr(theory, "modes", None)
            return cls(theory, spectrum=modes if isinstance(modes, Spectrum) else None)
        if not (callable(theory) or isinstance(theory, Spectrum)):
            raise ValueError("theory must be a Model, a Spectrum, or a function like rftheory.risk")
        if result.attrs.get("kind") == "ridge" and is_on_data(result):
            theory = spectrum_of(result) if theory is risk and has_theory(result) else theory
            if not isinstance(theory, Spectrum):
                raise ValueError(
                    "beyond Gaussian inputs the theory needs a spectrum; simulate again so that "
                    "the result carries one, or pass Spectrum.from_data(x * weight_variance**0.5, "
                    "y, activation) as theory"
                )
        elif not has_theory(result):
            raise ValueError(
                "the theory covers ridge regression on a data set, or on Gaussian inputs with "
                "weight_variance=1; result must come from such a simulate_ridge or finite_size. "
                "Judge any other result by a Model of your own"
            )
        if isinstance(theory, Spectrum):
            return cls(theory.model, spectrum=theory)
        return cls(GAUSSIAN, function=None if theory is risk else theory)

    def expected(self, result: xr.Dataset) -> xr.Dataset:
        """Each output, and χ. Past a spectrum's rows they are infinite."""
        terms = self._outputs(result)
        if "training_rows" in result.attrs and {"bias", "samp"} <= terms.keys():
            # Training sets drawn from one pool overlap, so this share of ξ_Samp shows as bias.
            overlap = int(result.samples) / result.attrs["training_rows"]
            shared = overlap * terms.samp.where(np.isfinite(terms.samp), 0)
            signs = {"bias": 1, "samp": -1, "variance": -1}
            terms = terms.assign({n: terms[n] + s * shared for n, s in signs.items() if n in terms})
        if self.model.comparisons:
            objective = self.model.objective
            with np.errstate(invalid="ignore"):
                terms["chi"] = self._outputs(single_of(result))[objective] - terms[objective]
        return terms

    def standard_errors(self, result: xr.Dataset) -> xr.Dataset:
        """Of `expected`, from the draw of rows behind a data set's spectrum."""
        setting, like = self._setting(result)
        single = self._setting(single_of(result))[0] if self.model.comparisons else None
        errors = self.model.standard_errors(setting, single)
        return xr.Dataset({name: (like.dims, value) for name, value in errors.items()})

    def is_answered(self, result: xr.Dataset) -> xr.DataArray:
        """A spectrum of M rows says nothing where both a member's width and N are past M."""
        if self.spectrum is None or self.spectrum.rows is None:
            return xr.DataArray(True)
        size = np.minimum(_member_width(result), result.samples) <= self.spectrum.rows
        return xr.DataArray(size).reset_coords(drop=True)

    def cautions(self, result: xr.Dataset) -> Iterator[str]:
        """Why the prediction may miss here. A spectrum of other features is refused."""
        if (spectrum := self.spectrum) is not None and spectrum.rows is not None:
            dimension, activation = result.input_dim, result.attrs.get("activation")
            if spectrum.activation != activation or (spectrum.input_dim != dimension).any():
                raise ValueError(
                    f"theory is {spectrum!r}, but the result is for {activation} features with "
                    f"D = {dimension.values}; make the spectrum from the same data and activation"
                )
            yield from spectrum.cautions
        # The single model is the widest, and a member the narrowest.
        sides = [self._setting(side)[0].arrays for side in (result, single_of(result))]
        setting = self._setting(result)[0]
        both = setting.with_arrays(**{n: np.stack([side[n] for side in sides]) for n in sides[0]})
        yield from self.model.cautions(both, compares=False)

    def _outputs(self, result: xr.Dataset) -> xr.Dataset:
        setting, like = self._setting(result)
        if self.function is None:
            found = evaluate(setting, [*self.model.outputs], allows_nan=True)
        else:
            moments = (result.mu1, result.mu_star)
            answer = self.function(**setting.arrays, split=False, activation=moments)
            found = {name: getattr(answer, name) for name in self.model.outputs}
        terms = xr.Dataset(
            {n: (like.dims, np.broadcast_to(v, like.shape)) for n, v in found.items()}
        )
        return terms.where(self.is_answered(result).drop_vars(like.dims, errors="ignore"), np.inf)

    def _setting(self, result: xr.Dataset) -> tuple[Setting, xr.DataArray]:
        """The model's arguments in each cell, and an array with the cells' dimensions."""
        model, known = self.model, {str(name): array for name, array in result.coords.items()}
        chosen: dict[str, Any] = {}
        if "member_width" in known:
            # The features that K does not divide go unused, so the theory is asked about the rest.
            is_shared = "split" not in model.choices and result.attrs.get("split", True)
            known["width"] = result.member_width * (result.k if is_shared else 1)
            chosen |= {"split": False} if "split" in model.choices else {}
        if "activation" in model.choices and "mu1" in result.attrs:
            chosen["activation"] = (result.mu1, result.mu_star)
        for name, (above, below) in _RATIOS.items():
            if known.keys() >= {above, below}:
                known[name] = known[above] / known[below]
        replaced = {model.parameters[name].instead_of for name in known if name in model.parameters}
        given = {name: known[name] for name in model.parameters if name in known.keys() - replaced}
        for name, parameter in model.parameters.items():
            if (
                name not in {*given, *replaced}
                and parameter.default is parameter.instead_of is None
            ):
                raise ValueError(
                    f"the model needs {name}, which the result lacks; add it with "
                    f"result.assign_coords({name}=…)"
                )
        like = result[model.objective]
        arrays = {name: array.variable.set_dims(like.sizes).values for name, array in given.items()}
        return model.bind(arrays | chosen), like


_RATIOS = {
    "p_over_n": ("width", "samples"),
    "p_over_d": ("width", "input_dim"),
    "n_over_d": ("samples", "input_dim"),
}


def _member_width(result: xr.Dataset) -> xr.DataArray:
    return result.member_width if "member_width" in result.coords else result.width


def single_of(result: xr.Dataset) -> xr.Dataset:
    """The result with the coordinates of the one wide model that each cell's χ compares it with."""
    if "k" not in result.coords:
        return result
    single = result.assign_coords(k=result.k.variable.copy(data=np.ones(result.k.shape)))
    if "member_width" in result.coords:
        return single.assign_coords(member_width=result.width.variable)
    return single
