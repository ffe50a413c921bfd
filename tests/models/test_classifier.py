"""The theory of classifiers, against reference values, adaptive quadrature and real fits."""

import json
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from sklearn import linear_model, svm

import rftheory as rf
from rftheory import validation
from rftheory.solvers.numerics.margins import LOSSES
from rftheory.solvers.readouts import classifier
from rftheory.solvers.sources.modes import of_gaussian_inputs
from rftheory.symbolic.theory import classifiers
from rftheory.validation.features import margin_fits
from validation.references import classifier as classifier_reference

NAMES = ("loss", "activation", "p_over_n", "n_over_d", "ridge", "k", "noise_std", "flip")
# From an independent solver, whose first row agrees with Loureiro et al.'s GCMProject.
REFERENCE = {
    ("logistic", "relu", 1, 3, 0.01, 1, 0, 0):
        (0.224409815, 0.224409815, 0.467430983, 0.0270092745),
    ("logistic", "relu", 1, 3, 0.01, 2, 0, 0):
        (0.232872132, 0.271313613, 0.483680987, 0.0821169023),
    ("logistic", "relu", 0.5, 3, 1e-4, 4, 0.5, 0):
        (0.307468693, 0.340354382, 0.584343202, 0.288198627),
    ("logistic", "tanh", 4, 2, 1e-6, 3, 0.5, 0.1):
        (0.305819653, 0.308929865, 2.46231348, 0),
    ("logistic", "tanh", 0.5, 10, 1, 5, 0, 0.1):
        (0.194004729, 0.209138064, 0.672396042, 0.283507372),
    ("hinge", "relu", 2, 3, 1e-4, 2, 0, 0):
        (0.206281393, 0.244262637, 0.446374508, 0),
    ("hinge", "tanh", 0.75, 3, 0.1, 3, 0.5, 0.1):
        (0.284805543, 0.295440857, 0.584151158, 0.246087485),
    ("square", "relu", 1, 1, 0.01, 2, 0, 0):
        (0.385546427, 0.413878383, 0.653143129, 0.108935518),
}  # fmt: skip


