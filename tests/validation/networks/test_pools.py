"""Ensembles formed from pools of predictions, against values known in closed form."""

import numpy as np
import pytest
from sklearn import metrics

from rftheory import validation
from rftheory.validation.networks import budgets, pools


def compared(rng, shift=0.0, rows=200, pool=8):
    """Width 2 has bias 1 and variance 0.4. Width 1 has bias 1 + `shift` and variance 0.6."""
    errors = {
        2: rng.standard_normal((rows, 1)),
        1: np.sqrt(1 + shift) * rng.standard_normal((rows, 1)),
    }

    def pool_of(_, width):
        for _ in range(pool):
            own = rng.standard_normal((rows, 1)) + rng.standard_normal()
            values = errors[width] + np.sqrt({2: 0.2, 1: 0.3}[width]) * own
            yield {"test": values, "train": values, "seconds": width, "diverged": False}

    splits, zeros = pools.Splits.of([2], [1, 2], lambda width: width), np.zeros((rows, 1))
    return splits.compare("schedule", ["only"], pool_of, {"test": zeros, "train": zeros}, "numbers")


def test_the_split_is_unbiased_and_the_interval_covers():
    rng = np.random.default_rng(0)
    found = [compared(rng, 0.3).sel(k=2).squeeze() for _ in range(300)]
    for name, expected in (
        ("ensemble_gain", 0.1),
        ("shrinkage_cost", 0.3),
        ("chi", -0.2),
        ("bias", 1.3),
    ):
        values = np.array([cell[name] for cell in found])
        assert abs(values.mean() - expected) < 3.5 * values.std() / np.sqrt(300), name
    assert 0.92 < np.mean([abs(cell.chi + 0.2) < cell.chi_margin for cell in found]) < 0.995


@pytest.mark.parametrize(
    ("shift", "verdict"), [(-0.9, "advantage"), (0.1, "undecided"), (2, "disadvantage")]
)
def test_verdicts(shift, verdict):
    (row,) = validation.verdicts(compared(np.random.default_rng(1), shift, pool=16)).itertuples()
    assert (row.verdict, row.single_seconds, row.seconds) == (verdict, 2, 1)
    assert row.chi == pytest.approx(row.ensemble_gain - row.shrinkage_cost)


def test_a_classifiers_ensembles_are_disjoint_means_of_probabilities():
    rng = np.random.default_rng(0)
    members, labels = rng.dirichlet(np.ones(3), (5, 40)), rng.integers(0, 3, 40)
    stored = ({"test": p, "train": p, "seconds": 1, "diverged": False} for p in members)
    targets = dict.fromkeys(("test", "train"), np.eye(3)[labels])
    scores = pools.score_pool(stored, 2, targets, "classes")
    for found, mean in zip(scores.test, (members[:2].mean(0), members[2:4].mean(0)), strict=True):
        error, squared = (
            1 - metrics.accuracy_score(labels, mean.argmax(1)),
            metrics.mean_squared_error(targets["test"], mean),
        )
        assert found == pytest.approx([error, metrics.log_loss(labels, mean), 3 * squared])


def test_angular_error_is_the_angle_between_directions():
    predicted, true = np.radians([[[0, 30], [60, 0], [10, 20]], [[0, -15], [60, 180], [10, 20]]])
    assert pools.losses(predicted, true, "gaze")[1] == pytest.approx([45, 60, 0])


@pytest.mark.parametrize("step", [1, 8])
def test_the_member_width_is_the_best_of_all(step):
    def count(width):
        return width**2 + 300 * width + 10

    for width in range(2 * step, 400, 3 * step):
        for k in (2, 3, 50):
            best = min(
                range(step, width + 1, step), key=lambda w: abs(np.log(k * count(w) / count(width)))
            )
            assert budgets.member_width(count, width, k, step) == best
