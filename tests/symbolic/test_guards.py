"""An expression gives no number outside the regime, spectrum or design that it was derived for."""

import pickle
import subprocess
import sys

import jax
import numpy as np
import pytest
import sympy as sp

import rftheory as rf
from rftheory import Ensemble, Member, validation

S = rf.derive().symbols
P, N, D, K = S.width, S.samples, S.input_dim, S.k
alpha, r = sp.symbols("alpha r", positive=True)
POINT = {"p_over_n": 5, "n_over_d": 3}


def assert_refused(expr, message, **point):
    for evaluate in (rf.to_jax(expr), lambda **at: rf.derive().evaluate(expr, **at, dps=10)):
        with pytest.raises(ValueError, match=message):
            evaluate(**point)


@pytest.mark.slow
def test_a_target_that_no_spectrum_has(x64):
    d = rf.derive(df=S.kappa ** (-1 / alpha), t=S.kappa ** (2 * r))
    point = {"width": 10**30, "samples": 100, "ridge": 0, "alpha": 2}
    # κ = 1/N², and the bias is (1 − 2r)·κ^(2r).
    assert d.evaluate(d.bias, **point, r=0.25, dps=15) == pytest.approx(0.005)
    assert d.evaluate(d.bias, **point, r=0.5, dps=15) == 0
    point = {"width": 100, "samples": 50, "ridge": 0.01, "alpha": 1.5}
    for expr in (d.bias, d.bias.diff(r), d.in_terms_of_g(d.total)):
        assert_refused(expr, "t is not that of any spectrum", **point, r=0.8)
    with pytest.raises(ValueError, match="t is not that of any spectrum"):
        d.phase_map(**point, r=[0.3, 0.8])
    traced = jax.vmap(lambda at: rf.to_jax(d.bias)(**point, r=at))(np.array([0.3, 0.8]))
    assert traced[0] > 0 and np.isnan(traced[1])
    mixed = rf.derive(df=1 / sp.sqrt(S.kappa), t=S.kappa**2 + S.kappa / (1 + S.kappa) / 100)
    assert_refused(mixed.bias, "t is not that of", width=100, samples=50, ridge=0.01)


def test_less_than_one_member(x64):
    d, point = rf.derive(Ensemble(Member(D, count=P / D))), {"n_over_d": 3, "ridge": 0.01}
    found = d.evaluate(p_over_d=4, **point, dps=15).total
    assert found == pytest.approx(rf.risk(p_over_d=4, k=4, **point).total)
    for budget in ({"p_over_n": 0.01}, {"p_over_d": 0.03}):
        assert_refused(d.total, "count = P/D, which must be at least 1", **budget, **point)
    with pytest.raises(ValueError, match="at least 1"):
        d.phase_map(p_over_n=[0.01, 1], **point)
    assert np.isnan(jax.jit(lambda at: rf.to_jax(d.total)(p_over_n=at, **point))(0.01))
    with pytest.raises(ValueError, match="at least 1"):
        rf.derive(Ensemble(Member(P, count=K))).total.subs(K, 0.5)


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda d, over: d.in_terms_of_g(over.total),
        lambda d, over: sp.factor(d.in_terms_of_g(over.noise).subs(S.mu1, 1)),
        lambda d, over: d.in_terms_of_g(over.init / over.noise),
        lambda d, over: sp.expand(over.chi.subs(S.signal, 0)).diff(S.p_over_n),
        lambda d, over: pickle.loads(pickle.dumps(d.in_terms_of_g(over.bias))),
    ],
)
def test_a_regime_outlasts_rewriting(d, rewrite):
    assert_refused(rewrite(d, d.limit("ridgeless_over")), "valid_when", p_over_n=0.5, n_over_d=3)


def test_a_regime_is_nan_when_traced(d, x64):
    total = rf.to_jax(d.limit("ridgeless_over").total)
    both = jax.jit(jax.vmap(jax.value_and_grad(lambda at: total(p_over_n=at, n_over_d=3))))
    values, slopes = both(np.array([0.5, 5]))
    assert np.isnan(values[0]) and np.isnan(slopes[0]) and slopes[1] < 0
    assert values[1] == pytest.approx(rf.risk(5, 3, 0).total, rel=1e-13)
    assert np.isnan(jax.jit(lambda ridge: total(**POINT, ridge=ridge))(1.0))


@pytest.mark.slow
def test_a_regime_belongs_to_the_expression_and_not_to_the_process(d):
    noise = d.limit("linear_ridgeless").noise
    lookalike = S.noise_std**2 / (S.n_over_d - 1)
    assert d.plain(noise) == lookalike and d.evaluate(lookalike, n_over_d=0.5) == -2
    assert float(noise.subs({S.n_over_d: 3, S.noise_std: 1})) == 0.5
    with pytest.raises(ValueError, match="valid_when"):
        float(noise.subs({S.n_over_d: 0.5, S.noise_std: 1}))
    assert sp.solve(noise - 1, S.n_over_d) and sp.lambdify([S.n_over_d, S.noise_std], noise)(3, 1)
    script = (
        "import pickle, sys, rftheory as rf; rf.to_jax(pickle.load(sys.stdin.buffer))(n_over_d=.5)"
    )
    run = subprocess.run(
        [sys.executable, "-c", script], input=pickle.dumps(noise), capture_output=True
    )
    assert b"valid_when" in run.stderr


