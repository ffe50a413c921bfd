"""A mixture gives the right value or refuses, where rounding could decide its weights."""

import numpy as np
import pytest

import rftheory as rf


@pytest.mark.parametrize("time", [np.inf, 100])
def test_the_best_weights_never_lose_to_a_perfect_member(time):
    budgets = np.stack(np.broadcast_arrays(0.05, np.linspace(0.5, 4, 30)), axis=-1)
    found = rf.mixture(
        budgets, 10, ridge=0, noise_std=0, activation="linear", time=time, weights="optimal"
    )
    best = np.diagonal(found.error_products, axis1=-2, axis2=-1).min(axis=-1)
    assert (found.total <= best + 1e-13).all()
    assert abs(found.total).max() < 1e-9


@pytest.mark.parametrize("time", [np.inf, 10])
def test_a_huge_ridge_beside_zero_gives_the_limit_or_a_refusal(time):
    def total(ridge):
        return rf.mixture([1, 1], 10, [ridge, np.inf], weights="optimal", time=time).total

    # The error approaches its limit as 1/λ, which two moderate ridges extrapolate to.
    limit, answered = 2 * total(400) - total(200), 0
    for ridge in 10.0 ** np.arange(3, 30):
        try:
            assert total(ridge) == pytest.approx(limit, abs=1e-5 + 0.1 / ridge)
            answered += 1
        except ValueError as error:
            assert "lost to rounding" in str(error)
    assert answered


def test_given_weights_that_cancel_are_refused():
    with pytest.raises(ValueError, match="lost to rounding"):
        rf.mixture([1, 1], 10, [1e8, np.inf], weights=[1e8, 1 - 1e8])
