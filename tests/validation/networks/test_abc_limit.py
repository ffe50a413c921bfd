"""Real lazy networks against their limit, and the squared loss and centring in the abc studies."""

import json

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import rftheory as rf
from rftheory import validation
from rftheory.validation.judging.abc_limit import LimitJudge
from rftheory.validation.networks.mlps import shapes, training

named = rf.Parametrization.named
RNG = np.random.default_rng(0)
X, LABELS = RNG.standard_normal((40, 6)), np.eye(3)[RNG.integers(3, size=40)]
CLASSES = rf.Data(X[:30], LABELS[:30], X[30:], LABELS[30:])
NUMBERS = rf.Data(X[:12], X[:12, :2] ** 2, X[30:], X[30:, :2] ** 2)
SMALL = {"data": CLASSES, "widths": [8], "steps": 3, "gammas": [0.5], "hidden_layers": 1}


def trained(parametrization, width, count, steps, gamma, activation, centred):
    shape = shapes.Shape(parametrization, 6, width, 2, activation, "float64", 12, 1.3, centred)
    (members,) = training.in_chunks(shape, count, np.random.SeedSequence(0))
    batches = jnp.tile(jnp.arange(12), (steps, 1))
    x, y = jnp.asarray(NUMBERS.x), jnp.asarray(NUMBERS.y)
    return members.trained(x, y, batches, 1, gamma, False).trained(
        x, y, batches, steps, gamma, False
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("parametrization", "activation"),
    [
        (named("sp"), "gelu"),
        (named("ntk").replace(c=[0, 1, 0]), "tanh"),
        (named("ntk").replace(c=[0, 0, 1]), "erf"),
        (named("ntk").replace(delta_backward=True), "tanh"),
        (named("ntk", 1), "sign"),
    ],
)
def test_real_networks_train_the_layers_that_the_exponents_choose(parametrization, activation):
    with jax.enable_x64(True):
        members = trained(parametrization, 512, 16, 5, 0.1, activation, centred=True)
        outputs = members.outputs(NUMBERS.x_test)
    error = np.sqrt(outputs.var(axis=0, ddof=1).sum() / len(outputs))

    def gap(claimed, activation):
        mean = rf.network_limit(claimed, NUMBERS, 0.1, 5, activation, 1.3).mean
        return np.linalg.norm(outputs.mean(axis=0) - mean)

    wrong = named("ntk", parametrization.hidden_layers), activation.replace("sign", "erf")
    assert gap(parametrization, activation) < 2 * error < gap(*wrong) / 2


@pytest.mark.slow
def test_centred_training_is_descent_on_the_change_in_the_output():
    with jax.enable_x64(True):
        members = trained(named("schut", 1), 8, 1, 3, 0.2, "tanh", centred=True)
        model = start = jax.tree.map(lambda leaf: leaf[0], members.starts)
        sgd, shifted = validation.abc_optimiser(model, 0.2), NUMBERS.y + start(NUMBERS.x)
        for _ in range(3):
            slopes = eqx.filter_grad(lambda m: jnp.sum((m(NUMBERS.x) - shifted) ** 2) / 24)(model)
            model = eqx.apply_updates(model, sgd.update(slopes, ())[0])
        change = model(NUMBERS.x_test) - start(NUMBERS.x_test)
        np.testing.assert_allclose(members.outputs(NUMBERS.x_test)[0], change, atol=1e-12)
        assert abs(change).max() > 0.01


@pytest.mark.slow
def test_a_split_under_the_squared_loss_has_the_limits_error():
    given = SMALL | {"widths": [1024], "steps": 20, "batch_size": 27, "parametrizations": ["ntk"]}
    result = validation.abc_split(**given, loss="square", centred=True, trials=3)
    study = validation.load_study("abc-limit", quick=True, data=CLASSES, samples=27)
    rows = rf.Data(*study.training_rows(), *study.test_rows())
    limit = rf.network_limit(named("ntk", 1), rows, steps=20, centred=True).risk()
    single = result.sel(k=1, metric="mse").squeeze()
    assert (single.test, single.train) == pytest.approx((limit.total, limit.train), rel=0.03)
    assert "squared loss. Each network's initial function is" in str(validation.report(result))


