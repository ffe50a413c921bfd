import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rftheory as rf
from tests.strategies import decades, members, points


def close(expected):
    return pytest.approx(expected, rel=1e-12, abs=0)


@given(points, st.booleans())
def test_terms_are_non_negative_and_sum_to_the_total(point, ridgeless):
    r = rf.risk(**point | ({"ridge": 0} if ridgeless else {}))
    assert all(term >= 0 for term in vars(r).values())
    assert r.variance == close(r.samp + r.init + r.noise)
    assert r.total == close(r.bias + r.variance)


@given(points)
def test_advantage_is_the_difference_of_risks(point):
    a, split, single = rf.advantage(**point), rf.risk(**point), rf.risk(**point | {"k": 1})
    previous = rf.risk(**point | {"k": max(point["k"] - 1, 1)})
    rounding = {"abs": 1e-14 * (single.total + split.total + previous.total)}
    assert a.chi == pytest.approx(a.ensemble_gain - a.shrinkage_cost, **rounding)
    assert a.chi == pytest.approx(single.total - split.total, **rounding)
    assert a.increment == pytest.approx(previous.total - split.total, **rounding)
    assert a.shrinkage_cost == pytest.approx(split.bias - single.bias, **rounding)
    assert a.shrinkage_cost >= 0


@given(points, st.booleans())
def test_one_member_has_no_advantage(point, ridgeless):
    a = rf.advantage(**point | {"k": 1} | ({"ridge": 0} if ridgeless else {}))
    assert list(vars(a).values()) == [0, 0, 0, 0]


@given(points, decades(-2, 2), decades(-2, 2))
def test_scaling_in_signal_and_noise(point, signal, noise_std):
    unit = rf.risk(**point | {"signal": 1, "noise_std": 1, "nonlinear": 0})
    scaled = rf.risk(**point | {"signal": signal, "noise_std": noise_std, "nonlinear": 0})
    for name in ("bias", "samp", "init"):
        assert getattr(scaled, name) == close(signal**2 * getattr(unit, name))
    assert scaled.noise == close(noise_std**2 * unit.noise)


@given(points, members)
def test_init_falls_as_one_over_k_at_fixed_member_width(point, k):
    one, many = (rf.risk(**point | {"k": size}, split=False) for size in (1, k))
    assert many.init == close(one.init / k)
    assert (many.bias, many.samp) == (close(one.bias), close(one.samp))


@given(points)
def test_a_nonlinear_target_acts_as_noise_that_is_also_in_the_test_labels(point):
    noisy = rf.risk(**point | {"noise_std": 0.7, "nonlinear": 0})
    nonlinear = rf.risk(**point | {"noise_std": 0, "nonlinear": 0.7})
    assert nonlinear.total == close(noisy.total + 0.49)
    assert nonlinear.train == close(noisy.train)


@given(points)
def test_scaling_the_activation_rescales_the_ridge(point):
    found = rf.activation(point["activation"])
    scaled = {"activation": (4 * found.mu1, 4 * found.mu_star), "ridge": 16 * point["ridge"]}
    assert rf.risk(**point | scaled).total == close(rf.risk(**point).total)


@given(points)
def test_no_advantage_once_the_ridge_is_tuned(point):
    del point["ridge"]
    tuned = rf.tuned_advantage(**point)
    assert tuned.chi <= 0
    assert np.isfinite(tuned.chi)
