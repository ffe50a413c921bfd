"""The terms of any design, for any spectrum: a weighted sum of the pair relation's parts."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import sympy as sp

from rftheory.symbolic.algebra import symbols as sym
from rftheory.symbolic.algebra.conditions import Condition
from rftheory.symbolic.algebra.exports import PAIR
from rftheory.symbolic.algebra.symbols import (
    B,
    Delta,
    a,
    at_layer,
    b,
    noise_std,
    of_members,
    samples,
    tested,
)
from rftheory.symbolic.theory import bootstrap, layers, pair, shift
from rftheory.symbolic.theory.designs import Ensemble, Member, Pair

PARTS = ("p", "px", "x_noise", "px_noise", "disagreement")
Table = dict[sp.Symbol, sp.Expr]
Delta_tilde, E_tilde, b_own = sym.positive("Delta_tilde E_tilde b_own")


@dataclass(frozen=True)
class DesignTerms:
    """In plain symbols. A tilde marks a pair of different members, and a subscript their kinds."""

    terms: dict[str, sp.Expr]
    """The four terms, `train`, the parts of `Anova`, and `disagreement`."""
    subscripts: tuple[str, ...]
    sums: dict[tuple[int, int], dict[sp.Symbol, sp.Symbol]]
    """For each two kinds of member, the names of `pair.SUMS`."""
    definitions: dict[sp.Symbol, sp.Expr]
    """Every other name but the gaps a and b, each in terms of earlier ones."""
    products: dict[Pair, sp.Symbol]
    """The name of each E."""


class Design(NamedTuple):
    """What the terms need to know of an `Ensemble`. In a limit, a size may be infinite."""

    members: tuple[Member, ...]
    pairs: tuple[Pair, ...]
    draws_rows: bool
    conditions: tuple[Condition, ...]
    samples: sp.Expr = samples
    is_shifted: bool = False
    has_mean: bool = False
    """These two are the spectrum's."""

    @classmethod
    def of(cls, ensemble: Ensemble) -> "Design":
        pairs = ensemble.pairs + ensemble.twins
        return cls(ensemble.members, pairs, ensemble.draws_rows, ensemble.conditions)

    @property
    def depth(self) -> int:
        return max(len(member.widths) for member in self.members)


def design_terms(design: Design, only_subscript: str = "") -> DesignTerms:
    """A design with one kind of member needs no subscripts, unless it is given one."""
    kinds = len(design.members)
    subscripts = tuple(map(str, range(1, kinds + 1))) if kinds > 1 else (only_subscript,)
    found = DesignTerms({}, subscripts, {}, {}, {})
    weights: dict[str, dict[sp.Expr, sp.Expr]] = defaultdict(lambda: defaultdict(int))
    for entry in design.pairs:
        for name, parts in _parts(design, entry, found).items():
            for part in parts:
                weights[name][part] += entry.contrast if name == "disagreement" else entry.weight
    for name, by_part in weights.items():
        found.terms[name] = sp.Add(*(sp.factor(weight) * part for part, weight in by_part.items()))
    return found


def _sum_names(first: str, second: str) -> dict[sp.Symbol, sp.Symbol]:
    if first == second:
        names = (pair.G if first else sym.df2, sym.h, sym.h, B, sym.u)
        return {old: of_members(new, first) for old, new in zip(pair.SUMS, names, strict=True)}
    directed = {pair.h_ab: (first, second), pair.h_ba: (second, first)}
    return {name: of_members(name, first + second) for name in pair.SUMS} | {
        name: of_members(sym.h, "".join(order)) for name, order in directed.items()
    }


def _in_layer(name: sp.Symbol, sums: dict[sp.Symbol, sp.Symbol], layer: int) -> sp.Symbol:
    """A pair's name for one of its sums, as that enters a layer."""
    letter, _, members = sums[name].name.partition("_")
    return of_members(at_layer(sp.Symbol(letter), layer), members)


@cache
def _deep_parts() -> dict[str, sp.Expr]:
    """Whatever the layers, the rise in G and the rest add up to h, which is df − G."""
    apart = pair.b_tilde + pair.rho * pair.h_ab
    same = {apart.subs(pair.h_ab, layers.rise_G + layers.rest).expand(): apart}
    return {name: part.xreplace(same) for name, part in layers.parts().items()}


