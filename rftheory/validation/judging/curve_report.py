"""The reports on feature quality and on uncertainty: curves against width, with 95% intervals."""

import itertools
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import xarray as xr

from rftheory.validation.judging import summaries
from rftheory.validation.judging.reports import Report, describe
from rftheory.validation.running.estimates import mean_and_margin

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# The first of each kind is the poster's figure.
_PANELS = {
    "abc-features": {
        "probe_accuracy": "accuracy from the top principal components",
        "initial_probe_accuracy": "the same before training",
        "accuracy": "the network's own accuracy",
    },
    "abc-uncertainty": {
        "entropy_gap": "predictive entropy, unfamiliar minus familiar (nats)",
        "information_gap": "mutual information, unfamiliar minus familiar (nats)",
        "accuracy": "the ensemble's accuracy on familiar data",
        "entropy_auroc": "AUROC of the entropy",
        "information_auroc": "AUROC of the mutual information",
        "information": "mutual information on familiar data (nats)",
    },
}
_NOTES = {
    "abc-features": "Features that are learned keep their accuracy as the width grows; others fall "
    "back to the curve before training.",
    "abc-uncertainty": "Entropy also counts what each member is unsure of. Mutual information "
    "counts only their\ndisagreement, which is what an ensemble adds. AUROC is 0.5 for a useless "
    "score.",
}


def _as_text(mean: float, margin: float, sign: str = "") -> str:
    return "diverged" if np.isnan(mean) else f"{mean:{sign}.4f} ± {margin:.4f}"


def report(result: xr.Dataset) -> Report:
    parts, rows = [summaries.about_training(result)], []
    labels, widths = result.parametrization.values.tolist(), result.width.values.tolist()
    for name, title in _PANELS[result.kind].items():
        values = result[name].transpose("width", "parametrization", "trial").values
        means, margins = mean_and_margin(values)
        cells = itertools.product(widths, labels)
        rows += [
            (name, *cell, *pair)
            for cell, *pair in zip(cells, means.flat, margins.flat, strict=True)
        ]
        shown = pd.DataFrame(np.vectorize(_as_text)(means, margins), widths, labels)
        if len(widths) > 1:
            change = mean_and_margin(values[-1] - values[0])
            shown.loc[f"{widths[-1]} − {widths[0]}"] = np.vectorize(_as_text)(*change, "+")
        parts.append(f"{title}:\n{shown.rename_axis(columns='width').to_string(col_space=18)}")
    parts.append(
        f"Each is a mean and its 95% interval over the trials. One divergence leaves no estimate.\n"
        f"{_NOTES[result.kind]}"
    )
    names = ("quantity", "width", "parametrization", "mean", "margin")
    tables = {"curves": pd.DataFrame(rows, columns=names), "gammas": summaries.gamma_table(result)}
    outcome = "diverged" if result.diverged.any() else "not judged"
    return Report(describe(result), "\n\n".join(parts), outcome, tables, lambda: _figure(result))


def _figure(result: xr.Dataset) -> "Figure":
    from matplotlib.figure import Figure

    from rftheory.plotting.style import as_text

    panels, widths = _PANELS[result.kind], result.width.values
    figure = Figure(figsize=(15, 0.6 + 4 * len(panels) / 3), layout="constrained")
    axes = figure.subplots(len(panels) // 3, 3).ravel()
    for ax, (name, title) in zip(axes, panels.items(), strict=True):
        for number, label in enumerate(result.parametrization.values):
            values = result[name].sel(parametrization=label).transpose("width", "trial").values
            (mean, margin), style = mean_and_margin(values), summaries.style_of(number)
            # A leading space keeps Matplotlib from hiding a label that starts with "_".
            ax.plot(widths, mean, markersize=4, label=f" {as_text(label)}", **style)
            ax.fill_between(
                widths, mean - margin, mean + margin, color=style["color"], alpha=0.2, linewidth=0
            )
            lost = widths[np.isnan(mean)]
            ax.plot(
                lost,
                np.full(len(lost), 0.98 - 0.03 * number),
                "x",
                color=style["color"],
                transform=ax.get_xaxis_transform(),
            )
        ax.set_title(title, fontsize="medium")
        summaries.set_width_axis(ax, widths)
    if result.kind == "abc-features":
        limits = [limit for ax in axes[:2] for limit in ax.get_ylim()]
        for ax in axes[:2]:
            ax.set_ylim(min(limits), max(limits))
    axes[0].legend()
    crosses = "; crosses mark divergence" if result.diverged.any() else ""
    figure.suptitle(as_text(f"{describe(result)}; bands are 95% intervals{crosses}"))
    return figure
