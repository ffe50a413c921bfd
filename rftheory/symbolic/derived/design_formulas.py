"""A design's terms for one spectrum, as functions of the parameters, and the steps to them."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import sympy as sp

from rftheory.core.codegen import NaNIfNegative
from rftheory.symbolic.algebra import symbols as sym
from rftheory.symbolic.algebra.symbols import TERMS, at_layer, of_members
from rftheory.symbolic.derived.spectrum_forms import TESTED, SpectrumForm, Table
from rftheory.symbolic.printing.display import (
    Formulas,
    Step,
    Steps,
    as_line,
    equation,
    term_equations,
)
from rftheory.symbolic.quantities import row_scale
from rftheory.symbolic.quantities.named import Scope
from rftheory.symbolic.theory import chain, general, pair
from rftheory.symbolic.theory.design_terms import PARTS, Design, DesignTerms, design_terms
from rftheory.symbolic.theory.designs import Ensemble, Member

_TERMS = (*TERMS, "train")
_SINGLE = "0"


@dataclass(frozen=True, repr=False, eq=False)
class GeneralDesign(Formulas):
    """A design's terms for any spectrum, to be read. `fixed_point` determines each member's κ."""

    fixed_point: sp.Eq
    steps: Steps


@dataclass(frozen=True, repr=False, eq=False)
class DesignFormulas(Formulas):
    parts: dict[str, sp.Expr]
    """Those of `Anova`, and the disagreement."""
    steps: Steps
    names: dict[str, sp.Expr]
    general: GeneralDesign


class Origin(NamedTuple):
    """What a derivation was asked for."""

    design: Ensemble
    spectrum: SpectrumForm

    @property
    def single(self) -> "Origin":
        """The one model that χ compares with."""
        return self._replace(design=Ensemble(Member([sym.width] * self.design.depth)))


class Written(NamedTuple):
    """A design's terms in plain symbols, for one spectrum."""

    design: Design
    spectrum: SpectrumForm
    found: DesignTerms
    sizes: Table
    """P, N and D in the parameters that the formulas take."""

    @classmethod
    def of(cls, design: Design, spectrum: SpectrumForm, is_single: bool) -> "Written":
        if is_single:
            design = design._replace(pairs=design.pairs[:1])
        design = design._replace(is_shifted=spectrum.is_shifted, has_mean=spectrum.has_mean)
        sizes = dict(spectrum.sizes)
        if spectrum.has_ratios and design.samples == sp.oo:
            sizes[sym.width] = sym.p_over_d
        return cls(design, spectrum, design_terms(design, _SINGLE * is_single), sizes)

    @property
    def points(self) -> dict[str, sp.Tuple]:
        """By its subscript, each kind of member's widths, distinct rows and ridge."""
        return {
            subscript: _point(member, subscript).xreplace(self.sizes)
            for subscript, member in zip(self.found.subscripts, self.design.members, strict=True)
        }

    @property
    def sums(self) -> Table:
        """The sums over the spectrum, in each member's own names."""
        found, points = self.found, self.points
        definitions: Table = {}
        for (i, j), symbols in found.sums.items():
            one, other = found.subscripts[i], found.subscripts[j]
            sums = self.spectrum.sums(one, other, points[one] == points[other])
            definitions |= {symbols[name]: value for name, value in sums.items()}
        return definitions

    def scope(self, origin: Origin, is_single: bool) -> Scope:
        design, keywords = self.design, self.spectrum.keywords
        counts = sym.symbols_in(*(member.count.xreplace(self.sizes) for member in design.members))
        conditions = tuple(condition.where(self.sizes) for condition in design.conditions)
        # The single model stands beside any design, so it cannot tell which symbols are absent.
        optional = () if is_single else (sym.time, sym.subsample, sym.shared_features)
        absent = (s for s in optional if s not in origin.design.symbols and s.name not in keywords)
        own = (s.name for s in origin.design.symbols if s not in self.sizes)
        keywords = tuple(dict.fromkeys((*keywords, *own)))
        scope = Scope(conditions, tuple(sorted(counts, key=str)), keywords, is_single, (*absent,))
        return scope._replace(noise_std=self.spectrum.noise_std)

    def of_members(self, scope: Scope) -> Table:
        """Each member's names and the sums, as functions of the parameters."""
        names: Table = {}
        for subscript, member in zip(self.points, self.design.members, strict=True):
            own = self._of_member(member, scope, subscript)
            names |= {of_members(symbol, subscript): value for symbol, value in own.items()}
        sums = self.sums
        for (i, j), symbols in self.found.sums.items():
            if i == j and self.spectrum.may_be_void:
                of_target = symbols[pair.B], symbols[pair.u]
                guard = _guard(*(sums[name] for name in of_target))
                sums |= {name: guard * sums[name] for name in of_target}
                if self.spectrum.is_shifted:
                    G, h, B = (symbols[sym.tested(name)] for name in TESTED)
                    sums |= {
                        G: _guard(sums[G], sums[h]) * sums[G],
                        B: _guard(sums[B], sums[B]) * sums[B],
                    }
        return self.named(sums, names, scope)

    def _of_member(self, member: Member, scope: Scope, subscript: str) -> Table:
        def at(scale: sp.Expr) -> sp.Tuple:
            return self.points[subscript].xreplace({of_members(row_scale.gamma, subscript): scale})

        def names_at(scale: sp.Expr) -> Table:
            return self.spectrum.names(at(scale), scope, subscript)

        if not member.bootstrap:
            return names_at(sp.S.One)
        share = sp.factor(member.rows / sym.samples).xreplace(self.sizes)
        own = self.spectrum.root_at(at(sp.S.One))
        return row_scale.with_weights(names_at, own, share, scope, subscript)

    def named(self, definitions: Table, names: Table, scope: Scope) -> Table:
        """`names`, and these further ones."""
        names = dict(names)
        for symbol, value in definitions.items():
            if symbol not in names:
                meaning = value.xreplace(self.sizes).xreplace(names)
                names[symbol] = self.spectrum.named(symbol, meaning, scope)
        return names


