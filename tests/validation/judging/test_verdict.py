from dataclasses import replace

import numpy as np
import pytest
import xarray as xr

import rftheory as rf
from rftheory import validation
from rftheory.core.checks import flag
from rftheory.core.parameters import Choice, Chosen
from rftheory.validation.features import members
from rftheory.validation.judging.verdict import JUDGED

SIZES = {"input_dim": 100, "samples": 100, "widths": [8, 50, 100, 200, 600], "trials": 40}
NOT_RESOLVED = "not resolved"


@pytest.fixture(scope="module")
def result():
    return validation.simulate_ridge(**SIZES, ridge=1e-2)


def failures(verdict):
    return set(verdict.table.index[verdict.table.verdict == "FAIL"])


@pytest.mark.slow
def test_the_theory_passes_term_by_term(result):
    verdict = validation.compare(result)
    assert verdict.passed
    passes = dict.fromkeys((*JUDGED, "disagreement"), "pass")
    assert verdict.table.verdict.to_dict() == passes | {"samp": NOT_RESOLVED}
    assert verdict.cells.theory.sel(term="init", width=100, k=2) == pytest.approx(0.371056922061)
    assert validation.compare(result.sel(k=2, width=100)).passed


def test_a_doubled_ridge_fails(result):
    verdict = validation.compare(result, lambda ridge, **rest: rf.risk(ridge=2 * ridge, **rest))
    assert not verdict.passed
    assert {"init", "noise", "total"} <= failures(verdict)


def test_members_of_full_width_fail(result):
    def unsplit(p_over_d, k, **rest):
        return rf.risk(p_over_d=k * p_over_d, k=k, **rest)

    verdict = validation.compare(result, unsplit)
    assert {"bias", "init", "noise", "total", "chi"} <= failures(verdict)
    assert not verdict.cells.failed.sel(k=1).any()


def altered(**changes):
    """The paper's theory, with a function applied to some of its terms."""

    def theory(**arguments):
        found = rf.risk(**arguments)
        return replace(found, **{n: change(getattr(found, n)) for n, change in changes.items()})

    return theory


EVERY_TERM = rf.Risk.field_names()
WRONG_THEORIES = {
    "NaN": altered(**dict.fromkeys(EVERY_TERM, lambda term: term * np.nan)),
    "inf": altered(**dict.fromkeys(EVERY_TERM, lambda term: term + np.inf)),
    "huge": altered(**dict.fromkeys(EVERY_TERM, lambda term: term * 1e12)),
    "zero": altered(**dict.fromkeys(EVERY_TERM, lambda term: term * 0)),
    "one NaN": altered(samp=lambda term: np.where(term == term.min(), np.nan, term)),
    "samp × 0.5": altered(samp=lambda term: term * 0.5),
    "samp × 1.5": altered(samp=lambda term: term * 1.5),
    **{
        f"{name} × 1.1": altered(**{name: lambda term: term * 1.1})
        for name in ("bias", "init", "noise", "total", "train")
    },
    "ridge × 1.5": lambda ridge, **rest: rf.risk(ridge=1.5 * ridge, **rest),
    "no noise": lambda noise_std, **rest: rf.risk(noise_std=0, **rest),
    "one member": lambda k, **rest: rf.risk(k=1, **rest),
    "another activation": lambda activation, **rest: rf.risk(activation="tanh", **rest),
}


@pytest.mark.parametrize("theory", WRONG_THEORIES.values(), ids=WRONG_THEORIES)
def test_every_wrong_theory_fails_figure_5_within_the_same_limits(theory, recorded):
    result = recorded("figure-5")
    right, wrong = validation.compare(result), validation.compare(result, theory)
    assert (right.outcome, wrong.outcome) == ("pass", "fail")
    xr.testing.assert_equal(right.cells.limit, wrong.cells.limit)


def test_figure_5_resolves_the_sampling_variance_wherever_it_matters(recorded):
    verdict = validation.compare(recorded("figure-5"))
    theory, resolved = verdict.cells.theory, verdict.cells.resolved.sel(term="samp")
    matters = theory.sel(term="samp") > 0.01 * theory.sel(term="total")
    assert matters.sum() > 30 and resolved.where(matters, True).all()
    assert set(verdict.table.verdict) == {"pass"}
    assert "could have seen an error of" in repr(verdict)


