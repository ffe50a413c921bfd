"""`derive(depth=…)` and members with lists of widths, against references that share no formula."""

import pickle

import jax
import mpmath as mp
import numpy as np
import pytest
import sympy as sp

import rftheory as rf
from rftheory.symbolic.theory import chain, layers
from validation.references import layers as reference

TERMS = ("bias", "samp", "init", "noise")
AT = {"p_over_n": 1, "n_over_d": 3, "ridge": 0.05, "k": 4}
MOMENTS, TARGET = (0.5, 0.25), {"signal": 1.5, "nonlinear": 0.25, "noise_std": 0.5}
SOURCE = [(mp.mpf(0.25), 1, mp.mpf(2.25))], 0.0625, (0, mp.mpf(0.5), mp.mpf(0.25)), 0.0625


def product(first, second, common, ridge, source=SOURCE, rows=3):
    """Of two members' errors, from the secants of their chains, with τ = 1/2."""
    roots = [reference._root(source, widths, rows, ridge) for widths in (first, second)]
    roots[1] *= 1 + mp.cbrt(mp.eps)
    chains = (reference.levels(root, source, w) for root, w in zip(roots, (first, second)))  # noqa: B905
    (k_a, d_a), (k_b, d_b) = (levels[common] for levels in chains)
    t_a, t_b = (2.25 * root / (source[0][0][0] + root) + 0.0625 for root in roots)
    B, G = t_a - k_a * (t_b - t_a) / (k_b - k_a), (k_b * d_b - k_a * d_a) / (k_b - k_a)
    return (B + 0.25) / (1 - G / rows) - 0.25


def reference_total(p_over_n, n_over_d, ridge, k, mu1=0.5, mu_star=0.25):
    """For three layers, of which one is shared."""
    mu1, mu_star, ridge = map(mp.mpf, (mu1, mu_star, ridge))
    source = [(mu1**2, 1, 2.25)], mu_star**2, (0, mu1, mu_star), 0.0625
    widths = [reference.member_width(mp.mpf(p_over_n) * n_over_d, k, 3, 1)] * 3
    own, two = (product(widths, widths, common, ridge, source, n_over_d) for common in (3, 1))
    return (own + (k - 1) * two) / k


@pytest.fixture(scope="module")
def deep():
    return rf.derive(depth=3, shared_layers=1)