def _point(member: Member, subscript: str) -> sp.Tuple:
    scale = of_members(row_scale.gamma, subscript) if member.bootstrap else 1
    return sp.Tuple(*member.widths, member.distinct, member.ridge / scale)


def asides(design: Design) -> tuple[Step, ...]:
    """What must be said of the bootstrap and of a shift."""
    shift = Step(
        "A dagger marks a sum on the shifted test inputs, in which each mode is weighted by its "
        "test eigenvalue over its training one. The root and E are those of the training inputs.",
        (),
    )
    has_weights = any(member.bootstrap for member in design.members)
    return (row_scale.step(),) * has_weights + (shift,) * design.is_shifted


@lru_cache(maxsize=64)
def design_formulas(origin: Origin, is_single: bool = False) -> DesignFormulas:
    """The names of the single model that χ compares with get the subscript 0."""
    design, spectrum = origin
    if spectrum.has_ratios:
        _check_proportional(design)
    written = Written.of(Design.of(design), spectrum, is_single)
    found, sizes = written.found, written.sizes
    scope = written.scope(origin, is_single)._replace(origin=None if is_single else origin)
    names = written.named(found.definitions, written.of_members(scope), scope)
    terms = {name: term.xreplace(sizes).xreplace(names) for name, term in found.terms.items()}
    for i, subscript in enumerate(found.subscripts):
        names.setdefault(of_members(sym.df2, subscript), names[found.sums[i, i][pair.G]])

    members, pairs, result = steps_of(written.design, found, sizes)
    sums = Step("The sums over this spectrum are:", equations(written.sums))
    root = (spectrum.root_step, *asides(written.design))
    return DesignFormulas(
        **{name: terms[name] for name in _TERMS},
        parts={name: terms[name] for name in PARTS},
        summary=Steps((result, pairs, sums, members, *root)),
        steps=Steps((*_theory(written.design), members, *root, sums, pairs, result)),
        names={symbol.name: value for symbol, value in names.items()},
        general=_general(written.design, found),
    )


def equations(definitions: Table) -> tuple[sp.Eq, ...]:
    return tuple(equation(*item) for item in definitions.items())


