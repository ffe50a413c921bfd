"""The report on a study of classifiers."""

from typing import TYPE_CHECKING

import xarray as xr

from rftheory.validation.judging.predictions import Predictor
from rftheory.validation.judging.reports import Report, describe
from rftheory.validation.judging.sizes import between_widths
from rftheory.validation.judging.verdict import compare

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SHOWN, _MOST_ROWS, _POINTS = ("error", "chi", "vote_error", "log_loss", "train_error"), 4, 60


def report(result: xr.Dataset) -> Report:
    verdict = compare(result)
    gaps = abs(verdict.cells.gap.sel(term="error"))
    text = (
        f"{verdict!r}\nThe test error is off by {gaps.median():.4f} at the median, and by "
        f"{gaps.max():.4f} at worst."
    )
    tables = {"terms": verdict.table.reset_index(names="term")}
    return Report(describe(result), text, verdict.outcome, tables, lambda: _figure(result))


def _figure(result: xr.Dataset) -> "Figure":
    """A row for each ridge, or for a few of them."""
    from matplotlib.figure import Figure

    from rftheory.plotting import style

    predictor, rows = Predictor.of(result), result.sortby("width")
    rows = rows.isel(ridge=slice(None, None, -(-result.sizes["ridge"] // _MOST_ROWS)))
    figure = Figure(figsize=(18, 0.7 + 3.3 * rows.sizes["ridge"]), layout="constrained")
    panels = figure.subplots(rows.sizes["ridge"], len(_SHOWN), squeeze=False)
    for row, axes in enumerate(panels):
        for number, k in enumerate(rows.k.values):
            measured = rows.isel(ridge=row, k=number)
            look, fine = style.series_style(number), between_widths(measured, _POINTS)
            theory, budgets = predictor.expected(fine), fine.width / result.samples
            for name, ax in zip(_SHOWN, axes, strict=True):
                ax.plot(budgets, theory[name], color=look["color"], linewidth=1.2)
                ax.errorbar(
                    measured.width / result.samples, measured[name], 2 * measured[f"{name}_se"],
                    linestyle="", markersize=4, label=f"$K = {k}$", **look,
                )  # fmt: skip
        threshold = float((budgets / theory.separability)[-1]) / k
        for name, ax in zip(_SHOWN, axes, strict=True):
            if budgets[0] < threshold < budgets[-1]:
                label = "one model separates the rows"
                ax.axvline(threshold, color="black", linestyle="--", linewidth=0.8, label=label)
            ax.set(xscale="log", xlabel="$P/N$", ylabel=style.label_of(result[name]))
            ax.set_title(style.assignment_of(measured.ridge))
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=8)
    notes = "lines are the theory, and bars are two standard errors"
    figure.suptitle(style.as_text(f"{describe(result)}; {notes}"))
    return figure
