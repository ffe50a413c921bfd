"""The linear network that learns features, and the law of χ at a large width."""

from fractions import Fraction

import numpy as np
import pytest
import sympy as sp
from scipy import optimize

import rftheory as rf
from tests.symbolic.test_latex import needs_latex, overfull_boxes

named, R = rf.Parametrization.named, sp.Rational
MUP, SCHUT = named("mup", 1), named("schut", 1)
ROWS = [[1, 1], [1, -0.5], [0, 1]], [1, -1, 0.5], [[1, 2], [-1, 0.5]], [3, 0]


def at(rate, *formulas):
    return [sp.expand(formula.subs("gamma", rate)) for formula in formulas]


def test_the_reference_values():
    mup, schut = (rf.derive_linear_network(rule, [1], [1]) for rule in (MUP, SCHUT))
    expected = [R(99, 128), 0, R(381465, 2**20), R(131805, 2**19)]
    assert at(R(1, 4), *mup.mean, *mup.variance, mup.v, mup.b) == expected
    (z,) = schut.symbols.z
    expected = [(27 * z**3 - 33 * z**2 + 561 * z + 469) / 1024, R(109, 256), R(104679, 2**18)]
    assert at(R(1, 4), *schut.output, *schut.mean, *schut.variance) == expected
    assert mup.chi.subs({"gamma": R(1, 4), "n": 256, "k": 4}) == -3 * R(131805, 2**27)


def simulated(is_schut, width, count, steps, gamma, gain):
    """Each network's test outputs, its standard normal z, and noise whose mean is known to be 0."""
    rng = np.random.default_rng(0)
    (u, y, u_test), rate = (np.array(rows) for rows in ROWS[:3]), gamma / len(ROWS[0])
    u, u_test = u / 2**0.5, u_test / 2**0.5
    neurons = gain * rng.standard_normal((count, width, 3))
    w, start = neurons[..., :2], neurons[..., 2:]
    alpha, offset = (0 * start, start * width**0.5) if is_schut else (start, 0)
    sizes, axes = np.linalg.eigh(w.mT @ w)
    z = (start.mT @ w @ (axes / sizes[:, None] ** 0.5) @ axes.mT)[:, 0].T / gain
    moments = neurons.mT @ neurons / width - gain**2 * np.eye(3)
    noise = moments[:, *np.triu_indices(3 - is_schut)].T
    if is_schut:
        noise = [e * z[0] ** i * z[1] ** j for e in noise for i in range(4) for j in range(4 - i)]
    for _ in range(steps):
        pull = rate * (y - (alpha + offset).mT @ w @ u.T / width) @ u
        alpha, w = alpha + w @ pull.mT, w + alpha @ pull
    return ((alpha + offset).mT @ w @ u_test.T)[:, 0] / width, z, np.transpose(noise)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rule", "steps", "width", "count"), [(MUP, 3, 256, 10_000), (SCHUT, 2, 96, 140_000)]
)
def test_real_networks_have_the_derived_v_and_b(rule, steps, width, count):
    gamma, gain = 0.5, 1.2
    network = rf.derive_linear_network(rule, *ROWS, steps=steps, gain=gain)
    outputs, z, noise = simulated(rule == SCHUT, width, count, steps, gamma, gain)
    # Each network is paired with the limit at its own z, which removes the noise of order one.
    limit = sp.lambdify(sp.symbols("z_1 z_2"), at(gamma, *network.output))
    limits, mean = np.transpose(limit(*z)), np.array(at(gamma, *network.mean), float)
    rises = np.mean((outputs - mean) ** 2 - (limits - mean) ** 2, axis=1)
    shifts = np.mean(2 * (mean - ROWS[3]) * (outputs - limits), axis=1)
    spreads = np.mean((outputs - mean) ** 2, axis=1)
    for values, formula in (
        (width * rises, network.v),
        (width * shifts, network.b),
        (spreads, network.V_inf + network.v / width),
    ):
        controls = np.column_stack([np.ones(count), noise])
        fit = np.linalg.lstsq(controls, values)[0]
        derived, error = float(*at(gamma, formula)), np.std(values - controls @ fit) / count**0.5
        # The terms in 1/n² are left out. The error must be small enough to show a wrong value.
        assert abs(fit[0] - derived) < 3 * error + 0.1 * abs(derived), (fit[0], derived)
        assert error < 0.05 * abs(derived), (error, derived)
    assert float(*at(gamma, network.B_inf)) == pytest.approx(np.mean((mean - ROWS[3]) ** 2))


