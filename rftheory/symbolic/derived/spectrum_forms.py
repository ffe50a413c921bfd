"""The spectra that a design can be derived for: Gaussian inputs, or a user's df(κ) and t(κ)."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import sympy as sp

from rftheory.symbolic.algebra import symbols as sym
from rftheory.symbolic.algebra.symbols import at_layer, df_of_kappa, kappa, of_members, t_of_kappa
from rftheory.symbolic.printing.display import Step, as_line, equation
from rftheory.symbolic.quantities import links
from rftheory.symbolic.quantities.chain_root import ChainRoot
from rftheory.symbolic.quantities.named import AtOwnRoot, Named, Scope
from rftheory.symbolic.quantities.quantities import attach
from rftheory.symbolic.quantities.roots import GaussianRoot, OwnRoot, Point, summands
from rftheory.symbolic.theory import chain, general, isotropic, layers, pair
from rftheory.symbolic.theory.designs import formula

Table = dict[sp.Symbol, sp.Expr]
TESTED = (pair.G, pair.h_ab, pair.B)
"""The sums that shifted test inputs need anew."""


class OneLayer(NamedTuple):
    """How a member of one layer depends on its root, in its plain names."""

    root: sp.Symbol
    in_root: Table
    df: sp.Expr
    x: sp.Expr
    rates: Table
    """The slope of each name in log x."""

    def of_member(self, subscript: str) -> "OneLayer":
        own = {name: of_members(name, subscript) for name in (self.root, *self.rates)}

        def renamed(table: Table) -> Table:
            return {own[name]: value.xreplace(own) for name, value in table.items()}

        df, x = self.df.xreplace(own), self.x.xreplace(own)
        return OneLayer(own[self.root], renamed(self.in_root), df, x, renamed(self.rates))

    def fixed_point(self, point: sp.Tuple, df: sp.Expr | None = None) -> sp.Eq:
        """Unlike the product of the gaps, it also holds at an infinite width or number of rows."""
        (width, rows, ridge), df = point, self.df if df is None else df
        return equation((1 - df / width) * (1 - df / rows), ridge * self.x)


class SpectrumForm(ABC):
    sizes: ClassVar[Mapping[sp.Symbol, sp.Expr]] = {}
    """P, N and D in the parameters that its expressions take, if those are others."""
    keywords: ClassVar[tuple[str, ...]]
    has_ratios: ClassVar[bool] = False
    """Whether P, N and D are infinite, so that it takes their ratios."""
    noise_std: ClassVar[float] = 1
    """Its default."""
    is_shifted: ClassVar[bool] = False
    is_sampled: ClassVar[bool] = False
    has_mean: ClassVar[bool] = False
    """Whether the last of several layers has its activation's mean as a mode."""
    may_be_void: ClassVar[bool] = False
    """Whether some values of its symbols can make it that of no spectrum."""

    @property
    @abstractmethod
    def root_step(self) -> Step:
        """How a member's root follows from its p, N and λ."""

    @property
    def one_layer(self) -> OneLayer | None:
        return None

    def named(self, symbol: sp.Symbol, meaning: sp.Expr, scope: Scope) -> sp.Expr:
        return Named.of(symbol, meaning, scope)

    @abstractmethod
    def root_at(self, point: sp.Tuple) -> Point:
        """The fixed point of a member with these widths, rows and ridge."""

    @abstractmethod
    def names(self, point: sp.Tuple, scope: Scope, subscript: str) -> Table:
        """By their plain symbols, the quantities of a member with these widths, rows and ridge."""

    @abstractmethod
    def sums(self, first: str, second: str, is_one_root: bool) -> Table:
        """`pair.SUMS` and any `TESTED`, in the plain symbols of the members so named."""


