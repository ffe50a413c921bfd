"""Lazy networks of infinite width: their kernels, their training, and the model of it."""

import itertools
import json
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import sympy as sp
from scipy import special

import rftheory as rf
from rftheory.networks import lazy_training, wide_kernels
from rftheory.networks.wide_kernels import Lazy, WideKernels

named, ROOT2 = rf.Parametrization.named, 2**0.5
TWO_ROWS = rf.Data([[1, 1], [1, -1]], [1, -1], [[1, 2]], [0])
RNG = np.random.default_rng(0)
DATA = rf.Data(*(RNG.standard_normal(shape) for shape in ((20, 4), (20, 3), (11, 4), (11, 3))))


def density(z):
    return np.exp(-z * z / 2) / np.sqrt(2 * np.pi)


# Each activation and its slope, written apart from the package's.
BY_HAND = {
    "relu": (lambda z: np.maximum(z, 0), lambda z: 1.0 * (z > 0)),
    "leaky_relu(0.2)": (lambda z: np.maximum(z, z / 5), lambda z: np.where(z > 0, 1, 0.2)),
    "abs": (np.abs, np.sign),
    "sign": (np.sign, np.zeros_like),
    "linear": (lambda z: z, np.ones_like),
    "fourier": (lambda z: np.cos(z) + np.sin(z), lambda z: np.cos(z) - np.sin(z)),
    "tanh": (np.tanh, lambda z: 1 - np.tanh(z) ** 2),
    "erf": (special.erf, lambda z: 2 * np.exp(-z * z) / np.sqrt(np.pi)),
    "gelu": (lambda z: z * special.ndtr(z), lambda z: special.ndtr(z) + z * density(z)),
    "sigmoid": (special.expit, lambda z: special.expit(z) * special.expit(-z)),
}
NODES, WEIGHTS = np.polynomial.legendre.leggauss(160)


def gauss(cuts):
    low, high = np.array(cuts[:-1])[:, None], np.array(cuts[1:])[:, None]
    return (low + (high - low) * (NODES + 1) / 2).ravel(), ((high - low) * WEIGHTS / 2).ravel()


def by_quadrature(function, covariance):
    """E f(h)f(h′) for each pair, in polar coordinates, with the angles cut at the kinks."""
    scales, (radii, by_radius) = np.sqrt(np.diag(covariance)), gauss([0, 10])
    products = np.empty_like(covariance)
    for i, j in itertools.combinations_with_replacement(range(len(scales)), 2):
        between = 0 if i == j else np.arccos(covariance[i, j] / scales[i] / scales[j])
        angles, by_angle = gauss([0, between, np.pi, between + np.pi, 2 * np.pi])
        first = function(scales[i] * np.outer(radii, np.sin(angles)))
        second = function(scales[j] * np.outer(radii, np.sin(angles - between)))
        mass = by_radius * radii * np.exp(-(radii**2) / 2) / (2 * np.pi)
        products[i, j] = products[j, i] = mass @ (first * second) @ by_angle
    return products


def kernels_of(x, in_tangent, activation="relu", gain=ROOT2):
    every = slice(0, len(x))
    return WideKernels(x, in_tangent, rf.activation(activation), gain).between(every, every)


@pytest.fixture(scope="module")
def limit():
    return rf.network_limit(named("ntk"), DATA, gamma=0.7, steps=13, gain=ROOT2)


@pytest.mark.parametrize(
    ("name", "depth", "activation", "gain", "mean", "variance"),
    [
        ("ntk", 1, "relu", ROOT2, "1.641307", "0.404795"),
        ("ntk", 3, "relu", ROOT2, "1.324269", "0.503287"),
        ("sp", 2, "relu", ROOT2, "1.539481", "0.434942"),
        ("ntk", 2, "tanh", 1, "1.175380", "0.022787"),
    ],
)
def test_the_reference_values(name, depth, activation, gain, mean, variance):
    limit = rf.network_limit(named(name, depth), TWO_ROWS, 0.5, 10, activation, gain)
    assert (f"{limit.mean.item():.6f}", f"{limit.variance.item():.6f}") == (mean, variance)


