"""`Member` and `Ensemble`: a design, written in the budget P, the samples N and the ridge λ."""

import itertools
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import sympy as sp

from rftheory.core import checks
from rftheory.core.layouts import Layout
from rftheory.core.parameters import MOST_LAYERS
from rftheory.models import combinations
from rftheory.symbolic.algebra import conditions
from rftheory.symbolic.algebra import symbols as sym
from rftheory.symbolic.algebra.conditions import Condition
from rftheory.symbolic.algebra.distinct import Distinct
from rftheory.symbolic.algebra.symbols import input_dim, k, samples, width
from rftheory.symbolic.printing.display import as_line
from rftheory.symbolic.theory import layers, overlaps

MOST_KINDS = 6
"""Each further kind of member adds a root, and a product with every other kind."""
_RATIOS = {
    sym.p_over_n: width / samples,
    sym.p_over_d: width / input_dim,
    sym.n_over_d: samples / input_dim,
}
_OURS = {name: symbol for name, symbol in sym.BY_NAME.items() if symbol != sym.split}


def as_variable(expr: sp.Expr) -> sp.Expr:
    """Setting a moment in a user's df(κ) has moved κ too, as if it were the paper's root."""
    nodes = (node for node in expr.atoms(sp.Function) if getattr(node, "symbol", 0) == sym.kappa)
    return expr.xreplace({n: sym.kappa for n in nodes if n.args[:4] == n.parameters[:4]})


def formula(name: str, value: Any, also: Sequence[sp.Symbol] = ()) -> sp.Expr:
    """A user's formula in the parameters and in symbols of their own, with decimals made exact."""
    if isinstance(value, bool) or not isinstance(value, sp.Expr | numbers.Real):
        raise ValueError(f"{name} must be a number or a SymPy expression; got {value!r:.80}")
    expr = as_variable(sp.sympify(value, strict=True))
    known = _OURS | {symbol.name: symbol for symbol in also}
    expr = expr.xreplace({s: known[s.name] for s in sym.symbols_in(expr) if s.name in known})
    derived = [
        node
        for node in expr.atoms(sp.Function, sym.Notated)
        if (node not in known.values() if node.is_Symbol else hasattr(node, "symbol"))
    ]
    if derived or expr.has(sp.nan, sp.I):
        raise ValueError(
            f"{name} must be real, and built from the parameters and your own symbols; got "
            f"{as_line(expr)}. The sizes are `width`, `samples` and `input_dim` in derive().symbols"
        )
    return expr.xreplace(_RATIOS | {n: sp.Rational(str(n)) for n in expr.atoms(sp.Float)})


@dataclass(frozen=True, init=False)
class Member:
    """One kind of member. Each argument is a number, or an expression in `derive().symbols`.

    Args:
        width: Its number of features, such as `S.width / S.k`. `S.width` is the whole budget P.
            A list gives it several random layers, from the first to the one that is read out.
        rows: How many of the N training rows it sees; all of them, `S.samples`, by default.
        ridge: Its λ; `S.ridge` by default. Its loss is averaged over its own rows.
        count: How many such members there are. It may be the symbol `S.k`.
        weight: The weight of each of them. By default all members weigh the same.
        bootstrap: Whether it draws its `rows` with replacement, as scikit-learn's bagging does.
    """

    width: sp.Expr
    rows: sp.Expr
    ridge: sp.Expr
    count: sp.Expr
    weight: sp.Expr | None
    widths: tuple[sp.Expr, ...]
    """Of every layer. `width` is the last of them."""
    bootstrap: bool
    distinct: sp.Expr
    """How many different rows it sees."""

    def __init__(
        self, width: Any, rows: Any = samples, ridge: Any = sym.ridge, count: Any = 1,
        weight: Any = None, *, bootstrap: bool = False,
    ) -> None:  # fmt: skip
        listed = width if isinstance(width, list | tuple) else [width]
        checks.whole_number("the number of widths", len(listed), MOST_LAYERS)
        vars(self)["widths"] = tuple(formula("width", each) for each in listed)
        given = {
            "width": listed[-1],
            "rows": rows,
            "ridge": ridge,
            "count": count,
            "weight": weight,
        }
        for name, value in given.items():
            vars(self)[name] = None if name == "weight" and value is None else formula(name, value)
        vars(self)["bootstrap"] = checks.flag("bootstrap", bootstrap)
        vars(self)["distinct"] = samples * Distinct(self.rows / samples) if bootstrap else self.rows
        if self.count.is_number and not (self.count.is_Integer and self.count > 0):
            raise ValueError(f"count must be a whole number, at least 1, or a symbol; got {count}")