def test_an_untrained_network_has_the_variance_of_its_initial_weights():
    mup, schut = (
        rf.derive_linear_network(rule, [[1, 2]], [1], steps=0, gain=sp.sqrt(3))
        for rule in (MUP, SCHUT)
    )
    assert (mup.V_inf, mup.v, schut.V_inf, schut.v) == (0, R(45, 2), R(45, 2), 0)


def test_numbers_and_exponents_may_be_written_in_any_way():
    plain = rf.derive_linear_network(MUP, [R(1, 2), R(1, 3)], [1, 0], gain=sp.sqrt(2))
    other = rf.derive_linear_network(
        named("mean-field"), np.array([[0.5], [1 / 3]]), ["1", Fraction(0)], gain=2**0.5
    )
    assert (other.mean, other.b) == (plain.mean, plain.b) and len(plain.mean) == 2


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"parametrization": named("mup", 2)}, "hidden_layers=1"),
        ({"parametrization": named("ntk", 1)}, "network_limit"),
        ({"parametrization": named("mup", 1, "adam")}, "Adam"),
        ({"parametrization": "mup"}, "must be a Parametrization"),
        ({"steps": 5}, "at most steps=4"),
        ({"parametrization": SCHUT, "x": [[1, 2, 3]], "steps": 3}, "D = 3.*at most steps=2"),
        ({"x": [[1] * 9]}, "at most 8 numbers"),
        ({"x": [1] * 9, "y": [1] * 9}, "x_test, which is x by default"),
        ({"x": [np.pi]}, "round it"),
        ({"x": [np.nan]}, "finite"),
        ({"x": [sp.Symbol("a")]}, "fractions"),
        ({"y": [1, 2]}, "one label"),
        ({"x_test": [1]}, "both"),
        ({"gain": -1}, "positive"),
    ],
)
def test_what_cannot_be_derived_is_refused(given, message):
    with pytest.raises(ValueError, match=message):
        rf.derive_linear_network(**{"parametrization": MUP, "x": [1], "y": [1]} | given)


@pytest.mark.parametrize("depth", [1, 2, 5])
@pytest.mark.parametrize("uncertainty", [False, True])
def test_the_law_is_the_limit_of_real_budgets(depth, uncertainty):
    law, n, v, b, left = rf.derive_width_law(depth, uncertainty=uncertainty), 1e9, 3.0, 0.4, 0.01
    values, left = {"n": n, "v": v, "b": b, "V_inf": left, "c": 17}, left * uncertainty

    def member_width(k):
        return optimize.brentq(
            lambda m: k * m * (17 + (depth - 1) * m) - n * (17 + (depth - 1) * n), 1, 2 * n
        )

    def error(k):
        return b / member_width(k) + (left + v / member_width(k)) / k

    seven = values | {"k": 7}
    assert float(law.member_width.subs(seven)) == pytest.approx(member_width(7))
    beyond = float(law.chi.subs(seven)) - left * 6 / 7
    assert n * beyond == pytest.approx(n * (error(1) - error(7) - left * 6 / 7), rel=1e-5)
    best = optimize.minimize_scalar(lambda t: error(np.exp(t)), bounds=(0, 15), method="bounded")
    assert float(law.best_k.subs(values)) == pytest.approx(np.exp(best.x), rel=0.01)
    assert law.best_k.subs(values | {"b": -1}) == sp.oo


def test_the_formulas_print_in_the_notation_of_the_manual():
    assert "K_best = v/b" in repr(rf.derive_width_law(3))
    network = rf.derive_linear_network(SCHUT, [1], [1], steps=1)
    assert "E(f) = γ" in repr(network) and "V∞ = γ² - 2·γ + 1" in repr(network)
    assert r"V_{\infty} &= \gamma^{2} - 2 \gamma + 1" in network.latex()


@pytest.mark.slow
@needs_latex
def test_every_block_fits(tmp_path):
    forms = [rf.derive_linear_network(rule, *ROWS, steps=2) for rule in (MUP, SCHUT)]
    forms += [rf.derive_linear_network(SCHUT, [1], [1])]
    forms += [rf.derive_width_law(d, uncertainty=u) for d in (1, 2) for u in (False, True)]
    # The first two are taller than a page, so they go in only as displays between which it can end.
    blocks = [form.summary.latex() for form in forms] + [rf"\[{f.latex()}\]" for f in forms[2:]]
    assert overfull_boxes(tmp_path, blocks) == []
