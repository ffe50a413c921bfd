"""A data set's plain spectrum: its kernel, its uncertainty and its cautions."""

import json
import re
import warnings
from functools import partial

import mpmath as mp
import numpy as np
import pytest
import sympy as sp
from scipy import special

import rftheory as rf
from rftheory import validation
from rftheory.spectra.kernel_matrix import lower_kernel
from validation.references import ridge as reference

pytestmark = [
    pytest.mark.filterwarnings("ignore:with almost no ridge"),
    pytest.mark.filterwarnings("error:(?!with almost no ridge):rftheory.PredictionWarning"),
]


plain = partial(rf.Spectrum.from_data, corrected=False)


def sample(rows, dim=20, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((rows, dim))
    return x, np.stack([np.sin(x[:, 0]), x[:, 1] * x[:, 2]], 1) + 0.3 * rng.standard_normal(
        (rows, 2)
    )


@pytest.fixture(scope="module")
def spectrum():
    return plain(*sample(300))


@pytest.mark.parametrize(
    ("activation", "function", "tolerance"),
    [
        ("relu", lambda z: np.maximum(z, 0), 2e-5),
        ("leaky_relu(0.3)", lambda z: np.maximum(z, 0.3 * z), 2e-5),
        ("abs", abs, 2e-5),
        ("linear", lambda z: z, 1e-12),
        ("sign", np.sign, 3e-3),
        ("tanh", np.tanh, 1e-8),
        ("gelu", lambda z: z * special.ndtr(z), 1e-8),
        (sp.sin, np.sin, 1e-8),
        (lambda z: np.clip(z, 0, 1), lambda z: np.clip(z, 0, 1), 1e-4),
        ((0.5, 0.2), lambda z: 0.5 * z + 0.2 * (z**2 - 1) / np.sqrt(2), 1e-8),
    ],
)
def test_the_kernel_is_the_mean_over_weights(activation, function, tolerance):
    x = np.array([[1, 0.5], [-2, 1], [1, 0.6], [0, 0], [-1, -0.5], [2, 1]])
    # θ in polar form: Gauss–Legendre in its length, and the midpoint rule in its angle.
    lengths, weights = np.polynomial.legendre.leggauss(200)
    lengths, angles = 5 * (lengths + 1), (np.arange(2000) + 0.5) * 2 * np.pi / 2000
    mass = 5 * weights * lengths * np.exp(-(lengths**2) / 2) / 2000
    features = function((x @ [np.cos(angles), np.sin(angles)] / np.sqrt(2))[..., None] * lengths)
    expected = np.einsum("ial,jal,l->ij", features, features, mass, optimize=True)
    found = lower_kernel(x, rf.activation(activation))
    np.testing.assert_allclose(np.tril(found), np.tril(expected), atol=tolerance)


def test_the_kernel_across_tiles_is_the_closed_form_for_erf():
    x = sample(450, dim=8)[0]
    gram = x @ x.T / 8
    spread = np.sqrt(1 + 2 * np.diag(gram))
    expected = float(2 / mp.pi) * np.arcsin(2 * gram / np.outer(spread, spread))
    np.testing.assert_allclose(
        np.tril(lower_kernel(x, rf.activation("erf"))), np.tril(expected), atol=1e-7
    )


@pytest.mark.parametrize(("width", "ridge"), [(8, 0), (20, 1e-3), (500, 0), (500, 1)])
def test_the_correction_matches_mpmath(width, ridge):
    x, y = sample(24)
    small = plain(x, x[:, :2] + 0.1 * y)
    point = {"width": width, "samples": 10, "ridge": ridge, "k": 2, "noise_std": 0.3}
    found = small.risk(**point)
    for name, expected in reference.spectrum_risk(small, **point).items():
        assert reference.relative_error(getattr(found, name), expected) < 1e-9, name


@pytest.mark.parametrize("ridge", [0, 1e-2])
def test_at_all_the_rows_a_wide_model_gets_generalised_cross_validation(spectrum, ridge):
    x, y = sample(300)
    kernel = np.tril(lower_kernel(x, rf.activation("relu")))
    inverse = np.linalg.inv(kernel + np.tril(kernel, -1).T + 300 * ridge / 20 * np.eye(300))
    expected = np.sum((inverse @ y) ** 2) / 300 / (np.trace(inverse) / 300) ** 2
    with pytest.warns(rf.PredictionWarning, match="over half"):
        assert spectrum.risk(1e14, 300, ridge).total == pytest.approx(expected, rel=1e-8)


def test_a_linear_activation_gives_the_error_of_least_squares():
    x, _ = sample(1500, dim=10)
    y = x[:, 0] + np.random.default_rng(1).standard_normal(1500)
    noise = np.linalg.lstsq(x, y)[1].item() / (1500 - 10)
    found = plain(x, y, "linear").risk(100, [10, 40], 0).total
    assert found == pytest.approx([np.inf, noise * 40 / (40 - 10)])


@pytest.mark.slow
@pytest.mark.parametrize("is_clean", [False, True])
def test_the_standard_error_is_the_scatter_between_draws(is_clean):
    asked = (np.array([10, 60, 400]), 60, 1e-2, 2)
    samples = [sample(300, seed=seed) for seed in range(40)]
    draws = [plain(x, x[:, 0] if is_clean else y) for x, y in samples]
    for name, method in (("total", "risk"), ("chi", "advantage")):
        values = [getattr(getattr(draw, method)(*asked), name) for draw in draws]
        stated = np.mean([getattr(draw.standard_error(*asked), name) for draw in draws], axis=0)
        # The deviation of 40 values is itself uncertain by 11%.
        np.testing.assert_allclose(stated, np.std(values, axis=0, ddof=1), rtol=0.35)


def test_errors_are_infinite_at_the_peak_and_zero_for_a_given_spectrum(spectrum):
    at_peak = spectrum.phase_map(50, 50, 0, [1, 2])
    assert np.isinf([at_peak.total_se[0], at_peak.chi_se[1]]).all()
    assert at_peak.chi_se[0] == 0 < at_peak.total_se[1] < np.inf
    assert rf.Spectrum([1], [1]).standard_error(3, 3, 1).total == 0


def test_nothing_is_scaled_and_outputs_add(spectrum):
    x, y = sample(300)
    parts = [plain(2 * x, 3 * column).risk(40, 30, 4e-2).bias for column in y.T]
    assert sum(parts) == pytest.approx(9 * spectrum.risk(40, 30, 1e-2).bias)


def test_large_data_is_subsampled_with_the_seed():
    first, again, other = (plain(*sample(300), max_samples=50, seed=s) for s in (1, 1, 2))
    assert first.rows == 50
    assert (first.eigenvalues == again.eigenvalues).all()
    assert (first.eigenvalues != other.eigenvalues).all()


def test_a_question_past_the_rows_is_refused(spectrum):
    assert np.isfinite(spectrum.risk([100, 1e9], [1e9, 100], 1e-2).total).all()
    errors = spectrum.standard_error(400, 400, 1e-2, k=4)
    assert 0 < errors.total < spectrum.risk(400, 400, 1e-2, k=4).total < errors.chi == np.inf
    for ask in (spectrum.risk, spectrum.advantage, spectrum.phase_map, spectrum.plan):
        with pytest.raises(ValueError, match=r"reaches 301, past .* 300 rows"):
            ask(400, 301, 1e-2)
    with pytest.warns(rf.PredictionWarning, match="less than one feature") as caught:
        spectrum.risk(4, 10, 1e-2, k=5)
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda x: np.vstack([x[:100], x[:100]]), "100 of 200 rows of x repeat"),
        (lambda x: x * (np.arange(200) > 9)[:, None], "10 of 200 rows of x are all zero"),
        (lambda x: x * np.where(np.arange(20) == 3, 1e4, 1), "column 3 of x is far larger"),
        (lambda x: 255 * x, "mean square"),
        (lambda x: x * np.where(np.arange(200) < 5, 6, 1)[:, None], "norms vary"),
        (lambda x: x[:, :1], "only 1 columns"),
        (lambda x: np.ones_like(x), "only 0 columns|repeat"),
    ],
)
@pytest.mark.parametrize("activation", ["relu", "tanh"])
def test_awkward_data_warns_and_gives_numbers(spoil, message, activation):
    x, y = sample(200)
    with pytest.warns(rf.PredictionWarning) as caught:
        found = rf.Spectrum.from_data(spoil(x), y, activation)
    assert any(re.search(message, str(w.message)) for w in caught)
    grid = found.phase_map([6, 50, 500], 40, [0, 1e-2, np.inf])
    assert np.isfinite(grid.to_dataarray()).all()
    assert (grid[list(rf.Risk.field_names())].to_dataarray() >= 0).all()


