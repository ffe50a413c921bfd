"""The κ of `derive().symbols`: the variable of a user's df(κ), and also the paper's root."""

import sympy as sp

from rftheory.symbolic.algebra import symbols as sym
from rftheory.symbolic.algebra.linked import Linked
from rftheory.symbolic.quantities.quantities import STANDARD_POINT, Quantity, attach

_MOVES_IT = (*STANDARD_POINT, sym.p_over_d, sym.time, sym.subsample, sym.shared_features)


class Kappa(Linked, sym.Notated):
    """An ordinary symbol, until a parameter of the paper's root is substituted or varied."""

    def at_root(self) -> sp.Expr:
        return attach(sym.kappa)

    def _eval_subs(self, old: sp.Basic, new: sp.Basic) -> sp.Basic | None:
        if sym.as_parameter(old) == sym.kappa:
            return new
        if sym.as_parameter(old) in _MOVES_IT or isinstance(old, Quantity):
            moved = self.at_root().subs(old, new)
            return self if moved == self.at_root() else moved
        return None

    def _eval_derivative(self, by: sp.Basic) -> sp.Expr:
        return self.at_root().diff(by) if by in _MOVES_IT else sp.Integer(self == by)


KAPPA = Kappa("kappa", positive=True)
