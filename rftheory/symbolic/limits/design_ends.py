"""A design in a limit. Its sizes and weights go to their ends, and each member gets a regime."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import sympy as sp

from rftheory.symbolic.algebra import conditions
from rftheory.symbolic.algebra import symbols as sym
from rftheory.symbolic.algebra.symbols import a, b, k, mu_star, n_over_d, psi1, ridge
from rftheory.symbolic.derived.design_formulas import Origin
from rftheory.symbolic.derived.spectrum_forms import ChainForm, GaussianForm, SpectrumForm, Table
from rftheory.symbolic.limits import validity
from rftheory.symbolic.limits.regimes import EITHER_SIDE, Regime
from rftheory.symbolic.printing.display import as_line
from rftheory.symbolic.quantities.named import Scope
from rftheory.symbolic.theory import chain, isotropic
from rftheory.symbolic.theory.design_terms import Design
from rftheory.symbolic.theory.designs import Member

RIDGELESS = (EITHER_SIDE, "ridgeless_under", "ridgeless_over", "linear_ridgeless")
Change = Callable[[sp.Expr], sp.Expr]
_SMALL = sp.Dummy(positive=True)


def changed(design: Design, of_width: Change, of_others: Change) -> Design:
    """`of_width` is applied to every number of features."""

    def member(old: Member) -> Member:
        new, widths = copy(old), tuple(map(of_width, old.widths))
        others = {n: of_others(getattr(old, n)) for n in ("rows", "distinct", "ridge", "count")}
        is_weighted = old.bootstrap and others["rows"] not in (sp.oo, others["distinct"])
        vars(new).update(others, widths=widths, width=widths[-1], bootstrap=is_weighted)
        return new

    pairs = (
        entry._replace(
            features=of_width(entry.features),
            **{name: of_others(getattr(entry, name)) for name in ("weight", "rows", "contrast")},
        )
        for entry in design.pairs
    )
    return design._replace(members=tuple(map(member, design.members)), pairs=tuple(pairs))


def _leading(expr: sp.Expr, variable: sp.Symbol) -> tuple[sp.Expr, sp.Expr]:
    """The coefficient and the order, as the ridge vanishes or any other variable grows."""
    if variable not in sym.symbols_in(expr):
        return expr, sp.S.Zero
    moved = sp.factor(expr.xreplace({variable: _SMALL if variable == ridge else 1 / _SMALL}))
    try:
        coefficient, order = moved.leadterm(_SMALL)
        if order.is_number and not coefficient.has(sp.log(_SMALL), sp.nan, sp.oo, sp.zoo):
            return sp.factor(coefficient), order
    except (ValueError, NotImplementedError, sp.PoleError):
        pass
    raise ValueError(
        f"the design has {as_line(expr)}, whose limit in {variable} cannot be taken; write it as "
        "a ratio of sums of fixed powers"
    )


def _end(expr: sp.Expr, variable: sp.Symbol) -> sp.Expr:
    coefficient, order = _leading(expr, variable)
    return sp.oo if order < 0 else sp.S.Zero if order > 0 else coefficient


def _sent(design: Design, variable: sp.Symbol) -> Design:
    end = partial(_end, variable=variable)

    def margin(old: sp.Basic) -> sp.Basic:
        return old.applyfunc(end) if old.is_Matrix else _leading(old, variable)[0]

    at_end = tuple(condition.changed(margin) for condition in design.conditions)
    design = changed(design, end, end)._replace(conditions=at_end, samples=end(design.samples))
    conditions.check(at_end, {})
    for number, member in enumerate(design.members, 1):
        if 0 in (*member.widths, member.rows):
            raise ValueError(
                f"as {variable} → {0 if variable == ridge else '∞'}, member {number} is left with "
                f"no {'rows' if member.rows == 0 else 'features'}; give it a size that stays"
            )
    if any(entry.weight == sp.oo for entry in design.pairs):
        raise ValueError(f"the weights grow without bound in {variable}, so there is no limit")
    return design


def with_fixed_width(design: Design) -> Design:
    """If the members share the budget, P then denotes the first one's width."""
    if any(_end(width, k) != 0 for member in design.members for width in member.widths):
        return design
    first = design.members[0].width
    return changed(design, lambda width: sp.factor(width / first * sym.width), lambda same: same)


