"""Designs and spectra of a user's own."""

import pickle

import jax
import mpmath as mp
import numpy as np
import pytest
import sympy as sp
from matplotlib.mathtext import MathTextParser

import rftheory as rf
from rftheory import Ensemble, Member
from rftheory.symbolic.theory import general, pair
from validation.references import pairs as pair_reference

S = rf.derive().symbols
P, N, K, KAPPA = S.width, S.samples, S.k, S.kappa
share, eta = sp.symbols("share eta", positive=True)
w = sp.Symbol("w")
POINT = {"p_over_n": 1.5, "n_over_d": 3.0, "ridge": 0.02}
BLOCKS = {
    "df": 10 / (1 + KAPPA) + 100 * eta / (eta + KAPPA),
    "t": KAPPA / (1 + KAPPA) + KAPPA / (eta + KAPPA) / 2,
}
UNEQUAL = Ensemble(
    [Member(share * P, weight=w), Member((1 - share) * P, ridge=10 * S.ridge, weight=1 - w)]
)


def assert_same(found, expected, rel=1e-12):
    for name in rf.Risk.field_names():
        assert float(getattr(found, name)) == pytest.approx(getattr(expected, name), rel=rel), name


def test_the_plain_terms_come_from_the_pair_relation(monkeypatch):
    """Without the feedback through the gradients, the published risk is not reached."""
    monkeypatch.setitem(pair.RELATION, pair.Gamma, pair.U + pair.beta * pair.G * pair.Gamma)
    for name in ("solution", "parts"):
        monkeypatch.setattr(pair, name, getattr(pair, name).__wrapped__)
    with pytest.raises(ArithmeticError):
        general.derive_general.__wrapped__()


@pytest.mark.parametrize("design", [{"subsample": 0.6}, {"split_data": True}], ids=str)
def test_the_built_in_designs_are_what_the_kernels_compute(design):
    d = rf.derive(Ensemble.equal(**design, shared_features=S.shared_features))
    point = POINT | {"k": 3, "shared_features": 0.3, "nonlinear": 0.5}
    assert_same(d.evaluate(**point, dps=15), rf.risk(**point, **design))
    expected = rf.advantage(**point, **design)
    for name in ("chi", "increment", "ensemble_gain"):
        found = d.evaluate(getattr(d, name), **point, dps=15)
        assert float(found) == pytest.approx(getattr(expected, name), rel=1e-12)


def test_unequal_members_with_partial_overlaps():
    D = S.input_dim
    members = [Member(D, 2 * D, 0.01), Member(3 * D, 1.5 * D, 0.1)]
    d = rf.derive(Ensemble(members, shared_rows=D, shared_features=D / 2))
    assert float(d.evaluate(d.symbols.E_tilde_12 - 1, n_over_d=3)) == pytest.approx(
        0.4270533306, abs=1e-10
    )
    with mp.workdps(60):
        one, two = (mp.mpf(1), mp.mpf(2), mp.mpf("0.01")), (mp.mpf(3), mp.mpf(1.5), mp.mpf("0.1"))
        pairs = [
            (0.25, one, one, 2, 2, 1),
            (0.25, two, two, 1.5, 1.5, 3),
            (0.5, one, two, 1, 1, 0.5),
        ]
        expected = pair_reference.terms(pair_reference.Kernel.gaussian(), pairs, 4, 1)
    assert_same(
        d.evaluate(n_over_d=4), rf.Risk(*(float(expected[n]) for n in rf.Risk.field_names()))
    )


@pytest.mark.slow
def test_sympy_finds_the_best_weight_and_the_limit_of_many_members():
    d = rf.derive(UNEQUAL)
    (best,) = sp.solve(d.total.diff(w), w)
    expected = rf.mixture([0.3, 1.2], 3, [0.02, 0.2], "optimal").weights[0]
    assert float(d.evaluate(best, **POINT, share="0.2", dps=15)) == pytest.approx(
        expected, rel=1e-12
    )

    bagged = rf.derive(Ensemble(Member(P, S.subsample * N, count=K)))
    endless = bagged.evaluate(sp.limit(bagged.total, K, sp.oo), **POINT, subsample=0.5, dps=15)
    assert float(endless) == pytest.approx(
        rf.risk(**POINT, k=np.inf, split=False, subsample=0.5).total
    )


def test_derivatives_pass_through_every_root():
    d, point = rf.derive(UNEQUAL), POINT | {"w": 0.25}
    slope = d.derivative(d.total, "share")
    assert "[" not in str(slope)
    ends = [d.evaluate(d.total, **point, share=at) for at in ("0.2000000001", "0.1999999999")]
    assert float(d.evaluate(slope, **point, share="0.2", dps=15)) == pytest.approx(
        float((ends[0] - ends[1]) / 2e-10), rel=1e-9
    )
    assert {"g_1", "g_2"} <= set(map(str, d.plain(d.total).free_symbols))


@pytest.mark.slow
def test_a_derived_map_takes_the_limits_at_the_peak():
    d = rf.derive(Ensemble(Member(P / K, N / K, count=K), shared_rows=0))
    point = {"p_over_n": [0.5, 1, 3], "n_over_d": 2, "ridge": 0, "k": [1, 2], "noise_std": 0}
    found, expected = d.phase_map(**point), rf.phase_map(**point, split_data=True)
    for name in expected:
        np.testing.assert_allclose(found[name], expected[name], rtol=1e-12, atol=1e-14)


@pytest.fixture(scope="module")
def blocks():
    return rf.derive(**BLOCKS), rf.Spectrum([1, 0.01], [1, 0.5], 1, [10, 100])


