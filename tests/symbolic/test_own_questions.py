"""A derivation with the state, a time, a spectrum, shifted test inputs and the bootstrap."""

import pickle

import jax
import numpy as np
import pytest
import sympy as sp

import rftheory as rf
from rftheory import Ensemble, Member
from rftheory.symbolic.compiling.evaluation import evaluate
from rftheory.symbolic.derived.fields import fields_of

S = rf.derive().symbols
P, N, K, KAPPA = S.width, S.samples, S.k, S.kappa
POINT = {"p_over_n": 2, "n_over_d": 3, "ridge": 0.01, "k": 4}
SIZES = {"width": 250, "samples": 400, "ridge": 0.01, "noise_std": 0.5, "k": 2}
TERMS = ("bias", "samp", "init", "noise", "train")
EVERY = (*TERMS, "chi", "p", "px", "x_noise", "px_noise", "kappa", "df", "df2", "disagreement")
RELU = (0.5, (0.25 - 0.5 / np.pi) ** 0.5)


def swapped(activation=RELU):
    """Half of the inputs have the variance 1.8 and half 0.2. On test inputs they change places."""
    variances, powers = np.repeat([1.8, 0.2], 100), np.repeat([0.008, 0.002], 100)
    signal = np.sqrt(powers / variances)
    return rf.Spectrum.gaussian(
        200, activation, signal, variances=variances, test_variances=variances[::-1]
    )


def exactly(d, names, **point):
    found = evaluate([fields_of(d._origin)[name] for name in names], point, 13)
    return dict(zip(names, map(float, found), strict=True))


def assert_agrees(found, model, rel=1e-10, **point):
    expected = rf.analysis.evaluate(model, fields=list(found), **point)
    for name, value in found.items():
        np.testing.assert_allclose(value, expected[name], rtol=rel, atol=1e-14, err_msg=name)


def test_the_papers_state_solves_its_equations(d):
    kappa, df, df2 = (float(d.evaluate(e, **POINT, dps=15)) for e in (KAPPA, S.df, S.df2))
    learned = 0.25 / (0.25 + kappa)
    assert [df, df2] == pytest.approx([learned + RELU[1] ** 2 / kappa, learned**2], rel=1e-13)
    assert kappa * (1 - df / 1.5) * (1 - df / 3) == pytest.approx(0.01, rel=1e-13)
    assert rf.to_jax(KAPPA * S.psi2)(**POINT) == pytest.approx(3 * kappa, rel=1e-13)


@pytest.mark.parametrize("name", ["k", "ridge", "n_over_d"])
def test_kappa_is_a_variable_and_yet_moves_with_the_root(d, name):
    assert (1 / (1 + KAPPA)).diff(KAPPA) == -1 / (1 + KAPPA) ** 2
    step = sp.Rational(1, 10**9)
    rise = KAPPA.subs(S[name], S[name] + step) - KAPPA.subs(S[name], S[name] - step)
    ratio = d.evaluate(rise / (2 * step) / KAPPA.diff(S[name]), **POINT, dps=15)
    assert float(ratio) == pytest.approx(1, rel=1e-12)


def test_infinite_sizes_are_limits(d):
    for name, at in (
        ("infinite_data", {"p_over_d": 2, "n_over_d": np.inf}),
        ("infinite_width", {"p_over_n": np.inf, "n_over_d": 2}),
    ):
        difference = d.total - d.limit(name).total
        assert abs(d.evaluate(difference, **at, ridge=0.1, dps=5)) < 1e-25
    # In float64 the difference would be zero, however large a number stood for the budget.
    scaled = rf.to_jax(d.chi * S.p_over_n)(p_over_n=np.inf, n_over_d=10, ridge=0.01)
    slope = d.evaluate(d.series("infinite_width", 1).chi, p_over_n=1, n_over_d=10, ridge=0.01)
    assert scaled == pytest.approx(float(slope), rel=1e-13)


@pytest.mark.slow
@pytest.mark.parametrize(
    "keywords",
    [
        {"subsample": 1, "time": np.inf, "depth": 1, "split": False, "mu_ratio": 0.3},
        {"subsample": 0.5, "shared_features": 0.2, "time": 3},
    ],
    ids=str,
)
def test_to_jax_takes_the_keywords_of_risk(d, keywords):
    expected = rf.risk(**POINT, **keywords)
    found = rf.to_jax(K * d.init / d.total if "split" in keywords else K * sp.log(d.total))
    value = expected.init / expected.total if "split" in keywords else np.log(expected.total)
    assert found(**POINT, **keywords) == pytest.approx(4 * value, rel=1e-12)


@pytest.mark.parametrize(
    "keyword",
    [{"subsample": 0.5}, {"split_data": True}, {"shared_features": 0.5}, {"bootstrap": True},
     {"depth": 2}, {"shared_layers": 1}, {"time": 1}],
    ids=str,
)  # fmt: skip
def test_no_keyword_is_ignored(d, keyword):
    for expr in (d.total.diff(S.ridge), d.bias.subs(K, 1), S.c, d.limit("ridgeless_over").bias, K):
        with pytest.raises(ValueError, match=f"takes no {next(iter(keyword))}. "):
            rf.to_jax(expr)(**POINT, **keyword)


@pytest.mark.parametrize(
    ("depth", "shared", "expected"),
    [
        (1, 0, [1.0373187366, 1.6076201028, 1.9890857643]),
        pytest.param(3, 1, [1.6224923161, 2.2427046547, 2.0331893342], marks=pytest.mark.slow),
    ],
)
def test_the_values_for_shifted_inputs(depth, shared, expected):
    d = rf.derive(Ensemble(Member([P] * depth, count=K), shared_layers=shared), spectrum=swapped())
    found = exactly(d, ("bias", "total", "disagreement"), **SIZES)
    assert list(found.values()) == pytest.approx(expected, abs=5e-11)


