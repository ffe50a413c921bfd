"""Every pair of the engine's kinds gives an answer, or is refused with the table's reason."""

import itertools
import re
import warnings

import numpy as np
import pytest

import rftheory as rf
from rftheory.models.combinations import KINDS, REASONS

ASKING = {
    "depth": {"depth": 2},
    "shared_layers": {"shared_layers": 1},
    "shared_features": {"shared_features": 0.3},
    "subsample": {"subsample": 0.6},
    "bootstrap": {"bootstrap": True},
    "split_data": {"split_data": True},
    "time": {"time": 2},
    "training": {"training": rf.SGD(0.01, 20)},
    "loss": {"loss": "square"},
}
QUESTIONS = {"terms": "risk", "anova": "anova", "kappa": "state", "classes": "classification_error"}
PAIRS = [
    pair
    for pair in itertools.combinations(KINDS, 2)
    if {KINDS[key].part for key in pair} not in ({"source"}, {"question"}) or "depth" in pair
]


@pytest.fixture(scope="module")
def sources():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((120, 4))
    data = rf.Spectrum.from_data(x, np.eye(2)[(x[:, 0] > 0).astype(int)])
    shifted = rf.Spectrum.gaussian(8, test_variances=[0.5, 1.5] * 4)
    return {"gaussian": rf, "spectrum": rf.Spectrum.gaussian(8), "shifted": shifted, "data": data}


def ask(sources, kinds):
    """The kinds that are not named are ones that go with those that are."""
    allowed = (key for key in ("spectrum", "data") if not reasons_against([*kinds, key]))
    source = sources[next((key for key in kinds if key in sources), next(allowed, "spectrum"))]
    given = {name: value for key in kinds for name, value in ASKING.get(key, {}).items()}
    if "shared_layers" in kinds and not reasons_against(kinds):
        given["depth"] = 2
    sizes = (2, 3) if source is rf else (24, 40)
    name = next((QUESTIONS[key] for key in kinds if key in QUESTIONS), "advantage")
    with warnings.catch_warnings(action="ignore", category=rf.PredictionWarning):
        if "mixture" in kinds and name == "advantage" and "state" not in kinds:
            return vars(source.mixture(*sizes, [0.1, 0.2], **given))
        if "mixture" in kinds:
            budget, samples = ("p_over_n", "n_over_d") if source is rf else ("width", "samples")
            point = {f"{budget}_1": sizes[0], samples: sizes[1], "ridge_1": 0.1}
            fields = KINDS[kinds[1]].names[:1]
            return rf.analysis.evaluate(source.mixture_model(1), fields=fields, **point)
        if "state" in kinds:
            return source.phase_map(*sizes, 0.1, fields=list(KINDS["state"].names), **given)
        if not hasattr(source, name):
            return source.phase_map(*sizes, 0.1, fields=["error"], **given)
        answer = getattr(source, name)(*sizes, 0.1, 2, **given)
    return {name: answer} if name == "classification_error" else vars(answer)


def reasons_against(kinds):
    return [reason for pair, reason in REASONS.items() if {*pair} <= {*kinds}]


@pytest.mark.parametrize("pair", [pair for pair in PAIRS if reasons_against(pair)], ids="+".join)
def test_a_pair_without_a_theory_is_refused_with_its_reason(sources, pair):
    with pytest.raises(ValueError, match=re.escape(reasons_against(pair)[0])):
        ask(sources, pair)


@pytest.mark.slow
@pytest.mark.parametrize("pair", [p for p in PAIRS if not reasons_against(p)], ids="+".join)
def test_every_other_pair_has_an_answer(sources, pair):
    assert all(np.isfinite(value).all() for value in ask(sources, pair).values())


def test_a_model_that_was_chosen_by_hand_gives_the_reason_too():
    point = {"p_over_n": 1, "n_over_d": 3, "ridge": 0.1}
    with pytest.raises(ValueError, match="fitted to convergence"):
        rf.analysis.evaluate(rf.GAUSSIAN_CLASSIFIER, **point, time=3)
    with pytest.raises(ValueError, match="fitted to convergence"):
        rf.analysis.optimum(rf.GAUSSIAN_CLASSIFIER, "time", **point)
    with pytest.raises(ValueError, match="fitted to convergence"):
        rf.optimal_time(**point, loss="hinge")
    with pytest.raises(ValueError, match="not a sum of variances"):
        rf.phase_map(**point, loss="hinge", fields=["px"])


@pytest.mark.slow
def test_an_argument_at_its_default_asks_for_nothing():
    point = {"p_over_n": 1, "n_over_d": 3, "ridge": 0.1, "loss": "square"}
    neutral = {"subsample": 1, "split_data": False, "time": np.inf, "training": None}
    assert vars(rf.advantage(**point, **neutral)) == vars(rf.advantage(**point))


@pytest.mark.slow
def test_a_classifier_takes_the_whole_of_its_source():
    """The spectrum has a mean too, which for tanh is zero."""
    spectrum = rf.Spectrum.gaussian(100, "tanh", nonlinear=0.5)
    expected = spectrum.classification(200, 300, 0.1, 2, loss="square").error
    given = {"nonlinear": 0.5, "activation": "tanh", "loss": "square"}
    assert rf.classification(2 / 3, 3, 0.1, 2, **given).error == pytest.approx(expected, rel=1e-7)