@pytest.mark.slow
def test_a_wrong_sampling_variance_fails_on_mnist(recorded):
    result = recorded("figure-6")
    model = validation.spectrum_of(result).model

    def kernel(**arguments):
        found = model.kernel(**arguments)
        return found | {"samp": 0.42 * found["samp"]}

    wrong = rf.Model(
        "wrong", [*model.parameters.values()], [*model.outputs], kernel,
        choices=[*model.choices.values()], constants=model.constants,
    )  # fmt: skip
    assert validation.compare(result, model).passed
    assert failures(validation.compare(result, wrong)) == {"samp"}


def test_a_total_that_is_not_resolved_is_no_pass(recorded):
    verdict = validation.compare(recorded("breast-cancer"))
    assert (verdict.outcome, bool(verdict)) == ("inconclusive", False)
    assert verdict.table.verdict["total"] == NOT_RESOLVED and "Not resolved" in repr(verdict)


@pytest.mark.parametrize("term", ["bias", "samp", "init", "noise"])
def test_one_wrong_term_is_named(result, term):
    assert failures(validation.compare(result.assign({term: 1.6 * result[term]}))) == {term}


def test_a_missing_estimate_fails(result):
    assert failures(
        validation.compare(result.assign(bias=result.bias.where(result.width > 8)))
    ) == {"bias"}


@pytest.mark.slow
@pytest.mark.parametrize(
    "change",
    [
        {"activation": "tanh", "nonlinear": 0.8, "noise_std": 0.3},
        {"split": False, "ks": [3, np.inf], "widths": [50, 100]},
        {"activation": (0.3, 0.4), "ks": [7], "widths": [100, 700]},
    ],
)
def test_other_settings_pass(change):
    assert validation.compare(
        validation.simulate_ridge(**SIZES | {"ridge": 1e-2, "trials": 20} | change)
    ).passed


def test_the_ridgeless_peak_is_skipped_and_counted():
    found = validation.simulate_ridge(
        input_dim=50, samples=50, widths=[20, 50, 200], ks=[1], ridge=0, trials=20
    )
    verdict = validation.compare(found)
    assert verdict.passed
    assert verdict.table.loc["total", ["cells", "skipped"]].tolist() == [2, 1]


def test_the_allowance_shrinks_with_the_dimension_and_away_from_the_peak(result):
    def share(dataset):
        cells = validation.compare(dataset).cells
        return (cells.allowance / cells.estimate).sel(k=1, term="init").values

    sizes = ("input_dim", "samples", "width", "member_width")
    larger = result.assign_coords(
        {name: (result[name].dims, 4 * result[name].values) for name in sizes}
    )
    assert (share(larger) < 0.3 * share(result)).all()
    assert result.width[share(result).argmax()] == result.samples


def test_more_comparisons_raise_the_critical_value(result):
    assert (
        validation.compare(result).critical
        > validation.compare(result.isel(width=[0])).critical
        > 2.7
    )


def test_what_the_theory_does_not_cover_is_refused(result):
    with pytest.raises(ValueError, match="Gaussian inputs"):
        validation.compare(result.assign_attrs(data="digits"))


def with_further_arguments(dial, switch):
    """The paper's model, which is right only at this value of a new parameter and a new choice."""
    model = rf.GAUSSIAN

    def kernel(**arguments):
        is_right = (arguments.pop("dial") == dial) & (arguments.pop("switch") == switch)
        terms = model.kernel(**arguments)
        return {name: terms[name] * (2 - is_right) for name in model.outputs}

    choice = Choice("switch", False, "", lambda on: Chosen({"switch": 1.0 * flag("", on)}, {}))
    parameters = [*model.parameters.values(), rf.Parameter("dial", default=1)]
    choices = [*model.choices.values(), choice]
    return rf.Model("further", parameters, [*model.outputs], kernel, choices=choices)


