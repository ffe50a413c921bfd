"""Write the committed kernels: `python -m rftheory.symbolic.generate`."""

from pathlib import Path

import sympy as sp

from rftheory.activations import closed_forms
from rftheory.core.codegen import PRELUDE, SPECIAL_PRELUDE, function_source
from rftheory.symbolic import activation_moments, corners, general, isotropic, response, spectral
from rftheory.symbolic.cancellation import is_subtraction_free
from rftheory.symbolic.corners import inverse_k
from rftheory.symbolic.response import narrow
from rftheory.symbolic.symbols import (
    B,
    Delta,
    N,
    a,
    b,
    c,
    d,
    df,
    df2,
    h,
    mu1,
    mu_star,
    n_over_d,
    noise_std,
    nonlinear,
    p,
    psi1,
    ridge,
    s,
    signal,
    u,
    x,
    z,
)  # fmt: skip

COMMAND = "python -m rftheory.symbolic.generate"
KERNELS = Path(__file__).parents[1] / "kernels"


def _module(doc: str, sources: str, body: list[str], prelude: str = PRELUDE) -> str:
    header = (
        f'"""{doc}\n\nGenerated from {sources}.\nDo not edit: run `{COMMAND}`.\n"""\n\n# fmt: off\n'
    )
    return "\n\n".join([header + prelude, *body])


def _named(values: dict[sp.Symbol, sp.Expr]) -> dict[str, sp.Expr]:
    return {str(name): value for name, value in values.items()}


def general_module() -> str:
    form = general.derive_general()
    terms = {name: term.subs(Delta, form.determinant) for name, term in corners.parts(form).items()}
    if not all(map(is_subtraction_free, terms.values())):
        raise ArithmeticError("a term subtracts, so it could lose digits")
    inputs = (N, a, b, h, df2, B, u, noise_std, inverse_k)
    in_sums = {Delta: form.determinant, df: general.eliminate(general.df_of_kappa)}
    mismatches = {"product": general.residual(), "width": a + df - p, "samples": b + df - N}
    functions = [
        function_source(
            "load", (p, N, ridge), {"load": general.load()}, "At the fixed point, ab = load · x."
        ),
        function_source(
            "residual", (p, N, ridge, x, df, a, b), mismatches, "All zero at the fixed point."
        ),
        *(
            function_source(
                f"root_by_{cause}",
                (p, N, x, df2, h, a, b),
                {name: rate.xreplace(in_sums) for name, rate in _named(rates).items()},
                f"How log x, a and b move with {cause}, by the implicit function theorem.",
            )
            for cause, rates in response.general_rates().items()
            if cause != response.direct
        ),
        function_source("terms", inputs, terms, "The variance terms and the training error."),
        *(
            function_source(
                corner, (*inputs, corners.u_over_h), values, "`terms` as λ → 0 where Δ = 0."
            )
            for corner, values in corners.corner_values().items()
        ),
    ]
    return _module(
        "The fixed point and the terms of the risk, for any spectrum.",
        "rftheory.symbolic: general, corners and response",
        functions,
    )


def _gaussian_module() -> str:
    bias_rise, shared_fall = response.shared_changes()
    above, below = sp.fraction(response.learned_fraction_fall())
    sizes = (psi1, n_over_d, ridge, mu1, mu_star, response.inverse_width_rise)
    sources = (signal, nonlinear, noise_std)
    functions = [
        function_source(
            "sums",
            (s, c, z, signal, nonlinear),
            _named(isotropic.spectrum_sums()),
            "The sums over the paper's spectrum.",
        ),
        function_source(
            "learned_fraction_fall",
            (*sizes, a, c, *map(narrow, (b, c, d))),
            {"numerator": above, "denominator": below},
            "s − s_narrow, between two fixed points.",
        ),
        function_source(
            "shared_changes",
            (n_over_d, *sources, response.s_fall, s, c, b, h, *map(narrow, (s, c, b, h))),
            {"bias_rise": bias_rise, "shared_variance_fall": shared_fall},
            "What narrowing the members changes, apart from their own variance.",
        ),
    ]
    for cause in response.CAUSES:
        rates = {str(name): row[cause] for name, row in response.sensitivities().items()}
        functions.append(
            function_source(
                f"state_by_{cause}",
                (*isotropic.STATE, psi1, n_over_d, mu1, mu_star),
                {name: rate.xreplace(isotropic.composites()) for name, rate in rates.items()},
                f"∂(state)/∂({cause}), by the implicit function theorem.",
            )
        )
    return _module(
        "The sums for Gaussian inputs, and the response of their fixed point.",
        "rftheory.symbolic: isotropic and response",
        functions,
    )


def _spectral_module() -> str:
    functions = [
        function_source(
            "mode_sums",
            (s, c, spectral.power),
            _named(spectral.mode_sums()),
            "What one mode adds to each sum.",
        ),
        function_source(
            "unsampled",
            (*spectral.SUMS, spectral.c2),
            spectral.unsampled(),
            "The population's sums, from a sample's at the ridge r.",
        ),
    ]
    return _module("The sums over a listed spectrum.", "rftheory.symbolic.spectral", functions)


def _moments_module() -> str:
    named = closed_forms.NAMED
    variable, slope = closed_forms.VARIABLE, closed_forms.SLOPE
    leaky = activation_moments.moments(sp.Lambda(variable, named["leaky_relu"]))
    rows = []
    for name in sorted(named.keys() - {"leaky_relu"}):
        found = activation_moments.moments(name).to_floats()
        rows.append(f'    "{name}": {found!r},\n')
    leaky_row = ", ".join(
        str(sp.factor(value).evalf(17)) for value in (leaky.mu0, leaky.mu1, leaky.mu_star)
    )
    return _module(
        "(μ₀, μ₁, μ★) of the named activations.",
        "rftheory.activations.closed_forms",
        [
            "MOMENTS = {\n" + "".join(rows) + "}\n",
            f"def leaky_relu({slope}: float) -> tuple[float, float, float]:\n"
            f"    return {leaky_row.replace('Abs', 'abs')}\n",
        ],
        prelude="",
    )


def _activations_module() -> str:
    variables = (closed_forms.VARIABLE, closed_forms.SLOPE)
    functions = [
        function_source(name, [v for v in variables if expr.has(v)], {"value": expr})
        for name, expr in closed_forms.NAMED.items()
    ]
    sources = "rftheory.activations.closed_forms"
    return _module("The named activations, for simulations.", sources, functions, SPECIAL_PRELUDE)


def generated_files() -> dict[Path, str]:
    return {
        KERNELS / "generated.py": general_module(),
        KERNELS / "generated_gaussian.py": _gaussian_module(),
        KERNELS / "generated_spectral.py": _spectral_module(),
        KERNELS / "generated_moments.py": _moments_module(),
        KERNELS / "generated_activations.py": _activations_module(),
    }


if __name__ == "__main__":
    for path, source in generated_files().items():
        path.write_text(source, encoding="utf-8")
        print(f"wrote {path}")
