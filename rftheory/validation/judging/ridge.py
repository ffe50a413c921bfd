"""The judges of ridge regression: along its budgets, and at one point as D grows."""

import itertools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from rftheory import GAUSSIAN, Model, Risk, Spectrum
from rftheory.validation.features.members import Members, distinct_rows, is_single
from rftheory.validation.judging import gaps, panels
from rftheory.validation.judging.curves import Curves
from rftheory.validation.judging.features import FeatureJudge
from rftheory.validation.judging.judge import NOT_COVERED, Findings
from rftheory.validation.judging.predictions import Predictor
from rftheory.validation.judging.verdict import verdict_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_NO_MEAN_WITHIN, _DEVIATIONS = 2, 4
_MOST_CURVES, _MOST_SETTINGS, _LEGEND_CHARACTERS = 120, 10, 210
_SHOWN = ("total", "bias", "variance", "chi", "samp", "init", "noise", "train")
_SHOWN_PARTS = ("disagreement", "p", "px", "x_noise", "px_noise")


class RidgeJudge(FeatureJudge):
    lines = "lines are the theory"
    always_counts_signs = False

    @property
    def is_own_design(self) -> bool:
        return "own_design" in self.result.attrs

    def _has_source(self) -> bool:
        is_known = self.source.spectrum if self.needs_spectrum else self.result.weight_variance == 1
        return bool(is_known) and not self.is_own_design

    @property
    def needs_spectrum(self) -> bool:
        return self.source.needs_spectrum

    @property
    def time(self) -> Any:
        """Of the gradient flow that stops as early as this training does."""
        return self.result.coords.get("time", np.inf)

    def _check_covered(self) -> None:
        if self.is_own_design:
            raise ValueError(
                "this result is of your own design; pass rftheory.derive(design) as theory"
            )
        if not (self.needs_spectrum or self._has_source()):
            raise ValueError(NOT_COVERED)

    def _by_function(self, function: Callable[..., Risk[Any]] | None) -> Predictor:
        self._check_covered()
        if self.needs_spectrum:
            return super()._by_function(function)
        return Predictor(GAUSSIAN, function=function)

    def _model_of(self, spectrum: Spectrum) -> Model:
        self._check_covered()
        return spectrum.model

    def _suits_derived(self, model: Model) -> bool:
        return "time" in model.parameters or bool(np.isinf(self.time).all())

    def members(self) -> Members:
        """Their ridge includes the one that stopping early amounts to. A row counts once."""
        width, rows, ridge = Members.of(result := self.result)
        rows = distinct_rows(rows, result.samples, result.coords.get("bootstrap", 0))
        with np.errstate(divide="ignore"):
            return Members(width, rows, ridge + 1 / self.time)

    def allowance(self, terms: Sequence[str]) -> tuple[xr.Dataset, str]:
        allowed, words = self.source.allowance(self.measured, self.members(), self.single.members())
        # V_X is ξ_Samp by another name.
        return allowed.assign(x=allowed.samp), words

    def has_mean(self) -> xr.DataArray:
        """A ridgeless fit to a nearly square matrix has errors too heavy-tailed for an average."""
        members = self.members()
        # The number of different rows in a bootstrap scatters about its mean.
        drawn = Members.of(self.result).samples / (samples := self.result.samples)
        scatter = np.sqrt(samples * np.exp(-drawn) * (1 - (1 + drawn) * np.exp(-drawn)))
        blur = _DEVIATIONS * scatter * self.result.coords.get("bootstrap", 0)
        is_far = abs(self.source.rank(members) - members.samples) > _NO_MEAN_WITHIN + blur
        return (members.ridge > 0) | is_far

    def findings(self) -> Findings:
        tables: dict[str, pd.DataFrame] = {}
        outcome, parts = "not judged", []
        if self.has_theory:
            verdict = verdict_of(self)
            tables["terms"] = verdict.table.reset_index(names="term")
            outcome, parts = verdict.outcome, [repr(verdict)]
        if self.always_counts_signs or not self.has_theory:
            tables["advantage"] = self._signs_of_advantage()
            parts.append(
                "Widths at which χ_K differs from zero by two standard errors:\n"
                + tables["advantage"].to_string(index=False)
            )
        return Findings("\n".join(["\n\n".join(parts), *self._remarks()]), outcome, tables)

    def _remarks(self) -> list[str]:
        if self._has_source():
            return self.refusals
        if self.is_own_design:
            return ["To judge it, call validation.compare(result, rftheory.derive(design))."]
        if self.needs_spectrum and not self.source.is_shifted:
            return [
                "The result holds no spectrum to judge it by; running its study again adds one."
            ]
        return ["The theory does not cover this study."]

    def _signs(self) -> dict[str, xr.DataArray]:
        chi, margin = self.result.chi, 2 * self.result.chi_se
        return {
            "advantage": chi > margin,
            "disadvantage": chi < -margin,
            "undecided": abs(chi) <= margin,
        }

    def _signs_of_advantage(self) -> pd.DataFrame:
        signs = xr.Dataset(self._signs())
        signs["is_split"] = ~is_single(self.result).broadcast_like(self.result.chi)
        counts = signs.sum("width").reset_coords(drop=True)
        counts = counts if counts.sizes else counts.expand_dims(design=["own"])
        table = counts.to_dataframe().reset_index()
        is_telling = (table.pop("is_split") > 0) | (table.get("diverged", 0) > 0)
        return table[is_telling] if is_telling.any() else table

    def _notes(self, shown: xr.Dataset) -> list[str]:
        return ["bars are two standard errors", *[self.lines] * self.has_theory]

    def _titled(self, figure: "Figure", shown: xr.Dataset) -> "Figure":
        notes = self._notes(shown) + [
            f"{count} of {self.result.sizes[name]} values of {name} shown"
            for name, count in shown.sizes.items()
            if count < self.result.sizes[name]
        ]
        return panels.titled(figure, f"{self.heading()}\n{'; '.join(notes)}", fontsize="medium")

    def figure(self) -> "Figure":
        """A panel for each term. A long axis other than K is shown at its ends and middle."""
        shown = self.result
        for most, name in itertools.product((3, 2, 1), reversed(shown.total.dims[1:])):
            count = shown.total.isel(width=0).size
            is_crowded = count // shown.sizes.get("k", 1) > _MOST_SETTINGS or count > _MOST_CURVES
            if name != "k" and is_crowded and shown.sizes[name] > most:
                kept = np.linspace(shown.sizes[name] - 1, 0, most)[::-1].astype(int)
                shown = shown.isel({name: kept})
        names = [name for name in (*_SHOWN, *_SHOWN_PARTS) if name in shown]
        names = [name for name in names if shown.noise_std or not name.endswith("noise")]
        names = [name for name in names if name != "chi" or not is_single(shown).all()]
        rows, curves = np.array_split(names, -(-len(names) // 4)), Curves(type(self)(shown))
        figure = panels.figure(16, 3.75 * len(rows))
        # A row of fewer panels fills the same width.
        layout: Any = [np.repeat(row, 12 // len(row)).tolist() for row in rows]
        for name, ax in figure.subplot_mosaic(layout).items():
            curves.draw(ax, str(name), legend=False)
        if curves.axes:
            keys = curves.keys()
            longest = max(len(str(key.get_label())) for key in keys)
            columns = max(min(_LEGEND_CHARACTERS // (longest + 10), 7), 1)
            figure.legend(handles=keys, loc="outside lower center", ncols=columns, handlelength=3)
        return self._titled(figure, shown)


class FiniteSizeJudge(RidgeJudge):
    lines = "lines are fits"

    def findings(self) -> Findings:
        (text, outcome, tables), fits = super().findings(), gaps.fits(self)
        text += "\n\nFits of gap = amplitude · D^(−exponent):\n"
        text += fits.to_string(float_format="{:.3g}".format, na_rep="")
        return Findings(text, outcome, tables | {"gaps": fits.reset_index(names="term")})

    def figure(self) -> "Figure":
        figure = panels.figure(7, 5)
        gaps.draw(self, figure.subplots())
        return self._titled(figure, self.result)
