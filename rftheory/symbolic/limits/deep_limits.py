"""Equal members with several layers at a large budget, as a user gets them."""

from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import NamedTuple

import sympy as sp

from rftheory.core import checks, trees
from rftheory.symbolic.algebra import symbols as sym
from rftheory.symbolic.algebra.cancellation import as_conjugate
from rftheory.symbolic.algebra.guards import Valid
from rftheory.symbolic.algebra.symbols import TERMS, ridge
from rftheory.symbolic.derived.design_formulas import Origin
from rftheory.symbolic.derived.spectrum_forms import ChainForm, GaussianForm, Table
from rftheory.symbolic.limits import wide_layers
from rftheory.symbolic.limits.design_limits import DesignLimit
from rftheory.symbolic.limits.wide_layers import BUDGET, WIDE, excess
from rftheory.symbolic.printing.display import Step, Steps, equation, term_equations
from rftheory.symbolic.quantities.links import Link, steady_share
from rftheory.symbolic.quantities.named import Scope
from rftheory.symbolic.theory.designs import Ensemble

_TERMS = (*TERMS, "train")
_SCOPE = Scope((), (), (*GaussianForm.keywords, "k"), absent=(sym.time,))


class Layers(NamedTuple):
    depth: int
    shared: int


@dataclass(frozen=True, repr=False, eq=False)
class Tuned:
    """The series at a large budget, with each side at its own best ridge."""

    total: sp.Expr
    chi: sp.Expr
    best_k: sp.Expr
    summary: Steps

    def latex(self) -> str:
        return self.summary.latex()

    def __repr__(self) -> str:
        return "\n".join(map(repr, self.summary))


@dataclass(frozen=True, repr=False, eq=False)
class DeepLimit(DesignLimit):
    layers: Layers = field(kw_only=True)

    @cached_property
    def optimal_ridge(self) -> sp.Expr:
        """The λ with the least error."""
        best = _meanings(self.layers, True)[ridge]
        return Valid((), ("p_over_n", "p_over_d"), False) * best


@dataclass(frozen=True, repr=False, eq=False)
class DeepSeries(DeepLimit):
    @property
    def best_k(self) -> sp.Expr:
        """The real K at which χ is largest as P → ∞. It is ∞ if it grows with the budget."""
        return wide_layers.expansion(*self.layers).best_k.xreplace(_meanings(self.layers, False))

    @cached_property
    def tuned(self) -> Tuned:
        """`total`, `chi` and `best_k` at the best ridge, whose own move is of higher order."""
        wide, meanings = wide_layers.expansion(*self.layers), _meanings(self.layers, True)
        shown = {"total": wide.total, "chi": wide.chi, "best_k": wide.best_k}
        heading = Step(
            "P/N → ∞ at the best ridge, through order 1 in 1/P:",
            tuple(equation(*item) for item in shown.items()),
        )
        total, chi, best_k = (
            Valid((), ("ridge",), n == "chi") * v.xreplace(meanings) for n, v in shown.items()
        )
        return Tuned(total, chi, best_k, Steps((heading, _where(self.layers, True))))


def _definitions(layers: Layers, is_tuned: bool) -> Table:
    names = wide_layers.expansion(*layers).definitions
    if not is_tuned:
        return names
    best = {ridge: sp.Max(0, wide_layers.free_ridge(), evaluate=False)}
    before = {name: names[name] for name in list(names)[:3]}
    return before | best | names | {excess: sp.Max(0, names[excess].subs(ridge, 0), evaluate=False)}


def _where(layers: Layers, is_tuned: bool, last: sp.Symbol | None = None) -> Step:
    names = _definitions(layers, is_tuned)
    shown = list(names.items())[: None if last is None else list(names).index(last) + 1]
    return Step(
        "where a number in square brackets names a layer, and",
        tuple(equation(*item) for item in shown),
    )


@cache
def _meanings(layers: Layers, is_tuned: bool) -> Table:
    meanings: Table = {}
    for name, value in _definitions(layers, is_tuned).items():
        if name == sym.x:
            value = trees.rebuilt(value, lambda e: (e.is_Add and as_conjugate(e)) or e)
        value = steady_share(value) if name == sym.s else value
        meanings[name] = Link.of(name, value.xreplace(meanings), _SCOPE)
    return meanings


@cache
def _at_large_budget(layers: Layers, order: int | None) -> DeepLimit:
    """The limit itself, if there is no order."""
    wide, meanings = wide_layers.expansion(*layers), _meanings(layers, False)
    terms, chi, cost = dict(wide.at_limit), sp.S.Zero, sp.S.Zero
    if order:
        terms = {n: terms[n] + wide.slopes[n] * (wide.narrowing / BUDGET) for n in _TERMS}
        chi, cost = wide.chi, wide.slopes["bias"] * (wide.narrowing - 1) / BUDGET
    compared = {"chi": chi, "ensemble_gain": chi + cost, "shrinkage_cost": cost}
    removed = ("p_over_n", "p_over_d") * (order is None)
    words = WIDE.words + ("" if order is None else f", through order {order} in 1/P")
    shown = (*term_equations(terms, terms["train"]), equation("chi", chi))
    shown += (equation("best_k", wide.best_k),) if order else ()
    design = Ensemble.equal(depth=layers.depth, shared_layers=layers.shared)
    return (DeepSeries if order else DeepLimit)(
        **{
            name: Valid((), removed, name in compared) * value.xreplace(meanings)
            for name, value in (terms | compared).items()
        },
        summary=Steps((Step(f"{words}:", shown), _where(layers, False, None if order else sym.h))),
        valid_when=sp.true,
        regime=WIDE,
        expanded=None if order is None else ("infinite_width", order),
        layers=layers,
        origin=Origin(design, ChainForm(layers.depth)),
    )


def wide_limit(layers: Layers) -> DeepLimit:
    return _at_large_budget(layers, None)


def wide_series(layers: Layers, order: int | None) -> DeepLimit:
    order = 1 if order is None else checks.whole_number("at depth, order", order, 1, least=0)
    return _at_large_budget(layers, order)
