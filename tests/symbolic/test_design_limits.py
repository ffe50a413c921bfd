"""The limits, series and boundary of a user's design, against its full formulas and a paper."""

import numpy as np
import pytest
import sympy as sp

import rftheory as rf
from rftheory import Ensemble, Member
from rftheory.symbolic.compiling.evaluation import evaluate
from validation.references.published import bagged_least_squares

S = rf.derive().symbols
P, N, D, K = S.width, S.samples, S.input_dim, S.k
FIELDS = ("bias", "samp", "init", "noise", "train", "chi", "ensemble_gain", "shrinkage_cost")
AT = {"p_over_n": 9, "n_over_d": "0.75", "ridge": "0.03", "k": 3, "nonlinear": "0.5"}
BAGS = Ensemble(Member(P, N * 2 / 3, count=K), shared_features=P / 4)
UNLIKE = Ensemble([Member(P / 2, N / 2, count=K), Member(P / 20, ridge=2 * S.ridge)])
FOLDS = Ensemble(Member(P, N * (K - 1) / K, count=K), shared_rows=N * (K - 2) / K)
ENDS = {
    "ridgeless": "ridge",
    "ridgeless_over": "ridge",
    "ridgeless_under": "ridge",
    "infinite_width": "p_over_n",
    "infinite_data": "n_over_d",
    "infinite_ensemble": "k",
}


def values(form, **point):
    """All at once, since they share their roots."""
    return np.array(evaluate([getattr(form, name) for name in FIELDS], point, 30))


def near(names, point, power):
    """A point this close to the limits, and the same without what they remove."""
    point = dict(point)
    if "infinite_data" in names:
        point["p_over_d"] = point.pop("p_over_n")
    moved = {ENDS[name]: f"1e{power * (-1 if 'ridgeless' in name else 1)}" for name in names}
    return point | moved, {name: value for name, value in point.items() if name not in moved}


@pytest.mark.parametrize(
    ("design", "names", "change"),
    [
        (BAGS, "ridgeless_over", {}),
        pytest.param(BAGS, "ridgeless_under", {"p_over_n": "0.5"}, marks=pytest.mark.slow),
        pytest.param(BAGS, "infinite_data", {}, marks=pytest.mark.slow),
        pytest.param(FOLDS, "infinite_ensemble infinite_width", {}, marks=pytest.mark.slow),
        pytest.param(UNLIKE, "ridgeless", {}, marks=pytest.mark.slow),
        pytest.param(UNLIKE, "infinite_ensemble", {}, marks=pytest.mark.slow),
        pytest.param(
            Ensemble.equal(0.5, depth=3, shared_layers=1), "infinite_width", {},
            marks=pytest.mark.slow,
        ),
    ],
)  # fmt: skip
def test_a_limit_is_what_the_full_formulas_tend_to(design, names, change):
    d, (close, at) = rf.derive(design), near(names.split(), AT | change, 25)
    error = values(d.limit(*names.split()), **at) - values(d, **close)
    assert abs(error).max() < 1e-22


@pytest.mark.slow
@pytest.mark.parametrize(
    ("design", "name", "order"),
    [
        (BAGS, "infinite_width", 1),
        (BAGS, "infinite_data", 1),
        (UNLIKE, "ridgeless", 1),
        (FOLDS, "infinite_ensemble", 2),
    ],
)
def test_a_series_leaves_only_the_next_order(design, name, order):
    d, close = rf.derive(design), near([name], AT, 7)[0]
    error = abs(values(d.series(name, order), **close) - values(d, **close)).max()
    assert 1e-3 < error * 10 ** (7 * (order + 1)) < 1e4


@pytest.mark.slow
def test_a_series_after_a_limit():
    endless, at = rf.derive(BAGS).limit("infinite_data"), {"p_over_d": "1e7", "ridge": 1, "k": 3}
    error = abs(values(endless.series("infinite_width"), **at) - values(endless, **at)).max()
    assert 1e-17 < error < 1e-12