@pytest.mark.slow
@pytest.mark.parametrize("loss", ["logistic", "hinge", "square"])
def test_the_reference_table(loss):
    for point in (point for point in REFERENCE if point[0] == loss):
        found = rf.classification(**dict(zip(NAMES, point, strict=True)))
        np.testing.assert_allclose([*vars(found).values()], REFERENCE[point], rtol=1e-7, atol=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("loss", ["logistic", "hinge"])
def test_adaptive_quadrature_agrees_and_random_settings_converge(loss):
    point = {"p_over_n": 0.8, "n_over_d": 5, "ridge": 3e-3, "k": 3, "noise_std": 0.3, "flip": 0.05}
    expected = classifier_reference.classification(**point, loss=loss)
    assert vars(rf.classification(**point, loss=loss)) == pytest.approx(expected, rel=1e-7)
    rng = np.random.default_rng(0)
    sizes = 10 ** rng.uniform([-2, -1, -8], [2, 2, 2], (200, 3)).T
    found = rf.classification(*sizes, 3, loss=loss, flip=0.2 * rng.integers(2, size=200))
    assert ((found.error > 0) & (found.error < found.vote_error) & (found.vote_error < 0.5)).all()


@pytest.mark.slow
def test_the_square_loss_is_the_ridge_theory(run_command):
    assert len(classifiers.square_loss_as_ridge()) == 2
    assert "κ₁" in run_command("derive --loss hinge")
    agreement = 0.8 * np.sqrt(2 / np.pi)
    ridge = rf.risk(
        1.3, 4, 0.02, 3, signal=agreement, noise_std=0, nonlinear=np.sqrt(1 - agreement**2)
    )
    m, v, own = rf.analysis.evaluate(
        rf.GAUSSIAN_CLASSIFIER, fields=["margin_mean", "margin_variance", "own_variance"],
        p_over_n=1.3, n_over_d=4, ridge=0.02, k=3, flip=0.1, loss="square",
    ).values()  # fmt: skip
    assert 1 - 2 * agreement * m + m**2 + v - own * 2 / 3 == pytest.approx(ridge.total, rel=1e-9)


@pytest.mark.slow
def test_the_advantage_peaks_by_the_threshold_that_the_map_marks(run_command):
    widths = 2 ** np.arange(-3.5, 1.1, 0.5)
    grid = rf.phase_map(widths, [3, 10], 1e-4, loss="logistic", noise_std=0.5)
    curve = grid.sel(n_over_d=3)
    np.testing.assert_allclose(widths / curve.separability, 0.378406, rtol=2e-6)
    # A ridge rounds the peak off and moves it to larger budgets, so this one is tiny.
    shares = np.linspace(0.8, 1.25, 10)
    sharp = rf.phase_map(0.378406 * shares, [3, 10], 1e-8, loss="logistic", noise_std=0.5)
    assert shares[sharp.chi.sel(n_over_d=3).values.argmax()] == pytest.approx(1)
    assert curve.chi.max().item() == pytest.approx(0.018, abs=5e-4)
    np.testing.assert_allclose(grid.chi, grid.ensemble_gain - grid.shrinkage_cost, atol=1e-12)
    assert "separates" in rf.plot_phase_map(grid).get_legend().texts[0].get_text()
    assert rf.plot_curve(curve).lines[-1].get_xdata()[0] == pytest.approx(0.378406, rel=1e-5)
    (edge, *_) = rf.boundary(widths, [3, 10], 1e-4, loss="logistic", noise_std=0.5)
    at_edge = rf.advantage(edge.p_over_n, edge.n_over_d, 1e-4, loss="logistic", noise_std=0.5)
    assert abs(at_edge.chi).max() < 1e-9
    best = rf.optimal_k(0.4, 3, 1e-4, max_k=6, loss="logistic", noise_std=0.5)
    assert best.k == 1 + rf.classification(0.4, 3, 1e-4, range(1, 7), noise_std=0.5).error.argmin()
    said = run_command("risk --loss logistic --p-over-n 1 --n-over-d 3 --k 2 --json")
    assert json.loads(said)["error"] == pytest.approx(0.232872132)
    assert "with gradient flow (--time)" in run_command("risk --loss hinge --time 3", status=2)


@pytest.mark.slow
def test_the_best_ridge_is_where_the_gradient_vanishes():
    point = {"p_over_n": 2.0, "n_over_d": 4.0, "k": 2, "loss": "hinge", "noise_std": 0.5}
    best = rf.optimal_ridge(**point).ridge
    with jax.enable_x64(True):
        slope = jax.grad(lambda ridge: rf.kernels.classification(ridge=ridge, **point).error)
        at_best, elsewhere = float(slope(float(best))), float(slope(0.01))
    ends = rf.classification(ridge=0.01 + np.array([-1e-6, 1e-6]), **point).error
    assert elsewhere == pytest.approx(np.diff(ends)[0] / 2e-6, rel=1e-5)
    assert abs(at_best) < 1e-6 * abs(elsewhere)


@pytest.mark.slow
def test_a_spectrum_gives_the_gaussian_case_and_predicts_its_own_simulation():
    relu = rf.activation("relu")
    paper = rf.Spectrum([relu.mu1**2 / 50], [1], 50, 50, relu.mu_star**2)
    asked = rf.analysis.evaluate(paper.classifier_model, width=150, samples=150, ridge=0.01, k=2)
    assert asked["error"] == pytest.approx(0.232872132, rel=1e-7)
    result = validation.simulate_classifiers(
        spectrum=rf.Spectrum.power_law(300), samples=128, widths=[32, 256], ridge=1e-3, flip=0.1,
        test_points=500, trials=12,
    )  # fmt: skip
    assert validation.compare(result).passed
    assert validation.compare(result.assign_coords(flip=0)).outcome == "fail"


@pytest.mark.parametrize("loss", ["logistic", "hinge"])
def test_the_simulator_fits_what_scikit_learn_fits(loss):
    rng = np.random.default_rng(0)
    x, labels = rng.standard_normal((50, 40)), np.sign(rng.standard_normal(30))
    options = {"C": 1 / (2 * 0.7), "fit_intercept": False, "tol": 1e-10, "max_iter": 10**6}
    theirs = (
        svm.LinearSVC(loss=loss, **options)
        if loss == "hinge"
        else linear_model.LogisticRegression(**options)
    )
    for width, design, is_kernel in ((9, x, False), (40, x @ x[:30].T, True)):
        with jax.enable_x64(True):
            ours = margin_fits.scores(jnp.asarray(design), labels, width, 0.7, loss, is_kernel)
        expected = theirs.fit(x[:30, :width], labels).decision_function(x[:, :width])
        np.testing.assert_allclose(ours, expected, atol=1e-3 if loss == "hinge" else 1e-6)


@pytest.mark.slow
def test_a_point_that_does_not_converge_is_named(monkeypatch):
    monkeypatch.setattr(classifier, "_MOST_STEPS", 1)
    readout = classifier.MarginLoss
    monkeypatch.setattr(readout, "_of_cells", readout._of_cells.__wrapped__)
    hasty = rf.Spectrum([1], [1], tail_trace=1).classifier_model
    hasty.kernel = partial(hasty.kernel)
    with pytest.raises(ValueError, match=r"width=3, samples=7, ridge=0.001.*did not converge"):
        rf.analysis.evaluate(hasty, fields=["error"], width=3, samples=7, ridge=1e-3, loss="square")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"loss": "log"}, "Choose from: logistic"),
        ({"ridge": 0}, "largest margin"),
        ({"flip": 0.5}, "flip must be"),
        ({"activation": "abs"}, "learns nothing"),
        ({"loss": None, "flip": 0.1}, "flip is for classifiers"),
        ({"subsample": 0.5}, "no theory of a classifier's loss"),
    ],
)
def test_what_the_theory_leaves_out_is_refused(change, message):
    with pytest.raises(ValueError, match=message):
        rf.advantage(**{"p_over_n": 1, "n_over_d": 3, "ridge": 0.1, "loss": "hinge"} | change)