@dataclass(frozen=True)
class GaussianForm(SpectrumForm):
    moments: tuple[sp.Expr, sp.Expr] = field(default=(sym.mu1, sym.mu_star), kw_only=True)
    """What stands for μ₁ and μ★."""

    has_ratios = True
    sizes: ClassVar = {
        sym.width: sym.p_over_n * sym.n_over_d,
        sym.samples: sym.n_over_d,
        sym.input_dim: sp.S.One,
    }
    keywords = (
        "p_over_n",
        "p_over_d",
        "n_over_d",
        "ridge",
        "signal",
        "noise_std",
        "nonlinear",
        "activation",
    )

    @property
    def at_moments(self) -> Table:
        head, tail = self.moments
        return {sym.mu1: head, sym.mu_star: tail} | ({sym.zeta: tail} if tail == 0 else {})

    @property
    def one_layer(self) -> OneLayer | None:
        s, c, z, x = sym.s, sym.c, sym.z, sym.x
        in_root = {name: isotropic.in_g()[name].xreplace(self.at_moments) for name in (s, c, z, x)}
        rates = {n: isotropic.name_products(x * isotropic.IN_X[n].diff(x)) for n in in_root}
        return OneLayer(sym.g, in_root, isotropic.spectrum_sums()[sym.df], x, rates)

    @property
    def root_step(self) -> Step:
        in_g, effective = isotropic.in_g(), isotropic.spectrum_sums()[sym.df]
        return Step(
            "Sizes are in units of D. Each member has its own g = μ₁²/(Dκ), the smallest positive "
            "root of the last equation at its own p, N and λ, where ζ = μ★²/μ₁².",
            (
                *(equation(name, in_g[name]) for name in (sym.s, sym.c, sym.z)),
                equation(sym.a, sym.p - effective),
                equation(sym.b, sym.N - effective),
                equation(sym.a * sym.b, general.load() * sym.g / sym.mu1**2),
            ),
        )

    def root_at(self, point: sp.Tuple) -> Point:
        width, rows, ridge = point
        ratio = width if width == sp.oo else sp.factor(width / rows)
        return Point(GaussianRoot(), (ratio, rows, ridge, sp.S.One, *self.moments))

    def names(self, point: sp.Tuple, scope: Scope, subscript: str) -> Table:
        root, every = self.root_at(point).arguments, (*isotropic.STATE, *isotropic.composites())
        return {name: Named.of(name, attach(name, root), scope, subscript) for name in every}

    def sums(self, first: str, second: str, is_one_root: bool) -> Table:
        names = {
            of_members(name, side): of_members(name, subscript)
            for name in (sym.s, sym.c, sym.z)
            for side, subscript in (("a", first), ("b", second))
        }
        return {name: value.xreplace(names) for name, value in isotropic.pair_sums().items()}


@dataclass(frozen=True)
class ChainForm(GaussianForm):
    """Gaussian inputs under several layers. `sums` are those of the first."""

    depth: int
    one_layer = None

    def named(self, symbol: sp.Symbol, meaning: sp.Expr, scope: Scope) -> sp.Expr:
        return links.Link.of(symbol, meaning, scope)

    @property
    def root_step(self) -> Step:
        named = {layers.m: chain.GAIN} | chain.definitions(depth := self.depth)
        return Step(
            "Sizes are in units of D, and a number in square brackets names a layer. Each member "
            "has its own root, the one with no negative gap a or b. These equations give it for a "
            f"member of {depth} layers:",
            (*(equation(*item) for item in named.items()), *chain.relations(depth)),
        )

    def root_at(self, point: sp.Tuple) -> Point:
        *lower, last, rows, ridge = point
        return Point(ChainRoot(len(lower) + 1), (last, rows, ridge, *self.moments, *lower))

    def names(self, point: sp.Tuple, scope: Scope, subscript: str) -> Table:
        root, arguments = self.root_at(point)
        assert isinstance(root, ChainRoot)
        widths = {at_layer(sym.p, n): width for n, width in enumerate(point[:-2], 1)}
        names = links.names_of(links.Chain(root, sp.Tuple(*arguments), scope, subscript))
        state = {kappa: 1 / names[at_layer(sym.x, 1)], sym.df: names[at_layer(sym.d, len(widths))]}
        return (
            widths
            | names
            | {name: links.Link.of(name, value, scope, subscript) for name, value in state.items()}
        )

    def sums(self, first: str, second: str, is_one_root: bool) -> Table:
        tails = {of_members(sym.z, n): of_members(at_layer(sym.z, 1), n) for n in (first, second)}
        return {n: v.xreplace(tails) for n, v in super().sums(first, second, is_one_root).items()}


def own_names(point: Point, scope: Scope, subscript: str) -> Table:
    """Of a member of one layer, on any spectrum but the paper's."""
    assert isinstance(point.root, OwnRoot)
    state = AtOwnRoot.state(point.root, point.arguments)
    names = {name: Named.of(name, value, scope, subscript) for name, value in state.items()}
    return names | {sym.df: Named.of(sym.df, point.root.df.xreplace(names), scope, subscript)}


def between(sums: Table, first: str, second: str) -> Table:
    """Sums in κ, or in two κ, as those of the members with these subscripts."""
    roots = {kappa: first, pair.kappa_a: first, pair.kappa_b: second}
    names = {root: of_members(kappa, subscript) for root, subscript in roots.items()}
    return {name: value.xreplace(names) for name, value in sums.items()}