def test_patil_and_dus_bagging_risk_comes_out_as_a_formula():
    d = rf.derive(Ensemble.equal(subsample=S.subsample))
    endless = d.limit("infinite_width", "infinite_ensemble", "linear")
    unit = {S.signal: 1, S.noise_std: 1, S.nonlinear: 0}
    phi, phi_s = 1 / S.n_over_d, 1 / (S.subsample * S.n_over_d)
    total = d.plain(endless.limit("ridgeless_over").total).subs(unit)
    assert sp.cancel(total - ((phi_s - 1) ** 2 + phi) / (phi_s**2 - phi)) == 0
    assert len(repr(endless.limit("ridgeless_over")).splitlines()) <= 10

    shares, either = np.array([0.1, 0.3, 0.5, 1]), endless.limit("ridgeless").total
    found = rf.to_jax(either)(n_over_d=3, subsample=shares, activation="linear")
    assert found == pytest.approx([bagged_least_squares(1 / 3, 1 / (3 * s)) for s in shares])


@pytest.mark.slow
def test_a_root_with_no_closed_form_keeps_its_reduced_equation():
    d = rf.derive(BAGS, df=1 / sp.sqrt(S.kappa), t=sp.cbrt(S.kappa))
    wide, at = d.limit("infinite_width"), {"samples": 60, "ridge": "0.01", "k": 3}
    kappa = d.evaluate(d.symbols.kappa, **at, width=np.inf)
    (equation,) = wide.equations
    sides = [float(side.subs(at | {D: 1, S.kappa: kappa})) for side in equation.args]
    assert sides[0] == pytest.approx(sides[1]) == 1 - kappa**-0.5 / 40
    for form in (lambda e: e, lambda e: e.diff(S.ridge)):
        expected = float(d.evaluate(form(d.total), **at, width=10**20, dps=15))
        assert rf.to_jax(form(wide.total))(**at | {"ridge": 0.01}) == pytest.approx(expected, 1e-12)
    assert [eq.rhs for eq in wide.limit("ridgeless_over").equations] == [2 * N / 3]


@pytest.mark.slow
def test_the_boundary_of_a_design():
    d = rf.derive(Ensemble.equal(subsample=0.75))
    at = {"n_over_d": 10, "ridge": 0.01, "k": 2}
    given = at | dict(zip(("mu1", "mu_star"), (0.5, (0.25 - 0.5 / np.pi) ** 0.5), strict=True))
    given |= {"signal": 1, "noise_std": 1, "nonlinear": 0}
    equations = [(eq.lhs - eq.rhs).subs(given) for eq in d.boundary.equations]
    start = [d.evaluate(d.symbols.g, p_over_n=0.1, **at | {"k": k}, dps=3) for k in (2, 1)]
    *_, budget = sp.nsolve(equations, [*d.boundary.roots, S.p_over_n], [*start, 0.1])
    below, above = (
        d.evaluate(d.chi, p_over_n=float(budget) * factor, **at, dps=3) for factor in (0.999, 1.001)
    )
    assert below * above < 0


def refused(limit, **point):
    return rf.derive().evaluate(limit.total, **point, dps=5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda d: d.limit("peak"), "not derived for this ensemble"),
        (lambda d: d.limit("ridgeless_under", "infinite_width"), "exclude each other"),
        (lambda d: d.series("large_ridge"), "series of a design"),
        (lambda d: refused(d.limit("ridgeless_over"), p_over_n=0.5, n_over_d=2), "valid_when"),
        (lambda d: refused(d.limit("ridgeless_over"), **AT), "it is for λ = 0"),
        (
            lambda d: refused(
                d.limit("infinite_width", "linear_ridgeless"), n_over_d=9, k=2, split=False
            ),
            "leave split out",
        ),
        (
            lambda d: rf.derive(Ensemble.equal(split_data=True)).limit("infinite_ensemble"),
            "left with no rows",
        ),
        (
            lambda d: rf.derive(Ensemble(Member(P, N / 3, count=K), 0)).limit("infinite_ensemble"),
            "no arrangement",
        ),
        (lambda d: rf.derive(Ensemble(Member(N / 2))).limit("ridgeless_over"), "impossible"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call(rf.derive(BAGS))


def test_only_the_limits_that_exist_are_listed():
    d = rf.derive(Ensemble.equal(split_data=True))
    assert "infinite_ensemble" not in d.limits and "ridgeless" in d.limits
