"""Plots of simulations. Each takes Matplotlib axes, or makes them, and returns them."""

import itertools
from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

from rftheory.core.errors import unknown_name
from rftheory.validation.judging.gaps import fit_gaps
from rftheory.validation.judging.predictions import Predictor, Theory, has_theory
from rftheory.validation.judging.recipes import is_by_steps, with_recipe
from rftheory.validation.judging.reports import describe
from rftheory.validation.judging.sizes import between_widths, is_single
from rftheory.validation.judging.verdict import compare

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_CURVES = 12
_MARKERS = "o^sDv*"
_Curve = tuple[xr.Dataset, xr.Dataset | None]
"""A result along its widths, and the theory between them."""


def plot_simulation(
    result: xr.Dataset,
    ax: "Axes | None" = None,
    *,
    quantity: str = "total",
    legend: bool = True,
    theory: "Theory | None" = None,
) -> "Axes":
    """Estimates against P/N with bars of two standard errors, and the theory where there is one.

    Each K, and each value on any further axis, is a curve. A cross near the top marks a cell
    in which SGD diverged. `theory` is as in `compare`.
    """
    quantities = [str(name) for name in result.data_vars if f"{name}_se" in result]
    if quantity not in quantities:
        raise ValueError(unknown_name("quantity", quantity, quantities))
    if "width" not in result.dims:
        raise ValueError(
            "result must come from simulate_ridge or simulate_sgd, with its width axis"
        )
    return _draw(result, _curves(result, theory), ax, quantity, legend)


def _curves(result: xr.Dataset, theory: "Theory | None") -> list[_Curve]:
    result = with_recipe(result)
    others = [str(name) for name in result.total.dims if name != "width"]
    indices = list(itertools.product(*(range(result.sizes[name]) for name in others)))
    if len(indices) > _MOST_CURVES:
        raise ValueError(f"result has {len(indices)} curves; pick up to {_MOST_CURVES} with .sel()")

    found: list[_Curve] = []
    for index in indices:
        curve, line = result.isel(dict(zip(others, index, strict=True))).sortby("width"), None
        if theory is not None or has_theory(result):
            fine = between_widths(curve, 60 if is_by_steps(result) else 400)
            predictor = Predictor.of(curve) if theory is None else Predictor.of(curve, theory)
            line = predictor.expected(fine).assign_coords(
                budget=(fine.width / fine.samples).variable
            )
        found.append((curve, line))
    return found


