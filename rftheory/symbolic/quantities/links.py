"""Names that are built on one another in a long row, as those of a member's layers are.

Written out, such a row doubles with every layer. So each name is computed once, and so is each of
its derivatives, which gets a name of its own.
"""

from functools import cache
from typing import ClassVar, NamedTuple

import sympy as sp

from rftheory.symbolic.algebra import symbols as sym
from rftheory.symbolic.algebra.symbols import a, at_layer, b, c, d, h, mu1, mu_star, s, x, z
from rftheory.symbolic.quantities.chain_root import ChainRoot
from rftheory.symbolic.quantities.listed import Listed
from rftheory.symbolic.quantities.named import Named, Scope
from rftheory.symbolic.quantities.quantities import AtRoot, MemberWidth
from rftheory.symbolic.quantities.roots import Arguments
from rftheory.symbolic.theory import chain, general, isotropic, layers, pair, response

Table = dict[sp.Symbol, sp.Expr]
(_LOG_X,) = sym.positive("log_x")


class Link(Named):
    is_kept = True

    @staticmethod
    def of(symbol: sp.Symbol, meaning: sp.Expr, scope: Scope, subscript: str = "") -> sp.Expr:
        kind = Link if symbol.is_positive else Signed
        return _linked(kind, sym.of_members(symbol, subscript), meaning, scope)

    def _eval_subs(self, old: sp.Expr, new: sp.Expr) -> sp.Expr | None:
        if isinstance(old, MemberWidth):
            raise ValueError("a design sets its members' widths; substitute p_over_n instead")
        return super()._eval_subs(old, new)

    def in_g(self) -> sp.Expr:
        return self

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        by, itself = self.parameters[argindex - 1], self.func(*self.parameters)
        name = sym.slope_of(self.symbol, by)
        return self._here(Slope.made(name, sp.Tuple(itself, by), self.scope, "", self.parameters))

    def rate(self, by: sp.Symbol) -> sp.Expr:
        """Its derivative at its own parameters, in the names before it and in their slopes."""
        return self.meaning.diff(by)


class Signed(Link):
    is_nonnegative = None


class Slope(Signed):
    """Its `meaning` is a name and a parameter. The formula is found only when it is needed."""

    def definition(self) -> sp.Expr:
        return self._here(_rate(*self.meaning))

    def rate(self, by: sp.Symbol) -> sp.Expr:
        return _rate(*self.meaning).diff(by)


@cache
def _rate(name: Link, by: sp.Symbol) -> sp.Expr:
    return name.rate(by)


def _linked(kind: type[Link], symbol: sp.Symbol, meaning: sp.Expr, scope: Scope) -> sp.Expr:
    if meaning.is_Atom:
        return meaning
    return kind.made(symbol, meaning, scope, "", tuple(sorted(sym.symbols_in(meaning), key=str)))


def signed(symbol: sp.Symbol, meaning: sp.Expr, scope: Scope) -> sp.Expr:
    """A name for something that may be negative."""
    return _linked(Signed, symbol, meaning, scope)


def steady_share(share: sp.Expr) -> sp.Expr:
    """s as 1 − c where it is nearly 1, since the slope of its own quotient cancels there."""
    return sp.Piecewise((1 - c, c < sp.S.Half), (share, True))


class AtChain(Link, AtRoot):
    """A part of a chain's root. Its `meaning` is the plain symbol, and the root's arguments."""

    root: ClassVar[ChainRoot]

    def definition(self) -> sp.Expr:
        return self

    def root_arguments(self) -> Arguments:
        return _at(self.meaning[1], self.parameters, self.args)

    def in_state(self) -> sp.Expr:
        return self.meaning[0]

    def rate(self, by: sp.Symbol) -> sp.Expr:
        member = Chain(self.root, self.meaning[1], self.scope, self.subscript)
        return _rates(member, by)[self.meaning[0]]


@cache
def _at(point: sp.Tuple, parameters: Arguments, values: Arguments) -> Arguments:
    return point.xreplace(dict(zip(parameters, values, strict=True))).args


class Chain(NamedTuple):
    """One kind of member. `point` has the arguments of its root."""

    root: ChainRoot
    point: sp.Tuple
    scope: Scope
    subscript: str


