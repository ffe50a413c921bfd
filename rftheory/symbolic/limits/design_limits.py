"""Limits and series of a user's own design, as a user gets them."""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import NamedTuple

import sympy as sp

from rftheory.core import checks
from rftheory.core.errors import unknown_name
from rftheory.symbolic.algebra import symbols as sym
from rftheory.symbolic.algebra.conditions import Condition
from rftheory.symbolic.algebra.guards import Valid
from rftheory.symbolic.algebra.symbols import TERMS, k
from rftheory.symbolic.derived.design_formulas import Origin, Written, asides, needed
from rftheory.symbolic.derived.spectrum_forms import GaussianForm
from rftheory.symbolic.limits import design_display, design_series, validity
from rftheory.symbolic.limits.design_ends import RIDGELESS, End, settled
from rftheory.symbolic.limits.limits import Limit, removed_by
from rftheory.symbolic.limits.regimes import LIMITS, Regime, Terms
from rftheory.symbolic.printing.display import Step, Steps, as_line, term_equations

MOST_ORDER = 3
_SHOWN = (*TERMS, "train")
_OF_ANY = (*RIDGELESS[:3], "infinite_width", "infinite_ensemble")
_NO_SPLIT = Condition(sym.split, "a design sets its members' widths; leave split out", True)
Expanded = tuple[str, int] | None


def _offered(origin: Origin) -> tuple[str, ...]:
    names = (*_OF_ANY, *["infinite_data"] * (origin.design.depth == 1))
    return names + ("linear", "linear_ridgeless") * (type(origin.spectrum) is GaussianForm)


def names_for(origin: Origin) -> tuple[str, ...]:
    """The limits that this design has."""
    found = []
    for name in _offered(origin):
        with suppress(ValueError):
            _Side.written(origin, _regime(origin, Regime(), name), False)
            found.append(name)
    return tuple(found)


def _regime(origin: Origin, regime: Regime, *names: str) -> Regime:
    offered = _offered(origin)
    for name in names:
        if (key := str(name).replace("-", "_")) in LIMITS and key not in offered:
            raise ValueError(
                f"the limit {key} is not derived for this ensemble, which has "
                f"{', '.join(offered)}. evaluate gives its values at any size and ridge"
            )
        regime = regime.further(name, offered)
    if k in regime.ends and k not in origin.design.symbols:
        raise ValueError("infinite_ensemble sends K to ∞, so the design's count must depend on k")
    return regime


@dataclass(frozen=True, repr=False, eq=False)
class DesignLimit(Limit):
    """χ compares with one model that has the budget P and all the rows, in the same regime."""

    origin: Origin = field(kw_only=True)
    equations: tuple[sp.Eq, ...] = field(default=(), kw_only=True)
    """What is left of the fixed point, for each root that has no closed form."""

    def limit(self, name: str, *others: str) -> Limit:
        regime = _regime(self.origin, self.regime, name, *others)
        return _limit(self.origin, regime, self.expanded)

    def series(self, name: str, order: int | None = None) -> Limit:
        if self.expanded is not None:
            return super().series(name, order)
        return series_of(self.origin, self.regime, name, order)

    @cached_property
    def optimal_ridge(self) -> sp.Expr:
        raise ValueError(
            "a design's best ridge has no closed form; use rftheory.analysis.optimum on its model"
        )


def limit_of(origin: Origin, *names: str) -> DesignLimit:
    return _limit(origin, _regime(origin, Regime(), *names), None)


def series_of(origin: Origin, regime: Regime, name: str, order: int | None) -> DesignLimit:
    key = str(name).replace("-", "_")
    if key not in design_series.VARIABLES:
        raise ValueError(unknown_name("series of a design", name, design_series.VARIABLES))
    order = checks.whole_number("order", 1 if order is None else order, MOST_ORDER, least=0)
    return _limit(origin, regime, (key, order))


class _Side(NamedTuple):
    """The ensemble, or the single model."""

    terms: Terms
    """As functions of the parameters."""
    shown: Terms
    where: tuple[Step, ...]
    equations: tuple[sp.Eq, ...]
    requirements: tuple[sp.Basic, ...]
    conditions: tuple[Condition, ...]

    @staticmethod
    def written(
        origin: Origin, regime: Regime, is_single: bool
    ) -> tuple[Written, tuple[sp.Basic, ...]]:
        written = Written.of(*settled(origin, regime), is_single)
        ends = (End.of(point, regime) for point in written.points.values())
        needs = dict.fromkeys(r for end in ends for r in end.requirements(written.spectrum))
        if sp.false in needs:
            raise ValueError(
                f"{regime.words} is impossible for a member of this design; take the limit "
                "ridgeless, which lets each member lie on its own side of the peak"
            )
        return written, tuple(requirement for requirement in needs if requirement != sp.true)

    @classmethod
    def of(cls, origin: Origin, base: Regime, expanded: Expanded, is_single: bool) -> "_Side":
        regime = base if expanded is None else base.further(expanded[0], expanded[:1])
        written, requirements = cls.written(origin, regime, is_single)
        scope, known = written.scope(origin, is_single), design_display.known(written, regime)
        if expanded is None:
            shown, definitions = design_display.shortened(written, known)
        else:
            before = Written.of(*settled(origin, base, k in regime.ends), is_single)
            unit = design_series.small(expanded[0], origin.spectrum, regime)
            shown, definitions = design_series.expanded(before, written, known, unit, expanded[1])
        names = written.named(definitions, written.of_members(scope), scope)
        used = needed(written.sums | definitions, *shown.values())
        where, left = design_display.where(written, regime, used, shown)
        where += asides(written.design)
        terms = {name: term.xreplace(names) for name, term in shown.items()}
        conditions = (*scope.conditions, *validity.as_conditions(requirements, sym.psi1))
        return cls(terms, shown, where, left, requirements, conditions)


@lru_cache(maxsize=64)
def _limit(origin: Origin, regime: Regime, expanded: Expanded) -> DesignLimit:
    if expanded is not None and expanded[0] in regime.names:
        raise ValueError(f"after the limit {expanded[0]} there is no such series; leave it out")
    at = regime if expanded is None else _regime(origin, regime, expanded[0])
    many = _Side.of(origin, regime, expanded, is_single=False)
    one = _Side.of(origin.single, regime, expanded, is_single=True)
    gain = sp.Add(*(one.terms[name] - many.terms[name] for name in TERMS[1:]))
    cost = many.terms["bias"] - one.terms["bias"]
    compared = {"chi": gain - cost, "ensemble_gain": gain, "shrinkage_cost": cost}

    removed, own = removed_by(regime, origin.spectrum.has_ratios), (*many.conditions, _NO_SPLIT)
    both = tuple(dict.fromkeys((*own, *one.conditions)))
    words = at.words
    if expanded is not None:
        small = design_series.small(expanded[0], origin.spectrum, at)
        words += f", through order {expanded[1]} in {as_line(small)}"
    words += f", for {validity.in_words(many.requirements)}:" if many.requirements else ":"
    return DesignLimit(
        **{name: Valid(own, removed, False) * value for name, value in many.terms.items()},
        **{name: Valid(both, removed, True) * value for name, value in compared.items()},
        summary=Steps((Step(words, term_equations(many.shown, many.shown["train"])), *many.where)),
        valid_when=sp.And(*many.requirements),
        regime=regime,
        expanded=expanded,
        origin=origin,
        equations=many.equations,
    )
