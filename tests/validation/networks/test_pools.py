"""Studies of pools: their comparison against known values, and the user's own training."""

from functools import partial

import numpy as np
import pytest

import rftheory as rf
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


def random_features(width, seed, data, ridge=10.0):
    theta = np.random.default_rng(seed).standard_normal((data.x.shape[1], width))
    train, test = (np.tanh(x @ theta / 8) for x in (data.x, data.x_test))
    return test @ np.linalg.solve(train.T @ train + ridge * np.eye(width), train.T @ data.y), width


def test_a_training_function_resumes_and_is_analysed_as_saved_predictions_are(tmp_path):
    data, out = rf.load_data("digits"), tmp_path / "own.nc"
    given = {"train": random_features, "data": data, "returns": "values", "trials": 3, "out": out}
    validation.train_pools(**given, widths=[10, 20])
    first = tmp_path / "own.nc.units" / "width-10-member-0.npz"
    written = first.stat().st_mtime_ns
    result = validation.train_pools(**given, widths=[10, 20, 40])
    assert first.stat().st_mtime_ns == written
    members = [np.load(path)["test"] for path in first.parent.glob("width-20-*")]
    expected = rf.pools({20: members}, data.y_test, kind="values").test
    np.testing.assert_allclose(result.test.sel(parameters=[20]), expected)
    report = validation.report(validation.load_result(out))
    assert len(report.tables["splits"]) == len(report.figure().axes) == 3
    for change, message in (
        ({"train": partial(random_features, ridge=1)}, "another train"),
        ({"returns": None, "out": None}, "returns='values'"),
        ({"train": lambda width, seed, data: data.y_test, "out": None}, "two things"),
        ({"train": lambda w, seed, data: random_features(w, 0, data), "out": None}, "its own seed"),
    ):
        with pytest.raises(ValueError, match=message):
            validation.train_pools(**given | change, widths=[10, 20, 40])


def test_a_study_gives_no_nll_where_a_probability_underflowed():
    rng, targets = np.random.default_rng(0), np.eye(2)[np.arange(40) % 2]

    def pool_of(_, width):
        for _ in range(3):
            chances = rng.dirichlet([1, 1], 40)
            chances[0] = [0, 1] if width == 1 else chances[0]
            yield {"test": chances, "train": chances, "seconds": 1, "diverged": False}

    splits, both = pools.Splits.of([2], [1, 2], lambda w: w), {"test": targets, "train": targets}
    with pytest.warns(UserWarning, match="nll are not measurable"):
        found = splits.compare("schedule", ["only"], pool_of, both, "classes")
    assert found.chi.sel(k=2).squeeze().isnull().values.tolist() == [False, True, False, True]


def test_a_training_function_may_return_labels():
    data = rf.load_data("wine")

    def places(width, seed, data):
        return random_features(width, seed, data)[0].argmax(axis=1), width

    def names(width, seed, data):
        return np.array(data.classes)[places(width, seed, data)[0]], width

    given = {"data": data, "returns": "labels", "trials": 3, "widths": [10, 20]}
    first, second = (rf.Pools(validation.train_pools(train=f, **given)) for f in (places, names))
    np.testing.assert_allclose(first.test, second.test)
    assert first.best_k.nll[20] == "not measurable"
