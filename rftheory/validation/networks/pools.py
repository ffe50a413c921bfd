"""Form disjoint ensembles from pools of trained members, and compare them at equal budgets."""

import itertools
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from scipy import stats

from rftheory.core.results import Floats
from rftheory.validation.networks import budgets
from rftheory.validation.running.estimates import Arrays

METRICS = {
    "classes": ("error", "nll", "brier"),
    "numbers": ("mse",),
    "gaze": ("mse", "angular_error"),
}
"""For each kind of target."""


def squared_metric(metrics: Iterable[str]) -> str:
    """The one that splits into bias and variance."""
    return "brier" if "brier" in metrics else "mse"


def checked_ks(ks: Sequence[int], pool: int) -> list[int]:
    found = sorted({1, *ks})
    if len(found) < 2:
        raise ValueError("ks needs a K above 1, to compare with the single model")
    if pool < 2 * found[-1]:
        raise ValueError(
            f"trials is the pool of members at each width, and two disjoint ensembles of "
            f"{found[-1]} need {2 * found[-1]}; got {pool}"
        )
    return found


def _direction(pitch_and_yaw: Floats) -> Floats:
    pitch, yaw = pitch_and_yaw.T
    return np.stack([np.cos(pitch) * np.sin(yaw), np.sin(pitch), np.cos(pitch) * np.cos(yaw)], 1)


def losses(predictions: Floats, targets: Floats, kind: str) -> Floats:
    """(metric, row). Squared errors are summed over the outputs, and angles are in degrees."""
    squared = np.sum((predictions - targets) ** 2, axis=1)
    if kind == "classes":
        right = np.maximum(np.sum(predictions * targets, axis=1), np.finfo(np.float32).tiny)
        return np.stack([predictions.argmax(1) != targets.argmax(1), -np.log(right), squared])
    if kind == "numbers":
        return squared[None]
    chord = np.linalg.norm(_direction(predictions) - _direction(targets), axis=1)
    return np.stack([squared, np.degrees(2 * np.arcsin(np.minimum(chord / 2, 1)))])


@dataclass(frozen=True)
class Scores:
    """Of a pool's disjoint ensembles. All but `seconds` are NaN if a member diverged."""

    test: Floats
    """(ensemble, metric)"""
    train: Floats
    by_row: Floats
    """(metric, test row), averaged over the ensembles."""
    variance: float
    """Of an ensemble's prediction across seeds, summed over the outputs."""
    seconds: float
    diverged: int


