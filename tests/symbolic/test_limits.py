"""Each limit that SymPy derives is what the full kernels approach."""

from functools import cache

import pytest
import sympy as sp
from hypothesis import given
from hypothesis import strategies as st

import rftheory as rf
from tests.strategies import activations, decades, members, nonlinear_activations, targets

NAMES = ("bias", "samp", "init", "noise", "train")
sizes = decades(-1.5, 1.5)
few = st.integers(1, 20)


@cache
def compiled(limit, name):
    return rf.to_jax(getattr(rf.derive().limit(limit), name))


def assert_approaches(limit, point, toward, rel, vanishing=0.0):
    """`vanishing` bounds, relative to the total, the terms whose limit is zero."""
    full = rf.risk(**point | toward)
    for name in NAMES:
        expected = compiled(limit, name)(**point)
        slack = vanishing * (full.total + point["noise_std"] ** 2) if expected == 0 else 0
        assert getattr(full, name) == pytest.approx(expected, rel=rel, abs=slack), name


@given(decades(-3, -0.05), sizes, few, targets, nonlinear_activations)
def test_ridgeless_below_the_threshold(share, n_over_d, k, target, activation):
    point = target | {"p_over_n": share * k, "n_over_d": n_over_d, "k": k, "activation": activation}
    assert_approaches("ridgeless_under", point, {"ridge": 0}, 1e-11)
    assert_approaches("ridgeless_under", point, {"ridge": 1e-16}, 1e-9)


@given(decades(0.05, 3), decades(-3, 4), few, targets, nonlinear_activations)
def test_ridgeless_above_the_threshold(share, n_over_d, k, target, activation):
    point = target | {"p_over_n": share * k, "n_over_d": n_over_d, "k": k, "activation": activation}
    assert_approaches("ridgeless_over", point, {"ridge": 0}, 1e-11)
    assert_approaches("ridgeless_over", point, {"ridge": 1e-18}, 1e-9, 1e-15)


@given(sizes, decades(-4, 2), few, targets, activations)
def test_infinite_width(n_over_d, ridge, k, target, activation):
    point = target | {"n_over_d": n_over_d, "ridge": ridge, "k": k, "activation": activation}
    assert_approaches("infinite_width", point, {"p_over_n": 1e15}, 1e-8, 1e-8)


@given(sizes, decades(-4, 2), few, targets, activations)
def test_infinite_data(p_over_d, ridge, k, target, activation):
    point = target | {"p_over_d": p_over_d, "ridge": ridge, "k": k, "activation": activation}
    assert_approaches("infinite_data", point, {"n_over_d": 1e15}, 1e-4, 1e-8)


@given(sizes, sizes, decades(-4, 2), targets, activations)
def test_infinite_ensemble(p_over_n, n_over_d, ridge, target, activation):
    point = target | {
        "p_over_n": p_over_n,
        "n_over_d": n_over_d,
        "ridge": ridge,
        "activation": activation,
    }
    assert_approaches("infinite_ensemble", point, {"k": float("inf"), "split": False}, 1e-12)
    assert_approaches("infinite_ensemble", point, {"k": 1e15, "split": False}, 1e-8, 1e-8)


@given(sizes, sizes, few, targets, activations)
def test_large_ridge(p_over_n, n_over_d, k, target, activation):
    point = target | {"p_over_n": p_over_n, "n_over_d": n_over_d, "k": k, "activation": activation}
    assert_approaches("large_ridge", point | {"ridge": 1e12}, {}, 1e-6)


@pytest.mark.parametrize("name", ["bias", "total", "train"])
def test_large_ridge_leaves_an_error_of_third_order(d, name):
    remainder = getattr(d, name) - getattr(d.limit("large_ridge"), name)
    point = {"p_over_n": 2, "n_over_d": 3, "k": 5, "nonlinear": 0.5, "dps": 15}
    near, far = (d.evaluate(remainder, ridge=ridge, **point) for ridge in (10**8, 10**9))
    assert float(near / far) == pytest.approx(1000, rel=1e-5)


@given(sizes, sizes, decades(-8, 2), members, targets)
def test_linear_activation(p_over_n, n_over_d, ridge, k, target):
    point = target | {"p_over_n": p_over_n, "n_over_d": n_over_d, "ridge": ridge, "k": k}
    assert_approaches(
        "linear", point | {"activation": (0.8, 0)}, {"activation": (0.8, 1e-15)}, 1e-10
    )


@given(decades(0.05, 2), decades(0.05, 2), few, targets)
def test_linear_ridgeless_is_least_squares(width, n_over_d, k, target):
    point = target | {"p_over_d": width * k, "n_over_d": n_over_d, "k": k, "activation": "linear"}
    assert_approaches("linear_ridgeless", point, {"ridge": 0}, 1e-12)
    assert rf.risk(**point, ridge=0).noise == pytest.approx(
        target["noise_std"] ** 2 / (n_over_d - 1)
    )


@given(sizes, few, targets, nonlinear_activations)
def test_the_peak(n_over_d, k, target, activation):
    point = target | {"p_over_n": k, "n_over_d": n_over_d, "k": k, "activation": activation}
    assert_approaches("peak", point | {"ridge": 1e-24}, {}, 1e-7)


def test_the_peak_grows_as_the_inverse_root_of_the_ridge(d):
    peak, ridge = d.limit("peak"), d.symbols.ridge
    for term in (peak.init, peak.noise):
        assert not (term * sp.sqrt(ridge)).has(ridge)


def test_a_linear_activation_peaks_as_the_inverse_cube_root():
    near, nearer = rf.risk(1, 1, [1e-27, 1e-30], activation="linear").total
    assert nearer / near == pytest.approx(10, rel=1e-6)


def test_limits_state_where_they_hold(d):
    assert "psi1 < n_over_d" in str(d.limit("ridgeless-under").valid_when)
    assert "mu_star > 0" in str(d.limit("ridgeless-over").valid_when)
    with pytest.raises(ValueError, match="valid_when"):
        compiled("ridgeless_over", "noise")(p_over_n=5, n_over_d=10, activation="linear")
    assert all("ξ_Bias" in repr(d.limit(name)) for name in d.limits)
    with pytest.raises(ValueError, match="Did you mean 'peak'"):
        d.limit("peek")
