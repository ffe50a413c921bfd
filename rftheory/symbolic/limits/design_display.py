"""A design's terms in a limit, made short, and what must be said beside them."""

import sympy as sp

from rftheory.symbolic.algebra import symbols as sym
from rftheory.symbolic.algebra.symbols import TERMS, a, at_layer, b, of_members
from rftheory.symbolic.derived.design_formulas import Written, equations, needed, steps_of
from rftheory.symbolic.derived.spectrum_forms import Table
from rftheory.symbolic.limits.design_ends import ClosedForm, End
from rftheory.symbolic.limits.regimes import Regime, Terms
from rftheory.symbolic.printing.display import Step, equation
from rftheory.symbolic.theory import isotropic, pair


def known(written: Written, regime: Regime) -> Table:
    """The names that the regime settles, in terms of the sizes."""
    found: Table = {}
    for subscript, point in written.points.items():
        end, own = End.of(point, regime), {}
        df = end.df(isinstance(written.spectrum, ClosedForm))
        if df is not None and (end.is_linear or not df.has(sp.Min)):
            gap = a if written.design.depth == 1 else at_layer(a, len(point) - 2)
            own = {sym.df: df, gap: sp.factor(point[-3] - df), b: sp.factor(point[-2] - df)}
            own |= {sym.s: df, sym.c: 1 - df} if end.is_linear else {}
        own |= {sym.z: sp.S.Zero} if end.is_linear else {}
        found |= {of_members(name, subscript): value for name, value in own.items()}
    return found


def _upright(product: sp.Expr, sums: set[sp.Symbol]) -> sp.Expr:
    """Factored, with each difference as a person would write it: 1 − φ, K − 1 and N − df₂."""
    number, rest = sp.factor(product).as_coeff_Mul()
    powers: list[list[sp.Expr]] = []
    free: list[int] = []
    for base, power in (factor.as_base_exp() for factor in sp.Mul.make_args(rest)):
        constant, sizes = base.as_coeff_Add()[0], base.as_independent(*sums, as_Add=True)[0]
        leading = sizes if sizes not in (0, base) else constant
        leading = base - constant if base.free_symbols == {sym.k} else leading
        if base.is_Add and power.is_Integer and leading.could_extract_minus_sign():
            base, number = -base, number * (-1) ** power
        free += [len(powers)] * bool(base.is_Add and power.is_odd and not base.has(*sums))
        powers.append([base, power])
    if number < 0 and free:
        powers[min(free, key=lambda i: (-len(powers[i][0].free_symbols), powers[i][1]))][0] *= -1
        number = -number
    return sp.Mul(number, *(sp.Pow(*each) for each in powers))


def shortened(written: Written, settled: Table) -> tuple[Terms, Table]:
    """The terms and their names. A gap is written out wherever that makes a summand shorter."""
    found, points = written.found, list(written.points.values())
    sums = {name for names in found.sums.values() for name in names.values()}
    in_state = written.sums if isinstance(written.spectrum, ClosedForm) else {}
    in_sizes = {name: value.xreplace(settled) for name, value in in_state.items()}
    in_sizes = {n: v for n, v in in_sizes.items() if not v.free_symbols & _states(written)}
    filled: Table = {}
    for (i, j), names in found.sums.items() if written.design.depth == 1 else ():
        for side, h in ((i, names[pair.h_ab]), (j, names[pair.h_ba])):
            df, gap = (of_members(name, found.subscripts[side]) for name in (sym.df, b))
            if df in settled:
                filled[h] = settled[df] - names[pair.G]
            elif i == j and points[i][1] != sp.oo:
                filled[gap] = points[i][1] - names[pair.G] - h
    products = set(found.products.values())
    definitions: Table = {}
    opened: Table = {}

    def cost(expr: sp.Expr) -> int:
        parts = (expr, *needed(definitions, expr).values())
        return sum(sp.count_ops(part) + 2 * (len(part.free_symbols & sums)) for part in parts)

    def shorter(expr: sp.Expr, as_it_is: sp.Expr) -> sp.Expr:
        if not filled or expr.has(*products):
            return as_it_is
        whole = _upright(expr.xreplace(opened).xreplace(filled), sums)
        return min(whole, as_it_is, key=cost)

    def short(expr: sp.Expr) -> sp.Expr:
        expr = expr.xreplace(written.sizes).xreplace(settled)
        return sp.Add(*(shorter(part, part) for part in sp.Add.make_args(expr)))

    for name, value in found.definitions.items():
        value = value.xreplace(written.sizes).xreplace(settled)
        if name in products:
            definitions[name] = shorter(value, short(value))
        else:
            definitions[name] = (
                value if value.has(*sums) else min(value, sp.factor(value), key=cost)
            )
            opened[name] = value.xreplace(opened)
    terms = {name: short(found.terms[name]).xreplace(in_sizes) for name in (*TERMS, "train")}
    return terms, {name: value.xreplace(in_sizes) for name, value in definitions.items()}


def _states(written: Written) -> set[sp.Symbol]:
    return {of_members(name, each) for name in isotropic.STATE for each in written.points}


def where(
    written: Written, regime: Regime, used: Table, shown: Terms
) -> tuple[tuple[Step, ...], tuple[sp.Eq, ...]]:
    """The steps that explain the names, and the equations of the roots with no closed form."""
    form, named, left = written.spectrum, dict(reversed(used.items())), []
    if form.one_layer is None:
        members = steps_of(written.design, written.found, written.sizes)[0]
        return (Step("where", equations(named)), members, form.root_step), form.root_step.equations
    for subscript, point in written.points.items():
        one, df = form.one_layer.of_member(subscript), of_members(sym.df, subscript)
        own, roots = one.in_root, []
        if isinstance(form, ClosedForm) and (state := form.state(point)) is not None:
            own, at = {one.x: state[sym.x]}, form.at_moments | {sym.x: one.x}
            for name in (sym.z, sym.c, sym.s):
                own[of_members(name, subscript)] = isotropic.IN_X[name].xreplace(at)
        elif (filled := End.of(point, regime).df(is_gaussian=False)) is not None:
            roots = [equation(df, filled)]
        else:
            roots = [one.fixed_point(point, df)]
        gaps = {of_members(n, subscript): size - df for n, size in zip((a, b), point, strict=False)}
        own = needed(own | {df: one.df} | gaps, *shown.values(), *used.values(), *roots)
        named |= dict(reversed(own.items()))
        left += [(root, {df: one.df.xreplace(one.in_root)} | one.in_root) for root in roots]
    steps = [Step("where", equations(named))] if named else []
    if left:
        words = "and the root is the one with df ≤ min(p, N) of"
        steps.append(Step(words, tuple(root for root, _ in left)))
    in_roots = (equation(*(side.xreplace(table) for side in root.args)) for root, table in left)
    return tuple(steps), tuple(in_roots)
