"""What a theory expects of a simulation: any model, asked for whatever it names of the result."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import xarray as xr

from rftheory import GAUSSIAN, Model, Risk, Spectrum, mixture_model
from rftheory.core.evaluation import evaluate
from rftheory.core.model import Setting
from rftheory.core.parameters import PARAMETERS
from rftheory.models import combinations, theory
from rftheory.spectra import storage
from rftheory.validation.features import members
from rftheory.validation.features.members import Members, single_of

if TYPE_CHECKING:
    from rftheory.api.derivation import Derivation

Theory: TypeAlias = "Callable[..., Risk[Any]] | Spectrum | Model | Derivation"

# For each term, the signs with which a share of it moves when training sets come from one pool.
_POOL_SHIFTS = {"samp": {"bias": 1, "samp": -1, "x": -1, "variance": -1}, "px": {"p": 1, "px": -1}}
_RATIOS = {
    "p_over_n": ("width", "samples"),
    "p_over_d": ("width", "input_dim"),
    "n_over_d": ("samples", "input_dim"),
}


def spectrum_of(result: xr.Dataset) -> Spectrum:
    """The spectrum that a simulation carries: the given one, or that of its inputs."""
    if not isinstance(result, xr.Dataset) or "spectrum" not in result.attrs:
        raise ValueError(
            "result has no spectrum; it must come from simulate_sgd, or from simulate_ridge with "
            "data or spectrum"
        )
    return _parsed(result.attrs["spectrum"])


@lru_cache(maxsize=4)
def _parsed(text: str) -> Spectrum:
    return storage.from_text(Spectrum, text, Path("the result's spectrum"))


def _mixed(setting: Setting, names: list[str]) -> dict[str, Any]:
    """A mixture's disagreement is the mean over its pairs of members."""
    found = dict(evaluate(setting, names, allows_nan=True))
    if (pairs := found.get("disagreement")) is not None:
        found["disagreement"] = pairs[..., ~np.eye(pairs.shape[-1], dtype=bool)].mean(axis=-1)
    return found


