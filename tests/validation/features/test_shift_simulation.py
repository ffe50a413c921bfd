"""Shifted test inputs, the bootstrap and the disagreement are simulated, and judged."""

import numpy as np
import pytest
from sklearn.ensemble import BaggingRegressor
from sklearn.linear_model import Ridge

import rftheory as rf
from rftheory import validation
from rftheory.validation.running import estimates

SIZES = {"input_dim": 60, "samples": 120, "ridge": 1e-2, "trials": 16, "test_points": 100}
SHIFT = {"variances": [1.6, 0.4], "test_variances": [0.4, 1.6]}


def failures(result, *theory):
    table = validation.compare(result, *theory).table
    return set(table.index[table.verdict == "FAIL"])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ridge-shift", "ridge-shift-unshifted"])
def test_the_recorded_study_agrees_and_a_subsample_does_not(name, recorded):
    result = recorded(name)
    table = validation.compare(result).table
    assert result.input_dim >= 200 and set(table.verdict[["total", "disagreement"]]) == {"pass"}
    assert table.median_gap[["total", "disagreement"]].max() < 0.02
    drawn = result.sel(design=["bootstrap", "bootstrap of half"], time=np.inf)
    wrong = validation.compare(drawn.assign_coords(bootstrap=0 * drawn.bootstrap)).cells.failed
    assert wrong.sel(term=["total", "disagreement"]).any("width").all()


@pytest.mark.slow
def test_the_recorded_shift_fails_the_theory_of_none(recorded):
    shifted, unshifted = recorded("ridge-shift"), recorded("ridge-shift-unshifted")
    plain = shifted.sel(design="plain split", time=np.inf)
    failed = failures(plain, validation.spectrum_of(unshifted))
    assert {"bias", "total", "disagreement"} <= failed and "train" not in failed


def test_a_shift_keeps_the_training_error_and_a_nonlinear_targets_power():
    given = SIZES | SHIFT | {"ridge": 1e12, "nonlinear": 1, "noise_std": 0, "teachers": 8}
    shifted, plain = (
        validation.simulate_ridge(**given | {"test_variances": variances}, widths=[2], ks=[1])
        for variances in ([0, 2], None)
    )
    assert abs(shifted.total - 2) < 3 * shifted.total_se < 0.2
    assert shifted.train == plain.train and shifted.total != plain.total


@pytest.mark.slow
def test_a_spectrum_with_test_eigenvalues():
    modes = {"eigenvalues": [0.02, 0.002], "target_power": [0.6, 0.4], "multiplicity": 30}
    given = SIZES | {"input_dim": None, "ridge": 1e-3, "teachers": 8, "noise_std": 0.5}
    shifted = modes | {"test_eigenvalues": [0.01, 0.008]}
    result = validation.simulate_ridge(**given, spectrum=shifted, widths=[32, 64])
    assert validation.compare(result).table.verdict["disagreement"] == "pass"
    assert not failures(result) and "shifted" in validation.report(result).heading
    assert {"total", "disagreement"} <= failures(result, rf.Spectrum(**modes))


@pytest.mark.slow
def test_mixtures_take_each_row_design_and_one_member_has_a_disagreement():
    two, three = {"shares": [0.25, 0.75], "weights": [0.3, 0.7]}, {"shares": [0.25, 0.25, 0.5]}
    designs = {
        "split": two | {"split_data": True},
        "bagged": three | {"subsample": 0.5},
        "bootstrap": two | {"bootstrap": True},
        "one": {"k": 1, "shared_features": 0.75},
    }
    result = validation.simulate_ridge(**SIZES, teachers=8, widths=[64], designs=designs)
    cells = validation.compare(result).cells
    assert not cells.failed.any() and cells.resolved.sel(term="disagreement").all()
    wrong = result.assign_coords(
        split_data=0 * result.split_data,
        member_samples=0 * result.member_samples + 120,
        bootstrap=0 * result.bootstrap,
        common_width=0 * result.common_width,
    )
    assert validation.compare(wrong).cells.failed.sel(term="disagreement").all()