def score_pool(
    members: Iterable[Arrays], k: int, targets: Mapping[str, Floats], kind: str
) -> Scores:
    """Members are read one at a time, so memory does not grow with the pool.

    Each holds its `test` and `train` predictions: probabilities, for classes.
    """
    sums: dict[str, Any] = dict.fromkeys(targets, 0.0)
    means: dict[str, list[Floats]] = {split: [] for split in targets}
    by_row: Any = 0.0
    centre: Any = 0.0
    squares, seconds, diverged = 0.0, [], 0
    for number, member in enumerate(members, 1):
        is_lost = bool(member["diverged"])
        diverged += is_lost
        seconds.append(float(member["seconds"]))
        for split in sums:
            sums[split] += np.where(is_lost, np.nan, member[split]).astype(np.float64) / k
        if number % k:
            continue
        found = {split: losses(sums[split], targets[split], kind) for split in sums}
        for split, values in found.items():
            means[split].append(values.mean(axis=1))
        by_row, change = by_row + found["test"], sums["test"] - centre
        centre = centre + change / (number // k)
        squares += np.sum(change * (sums["test"] - centre)) / len(change)
        sums = dict.fromkeys(targets, 0.0)
    count, lost = len(means["test"]), np.nan if diverged else 1.0
    test, train = (lost * np.array(means[split]) for split in ("test", "train"))
    variance = lost * squares / (count - 1)
    return Scores(test, train, lost * by_row / count, variance, float(np.median(seconds)), diverged)


def advantage(single: Scores, split: Scores) -> tuple[Floats, Floats]:
    """χ for each metric, and the half-width of its 95% interval, by Welch and Satterthwaite.

    It counts the seeds of both pools, and the test set, whose error no number of seeds shows.
    """
    samples = (single.test, split.test, (single.by_row - split.by_row).T)
    variances = np.array([sample.var(axis=0, ddof=1) / len(sample) for sample in samples])
    freedoms, total = np.array([[len(sample) - 1] for sample in samples]), variances.sum(axis=0)
    shares = variances / np.where(total > 0, total, 1)
    freedom = 1 / np.maximum(np.sum(shares**2 / freedoms, axis=0), 1e-9)
    return single.test.mean(axis=0) - split.test.mean(axis=0), stats.t.ppf(
        0.975, freedom
    ) * np.sqrt(total)


def _cell(single: Scores, split: Scores, kind: str) -> dict[str, Any]:
    chi, margin = advantage(single, split)
    squared, gain = (
        METRICS[kind].index(squared_metric(METRICS[kind])),
        single.variance - split.variance,
    )
    return {
        "test": split.test.mean(axis=0),
        "test_sd": split.test.std(axis=0, ddof=1),
        "train": split.train.mean(axis=0),
        "train_sd": split.train.std(axis=0, ddof=1),
        "chi": chi,
        "chi_margin": margin * (single is not split),
        "bias": split.test[:, squared].mean() - split.variance,
        "variance": split.variance,
        "ensemble_gain": gain,
        "shrinkage_cost": gain - chi[squared],
        "seconds": split.seconds,
        "diverged": split.diverged,
    }


@dataclass(frozen=True)
class Splits:
    """The single models' `widths`, and for each K the members that share each one's budget."""

    widths: Sequence[int]
    ks: Sequence[int]
    member_widths: np.ndarray
    parameters: np.ndarray
    """(width, k): of all K members together."""

    @classmethod
    def of(
        cls, widths: Sequence[int], ks: Sequence[int], count: Callable[[int], int], step: int = 1
    ) -> "Splits":
        narrow = [[budgets.member_width(count, width, k, step) for k in ks] for width in widths]
        for width, row in zip(widths, narrow, strict=True):
            if width in row[1:]:
                raise ValueError(
                    f"widths includes {width}, which has no narrower members; raise it"
                )
        return cls(
            widths, ks, np.array(narrow), np.array([list(map(count, row)) for row in narrow]) * ks
        )

    @property
    def pools(self) -> list[int]:
        return np.unique(self.member_widths).tolist()

    def compare(
        self,
        axis: str,
        labels: Sequence[str],
        pool_of: Callable[[int, int], Iterable[Arrays]],
        targets: Mapping[str, Floats],
        kind: str,
    ) -> xr.Dataset:
        """`pool_of(index, width)` gives the members for the label with that index."""
        cells = []
        for index, row in itertools.product(range(len(labels)), self.member_widths.tolist()):
            scores = [
                score_pool(pool_of(index, w), k, targets, kind)
                for w, k in zip(row, self.ks, strict=True)
            ]
            cells += [_cell(scores[0], split, kind) for split in scores]
        dims, shape = (axis, "width", "k"), (len(labels), *self.member_widths.shape)
        result = xr.Dataset(
            {
                name: (
                    dims + ("metric",) * np.ndim(first),
                    np.reshape([cell[name] for cell in cells], shape + np.shape(first)),
                )
                for name, first in cells[0].items()
            },
            {
                axis: list(labels),
                "width": list(self.widths),
                "k": list(self.ks),
                "metric": list(METRICS[kind]),
                "member_width": (dims[1:], self.member_widths),
                "parameters": (dims[1:], self.parameters),
                "mismatch": (dims[1:], self.parameters / self.parameters[:, :1] - 1),
            },
        )
        if result.diverged.any():
            warnings.warn(
                "some members diverged, so their pools' estimates are NaN; see `diverged`, and "
                "lower the rate",
                stacklevel=2,
            )
        return result
