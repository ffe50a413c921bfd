"""The judge of SGD: how each cell was trained, and in which cells the theory of SGD applies."""

import json
from dataclasses import fields

import numpy as np
import xarray as xr

from rftheory import Model, Spectrum
from rftheory.core.model import Setting
from rftheory.models.theory import Theory
from rftheory.validation.features.descent import Descent
from rftheory.validation.judging.judge import Findings
from rftheory.validation.judging.predictions import Predictor
from rftheory.validation.judging.ridge import RidgeJudge

NEAR_LIMIT = 0.8
"""From this share of the largest stable rate on, some finite models diverge and others do not."""
QUIET_BATCHES = 0.02
"""Shuffled epochs are judged where fresh batches would add less than this share of the variance."""
# A ridge setting takes no steps. These values only keep the theory of SGD from being refused there.
_NO_STEPS = {"batch_size": 1, "rate": 1e-15, "iterations": 0, "momentum": 0}


def _with_recipe(result: xr.Dataset) -> xr.Dataset:
    """The result with every field of `Descent` as a coordinate, and the flag `is_solved`."""
    defaults = {field.name: field.default for field in fields(Descent)} | _NO_STEPS
    recipe: dict[str, object] = {name: result.attrs.get(name, defaults[name]) for name in defaults}
    recipe["is_solved"] = False
    if "setting" in result.coords:
        study = json.loads(result.attrs["study"])
        by_label = dict(zip(study["setting"], study["descents"], strict=True))
        chosen = [by_label[label] for label in result.setting.values.flat]
        tables = [
            defaults | ({} if entry == "ridge" else entry) | {"is_solved": entry == "ridge"}
            for entry in chosen
        ]
        recipe = {
            name: (result.setting.dims, np.reshape([t[name] for t in tables], result.setting.shape))
            for name in recipe
        }
    return result.assign_coords({n: v for n, v in recipe.items() if n not in result.coords})


class _StepsPredictor(Predictor):
    """The theory of SGD, or that of ridge regression in the settings that are solved."""

    model: Theory

    def outputs(self, result: xr.Dataset, is_single: bool = False) -> xr.Dataset:
        terms = super().outputs(result, is_single)
        if not result.is_solved.any():
            return terms
        return _where_solved(result, self._solved().outputs(result, is_single), terms)

    def standard_errors(self, result: xr.Dataset) -> xr.Dataset:
        errors = super().standard_errors(result)
        if not result.is_solved.any():
            return errors
        return _where_solved(result, self._solved().standard_errors(result), errors)

    def _solved(self) -> Predictor:
        return Predictor(self.model.converged, self.spectrum)

    def _cautioned(self, setting: Setting) -> Setting:
        """The verdict has its own words for divergence."""
        return self.model.stopped(setting)


def _where_solved(result: xr.Dataset, solved: xr.Dataset, stepped: xr.Dataset) -> xr.Dataset:
    by_steps = ~result.is_solved.variable
    both = (name for name in solved if name in stepped)
    return stepped.assign({n: stepped[n].where(by_steps, solved[n].variable) for n in both})


class SgdJudge(RidgeJudge):
    lines = "lines are the theory of fresh batches"
    line_points = 60
    always_counts_signs = needs_spectrum = True

    def __init__(self, result: xr.Dataset) -> None:
        super().__init__(_with_recipe(result))

    @property
    def time(self) -> xr.DataArray:
        # Gaussian inputs and given spectra have one output.
        result = self.result
        step = 2 * result.member_width * result.rate / (1 - result.momentum)
        return (step * result.iterations / result.input_dim).where(~result.is_solved, np.inf)

    def _model_of(self, spectrum: Spectrum) -> Model:
        return spectrum.sgd_model

    def _by_model(self, model: Model, spectrum: Spectrum | None) -> Predictor:
        kind = _StepsPredictor if isinstance(model, Theory) and model.along else Predictor
        return kind(model, spectrum, overlap=self.overlap)

    def _suits_derived(self, model: Model) -> bool:
        return False

    def within_theory(self, tested: Predictor) -> tuple[xr.DataArray, list[str]]:
        """By the result's own spectrum if it has one, so that a theory cannot excuse itself."""
        if (spectrum := self.source.spectrum or tested.spectrum) is None:
            return super().within_theory(tested)
        result, expected = self.result, self.predictor(spectrum).outputs(self.result)
        is_near = ~result.is_solved & (result.rate >= NEAR_LIMIT * expected.largest_rate)
        is_noisy = expected.from_batches > QUIET_BATCHES * expected.variance
        is_quieter = ~result.is_solved & ~is_near & (result.batches == "shuffled") & is_noisy
        is_lost, is_foreseen = result.total.isnull(), result.rate >= expected.largest_rate
        notes = []
        if count := int(is_near.sum()):
            notes.append(
                f"{count} cells are skipped because their rate is over {NEAR_LIMIT:.0%} of the "
                f"largest stable one. The theory says that {int(is_foreseen.sum())} of them "
                f"diverge, and {int((is_lost & is_foreseen).sum())} of those did"
            )
        if count := int(is_quieter.sum()):
            notes.append(
                f"{count} cells are skipped because shuffled epochs are quieter there than the "
                'fresh batches of the theory; to judge them, simulate with batches="fresh"'
            )
        if (result.norm_penalty > 0).any():
            notes.append("the theory leaves out norm_penalty, so a large one makes it fail")
        return ~(is_near | is_quieter), notes

    def findings(self) -> Findings:
        findings = super().findings()
        if self.result.diverged.any() and findings.outcome != "fail":
            return findings._replace(outcome="diverged")
        return findings

    def _remarks(self) -> list[str]:
        count = int((self.result.diverged > 0).sum())
        return [f"SGD diverged in {count} cells."] * bool(count) + super()._remarks()

    def _signs(self) -> dict[str, xr.DataArray]:
        return super()._signs() | {"diverged": self.result.diverged > 0}

    def _notes(self, shown: xr.Dataset) -> list[str]:
        return super()._notes(shown) + ["crosses mark divergence"] * bool(shown.diverged.any())