def needed(definitions: Table, *shown: sp.Expr) -> Table:
    """Those that these expressions use. Each is in terms of earlier ones."""
    used = sym.symbols_in(*shown)
    for name, value in reversed(definitions.items()):
        used |= sym.symbols_in(value) if name in used else set()
    return {name: value for name, value in definitions.items() if name in used}


def _guard(missed: sp.Expr, half_learned: sp.Expr) -> sp.Expr:
    """B and u are negative for no spectrum, but a user's t(κ) can make them so at the root."""
    if missed.is_nonnegative and half_learned.is_nonnegative:
        return sp.S.One
    slack = sp.Rational(1, 10**13) * (missed + half_learned)
    return NaNIfNegative(sp.Min(missed + slack, half_learned + slack, evaluate=False))


def _theory(design: Design) -> tuple[Step, ...]:
    """For any spectrum: two steps to the root, and then those to a pair's product."""
    return chain.steps() if design.depth > 1 else (*general.ROOT_STEPS, *pair.steps())


def _general(design: Design, found: DesignTerms) -> GeneralDesign:
    members, pairs, result = steps_of(design, found, {})
    theory = _theory(design)
    return GeneralDesign(
        **{name: found.terms[name] for name in _TERMS},
        summary=Steps((result, pairs, members, *theory[:2], *theory[3:], *asides(design))),
        fixed_point=theory[1].equations[-1],
        steps=Steps((*theory, *asides(design), members, pairs, result)),
    )


def steps_of(design: Design, found: DesignTerms, sizes: Table) -> tuple[Step, Step, Step]:
    """The members, their products, and the terms."""
    members = []
    for member, subscript in zip(design.members, found.subscripts, strict=True):
        # Without a subscript, N and λ would name both a member's and the ensemble's.
        symbols = (of_members(symbol, subscript or "a") for symbol in (sym.p, sym.N, sym.ridge))
        values = _point(member, subscript)[-3:]
        given = dict(zip(symbols, values, strict=True))
        if design.depth > 1:
            given = _layer_widths(member.widths, subscript) | dict([*given.items()][1:])
        members += [equation(symbol, value.xreplace(sizes)) for symbol, value in given.items()]
    terms = {name: found.terms[name].xreplace(sizes) for name in _TERMS}
    used = needed(found.definitions, *terms.values())
    return (
        Step("The members' widths, rows and ridges are:", tuple(members)),
        Step(
            "E is τ² plus a member's squared error. Ẽ is τ² plus the product of two members' "
            "errors, and a tilde marks what belongs to such a pair.",
            equations({name: value.xreplace(sizes) for name, value in used.items()}),
        ),
        Step(
            "The test error sums the products over all pairs of members, with their weights:",
            term_equations(terms, terms["train"]),
        ),
    )


def _layer_widths(widths: tuple[sp.Expr, ...], subscript: str) -> Table:
    """A width that recurs is written out only once."""
    names = [of_members(at_layer(sym.p, n + 1), subscript) for n in range(len(widths))]
    firsts = (names[widths.index(width)] for width in widths)
    listed = zip(names, firsts, widths, strict=True)
    return {name: width if name == first else first for name, first, width in listed}


def _check_proportional(design: Ensemble) -> None:
    """For Gaussian inputs P, N and D grow together, so only their ratios can matter."""
    factor = sp.Dummy(positive=True)
    scaled = {size: factor * size for size in (sym.width, sym.samples, sym.input_dim)}
    sizes = [size for entry in design.pairs for size in (entry.rows, entry.features)]
    sizes += dict.fromkeys(size for member in design.members for size in member.widths[:-1])
    others = [value for m in design.members for value in (m.ridge, m.count)] + [*design.weights]
    for exprs, power in ((sizes, 1), (others, 0)):
        for expr in (expr for expr in exprs if expr.is_finite is not False):
            if sp.simplify(expr.xreplace(scaled) - factor**power * expr) != 0:
                raise ValueError(
                    f"the design has {as_line(expr)}, but for Gaussian inputs P, N and D are "
                    "infinite. Write each size as a multiple of `width`, `samples` or `input_dim` "
                    "in derive().symbols, and anything else in their ratios"
                )