class Pair(NamedTuple):
    """All the products between two kinds of member, or of one kind's members with themselves."""

    first: int
    second: int
    is_own: bool
    weight: sp.Expr
    rows: sp.Expr
    features: sp.Expr
    layers: int
    contrast: sp.Expr
    """Its weight in the disagreement, which is a mean over all pairs of different members."""


@dataclass(frozen=True, init=False, repr=False)
class Ensemble:
    """A weighted average of random-feature ridge models, for `derive` and `simulate_ridge`.

    Args:
        members: A `Member`, or a list of up to six kinds of them. The weights must sum to one.
        shared_rows: How many training rows any two members have in common. By default each member
            draws its rows at random, and that draw counts towards ξ_Init.
        shared_features: How many features any two members have in common; none by default.
        shared_layers: How many layers they have in common, counted from the first; none by
            default. Those layers must be equally wide, and each member needs one of its own.

    Each overlap may be a symmetric table with a row for each kind of member. Its diagonal is
    then the overlap between two members of one kind.
    """

    members: tuple[Member, ...]
    weights: tuple[sp.Expr, ...]
    shared_rows: sp.ImmutableMatrix
    shared_features: sp.ImmutableMatrix
    shared_layers: sp.ImmutableMatrix

    def __init__(
        self, members: Member | Sequence[Member], shared_rows: Any = None, shared_features: Any = 0,
        shared_layers: Any = 0,
    ) -> None:  # fmt: skip
        kinds = tuple(members) if isinstance(members, Sequence) else (members,)
        if not 0 < len(kinds) <= MOST_KINDS or not all(isinstance(m, Member) for m in kinds):
            raise ValueError(
                f"members must be a rftheory.Member, or a list of 1 to {MOST_KINDS} of them. Give "
                "equal members as one with a count, and use rftheory.mixture for many unequal ones"
            )
        vars(self).update(members=kinds, weights=_weights(kinds))
        rows = self._by_chance() if shared_rows is None else shared_rows
        vars(self).update(
            shared_rows=_table("shared_rows", rows, len(kinds)),
            shared_features=_table("shared_features", shared_features, len(kinds)),
            shared_layers=_table("shared_layers", shared_layers, len(kinds)),
        )
        self._check_layers()
        names = [symbol.name for symbol in self.symbols]
        for name in (name for name in names if names.count(name) > 1):
            raise ValueError(f"two different symbols are named {name!r}; use one, or rename one")
        if not self.draws_rows and any(member.bootstrap for member in kinds):
            raise ValueError(
                "a member with bootstrap=True draws its rows at random, so their overlaps cannot "
                "be chosen; leave shared_rows out"
            )
        _ = self.conditions

    @classmethod
    def equal(
        cls, subsample: Any = 1, split_data: bool = False, shared_features: Any = 0, *,
        depth: int = 1, shared_layers: int = 0, bootstrap: bool = False,
    ) -> Self:  # fmt: skip
        """The built-in designs, with the keywords of `rftheory.risk`. The shares may be symbols."""
        share, common = formula("subsample", subsample), formula("shared_features", shared_features)
        if checks.flag("split_data", split_data) and share != 1:
            raise ValueError(checks.SPLIT_AND_SUBSAMPLE)
        if split_data and checks.flag("bootstrap", bootstrap):
            combinations.check(["split_data", "bootstrap"])
        each = width / (common + k * (1 - common))
        depth = checks.whole_number("depth", depth, MOST_LAYERS)
        shared = _shared_layers(shared_layers, depth)
        if depth > 1:
            each = layers.equal_width(width, depth, shared, input_dim)
        rows = samples / k if split_data else share * samples
        member = Member([each] * depth, rows, count=k, bootstrap=bootstrap)
        return cls(member, 0 if split_data else None, common * each, shared)

    @property
    def depth(self) -> int:
        """The number of layers of its deepest member."""
        return max(len(member.widths) for member in self.members)

    def _check_layers(self) -> None:
        if self.depth > 1 and not self.shared_features.is_zero_matrix:
            raise ValueError(
                "shared_features is for members of one layer. At depth, members have whole layers "
                "in common; use shared_layers"
            )
        # Two members of a kind are enough to show any overlaps that contradict each other.
        kinds = [i for i, m in enumerate(self.members) for _ in range(1 if m.count == 1 else 2)]
        for i, j in itertools.combinations(kinds, 2):
            first, second = self.members[i].widths, self.members[j].widths
            common = _shared_layers(self.shared_layers[i, j], min(len(first), len(second)))
            if any(sp.cancel(first[n] - second[n]) != 0 for n in range(common * (i != j))):
                raise ValueError(
                    f"members {i + 1} and {j + 1} cannot share layers of different widths. Change "
                    "their widths, or shared_layers"
                )
        for trio in itertools.combinations(kinds, 3):
            least, middle, _ = sorted(
                self.shared_layers[p] for p in itertools.combinations(trio, 2)
            )
            if least != middle:
                raise ValueError(
                    "no arrangement of the layers gives all these overlaps at once: two members "
                    "that share a layer with a third share it too. Change shared_layers"
                )

    def __repr__(self) -> str:
        lines = [
            f"{as_line(m.count)} × Member(width={_shown(m.widths)}, rows={as_line(m.rows)}, "
            f"ridge={as_line(m.ridge)}, weight={as_line(weight)}"
            f"{', bootstrap=True' * m.bootstrap})"
            for m, weight in zip(self.members, self.weights, strict=True)
        ]
        lines += [
            f"kinds {pair.first + 1} and {pair.second + 1} share {as_line(pair.rows)} rows and "
            + (f"{pair.layers} layers" if self.depth > 1 else f"{as_line(pair.features)} features")
            for pair in self.pairs
            if not pair.is_own
        ]
        return "Ensemble of\n" + "\n".join(f"    {line}" for line in lines)

    @cached_property
    def symbols(self) -> tuple[sp.Symbol, ...]:
        sizes = [(*m.widths, m.rows, m.ridge, m.count) for m in self.members]
        return tuple(
            sorted(sym.symbols_in(sp.Tuple(*sizes, *(p[3:] for p in self.pairs))), key=str)
        )

    @cached_property
    def pairs(self) -> tuple[Pair, ...]:
        """Each kind of pair of members, with weights that sum to one."""
        found, every = [], sp.Add(*(member.count for member in self.members))
        for i, j in itertools.combinations_with_replacement(range(len(self.members)), 2):
            first, second = self.members[i], self.members[j]
            both = first.count * self.weights[i] * self.weights[j]
            if i == j:
                own = (first.distinct, first.width, len(first.widths), 2 * first.count / every)
                found.append(Pair(i, j, True, sp.factor(both), *own))
            if others := first.count - 1 if i == j else 2 * second.count:
                share = first.count * others / (every * (every - 1))
                found.append(self._two(i, j, sp.factor(both * others), sp.factor(-2 * share)))
        return tuple(found)

    @property
    def twins(self) -> tuple[Pair, ...]:
        """A lone member disagrees with a second one that is drawn as the design would draw it."""
        return (self._two(0, 0, sp.S.Zero, sp.Integer(-2)),) if len(self.pairs) == 1 else ()

    def _two(self, i: int, j: int, weight: sp.Expr, contrast: sp.Expr) -> Pair:
        common = (self.shared_rows[i, j], self.shared_features[i, j], int(self.shared_layers[i, j]))
        return Pair(i, j, False, weight, *common, contrast)

    @cached_property
    def draws_rows(self) -> bool:
        """Whether the rows overlap as independent random draws do."""
        chance = self._by_chance()
        return all(
            pair.is_own or sp.cancel(pair.rows - chance[pair.first][pair.second]) == 0
            for pair in self.pairs
        )

    def _by_chance(self) -> list[list[sp.Expr]]:
        rows = [member.distinct for member in self.members]
        return [[one * other / samples for other in rows] for one in rows]

    @cached_property
    def conditions(self) -> tuple[Condition, ...]:
        """What must hold for the members to exist. For up to three members it is also enough."""
        found = [*overlaps.of_members(self.members), *overlaps.of_overlaps(self, "features")]
        found += () if self.draws_rows else overlaps.of_overlaps(self, "rows")
        return tuple(replace(c, rank=rank) for rank, c in enumerate(found) if c.is_undecided())

    def layout(self, values: Mapping[str, float], most: int) -> Layout:
        """The members one by one, at these values of the symbols. More than `most` are refused."""
        if self.depth > 1:
            raise ValueError(
                "the simulator takes designs of one layer. Give it depth and shared_layers in "
                "place of a design with lists of widths"
            )
        if missing := [symbol.name for symbol in self.symbols if symbol.name not in values]:
            raise ValueError(
                f"the design depends on {', '.join(missing)}; give a value for each in parameters"
            )
        conditions.check(self.conditions, values)
        at = {symbol: sp.Rational(str(values[symbol.name])) for symbol in self.symbols}

        def numbers_of(exprs: Any) -> np.ndarray:
            return np.array(sp.ImmutableMatrix(exprs).xreplace(at), np.float64)

        *sizes, counts = numbers_of([(m.width, m.rows, m.ridge, m.count) for m in self.members]).T
        checks.whole_number("the design's number of members", counts.sum(), most)
        kind = np.repeat(range(len(counts)), [checks.whole_number("count", n) for n in counts])
        widths, rows, ridges = (size[kind] for size in sizes)
        replaces = np.array([member.bootstrap for member in self.members])[kind]

        def between(table: sp.ImmutableMatrix, own: np.ndarray) -> np.ndarray:
            return np.where(np.eye(len(kind)), own, numbers_of(table)[np.ix_(kind, kind)])

        return Layout(
            widths, rows, ridges, numbers_of(self.weights)[kind, 0],
            between(self.shared_features, widths),
            None if self.draws_rows else between(self.shared_rows, rows),
            replaces if replaces.any() else None,
        )  # fmt: skip


