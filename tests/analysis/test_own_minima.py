"""The models' own searches for a ridge or a time, held to the general search."""

import jax.numpy as jnp
import numpy as np
import pytest

import rftheory as rf
from rftheory.analysis import optima

TWO_SCALES = rf.Spectrum([1, 1e-4], [1, 1], multiplicity=[20, 200])


def random_cells(count):
    """Many lie on a threshold, or have no noise, or a linear activation."""
    rng = np.random.default_rng(0)

    def drawn(low, high, otherwise):
        return np.where(rng.random(count) < 0.2, otherwise, 10 ** rng.uniform(low, high, count))

    k = drawn(0, 3, 1).round()
    return {
        "p_over_n": drawn(-4, 4, k), "n_over_d": drawn(-3, 4, 1), "k": k,
        "noise_std": drawn(-3, 2, 0), "nonlinear": drawn(-2, 1, 0), "mu_ratio": drawn(-3, 1, 0),
    }  # fmt: skip


def assert_as_the_general_search(model, name="ridge", rounding=1e-13, **values):
    setting = optima._bounded(model, name, values, compares=False)
    dips = setting.model.lowest_dip(name, setting, *optima._inner_bounds(setting, name))
    assert not np.isnan(dips).any()
    (best, total), expected = optima.minima(setting, name), optima.scanned(setting, name)
    np.testing.assert_allclose(total, expected[1], rtol=rounding)
    np.testing.assert_allclose(best, expected[0], rtol=1e-8)
    return best


@pytest.mark.parametrize("bounds", [{}, {"min_ridge": 1e-3, "max_ridge": 2}])
def test_gaussian_inputs(bounds):
    ridge = assert_as_the_general_search(rf.GAUSSIAN, **random_cells(60), **bounds)
    assert 0 < np.isin(ridge, [0, *bounds.values()]).sum() < 50


@pytest.mark.slow
def test_designs_and_endless_budgets():
    cells = random_cells(60)
    cells["p_over_n"][:6] = np.inf
    designs = {"subsample": [0.3, 1, 1], "split_data": [0, 1, 0], "shared_features": [0, 0.2, 0.9]}
    designs["bootstrap"] = [1, 0, 0]
    assert_as_the_general_search(
        rf.GAUSSIAN, **cells, **{name: np.tile(values, 20) for name, values in designs.items()}
    )


@pytest.mark.slow
def test_no_ridge_beats_the_best_one_at_depth():
    cells = random_cells(12) | {"depth": np.tile([2, 3, 4], 4), "shared_layers": [0, 1] * 6}
    cells["mu_ratio"] += 0.01
    best = rf.optimal_ridge(**cells)
    beside = best.ridge * np.array([[1 - 1e-4], [1 + 1e-4]])
    others = np.vstack([beside, np.tile(np.logspace(-10, 6, 33), (12, 1)).T, np.zeros(12)])
    assert (best.total <= rf.risk(**cells, ridge=others).total.min(axis=0) * (1 + 1e-12)).all()
    assert (~best.at_bound).sum() >= 8


@pytest.mark.slow
def test_either_of_two_minima_can_be_the_lower():
    """One ridge suits the large eigenvalues, and one ten thousand times smaller the small ones."""
    cells = {"width": 2000, "samples": np.arange(40, 110, 10), "noise_std": 0.3}
    ridges = np.logspace(-9, 2, 34)
    falls = np.diff(TWO_SCALES.risk(**cells, ridge=ridges[:, None]).total, axis=0) < 0
    has_two = (falls[:-1] & ~falls[1:]).sum(axis=0) == 2
    best = assert_as_the_general_search(TWO_SCALES.model, **cells)
    assert (best[has_two] > 0.1).any()
    assert (best[has_two] < 1e-4).any()
    for bound in ({"min_ridge": 3e-3}, {"max_ridge": 3e-3}):
        assert_as_the_general_search(TWO_SCALES.model, **cells, **bound)


@pytest.mark.slow
def test_the_best_time():
    cells = {"p_over_n": [[0.1], [1], [2], [30]], "n_over_d": [0.3, 3, 40], "k": 2}
    ridge = np.array([0, 0.01, 3])[:, None, None]
    best = assert_as_the_general_search(rf.GAUSSIAN, "time", 1e-10, **cells, ridge=ridge)
    assert 0 < np.isinf(best).sum() < 20
    assert_as_the_general_search(rf.GAUSSIAN, "time", 1e-10, **cells, ridge=0, max_time=3)


def test_a_cell_that_a_model_cannot_tell_gets_the_general_search():
    class Unsure(rf.Model):
        def lowest_dip(self, name, setting, low, high):
            return np.where(setting.arrays["signal"] > 2, np.nan, setting.arrays["signal"])

    def kernel(ridge, signal):
        return {"total": 2 - 1 / (1 + jnp.square(ridge - signal))}

    model = Unsure("unsure", ["ridge", "signal"], ["total"], kernel)
    best = rf.analysis.optimum(model, "ridge", signal=[[1, 3], [4, 2]])
    np.testing.assert_allclose(best.value, [[1, 3], [4, 2]], rtol=1e-12)
