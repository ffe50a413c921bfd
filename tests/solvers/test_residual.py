"""Each tuned solver restates the fixed point. Here each is held to the generated residual."""

import jax
import jax.numpy as jnp
import mpmath as mp
import numpy as np
import pytest
import sympy as sp

import rftheory as rf
from rftheory.solvers import generated
from rftheory.solvers.numerics.arrays import mixing_real_and_complex
from rftheory.solvers.numerics.contours import flow_rule
from rftheory.solvers.numerics.exact import Exact
from rftheory.solvers.sources import complex_roots, gaussian_root, table
from rftheory.solvers.sources.complex_roots import Problem
from rftheory.solvers.sources.gaussian_root import Care
from rftheory.solvers.sources.modes import of_gaussian_inputs
from rftheory.spectra.tabulation import condense, tabulate
from rftheory.symbolic import generate
from rftheory.symbolic.algebra import exports
from rftheory.symbolic.algebra import symbols as sym
from rftheory.symbolic.quantities import roots
from rftheory.symbolic.theory import general

WIDTHS, SAMPLES, RIDGES = (
    10 ** np.random.default_rng(0).uniform([-3, -3, -9], [4, 4, 3], (500, 3)).T
)


def assert_is_root(width, samples, ridge, x, df, a, b):
    mismatches = generated.root.residual(width, samples, ridge, x, df, a, b)
    for mismatch, size in zip(mismatches, (a * b, width, samples), strict=True):
        assert np.max(abs(mismatch) / size) < 1e-11


@pytest.mark.parametrize("care", [Care(), Care(False, False, False)], ids=["general", "plain"])
def test_the_solver_for_gaussian_inputs(care, x64):
    one = jnp.ones(len(WIDTHS))
    state = gaussian_root.fixed_point(
        2 * WIDTHS / SAMPLES, SAMPLES, 2 * one, SAMPLES, RIDGES, 0.5 * one, 0.3 * one, care
    )
    assert_is_root(WIDTHS, SAMPLES, RIDGES, state.x, state.s + state.z, state.a, state.b)


def test_steps_in_single_precision_lose_no_digit_within_their_range(x64):
    """On the corners of that range, at random points inside it, and on the peak."""
    ranges = np.log([
        *[gaussian_root.MODERATE_SIZES] * 2, gaussian_root.MODERATE_RIDGES,
        *[gaussian_root.MODERATE_MOMENTS] * 2,
    ])  # fmt: skip
    shares = np.random.default_rng(0).uniform(-0.3, 1.3, (20_000, 5)).clip(0, 1)
    width, samples, ridge, mu1, mu_star = np.exp(ranges[:, 0] + shares * np.diff(ranges)[:, 0]).T
    width[::5] = samples[::5]
    mu_star = np.maximum(mu_star, gaussian_root.LEAST_PLAIN_ZETA**0.5 * mu1)
    one = np.ones_like(width)
    solve = jax.jit(gaussian_root.fixed_point, static_argnums=7)
    fast, general = (
        solve(width, one, one, samples, ridge, mu1, mu_star, Care(False, False, True, extremes))
        for extremes in (False, True)
    )
    np.testing.assert_allclose(fast, general, rtol=3e-15)


def test_the_solver_for_a_spectrum(x64):
    spectrum = rf.Spectrum.power_law(300)
    solve = jax.jit(lambda sums, p, n, r: table.fixed_point(sums, Exact(p), Exact(n), r))
    state = solve(tabulate(spectrum), WIDTHS, SAMPLES, RIDGES)
    pulls = spectrum.eigenvalues[:, None] * np.asarray(state.x)
    df = (pulls / (1 + pulls)).sum(axis=0)
    assert_is_root(WIDTHS, SAMPLES, RIDGES, state.x, df, state.a, state.b)


def assert_is_complex_root(modes, width, samples, ridge, gap):
    """df is summed here, over the modes, at the κ that the solver's gap stands for."""

    def unknowns(p, n, ridges, gaps):
        problem = Problem.of(modes, None, Exact(p), Exact(n))
        return problem.inverse_ridge(gaps, ridges), problem.kept(gaps), *problem.gaps(gaps)

    with mixing_real_and_complex():
        inverse, kept, a, b = map(np.asarray, jax.vmap(unknowns)(width, samples, ridge, gap))
        pulls = np.asarray(modes.eigenvalues) * inverse[..., None]
        df = pulls / (1 + pulls) @ np.asarray(modes.counts) + float(modes.tail) * inverse
        np.testing.assert_allclose(kept, 1 - df * float(modes.inverse_rows), rtol=0, atol=1e-11)
        assert_is_root(width[:, None], samples[:, None], ridge, inverse * kept, df, a, b)
    # The residual has other roots. At the physical one, κ is on the ridge's side of the real axis.
    assert ((1 / (inverse * kept)).imag * ridge.imag >= 0).all()
    return a, b


