"""Match keyword arguments to the symbols of an expression."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp
from jax import Array

from rftheory.core import checks, domains, trees
from rftheory.core.errors import unknown_name
from rftheory.core.parameters import DESIGN, LAYERS, PARAMETERS, STEPS
from rftheory.models.gaussian import NO_RATIO
from rftheory.models.selection import is_neutral
from rftheory.symbolic.algebra import conditions
from rftheory.symbolic.algebra import symbols as sym
from rftheory.symbolic.algebra.conditions import Condition
from rftheory.symbolic.algebra.guards import CONVERGED, Valid, unguarded
from rftheory.symbolic.algebra.symbols import BUDGETS, BY_NAME
from rftheory.symbolic.limits import validity
from rftheory.symbolic.quantities import derivatives
from rftheory.symbolic.quantities.kappa import KAPPA
from rftheory.symbolic.quantities.named import every_name
from rftheory.symbolic.quantities.quantities import AtFixedPoint, MemberWidth
from rftheory.symbolic.quantities.roots import ENDLESS, finite

# A formula has no use for the defaults of training, and a user's symbol may share such a name.
_DEFAULTS = {
    name: entry.default
    for name, entry in PARAMETERS.items()
    if entry.default is not None and name not in ("time", *STEPS, *LAYERS)
}
_MOMENTS = {"mu1", "mu_star"}
BEYOND_THE_PAPER = tuple(dict.fromkeys((*DESIGN, "bootstrap", *LAYERS, "time")))
"""The keywords of `risk` on which the paper's formulas do not depend."""
_BY_ENGINE = "to_jax also takes it for the whole terms of derive(), and for functions of them"
_REASONS = {
    "training": "The steps of SGD have no formula; use Spectrum.risk(training=…)",
    **dict.fromkeys(_MOMENTS, "Give the moments as activation=(mu1, mu_star)"),
    **dict.fromkeys(
        (*DESIGN, "bootstrap"),
        "A formula has its design built in; pass another to derive, such as "
        "rftheory.Ensemble.equal(subsample=derive().symbols.subsample). " + _BY_ENGINE,
    ),
    "split": "A formula has its design built in; for members of the whole width, use Member(width)",
    **dict.fromkeys(
        LAYERS, f"A formula has its layers built in, as in derive(depth=2). {_BY_ENGINE}"
    ),
    "time": f"{CONVERGED}. to_jax takes a time for whole terms, and for functions of them",
}


def as_expression(expr: Any) -> sp.Expr:
    if not isinstance(expr, sp.Expr | int | float):
        raise ValueError(
            f"expr must be a SymPy expression, such as derive().total; got {expr!r:.80}"
        )
    expr = sp.sympify(expr, strict=True)
    derivatives.check_size(expr)
    expr = trees.renamed(expr, {KAPPA: KAPPA.at_root()})
    if trees.atoms(expr, (type(sp.I), type(sp.zoo), sp.Sum, sp.Product)):
        raise ValueError("expr must be real, with any Sum or Product written out by .doit()")
    return expr


