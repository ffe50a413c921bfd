"""Limits and series of the paper's case, as a user gets them: in named quantities, with χ."""

from dataclasses import dataclass
from functools import cache, cached_property

import sympy as sp

from rftheory.core import checks
from rftheory.core.errors import unknown_name
from rftheory.symbolic.algebra.conditions import Condition
from rftheory.symbolic.algebra.guards import Valid
from rftheory.symbolic.algebra.symbols import (
    TERMS,
    Delta,
    Notated,
    a,
    b,
    c,
    d,
    h,
    k,
    mu_star,
    n_over_d,
    noise_std,
    p_over_d,
    p_over_n,
    psi1,
    ridge,
    s,
    split,
    x,
    z,
    zeta,
)  # fmt: skip
from rftheory.symbolic.limits import regime_series, validity
from rftheory.symbolic.limits.regime_series import SMALL, assembled
from rftheory.symbolic.limits.regimes import GAPS, Regime, Terms
from rftheory.symbolic.printing.display import (
    Formulas,
    Step,
    Steps,
    as_line,
    equation,
    term_equations,
)
from rftheory.symbolic.quantities.named import Named
from rftheory.symbolic.quantities.quantities import MemberWidth, attach
from rftheory.symbolic.theory import general, isotropic
from rftheory.symbolic.theory.isotropic import IN_X

MOST_ORDER, MOST_PLAIN_ORDER = 3, 6
"""The second is for a series whose coefficients do not carry the root along."""
_COMPARISONS = ("chi", "ensemble_gain", "shrinkage_cost")
_SHARED_BUDGET = {psi1: p_over_n * n_over_d / k}


@dataclass(frozen=True, repr=False, eq=False)
class Limit(Formulas):
    """The terms and χ in one regime. Evaluating them where `valid_when` is false is an error.

    χ compares with one model in the same regime, so it also needs `valid_when` at K = 1.
    """

    valid_when: sp.Basic
    chi: sp.Expr
    ensemble_gain: sp.Expr
    shrinkage_cost: sp.Expr
    regime: Regime
    expanded: tuple[str, int] | None = None
    """The limit about which this is a series, and its order."""

    def limit(self, name: str, *others: str) -> "Limit":
        """Further limits, by the names that `derive().limit` accepts."""
        regime = self.regime
        for further in (name, *others):
            regime = regime.further(further)
        return limit_of(regime) if self.expanded is None else series_of(regime, *self.expanded)

    def series(self, name: str, order: int | None = None) -> "Limit":
        """These terms as a series about a further limit, as `derive().series` gives it."""
        if self.expanded is not None:
            raise ValueError(
                "this is a series already; take every limit first, and then one series"
            )
        return series_of(self.regime, name, order)

    @cached_property
    def optimal_ridge(self) -> sp.Expr:
        """The λ with the least error, where members are infinitely wide or infinitely many."""
        ends = self.regime.ends
        if self.expanded or ridge in ends or b in ends or ends.keys().isdisjoint((a, k)):
            raise ValueError(
                "the best ridge has a closed form for infinite_width and infinite_ensemble, at a "
                "finite N/D; elsewhere use rftheory.optimal_ridge"
            )
        wide = Regime(self.regime.names | {"infinite_width"})
        best = sp.Max(0, best_ridge().subs(mu_star, ends.get(mu_star, mu_star)), evaluate=False)
        valid = Valid((), removed_by(self.regime), False)
        if a in ends:
            return valid * best
        # The error depends on s alone, so narrower members need the ridge that gives the same root.
        effective = _meanings(wide)[d].subs(ridge, best)
        return (
            valid * best * sp.Max(0, 1 - effective / _meanings(self.regime)[psi1], evaluate=False)
        )


@cache
def best_ridge() -> sp.Expr:
    wide = Regime().further("infinite_width")
    total = sp.Add(*(wide.terms[name] for name in TERMS)).xreplace(
        {b: n_over_d - s**2 - h, c: 1 - s}
    )
    (samples,) = sp.solve(sp.numer(sp.factor(total.diff(s)) / n_over_d), n_over_d)
    (root,) = sp.solve(IN_X[s] - s, x)
    (at_root,) = sp.solve(wide.mismatch.subs(d, s + IN_X[z]).subs(x, root), ridge)
    product = sp.cancel((at_root * n_over_d).subs(n_over_d, samples))
    if product.has(s):
        raise ArithmeticError("the best ridge still depends on the root")
    rest, with_tail = sp.expand(product).as_independent(mu_star)
    return (sp.factor(rest) + with_tail) / n_over_d


