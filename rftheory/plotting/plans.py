"""Plots of a plan for a budget."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rftheory.analysis import phase_map
from rftheory.core.errors import PredictionWarning
from rftheory.planning.plan import Plan
from rftheory.plotting import style
from rftheory.plotting.maps import plot_curve


def plot_plan(plan: Plan, ax: Axes | None = None) -> Axes:
    """A plan's error against K as given, and with each K tuned."""
    if not isinstance(plan, Plan):
        raise ValueError("plan must come from rftheory.plan or Spectrum.plan")
    if np.isinf(plan.table.total).all():
        raise ValueError(
            "training diverges for every K, so there is nothing to draw; lower the rate"
        )
    table = plan.table.replace(np.inf, np.nan)
    ax = style.axes_or_new(ax)
    curves = (
        (
            "total",
            plan.best_k,
            style.GAIN_COLOUR,
            f"at {style.assignment(plan.tuned, plan.given)}; best",
        ),
        (
            "tuned_total",
            plan.parallel_k,
            style.COST_COLOUR,
            f"at the best {style.LABELS[plan.tuned]}; within {100 * plan.tolerance:g}% up to",
        ),
    )
    for name, k, colour, label in curves:
        values, margin = table[name], 2 * table[f"{name}_se"]
        ax.plot(values, color=colour, label=f"{label} {style.assignment('k', k)}")
        ax.plot(k, values[k], "o", color=colour)
        ax.fill_between(
            table.index, values - margin, values + margin, color=colour, alpha=0.2, linewidth=0
        )
    ax.axhline(
        table.tuned_total[1], color="grey", linewidth=0.8, linestyle="--", label="one tuned model"
    )
    style.count_axis(ax, style.LABELS["k"])
    ax.set_xticks([k for k in ax.get_xticks() if k % 1 == 0 and 1 <= k <= table.index[-1]])
    is_wide = table.total.max() > 10 * table.tuned_total.min() > 0
    ax.set(
        yscale="log" if is_wide else "linear",
        ylabel="measured test error" if plan.measured_on else "test error",
    )
    ax.set_title(
        f"{style.assignment('width', plan.budget)}, {style.assignment('samples', plan.samples)}",
        fontsize="medium",
    )
    ax.legend(fontsize="small")
    return ax


def prediction_figure(name: str, plan: Plan, checked: pd.DataFrame | None) -> Figure:
    """The panels of `rftheory predict`. `checked` is what `check_plan` measured."""
    spectrum: Any = plan.spectrum
    if plan.measured_on:
        figure = Figure(figsize=(7, 4.6), layout="constrained")
        plot_plan(plan, figure.subplots())
        title = f"{name}: measured on {plan.measured_on}\nbands are two standard errors"
        figure.suptitle("\n".join(map(style.as_text, title.splitlines())))
        return figure
    figure = Figure(figsize=(14, 4.4), layout="constrained")
    by_k, by_budget, advantage = figure.subplots(1, 3)
    plot_plan(plan, by_k)
    if checked is not None:
        by_k.errorbar(
            checked.k, checked.measured, 2 * checked.measured_se,
            fmt="s", color="black", markersize=4, elinewidth=0.8,
            label=f"cross-validated at {style.assignment('samples', checked.samples[0])}",
        )  # fmt: skip
        by_k.legend(fontsize="small")

    k, rows = max(plan.best_k, 2), spectrum.rows or 0
    widest = 10 * max(plan.budget, k) if plan.samples <= rows else rows
    widths = np.geomspace(
        min(max(k, plan.budget / 100), widest / 2), widest, 80 if plan.training else 300
    )
    with warnings.catch_warnings(action="ignore", category=PredictionWarning):
        grid = phase_map(
            spectrum.sgd_model if plan.tuned == "iterations" else spectrum.model,
            width=widths, samples=plan.samples, ridge=plan.ridge, k=[1, k], fields=None,
            **plan.training,
        )  # fmt: skip
    for members, colour in ((1, "black"), (k, style.GAIN_COLOUR)):
        total, error = (style.with_gaps(grid[n].sel(k=members)) for n in ("total", "total_se"))
        by_budget.plot(widths, total, color=colour, label=style.assignment("k", members))
        by_budget.fill_between(
            widths, total - 2 * error, total + 2 * error, color=colour, alpha=0.2, linewidth=0
        )
    style.set_axis(by_budget, "x", grid.width)
    style.crop_spikes(by_budget, grid.total.values)
    style.set_title(by_budget, grid)
    by_budget.set_ylabel("test error")
    plot_curve(grid.sel(k=k), advantage)
    for ax in (by_budget, advantage):
        ax.axvline(plan.budget, color="grey", linestyle=":", label="your budget")
        if 2 * min(plan.samples, widest) > rows and (plan.is_plain or plan.samples > rows):
            ax.axvspan(
                max(rows / 2, widths[0]),
                widest,
                color="grey",
                alpha=0.12,
                linewidth=0,
                label="less accurate",
            )
    by_budget.legend(fontsize="small")
    figure.suptitle(style.as_text(f"{name}: predicted; bands and bars are two standard errors"))
    return figure