@pytest.mark.slow
def test_centring_removes_a_lazy_variance_and_keeps_that_of_moving_features():
    result = validation.width_scaling(
        **SMALL | {"widths": [128, 512, 2048], "steps": 30}, parametrizations=["ntk", "schut"],
        batch_size=8, trials=6, loss="square", centred=True,
    )  # fmt: skip
    slopes = validation.fit_slopes(result).query("quantity == 'variance across seeds'")
    assert slopes.expected.tolist() == [-1, 0] and set(slopes.verdict) == {"pass"}


@pytest.mark.slow
def test_a_rate_past_the_limit_is_reported_and_never_passes():
    given = SMALL | {"gammas": [300], "steps": 10, "parametrizations": ["ntk"]}
    with pytest.warns(UserWarning, match="diverged"):
        report = validation.report(validation.abc_limit(**given, trials=2))
    assert report.outcome == "diverged" and "stability limit" in report.text
    assert report.figure().axes


@pytest.mark.slow
def test_a_centred_study_is_judged_by_its_error_alone():
    given = SMALL | {"widths": [512], "steps": 20, "parametrizations": ["sp"], "ks": [2, 4]}
    report = validation.report(validation.abc_limit(**given, centred=True, trials=3))
    assert report.passed and report.figure().axes
    assert report.tables["gaps"].verdict.tolist() == ["pass", "not judged", "not judged"]


@pytest.mark.parametrize(
    ("function", "given", "message"),
    [
        ("abc_limit", {"parametrizations": ["schut"]}, "Schut et al.: .*is not μP"),
        ("abc_limit", {"pilot_widths": [4, 8, 16]}, "pilot_widths is for μP"),
        ("abc_limit", {"batch_size": 4}, "full batches"),
        ("abc_limit", {"loss": "cross-entropy"}, "squared loss"),
        ("abc_limit", {"ks": [1]}, "K above 1"),
        ("abc_limit", {"parametrizations": [{"a": 0, "hidden_layers": 2}]}, "a preset's depth"),
        ("abc_split", {"loss": "squared"}, "Did you mean 'square'"),
        ("abc_split", {"loss": "cross-entropy", "data": NUMBERS}, "needs class labels"),
        (
            "ensemble_uncertainty",
            {"loss": "square", "other_data": "shuffled", "batch_size": 4},
            "network_limit",
        ),
        (
            "width_scaling",
            {
                "centred": True, "widths": [4, 8, 16], "batch_size": 4,
                "parametrizations": [{"preset": "sp", "c": 0}],
            },
            "centred=false",
        ),
    ],
)  # fmt: skip
def test_settings_that_cannot_be_judged_are_refused(function, given, message):
    with pytest.raises(ValueError, match=message):
        getattr(validation, function)(**SMALL | given)


def test_the_loss_and_centring_count_in_an_identity_only_when_they_are_set():
    study = validation.load_study("abc-split", quick=True)
    stored = {key: v for key, v in study.identity().items() if key not in ("loss", "centred")}
    assert not study.differences(stored)
    changed = validation.load_study("abc-split", quick=True, loss="square", centred=True)
    assert changed.differences(stored) == ["centred", "loss"]


def test_the_record_is_of_the_shipped_study_and_meets_its_targets(recorded):
    result = recorded("abc-limit")
    assert not validation.load_study("abc-limit").differences(json.loads(result.study))
    report = validation.report(result)
    wide = report.tables["gaps"].query("k == 4 and width >= 512")
    assert len(wide) == 6 and (abs(wide.gap) < 0.1).all()
    assert set(wide.verdict) == {"pass"} and "it shrinks" in " ".join(report.text.split())


@pytest.mark.parametrize(("label", "claimed"), [("NTK, L = 1", "sp"), ("SP, L = 1", "ntk")])
def test_a_wrong_tangent_kernel_fails(recorded, label, claimed):
    result = recorded("abc-limit").sel(parametrization=[label])
    assert LimitJudge(result).report().passed
    assert LimitJudge(result, {label: named(claimed, 1)}).report().outcome == "fail"


def test_a_gap_that_grows_with_the_width_fails(recorded):
    narrow = recorded("abc-limit").isel(width=[0, 1])
    assert validation.report(narrow).outcome == "not judged"
    swapped = narrow.isel(width=[1, 0]).assign_coords(width=narrow.width.values)
    assert validation.report(swapped).outcome == "fail"
