"""The kinds of fixed point that an expression can need, each solved in mpmath and in JAX."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import jax.numpy as jnp
import mpmath as mp
import numpy as np
import sympy as sp
from jax import Array
from sympy.printing.pycode import MpmathPrinter

from rftheory.core.codegen import BracketedMod, as_function
from rftheory.solvers.sources import any_root, gaussian_root
from rftheory.symbolic.algebra import symbols as sym
from rftheory.symbolic.theory import general, isotropic

Arguments = tuple[sp.Expr, ...]
_MOST_SQUARINGS = 40
ENDLESS = {"p_over_n": 2, "p_over_d": 2, "width": 2, "n_over_d": 1, "samples": 1}
"""The sizes that may be infinite. A large number to this power stands for each."""
_LARGE = 1e20


def finite(name: str, value: Any) -> Any:
    """An infinite size as one so large that the rest is below float64's rounding."""
    if name not in ENDLESS:
        return value
    xp = jnp if isinstance(value, Array) else np
    return xp.where(xp.isinf(value), _LARGE ** ENDLESS[name], value)


class Root(ABC):
    """Its first `parameters` are two sizes and the ridge. `state` is what the solvers return."""

    parameters: tuple[sp.Symbol, ...]
    state: tuple[sp.Symbol, ...]
    has_sizes = True
    """False for a value that is only computed once, and so takes any arguments."""
    ridge_input = 2
    """The ridge's place among the `inputs`."""
    slowest = 3
    """Even with a linear activation, it nears a ridgeless limit as fast as this root of λ."""

    @abstractmethod
    def precisely(self, arguments: Arguments) -> tuple[mp.mpf, ...]:
        """The state, for exact arguments with λ > 0."""

    @abstractmethod
    def solve(self, *inputs: Array) -> Sequence[Array]:
        """The state, traceably. It is NaN where there is none."""

    def inputs(self, arguments: Arguments) -> Arguments:
        """What `solve` takes."""
        return arguments


class Known(Root):
    """No equation at all. It holds one value, which is then computed only once."""

    parameters, state, has_sizes = (), (sp.Symbol("known", real=True),), False

    def precisely(self, arguments: Arguments) -> tuple[mp.mpf, ...]:
        if not arguments[0].is_finite:
            raise ZeroDivisionError
        return (as_mpf(arguments[0]),)

    def solve(self, *inputs: Array) -> Sequence[Array]:
        return inputs


KNOWN = Known()


class Point(NamedTuple):
    root: Root
    arguments: Arguments


class Solved(sp.Symbol):
    """A part of some fixed point's state. No symbol of a user's can equal it."""


def state_symbols(point: Point, index: int) -> tuple[sp.Symbol, ...]:
    return tuple(Solved(f"{name}_{index}", **name.assumptions0) for name in point.root.state)


def as_mpf(number: sp.Expr) -> mp.mpf:
    return mp.mpf(float(number) if number.is_infinite else number.evalf(mp.mp.dps + 2))


def _root_and_gaps(
    width: sp.Expr, samples: sp.Expr, ridge: sp.Expr, surplus: Callable[[mp.mpf], Sequence[mp.mpf]]
) -> tuple[mp.mpf, mp.mpf, mp.mpf]:
    """x, a and b. `surplus` gives df − min(p, N) at x, and its slope."""
    # The difference is taken exactly, before rounding to the working precision.
    size, offset = as_mpf(min(width, samples)), as_mpf(abs(width - samples))
    pull = as_mpf(general.load().xreplace({sym.p: width, sym.N: samples, sym.ridge: ridge}))

    def residual(x: mp.mpf) -> tuple[mp.mpf, mp.mpf, mp.mpf]:
        """The surplus plus the smaller gap, its slope, and that gap."""
        (value, slope), spread = surplus(x), mp.sqrt(offset**2 + 4 * pull * x)
        gap = 2 * pull * x / (offset + spread)
        return value + gap, slope + pull / spread, gap

    high = size * (size + offset) / pull
    lower = (high / mp.mpf(4) ** 2**n for n in range(_MOST_SQUARINGS))
    if (x := next((x for x in lower if residual(x)[0] < 0), None)) is None:
        raise ValueError("the fixed point has no root; df must fall to zero as κ grows")
    while high > 2 * x:
        middle = mp.sqrt(x * high)
        x, high = (middle, high) if residual(middle)[0] < 0 else (x, middle)
    # The residual rises and is concave, so Newton's method converges from any point below the root.
    for _ in range(mp.mp.prec.bit_length() + 3):
        value, slope, _ = residual(x)
        x -= value / slope
    gap = residual(x)[2]
    return (x, gap, gap + offset) if width <= samples else (x, gap + offset, gap)