def settled(
    origin: Origin, regime: Regime, keeps_width: bool = False
) -> tuple[Design, SpectrumForm]:
    """The design in this regime, and the form of its names. `keeps_width` prepares for K → ∞."""
    design, form, ends = Design.of(origin.design), origin.spectrum, regime.ends
    design = with_fixed_width(design) if keeps_width or k in ends else design
    variables = {k: k in ends, sym.width: ends.get(a) == sp.oo}
    variables |= {sym.samples: ends.get(b) == sp.oo, ridge: ridge in ends}
    for variable in (variable for variable, is_sent in variables.items() if is_sent):
        design = _sent(design, variable)
    moments = (sym.mu1, sp.S.Zero if mu_star in ends else mu_star)
    widths = [width for member in design.members for width in member.widths]
    if design.depth > 1 and sp.oo in widths:
        if type(form) is not ChainForm or widths != [sp.oo] * design.depth * len(design.members):
            raise ValueError(
                "at depth, this limit is for Gaussian inputs and members of one depth whose layers "
                "all grow. Give evaluate or to_jax an infinite budget instead"
            )
        # Such layers act as one with a smaller linear part, and nothing is left to share.
        head = sym.mu1 * sp.sqrt(chain.GAIN) ** (design.depth - 1)
        tail = mu_star * sp.sqrt(sp.Add(*(chain.GAIN**power for power in range(design.depth))))
        design = changed(design, lambda same: same, lambda same: same)
        for member in design.members:
            vars(member)["widths"] = (sp.oo,)
        return design, ClosedForm(regime, moments=(head, tail))
    return design, ClosedForm(regime, moments=moments) if type(form) is GaussianForm else form


class End(NamedTuple):
    """One kind of member in a limit."""

    regime: Regime
    sizes: Table
    """Its own ψ₁, ψ₂ and λ."""
    lower: tuple[sp.Expr, ...]
    """The other widths of its earlier layers."""

    @classmethod
    def of(cls, point: sp.Tuple, regime: Regime) -> "End":
        *lower, width, rows, penalty = point
        names = ["infinite_width"] * (width == sp.oo) + ["infinite_data"] * (rows == sp.oo)
        names += ["linear"] * (mu_star in regime.ends)
        names += regime.names & {*RIDGELESS} if penalty == 0 else []
        own = Regime()
        for name in names:
            own = own.further(name, names)
        if own.names == {EITHER_SIDE, "infinite_width", "infinite_data"}:
            raise ValueError("without a ridge, P and N cannot both be infinite; keep one finite")
        return cls(own, {psi1: width, n_over_d: rows, ridge: penalty}, (*{*lower} - {width},))

    @property
    def is_linear(self) -> bool:
        return mu_star in self.regime.ends

    def df(self, is_gaussian: bool) -> sp.Expr | None:
        """Without a ridge it fills the width, the rows or the rank."""
        width, rows, _ = self.sizes.values()
        if self.regime.closed is not None:
            return width if self.regime.closed == a else rows
        if "linear_ridgeless" in self.regime.names:
            return sp.S.One
        if EITHER_SIDE in self.regime.names and is_gaussian:
            return sp.Min(width, rows, *[1] * self.is_linear)
        return None

    def requirements(self, form: SpectrumForm) -> tuple[sp.Basic, ...]:
        found, filled = self.regime.requirements, self.df(form.one_layer is not None)
        if not form.has_ratios:
            rank = form.rank if found else sp.oo  # type: ignore[attr-defined]
            found = (*found[:-1], *([] if rank == sp.oo else [filled < rank]))
        elif EITHER_SIDE in self.regime.names and filled is not None and not self.is_linear:
            (closes,) = _UNDER.further("infinite_data").requirements
            return (closes.xreplace({psi1: filled}),)
        if self.regime.closed is not None:
            # Without a tail, a narrower layer below would fill up first.
            has_tail = sp.Gt(
                getattr(form, "moments", (0, 0))[1], 0, evaluate=form.has_ratios is False
            )
            found = (*found, *(has_tail | (filled < width) for width in self.lower))
        return tuple(requirement.xreplace(self.sizes) for requirement in found)

    def state(self) -> Table | None:
        """s, c, z and x in closed form, for Gaussian inputs."""
        if self.sizes[ridge] == sp.oo:
            return {name: value.subs(sym.x, 0) for name, value in isotropic.IN_X.items()}
        if (filled := self.df(is_gaussian=True)) is not None:
            state = (_UNDER.further("linear") if self.is_linear else _UNDER).state
            return {name: value.xreplace({psi1: filled}) for name, value in state.items()}
        if self.regime.has_own_root:
            return {name: value.xreplace(self.sizes) for name, value in self.regime.state.items()}
        return None


_UNDER = Regime().further("ridgeless_under")


@dataclass(frozen=True)
class ClosedForm(GaussianForm):
    """Gaussian inputs in a regime, with each root in closed form where it has one."""

    regime: Regime

    def named(self, symbol: sp.Symbol, meaning: sp.Expr, scope: Scope) -> sp.Expr:
        return validity.in_closed_form(symbol, meaning, scope)

    def state(self, point: sp.Tuple) -> Table | None:
        state = End.of(point, self.regime).state()
        return state and {name: value.xreplace(self.at_moments) for name, value in state.items()}

    def names(self, point: sp.Tuple, scope: Scope, subscript: str) -> Table:
        if (state := self.state(point)) is None:
            return super().names(point, scope, subscript)
        (width, rows, _), df = point, End.of(point, self.regime).df(is_gaussian=True)
        df = isotropic.spectrum_sums()[sym.df] if df is None else df
        names: Table = {}
        for name, value in (state | {sym.df: df, a: width - sym.df, b: rows - sym.df}).items():
            names[name] = self.named(sym.of_members(name, subscript), value.xreplace(names), scope)
        return names