@pytest.fixture(params=["Gaussian", "linear", "power law", "sampled"])
def modes(request, x64):
    if request.param == "power law":
        return condense(rf.Spectrum.power_law(300))
    if request.param == "sampled":
        x = np.random.default_rng(0).standard_normal((60, 8))
        return condense(rf.Spectrum.from_data(x, x[:, 0], corrected=False))
    return of_gaussian_inputs(*jnp.array([0.5, 0.3 * (request.param == "Gaussian"), 1, 0]))


def sizes_for(modes):
    """Every fifth member is at the peak. A sampled spectrum knows no more rows than its own."""
    samples = np.minimum(SAMPLES, 0.9 / modes.inverse_rows) if modes.inverse_rows else SAMPLES
    return np.where(np.arange(len(WIDTHS)) % 5, WIDTHS, samples), np.asarray(samples)


def solved(solver, modes, *arrays):
    def one(p, n, ridge):
        return solver(Problem.of(modes, None, Exact(p), Exact(n)), ridge)

    with mixing_real_and_complex():
        return np.asarray(jax.jit(jax.vmap(one))(*arrays))


def test_the_real_start_of_the_complex_solver(modes):
    sizes = sizes_for(modes)
    gaps = solved(complex_roots.real_gap, modes, *sizes, RIDGES)
    a, b = assert_is_complex_root(modes, *sizes, RIDGES[:, None], gaps[:, None])
    assert (a > 0).all() and (b > 0).all()


# Gradient flow's own nodes, and an arc that ends beside the spectrum, as the contours of SGD do.
PATHS = {"flow": flow_rule()[0], "arc": np.exp(1j * np.linspace(0.05, 3, 40))}


@pytest.mark.slow
@pytest.mark.parametrize("path", PATHS.values(), ids=PATHS)
def test_the_solver_at_complex_ridges(modes, path):
    sizes, ridges = sizes_for(modes), RIDGES[:, None] * path
    gaps = solved(complex_roots.gaps_along, modes, *sizes, ridges)
    assert_is_complex_root(modes, *sizes, ridges, gaps)


def test_the_solver_for_a_formula(x64):
    root = roots.OwnRoot(3 / (1 + sym.kappa) + 1 / sp.sqrt(sym.kappa))
    kappa, a, b = root.solve(*map(jnp.asarray, (WIDTHS, SAMPLES, RIDGES)))
    assert_is_root(WIDTHS, SAMPLES, RIDGES, 1 / kappa, 3 / (1 + kappa) + kappa**-0.5, a, b)


@pytest.mark.parametrize("width", ["1/7", "3", "3.000001", "90"])
def test_the_solver_in_mpmath(width):
    width, samples, ridge = map(sp.Rational, (width, 3, "1e-5"))
    with mp.workdps(50):
        point = (2 * width / samples, samples, ridge, sp.Integer(2), sp.S.Half, sp.Rational(3, 10))
        s, _, z, a, b, x, _ = (
            sp.Float(value, 50) for value in roots.GaussianRoot().precisely(point)
        )
    known = {sym.p: width, sym.N: samples, sym.ridge: ridge, sym.a: a, sym.b: b, sym.x: x}
    assert abs(general.residual().xreplace(known) / (a * b)) < 1e-45
    assert abs(s + z + a - width) + abs(s + z + b - samples) < 1e-45


def test_doubling_the_ridge_relation_changes_the_generated_code(monkeypatch):
    committed = generate.module_source(exports.ROOT)
    monkeypatch.setattr(general, "RIDGE", 2 * general.RIDGE)
    general.load.cache_clear()
    try:
        assert general.load() == sym.p * sym.N * sym.ridge / 2
        changed = set(generate.module_source(exports.ROOT).split("\n")) - set(committed.split("\n"))
    finally:
        general.load.cache_clear()
    assert {line.split("=")[0].strip() for line in changed} >= {"load", "product"}
