"""`derive()`: the theory as a user meets it in a REPL or notebook."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, overload

import sympy as sp

from rftheory.core.errors import unknown_name
from rftheory.core.results import Risk
from rftheory.symbolic import evaluation, general, isotropic
from rftheory.symbolic import symbols as sym
from rftheory.symbolic.display import Formulas, Step, Steps, as_line, equation, term_equations
from rftheory.symbolic.limits import LIMITS, Limit
from rftheory.symbolic.quantities import as_plain_symbols, attach, expand_in_g
from rftheory.symbolic.signature import as_expression
from rftheory.symbolic.symbols import TERMS, k


class Symbols(Mapping[str, sp.Expr]):
    """The parameters and named intermediates, by attribute or by key."""

    def __init__(self, entries: Mapping[str, sp.Expr]) -> None:
        vars(self).update(entries)

    def __getitem__(self, name: str) -> sp.Expr:
        return vars(self)[name]

    def __getattr__(self, name: str) -> sp.Expr:
        raise AttributeError(unknown_name("symbol", name, self))

    def __iter__(self) -> Iterator[str]:
        return iter(vars(self))

    def __len__(self) -> int:
        return len(vars(self))

    def __repr__(self) -> str:
        shown = ((name, as_line(value)) for name, value in self.items())
        return "Symbols(" + ", ".join(n if n == s else f"{n}: {s}" for n, s in shown) + ")"


@dataclass(frozen=True, repr=False, eq=False)
class Derivation(Formulas):
    """The paper's case: `.bias`, `.samp`, `.init`, `.noise`, `.variance`, `.total` and `.train`.

    The named intermediates in them are functions of the parameters, so `sympy.diff` gives the
    total derivative through the fixed point, and `.subs(k, 1)` gives the single wide model.
    """

    fixed_point: sp.Eq
    """The quartic in g."""
    steps: Steps
    symbols: Symbols
    general: general.GeneralForm
    """The same terms for any spectrum."""

    @property
    def chi(self) -> sp.Expr:
        """χ_K: the single model's error minus the K-split ensemble's."""
        return self.ensemble_gain - self.shrinkage_cost

    @property
    def ensemble_gain(self) -> sp.Expr:
        return self.variance.subs(k, 1) - self.variance

    @property
    def shrinkage_cost(self) -> sp.Expr:
        return self.bias - self.bias.subs(k, 1)

    @property
    def increment(self) -> sp.Expr:
        """Δχ_K = χ_K − χ_{K−1}, for K ≥ 2."""
        return self.total.subs(k, k - 1) - self.total

    @property
    def limits(self) -> tuple[str, ...]:
        """The names that `limit` accepts."""
        return tuple(LIMITS)

    def limit(self, name: str) -> Limit:
        """The terms in one of the regimes listed by `limits`."""
        key = str(name).replace("-", "_")
        if key not in LIMITS:
            raise ValueError(unknown_name("limit", name, LIMITS))
        return LIMITS[key]()

    def derivative(self, expr: sp.Expr, parameter: str | sp.Symbol, order: int = 1) -> sp.Expr:
        """The total derivative with respect to a parameter, holding the others fixed."""
        by_name = {symbol.name: symbol for symbol in sym.PARAMETERS if symbol != sym.split}
        if str(parameter) not in by_name:
            raise ValueError(unknown_name("parameter", str(parameter), by_name))
        expr, symbol = as_expression(expr), by_name[str(parameter)]
        if symbol == sym.p_over_d:
            expr = expr.subs(sym.p_over_n, sym.p_over_d / sym.n_over_d)
        elif symbol == sym.p_over_n:
            expr = expr.subs(sym.p_over_d, sym.p_over_n * sym.n_over_d)
        return sp.diff(expr, symbol, order, simplify=False)

    def in_terms_of_g(self, expr: sp.Expr) -> sp.Expr:
        """`expr` with the named intermediates written out as rational functions of the root g."""
        return expand_in_g(expr)

    def plain(self, expr: sp.Expr) -> sp.Expr:
        """`in_terms_of_g`, with g, ψ₁ and ζ cut loose as ordinary symbols.

        This is the form for `solve`, `lambdify`, `limit` and partial derivatives by g.
        """
        return as_plain_symbols(expr)

    @overload
    def evaluate(self, expr: None = None, *, dps: int = ..., **parameters: Any) -> Risk[Any]: ...
    @overload
    def evaluate(self, expr: sp.Expr, *, dps: int = ..., **parameters: Any) -> Any: ...
    def evaluate(self, expr: sp.Expr | None = None, *, dps: int = 50, **parameters: Any) -> Any:
        """All the terms, or one expression, as mpmath numbers correct to `dps` digits.

        The parameters are those of `rftheory.risk`, one value each. Give "1e-2" or "1/3" as a
        string: the float 1e-2 is not exactly one hundredth.
        """
        if expr is not None:
            return evaluation.evaluate([as_expression(expr)], parameters, dps)[0]
        exprs = [getattr(self, name) for name in Risk.field_names()]
        return Risk(*evaluation.evaluate(exprs, parameters, dps))


@cache
def derive() -> Derivation:
    """Derive the test error of a memory-split ensemble of random-feature models.

    The model and the four terms are those of "Ensembling With a Fixed Parameter Budget: When Does
    It Help and Why?", section 2. `.steps` shows the way from the starting relations.
    """
    form = general.derive_general()
    terms, sums, in_g = isotropic.terms(), isotropic.spectrum_sums(), isotropic.in_g()
    quartic = equation(isotropic.quartic(), 0)
    train_ratio = isotropic.specialise(form.train_ratio)
    result = term_equations(terms, train_ratio * (sym.Notated("total") + sym.noise_std**2))
    sizes = (
        equation(sym.psi1, sym.p_over_n * sym.n_over_d / k),
        equation(sym.n_over_d, sym.N / sym.D),
        equation(sym.zeta, sym.mu_star**2 / sym.mu1**2),
    )
    fractions = tuple(equation(name, in_g[name]) for name in (sym.s, sym.c, sym.z))
    gaps = (
        equation(sym.d, sums[sym.df]),
        equation(sym.h, sums[sym.h]),
        equation(sym.a, sym.psi1 - sym.d),
        equation(sym.b, sym.n_over_d - sym.d),
        equation(sym.Delta, form.determinant),
    )
    steps = (
        *form.steps,
        Step(
            "In the paper's case D eigenvalues μ₁²/D hold the linear target, and a flat tail of "
            "trace μ★² holds the nonlinear part.",
            tuple(equation(*item) for item in isotropic.spectral_functions().items()),
        ),
        Step(
            "Measure sizes in units of D, and change variable from κ to g.",
            (
                *sizes,
                equation(sym.x, 1 / (sym.D * sym.kappa)),
                equation(sym.g, isotropic.composites()[sym.g]),
                *fractions,
                equation(sym.y, sym.x * sym.c),
            ),
        ),
        Step(
            "Differentiate df and t to get the named quantities, with d = df/D.",
            (*(equation(name, sums[name]) for name in (sym.df2, sym.B, sym.u)), *gaps),
        ),
        Step("Clear the denominators of the fixed point: it is a quartic in g.", (quartic,)),
        Step("Substitute into the general form.", result),
    )
    summary = (
        Step("The test error of K members that share a budget of P features:", result),
        Step("where", (*sizes, *fractions, *gaps)),
        Step("and g is the smallest positive root of", (quartic,)),
    )
    named = (sym.psi1, sym.zeta, sym.g, sym.d, sym.h, sym.Delta, *isotropic.STATE)
    return Derivation(
        **{name: attach(terms[name]) for name in (*TERMS, "train")},
        summary=Steps(summary),
        fixed_point=equation(attach(quartic.lhs), 0),
        steps=Steps(steps),
        symbols=Symbols({symbol.name: attach(symbol) for symbol in (*sym.PARAMETERS, *named)}),
        general=form,
    )