@pytest.mark.slow
def test_sgd_takes_row_designs_under_a_shift():
    training = rf.SGD(0.003, 200, batch_size=10, readout_variance=1)
    given = SIZES | SHIFT | {"widths": [32, 256], "ks": [2], "training": training, "trials": 24}
    result = validation.simulate_sgd(**given, subsample=0.5)
    assert validation.compare(result).passed
    assert validation.compare(result).table.verdict["disagreement"] == "pass"
    assert failures(result.assign_coords(member_samples=120))
    drawn = validation.simulate_sgd(**given | {"trials": 2}, subsample=0.5, bootstrap=True)
    assert "no theory of SGD with the bootstrap" in " ".join(validation.report(drawn).text.split())


@pytest.mark.slow
def test_ones_own_bootstrap_is_judged_in_time():
    def design(bootstrap):
        return rf.Ensemble(rf.Member(rf.derive().symbols.width / 2, count=2, bootstrap=bootstrap))

    result = validation.simulate_ridge(
        **SIZES, teachers=8, widths=[64], design=design(True), time=10
    )
    assert validation.compare(result, rf.derive(design(True))).passed
    assert "disagreement" in failures(result, rf.derive(design(False)))


@pytest.mark.slow
def test_a_ridgeless_bootstrap_has_its_peak_at_the_distinct_rows():
    given = SIZES | {"ridge": 0, "trials": 2, "input_dim": 10, "samples": 32, "test_points": 4}
    result = validation.simulate_ridge(**given, widths=[8, 17, 24], ks=[1], bootstrap=True)
    judged = validation.compare(result).cells.judged.sel(term=["total", "chi"], k=1)
    assert judged.values.tolist() == [[True, False, False]] * 2


@pytest.mark.slow
def test_the_bootstrap_is_scikit_learns_bagging():
    """Its members have all their features in common. A subsample of as many rows is told apart."""
    dimension, samples, width, ridge, members = 200, 400, 128, 0.01, 2

    def bagging(x, y, x_test, rng):
        theta = rng.standard_normal((dimension, width)) / dimension**0.5
        member = Ridge(samples * width * ridge / dimension, fit_intercept=False)
        model = BaggingRegressor(member, members, random_state=int(rng.integers(2**31)))
        return model.fit(np.tanh(x @ theta), y).predict(np.tanh(x_test @ theta))

    found = validation.bias_variance(bagging, input_dim=dimension, samples=samples, trials=30)
    point = {"k": members, "activation": "tanh", "shared_features": 1}
    right, wrong = (
        rf.risk(width / samples, samples / dimension, ridge, **point, **rows)
        for rows in ({"bootstrap": True}, {"subsample": 1})
    )
    for term in ("bias", "init", "noise", "total"):
        assert abs(found[term] - getattr(right, term)) < 3 * found[f"{term}_se"], term
    assert found.total_se < 0.02 * found.total
    assert abs(found.total - wrong.total) > 5 * found.total_se


def test_a_quantity_that_some_stored_trials_lack_is_left_out():
    plain, full = {"total": np.ones(1)}, {"total": np.full(1, 3.0), "disagreement": np.ones(1)}
    for trials in ([plain, full, full], [full, plain, full]):
        found, _ = estimates.combine(trials)
        assert found == {"total": pytest.approx([7 / 3]), "total_se": pytest.approx([2 / 3])}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"bootstrap": True, "split_data": True}, "choose one of them"),
        ({"variances": [1] * 7}, "7 values for 60 inputs"),
        ({"test_variances": [1, -1]}, "test_variances must be zero or positive"),
        ({"input_dim": None, "spectrum": {"modes": 9}, **SHIFT}, "its own test_eigenvalues"),
        ({"input_dim": None, "spectrum": {"modes": np.inf}}, r"endlessly many.*power_law\(2000\)"),
    ],
)
def test_mistakes(change, message):
    with pytest.raises(ValueError, match=message):
        validation.simulate_ridge(**SIZES | {"widths": [64]} | change)