@dataclass(frozen=True)
class Signature:
    """The names that some expressions depend on. A user's own symbols become keywords too."""

    symbols: Mapping[str, sp.Symbol]
    accepted: frozenset[str]
    default_k: int
    """1 as in `risk`, or 2 as in `advantage` if the expressions compare ensembles."""
    conditions: tuple[Condition, ...]
    noise_std: float
    """Its default."""
    is_papers: bool
    """Whether the expressions are of the paper's ensemble, or of none."""
    removed: frozenset[str]
    """The arguments that a limit has settled, and on which nothing in the expressions depends."""

    @classmethod
    def of(cls, exprs: Sequence[sp.Expr]) -> "Signature":
        return _signature(sp.Tuple(*exprs))

    @property
    def names(self) -> frozenset[str]:
        return frozenset(self.symbols)

    def domain(self, name: str, is_split: bool) -> domains.Domain:
        """A user's own symbol takes any real value that its assumptions allow."""
        if name in BY_NAME and name in PARAMETERS:
            is_split = is_split and "k" not in self.removed
            domain = PARAMETERS[name].domain_when(is_split)
            if name in ENDLESS:
                return replace(domain, meaning="positive", allows_infinity=True)
            return domain
        if name not in self.symbols:
            return PARAMETERS[name].domain
        symbol = self.symbols[name]
        if not symbol.is_nonnegative:
            return replace(domains.ANY, is_whole=bool(symbol.is_integer))
        sign = "positive" if symbol.is_positive else "zero or positive"
        return domains.Domain(
            f"{sign}{' and whole' if symbol.is_integer else ''}, as its symbol says",
            0, math.inf, not symbol.is_positive, True, is_whole=bool(symbol.is_integer),
        )  # fmt: skip

    def without_neutral(self, parameters: Mapping[str, Any]) -> dict[str, Any]:
        """Less the keywords of `risk` that say only what the formulas assume."""
        optional = {*(BEYOND_THE_PAPER if self.is_papers else ["time"]), "training"} - self.accepted
        return {n: v for n, v in parameters.items() if not (n in optional and is_neutral(n, v))}

    def bind(self, parameters: Mapping[str, Any]) -> tuple[dict[str, Any], Any, bool]:
        """The numeric arguments with defaults filled in, the activation if needed, and `split`."""
        for name in (parameters := self.without_neutral(parameters)).keys() - self.accepted:
            if name in _REASONS:
                raise ValueError(f"the expression takes no {name}. {_REASONS[name]}")
            raise ValueError(unknown_name("argument", name, sorted(self.accepted)))
        given: dict[str, Any] = {n: value for n, value in _DEFAULTS.items() if n in self.symbols}
        given |= {"noise_std": self.noise_std} if "noise_std" in given else {}
        given |= {"k": math.inf if "k" in self.removed else self.default_k}
        given |= {name: value for name, value in parameters.items() if value is not None}
        activation = given.pop("activation", "relu")
        is_split = checks.flag("split", given.pop("split", True))

        needed = set(self.names - _MOMENTS - BUDGETS)
        if self.names & BUDGETS:
            budget = checks.one_of(given, ("p_over_n", "p_over_d"))
            if self.names & BUDGETS != {budget}:
                needed.add("n_over_d")
        if missing := sorted(needed - given.keys()):
            raise ValueError(
                f"the expression depends on {', '.join(missing)}; pass a value for each"
            )
        given = {n: v for n, v in given.items() if n in {*self.symbols, *BY_NAME, "mu_ratio"}}
        is_checked = any("mu_star" in condition.names for condition in self.conditions) or (
            "mu_star" in self.removed and parameters.get("activation") is not None
        )
        is_used = self.names & _MOMENTS or is_checked or "mu_ratio" in given.keys() - self.names
        return given, activation if is_used else None, is_split

    def with_moments(self, given: Mapping[str, Any], moments: Mapping[str, Any]) -> dict[str, Any]:
        """`mu_ratio` replaces all of the activation but μ₁."""
        if "mu_ratio" not in given.keys() - self.names:
            return {**given, **moments}
        if not checks.is_traced(mu1 := moments["mu1"]) and mu1 == 0:
            raise ValueError(NO_RATIO)
        return {**given, "mu1": mu1, "mu_star": given["mu_ratio"] * abs(mu1)}

    def check(self, values: Mapping[str, Any], is_split: bool = True) -> None:
        """Refuse values at which the expressions mean nothing. Traced ones cannot be checked."""
        known = {name: value for name, value in values.items() if not checks.is_traced(value)}
        conditions.check(*self._demands(known, is_split))

    def holds(self, values: Mapping[str, Any]) -> np.ndarray:
        """The cells that `check` accepts."""
        return conditions.hold(*self._demands(values, True))

    def one_or_nan(self, values: Mapping[str, Any], is_split: bool = True, on: str = "") -> Array:
        """Traceably NaN where `check` would refuse, or only for a reason that involves `on`."""
        needed, known = self._demands(values, is_split)
        return conditions.one_or_nan([c for c in needed if not on or on in c.names], known)

    def _demands(
        self, values: Mapping[str, Any], is_split: bool
    ) -> tuple[list[Condition], dict[str, Any]]:
        """The conditions on these values, and the values under every name that those may use."""
        known = {n: finite(n, v) for n, v in values.items() if n != "k" or n in self.accepted}
        removed = self.removed & known.keys()
        if "p_over_n" in known and self.names & BUDGETS:
            # N/D then serves to turn P/N into P/D.
            removed -= {"n_over_d"}
        with np.errstate(all="ignore"):
            if known.keys() >= {"p_over_d", "n_over_d"}:
                known["p_over_n"] = known["p_over_d"] / known["n_over_d"]
            elif known.keys() >= {"p_over_n", "n_over_d"}:
                known["p_over_d"] = known["p_over_n"] * known["n_over_d"]
        needed = [*map(validity.at_its_end, sorted(removed)), *self.conditions]
        return needed, known | {"split": float(is_split)}