def _conditions(regime: Regime) -> tuple[Condition, ...]:
    budget = p_over_d if regime.ends.get(b) == sp.oo else p_over_n * n_over_d
    return validity.as_conditions(
        regime.requirements, budget / (1 if k in regime.ends else k**split)
    )


def removed_by(regime: Regime, has_ratios: bool = True) -> tuple[str, ...]:
    """The arguments that the regime settles. The terms at the peak still depend on λ."""
    ends = regime.ends
    return (
        *["ridge"] * (ridge in ends and "peak" not in regime.names),
        *(["p_over_n", "p_over_d"] if has_ratios else ["width"]) * (ends.get(a) == sp.oo),
        *["n_over_d" if has_ratios else "samples"] * (ends.get(b) == sp.oo),
        *(symbol.name for symbol in (k, mu_star) if symbol in ends),
    )


@cache
def _meanings(regime: Regime) -> dict[sp.Symbol, sp.Expr]:
    """Each plain symbol as a function of the parameters."""
    fixed = {key: value for key, value in ((k, 1), (mu_star, 0)) if key in regime.ends}
    budget = p_over_d if regime.ends.get(b) == sp.oo else p_over_n * n_over_d
    width = {psi1: MemberWidth(budget, k).subs(fixed)}
    names = (*isotropic.STATE, d, h, Delta)
    if not regime.has_own_root:
        scope = validity.PAPER
        return {name: Named.of(name, attach(name).subs(fixed), scope) for name in names} | width
    found = dict(width)
    for name, value in (
        regime.state | {n: isotropic.composites()[n] for n in (d, h)} | GAPS
    ).items():
        found[name] = validity.in_closed_form(name, value.xreplace(found))
    return found


def _where(regime: Regime, shown: sp.Basic) -> list[Step]:
    """The meaning of each name that is shown, and of the root."""
    definitions = {n: isotropic.composites()[n] for n in (h, d)} | GAPS | IN_X
    definitions[Delta] = general.derive_general().determinant
    used = shown.free_symbols & definitions.keys()
    if not used:
        return []
    for _ in definitions:
        used |= sp.Tuple(*map(definitions.get, used)).free_symbols & definitions.keys()
    linear = {z: 0} if mu_star in regime.ends else {}
    names = [
        equation(n, definitions[n].xreplace(linear))
        for n in (s, c, z, d, h, a, b, Delta)
        if n in used - {*linear}
    ]
    if regime.has_own_root:
        return [Step("where", (*names, equation(x, regime.state[x])))]
    quartic = isotropic.quartic().subs(zeta, 0 if linear else zeta)
    return [
        Step("where", tuple(names)),
        Step("and g = μ₁²x is the smallest positive root of", (equation(quartic, 0),)),
    ]


def _compared(regime: Regime, terms: Terms) -> Terms | None:
    """χ, the gain and the cost in plain symbols, if one model has the same root as the members."""
    variance = terms["samp"] + terms["init"] + terms["noise"]
    if "peak" in regime.names:
        gain = -terms["init"] - terms["noise"]
    elif k in regime.ends:
        alone = Regime(regime.names - {"infinite_ensemble"})
        own = (alone.terms["init"] + alone.terms["noise"]).xreplace(alone.shortest)
        gain = sp.Add(*(part for part in sp.Add.make_args(own) if part.has(k))).subs(k, 1)
    elif regime.closed == b or not variance.has(k):
        own = sp.Add(*(part for part in sp.Add.make_args(variance) if part.has(k)))
        amount, shape = sp.factor(own.xreplace(_SHARED_BUDGET)).as_independent(k, as_Add=False)
        sign = -1 if amount.could_extract_minus_sign() else 1
        shape = 1 / sp.expand(sign / shape) if own else shape
        gain = sign * amount * (shape.subs(k, 1) - shape)
    else:
        return None
    return {"chi": gain, "ensemble_gain": gain, "shrinkage_cost": sp.S.Zero}