def test_a_spectrum_of_ones_own(blocks):
    d, spectrum = blocks
    # Below the rank, at the peak, at the rank and past it, and for both limits of the ridge.
    sizes = {"width": [[80], [100], [220], [900]], "samples": [[[50]], [[110]], [[300]]]}
    point = sizes | {"ridge": [0, 1e-3, np.inf], "k": 2, "noise_std": 0.5}
    found = rf.to_jax(d.total)(**point, eta=0.01)
    np.testing.assert_allclose(found, spectrum.risk(**point).total, rtol=1e-11)
    point = {"width": 80, "samples": 50, "ridge": 1e-3, "k": 2, "noise_std": 1}
    assert_same(d.evaluate(**point, eta=0.01, dps=15), spectrum.risk(**point))


@pytest.mark.parametrize("name", ["eta", "width", "samples", "ridge"])
def test_its_derivatives_by_sympy_by_jax_and_by_differences(blocks, name, x64):
    d, point = blocks[0], {"width": 80.0, "samples": 50.0, "ridge": 1e-3, "k": 2, "eta": 0.01}
    step = sp.Rational(1, 10**12)
    ends = [
        d.evaluate(d.init, **point | {name: sp.Rational(point[name]) + s}, dps=30)
        for s in (step, -step)
    ]
    with mp.workdps(30):
        expected = float((ends[0] - ends[1]) * 10**12 / 2)
    assert float(d.evaluate(d.derivative(d.init, name), **point, dps=15)) == pytest.approx(
        expected, rel=1e-12
    )
    compiled = rf.to_jax(d.init)
    assert jax.grad(lambda at: compiled(**point | {name: at}))(point[name]) == pytest.approx(
        expected, rel=1e-11
    )


def test_unequal_members_on_that_spectrum(blocks):
    d = rf.derive(UNEQUAL, **BLOCKS)
    found = d.evaluate(width=100, samples=50, ridge=1e-3, share=0.25, w=0.25, eta=0.01, dps=15)
    assert_same(found, blocks[1].mixture([25, 75], 50, [1e-3, 1e-2], [0.25, 0.75], noise_std=1))


def test_a_power_law_of_infinitely_many_modes():
    d = rf.derive(df=KAPPA ** sp.Rational(-1, 2), t=sp.sqrt(KAPPA))
    found = d.evaluate(width=10**30, samples=100, ridge=0, noise_std=1, dps=15)
    # κ = 1/N², and each sum is half of its function.
    assert [float(found.bias), float(found.noise)] == pytest.approx([0.005, 1])


def test_formulas_are_shown_and_pickled():
    for d in (
        rf.derive(UNEQUAL, **BLOCKS),
        rf.derive(Ensemble.equal(S.subsample, False, S.shared_features)),
    ):
        assert pickle.loads(pickle.dumps(d.chi)) == d.chi
        assert "pair relation" in repr(d.steps) and "aligned" in d.general.latex()
        for equation in (eq for step in d.summary for eq in step.equations):
            MathTextParser("path").parse(f"${sp.latex(equation)}$")


def evaluated(design, **point):
    return rf.derive(design).evaluate(**POINT | point, dps=5)


THIRDS = [Member(P / 3, N / 2)] * 3


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: Ensemble([Member(P), Member(P)], shared_features=2 * P),
            "more than one of them has",
        ),
        (lambda: Ensemble([Member(P), Member(P)], shared_rows=N / 2), "too few to fit in N rows"),
        (lambda: Ensemble(THIRDS, shared_rows=0), "no arrangement of the rows"),
        (lambda: Ensemble(Member(P, 2 * N)), "must be at most N"),
        (lambda: evaluated(Ensemble(Member(P, N / 3, count=K), 0), k=4), "at k=4.*no arrangement"),
        (lambda: evaluated(UNEQUAL, share=1.5, w=0), "member 2 has width"),
        (lambda: evaluated(UNEQUAL, share=-1, w=0), "share must be positive"),
        (lambda: rf.derive(UNEQUAL).phase_map(**POINT, share=[0.5, 1], w=0), "share=1, member 2"),
        (lambda: rf.to_jax(rf.derive(UNEQUAL).bias)(**POINT, share=[0.5, 2], w=0), "member 2"),
        (lambda: evaluated(UNEQUAL, share=0.5, w=0, k=3), "unknown argument 'k'"),
        (lambda: evaluated(Ensemble.equal(0.5), split=False), "has its design built in"),
        (lambda: rf.derive().evaluate(**POINT, subsample=0.5), "^the .* subsample. A formula has"),
        (lambda: Ensemble([Member(P, weight=0.5), Member(P, weight=0.6)]), "sum to 11/10"),
        (lambda: Ensemble([Member(P, weight=1), Member(P)]), "for every member, or for none"),
        (lambda: Ensemble(THIRDS, shared_rows=[[0, 0], [0, 0]]), "3 × 3 table"),
        (lambda: Ensemble.equal(0.5, split_data=True), "choose one of them"),
        (lambda: rf.derive(Ensemble(Member(100))), "multiple of `width`"),
        (lambda: Member("P/2"), "number or a SymPy expression"),
        (lambda: Member(S.psi1), "built from the parameters"),
        (lambda: rf.derive(df=1 / KAPPA), "both df and t"),
        (lambda: rf.derive(df=KAPPA, t=KAPPA), "no spectrum has df"),
        (
            lambda: rf.derive(UNEQUAL, df=1 / sp.sqrt(KAPPA), t=sp.sqrt(KAPPA)),
            "ratios of polynomials",
        ),
        (lambda: rf.derive(UNEQUAL).short_time(), "without arguments"),
    ],
)
def test_mistakes(call, message):
    with pytest.raises(ValueError, match=message):
        call()
