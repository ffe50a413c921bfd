"""The judge of classifiers."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import xarray as xr

from rftheory import GAUSSIAN_CLASSIFIER, Model, Risk, Spectrum
from rftheory.models import combinations
from rftheory.validation.features.members import Members, single_of
from rftheory.validation.judging import panels
from rftheory.validation.judging.curves import line_of
from rftheory.validation.judging.features import FeatureJudge
from rftheory.validation.judging.judge import Findings, NoTheoryError
from rftheory.validation.judging.predictions import Predictor
from rftheory.validation.judging.verdict import verdict_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SHOWN, _MOST_ROWS = ("error", "chi", "vote_error", "log_loss", "train_error"), 4


class ClassifierJudge(FeatureJudge):
    line_points = 60

    def _model_of(self, spectrum: Spectrum) -> Model:
        return spectrum.classifier_model

    def _by_function(self, function: Callable[..., Risk[Any]] | None) -> Predictor:
        if function is not None:
            raise ValueError("judge classifiers by a Model or a Spectrum, or leave theory out")
        if self.source.is_shifted:
            raise NoTheoryError(combinations.refusal({"loss", "shifted"}))
        return self.predictor(self.source.spectrum or GAUSSIAN_CLASSIFIER)

    def allowance(self, terms: Sequence[str]) -> tuple[xr.Dataset, str]:
        """Error rates are allowed one mode's worth. Separability is blurred over √N rows."""
        (width, samples, _), measured = Members.of(self.result), self.measured
        modes = samples if self.source.spectrum else self.result.input_dim
        rate = xr.zeros_like(measured.error) + (1 / modes + 0.1 / width).variable
        blur = samples.variable**-0.5
        return xr.Dataset({
            **dict.fromkeys(("error", "vote_error", "chi"), rate),
            "train_error": rate + blur / 4,
            "log_loss": rate + measured.log_loss * (2 * blur),
        }), "the finite-size allowance"  # fmt: skip

    def findings(self) -> Findings:
        if not self.has_theory:
            shown = self.result[["error", "error_se", "chi", "chi_se"]].reset_coords(drop=True)
            table = shown.to_dataframe().reset_index()
            text = "\n".join([table.to_string(index=False), *self.refusals])
            return Findings(text, "not judged", {"errors": table})
        verdict = verdict_of(self)
        gaps = abs(verdict.cells.gap.sel(term="error"))
        text = (
            f"{verdict!r}\nThe test error is off by {gaps.median():.4f} at the median, and by "
            f"{gaps.max():.4f} at worst."
        )
        return Findings(text, verdict.outcome, {"terms": verdict.table.reset_index(names="term")})

    def figure(self) -> "Figure":
        """A row for each ridge, or for a few of them."""
        from rftheory.plotting import style

        predictor, rows = self.predictor() if self.has_theory else None, self.result.sortby("width")
        rows = rows.isel(ridge=slice(None, None, -(-rows.sizes["ridge"] // _MOST_ROWS)))
        figure = panels.figure(18, 0.7 + 3.3 * rows.sizes["ridge"])
        grid = figure.subplots(rows.sizes["ridge"], len(_SHOWN), squeeze=False)
        for row, axes in enumerate(grid):
            for number, k in enumerate(rows.k.values):
                curve, look = rows.isel(ridge=row, k=number), panels.series(number)
                line = line_of(predictor, curve, self.line_points) if predictor else None
                for name, ax in zip(_SHOWN, axes, strict=True):
                    if line is not None:
                        ax.plot(line.budget, line[name], color=look["color"], linewidth=1.2)
                    ax.errorbar(
                        curve.width / curve.samples, curve[name], 2 * curve[f"{name}_se"],
                        linestyle="", markersize=4, label=f"$K = {k}$", **look,
                    )  # fmt: skip
            widest, budgets = curve.isel(width=-1), curve.width / curve.samples
            single = predictor.outputs(single_of(widest), is_single=True) if predictor else None
            threshold = 0.0 if single is None else float(budgets[-1] / single.separability)
            for name, ax in zip(_SHOWN, axes, strict=True):
                if budgets[0] < threshold < budgets[-1]:
                    label = "one model separates the rows"
                    ax.axvline(threshold, color="black", linestyle="--", linewidth=0.8, label=label)
                style.set_log_scale(ax, "x")
                ax.set(xlabel="$P/N$", ylabel=style.label_of(self.result[name]))
                ax.set_title(style.assignment_of(curve.ridge))
        figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=8)
        notes = "lines are the theory, and " * self.has_theory + "bars are two standard errors"
        return panels.titled(figure, f"{self.heading()}; {notes}")