def _shared_layers(value: Any, depth: int) -> int:
    shared = checks.whole_number("shared_layers", value, MOST_LAYERS, least=0)
    if shared >= depth:
        raise ValueError(
            "shared_layers must be below depth, so that each member has a layer of its own; got "
            f"{shared} and {depth}"
        )
    return shared


def _shown(widths: Sequence[sp.Expr]) -> str:
    if len(set(widths)) > 1:
        return f"[{', '.join(map(as_line, widths))}]"
    return as_line(widths[0]) if len(widths) == 1 else f"{len(widths)} × [{as_line(widths[0])}]"


def _weights(members: Sequence[Member]) -> tuple[sp.Expr, ...]:
    given = [member.weight for member in members if member.weight is not None]
    if not given:
        return (1 / sp.Add(*(member.count for member in members)),) * len(members)
    if len(given) < len(members):
        raise ValueError("give a weight for every member, or for none")
    total = sp.simplify(sum(m.count * weight for m, weight in zip(members, given, strict=True)))
    if total != 1:
        raise ValueError(
            f"the weights sum to {as_line(total)} over all members, and must sum to 1. Write a "
            "fraction as sympy.Rational(1, 3). To shrink the average, add a member with ridge=inf"
        )
    return tuple(given)


def _table(name: str, value: Any, size: int) -> sp.ImmutableMatrix:
    rows = np.array(value.tolist() if isinstance(value, sp.MatrixBase) else value, dtype=object)
    if rows.shape not in ((), (size, size)):
        raise ValueError(
            f"{name} must be one expression, or a {size} × {size} table with a row for each kind "
            f"of member; got shape {rows.shape}"
        )
    entries = [formula(name, entry) for entry in np.broadcast_to(rows, (size, size)).flat]
    table = sp.ImmutableMatrix(size, size, entries)
    if not table.is_symmetric():
        raise ValueError(f"{name} must be a symmetric table: a shares with b what b shares with a")
    return table