@pytest.mark.slow
def test_a_shift_in_symbols_of_ones_own():
    v, tail = sp.Symbol("v", positive=True), sp.Rational(RELU[1] ** 2)
    modes = [(sp.Rational(9, 4000), v / 800, 0.8), (sp.Rational(1, 4000), (2 - v) / 800, 0.2)]

    def sums(column):
        df = sum(100 * mode[column] / (mode[0] + KAPPA) for mode in modes) + tail / KAPPA
        return df, sum(m[2] * (m[column] / m[0]) * KAPPA / (m[0] + KAPPA) for m in modes)

    given = dict(zip(("df", "t", "test_df", "test_t"), sums(0) + sums(1), strict=True))
    d = rf.derive(Ensemble(Member(P, count=K)), **given)
    assert not d.train.has(v) and d.derivative(d.total, "v", 2) == 0
    found = d.evaluate(d.total, **SIZES, input_dim=200, v="0.2", dps=12)
    assert float(found) == pytest.approx(1.6076201028, abs=5e-11)
    with pytest.raises(ValueError, match="not that of any spectrum"):
        d.evaluate(d.total, **SIZES, input_dim=200, v=30)


def test_the_values_for_the_bootstrap():
    found = exactly(rf.derive(Ensemble.equal(bootstrap=True)), TERMS[:4], **POINT)
    expected = [0.1473314977, 0.02134653001, 0.1276370181, 0.3886511357]
    assert list(found.values()) == pytest.approx(expected, abs=5e-11)


@pytest.mark.slow
def test_the_bootstrap_is_differentiated_and_has_limits(x64):
    d = rf.derive(Ensemble.equal(S.subsample, bootstrap=True))
    ends = [d.evaluate(d.noise, **POINT, subsample=s, dps=20) for s in ("0.7000001", "0.6999999")]
    expected = float(ends[0] - ends[1]) / 2e-7
    slope = d.evaluate(d.derivative(d.noise, "subsample"), **POINT, subsample=0.7, dps=10)
    assert float(slope) == pytest.approx(expected, rel=1e-7)
    compiled = rf.to_jax(d.noise)
    assert jax.grad(lambda at: compiled(**POINT, subsample=at))(0.7) == pytest.approx(
        expected, 1e-7
    )
    at = {"n_over_d": 3, "ridge": 0.01, "k": 4, "subsample": 0.7, "dps": 10}
    wide = d.evaluate(d.limit("infinite_width").total, **at)
    assert float(wide) == pytest.approx(float(d.evaluate(d.total, **at, p_over_n=1e12)), 1e-9)


@pytest.mark.slow
def test_every_field_is_the_engines_with_a_shift_the_bootstrap_and_depth():
    spectrum, design = swapped("relu"), {"subsample": 0.8, "bootstrap": True}
    design |= {"depth": 3, "shared_layers": 2}
    d = rf.derive(Ensemble.equal(**design), spectrum=spectrum)
    assert_agrees(exactly(d, EVERY, **SIZES), spectrum.model, **SIZES, **design)
    assert pickle.loads(pickle.dumps(d.total)) == d.total


@pytest.mark.slow
def test_layers_on_a_spectrum_compile_and_have_slopes():
    d = rf.derive(depth=2, spectrum=swapped("relu"))
    ends = [d.evaluate(d.total, **SIZES | {"width": 250 + step}, dps=15) for step in (1e-4, -1e-4)]
    slope = rf.to_jax(d.derivative(d.total, "width"))(**SIZES)
    assert slope == pytest.approx(float(ends[0] - ends[1]) / 2e-4, rel=1e-7)


@pytest.mark.slow
def test_unlike_members_in_time_are_a_mixture():
    d = rf.derive(Ensemble([Member(P / 4, N / 2), Member(P, N / 2, 3 * S.ridge)]))
    found = d.phase_map(fields=TERMS, p_over_n=2, n_over_d=3, ridge=0.01, time=[5, np.inf])
    expected = rf.mixture([0.5, 2], 3, [0.01, 0.03], time=[[5], [np.inf]], subsample=0.5)
    for name in TERMS:
        np.testing.assert_allclose(found[name], getattr(expected, name), rtol=1e-9)


@pytest.mark.slow
def test_a_long_time_gives_the_formulas_of_any_overlaps():
    members = [Member(P / 2, N / 2, count=K), Member(P, N * 3 / 4, 2 * S.ridge)]
    overlaps = {"shared_rows": N / 3, "shared_features": P / 8}
    d = rf.derive(Ensemble(members, **overlaps), spectrum=swapped())
    names = [name for name in EVERY if name not in ("kappa", "df", "df2")]
    assert_agrees(exactly(d, names, **SIZES), d.model, rel=1e-8, **SIZES, time=1e9)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Ensemble(Member(P, count=K, bootstrap=True), 0), "leave shared_rows out"),
        (lambda: Ensemble.equal(split_data=True, bootstrap=True), "choose one of them"),
        (lambda: rf.derive(spectrum=[1, 2]), "must be a rftheory.Spectrum"),
        (lambda: rf.derive(df=1 / KAPPA, t=1, test_df=1 / KAPPA), "both test_df and test_t"),
        (
            lambda: rf.derive(df=1 / KAPPA, t=1).phase_map(width=1, samples=2, ridge=1, time=1),
            "needs the modes themselves",
        ),
    ],
)
def test_mistakes(call, message):
    with pytest.raises(ValueError, match=message):
        call()