def test_a_constant_column_is_no_fault():
    x, y = sample(200)
    padded = plain(np.hstack([x, np.zeros((200, 20))]), y)
    # Twice the dimension halves both the kernel and its ridge λ/D.
    assert padded.risk(50, 40, 0.1).total == pytest.approx(plain(x, y).risk(50, 40, 0.1).total)


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        (np.zeros((9, 3)), np.ones(9), "feature is zero"),
        (np.ones((9, 3)), np.ones(8), "9 rows but y has 8"),
        (np.ones((3, 3)), np.ones(3), "at least 5"),
        (np.full((9, 3), np.nan), np.ones(9), r"x\[0, 0\] is nan"),
        (np.full((9, 3), 1e200), np.ones(9), "rescale"),
        (np.ones((9, 3)), list("abcabcabc"), "y must be"),
    ],
)
def test_bad_data_is_refused(x, y, message):
    with pytest.raises(ValueError, match=message):
        plain(x, y)


def test_a_saved_spectrum_predicts_the_same(spectrum, tmp_path):
    path = tmp_path / "spectrum.json"
    for saved in (
        spectrum,
        rf.Spectrum.from_data(*sample(300)),
        rf.Spectrum([1], [1], 4, 4, 0.1, 0.2),
    ):
        saved.save(path)
        assert rf.Spectrum.load(path).phase_map(9, 7, 0.1).identical(saved.phase_map(9, 7, 0.1))
    for text, message in (
        ("{", "whole JSON"),
        (json.dumps({"format_version": 5}), "upgrade"),
        (json.dumps({"format_version": 1}), "does not hold"),
    ):
        path.write_text(text)
        with pytest.raises(ValueError, match=message):
            rf.Spectrum.load(path)


