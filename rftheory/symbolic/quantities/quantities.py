"""Named intermediates that print as one letter but are functions of the parameters.

As plain symbols they would make `diff` and `subs` silently wrong: the root would not move with λ
or K. As functions, `diff` is the total derivative and `subs` moves to another fixed point.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, ClassVar

import sympy as sp
from sympy.printing.pretty.stringpict import prettyForm

from rftheory.core import trees
from rftheory.symbolic.algebra import symbols as sym
from rftheory.symbolic.algebra.guards import refuse_time, unguarded
from rftheory.symbolic.algebra.symbols import (
    k,
    mu1,
    mu_star,
    n_over_d,
    p_over_d,
    p_over_n,
    ridge,
    split,
)
from rftheory.symbolic.printing.display import as_line
from rftheory.symbolic.quantities.loose import BY_GRUNTZ, Loose
from rftheory.symbolic.quantities.precise import Precise
from rftheory.symbolic.quantities.roots import (
    KNOWN,
    Arguments,
    GaussianRoot,
    Point,
    Root,
    state_symbols,
)
from rftheory.symbolic.theory import general, isotropic, response

STANDARD_POINT = GaussianRoot.parameters
_NO_PARAMETERS = ("psi1", "psi2", "zeta")


class Quantity(sp.Function):
    """Prints as its symbol, followed by any argument that has been substituted: g[K=1]."""

    is_nonnegative: bool | None = True
    symbol: ClassVar[sp.Symbol]
    parameters: ClassVar[tuple[sp.Symbol, ...]]
    is_kept = False
    """Whether it is computed once, in place of being written out wherever it stands."""

    def _changes(self, show: Callable[[sp.Expr], str]) -> str:
        return ", ".join(
            f"{show(parameter)}={show(value)}"
            for parameter, value in zip(self.parameters, self.args, strict=True)
            if value != parameter and (parameter, value) != (p_over_d, p_over_n * n_over_d)
        )

    def _label(self, show: Callable[[sp.Expr], str]) -> str:
        changed = self._changes(show)
        return show(self.symbol) + (f"[{changed}]" if changed else "")

    @property
    def _diff_wrt(self) -> bool:
        raise ValueError(
            f"{self} depends on the parameters, so nothing is differentiated by it. For a partial "
            "derivative, pass both it and the expression through derive().plain"
        )

    def _has_matcher(self) -> Callable[[Any], bool]:
        def matches(other: Any) -> bool:
            if isinstance(other, AtFixedPoint) and self.is_symbol:
                return self in (attach(self.symbol, other.args), other)
            return other == self or (isinstance(other, Loose) and other.stands_for(self))

        return matches

    @property
    def is_symbol(self) -> bool:
        """g, ψ₁ and ζ can be the variable of a limit, as they are what `plain` is written in."""
        return self.symbol in (sym.g, sym.psi1, sym.zeta)

    def _eval_is_meromorphic(self, variable: sp.Basic, at: sp.Basic) -> None:
        return None

    def _eval_subs(self, old: sp.Expr, new: sp.Expr) -> sp.Expr | None:
        """P/D sets P/N at this quantity's own N/D, which may have become a number already."""
        if p_over_d == old and (samples := self.value_of(n_over_d)).is_number:
            return self.xreplace({p_over_n: new / samples, p_over_d: new})
        return None

    @classmethod
    def class_key(cls) -> tuple[int, int, str]:
        return sym.print_order(cls.symbol.name)

    def _sympystr(self, printer: Any) -> str:
        return self._label(printer._print)

    _line = _sympystr

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        name, changed = printer._print(self.symbol), self._changes(printer._print)
        label = f"{{{name}}}_{{{changed}}}" if changed else name
        return label if exp is None else f"{label}^{{{exp}}}"

    def _pretty(self, printer: Any) -> prettyForm:
        return prettyForm(self._label(as_line if printer._use_unicode else str))

    def _pythoncode(self, printer: Any) -> str:
        raise ValueError(
            f"lambdify cannot evaluate {self.symbol}; use rftheory.to_jax or derive().evaluate, or "
            "get ordinary symbols from derive().plain"
        )

    _numpycode = _mpmathcode = _jaxcode = _lambdacode = _pythoncode

    def value_of(self, parameter: sp.Symbol) -> sp.Expr:
        """What has been substituted for a parameter, or else the parameter itself."""
        return dict(zip(self.parameters, self.args, strict=True)).get(parameter, parameter)

    def definition(self) -> sp.Expr:
        """In other quantities, if it is only a name for a formula."""
        return self

    def in_g(self) -> sp.Expr:
        """Written out in the root alone."""
        return self

    def _eval_evalf(self, prec: int) -> sp.Expr | None:
        if not all(argument.is_number for argument in self.args):
            return None
        return sp.sympify(Precise(*detach([self], is_split=True)).at({}, dps=prec // 3 + 2)[0])


class Explicit(Quantity):
    """It has a closed form, through which SymPy's limits and series go."""

    def written_out(self, variable: sp.Symbol | None) -> sp.Expr:
        return self.definition()

    def _eval_as_leading_term(self, variable: sp.Symbol, *args: Any, **options: Any) -> sp.Expr:
        if self == variable:
            raise ValueError(BY_GRUNTZ)
        return self.written_out(variable).as_leading_term(variable)

    def _eval_nseries(self, variable: sp.Symbol, *args: Any, **options: Any) -> sp.Expr:
        return self.written_out(variable)._eval_nseries(variable, *args, **options)

    def _eval_rewrite_as_tractable(
        self, *args: Any, limitvar: Any = None, **options: Any
    ) -> sp.Expr:
        return self.written_out(limitvar) if self.has(limitvar) else self


class MemberWidth(Explicit):
    """ψ₁: a member's width over D. That is P/(KD), or P/D when evaluated with `split=False`."""

    symbol, parameters = sym.psi1, (p_over_d, k)

    def written_out(self, variable: sp.Symbol | None) -> sp.Expr:
        budget, members = self.args
        if members.has(variable):
            raise RuntimeError(
                "how ψ₁ varies with K depends on split; use derive().limit('infinite_ensemble'), "
                "or first substitute p_over_n * n_over_d / k for psi1"
            )
        return budget / members**split

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        budget, members = self.args
        return self / budget if argindex == 1 else -split * self / members


class Nonlinearity(Explicit):
    """ζ = μ★²/μ₁²."""

    symbol, parameters = sym.zeta, (mu1, mu_star)

    def definition(self) -> sp.Expr:
        return self.args[1] ** 2 / self.args[0] ** 2

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return (-2 if argindex == 1 else 2) * self / self.args[argindex - 1]


class Implicit(Quantity):
    """A quantity that depends on a root."""

    def _refuse_absent(self, symbol: sp.Basic) -> None:
        """Raise if it would depend on this symbol, but was derived without it."""

    def _eval_derivative(self, by: sp.Basic) -> sp.Expr:
        self._refuse_absent(sym.as_parameter(by) if isinstance(by, sym.Notated) else by)
        return super()._eval_derivative(by)

    def _refuse_singular_expansion(self, variable: sp.Symbol) -> None:
        """SymPy would take the root to be smooth and non-zero there, and return a wrong limit."""
        if isinstance(variable, Quantity):
            raise RuntimeError(
                f"to expand in {variable}, first pass the expression to derive().plain"
            )
        ends = [argument.limit(variable, 0) for argument in self.args if argument.has(variable)]
        if self.value_of(ridge) == 0 or any(end.is_zero or end.is_infinite for end in ends):
            # SymPy catches ValueError and NotImplementedError here, and goes on to guess.
            raise RuntimeError(
                f"SymPy cannot expand {self.symbol} where a parameter is 0 or infinite; use "
                "derive().limit(name) or .series(name), or derive().evaluate(expr, ridge=0). "
                "To expand in g itself, pass both it and the expression to derive().plain"
            )

    def _eval_as_leading_term(self, variable: sp.Symbol, *args: Any, **options: Any) -> sp.Expr:
        if self == variable:
            raise ValueError(BY_GRUNTZ)
        self._refuse_singular_expansion(variable)
        return self.subs(variable, 0)

    def _eval_nseries(self, variable: sp.Symbol, *args: Any, **options: Any) -> sp.Expr:
        self._refuse_singular_expansion(variable)
        return super()._eval_nseries(variable, *args, **options)


class AtRoot(Implicit):
    """A quantity at one fixed point, whose arguments are its own."""

    root: ClassVar[Root]

    def root_arguments(self) -> Arguments:
        return self.args

    def in_state(self) -> sp.Expr:
        """In the plain symbols of the root's state."""
        return self.symbol


class AtFixedPoint(AtRoot):
    """At a fixed point for Gaussian inputs."""

    root, parameters = GaussianRoot(), STANDARD_POINT

    def in_state(self) -> sp.Expr:
        return self.symbol.xreplace(isotropic.composites()).xreplace({mu1: self.value_of(mu1)})

    def in_g(self) -> sp.Expr:
        return attach(isotropic.in_g()[self.symbol], self.args)

    def _eval_subs(self, old: sp.Expr, new: sp.Expr) -> sp.Expr | None:
        """Setting ψ₁ or ζ moves the fixed point, although neither is an argument."""
        budget, samples, penalty, members, head, tail = self.args
        if old == MemberWidth(budget * samples, members):
            return self.func(new * members / samples, samples, penalty, members, head, tail)
        if old == Nonlinearity(head, tail):
            return self.func(budget, samples, penalty, members, head, head * sp.sqrt(new))
        self._refuse_absent(sym.as_parameter(old))
        if isinstance(old, AtFixedPoint) and old.args == self.args:
            return self._given(old, new)
        return super()._eval_subs(old, new)

    def _given(self, other: "AtFixedPoint", value: sp.Expr) -> sp.Expr | None:
        """Setting the root sets every quantity. `solve` and `series` may also go by s or c."""
        if other.symbol != sym.g and not (value.is_Dummy and other.symbol in (sym.s, sym.c)):
            return None
        (root,) = sp.solve(isotropic.in_g()[other.symbol] - (given := sp.Dummy()), sym.g)
        written = attach(isotropic.in_g()[self.symbol].xreplace({sym.g: root}), self.args)
        return written.xreplace({given: value})

    def _refuse_absent(self, symbol: sp.Basic) -> None:
        if symbol == sym.time and not self.has(symbol):
            refuse_time(symbol)
        if type(symbol) is sp.Symbol and symbol.name in _NO_PARAMETERS and not self.has(symbol):
            raise ValueError(
                f"{symbol} is written in the parameters, so its name cannot stand for it; "
                f"use derive().symbols.{symbol}, or give a symbol of your own another name"
            )
        if symbol in (sym.kappa, sym.subsample, sym.shared_features) and not self.has(symbol):
            raise ValueError(
                f"{self.symbol} is a quantity of the plain ensemble, which is not written in "
                f"{symbol}. Use derive().general for κ, or derive(Ensemble.equal(…)) for a design"
            )

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        parameter = STANDARD_POINT[argindex - 1]
        width_rate = MemberWidth(p_over_n * n_over_d, k).diff(parameter)
        rate = _rate(self.symbol, sym.psi1) * width_rate
        if parameter in response.CAUSES:
            rate += _rate(self.symbol, parameter)
        return attach(rate, self.args)


@cache
def _rate(symbol: sp.Symbol, cause: sp.Symbol) -> sp.Expr:
    """Factored and in few names, since each further derivative multiplies its size."""
    table = response.sensitivities()
    if symbol in table:
        return table[symbol][cause]
    is_determinant = symbol == sym.Delta
    value = (
        general.derive_general().determinant if is_determinant else isotropic.composites()[symbol]
    )
    names = value.free_symbols & {*table, sym.h}
    return sp.factor_terms(value.diff(cause) + sum(value.diff(n) * _rate(n, cause) for n in names))


_FUNCTIONS: dict[sp.Symbol, type[AtFixedPoint]] = {
    symbol: type(f"quantity_{symbol}", (AtFixedPoint,), {"symbol": symbol, "__module__": __name__})
    for symbol in (*isotropic.STATE, sym.g, sym.d, sym.h, sym.Delta, sym.kappa, sym.df, sym.df2)
}
# Pickling an expression, as multiprocessing does, looks its classes up by name.
globals().update({function.__name__: function for function in _FUNCTIONS.values()})


def attach(expr: sp.Expr, point: Arguments = STANDARD_POINT) -> sp.Expr:
    """Turn an expression in plain symbols into the same one at the fixed point of `point`."""
    meaning = {symbol: function(*STANDARD_POINT) for symbol, function in _FUNCTIONS.items()}
    meaning[sym.psi1] = MemberWidth(p_over_n * n_over_d, k)
    meaning[sym.zeta] = Nonlinearity(mu1, mu_star)
    return expr.xreplace(meaning).xreplace(dict(zip(STANDARD_POINT, point, strict=True)))


def expand_in_g(expr: sp.Expr) -> sp.Expr:
    """Replace every named intermediate by its rational function of g."""
    return expr.replace(lambda node: isinstance(node, Quantity), lambda node: node.in_g())


def as_plain_symbols(expr: sp.Expr) -> sp.Expr:
    """`expand_in_g`, with g, ψ₁ and ζ as ordinary symbols that depend on nothing."""
    expr = unguarded(expand_in_g(expr))
    return expr.xreplace({node: Loose(str(node), positive=True) for node in expr.atoms(Quantity)})


def detach(exprs: list[sp.Expr], is_split: bool) -> tuple[list[Point], list[sp.Expr]]:
    """The fixed points that `exprs` need, and `exprs` in the `state_symbols` of each.

    A point's arguments refer only to earlier points, so the list can be solved in order.
    """
    points: dict[Point, dict[sp.Symbol, sp.Symbol]] = {}
    flag = {split: sp.Integer(is_split)}

    def state_at(point: Point) -> dict[sp.Symbol, sp.Symbol]:
        if point not in points:
            names = zip(point.root.state, state_symbols(point, len(points)), strict=True)
            points[point] = dict(names)
        return points[point]

    @cache
    def lowered(node: sp.Basic) -> sp.Basic:
        if node.is_Atom:
            return flag.get(node, node)
        if isinstance(node, Quantity) and (meaning := node.definition()) is not node:
            if node.is_kept:
                return state_at(Point(KNOWN, (lowered(meaning),)))[KNOWN.state[0]]
            return lowered(meaning)
        given = node.root_arguments() if isinstance(node, AtRoot) else node.args
        arguments = tuple(map(lowered, given))
        if isinstance(node, MemberWidth):
            return arguments[0] / arguments[1] if is_split else arguments[0]
        if not isinstance(node, AtRoot):
            return node.func(*arguments)
        if isinstance(node, AtFixedPoint) and not is_split:
            arguments = (*arguments[:3], sp.S.One, *arguments[4:])
        return lowered(node.in_state().xreplace(state_at(Point(node.root, arguments))))

    for name in kept_names(*exprs):
        lowered(name)
    plain = list(map(lowered, exprs))
    return list(points), plain


def kept_names(*exprs: sp.Basic) -> list[Quantity]:
    """Each after those that define it. A row of them is too long for recursion."""

    def within(expr: sp.Basic) -> list[Quantity]:
        return sorted((name for name in trees.atoms(expr, Quantity) if name.is_kept), key=str)

    order: dict[Quantity, None] = {}
    seen, waiting = set(), within(sp.Tuple(*exprs))
    while waiting:
        if (name := waiting[-1]) in seen:
            order[waiting.pop()] = None
        else:
            seen.add(name)
            waiting += [part for part in within(name.definition()) if part not in order]
    return list(order)