def definitions(depth: int, modes: Listed | None) -> Table:
    """`chain.definitions`, or the like where s sums over these modes of the first layer."""
    names = chain.definitions(depth)
    if modes is None:
        return names
    first, last = at_layer(x, 1), at_layer(x, depth)
    del names[c]
    names |= {s: modes.learned().func(1 / first), at_layer(z, 1): modes.tail * first}
    if not modes.mean:
        return names
    names[at_layer(z, depth)] += layers.s_mean
    return {layers.s_mean: modes.mean * last / (1 + modes.mean * last)} | names


@cache
def names_of(member: Chain) -> Table:
    """By their plain symbols."""
    root, point, scope, subscript = member
    shared = (scope, subscript, tuple(sorted(sym.symbols_in(point), key=str)))
    names = {
        name: AtChain.made(
            sym.of_members(name, subscript), sp.Tuple(name, point), *shared, root=root
        )
        for name in root.state
    }
    for name, value in definitions(root.depth, root.modes).items():
        value = steady_share(value) if name == s and root.modes is None else value
        value = value.xreplace({mu_star: point[4]}).xreplace(names)
        names[name] = Link.of(name, value, scope, subscript)
    return names


@cache
def _rates(member: Chain, by: sp.Symbol) -> Table:
    """Of the root, by the implicit function theorem.

    To each layer the ones below are a spectrum. Its d moves as h times log x, and by a further
    `direct` amount. Those two are found going up, and then each layer's rates going down.
    """
    (root, point, scope, subscript), names = member, names_of(member)
    last, rows, ridge, _, _, *lower = point
    sums = isotropic.composites()

    def slope_named(symbol: sp.Symbol, layer: int, value: sp.Expr) -> sp.Expr:
        name = sym.of_members(at_layer(symbol, layer), subscript)
        return signed(sym.slope_of(name, by), value, scope)

    if root.modes is None:
        first = {s: names[s], c: names[c], x: names[at_layer(x, 1)], z: 0}
        slope, direct = (v.xreplace(first) for v in (sums[h], c**2 * x * (mu1**2).diff(by)))
    else:
        slope = root.modes.sums(is_one_root=True)[pair.h_ab].func(1 / names[at_layer(x, 1)])
        direct = sp.S.Zero
    rates, known = chain.layer_rates(), []
    left = layers.through_layer()[pair.h_ab].xreplace({pair.a_b: a, pair.h_ab: h, pair.h_ba: h})
    for layer, width in enumerate((*lower, last), 1):
        here = {name: names[at_layer(name, layer)] for name in (x, a, z, d)}
        slope -= names.get(layers.s_mean, 0) ** 2 if layer == root.depth else 0
        here |= {
            sym.p: width,
            h: Link.of(at_layer(h, layer), slope + here[z], scope, subscript),
            chain.of_d: slope_named(sym.df, layer, direct + here[x] * (mu_star**2).diff(by)),
            chain.of_width: width.diff(by),
            chain.of_gain: sp.factor(chain.GAIN.diff(by) / chain.GAIN),
        }
        known.append(here)
        slope = left.xreplace(here)
        direct = (chain.of_d + h * rates[x].subs(chain.of_next, 0)).xreplace(here)

    causes = {sym.p: last.diff(by), sym.N: rows.diff(by), sym.ridge: ridge.diff(by)}
    causes[response.direct] = here[chain.of_d]
    at_top = {sym.Delta: general.derive_general().determinant, sym.df: d, sym.df2: d - h}
    here |= {sym.N: rows, b: names[b]}
    top = {
        name: sp.Add(*(
            size * response.general_rates()[cause][name].xreplace(at_top).xreplace(here)
            for cause, size in causes.items()
        ))
        for name in (x, a, b)
    }  # fmt: skip
    table, moved = {b: top[b]}, top
    for layer in range(len(known), 0, -1):
        of_log = slope_named(_LOG_X, layer, moved[x])
        table |= {at_layer(x, layer): known[layer - 1][x] * of_log, at_layer(a, layer): moved[a]}
        moved = {
            n: v.xreplace(known[layer - 2] | {chain.of_next: of_log}) for n, v in rates.items()
        }
    return table