@pytest.mark.parametrize("activation", BY_HAND)
def test_the_kernels_agree_with_quadrature(activation):
    x = np.array([[1, 1], [1.02, 0.97], [-2.5, -2], [0.1, -0.2]])
    function, slope = BY_HAND[activation]
    tangent = products = x @ x.T / 2
    for _ in range(2):
        slopes = by_quadrature(slope, 2 * products)
        products = by_quadrature(function, 2 * products)
        tangent = products + 2 * slopes * tangent
    ours = kernels_of(x, [True] * 3, activation)
    np.testing.assert_allclose(ours, [tangent, 2 * products], rtol=1e-8, atol=1e-10)


def test_every_named_activation_was_checked():
    assert {name.partition("(")[0] for name in BY_HAND} == set(rf.activations.resolution.NAMES)


@pytest.mark.parametrize("activation", [jnp.tanh, sp.tanh(sp.Symbol("z"))], ids=["jax", "sympy"])
def test_an_activation_of_ones_own(activation):
    own, usual = (kernels_of(DATA.x, [True] * 3, each) for each in (activation, "tanh"))
    np.testing.assert_allclose(own, usual, atol=1e-12)


def test_a_series_that_falls_short_says_so():
    with pytest.warns(rf.PredictionWarning, match="so sharp"):
        rf.network_limit(named("ntk", 1), TWO_ROWS, 0.001, activation="tanh", gain=30)


@pytest.mark.parametrize("activation", ["relu", "sign"])
def test_a_copy_of_a_training_row_is_fitted_exactly(activation):
    data = rf.Data(DATA.x, DATA.y, DATA.x, DATA.y)
    limit = rf.network_limit(named("ntk", 4), data, 0.1, np.inf, activation, ROOT2)
    np.testing.assert_allclose(limit.mean, DATA.y, atol=1e-11)
    assert 0 <= limit.variance.min() <= limit.variance.max() < 1e-11


@pytest.mark.parametrize(
    ("parametrization", "layers", "has_start"),
    [
        (named("ntk"), (1, 1, 1), True),
        (named("sp"), (0, 1, 1), True),
        (named("sp", 1), (0, 1), True),
        (named("sp").shifted("1/3").shifted(-1, layer=1), (0, 1, 1), True),
        (named("ntk").replace(c=[0, 1, 0]), (1, 0, 1), True),
        (named("ntk").replace(c=[0, 0, 1]), (1, 1, 0), True),
        (named("ntk").replace(delta_backward=True), (0, 0, 1), True),
        (named("ntk").replace(b=[0, 0, 0.25], c=[-0.5, -0.5, 0]), (1, 1, 1), False),
    ],
)
def test_the_exponents_choose_the_layers(parametrization, layers, has_start):
    assert Lazy.of(parametrization) == (layers, has_start)


def test_the_limit_is_gradient_descent_on_every_initial_function(limit):
    """The outputs are linear in the labels and in f₀, so their matrices take the steps."""
    tangent, prior = kernels_of(np.vstack([DATA.x, DATA.x_test]), [True] * 3)
    mean, of_start = np.zeros((31, 3)), np.eye(31)
    for _ in range(13):
        mean -= 0.7 / 20 * tangent[:, :20] @ (mean[:20] - DATA.y)
        of_start -= 0.7 / 20 * tangent[:, :20] @ of_start[:20]
    variance = np.diag(of_start @ prior @ of_start.T)
    np.testing.assert_allclose(limit.mean, mean[20:], atol=1e-12)
    np.testing.assert_allclose(limit.variance, np.outer(variance[20:], [1, 1, 1]), atol=1e-12)
    bias, spread = np.sum((mean[20:] - DATA.y_test) ** 2) / 11, 3 * variance[20:].mean()
    train = np.sum((mean[:20] - DATA.y) ** 2) / 20 + 3 * variance[:20].mean() / 4
    risk, advantage = limit.risk(k=4), limit.advantage(k=[1, 4, np.inf])
    assert (risk.bias, risk.init, risk.total, risk.train) == pytest.approx(
        (bias, spread / 4, bias + spread / 4, train), rel=1e-11
    )
    np.testing.assert_allclose(advantage.chi, [0, 0.75 * spread, spread], rtol=1e-11)
    np.testing.assert_allclose(advantage.increment, [0, spread / 12, 0], rtol=1e-11)


def test_tiles_and_bands_do_not_show(limit, monkeypatch):
    monkeypatch.setattr(wide_kernels, "_TILE", 3)
    monkeypatch.setattr(lazy_training, "_BAND", 4)
    pieced = rf.network_limit(named("ntk"), DATA, gamma=0.7, steps=13, gain=ROOT2)
    np.testing.assert_allclose([pieced.mean, pieced.variance], [limit.mean, limit.variance])
    assert pieced.risk().total == pytest.approx(limit.risk().total, rel=1e-12)


