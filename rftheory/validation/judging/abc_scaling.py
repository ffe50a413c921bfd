"""Judge measured width exponents against the abc rules."""

import textwrap
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import xarray as xr

from rftheory.networks.abc_slopes import Expectation, expectations
from rftheory.validation.judging import abc, panels
from rftheory.validation.judging.judge import Findings, Judge
from rftheory.validation.judging.reports import HEADLINES

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

TOLERANCE = 0.15
_NAMES = {
    "feature_update": "update of layer {}",
    "variance": "variance across seeds",
    "first_update": "first update of layer {}",
    "first_output_update": "first update of the output",
    "initial_features": "layer {} at initialisation",
    "initial_output": "output at initialisation",
}
_HOW_TO_READ = (
    "A slope is the exponent of the width n. An update with slope 0 keeps its size: that is "
    "feature learning. A negative slope means that wide networks keep their initial features, "
    "however well they classify, and a positive one means instability. A variance with slope 0 "
    "means that members disagree even at infinite width; at −1 they become one function."
)


def _values(result: xr.Dataset, label: str, quantity: str, layer: int | None) -> xr.DataArray:
    values = result[quantity].sel(parametrization=label)
    return (values.sel(layer=layer) if layer else values).transpose("width", "trial")


def _fit(values: xr.DataArray) -> tuple[float, float]:
    """The mean of the trials' least-squares slopes, and its standard error."""
    if not (np.isfinite(values) & (values > 0)).all():
        return np.nan, np.nan
    slopes = np.polyfit(np.log(values.width), np.log(values), 1)[0]
    return float(slopes.mean()), float(slopes.std(ddof=1) / np.sqrt(len(slopes)))


def _judge(expected: Expectation, slope: float, error: float, is_stable: bool) -> str:
    gap = slope - float(expected.slope)
    miss = {"=": abs(gap), "≥": -gap, "≤": gap}[expected.relation] - TOLERANCE
    if miss > 0:
        return "fail" if miss > 2 * error else "inconclusive"
    # An instability has to be seen, and not merely be within the tolerance of nothing.
    is_seen = is_stable or slope * np.sign(float(expected.slope)) > 2 * error
    return "pass" if is_seen and error < TOLERANCE else "inconclusive"


def fit_slopes(result: xr.Dataset) -> pd.DataFrame:
    """Each expected exponent of a `width_scaling` result, with its fit and its verdict."""
    if not isinstance(result, xr.Dataset) or result.attrs.get("kind") != "abc-scaling":
        raise ValueError("result must come from width_scaling, or from an abc-scaling study")
    rows = []
    for label, parametrization in abc.parametrizations_of(result).items():
        is_stable = parametrization.classify().stable
        for expected in expectations(parametrization, abc.is_centred(result)):
            values = _values(result, label, expected.quantity, expected.layer)
            slope, error = _fit(values)
            if not np.isfinite(values).all():
                verdict = "diverged"
            else:
                # An update of exactly zero has no slope.
                verdict = (
                    "inconclusive" if np.isnan(slope) else _judge(expected, slope, error, is_stable)
                )
            name = _NAMES[expected.quantity].format(expected.layer)
            rows.append({
                "parametrization": label, "quantity": name, "relation": expected.relation,
                "expected": float(expected.slope), "slope": slope, "slope_se": error,
                "verdict": verdict, "why": expected.why,
            })  # fmt: skip
    return pd.DataFrame(rows)


def _draw(ax: "Axes", values: xr.DataArray, number: int, label: str, expected: Expectation) -> None:
    widths, look, (slope, error) = values.width.values, panels.series(number), _fit(values)
    logs = np.log(values.where((values > 0) & np.isfinite(values)).values)
    centre, margin = logs.mean(axis=1), 2 * logs.std(axis=1, ddof=1) / np.sqrt(logs.shape[1])
    measured = "no slope" if np.isnan(slope) else f"{slope:+.2f} ± {2 * error:.2f}"
    bound = expected.relation.replace("=", "")
    ax.errorbar(
        widths, np.exp(centre), np.exp(centre) * abs(np.expm1([-margin, margin])),
        linestyle="none", markersize=4, **look,
        label=f"{panels.text(label)}: {measured}, expected {bound}{expected.slope}",
    )  # fmt: skip
    if (known := np.isfinite(centre)).any():
        line = float(expected.slope) * np.log(widths)
        line += np.mean((centre - line)[known])
        ax.plot(widths, np.exp(line), "--", color=look["color"], linewidth=1)


class ScalingJudge(Judge):
    def findings(self) -> Findings:
        result, table = self.result, fit_slopes(self.result)
        outcome = next(
            v for v in ("fail", "diverged", "inconclusive", "pass") if v in set(table.verdict)
        )
        shown = table[["parametrization", "quantity"]].assign(
            expected=[f"{row.relation} {row.expected:g}" for row in table.itertuples()],
            because=table.why,
            measured=[
                "" if np.isnan(row.slope) else f"{row.slope:+.2f} ± {2 * row.slope_se:.2f}"
                for row in table.itertuples()
            ],
            verdict=table.verdict,
        )
        closing = f"{HEADLINES[outcome]}. A slope passes within {TOLERANCE} of the expected one."
        closing += " Each ± is two standard errors."
        if outcome in ("fail", "inconclusive"):
            closing += " The rules hold as n → ∞; a large γ or many steps delays that to larger"
            closing += " widths."
        parts = [abc.about_training(result), shown.to_string(index=False)]
        parts += [textwrap.fill(text, 96) for text in (_HOW_TO_READ, closing)]
        tables = {"slopes": table, "gammas": abc.gamma_table(result)}
        return Findings("\n\n".join(parts), outcome, tables)

    def figure(self) -> "Figure":
        shown: dict[tuple[str, int | None], list[tuple[int, str, Expectation]]] = {}
        for number, (label, rule) in enumerate(abc.parametrizations_of(self.result).items()):
            for expected in expectations(rule, abc.is_centred(self.result)):
                shown.setdefault(expected[:2], []).append((number, label, expected))
        rows = -(-len(shown) // 3)
        figure = panels.figure(15, 0.9 + 4.2 * rows)
        for place, ((name, layer), curves) in enumerate(shown.items(), 1):
            ax = figure.add_subplot(rows, min(len(shown), 3), place)
            for number, label, expected in curves:
                _draw(ax, _values(self.result, label, name, layer), number, label, expected)
            if np.isfinite(ax.dataLim.y1):
                ax.set_yscale("log")
            is_unstable = curves[0][2].why.startswith("unstable")
            ax.set_title(_NAMES[name].format(layer) + ", unstable" * is_unstable)
            ax.set_ylabel("variance of the output" if name == "variance" else "root mean square")
            panels.width_axis(ax, self.result.width.values)
            ax.legend(fontsize="small")
        figure.supxlabel(textwrap.fill(_HOW_TO_READ, 190), fontsize="medium")
        notes = "dashes have the expected slope, and bars and ± are two standard errors"
        return panels.titled(figure, f"{self.heading()}; {notes}")
