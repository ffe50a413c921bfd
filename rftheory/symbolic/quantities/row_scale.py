"""γ, by which the unequal weights of a bootstrap's rows divide a member's ridge."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar

import jax.numpy as jnp
import mpmath as mp
import sympy as sp
from jax import Array, lax

from rftheory.solvers.bootstrap import Weights
from rftheory.symbolic.algebra import symbols as sym
from rftheory.symbolic.algebra.distinct import Distinct
from rftheory.symbolic.printing.display import Step, equation
from rftheory.symbolic.quantities.chain_root import zero_of
from rftheory.symbolic.quantities.named import Named, Scope
from rftheory.symbolic.quantities.quantities import AtRoot
from rftheory.symbolic.quantities.roots import Arguments, Point, Root, as_mpf
from rftheory.symbolic.quantities.totals import Listing, Total
from rftheory.symbolic.theory import bootstrap
from rftheory.symbolic.theory.bootstrap import covariance, residual

(gamma, _TRIAL) = sym.positive("gamma gamma_trial")
# Float64 sees no more draws of one row than these.
_DRAWS = Listing((bootstrap.draws,), tuple((float(n),) for n in range(1, 22)), is_series=True)
_BALANCE = bootstrap.balance()["value"].xreplace({bootstrap.g: gamma})


def _mean(value: sp.Expr) -> sp.Expr:
    """Over the distinct rows, as a function of φ, γ and the residual."""
    summand = bootstrap.CHANCE * value.xreplace({bootstrap.w: bootstrap.WEIGHT})
    summand = summand.xreplace({bootstrap.DISTINCT: Distinct(sym.subsample)})
    return Total.of(summand, (sym.subsample, gamma, residual), _DRAWS)


@dataclass(frozen=True)
class RowScale(Root):
    """Its arguments are those of the member's own root at the ridge λ, and then φ."""

    own: Root
    state = (gamma,)

    @property
    def parameters(self) -> tuple[sp.Symbol, ...]:  # type: ignore[override]
        return *self.own.parameters, sym.subsample

    @property
    def slowest(self) -> int:  # type: ignore[override]
        return self.own.slowest

    def precisely(self, arguments: Arguments) -> tuple[mp.mpf, ...]:
        width, rows, ridge, *others, share = arguments
        balance = _mean(_BALANCE).root

        def rising(scale: mp.mpf) -> mp.mpf:
            state = self.own.precisely(
                (width, rows, ridge / sp.Rational(sp.sympify(scale)), *others)
            )
            left = state[self.own.state.index(sym.b)] / as_mpf(rows)
            return -balance.at(as_mpf(share), scale, left)

        return (zero_of(rising, mp.mpf("0.8"), mp.mpf("1.001")),)

    def inputs(self, arguments: Arguments) -> Arguments:
        return arguments[-1], arguments[1], *self.own.inputs(arguments[:-1])

    def solve(self, *inputs: Array) -> Sequence[Array]:
        place, weights = (
            2 + self.own.ridge_input,
            Weights(inputs[0], jnp.ones_like(inputs[0], bool)),
        )

        def residual_with(given: Sequence[Array]) -> Callable[[Array], Array]:
            def at(ridge: Array) -> Array:
                state = self.own.solve(*given[2:place], ridge, *given[place + 1 :])
                return state[self.own.state.index(sym.b)] / given[1]

            return at

        moving, at_rest = residual_with(inputs), residual_with(lax.stop_gradient(inputs))
        return [weights.scale(moving(weights.equal_ridge(inputs[place], moving, at_rest)))]


class AtRowScale(Named, AtRoot):
    """Its `meaning` is the root's arguments, and an expression that vanishes at the right trial."""

    root: ClassVar[RowScale]

    def definition(self) -> sp.Expr:
        return self

    in_g = definition

    def root_arguments(self) -> Arguments:
        return self._here(self.meaning[0]).args

    def in_state(self) -> sp.Expr:
        return gamma

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        mismatch = self.meaning[1]
        rate = -mismatch.diff(self.parameters[argindex - 1]) / mismatch.diff(_TRIAL)
        return self._here(rate.xreplace({_TRIAL: self.func(*self.parameters)}))


def with_weights(
    names_at: Callable[[sp.Expr], dict[sp.Symbol, sp.Expr]], own: Point, share: sp.Expr,
    scope: Scope, subscript: str,
) -> dict[sp.Symbol, sp.Expr]:  # fmt: skip
    """A bootstrap member's names. `names_at` gives those of equal weights, for any γ."""

    def mean(value: sp.Expr, scale: sp.Expr) -> sp.Expr:
        return _mean(value).func(share, scale, names_at(scale)[sym.b] / own.arguments[1])

    arguments = sp.Tuple(*own.arguments, share)
    scale = AtRowScale.made(
        sym.of_members(gamma, subscript), sp.Tuple(arguments, mean(_BALANCE, _TRIAL)), scope,
        subscript, tuple(sorted(sym.symbols_in(arguments), key=str)), root=RowScale(own.root),
    )  # fmt: skip
    spread = Named.of(covariance, mean(_BALANCE**2, scale), scope, subscript)
    # With unequal weights, a member's Δ is no longer that of its root.
    names = {name: value for name, value in names_at(scale).items() if name != sym.Delta}
    return names | {gamma: scale, covariance: spread}


def step() -> Step:
    mean, balance = sp.Function("mean"), _BALANCE.xreplace({residual: sym.b / sym.N})
    distinct = Distinct(sym.subsample)
    return Step(
        "A bootstrap draws each row n times, where n is Poisson of mean φ, and so reaches the "
        "share δ of them. Means are over a member's N distinct rows, whose weights w divide its "
        "ridge by γ:",
        (
            equation(distinct, bootstrap.DISTINCT),
            equation(bootstrap.w, bootstrap.WEIGHT.xreplace({bootstrap.DISTINCT: distinct})),
            equation(mean(balance), 0),
            equation(covariance, mean(balance**2)),
        ),
    )
