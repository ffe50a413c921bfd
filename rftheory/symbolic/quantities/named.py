"""Quantities that are made for one derivation: a design's names, and the root of a user's df."""

import hashlib
from functools import cache
from typing import Any, ClassVar, NamedTuple

import sympy as sp

from rftheory.core import trees
from rftheory.symbolic.algebra import conditions
from rftheory.symbolic.algebra import symbols as sym
from rftheory.symbolic.algebra.conditions import Condition
from rftheory.symbolic.algebra.guards import refuse_time
from rftheory.symbolic.quantities.quantities import (
    AtRoot,
    Implicit,
    MemberWidth,
    Nonlinearity,
    Quantity,
    expand_in_g,
)
from rftheory.symbolic.quantities.roots import Arguments, OwnRoot
from rftheory.symbolic.theory import general, response


class Made(Quantity):
    """Its class is made on demand, so it is pickled as the recipe for that class."""

    recipe: ClassVar[tuple[Any, ...]]

    def __reduce_ex__(self, protocol: Any) -> Any:
        return instance, (self.recipe, self.args)


@cache
def _text(value: Any) -> str:
    """Printing is slow, and the names of one ensemble have most of their parts in common."""
    return " ".join(map(_text, value)) if isinstance(value, tuple | sp.Tuple) else repr(value)


@cache
def _function(base: type, *attributes: tuple[str, Any]) -> type:
    # SymPy orders functions by their classes' names, so each needs one of its own.
    name = "quantity_" + hashlib.sha256(_text(attributes).encode()).hexdigest()[:16]
    return type(name, (base,), {**dict(attributes), "recipe": (base, *attributes)})


def instance(recipe: tuple[Any, ...], arguments: Arguments) -> sp.Expr:
    return _function(*recipe)(*arguments)


class AtOwnRoot(Made, AtRoot):
    """κ, a or b for a user's df(κ)."""

    root: ClassVar[OwnRoot]

    @staticmethod
    def state(root: OwnRoot, arguments: Arguments) -> dict[sp.Symbol, sp.Expr]:
        shared = (("root", root), ("parameters", root.parameters))
        return {s: instance((AtOwnRoot, ("symbol", s), *shared), arguments) for s in root.state}

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        root, cause = self.root, self.parameters[argindex - 1]
        channel, size = (cause, 1) if argindex <= 3 else (response.direct, root.df.diff(cause))
        rates = response.general_rates()[channel]
        rate = size * (
            -sym.kappa * rates[sym.x] if self.symbol == sym.kappa else rates[self.symbol]
        )
        rate = rate.xreplace({sym.Delta: general.derive_general().determinant})
        for size, gap, value in zip((sym.p, sym.N), (sym.a, sym.b), self.args, strict=False):
            if value == sp.oo:
                rate = sp.limit(rate.xreplace({size: gap + sym.df}), gap, sp.oo)
        # The sums come last, since a symbol of the user's may stand for itself inside them.
        arguments = dict(zip(self.parameters, self.args, strict=True))
        state = self.state(root, self.args)
        others = {name: arguments[name] for name in self.parameters[3:]} | state
        sums = {name: value.xreplace(others) for name, value in root.sums.items()}
        return rate.xreplace(arguments | state | sums | {sym.x: 1 / state[sym.kappa]})


class Scope(NamedTuple):
    """What the names of one derived ensemble have in common."""

    conditions: tuple[Condition, ...]
    counts: tuple[sp.Symbol, ...]
    """The symbols in the numbers of members."""
    keywords: tuple[str, ...]
    """Those that an expression accepts even if it does not depend on them."""
    is_single: bool = False
    absent: tuple[sp.Symbol, ...] = ()
    """Parameters that would change the ensemble, but that it was derived without."""
    origin: Any = None
    """The design and the spectrum, if the formulas are their own and not a limit's."""
    noise_std: float = 1
    """Its default."""


class Named(Made, Implicit):
    """A name for a formula, which is a function of the symbols in that formula."""

    meaning: ClassVar[sp.Expr]
    scope: ClassVar[Scope]
    subscript: ClassVar[str]

    @staticmethod
    def of(symbol: sp.Symbol, meaning: sp.Expr, scope: Scope, subscript: str = "") -> sp.Expr:
        if not meaning.has(Implicit):
            return meaning
        parameters = tuple(sorted(sym.symbols_in(meaning), key=str))
        kind = Named if symbol.is_positive else SignedName
        return kind.made(sym.of_members(symbol, subscript), meaning, scope, subscript, parameters)

    @classmethod
    def made(cls, *values: Any, **more: Any) -> sp.Expr:
        names = ("symbol", "meaning", "scope", "subscript", "parameters")
        return instance((cls, *zip(names, values, strict=True), *more.items()), values[-1])

    def _eval_subs(self, old: sp.Expr, new: sp.Expr) -> sp.Expr | None:
        """ζ and ψ₁ are not among its arguments, though it depends on them."""
        self._refuse_absent(given := sym.as_parameter(old))
        if given in self.scope.counts and given not in self.parameters and new.is_number:
            # The result will not show how many members it is for, so this is the last chance.
            conditions.check([c.where({given: new}) for c in self.conditions()], {})
        if isinstance(old, Nonlinearity) and old.args[1] in self.free_symbols:
            return self.subs(old.args[1], old.args[0] * sp.sqrt(new))
        if isinstance(old, MemberWidth) and self.meaning.has(MemberWidth, AtRoot):
            if self.meaning.has(AtRoot):
                raise ValueError("a design sets its members' widths; substitute p_over_n instead")
            return self.definition().subs(old, new)
        return super()._eval_subs(old, new)

    def _refuse_absent(self, symbol: sp.Basic) -> None:
        if symbol in self.scope.absent and not self.has(symbol):
            refuse_time(symbol)
            raise ValueError(
                f"this ensemble was derived without {symbol}; put that symbol in its design, as in "
                f"derive(Ensemble.equal({symbol}=derive().symbols.{symbol}))"
            )

    def _here(self, expr: sp.Basic) -> sp.Basic:
        return expr.xreplace(dict(zip(self.parameters, self.args, strict=True)))

    def _renamed(self, expr: sp.Expr) -> sp.Expr:
        """A formula at this member's root, in the member's own names."""
        widths = {node: node.args[0] for node in expr.atoms(MemberWidth) if node.args[1] == 1}
        expr = expr.xreplace(widths)
        if isinstance(self.meaning, AtRoot):
            nodes = [node for node in expr.atoms(AtRoot) if node.args == self.meaning.args]
            expr = expr.xreplace(
                {n: self.of(n.symbol, n, self.scope, self.subscript) for n in nodes}
            )
        return self._here(expr)

    def definition(self) -> sp.Expr:
        return self._here(self.meaning)

    def in_g(self) -> sp.Expr:
        return self._renamed(expand_in_g(self.meaning))

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return self._renamed(self.meaning.diff(self.parameters[argindex - 1]))

    def conditions(self) -> list[Condition]:
        """Those of its ensemble that concern its own arguments."""
        known, at = (
            {*self.parameters, *self.scope.counts},
            zip(self.parameters, self.args, strict=True),
        )
        values = dict(at)
        return [c.where(values) for c in self.scope.conditions if sym.symbols_in(c.margin) <= known]


class SignedName(Named):
    is_nonnegative = None


def every_name(expr: sp.Basic) -> set[Named]:
    """The `Named` in an expression, and those in their definitions."""
    found, waiting = set(), list(trees.atoms(expr, Named))
    while waiting:
        if (node := waiting.pop()) not in found:
            found.add(node)
            waiting += node.definition().atoms(Named)
    return found