def test_the_tabulated_values(deep):
    risk = deep.evaluate(**AT, dps=15)
    expected = [0.5753146035, 0.01140677988, 0.1218233522, 0.1037178586]
    assert [float(getattr(risk, name)) for name in TERMS] == pytest.approx(expected, rel=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("depth", "shared", "p_over_d", "n_over_d", "ridge", "moments"),
    [
        (2, 0, 3, 3, 0.05, MOMENTS),
        (2, 1, 40, 2, 0, MOMENTS),
        (4, 2, 0.25, 8, 0, MOMENTS),
        (4, 0, 1e4, 0.5, 1e3, MOMENTS),
        (3, 0, 6, 3, 0, (1, 0)),
        (3, 2, 0.5, 3, 0, (1, 0)),
        (32, 5, 30, 4, 1e-3, (1, 0.125)),
    ],
)
def test_every_term_matches_the_reference(depth, shared, p_over_d, n_over_d, ridge, moments):
    d = rf.derive(depth=depth, shared_layers=shared)
    at = {"p_over_d": p_over_d, "n_over_d": n_over_d, "ridge": ridge, "k": 3, **TARGET}
    exponent = 0 if ridge else 60 if moments[1] else 20 * (depth + 2)
    with mp.workdps(90 + 3 * exponent // 2):
        mu1, mu_star, *sizes = map(mp.mpf, (*moments, p_over_d, n_over_d))
        source = [(mu1**2, 1, 2.25)], mu_star**2, (0, mu1, mu_star), 0.0625
        penalty = mp.mpf(ridge) or mp.mpf(10) ** -exponent
        expected = reference.terms(source, *sizes, penalty, 3, depth, shared, 0.5)
    risk = d.evaluate(**at, activation=moments, dps=17)
    assert {n: float(getattr(risk, n)) for n in expected} == pytest.approx(expected, 1e-13, 1e-17)
    total = rf.to_jax(d.total)(**at, activation=moments)
    assert total == pytest.approx(sum(expected[name] for name in TERMS), rel=1e-11)


def test_every_digit_is_right(deep):
    value = deep.evaluate(deep.total, **AT, **TARGET, activation=MOMENTS, dps=40)
    with mp.workdps(140):
        assert abs(value / reference_total(**AT) - 1) < 1e-39


def test_one_layer_is_the_papers_theory(d):
    chain.prove_one_layer.__wrapped__()
    assert rf.derive(depth=1) is d
    assert rf.Member([d.symbols.width]) == rf.Member(d.symbols.width)


def test_the_proof_notices_a_wrong_layer(monkeypatch):
    wrong = layers.through_layer() | {layers.rise_B: 2 * layers.through_layer()[layers.rise_B]}
    monkeypatch.setattr(layers, "through_layer", lambda: wrong)
    with pytest.raises(ArithmeticError):
        chain.prove_one_layer.__wrapped__()


@pytest.mark.parametrize(("depth", "shared"), [(2, 0), (2, 1), (5, 0), (5, 3)])
def test_members_have_the_single_models_weights(d, depth, shared):
    S = d.symbols
    p = rf.Ensemble.equal(depth=depth, shared_layers=shared).members[0].width
    each = [S.input_dim * p] + [p**2] * (depth - 1)
    weights = sum(each[:shared]) + S.k * sum(each[shared:])
    at = {S.width: 7, S.input_dim: 3, S.k: 5}
    assert sp.N(weights.xreplace(at) - (21 + 49 * (depth - 1)), 30, chop=1e-25) == 0


@pytest.mark.slow
def test_the_size_is_linear_in_the_depth():
    sizes = []
    for depth in (4, 8, 12):
        d = rf.derive(depth=depth)
        equations = [eq for step in d.steps for eq in step.equations]
        slope = rf.to_jax(d.total.diff(d.symbols.ridge)).source
        sizes.append([sum(map(sp.count_ops, equations)), slope.count("\n")])
    first, second = np.diff(sizes, axis=0)
    assert (first > 0).all() and second == pytest.approx(first, rel=0.02)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ridge", "k", "p_over_n", "n_over_d", "mu1", "mu_star"])
def test_diff_follows_the_whole_chain(deep, name):
    def total(change):
        at = AT | {"mu1": 0.5, "mu_star": 0.25}
        return reference_total(**at | {name: at[name] + change})

    with mp.workdps(120):
        low, middle, high = (total(n * mp.mpf("1e-10")) for n in (-1, 0, 1))
        expected = [float((high - low) * 5e9), float((high - 2 * middle + low) * 1e20)]
    slopes = [deep.total.diff(deep.symbols[name]), deep.derivative(deep.total, name, 2)]
    values = [float(deep.evaluate(slope, **AT, **TARGET, activation=MOMENTS)) for slope in slopes]
    assert values == pytest.approx(expected, rel=1e-12)


@pytest.mark.slow
def test_compiled_gradients(deep):
    compiled, names = rf.to_jax(deep.total), ("ridge", "p_over_n", "k")
    # The first point is the single model's peak, where the solver changes sides.
    points = [AT | {"k": 1}, AT, AT | {"p_over_n": 9, "ridge": 0}, AT | {"ridge": 1e-12}]
    with jax.enable_x64(True):
        gradient = jax.jit(jax.grad(lambda at: compiled(**at)))
        for at in points:
            slopes = gradient({name: float(value) for name, value in at.items()})
            expected = [deep.evaluate(deep.derivative(deep.total, n), **at, dps=15) for n in names]
            assert [slopes[n] for n in names] == pytest.approx([*map(float, expected)], rel=1e-10)
        second = jax.grad(jax.grad(lambda ridge: compiled(**AT | {"ridge": ridge})))(0.05)
    expected = deep.evaluate(deep.derivative(deep.total, "ridge", 2), **AT, dps=15)
    assert float(second) == pytest.approx(float(expected), rel=1e-10)


@pytest.mark.slow
def test_the_slope_through_linear_layers_at_almost_no_ridge(deep):
    at, slope = AT | {"p_over_n": 9, "activation": (1, 0)}, deep.derivative(deep.total, "ridge")
    compiled, expected = rf.to_jax(deep.total), deep.evaluate(slope, **at | {"ridge": 1e-13})
    with jax.enable_x64(True):
        value = jax.grad(lambda ridge: compiled(**at | {"ridge": ridge}))(1e-13)
    assert float(value) == pytest.approx(float(expected), rel=1e-10)


@pytest.mark.slow
def test_the_model_maps_as_the_engine_does(deep):
    axes = {"p_over_n": [0.3, 1, 7], "n_over_d": [0.5, 4], "ridge": [0, 0.1], "k": [1, 2, 5]}
    fields = ["total", "train", "chi", "increment"]
    ours = deep.phase_map(**axes, fields=fields)
    engine = rf.phase_map(**axes, fields=fields, depth=3, shared_layers=1)
    for name in fields:
        np.testing.assert_allclose(
            ours[name], engine[name].transpose(*ours[name].dims), 1e-9, 1e-12
        )


@pytest.mark.slow
@pytest.mark.parametrize("rows", [{"subsample": 0.5}, {"split_data": True}])
def test_rows_combine_with_layers(rows):
    d = rf.derive(rf.Ensemble.equal(**rows, depth=3, shared_layers=2))
    risk, engine = d.evaluate(**AT, dps=15), rf.risk(**AT, **rows, depth=3, shared_layers=2)
    for name in (*TERMS, "train"):
        assert float(getattr(risk, name)) == pytest.approx(getattr(engine, name), rel=1e-11)


@pytest.mark.slow
def test_unequal_members_of_unequal_layers(d):
    D, widths = d.symbols.input_dim, ([4, 0.5, 6], [4, 0.5, 2, 1], [5])
    design = rf.Ensemble(
        [rf.Member([w * D for w in each], count=n) for each, n in zip(widths, (2, 1, 1))],  # noqa: B905
        shared_layers=[[2, 2, 0], [2, 0, 0], [0, 0, 0]],
    )
    common = {(0, 0): 2, (0, 1): 2}
    with mp.workdps(60):
        members = list(enumerate((0, 0, 1, 2)))
        expected = sum(
            product(widths[i], widths[j], common.get((i, j), 0), 0.05) * 2 if n < m
            else product(widths[i], widths[i], len(widths[i]), 0.05)
            for n, i in members for m, j in members[n:]
        ) / 16  # fmt: skip
    total = rf.derive(design).total
    at = {"n_over_d": 3, "ridge": 0.05, "activation": MOMENTS, **TARGET}
    assert float(d.evaluate(total, **at)) == pytest.approx(float(expected), rel=1e-14)
    assert rf.to_jax(total)(**at) == pytest.approx(float(expected), rel=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize("ridge", [1e-2, 1e-12, 0])
def test_a_linear_bottleneck_keeps_its_digits(d, ridge):
    D = d.symbols.input_dim
    total = rf.derive(rf.Ensemble(rf.Member([D / 2, 4 * D, 2 * D]))).total
    source = [(mp.mpf(1), 1, 2.25)], 0, (0, mp.mpf(1), 0), 0.0625
    with mp.workdps(120):
        expected = float(product([0.5, 4, 2], [0.5, 4, 2], 3, ridge or 1e-30, source))
    at = {"n_over_d": 3, "ridge": ridge, "activation": "linear", **TARGET}
    assert rf.to_jax(total)(**at) == pytest.approx(expected, rel=1e-11)


def test_a_further_linear_layer_of_infinite_width_changes_nothing(d):
    P = d.symbols.width
    two = rf.derive(rf.Ensemble(rf.Member([P, 10**30 * P])))
    at = {"p_over_n": 2, "n_over_d": 3, "ridge": "0.1", "activation": "linear"}
    assert abs(two.evaluate(two.total, **at) - d.evaluate(d.total, **at)) < 1e-28


def test_substitution_and_pickling(deep):
    moved = pickle.loads(pickle.dumps(deep.total.subs("k", 4).subs(deep.symbols.ridge, 0.05)))
    value = deep.evaluate(moved, p_over_n=1, n_over_d=3, dps=15)
    assert float(value) == pytest.approx(rf.risk(**AT, depth=3, shared_layers=1).total, rel=1e-13)
    assert float(deep.evaluate(deep.symbols.p_l2, **AT)) == pytest.approx(1.558890221)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda S: rf.derive(depth=2.5), "depth must be a whole number from 1 to 64"),
        (lambda S: rf.derive(depth=65), "depth must be a whole number from 1 to 64"),
        (lambda S: rf.derive(depth=S.k), "depth must be a whole number"),
        (lambda S: rf.derive(depth=2, shared_layers=2), "shared_layers must be below depth"),
        (lambda S: rf.derive(shared_layers=1), "shared_layers must be below depth"),
        (lambda S: rf.derive(depth=3, shared_layers=0.5), "shared_layers must be a whole"),
        (lambda S: rf.Ensemble.equal(shared_features=0.5, depth=2), "use shared_layers"),
        (lambda S: rf.derive(rf.Ensemble.equal(), depth=2), "a design has its own layers"),
        (lambda S: rf.derive(df=1 / S.kappa, t=1, depth=2), "is for Gaussian inputs"),
        (lambda S: rf.Member([]), "number of widths"),
        (lambda S: rf.Member([S.width, [S.width]]), "must be a number or a SymPy"),
        (lambda S: rf.Ensemble(rf.Member([-S.width, S.width])), "must be positive"),
        (lambda S: rf.derive(rf.Ensemble(rf.Member([5, S.width]))), "multiple of `width`"),
        (
            lambda S: rf.Ensemble(
                [rf.Member([S.width] * 2), rf.Member([S.samples] * 2)], shared_layers=1
            ),
            "layers of different widths",
        ),
        (
            lambda S: rf.Ensemble(
                [rf.Member([S.width] * 2, count=2), rf.Member([S.width] * 2)],
                shared_layers=[[0, 1], [1, 0]],
            ),
            "no arrangement of the layers",
        ),
    ],
)
def test_bad_layers_are_refused(d, call, message):
    with pytest.raises(ValueError, match=message):
        call(d.symbols)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda d: d.boundary, "one layer only"),
        (lambda d: d.short_time(), "one layer only"),
        (lambda d: d.sgd, "of one layer"),
        (lambda d: d.limit("peak"), "not derived for this ensemble"),
        (lambda d: d.series("ridgeless"), "members of one layer"),
        (lambda d: d.series("infinite_width", 2), "at depth, order must be"),
        (lambda d: d.in_terms_of_g(d.bias), "double with every layer"),
        (lambda d: d.evaluate(**AT, depth=2), "layers built in"),
    ],
)
def test_what_is_not_derived_says_so(deep, call, message):
    with pytest.raises(ValueError, match=message):
        call(deep)


@pytest.mark.slow
def test_the_command(run_command):
    assert "x[2] = a[2]·m·x[3]/p[2]" in run_command("derive --depth 3 --shared-layers 1")
    tuned = run_command("derive --depth 2 --series infinite-width --best-ridge")
    assert "at the best ridge" in tuned and "V/A" in tuned