@dataclass(frozen=True)
class GaussianRoot(Root):
    parameters = (sym.p_over_n, sym.n_over_d, sym.ridge, sym.k, sym.mu1, sym.mu_star)
    state, ridge_input = isotropic.STATE, 4

    def precisely(self, arguments: Arguments) -> tuple[mp.mpf, ...]:
        p_over_n, samples, ridge, members, mu1, mu_star = arguments
        least = min(width := p_over_n * samples / members, samples)
        size, headroom, head, tail = map(as_mpf, (least, 1 - least, mu1**2, mu_star**2))

        def surplus(x: mp.mpf) -> tuple[mp.mpf, mp.mpf]:
            c = 1 / (1 + head * x)
            return (head * x * c - size if c > 0.5 else headroom - c) + tail * x, head * c**2 + tail

        x, a, b = _root_and_gaps(width, samples, ridge, surplus)
        c = 1 / (1 + head * x)
        return head * x * c, c, tail * x, a, b, x, x * c

    def inputs(self, arguments: Arguments) -> Arguments:
        p_over_n, n_over_d, ridge, k, *moments = arguments
        # The solver multiplies the budget by its unit exactly; P/D must not be divided first.
        is_per_dimension = sym.p_over_d in sym.symbols_in(p_over_n)
        sizes = (p_over_n * n_over_d, sp.S.One) if is_per_dimension else (p_over_n, n_over_d)
        return *sizes, k, n_over_d, ridge, *moments

    def solve(self, *inputs: Array) -> Sequence[Array]:
        # `subs` can move a point out of the model's domain, where the solver means nothing.
        exists = (jnp.stack(inputs[:4]) > 0).all(0) & (inputs[4] >= 0)
        state = gaussian_root.fixed_point(finite("width", inputs[0]), *inputs[1:])  # type: ignore[arg-type]
        return [jnp.where(exists, part, jnp.nan) for part in state]


def own_sums(df: sp.Expr) -> dict[sp.Symbol, sp.Expr]:
    """df, df₂ and h as functions of κ. Each summand is factored, so that it does not cancel."""
    named = {name: general.DEFINITIONS[name] for name in (sym.df2, sym.h)}
    return {sym.df: df} | {
        name: sp.Add(
            *(sp.factor(value.subs(sym.df_of_kappa, part).doit()) for part in summands(df))
        )
        for name, value in named.items()
    }


def summands(expr: sp.Expr) -> tuple[sp.Expr, ...]:
    return sp.Add.make_args(sp.expand_mul(expr, deep=False))


class _Printer(BracketedMod, MpmathPrinter):
    """For `lambdify`."""


@dataclass(frozen=True)
class OwnRoot(Root):
    """For a user's df(κ). Its ridge is λ/D, and its last parameters are the other symbols in df."""

    df: sp.Expr
    state = (sym.kappa, sym.a, sym.b)

    def __getstate__(self) -> dict[str, Any]:
        return {"df": self.df}

    @cached_property
    def parameters(self) -> tuple[sp.Symbol, ...]:  # type: ignore[override]
        return sym.p, sym.N, sym.ridge, *sorted(sym.symbols_in(self.df) - {sym.kappa}, key=str)

    @cached_property
    def sums(self) -> dict[sp.Symbol, sp.Expr]:
        return own_sums(self.df)

    @cached_property
    def _in_mpmath(self) -> Callable[..., list[mp.mpf]]:
        variables = (sym.kappa, *self.parameters[3:])
        printer = _Printer({"fully_qualified_modules": False, "inline": True})
        return sp.lambdify(variables, list(self.sums.values()), "mpmath", printer, dummify=True)

    def precisely(self, arguments: Arguments) -> tuple[mp.mpf, ...]:
        # At a tiny ridge, df can agree with a size to more digits than are asked for.
        with mp.workdps(3 * mp.mp.dps):
            size, *others = map(as_mpf, (min(arguments[:2]), *arguments[3:]))

            def surplus(x: mp.mpf) -> tuple[mp.mpf, mp.mpf]:
                df, df2, h = self._in_mpmath(1 / x, *others)
                if mp.im(df) or not (h >= 0 and df2 >= -1e-13 * abs(df)):
                    raise ValueError(
                        f"df is not that of any spectrum at κ = {mp.nstr(1 / x, 3)}: it must be "
                        "positive and falling, and κ·df must not fall. Check df and its parameters"
                    )
                return df - size, h / x

            x, a, b = _root_and_gaps(arguments[0], arguments[1], arguments[2], surplus)
            return 1 / x, a, b

    @cached_property
    def _solver(self) -> Callable[..., Sequence[Array]]:
        return any_root.solver(as_function((sym.kappa, *self.parameters[3:]), self.sums.values()))

    def solve(self, *inputs: Array) -> Sequence[Array]:
        exists = (inputs[0] > 0) & (inputs[1] > 0) & (inputs[2] >= 0)
        state = self._solver(finite("width", inputs[0]), finite("samples", inputs[1]), *inputs[2:])
        return [jnp.where(exists, part, jnp.nan) for part in state]