@pytest.fixture(scope="module")
def on_digits():
    return validation.simulate_ridge(
        data=rf.load_data("digits"), samples=100, widths=[20, 100, 600], ridge=1e-3,
        noise_std=0.1, weight_variance=0.5, activation="tanh", trials=20,
    )  # fmt: skip


@pytest.mark.slow
def test_a_simulation_on_data_is_judged_by_its_spectrum(on_digits):
    verdict = validation.compare(on_digits)
    assert verdict.passed
    assert verdict.table.worst_gap["total"] < 0.1
    assert "M = 1,438" in repr(verdict)
    assert len(validation.plot_simulation(on_digits).lines[-1].get_xdata()) > 100


def test_another_targets_spectrum_fails(on_digits):
    data = rf.load_data("digits")
    wrong = plain(data.x, np.roll(data.y, 1, axis=0), "tanh", max_samples=500)
    assert validation.compare(on_digits, wrong).outcome == "fail"


def test_cells_past_the_spectrums_rows_are_skipped(on_digits):
    data = rf.load_data("digits")
    few = plain(data.x * 0.5**0.5, data.y, "tanh", max_samples=60)
    verdict = validation.compare(on_digits, few)
    assert verdict.table.skipped["total"] == 3
    assert "over half" in repr(verdict)


def test_a_result_without_a_spectrum_says_what_to_do(on_digits):
    older = on_digits.copy()
    del older.attrs["spectrum"]
    with pytest.raises(ValueError, match=r"pass Spectrum\.from_data"):
        validation.compare(older)
    assert validation.compare(older, validation.spectrum_of(on_digits)).passed


def test_overlapping_training_sets_turn_sampling_variance_into_bias():
    data = rf.Data(*sample(200), *sample(2000, seed=1))
    with pytest.warns(UserWarning, match="samp is not measurable"):
        result = validation.simulate_ridge(
            data=data, samples=200, widths=[60], ridge=1e-2, trials=5
        )
    verdict = validation.compare(result)
    assert result.samp.isnull().all()
    assert verdict.table.verdict["samp"] == "not measurable"
    assert not verdict.table.failed.any()
    assert abs(verdict.cells.theory.sel(term="samp")).max() < 1e-12
    assert validation.report(result).figure() is not None


def test_almost_no_ridge_is_cautioned_against_and_never_planned(spectrum):
    with pytest.warns(rf.PredictionWarning, match="almost no ridge"):
        spectrum.risk(20, 100, 0)
    table = spectrum.plan(100, 100).table
    with warnings.catch_warnings(action="error"):
        spectrum.risk(table.member_width, 100, table.best_ridge * 1.0001)


def test_a_target_that_is_mostly_its_mean_warns():
    x, y = sample(50)
    with pytest.warns(rf.PredictionWarning, match="no intercept"):
        plain(x, y + 2000)


def test_a_spectrum_of_other_features_is_refused(on_digits, spectrum):
    with pytest.raises(ValueError, match="tanh features with D = 64"):
        validation.compare(on_digits, spectrum)


def test_a_plan_is_checked_with_its_own_activation():
    data = rf.Data(*sample(300), *sample(500, seed=1))
    plan = rf.Spectrum.from_data(data.x, data.y, "sign").plan(32, 64, 1, max_k=1)
    checked = validation.check_plan(plan, data, trials=4)
    np.testing.assert_allclose(checked.predicted, checked.measured, rtol=0.2)
    with pytest.raises(ValueError, match="the plan is for sign"):
        validation.check_plan(plan, data, "relu")