def _through_layers(
    design: Design, entry: Pair, sums: dict[sp.Symbol, sp.Symbol], found: DesignTerms
) -> dict[sp.Symbol, sp.Expr]:
    """The rises that a pair's common layers cause, and the rest."""
    depth = len(design.members[entry.first].widths)
    one, other = found.subscripts[entry.first], found.subscripts[entry.second]
    carried, rises = (pair.h_ab, pair.h_ba, sym.u), (layers.rise_G, layers.rise_B)

    def tail(subscript: str, first: int, last: int) -> sp.Expr:
        added = sp.Add(*(of_members(at_layer(sym.z, n), subscript) for n in range(first, last + 1)))
        # What both learn of the mean belongs to G.
        both = of_members(layers.s_mean, one) * of_members(layers.s_mean, other)
        return added - both if design.has_mean and first <= depth <= last else added

    def named(symbol: sp.Symbol, layer: int, value: sp.Expr) -> sp.Symbol:
        name = of_members(at_layer(symbol, layer), one if one == other else one + other)
        found.definitions[name] = value
        return name

    found.definitions[sums[pair.h_ab]] = _in_layer(pair.h_ab, sums, 1) + tail(one, 2, depth)
    values = {name: value.xreplace(sums) for name, value in layers.NONE_COMMON.items()}
    on_test = dict.fromkeys(rises, sp.S.Zero)
    for layer in range(1, entry.layers + 1):
        gaps = {layers.a_a: one, pair.a_b: other}
        entering = {name: _in_layer(name, sums, layer) for name in carried}
        entering |= {gap: of_members(at_layer(a, layer), kind) for gap, kind in gaps.items()}
        left = {name: value.xreplace(entering) for name, value in layers.through_layer().items()}
        values |= {name: named(name, layer, values[name] + left[name]) for name in rises}
        if design.is_shifted:
            # The rises are linear in h_ab, and nothing else depends on it.
            shifted = entering | {pair.h_ab: tested(entering[pair.h_ab])}
            moved = {n: v.xreplace(shifted) for n, v in layers.through_layer().items()}
            on_test = {n: named(tested(n), layer, on_test[n] + moved[n]) for n in rises}
            following = moved[pair.h_ab] + tail(one, layer + 1, layer + 1)
            if layer < entry.layers:
                found.definitions[tested(_in_layer(pair.h_ab, sums, layer + 1))] = following
            ratios = (shift.ratio_G, shift.ratio_B)
            values |= {
                ratio: on_test[n] / values[n] for ratio, n in zip(ratios, rises, strict=True)
            }
        if layer == entry.layers:
            rest = left[pair.h_ab] + tail(one, layer + 1, depth)
            values[layers.rest] = named(layers.rest, layer, rest)
            break
        added = (tail(one, layer + 1, layer + 1), tail(other, layer + 1, layer + 1), 0)
        for name, more in zip(carried, added, strict=True):
            found.definitions[_in_layer(name, sums, layer + 1)] = left[name] + more
    return values