@lru_cache(maxsize=256)
def _signature(exprs: sp.Tuple) -> Signature:
    free = trees.free_symbols(exprs) - {sym.split}
    if plain := sorted(
        s.name for s in free if isinstance(s, sym.Notated) and s not in sym.PARAMETERS
    ):
        raise ValueError(
            f"{', '.join(plain)}: these symbols are for display, or belong to the general form. "
            "Build the expression from the attributes and `.symbols` of `derive()`. To evaluate "
            "the general form, give it a spectrum with derive(df=…, t=…)"
        )
    symbols, named = {symbol.name: symbol for symbol in free}, every_name(exprs)
    ensembles = {node.value_of(sym.k) for node in trees.atoms(exprs, AtFixedPoint)}
    ensembles |= {
        node.value_of(sym.k)
        if isinstance(node, validity.InClosedForm) and node.scope == validity.PAPER
        else (node.scope, node.value_of(sym.k))
        for node in named
    }
    # A design says for itself what `split` and the other keywords of a design would say.
    always = (
        {name for node in named for name in node.scope.keywords} if named else validity.KEYWORDS
    )
    regimes = trees.atoms(exprs, Valid)
    needed = {c for node in named for c in node.conditions()}
    needed |= {c for regime in regimes for c in regime.needed}
    used = {*symbols, *(BUDGETS if BUDGETS & symbols.keys() else ())}
    counts = {node.value_of(sym.k) for node in trees.atoms(exprs, MemberWidth)}
    compares = len(ensembles) > 1 or len(counts) > 1 or any(r.compares for r in regimes)
    removed = frozenset(name for regime in regimes for name in regime.removed) - used
    ratio = ["mu_ratio"] * ("activation" in always)
    return Signature(
        symbols,
        frozenset({*symbols, *always, *removed, *ratio} - _MOMENTS),
        2 if compares else 1,
        tuple(sorted(needed, key=lambda c: (c.rank, c.fault))),
        min((node.scope.noise_std for node in named), default=_DEFAULTS["noise_std"]),
        all(node.scope == validity.PAPER for node in named) and bool(named or not regimes),
        removed,
    )


def in_given_symbols(exprs: Sequence[sp.Expr], given: Collection[str]) -> list[sp.Expr]:
    """`exprs` in whichever of P/N and P/D was given, ready to compute once they are checked."""
    ours = {s: BY_NAME[s.name] for s in trees.free_symbols(exprs) if s.name in BY_NAME}
    if "p_over_d" in given:
        budget = {sym.p_over_n: sym.p_over_d / sym.n_over_d}
    else:
        budget = {sym.p_over_d: sym.p_over_n * sym.n_over_d}
    return [trees.renamed(trees.renamed(unguarded(expr, Valid), ours), budget) for expr in exprs]
