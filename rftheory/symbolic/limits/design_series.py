"""A design's terms as Taylor series about a limit. A prime marks a name's derivative.

Written out, the coefficients would multiply with every further kind of member.
"""

import sympy as sp

from rftheory.symbolic.algebra import symbols as sym
from rftheory.symbolic.algebra.symbols import TERMS, a, b, of_members
from rftheory.symbolic.derived.design_formulas import Written
from rftheory.symbolic.derived.spectrum_forms import SpectrumForm, Table
from rftheory.symbolic.limits.design_ends import RIDGELESS
from rftheory.symbolic.limits.regimes import Regime, Terms
from rftheory.symbolic.quantities.derivatives import chain_rule

VARIABLES = dict.fromkeys(RIDGELESS[:3], sym.ridge) | {
    "infinite_width": sym.width,
    "infinite_data": sym.samples,
    "infinite_ensemble": sym.k,
}
_SMALL = sp.Dummy(positive=True)


def small(name: str, form: SpectrumForm, at: Regime) -> sp.Expr:
    """What the series is in."""
    budget = sym.p_over_d if "infinite_data" in at.names else sym.p_over_n
    ratios = {sym.width: budget, sym.samples: sym.n_over_d} if form.has_ratios else {}
    variable = sp.sympify(ratios.get(VARIABLES[name], VARIABLES[name]))
    return variable if variable == sym.ridge else 1 / variable


def _primed(name: sp.Symbol) -> sp.Symbol:
    return sym.Notated(f"{name.name}_prime", real=True)


class _Names:
    """Definitions that are smooth in the small parameter, and their derivatives."""

    def __init__(self) -> None:
        self.definitions: Table = {}
        self.rates: Table = {_SMALL: sp.S.One}
        """The derivative of each name that has no definition."""
        self.written_out: Table = {}
        """The names that have a pole."""

    def smooth(self, expr: sp.Expr) -> sp.Expr:
        parts = sp.Add.make_args(expr.xreplace(self.written_out))
        return sp.Add(*(sp.factor(part) if _has_pole(part) else part for part in parts))

    def define(self, name: sp.Symbol, value: sp.Expr) -> None:
        value = self.smooth(value)
        (self.written_out if _has_pole(value) else self.definitions)[name] = value

    def slope(self, expr: sp.Expr) -> sp.Expr:
        return chain_rule(expr, self._slope_of)

    def _slope_of(self, name: sp.Expr) -> sp.Expr:
        if not name.is_Atom:
            parts = sorted(sym.symbols_in(name), key=str)
            return sp.Add(*(name.diff(n) * slope for n in parts if (slope := self._slope_of(n))))
        if name not in self.definitions:
            return self.rates.get(name, sp.S.Zero)
        if (primed := _primed(name)) not in self.definitions:
            self.definitions[primed] = self.slope(self.definitions[name])
        return primed if self.definitions[primed] != 0 else sp.S.Zero


def _has_pole(expr: sp.Expr) -> bool:
    bases = (power.base for power in expr.atoms(sp.Pow) if power.exp.is_negative)
    return any(base.xreplace({_SMALL: 0}) == 0 for base in bases if not base.has(1 / _SMALL))


def expanded(
    before: Written, at: Written, known: Table, unit: sp.Expr, order: int
) -> tuple[Terms, Table]:
    """The terms of `before`, in the names of `at` and in further ones. Those are returned too."""
    (variable,) = sym.symbols_in(unit)
    moved = {variable: _SMALL if unit == variable else 1 / _SMALL}
    sizes = {size: value.xreplace(moved) for size, value in at.sizes.items()}
    sizes = sizes | moved if variable in VARIABLES.values() else sizes
    before, names = before._replace(sizes=sizes), _Names()
    for (subscript, point), member in zip(
        before.points.items(), before.design.members, strict=True
    ):
        if not sp.Tuple(point, member.rows.xreplace(sizes)).has(_SMALL) or point[-1] == sp.oo:
            continue
        if before.spectrum.one_layer is None or member.bootstrap:
            raise ValueError(
                "a series that moves the root is for members of one layer without the bootstrap. "
                "Take the limit itself, or differentiate the terms"
            )
        _follow(names, before.spectrum, point, subscript)
    for symbol, value in (before.sums | before.found.definitions).items():
        names.define(symbol, value.xreplace(sizes))

    slopes = {n: [names.smooth(before.found.terms[n].xreplace(sizes))] for n in (*TERMS, "train")}
    for listed in slopes.values():
        for _ in range(order):
            listed.append(names.slope(listed[-1]))
    values = {_SMALL: sp.S.Zero} | known
    definitions: Table = {}
    for symbol, value in names.definitions.items():
        value = sp.factor_terms(value.xreplace(values))
        (values if value.is_Atom or symbol in known else definitions).setdefault(symbol, value)
    terms = {
        term: sp.Add(*(
            slope.xreplace(values) * (unit**power / sp.factorial(power))
            for power, slope in enumerate(listed)
        ))
        for term, listed in slopes.items()
    }  # fmt: skip
    if sp.Tuple(*terms.values(), *definitions.values()).has(sp.nan, sp.zoo):
        raise ValueError(f"the terms have no power series in {unit} there; take the limit itself")
    return terms, definitions


def _follow(names: _Names, form: SpectrumForm, point: sp.Tuple, subscript: str) -> None:
    """Enter a member's root, by the implicit function theorem."""
    assert form.one_layer is not None
    one, df = form.one_layer.of_member(subscript), of_members(sym.df, subscript)
    names.define(df, one.df)
    for gap, size in zip((a, b), point, strict=False):
        if size != sp.oo:
            names.define(of_members(gap, subscript), size - df)
    left, right = one.fixed_point(point, df).args
    mismatch = sp.Mul(*map(names.smooth, sp.Mul.make_args(left))) - right

    def in_log_x(expr: sp.Expr) -> sp.Expr:
        return sp.Add(*(expr.diff(name) * rate for name, rate in one.rates.items()))

    by_root = in_log_x(mismatch) + mismatch.diff(df) * in_log_x(one.df)
    of_log = _primed(of_members(sym.Notated("log_x"), subscript))
    names.definitions[of_log] = -mismatch.diff(_SMALL) / by_root
    names.rates |= {name: rate * of_log for name, rate in one.rates.items()}
