"""A `Spectrum` as the spectrum of a derivation, under one layer or under several."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import sympy as sp

from rftheory.models import combinations
from rftheory.spectra import storage
from rftheory.spectra.modes import Modes
from rftheory.symbolic.algebra import symbols as sym
from rftheory.symbolic.algebra.symbols import at_layer, kappa, of_members, tested
from rftheory.symbolic.derived.spectrum_forms import (
    TESTED,
    ChainForm,
    OneLayer,
    SpectrumForm,
    Table,
    between,
    own_names,
)
from rftheory.symbolic.printing.display import Step, equation
from rftheory.symbolic.quantities import links
from rftheory.symbolic.quantities.chain_root import ChainRoot
from rftheory.symbolic.quantities.listed import Listed, ListedRoot, exact
from rftheory.symbolic.quantities.named import Scope
from rftheory.symbolic.quantities.roots import Point
from rftheory.symbolic.theory import chain, general, layers, pair
from rftheory.symbolic.theory.designs import Ensemble

_MODES = "Sums run over the modes, each with its eigenvalue η, its repeats n and its power w². "


@dataclass(frozen=True)
class _OfModes:
    modes: Listed
    input_dim: sp.Expr
    spectrum: Modes = field(compare=False, repr=False)
    """For the engine."""

    keywords: ClassVar = ("width", "samples", "ridge", "noise_std")
    noise_std: ClassVar = 0.0

    def __getstate__(self) -> dict[str, Any]:
        """A spectrum that has been used holds compiled code, so it travels as its file's text."""
        return {**vars(self), "spectrum": (type(self.spectrum), storage.to_text(self.spectrum))}

    def __setstate__(self, state: dict[str, Any]) -> None:
        kind, text = state["spectrum"]
        vars(self).update(state, spectrum=storage.from_text(kind, text, Path("a pickle")))

    @property
    def sizes(self) -> Table:
        return {sym.input_dim: self.input_dim}

    @property
    def is_sampled(self) -> bool:
        return self.modes.is_sampled

    @property
    def is_shifted(self) -> bool:
        return self.modes.is_shifted

    @property
    def rank(self) -> sp.Expr:
        return self.modes.rank

    def _sums(self, is_one_root: bool, tails: tuple[sp.Expr, sp.Expr]) -> Table:
        def with_tail(on_test: bool) -> Table:
            sums = self.modes.sums(is_one_root, on_test)
            return sums | {h: sums[h] + z for h, z in zip(pair.SUMS[1:3], tails, strict=True)}

        shifted = with_tail(on_test=True) if self.is_shifted else {}
        return with_tail(False) | {tested(name): shifted[name] for name in TESTED if shifted}


@dataclass(frozen=True)
class ListedForm(_OfModes, SpectrumForm):  # type: ignore[misc, override]
    @cached_property
    def root(self) -> ListedRoot:
        return ListedRoot(self.modes.learned() + self.modes.tail / kappa, modes=self.modes)

    @property
    def one_layer(self) -> OneLayer:
        return OneLayer(kappa, {}, self.root.df, 1 / (self.input_dim * kappa), {kappa: -kappa})

    @property
    def root_step(self) -> Step:
        gaps = (equation(name, general.DEFINITIONS[name]) for name in (sym.a, sym.b))
        return Step(
            f"{_MODES}Each member has its own κ, the root with df < min(N, p).",
            (equation(sym.df_of_kappa, self.root.df), *gaps, general.FIXED_POINT),
        )

    def root_at(self, point: sp.Tuple) -> Point:
        return Point(self.root, (*point[:2], point[2] / self.input_dim))

    def names(self, point: sp.Tuple, scope: Scope, subscript: str) -> Table:
        return own_names(self.root_at(point), scope, subscript)

    def sums(self, first: str, second: str, is_one_root: bool) -> Table:
        tail = self.modes.tail
        sums = self._sums(is_one_root, (tail / pair.kappa_a, tail / pair.kappa_b))
        return between(sums, first, second)


@dataclass(frozen=True)
class ListedChainForm(_OfModes, ChainForm):  # type: ignore[misc, override]
    has_ratios = False

    @property
    def has_mean(self) -> bool:  # type: ignore[override]
        return self.modes.mean != 0

    @property
    def rank(self) -> sp.Expr:
        return sp.oo if self.moments[1] else self.modes.rank

    @property
    def root_step(self) -> Step:
        named = {layers.m: chain.GAIN} | links.definitions(self.depth, self.modes)
        relations = (
            eq.xreplace({sym.ridge: sym.ridge / sym.D}) for eq in chain.relations(self.depth)
        )
        return Step(
            f"{_MODES}A number in square brackets names a layer, and κ is 1/x of the first. Each "
            "member has its own root, the one with no negative gap a or b:",
            (*(equation(*item) for item in named.items()), *relations),
        )

    def root_at(self, point: sp.Tuple) -> Point:
        *lower, last, rows, ridge = point
        arguments = (last, rows, ridge / self.input_dim, *self.moments, *lower)
        return Point(ChainRoot(len(lower) + 1, self.modes), arguments)

    def sums(self, first: str, second: str, is_one_root: bool) -> Table:
        tails = tuple(of_members(at_layer(sym.z, 1), each) for each in (first, second))
        sums = between(self._sums(is_one_root, tails), first, second)
        mean = sp.Mul(*(of_members(layers.s_mean, n) for n in (first, second))) * int(self.has_mean)
        return sums | {G: sums[G] + mean for G in sums.keys() & {pair.G, tested(pair.G)}}


def form_of(spectrum: Modes, design: Ensemble) -> SpectrumForm:
    if design.depth > 1 and spectrum.rows is not None:
        combinations.check(["data", "depth"])
    given = (Listed.of(spectrum, design.depth > 1), exact(spectrum.input_dim), spectrum)
    if design.depth == 1:
        return ListedForm(*given)
    if any(len(member.widths) == 1 for member in design.members):
        raise ValueError("on a spectrum, give every member two or more layers, or give each one")
    _, head, tail = spectrum.moments or (0, 1, 0)
    return ListedChainForm(design.depth, *given, moments=(exact(head), exact(tail)))