def _draw(
    result: xr.Dataset, curves: list[_Curve], ax: "Axes | None", quantity: str, legend: bool
) -> "Axes":
    from rftheory.plotting import style

    ax, others = style.axes_or_new(ax), [str(name) for name in result.total.dims if name != "width"]
    colours = [*(f"C{number}" for number in range(10)), "black", "navy"]
    for number, (curve, line) in enumerate(curves):
        # χ₁ is zero, but keeps its colour, so that colours mean the same in every panel.
        if quantity == "chi" and is_single(curve).all() and not is_single(result).all():
            continue
        label = ", ".join(style.assignment(name, curve[name].item()) for name in others)
        budgets, colour = (curve.width / curve.samples).values, colours[number]
        ax.errorbar(
            budgets, curve[quantity], 2 * curve[f"{quantity}_se"], color=colour, label=label,
            marker=_MARKERS[number % len(_MARKERS)], markersize=3, elinewidth=0.8, linewidth=0.8,
            linestyle=":" if line is None else "none",
        )  # fmt: skip
        if line is not None and quantity in line:
            ax.plot(line.budget, style.with_gaps(line[quantity]), color=colour, linewidth=1)
        if "diverged" in curve and curve.diverged.any():
            lost = budgets[curve.diverged.values > 0]
            ax.plot(
                lost,
                np.full(len(lost), 0.98 - 0.025 * number),
                "x",
                color=colour,
                transform=ax.get_xaxis_transform(),
            )
    if quantity == "chi":
        ax.axhline(0, color="grey", linewidth=0.6)
    style.crop_spikes(ax, result[quantity].values)
    ax.set(xscale="log", xlabel=style.LABELS["p_over_n"], ylabel=style.label_of(result[quantity]))
    ax.xaxis.set_minor_formatter("")
    if legend and others:
        ax.legend(fontsize="small", ncols=1 + len(curves) // 6)
    return ax


def plot_gaps(result: xr.Dataset, ax: "Axes | None" = None) -> "Axes":
    """|simulation − theory| against D for a `finite_size` result, with the fitted power laws."""
    from rftheory.plotting import style

    fits, cells, dimensions = fit_gaps(result), compare(result).cells, result.input_dim.values
    ax = style.axes_or_new(ax)
    for term, colour in (style.TERM_COLOURS | {"total": "black"}).items():
        fit, gaps = fits.loc[term], cells.sel(term=term)
        name = style.LABELS.get(term, term)
        if fit.resolved:
            ax.errorbar(dimensions, abs(gaps.gap), 2 * gaps.se, fmt="o", color=colour, markersize=4)
            label = f"{name}: exponent {fit.exponent:.2f} ({fit.low:.2f} to {fit.high:.2f})"
            ax.plot(
                dimensions,
                abs(fit.amplitude) * dimensions**-fit.exponent,
                color=colour,
                label=label,
            )
        else:
            ax.plot(
                dimensions,
                abs(gaps.gap) + 2 * gaps.se,
                "v",
                color=colour,
                label=f"{name}: unresolved, upper bound",
            )
    ax.set(xscale="log", yscale="log", xlabel="$D$", ylabel="|simulation − theory|")
    ax.set_xticks(dimensions, labels=map(str, dimensions))
    ax.set_xticks([], minor=True)
    ax.legend(fontsize="small")
    return ax


def report_figure(result: xr.Dataset) -> "Figure":
    """Every panel for a result. An axis with many values is shown at its ends and middle."""
    from matplotlib.figure import Figure

    from rftheory.plotting import style

    sizes, notes = dict(result.sizes), ["bars are two standard errors"]
    if "input_dim" in result.dims:
        figure = Figure(figsize=(7, 5), layout="constrained")
        plot_gaps(result, figure.subplots())
    else:
        for most, name in itertools.product((3, 2, 1), reversed(result.total.dims[1:])):
            if result.total.isel(width=0).size > _MOST_CURVES and result.sizes[name] > most:
                result = result.isel(
                    {name: np.linspace(result.sizes[name] - 1, 0, most)[::-1].astype(int)}
                )
        quantities = ["total", "bias", "variance", "chi", "samp", "init", "noise", "train"]
        quantities += ["p", "px", "x_noise", "px_noise"] if "px" in result else []
        rows, curves = len(quantities) // 4, _curves(result, None)
        figure = Figure(figsize=(16, 3.75 * rows), layout="constrained")
        for ax, quantity in zip(figure.subplots(rows, 4).flat, quantities, strict=True):
            if quantity.endswith("noise") and not result.noise_std:
                ax.text(0.5, 0.5, "no label noise was added", ha="center", transform=ax.transAxes)
                ax.set_axis_off()
            else:
                _draw(result, curves, ax, quantity, legend=False)
        handles, labels = figure.axes[0].get_legend_handles_labels()
        figure.legend(handles, labels, loc="outside lower center", ncols=4)
    if has_theory(result):
        notes.append("lines are fits" if "input_dim" in result.dims else "lines are the theory")
        notes[-1] += " of fresh batches" if is_by_steps(result) else ""
    if "diverged" in result and result.diverged.any():
        notes.append("crosses mark divergence")
    notes += [
        f"{n} of {sizes[name]} values of {name} shown"
        for name, n in result.sizes.items()
        if n < sizes[name]
    ]
    figure.suptitle(style.as_text(f"{describe(result)}\n{'; '.join(notes)}"), fontsize="medium")
    return figure