@pytest.mark.slow
@pytest.mark.parametrize("record", [xr.Dataset.assign_attrs, xr.Dataset.assign_coords])
def test_a_model_takes_any_setting_that_it_names(result, record):
    model = with_further_arguments(dial=3, switch=1)
    assert validation.compare(record(result, dial=3, switch=1), model).passed
    for partly in ({"dial": 3}, {"switch": 1}):
        assert validation.compare(record(result, **partly), model).outcome == "fail"


def test_members_are_judged_and_drawn_at_the_widths_that_the_simulator_gave_them(monkeypatch):
    """Under this budget two members have P/4 features each."""
    monkeypatch.setattr(members.Budget, "of", lambda _, depth, k=1, f=0: members.Budget(k**2, 0))
    result = validation.simulate_ridge(
        input_dim=50, samples=50, widths=[80, 100, 200], ks=[2], ridge=0, trials=20
    )
    verdict = validation.compare(result)
    assert verdict.passed
    assert verdict.cells.judged.sel(term="total", k=2).values.tolist() == [True, True, False]
    budgets, drawn = validation.plot_simulation(result).lines[-1].get_data()
    assert drawn[0] == pytest.approx(rf.risk(budgets[0] / 4, 1, 0, 2, split=False).total)


@pytest.mark.slow
def test_the_gap_closes_as_one_over_the_dimension():
    found = validation.finite_size(
        input_dims=[8, 16, 32], p_over_n=2, n_over_d=2, ridge=1e-2, trials=200, test_points=100
    )
    fit = validation.fit_gaps(found).loc["train"]
    assert fit.resolved
    assert fit.low < 1 < fit.high
    assert fit.high - fit.low < 0.5

    expected = validation.compare(found).cells.theory.to_dataset("term")
    planted = expected + 0.7 * found.input_dim**-0.5
    refit = validation.fit_gaps(
        found.assign(total=planted.total, bias=planted.bias - 0.7 * found.input_dim**-0.5)
    )
    assert refit.loc["total", ["amplitude", "exponent"]].tolist() == pytest.approx([0.7, 0.5])
    assert not refit.resolved["bias"]


def test_the_plot_shows_estimates_on_the_theory(result):
    ax = validation.plot_simulation(result, quantity="init")
    markers = ax.containers[1].lines[0]
    np.testing.assert_allclose(markers.get_ydata().astype(float), result.init.sel(k=2))
    budgets, drawn = ax.lines[-1].get_data()
    np.testing.assert_allclose(drawn, rf.risk(np.round(100 * budgets) // 2 / 50, 1, 1e-2, 2).init)
    with pytest.raises(ValueError, match="curves"):
        validation.plot_simulation(xr.concat([result] * 13, "run"))


def test_too_few_trials_are_inconclusive():
    verdict = validation.compare(validation.simulate_ridge(**SIZES | {"trials": 2}, ridge=1e-2))
    assert (verdict.outcome, verdict.passed) == ("inconclusive", False)


@pytest.mark.slow
def test_a_saturating_activation_does_not_fail_where_the_bias_is_tiny():
    """The inputs' unequal norms leave a bias of about 0.2/D, here as large as the theory's."""
    found = validation.simulate_ridge(
        input_dim=40,
        samples=80,
        widths=[480],
        ridge=1e-3,
        activation="tanh",
        noise_std=0,
        trials=60,
    )
    verdict = validation.compare(found)
    assert (verdict.cells.gap > verdict.critical * verdict.cells.se).sel(term="bias").all()
    assert (verdict.outcome, verdict.table.verdict["init"]) == ("inconclusive", "pass")


@pytest.mark.slow
def test_a_report_draws_every_k_and_no_empty_panel():
    result = validation.simulate_ridge(
        input_dim=10, samples=12, widths=[16, 32], ks=range(1, 15), ridge=[0.1, 1], noise_std=0,
        trials=2, test_points=20,
    )  # fmt: skip
    figure = validation.report(result).figure()
    assert all(ax.axison and ax.containers for ax in figure.axes)
    assert len(figure.axes[0].containers) == 28
    assert len(figure.legends[0].get_texts()) == 2 + 14
