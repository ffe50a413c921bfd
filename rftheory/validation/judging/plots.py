"""Plots of simulations. Each takes Matplotlib axes, or makes them, and returns them."""

import itertools
import math
from typing import TYPE_CHECKING, Any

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

_MOST_CURVES, _MOST_SETTINGS = 120, 10
_MARKERS, _DASHES = "o^sDv*P<>X", ("-", "--", "-.", (0, (1, 1)))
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

    Colours tell the settings apart, and markers and dashes tell K. A cross near the top marks
    a cell in which SGD diverged. `theory` is as in `compare`.
    """
    quantities = [str(name) for name in result.data_vars if f"{name}_se" in result]
    if quantity not in quantities:
        raise ValueError(unknown_name("quantity", quantity, quantities))
    if "width" not in result.dims:
        raise ValueError(
            "result must come from simulate_ridge or simulate_sgd, with its width axis"
        )
    if (settings := result.total.isel(width=0).size // result.sizes.get("k", 1)) > 12:
        raise ValueError(f"result has {settings} curves for each K; pick up to 12 with .sel()")
    return _draw(result, _curves(result, theory), ax, quantity, legend)


def _curve_axes(result: xr.Dataset) -> list[str]:
    if "total" not in result:
        raise ValueError(
            "this plot is for regression; draw this result with report(result).figure()"
        )
    return [str(name) for name in result.total.dims if name != "width"]


def _curves(result: xr.Dataset, theory: "Theory | None") -> list[_Curve]:
    result = with_recipe(result)
    others = _curve_axes(result)
    indices = list(itertools.product(*(range(result.sizes[name]) for name in others)))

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


def _settings(result: xr.Dataset) -> list[str]:
    """The axes whose values are told apart by colour. That is K only if there is no other."""
    others = _curve_axes(result)
    return [name for name in others if name != "k"] or others


def _looks(result: xr.Dataset) -> list[tuple[Any, str, Any]]:
    """Each curve's colour, marker and dashes. The last two tell K."""
    from matplotlib import colormaps

    others, settings = _curve_axes(result), _settings(result)
    shape, found = [result.sizes[name] for name in settings], []
    for index in np.ndindex(*(result.sizes[name] for name in others)):
        at = dict(zip(others, index, strict=True))
        number, k = (
            int(np.ravel_multi_index([at[n] for n in settings], shape)) if shape else 0,
            at.get("k", 0),
        )
        colour = (
            f"C{number}"
            if math.prod(shape) <= 10
            else colormaps["viridis"](number / math.prod(shape))
        )
        dashes = "-" if settings == ["k"] else _DASHES[k % len(_DASHES)]
        found.append((colour, _MARKERS[k % len(_MARKERS)], dashes))
    return found


def _keys(result: xr.Dataset) -> list[Any]:
    """A legend with an entry for each setting, and one for each K."""
    from matplotlib.lines import Line2D

    from rftheory.plotting import style

    others, settings = _curve_axes(result), _settings(result)
    by_setting, by_k = {}, {}
    cells = itertools.product(*(result[name].values.tolist() for name in others))
    for values, (colour, marker, dashes) in zip(cells, _looks(result), strict=True):
        words = {name: style.assignment(name, v) for name, v in zip(others, values, strict=True)}
        is_by_k = "k" in words and "k" not in settings
        label = ", ".join(words[name] for name in settings)
        by_setting[label] = Line2D(
            [], [], color=colour, marker="" if is_by_k else marker, markersize=4
        )
        if is_by_k:
            by_k[words["k"]] = Line2D(
                [], [], color="black", marker=marker, markersize=4, linestyle=dashes
            )
    for label, line in (*by_setting.items(), *by_k.items()):
        # A leading space keeps Matplotlib from hiding a label that starts with "_".
        line.set_label(f" {label}")
    return [*by_setting.values(), *by_k.values()]


def _draw(
    result: xr.Dataset, curves: list[_Curve], ax: "Axes | None", quantity: str, legend: bool
) -> "Axes":
    from rftheory.plotting import style

    ax, others = style.axes_or_new(ax), _curve_axes(result)
    looks = _looks(result)
    for number, (curve, line) in enumerate(curves):
        # χ₁ is zero, but keeps its colour, so that colours mean the same in every panel.
        if quantity == "chi" and is_single(curve).all() and not is_single(result).all():
            continue
        label = ", ".join(style.assignment(name, curve[name].item()) for name in others)
        budgets, (colour, marker, dashes) = (curve.width / curve.samples).values, looks[number]
        ax.errorbar(
            budgets, curve[quantity], 2 * curve[f"{quantity}_se"], color=colour, label=label,
            marker=marker, markersize=3, elinewidth=0.8, linewidth=0.8,
            linestyle=":" if line is None else "none",
        )  # fmt: skip
        if line is not None and quantity in line:
            ax.plot(
                line.budget,
                style.with_gaps(line[quantity]),
                color=colour,
                linewidth=1,
                linestyle=dashes,
            )
        if "diverged" in curve and curve.diverged.any():
            lost = budgets[curve.diverged.values > 0]
            ax.plot(
                lost,
                np.full(len(lost), 0.98 - 0.025 * (number % 12)),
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
        keys = _keys(result)
        ax.legend(handles=keys, fontsize="small", ncols=1 + len(keys) // 6)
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
    """Every panel for a result. A long axis other than K is shown at its ends and middle."""
    from matplotlib.figure import Figure

    from rftheory.plotting import style

    sizes, notes = dict(result.sizes), ["bars are two standard errors"]
    if "input_dim" in result.dims:
        figure = Figure(figsize=(7, 5), layout="constrained")
        plot_gaps(result, figure.subplots())
    else:
        for most, name in itertools.product((3, 2, 1), reversed(result.total.dims[1:])):
            curves = result.total.isel(width=0).size
            is_crowded = (
                curves // result.sizes.get("k", 1) > _MOST_SETTINGS or curves > _MOST_CURVES
            )
            if name != "k" and is_crowded and result.sizes[name] > most:
                result = result.isel(
                    {name: np.linspace(result.sizes[name] - 1, 0, most)[::-1].astype(int)}
                )
        quantities = ["total", "bias", "variance", "chi", "samp", "init", "noise", "train"]
        quantities += ["p", "px", "x_noise", "px_noise"] if "px" in result else []
        quantities = [name for name in quantities if result.noise_std or not name.endswith("noise")]
        quantities = [name for name in quantities if name != "chi" or not is_single(result).all()]
        rows, curves = np.array_split(quantities, -(-len(quantities) // 4)), _curves(result, None)
        figure = Figure(figsize=(16, 3.75 * len(rows)), layout="constrained")
        # A row of fewer panels fills the same width.
        layout: Any = [np.repeat(row, 12 // len(row)).tolist() for row in rows]
        for quantity, ax in figure.subplot_mosaic(layout).items():
            _draw(result, curves, ax, str(quantity), legend=False)
        if result.total.ndim > 1:
            figure.legend(
                handles=_keys(result), loc="outside lower center", ncols=7, handlelength=3
            )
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