@dataclass(frozen=True)
class Predictor:
    """A theory as a model. A `function` stands in for the kernel of the paper's model."""

    model: Model
    spectrum: Spectrum | None = None
    function: Callable[..., Risk[Any]] | None = None
    overlap: float = 0
    """The share of their rows that two training sets have in common."""

    def expected(self, result: xr.Dataset) -> xr.Dataset:
        """Each output, and χ. Past a spectrum's rows they are infinite."""
        terms = self.outputs(result)
        if self.overlap and {"bias", "samp"} <= terms.keys():
            for source, signs in _POOL_SHIFTS.items():
                if source in terms:
                    shared = self.overlap * terms[source].where(np.isfinite(terms[source]), 0)
                    moved = {n: terms[n] + sign * shared for n, sign in signs.items() if n in terms}
                    terms = terms.assign(moved)
        if self.model.comparisons:
            objective = self.model.objective
            with np.errstate(invalid="ignore"):
                terms["chi"] = self.outputs(single_of(result), True)[objective] - terms[objective]
        return terms

    def standard_errors(self, result: xr.Dataset) -> xr.Dataset:
        """Of `expected`, from the draw of rows behind a data set's spectrum."""
        setting, dims = self._setting(result), result[self.model.objective].dims
        single = self._setting(single_of(result)).single() if self.model.comparisons else None
        errors = setting.model.standard_errors(setting, single)
        return xr.Dataset({name: (dims, value) for name, value in errors.items()})

    def is_answered(self, result: xr.Dataset) -> xr.DataArray:
        """A spectrum of M rows says nothing where both a member's width and N are past M."""
        if self.spectrum is None or self.spectrum.rows is None:
            return xr.DataArray(True)
        width, samples, _ = Members.of(result)
        return (xr.ufuncs.minimum(width, samples) <= self.spectrum.rows).reset_coords(drop=True)

    def cautions(self, result: xr.Dataset) -> Iterator[str]:
        """Why the prediction may miss here. A spectrum of other features is refused."""
        if (spectrum := self.spectrum) is not None and spectrum.rows is not None:
            dimension = result.input_dim
            activation = result.attrs.get("activation", spectrum.activation)
            if spectrum.activation != activation or (spectrum.input_dim != dimension).any():
                raise ValueError(
                    f"theory is {spectrum!r}, but the result is for {activation} features with "
                    f"D = {dimension.values}; make the spectrum from the same data and activation"
                )
            yield from spectrum.cautions
        if self.overlap > 0.1:
            yield (
                f"two training sets share {self.overlap:.0%} of their rows, so that share of "
                "samp is measured as bias. The theory is shifted to match, and total is unaffected"
            )
        # The single model is the widest, and a member the narrowest.
        sides = [self._setting(side) for side in (result, single_of(result))]
        both = self._cautioned(sides[0].with_arrays(**{
            name: np.stack(np.broadcast_arrays(*(side.arrays[name] for side in sides)))
            for name in sides[0].arrays.keys() & sides[1].arrays.keys()
        }))  # fmt: skip
        yield from both.model.cautions(both, compares=False)

    def refusal(self, result: xr.Dataset) -> str | None:
        """Why a built-in model has no theory of some argument that the result states."""
        if not isinstance(model := self.model, theory.Theory):
            return None
        stated = self._stated(result)
        lacked = (stated.keys() & PARAMETERS.keys()) - model.parameters.keys()
        asked = {
            kind
            for name, kind in combinations.KIND_OF.items()
            if name in lacked and np.any(stated[name] != PARAMETERS[name].default)
        }
        return combinations.refusal(model.kinds | asked, but_by_cell=True)

    def _cautioned(self, setting: Setting) -> Setting:
        return setting

    def terms(self, result: xr.Dataset) -> list[str]:
        """What this theory predicts of the result."""
        extras = self.model.extras if self.function is None else ()
        return [*self.model.outputs, *(name for name in extras if name in result.data_vars)]

    def outputs(self, result: xr.Dataset, is_single: bool = False) -> xr.Dataset:
        setting, names = self._setting(result), self.terms(result)
        like = result[self.model.objective]
        if self.function is None:
            values = evaluate(setting.single() if is_single else setting, names, allows_nan=True)
        else:
            choices = {"split": True, "activation": "relu"} | self._chosen(result)
            answer = self.function(**setting.arrays, **choices)
            values = {name: getattr(answer, name) for name in names}
        for is_mixture, each in members.mixtures(result):
            mixed = _mixed(self._of_mixtures(result, each), names)
            where = is_mixture.variable.set_dims(like.sizes).values
            values = {name: np.where(where, mixed[name], values[name]) for name in names}
        terms = xr.Dataset(
            {n: (like.dims, np.broadcast_to(v, like.shape)) for n, v in values.items()}
        )
        return terms.where(self.is_answered(result).drop_vars(like.dims, errors="ignore"), np.inf)

    def _of_mixtures(self, result: xr.Dataset, each: list[dict[str, xr.DataArray]]) -> Setting:
        if self.function is not None or (self.spectrum is None and self.model is not GAUSSIAN):
            raise ValueError(
                "this theory does not cover mixtures; pick the other designs with .sel()"
            )
        numbered = {
            f"{name}_{number}": values.variable
            for number, member in enumerate(each, 1)
            for name, values in member.items()
        }
        model = (self.spectrum.mixture_model if self.spectrum else mixture_model)(len(each))
        return Predictor(model)._setting(result.assign_coords(numbered))

    def _stated(self, result: xr.Dataset) -> dict[str, Any]:
        stated = members.arguments(result, by_member="split" in self.model.choices)
        for name, (above, below) in _RATIOS.items():
            if stated.keys() >= {above, below}:
                stated[name] = stated[above] / stated[below]
        return stated

    def _chosen(self, result: xr.Dataset) -> dict[str, Any]:
        stated, chosen = self._stated(result), {}
        for name in self.model.choices.keys() & stated.keys():
            value = stated[name].item() if hasattr(stated[name], "item") else stated[name]
            # A file holds a flag as a number.
            is_flag = isinstance(self.model.choices[name].default, bool)
            chosen[name] = bool(value) if is_flag else value
        return chosen

    def _setting(self, result: xr.Dataset) -> Setting:
        """The model's arguments in each cell."""
        parameters, stated = self.model.parameters, self._stated(result)
        replaced = {parameters[name].instead_of for name in stated.keys() & parameters.keys()}
        sizes, arrays = result[self.model.objective].sizes, {}
        for name, parameter in parameters.items():
            if name in replaced:
                continue
            if name in stated:
                arrays[name] = xr.DataArray(stated[name]).variable.set_dims(sizes).values
            elif not parameter.is_optional and parameter.default is parameter.instead_of is None:
                raise ValueError(
                    f"the model needs {name}, which the result lacks; add it with "
                    f"result.assign_coords({name}=…)"
                )
        return self.model.bind(arrays | self._chosen(result))
