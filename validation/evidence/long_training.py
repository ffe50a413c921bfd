"""Does a ResNet's advantage fade when training goes on long after the training error is zero?

python -m validation.evidence.long_training FASHION_FOLDER WORK_FOLDER

It takes about an hour of one core, and resumes from WORK_FOLDER. It records
validation/results/resnet-long-training.nc.
"""

import itertools
import shutil
import sys
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import xarray as xr

import rftheory as rf
from rftheory import validation
from rftheory.networks.pools.losses import METRICS
from rftheory.networks.pools.scores import Pool, Score, advantage
from rftheory.plotting.style import series_style
from rftheory.validation.networks.deep.settings import DeepSettings
from rftheory.validation.networks.deep.study import DeepStudy
from rftheory.validation.running.runner import load_units, run_study

NAME = "resnet-long-training"
ROWS, TEST_ROWS, SHORT = 1000, 4000, 16


def small_images(folder: str, work: Path) -> rf.Data:
    """The first images of Fashion-MNIST, averaged over blocks of 2 × 2."""
    full, arrays = rf.load_data("fashion-mnist", folder=folder), {}
    splits = {"train": (full.x, full.y, ROWS), "test": (full.x_test, full.y_test, TEST_ROWS)}
    for name, (x, y, count) in splits.items():
        blocks = full.unstandardised(x[:count]).reshape(count, 14, 2, 14, 2)
        arrays |= {f"x_{name}": blocks.mean(axis=(2, 4)), f"y_{name}": y[:count].argmax(axis=1)}
    np.savez(work / "fashion-mnist-14.npz", **arrays)
    return rf.load_data(work / "fashion-mnist-14.npz")


def change(pools: dict[tuple[int, int], Pool], budgets: list[list[int]]) -> tuple:
    """χ₂ after long training less that after short, averaged over budgets, and its 95% margin.

    A pool can serve two budgets, so each one's part of the sum is jackknifed as a whole.
    """
    weights: dict[tuple[int, int], list[tuple[int, float]]] = defaultdict(list)
    for (epochs, sign), (wide, narrow) in itertools.product(((5 * SHORT, 1), (SHORT, -1)), budgets):
        weights[epochs, wide].append((1, sign / len(budgets)))
        weights[epochs, narrow].append((2, -sign / len(budgets)))
    parts = [
        Score.of(*(sum(w * pools[place]._scores(k)[i] for k, w in terms) for i in range(3)))
        for place, terms in weights.items()
    ]
    names = ("by_row", "seed_covariance", "seed_variance")
    whole = replace(parts[0], **{n: sum(getattr(part, n) for part in parts) for n in names})
    return advantage(whole, replace(whole, **{n: 0 * getattr(whole, n) for n in names}))


def draw(result: xr.Dataset) -> None:
    figure, axes = plt.subplots(1, 2, figsize=(9, 3.8), layout="constrained")
    split, labels = result.sel(k=2), {"error": "classification error", "brier": "Brier score"}
    for ax, (metric, label) in zip(axes, labels.items(), strict=True):
        for number, schedule in enumerate(split.schedule.values):
            cells = split.sel(schedule=schedule, metric=metric)
            ax.errorbar(
                np.arange(len(cells.width)) + 0.12 * (number - 0.5), cells.chi, cells.chi_margin,
                linestyle="", capsize=3, label=f"{cells.epochs:d} epochs", **series_style(number),
            )  # fmt: skip
        ax.axhline(0, color="black", linewidth=0.8)
        ax.set_xticks(range(len(split.width)), split.width.values)
        ax.set(xlabel="the single model's width", ylabel=f"$\\chi_2$ in the {label}")
    axes[0].legend(fontsize="small")
    figure.suptitle("ResNet18 on 1,000 images of Fashion-MNIST, with 95% intervals")
    figure.savefig(f"validation/results/{NAME}.png", dpi=110)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    work = Path(sys.argv[2])
    work.mkdir(exist_ok=True)
    settings = DeepSettings(
        data=small_images(sys.argv[1], work), model="resnet18", widths=[7, 10, 14], trials=8,
        schedules={"short": SHORT, "long": 5 * SHORT}, rate=5e-3, batch_size=50,
    )  # fmt: skip
    study = DeepStudy(settings)
    result = run_study(study, out := work / f"{NAME}.nc")
    shutil.copy(out, f"validation/results/{NAME}.nc")
    print(validation.verdicts(result).to_string())
    targets = study.rows("test")[1]
    pools = {
        place: Pool(np.array([unit["test"] for unit in units]), targets, "classes")
        for place in itertools.product(study.schedules.values(), study.splits.pools)
        for units in [load_units(study, out, study.pool(*place))]
    }
    budgets = study.splits.member_widths.tolist()
    print("The change in χ₂ from short to long training:", *METRICS["classes"])
    for some in (*([pair] for pair in budgets), budgets):
        print(some, *(f"{v:+.4f} ± {m:.4f}" for v, m in zip(*change(pools, some), strict=True)))
    draw(result)
