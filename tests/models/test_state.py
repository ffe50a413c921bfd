"""A member's κ, df and df₂, and infinitely many rows."""

import warnings

import numpy as np
import pytest
from scipy import optimize

import rftheory as rf

_INDEX = np.arange(1.0, 301)
LAW = rf.Spectrum(_INDEX**-1.5 / 2.5, _INDEX**-2.5, input_dim=7)


def sums(spectrum, kappa):
    learned = spectrum.eigenvalues / (spectrum.eigenvalues + np.asarray(kappa)[..., None])
    df = learned @ spectrum.multiplicity + spectrum.tail_trace / kappa
    return df, learned**2 @ spectrum.multiplicity


def test_the_state_of_a_spectrum_solves_the_fixed_point():
    found = LAW.state(width=[40, 200, 2000], samples=100, ridge=0.01, k=2)
    np.testing.assert_allclose([found.df, found.df2], sums(LAW, found.kappa), 1e-12)
    ridge = found.kappa * (1 - found.df / found.member_width) * (1 - found.df / 100)
    np.testing.assert_allclose(ridge, 0.01 / 7, 1e-11)


def test_gaussian_inputs_have_it_in_units_of_the_dimension():
    limit = rf.state(2, 3, 0.01, 4, activation="tanh")
    finite = rf.Spectrum.gaussian(50, "tanh").state(300, 150, 0.01, 4, noise_std=1)
    scales = {"member_width": 150, "kappa": 1 / 50, "df": 50, "df2": 50, "disagreement": 1}
    assert vars(finite) == pytest.approx({n: s * vars(limit)[n] for n, s in scales.items()}, 1e-11)


def test_its_limits_in_the_ridge():
    gaussian = rf.state(2, 3, [0, np.inf], activation="linear")
    for found, rank in ((gaussian, 1), (LAW.state(900, 600, [0, np.inf]), 300)):
        assert found.kappa.tolist() == [0, np.inf]
        np.testing.assert_allclose([found.df, found.df2], [[rank, 0]] * 2, 1e-13)


@pytest.mark.slow
def test_in_time_it_sums_the_learned_share_of_each_mode():
    times = np.array([1e-6, 3, 1e4, 0])
    found = LAW.state(np.inf, np.inf, 0, time=times)
    learned = -np.expm1(-7 * times[:, None] * LAW.eigenvalues)
    np.testing.assert_allclose([found.df, found.df2], [learned.sum(1), (learned**2).sum(1)], 1e-7)
    np.testing.assert_allclose(sums(LAW, found.kappa[:3])[0], found.df[:3], 1e-10)
    assert found.kappa[3] == np.inf


@pytest.mark.slow
def test_long_training_ends_at_the_state_of_the_ridge_fit_at_depth():
    stopped, converged = (rf.state(2, 3, 0.1, 4, depth=3, time=time) for time in (1e4, np.inf))
    assert vars(stopped) == pytest.approx(vars(converged), rel=1e-9)
    assert converged.df2 == pytest.approx((0.25 / (0.25 + converged.kappa)) ** 2, rel=1e-13)


@pytest.mark.slow
def test_a_mixture_has_it_for_each_member():
    point = {"width_1": 30, "width_2": 80, "ridge_1": 0.1, "ridge_2": 0.01, "samples": 100}
    names = ["kappa", "df", "df2", "disagreement", "error_products"]
    found = rf.analysis.phase_map(LAW.mixture_model(2), fields=names, **point)
    alone = LAW.state([30, 80], 100, [0.1, 0.01])
    for name in names[:3]:
        np.testing.assert_allclose(found[name], vars(alone)[name], 1e-11)
    apart = [1, -1] @ found.error_products.values @ [1, -1]
    np.testing.assert_allclose(found.disagreement, [[0, apart], [apart, 0]], 1e-12)


@pytest.mark.slow
def test_a_data_set_has_about_the_state_of_its_plain_spectrum():
    x = np.random.default_rng(0).standard_normal((300, 30))
    with warnings.catch_warnings(action="ignore", category=rf.PredictionWarning):
        rows, plain = (rf.Spectrum.from_data(x, x[:, 0], corrected=c) for c in (True, False))
        found, expected = (vars(each.state(200, 200, 0.1, 2)) for each in (rows, plain))
        totals = rows.risk(100, 200, 0.1, [1, 2], split=False).total
        with pytest.raises(ValueError, match="300 rows cannot tell"):
            rows.risk(100, np.inf, 0.1)
    assert found.pop("disagreement") == pytest.approx(4 * (totals[0] - totals[1]))
    assert found == pytest.approx({name: expected[name] for name in found}, rel=0.02)


def test_infinitely_many_rows_leave_the_bias_and_the_variance_of_the_features():
    def miss(log_kappa):
        return (kappa := np.exp(log_kappa)) * (1 - sums(LAW, kappa)[0] / 20) - 0.01 / 7

    kappa = np.exp(optimize.brentq(miss, -20, 5, xtol=1e-14))
    missed = kappa / (LAW.eigenvalues + kappa)
    df, df2 = sums(LAW, kappa)
    init = (df - df2) / (20 - df2) * (LAW.target_power @ (missed * (1 - missed)))
    found = LAW.risk(40, np.inf, 0.01, 2, noise_std=3)
    assert (found.samp, found.noise) == (0, 0)
    assert (found.bias, found.init) == pytest.approx(
        (LAW.target_power @ missed**2, init / 2), 1e-11
    )
    assert found.train == pytest.approx(found.total + 9)


def test_infinitely_many_rows_of_gaussian_inputs_are_the_limit_of_many():
    point = {"p_over_d": [[1e-15], [1], [4], [1e3]], "ridge": [0, 1e-60, 0.1, 1e60, np.inf], "k": 2}
    for question in (rf.risk, rf.advantage):
        endless, many = (vars(question(n_over_d=n, **point)) for n in (np.inf, 1e15))
        for name, values in endless.items():
            np.testing.assert_allclose(values, many[name], 1e-9, 1e-11, err_msg=name)
    assert rf.risk(p_over_d=np.inf, n_over_d=np.inf, ridge=0.25).total == pytest.approx(0.25)
    with pytest.raises(ValueError, match="give p_over_d"):
        rf.risk(1, np.inf, 0.1)


@pytest.mark.slow
def test_searches_take_infinitely_many_rows():
    endless, many = (LAW.optimal_ridge(40, n, noise_std=1, k=2) for n in (np.inf, 1e15))
    assert endless.total == pytest.approx(many.total, rel=1e-9)
    np.testing.assert_allclose(
        LAW.sign_changes(np.inf, 1e-9, max_width=1e4, min_width=1),
        LAW.sign_changes(1e15, 1e-9, max_width=1e4, min_width=1),
    )
