"""A named quantity as an ordinary symbol, cut loose from the parameters."""

from typing import Any

import sympy as sp

# On this error `limit` turns to its general method, which replaces the quantity by a symbol.
BY_GRUNTZ = "a quantity has no leading term in itself; pass it to derive().plain as well"


class Loose(sp.Symbol):
    """What `plain` makes of a quantity. `subs`, `solve` and `series` still find it by that."""

    def stands_for(self, other: sp.Basic) -> bool:
        return (
            isinstance(other, sp.Function) and hasattr(other, "symbol") and str(other) == self.name
        )

    def _eval_subs(self, old: sp.Basic, new: sp.Basic) -> sp.Basic | None:
        is_namesake = type(old) is sp.Symbol and old.name == self.name and old.is_positive
        return new if is_namesake or self.stands_for(old) else super()._eval_subs(old, new)

    def _eval_is_meromorphic(self, variable: sp.Basic, at: sp.Basic) -> bool | None:
        return None if self.stands_for(variable) else True

    def _eval_as_leading_term(self, variable: sp.Symbol, *args: Any, **options: Any) -> sp.Expr:
        if self.stands_for(variable):
            raise ValueError(BY_GRUNTZ)
        return self

    def _xreplace(self, rule: Any) -> tuple[sp.Basic, bool]:
        found = (
            [rule[key] for key in rule if self.stands_for(key)] if isinstance(rule, dict) else []
        )
        return (found[0], True) if found and self not in rule else super()._xreplace(rule)
