"""Estimates of regression against the budget, each curve beside the theory's."""

import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import xarray as xr

from rftheory.validation.features.members import between_widths, is_single
from rftheory.validation.judging import panels
from rftheory.validation.judging.judge import Judge
from rftheory.validation.judging.predictions import Predictor, Theory

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D

_MARKERS, _DASHES = "o^sDv*P<>X", ("-", "--", "-.", (0, (1, 1)))


def line_of(predictor: Predictor, curve: xr.Dataset, points: int) -> xr.Dataset:
    """The theory between a curve's widths, along the coordinate `budget`, which is P/N."""
    fine = between_widths(curve, points)
    return predictor.expected(fine).assign_coords(budget=(fine.width / fine.samples).variable)


class _Curve(NamedTuple):
    measured: xr.Dataset
    line: xr.Dataset | None
    colour: Any
    marker: str
    dashes: Any


class Curves:
    """Colours tell the settings apart, and markers and dashes tell K."""

    def __init__(self, judge: Judge, theory: "Theory | None" = None) -> None:
        from matplotlib import colormaps

        self.result = result = judge.result
        self.axes = [str(name) for name in result.total.dims if name != "width"]
        # K has the colours only if there is no other axis.
        self.coloured = [name for name in self.axes if name != "k"] or self.axes
        own = judge.predictor() if theory is None and judge.has_theory else None
        predictor = own if theory is None else judge.predictor(theory)
        shape, self.curves = [result.sizes[name] for name in self.coloured], []
        colours = math.prod(shape)
        for index in np.ndindex(*(result.sizes[name] for name in self.axes)):
            at = dict(zip(self.axes, index, strict=True))
            number = np.ravel_multi_index([at[n] for n in self.coloured], shape) if shape else 0
            measured, k = result.isel(at).sortby("width"), at.get("k", 0)
            self.curves.append(_Curve(
                measured,
                line_of(predictor, measured, judge.line_points) if predictor else None,
                f"C{number}" if colours <= 10 else colormaps["viridis"](number / colours),
                _MARKERS[k % len(_MARKERS)],
                "-" if self.coloured == ["k"] else _DASHES[k % len(_DASHES)],
            ))  # fmt: skip

    def _label(self, curve: xr.Dataset, names: list[str]) -> str:
        from rftheory.plotting.style import assignment

        return ", ".join(assignment(name, curve[name].item()) for name in names)

    def keys(self) -> list["Line2D"]:
        """A legend with an entry for each setting, and one for each K."""
        from matplotlib.lines import Line2D

        by_setting, by_k = {}, {}
        is_by_k = "k" in self.axes and "k" not in self.coloured
        for curve, _, colour, marker, dashes in self.curves:
            look = {"color": colour, "marker": "" if is_by_k else marker}
            by_setting[self._label(curve, self.coloured)] = look
            if is_by_k:
                look = {"color": "black", "marker": marker, "linestyle": dashes}
                by_k[self._label(curve, ["k"])] = look
        # A leading space keeps Matplotlib from hiding a label that starts with "_".
        looks = (by_setting | by_k).items()
        return [Line2D([], [], markersize=4, label=f" {label}", **look) for label, look in looks]

    def draw(self, ax: "Axes | None", quantity: str, legend: bool) -> "Axes":
        from rftheory.plotting import style

        ax, estimates = style.axes_or_new(ax), self.result[quantity]
        for number, (curve, line, colour, marker, dashes) in enumerate(self.curves):
            # χ₁ is zero, but keeps its colour, so that colours mean the same in every panel.
            if quantity == "chi" and is_single(curve).all() and not is_single(self.result).all():
                continue
            budgets = (curve.width / curve.samples).values
            ax.errorbar(
                budgets, curve[quantity], 2 * curve[f"{quantity}_se"], color=colour,
                label=self._label(curve, self.axes), marker=marker, markersize=3, elinewidth=0.8,
                linewidth=0.8, linestyle=":" if line is None else "none",
            )  # fmt: skip
            if line is not None and quantity in line:
                values = style.with_gaps(line[quantity])
                ax.plot(line.budget, values, color=colour, linewidth=1, linestyle=dashes)
            if (is_lost := np.asarray(curve.get("diverged", 0)) > 0).any():
                panels.crosses(ax, budgets[is_lost], 0.025 * (number % 12), colour)
        if quantity == "chi":
            ax.axhline(0, color="grey", linewidth=0.6)
        style.scale_values(ax, estimates)
        style.set_log_scale(ax, "x")
        ax.set(xlabel=style.LABELS["p_over_n"], ylabel=style.label_of(estimates))
        if legend and self.axes:
            keys = self.keys()
            ax.legend(handles=keys, fontsize="small", ncols=1 + len(keys) // 6)
        return ax