def _sums_of(df: sp.Expr, t: sp.Expr, is_one_root: bool) -> Table:
    zero = sp.S.Zero
    cases = [(part, zero) for part in summands(df)] + [(zero, part) for part in summands(t)]
    # Factored one summand at a time, the differences between the two members cancel exactly.
    parts = [
        {name: sp.factor(value) for name, value in pair.sums(*case, is_one_root).items()}
        for case in cases
    ]
    below = (sp.denom(value) for part in parts for value in part.values())
    if any(value.subs(pair.kappa_b, pair.kappa_a) == 0 for value in below):
        raise ValueError(
            "members of different sizes or ridges need df and t that are ratios of polynomials "
            "in κ. For any other spectrum, list its modes in a Spectrum and pass that"
        )
    return {name: sp.Add(*(part[name] for part in parts)) for name in pair.SUMS}


def _checked(prefix: str, *given: Any) -> tuple[sp.Expr, sp.Expr]:
    names = f"{prefix}df", f"{prefix}t"
    if any(value is None for value in given):
        raise ValueError(
            f"a spectrum needs both {' and '.join(names)}, as expressions in derive().symbols.kappa"
        )
    df, t = (formula(name, value, [kappa]) for name, value in zip(names, given, strict=True))
    if not df.has(kappa):
        raise ValueError(
            f"{names[0]} must depend on κ, which is derive().symbols.kappa; got {as_line(df)}"
        )
    for symbol in (df + t).free_symbols & {sym.width, sym.samples, sym.ridge, sym.k}:
        raise ValueError(f"a spectrum cannot depend on {symbol}; use a symbol of your own")
    for name, value in _sums_of(df, t, is_one_root=True).items():
        if value.is_negative:
            of_target = name in (sym.B, sym.u)
            raise ValueError(
                f"no spectrum has {names[of_target]} = {as_line(t if of_target else df)}. It must "
                f"be a sum or integral of {'w²κ' if of_target else 'η'}/(η + κ) over the modes"
            )
    return df, t


@dataclass(frozen=True)
class OwnForm(SpectrumForm):
    df: sp.Expr
    t: sp.Expr
    on_test: tuple[sp.Expr, ...] = ()
    """Both for shifted test inputs, if there are any."""
    may_be_void = True

    @classmethod
    def checked(cls, df: Any, t: Any, test_df: Any, test_t: Any) -> "OwnForm":
        is_shifted = test_df is not None or test_t is not None
        return cls(*_checked("", df, t), _checked("test_", test_df, test_t) if is_shifted else ())

    @property
    def is_shifted(self) -> bool:  # type: ignore[override]
        return bool(self.on_test)

    @cached_property
    def root(self) -> OwnRoot:
        return OwnRoot(self.df)

    @property
    def keywords(self) -> tuple[str, ...]:  # type: ignore[override]
        own = sym.symbols_in(self.df, self.t, *self.on_test) - {kappa}
        return "width", "samples", "input_dim", "ridge", "noise_std", *sorted(map(str, own))

    @property
    def rank(self) -> sp.Expr:
        return sp.limit(self.df, kappa, 0)

    @property
    def one_layer(self) -> OneLayer | None:
        return OneLayer(kappa, {}, self.df, 1 / (sym.input_dim * kappa), {kappa: -kappa})

    @property
    def root_step(self) -> Step:
        return Step(
            "Each member has its own κ, the root with df < min(N, p) at its own p, N and λ.",
            (
                equation(df_of_kappa, self.df),
                equation(t_of_kappa, self.t),
                *(equation(name, general.DEFINITIONS[name]) for name in (sym.a, sym.b)),
                general.FIXED_POINT,
            ),
        )

    def root_at(self, point: sp.Tuple) -> Point:
        return Point(self.root, (*point[:2], point[2] / sym.input_dim, *self.root.parameters[3:]))

    def names(self, point: sp.Tuple, scope: Scope, subscript: str) -> Table:
        return own_names(self.root_at(point), scope, subscript)

    def sums(self, first: str, second: str, is_one_root: bool) -> Table:
        sums = _sums_of(self.df, self.t, is_one_root)
        if self.on_test:
            shifted = _sums_of(self.on_test[0], self.on_test[1], is_one_root)
            sums |= {sym.tested(name): shifted[name] for name in TESTED}
        return between(sums, first, second)