def test_a_converged_last_layer_is_the_gaussian_process_posterior():
    prior = kernels_of(np.vstack([DATA.x, DATA.x_test]), [False, True])[1]
    weights = np.linalg.solve(prior[:20, :20], prior[:20, 20:]).T
    posterior = np.diag(prior[20:, 20:] - weights @ prior[:20, 20:])
    last, both = (
        rf.network_limit(named(name, 1), DATA, steps=np.inf, gain=ROOT2) for name in ("sp", "ntk")
    )
    np.testing.assert_allclose(last.mean, weights @ DATA.y, atol=1e-9)
    np.testing.assert_allclose(last.variance[:, 0], posterior, atol=1e-11)
    assert (both.variance > last.variance).all()


@pytest.mark.parametrize("steps", [1e4, 1e9, np.inf])
def test_a_singular_kernel_converges_to_least_squares(steps):
    x = np.vstack([DATA.x[:18], DATA.x[:1], np.zeros(4)])
    data = rf.Data(x, DATA.y, DATA.x_test, DATA.y_test)
    limit = rf.network_limit(named("ntk"), data, steps=steps, activation="linear")
    fit, residuals, *_ = np.linalg.lstsq(x, DATA.y)
    np.testing.assert_allclose(limit.mean, DATA.x_test @ fit, atol=1e-5)
    assert limit.risk().train == pytest.approx(residuals.sum() / 20)
    assert limit.risk().bias == pytest.approx(np.sum((limit.mean - DATA.y_test) ** 2) / 11)
    assert limit.variance.max() < 1e-9


def test_far_from_the_training_rows_the_prior_is_left():
    far = rf.Data(TWO_ROWS.x, TWO_ROWS.y, [[30, 30]], [0])
    limit = rf.network_limit(named("sp", 1), far, activation="fourier")
    assert (limit.mean.item(), limit.variance.item()) == pytest.approx((0, 1))


def test_convergence_that_rounding_decides_is_flagged():
    x = np.linspace(-1, 1, 30)
    with pytest.warns(rf.PredictionWarning, match="finite number of steps"):
        rf.network_limit(named("ntk"), rf.Data(x, x, x, x), steps=np.inf, activation="erf")


def test_without_an_initial_function_the_mean_stays_and_the_variance_goes(limit):
    small = named("ntk").replace(b=[0, 0, 0.25], c=[-0.5, -0.5, 0])
    for parametrization, centred in ((named("ntk"), True), (small, False)):
        calm = rf.network_limit(parametrization, DATA, 0.7, 13, gain=ROOT2, centred=centred)
        np.testing.assert_allclose(calm.mean, limit.mean)
        assert not calm.variance.any() and calm.advantage(4).chi == 0
        assert calm.risk().total == pytest.approx(limit.risk().bias)


def test_a_map_needs_no_further_decomposition(limit, monkeypatch, tmp_path):
    axes = {"gamma": [0.01, 0.999 * limit.largest_gamma], "steps": [0, 1, 2, 301, np.inf]}
    with monkeypatch.context() as patch:
        patch.delattr(lazy_training.linalg, "eigh")
        grid = rf.analysis.phase_map(limit.model, k=3, **axes)
    for gamma, steps in itertools.product(*axes.values()):
        rows = rf.network_limit(named("ntk"), DATA, gamma, steps, gain=ROOT2)
        cell = grid.sel(gamma=gamma, steps=steps)
        assert cell.bias == pytest.approx(np.sum((rows.mean - DATA.y_test) ** 2) / 11)
        assert cell.chi == pytest.approx(2 / 3 * rows.variance.sum() / 11)
        assert limit.risk(3, gamma=gamma, steps=steps).total == pytest.approx(cell.total.item())
    rf.save_map(grid, tmp_path / "map.nc")
    assert rf.load_map(tmp_path / "map.nc").attrs["data_digest"] == DATA.digest