def _parts(design: Design, entry: Pair, found: DesignTerms) -> dict[str, list[sp.Expr]]:
    """What one pair adds to each term. The names that it needs are entered in `found`."""
    first, second = design.members[entry.first], design.members[entry.second]
    one, other = found.subscripts[entry.first], found.subscripts[entry.second]
    both = one if one == other else one + other
    sums, is_deep = _sum_names(one, other), design.depth > 1
    first_sums = {name: _in_layer(name, sums, 1) for name in (pair.h_ab, pair.h_ba, sym.u)}
    listed = sums | first_sums if is_deep else dict(sums)
    if design.is_shifted:
        listed |= {tested(name): tested(listed[name]) for name in (pair.G, pair.h_ab, B)}
    found.sums[entry.first, entry.second] = listed
    gaps = {
        pair.a_b: of_members(a, other),
        pair.b_a: of_members(b, one),
        pair.b_b: of_members(b, other),
    }
    # Only ρ/N_a and ω/p_b matter, and both are zero if either member's size is infinite.
    has_rows = sp.oo not in (first.distinct, second.distinct)
    rho = sp.factor(entry.rows / second.distinct) if has_rows else sp.S.Zero
    has_features = not is_deep and sp.oo not in (first.width, second.width)
    omega = sp.factor(entry.features / first.width) if has_features else sp.S.Zero
    known = sums | gaps | {pair.N_a: first.distinct if has_rows else 1}
    known |= {pair.p_b: second.width if omega != 0 else 1}
    if design.is_shifted:
        ratio = sp.S.One if is_deep else tested(sums[pair.h_ab]) / sums[pair.h_ab]
        known |= {shift.test_G: tested(sums[pair.G]), shift.ratio_B: ratio, shift.ratio_G: ratio}

    def named(symbol: sp.Symbol, value: sp.Expr) -> sp.Expr:
        if value.is_Symbol or not value.has(*sums.values(), *gaps.values()):
            return value
        found.definitions[of_members(symbol, both)] = value
        return of_members(symbol, both)

    def with_overlaps(rho: sp.Expr, omega: sp.Expr) -> Table:
        values = known | {pair.rho: rho, pair.omega: omega}
        return values | {gap: named(gap, size.xreplace(values)) for gap, size in pair.GAPS.items()}

    values, parts, gain = with_overlaps(rho, omega), pair.parts(), sp.S.Zero
    if entry.is_own and first.bootstrap:
        own = {bootstrap.covariance: of_members(bootstrap.covariance, one)}
        for symbol, (name, value) in zip(
            (pair.rho, b_own), bootstrap.own_overlap().items(), strict=True
        ):
            values[name] = named(symbol, value.xreplace(known | own))
        own |= dict.fromkeys(
            (bootstrap.residual_a, bootstrap.residual_b), gaps[pair.b_a] / first.distinct
        )
        gain = bootstrap.train_gain().xreplace(own | {bootstrap.distinct: first.distinct / samples})
    if is_deep:
        values |= _through_layers(design, entry, sums, found)
        parts = _deep_parts()
    elif omega != 0:
        determinant = sp.collect(pair.DETERMINANT.xreplace(values), sums[pair.h_ab])
        values[Delta] = named(Delta if entry.is_own else Delta_tilde, determinant)
    train = sp.S.Zero
    if entry.weight != 0:
        product = sums[B] + noise_std**2 + sp.Add(*[*parts.values()][:4]).xreplace(values)
        train = found.products[entry] = named(pair.E if entry.is_own else E_tilde, product)
    if design.samples != sp.oo:
        ratio = pair.train_ratio(first.distinct, second.distinct, entry.rows, samples)
        train *= ratio.xreplace(gaps) + gain

    on_test = shift.parts if design.is_shifted else dict
    bias = tested(sums[B]) if design.is_shifted else sums[B]
    samp, init, noise_shared, noise_own, by_features, by_both = (
        part.xreplace(values) for part in on_test(parts).values()
    )
    of_rows, drawn = [samp, noise_shared], sp.S.Zero
    if entry.is_own and design.draws_rows and has_rows and first.distinct != samples:
        # Two draws of this member's rows overlap as two members of its kind do.
        redrawn = with_overlaps(sp.factor(first.distinct / design.samples), sp.S.Zero)
        share = pair.drawn_share(pair.own_rho) if first.bootstrap else pair.drawn_share()
        drawn = share.xreplace(redrawn | {pair.own_rho: values[pair.rho]})
        of_rows = [on_test(pair.parts())[n].xreplace(redrawn) for n in ("samp", "noise_shared")]
    return {
        "bias": [bias],
        "samp": of_rows[:1],
        "init": [init, samp * drawn],
        "noise": [noise_shared, noise_own],
        "train": [train],
        "p": [by_features],
        "px": [by_both, samp * drawn],
        "x_noise": of_rows[1:],
        "px_noise": [noise_own, noise_shared * drawn],
        "disagreement": [bias, *of_rows, init, noise_own, (samp + noise_shared) * drawn],
    }


_RESIDUALS = sp.symbols("residual_a residual_b")


def _rows_of(design: Ensemble) -> dict[str, sp.Expr]:
    """What a built-in design's rows come to. A residual is b over a member's rows."""
    own, two = design.pairs
    gaps = {pair.b_a: _RESIDUALS[0] * own.rows, pair.b_b: _RESIDUALS[1] * own.rows}
    return {"rho": two.rows / own.rows} | {
        label: pair.train_ratio(own.rows, own.rows, rows, samples).xreplace(gaps)
        for label, rows in (("own_train_ratio", own.rows), ("train_ratio", two.rows))
    }


PAIR.add(
    "drawn_rows",
    (sym.subsample, *_RESIDUALS),
    lambda: _rows_of(Ensemble.equal(subsample=sym.subsample)),
    returns="Rows",
)
PAIR.add(
    "split_rows",
    (sym.k, *_RESIDUALS),
    lambda: _rows_of(Ensemble.equal(split_data=True)),
    returns="Rows",
)
PAIR.add(
    "member_width",
    (sym.width, sym.k, sym.shared_features),
    lambda: {"width": Ensemble.equal(shared_features=sym.shared_features).members[0].width},
    "Plain arithmetic, for any kind of number.",
    returns="Width",
    returns_arrays=False,
)
