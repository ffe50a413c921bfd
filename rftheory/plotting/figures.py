"""Figures 1–4 of "Ensembling With a Fixed Parameter Budget", redrawn from the formulas.

All use ReLU and F = τ = 1, as the paper does.
"""

from collections.abc import Callable

import numpy as np
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from rftheory.analysis.phases import DEFAULT_TOLERANCE
from rftheory.api.gaussian import optimal_k, phase, phase_map
from rftheory.plotting.maps import plot_curve, plot_decomposition, plot_phase_map
from rftheory.plotting.style import lettered, set_log_scale

BUDGETS = np.logspace(-2, 2, 601)
MEMBERS = np.arange(1, 51)
SMALL_RIDGE = 1e-4


def _figure(width: float, height: float) -> Figure:
    """With room between the panels, so that no colour bar looks like its neighbour's axis."""
    return Figure(figsize=(width, height), layout=ConstrainedLayoutEngine(wspace=0.07))


def figure_1() -> Figure:
    """Where the advantage exists: χ₂ against the budget, and the samples or the ridge."""
    figure = _figure(11, 4.2)
    left, right = figure.subplots(1, 2)
    lettered([left, right])
    plot_phase_map(phase_map(BUDGETS, np.logspace(-1, 2, 301), 1e-2), left)
    plot_phase_map(phase_map(BUDGETS, 10, np.logspace(-4, 1, 301)), right)
    return figure


def figure_2() -> Figure:
    """χ_K and Δχ_K up to K = 50, with the best K dashed."""
    figure = _figure(11, 4.2)
    left, right = figure.subplots(1, 2)
    lettered([left, right])
    grid = phase_map(BUDGETS, 10, SMALL_RIDGE, MEMBERS)
    plot_phase_map(grid, left)
    plot_phase_map(grid, right, quantity="increment")
    best = optimal_k(BUDGETS, 10, SMALL_RIDGE, max_k=int(MEMBERS[-1])).k
    # Where the best K jumps to another minimum, a line between the two would mislead.
    line = np.where(abs(np.diff(best, prepend=best[0])) > 5, np.nan, best)
    right.plot(BUDGETS, line, "--", color="#1B7837", linewidth=2, label=r"best $K \leq 50$")
    right.legend(loc="upper left")
    return figure


def figure_3() -> Figure:
    """Tuning the ridge (top) against splitting (bottom), at three budgets."""
    figure = Figure(figsize=(12, 6.4), layout="constrained")
    columns = figure.subplots(2, 3, sharey="col").T
    lettered(columns.T.flat)
    for budget, (top, bottom) in zip((1, 10, 100), columns, strict=True):
        by_ridge = phase_map(budget, 10, np.logspace(-4, 0, 401), k=1)
        by_members = phase_map(budget, 10, SMALL_RIDGE, MEMBERS)
        plot_curve(by_ridge, top, quantity="total", mark_minimum=True)
        plot_curve(by_members, bottom, quantity="total", mark_minimum=True)
        set_log_scale(top, "y")
    return figure


def figure_4() -> Figure:
    """The three phases: χ₂ (left), and the terms behind it (right)."""
    figure = Figure(figsize=(11.5, 9.5), layout="constrained")
    rows = figure.subplots(3, 2)
    lettered(rows.flat)
    for n_over_d, (left, right) in zip((0.1, 10**0.5, 10), rows, strict=True):
        curve = phase_map(BUDGETS, n_over_d, 1e-2)
        plot_curve(curve, left)
        plot_decomposition(curve, right)
        label = f"Phase {phase(n_over_d, 1e-2)}\ntolerance {DEFAULT_TOLERANCE:g}"
        left.text(0.97, 0.95, label, transform=left.transAxes, ha="right", va="top")
    # Phase I's peaks are a hundred times its other values.
    for ax in rows[0]:
        ax.set_yscale("asinh", linear_width=0.1)
        ax.set_yticks([-10, -1, -0.1, 0, 0.1, 1, 10])
        ax.set_yticks([], minor=True)
        ax.yaxis.set_major_formatter("{x:g}")
        ax.autoscale(axis="y")
    rows[0, 1].set_ylim(bottom=0)
    return figure


def figure_time() -> Figure:
    """Not in the paper: χ₂ against the budget and the time of gradient flow, with no ridge."""
    figure = Figure(figsize=(6.4, 4.6), layout="constrained")
    grid = phase_map(BUDGETS[::2], 10, 0, time=np.logspace(-1, 5, 201), fields=["chi"])
    plot_phase_map(grid, figure.subplots())
    return figure


def figure_depth() -> Figure:
    """Not in the paper: χ_K with each side at its best ridge, for one random layer and for two."""
    figure = _figure(11, 4.2)
    members = np.unique(np.geomspace(2, 3000, 60).round())
    for depth, ax in enumerate(figure.subplots(1, 2), 1):
        grid = phase_map(BUDGETS[::6], 10, "optimal", members, depth=depth, fields=["chi"])
        plot_phase_map(grid, ax, limit=0.3)
        ax.set_title(f"{('one layer', 'two layers')[depth - 1]}, $N/D = 10$, tuned ridges")
        if (has_gain := grid.chi.max("k") > 0).any():
            best = grid.chi.idxmax("k").where(has_gain)
            ax.plot(grid.p_over_n, best, "--", color="black", linewidth=1.5, label="best $K$")
            ax.legend(loc="upper left")
    return figure


FIGURES: dict[str, Callable[[], Figure]] = {
    "1": figure_1, "2": figure_2, "3": figure_3, "4": figure_4, "time": figure_time,
    "depth": figure_depth,
}  # fmt: skip