def test_optima_and_plots(limit):
    steps, gammas = np.arange(1, 1001), np.linspace(1e-3, 0.999, 1000) * limit.largest_gamma
    best = rf.analysis.optimum(limit.model, "steps")
    assert best.value == steps[limit.risk(steps=steps).total.argmin()] and not best.at_bound
    best = rf.analysis.optimum(limit.model, "gamma", k=2)
    totals = limit.risk(2, gamma=gammas).total
    assert best.value == pytest.approx(gammas[totals.argmin()], abs=2e-3)
    assert best.objective <= totals.min()
    curve = rf.analysis.phase_map(limit.model, steps=steps[::50])
    assert rf.plot_curve(curve).lines and rf.plot_decomposition(curve).lines


def test_the_kernel_has_a_slope_in_the_rate(limit, x64):
    def total(gamma):
        return rf.analysis.kernel(limit.model, gamma=gamma)["total"]

    low, high = limit.risk(gamma=[0.7 - 1e-6, 0.7 + 1e-6]).total
    assert jax.grad(total)(0.7) == pytest.approx((high - low) / 2e-6, rel=1e-6)
    assert jax.jit(total)(limit.largest_gamma * 1.01) == np.inf


def test_the_stability_limit_is_where_the_steps_stop_shrinking(limit):
    tangent = kernels_of(DATA.x, [True] * 3)[0]
    step = np.eye(20) - limit.largest_gamma / 20 * tangent
    assert np.linalg.eigvalsh(step)[0] == pytest.approx(-1)
    with pytest.raises(ValueError, match=f"must be below {limit.largest_gamma:.6g}"):
        rf.analysis.phase_map(limit.model, gamma=[0.1, 1.001 * limit.largest_gamma])


def blank(training, test):
    return rf.Data(*(np.zeros(rows) for rows in (training, training, test, test)))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"parametrization": named("mup")}, "learns features.*network_pilot.*abc-split"),
        ({"parametrization": named("schut")}, "learns features"),
        ({"parametrization": named("ntk", optimiser="adam")}, "Adam.*optimiser='sgd'"),
        ({"parametrization": named("sp").replace(c=0)}, "unstable: r ≥ 0 fails"),
        ({"parametrization": named("sp").replace(c=2)}, "trivial.*stops learning"),
        ({"parametrization": named("sp").replace(c=sp.Symbol("c"))}, r"\.subs"),
        ({"parametrization": "ntk"}, "Parametrization.named"),
        ({"data": "digits"}, "load_data"),
        ({"data": blank(10_001, 1)}, "at most 10,000 training rows"),
        ({"data": blank(1, 20_001)}, "at most 20,000 test rows"),
        ({"data": blank(2, 2)}, "tangent kernel is zero"),
        ({"gamma": 100}, "stability limit"),
        ({"gamma": [0.1, 0.2]}, "one number"),
        ({"steps": 2.5}, "whole number of steps"),
        ({"gain": 0}, "gain must be positive"),
        ({"gain": 1e15, "parametrization": named("ntk", 30)}, "choose a gain"),
        ({"gain": 1e-15, "parametrization": named("ntk", 30)}, "choose a gain"),
        ({"centred": "yes"}, "True or False"),
        ({"activation": (0.5, 0.3)}, "not only its moments"),
        ({"activation": np.tanh}, "cannot differentiate"),
    ],
)
def test_what_has_no_limit_is_refused_with_the_reason(given, message):
    with pytest.raises(ValueError, match=message):
        rf.network_limit(**{"parametrization": named("ntk"), "data": DATA} | given)


@pytest.mark.slow
def test_it_needs_no_training_extra():
    script = (
        "import sys; sys.modules.update(equinox=None, optax=None, tqdm=None)\n"
        "from rftheory.cli import main; main('network-limit --samples 20'.split())"
    )
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "memory-split advantage" in printed.stdout, printed.stderr


def test_the_command(run_command, tmp_path):
    command = "network-limit sp wine --hidden-layers 1 --gain 1.5 --activation erf"
    point = json.loads(run_command(f"{command} --gamma 0.3 --steps 40 --k 4 --json"))
    limit = rf.network_limit(named("sp", 1), rf.load_data("wine"), 0.3, 40, "erf", 1.5)
    assert point["chi"] == pytest.approx(limit.advantage(4).chi)
    assert "wrote" in run_command(f"{command} --steps 1:1000:9 --quantity total --out curve.png")
    assert (tmp_path / "curve.png").exists()
    assert "stability limit" in run_command(f"{command} --gamma 99", status=2)
    assert "--samples must be" in run_command(f"{command} --samples 999", status=2)
    assert "learns features" in run_command("network-limit mup wine", status=2)
