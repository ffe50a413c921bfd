"""A derivation's formulas, under the names of its model's fields."""

from functools import lru_cache

import sympy as sp

from rftheory.core.parameters import STATE
from rftheory.core.results import Risk
from rftheory.symbolic.algebra.symbols import k
from rftheory.symbolic.derived import paper
from rftheory.symbolic.derived.design_formulas import Origin, design_formulas
from rftheory.symbolic.quantities.kappa import KAPPA

Fields = dict[str, sp.Expr]


def own_fields(origin: Origin | None, is_single: bool = False) -> Fields:
    """Those that involve no other model. Without an origin, they are the paper's."""
    found = paper.formulas() if origin is None else design_formulas(origin, is_single)
    suffix = "_0" * is_single
    state = {n: found.names[n + suffix] for n in STATE if n + suffix in found.names}
    state = {name: value.xreplace({KAPPA: KAPPA.at_root()}) for name, value in state.items()}
    terms = {name: getattr(found, name) for name in Risk.field_names()}
    return terms | found.parts | {"x": found.samp} | state


@lru_cache(maxsize=32)
def fields_of(origin: Origin | None) -> Fields:
    many = own_fields(origin)
    if origin is None:
        one = {name: many[name].subs(k, 1) for name in ("bias", "variance")}
    else:
        one = own_fields(origin.single, is_single=True)
    gain, cost = one["variance"] - many["variance"], many["bias"] - one["bias"]
    compared = {"chi": gain - cost, "ensemble_gain": gain, "shrinkage_cost": cost}
    total = many["total"]
    return many | compared | ({"increment": total.subs(k, k - 1) - total} if total.has(k) else {})