@pytest.mark.slow
def test_the_threshold_is_solved_with_almost_no_ridge(x64):
    """The margins grow there until a tail of the loss, like 1/u, decides the solution."""
    assert 0.49 < rf.classification(0.5, 0.01, 1e-10, flip=0.3).error < 0.5
    relu, given = rf.activation("relu"), jnp.array([0.005, 0.01, 1e-10, 0, 0.3])
    modes = of_gaussian_inputs(*jnp.array([relu.mu1, relu.mu_star, 1, 0]))
    problem = classifier.Problem(modes, *given.at[2].divide(modes.ridge_unit))
    found = jax.jit(classifier._member, static_argnums=1)(problem, LOSSES["logistic"])
    m, v, reach = (float(value) for value in found[:3])
    kinks = [*-np.geomspace(1, reach, 20), *np.geomspace(1, 100, 5)]

    def softness(u):
        return classifier_reference._moved("logistic", u, reach)[1]

    mean = classifier_reference._mean(softness, m, v, 0.3, kinks, 1e-11)
    assert mean == pytest.approx(float(found.df) / 0.01, rel=1e-8)


@pytest.mark.slow
def test_the_simulator_keeps_the_activations_mean_and_is_judged_with_it():
    sizes = {"input_dim": 40, "samples": 120, "widths": [200], "ks": [1], "test_points": 300}
    plain, centred = (
        validation.simulate_classifiers(**sizes, ridge=10, trials=40, centred=flag)
        for flag in (False, True)
    )
    assert plain.error.item() > centred.error.item() + 0.1
    assert validation.compare(plain).passed
    assert validation.compare(centred).passed
    assert validation.compare(plain, rf.GAUSSIAN_CLASSIFIER).outcome == "fail"