def _finish(
    regime: Regime, at: Regime, words: str, terms: Terms, compared: Terms | None,
    expanded: tuple[str, int] | None = None,
) -> Limit:  # fmt: skip
    """`terms` are in plain symbols, with the names of the root in the regime `at`."""
    meanings, conditions = _meanings(at), _conditions(at)
    if "train" in terms:
        shown_train = train = terms["train"]
    else:
        shown_train = terms["train_ratio"] * (Notated("total") + noise_std**2)
        train = terms["train_ratio"] * sp.Add(noise_std**2, *map(terms.get, TERMS))
    found = {name: terms[name].xreplace(meanings) for name in TERMS} | {
        "train": train.xreplace(meanings)
    }

    if compared is None:
        variance = found["samp"] + found["init"] + found["noise"]
        gain, cost = variance.subs(k, 1) - variance, found["bias"] - found["bias"].subs(k, 1)
        found |= dict(zip(_COMPARISONS, (gain - cost, gain, cost), strict=True))
        shown_chi = Notated("single_total") - Notated("total")
        further = tuple(condition.where({k: sp.S.One}) for condition in conditions)
    else:
        found |= {name: value.xreplace(meanings) for name, value in compared.items()}
        shown_chi, further = compared["chi"], () if k in regime.ends else _of_short_chi(regime)
    for name, value in found.items():
        compares = name in _COMPARISONS
        needed = tuple(dict.fromkeys((*conditions, *further))) if compares else conditions
        found[name] = Valid(needed, removed_by(regime), compares) * value

    shown = (*term_equations(terms, shown_train), equation("chi", shown_chi))
    holds = validity.in_words(at.requirements)
    heading = Step(f"{words}, for {holds}:" if holds else f"{words}:", shown)
    return Limit(
        **found,
        summary=Steps((heading, *_where(at, sp.Tuple(*(eq.rhs for eq in shown))))),
        valid_when=sp.And(*(r.xreplace({psi1: meanings[psi1]}) for r in at.requirements)),
        regime=regime,
        expanded=expanded,
    )


def _of_short_chi(regime: Regime) -> tuple[Condition, ...]:
    advice = "this form of χ is for K members that share the budget; subtract the totals instead"
    needs = (sp.Gt(split, 0, evaluate=False), *([k > 1] if "peak" in regime.names else []))
    return validity.as_conditions(needs, psi1, advice)


@cache
def limit_of(regime: Regime) -> Limit:
    if "large_ridge" in regime.names:
        return series_of(Regime(regime.names - {"large_ridge"}), "large_ridge", 2)
    terms = {name: term.xreplace(regime.shortest) for name, term in regime.terms.items()}
    if "peak" in regime.names:
        terms = {name: term.as_leading_term(ridge) for name, term in terms.items()}
    return _finish(regime, regime, regime.words, terms, _compared(regime, terms))


def series_of(regime: Regime, name: str, order: int | None) -> Limit:
    order = 2 if order is None else order
    key = str(name).replace("-", "_")
    if key not in SMALL:
        raise ValueError(unknown_name("series", name, SMALL))
    if barred := sorted(regime.names & {key, "peak", "linear_ridgeless"}):
        raise ValueError(
            f"after the limit {barred[0]} there is no such series; leave that limit out"
        )
    is_plain = key == "large_ridge" or regime.closed is not None
    most = MOST_PLAIN_ORDER if is_plain else MOST_ORDER
    return _series(regime, key, checks.whole_number("order", order, most, least=0))


@cache
def _series(regime: Regime, name: str, order: int) -> Limit:
    at, small = regime.further(name), SMALL[name]
    found = regime_series.expansion(regime, name, order)
    terms = {term: assembled(coefficients, small, at) for term, coefficients in found.items()}

    compared = None
    if k in regime.ends:
        alone = _series_fall(Regime(regime.names - {"infinite_ensemble"}), name, order, sp.oo)
        compared = {field: assembled(fall, small, at) for field, fall in alone.items()}
    elif name == "infinite_width":
        falls = _series_fall(regime, name, order, k)
        compared = {field: assembled(fall, 1 / p_over_n, at) for field, fall in falls.items()}
    words = f"{at.words}, through order {order} in {as_line(small)}"
    return _finish(regime, at, words, terms, compared, (name, order))


def _series_fall(
    regime: Regime, name: str, order: int, members: sp.Expr
) -> dict[str, regime_series.Coefficients]:
    """From one model to K, where the root at the limit is the same for both."""
    falls: dict[str, regime_series.Coefficients] = {field: {} for field in _COMPARISONS}
    for term in TERMS:
        for (power, source), value in regime_series.expansion(regime, name, order)[term].items():
            # A member that shares the budget has 1/ψ₁ = K/(ψ₂·P/N).
            scaled = source * (k / n_over_d) ** power if members == k else source
            part = ("shrinkage_cost", -1) if term == "bias" else ("ensemble_gain", 1)
            for field, sign in (("chi", 1), part):
                plain, by_k = scaled.as_independent(k, as_Add=False)
                key = (power, plain * (1 - by_k.subs(k, members)))
                falls[field][key] = falls[field].get(key, 0) + sign * value
    return falls