@pytest.mark.parametrize(
    ("name", "point", "wrong", "end"),
    [
        ("ridgeless_over", POINT, {"ridge": 1}, {"ridge": 0}),
        ("linear", POINT | {"ridge": 1}, {"activation": "tanh"}, {"activation": "linear"}),
        ("linear", POINT | {"ridge": 1}, {}, {"activation": (0.5, 0)}),
        ("linear_ridgeless", POINT | {"ridge": 0}, {"activation": "abs"}, {"activation": "linear"}),
        ("infinite_width", {"n_over_d": 3, "ridge": 1}, {"p_over_d": 5}, {"p_over_n": 1e15}),
        ("infinite_data", {"p_over_d": 3, "ridge": 1}, {"n_over_d": 5}, {"n_over_d": 1e15}),
        ("infinite_ensemble", POINT | {"ridge": 1, "split": False}, {"k": 2}, {"k": np.inf}),
    ],
)  # fmt: skip
def test_an_argument_that_a_limit_has_removed(d, name, point, wrong, end):
    total = d.limit(name).total
    assert_refused(total, "this limit does not hold: it is for", **point | wrong)
    assert rf.to_jax(total)(**point | end) == pytest.approx(rf.risk(**point | end).total)


def test_a_removed_argument_may_serve_another_part(d):
    found = d.evaluate(d.total - d.limit("ridgeless_over").total, **POINT, ridge=1, dps=15)
    assert found == pytest.approx(rf.risk(5, 3, 1).total - rf.risk(5, 3, 0).total)


def test_sympys_limit_sees_through_a_regime(d):
    noise = d.limit("linear_ridgeless").noise
    assert d.evaluate(sp.limit(noise * S.n_over_d, S.n_over_d, sp.oo), **POINT) == 1
    fall = (noise - noise.subs(S.n_over_d, S.n_over_d + 1)) * S.n_over_d**2
    assert d.evaluate(sp.limit(fall, S.n_over_d, sp.oo), noise_std=2) == 4
    excess = (d.limit("linear_ridgeless").total - S.nonlinear**2) * S.n_over_d
    assert sp.limit(excess, S.n_over_d, sp.oo) == S.nonlinear**2 + S.noise_std**2
    over = d.limit("ridgeless_over").noise.subs(S.psi1, S.p_over_n * S.n_over_d / K)
    fall = sp.limit((over.subs(K, 1) - over) * S.p_over_n**2, S.p_over_n, sp.oo)
    assert sp.expand(fall - (1 - K) * S.noise_std**2) == 0


def test_sympys_series_keeps_a_regime(d):
    noise = d.limit("linear_ridgeless").noise
    series = sp.series(noise, S.n_over_d, sp.oo, 3).removeO()
    assert d.evaluate(series, n_over_d=10, dps=15) == pytest.approx(0.11)
    assert_refused(series, "valid_when", n_over_d=0.5)
    slope = sp.limit((noise - S.noise_std**2 / 2) / (S.n_over_d - 3), S.n_over_d, 3)
    assert slope == -(S.noise_std**2) / 4


def test_a_regime_that_depends_on_the_activation(d):
    noise = d.limit("infinite_width", "ridgeless_over").noise.subs(S.mu1, 1)
    assert_refused(noise, "valid_when", n_over_d=3, activation="linear")


@pytest.mark.slow
def test_short_times_compare_two_members(d):
    point = POINT | {"ridge": 0, "time": 1e-4}
    found = rf.to_jax(d.short_time().chi)(**point)
    assert found == pytest.approx(rf.advantage(**point).chi, rel=1e-3)


@pytest.fixture(scope="module")
def folds():
    member = Member(P / K, N * (K - 1) / K, count=K)
    return rf.derive(Ensemble(member, shared_rows=N * (K - 2) / K))


@pytest.mark.slow
def test_two_folds_are_split_data(folds):
    point = {"p_over_n": [0.5, 3], "n_over_d": 2}
    for ridge in (0.01, "optimal"):
        found = folds.phase_map(**point, ridge=ridge, k=[2, 3])
        expected = rf.phase_map(**point, ridge=ridge, k=2, split_data=True)
        for name in ("chi", "total"):
            np.testing.assert_allclose(found[name].sel(k=2), expected[name], rtol=1e-9)
        # One fold is no ensemble, so the first step is from the single model.
        np.testing.assert_allclose(found.increment.cumsum("k"), found.chi, rtol=1e-9)
    tuned = rf.analysis.tuned(folds.model, "ridge", **point, k=2)
    np.testing.assert_allclose(tuned.chi, expected.chi, rtol=1e-9)


def test_an_increment_is_not_from_an_ensemble_that_cannot_exist():
    """Two such members would share more rows than each has, yet the formulas give a number."""
    d = rf.derive(Ensemble(Member(P / K, N / 2, count=K), shared_rows=1.2 * N / K))
    found = d.phase_map(p_over_n=[0.5, 3], n_over_d=2, ridge=0.1, k=[3, 4])
    np.testing.assert_allclose(found.increment.cumsum("k"), found.chi, rtol=1e-12)


def test_a_design_is_not_the_plain_or_the_timed_ensemble(d, folds):
    for form in (d, folds, d.limit("linear_ridgeless"), d.limit("linear")):
        for change in (lambda e: e.diff(S.time), lambda e: e.subs("time", 3)):
            with pytest.raises(ValueError, match="short_time"):
                change(form.total)
    with pytest.raises(ValueError, match="derived without subsample"):
        folds.total.diff(S.subsample)
    for call in (folds.classifier, lambda: folds.sgd):
        with pytest.raises(ValueError, match="without a design"):
            call()
    result = validation.simulate_ridge(
        input_dim=8, samples=16, widths=[8], ks=[2], ridge=0.01, time=3, trials=4, test_points=10
    )
    with pytest.raises(ValueError, match="has converged"):
        validation.compare(result, rf.derive(df=1 / S.kappa, t=1))
