"""`Theory`: a source, its members and a readout, as one `Model`."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from numpy.typing import ArrayLike

from rftheory.core.model import Model, Setting
from rftheory.core.parameters import MOST_LAYERS, STATE
from rftheory.core.results import Floats
from rftheory.models import combinations, layers, minima
from rftheory.models.combinations import KIND_OF
from rftheory.models.members import Members
from rftheory.models.readouts import GradientFlow, Readout, common_name
from rftheory.models.sources import Extent, Source
from rftheory.solvers.engine import Kernel
from rftheory.solvers.pairs import equal
from rftheory.solvers.sources import deep
from rftheory.spectra.misclassification import MOST_CLASSES

RIDGE, EQUAL = Readout(), Members()


def theory(
    source: Source, readout: Readout = RIDGE, members: Members = EQUAL,
    options: frozenset[str] = frozenset(),
) -> "Theory":  # fmt: skip
    """The one model with these parts. `options` are the kinds that optional parameters ask for."""
    if (parts := (readout, members, options)) not in source.theories:
        kinds = {source.kind, readout.kind, members.kind, *options}
        combinations.check(kinds, but_by_cell=True)
        source.theories[parts] = Theory(source.for_kinds(kinds), *parts)
    return source.theories[parts]


class Theory(Model):
    """It has the parameters of its parts, less those that the table of combinations rules out."""

    omits_neutral = True

    def __init__(
        self, source: Source, readout: Readout, members: Members, options: frozenset[str]
    ) -> None:
        self.source, self.readout, self.members, self.options = source, readout, members, options
        self.kinds = {source.kind, readout.kind, members.kind}
        readout.in_range(source, None)
        needs, is_equal = {*readout.needs, *members.needs}, members == EQUAL
        needs |= {"layers"} if (is_deep := "depth" in options) else set()
        by_pairs = is_equal and readout.sums_pairs and source.solves_pairs
        super().__init__(
            members.name or readout.name or source.name,
            readout.arranged([p for p in members.parameters(source) if not self._refusal(p.name)]),
            [*readout.outputs, *members.outputs],
            Kernel(deep.OfCells(source.solver(None), MOST_LAYERS), readout.solver(source)),
            objective=readout.objective,
            choices=[*readout.choices, *source.choices, *members.choices],
            constants=source.constants(needs),
            extras=[
                e for e in (*readout.extras(source), *members.extras) if not self._refusal(e.name)
            ],
            gain_and_cost=equal.gain_and_cost if by_pairs else None,
        )
        self._is_plain_ridge = is_equal and readout == RIDGE and not is_deep
        self.has_exact_chi = source.has_exact_chi and self._is_plain_ridge
        self.rounding = source.rounding if is_equal else max(source.rounding, Model.rounding)
        self.rounding = max(self.rounding, layers.ROUNDING * is_deep)
        self.search_decades = source.search_decades
        self.cell_cost = readout.cell_cost(source.cell_cost(needs)) * members.cell_cost
        vars(self).update(members.overrides | readout.overrides)

    def _refusal(self, name: str, options: Collection[str] = ()) -> str | None:
        kind = KIND_OF.get(common_name(name))
        return (
            combinations.refusal({*self.kinds, *options, kind}, but_by_cell=True) if kind else None
        )

    def unknown(self, what: str, name: Any, choices: Iterable[str]) -> str:
        if refusal := self._refusal(str(name), self.options):
            return refusal
        if (what, name) == ("field", "error"):
            return (
                "the classification error needs a corrected spectrum whose y is one-hot with up to "
                f"{MOST_CLASSES} classes; make one from the data, since a saved one may lack them"
            )
        return super().unknown(what, name, choices)

    def specialised(self, names: Collection[str]) -> Model:
        options = frozenset(KIND_OF.get(common_name(name)) for name in names) - {None, *self.kinds}
        if options <= self.options:
            return self
        readout = GradientFlow() if "time" in options else self.readout
        return theory(self.source, readout, self.members, self.options | options - {"time"})  # type: ignore[arg-type]

    def with_readout(self, readout: Readout) -> "Theory":
        return theory(self.source, readout, self.members, self.options)

    @property
    def modes(self) -> Any:
        """The spectrum of equal members, if the source has one."""
        return getattr(self.source, "modes", None) if self.members == EQUAL else None

    @property
    def converged(self) -> "Theory":
        """The same members, fitted by ridge regression."""
        return self.with_readout(RIDGE)

    def stopped(self, setting: Setting) -> Setting:
        """That of `converged` whose ridge regularises about as much as this training does."""
        model = _theory_of(setting)
        arrays = model.readout.as_ridge(model.source, setting)
        return replace(setting, model=model.converged, arrays=arrays)

    def _extent(self, setting: Setting, compares: bool) -> Extent | None:
        arrays = self.readout.as_ridge(self.source, setting)
        return self.members.extent(self.source, replace(setting, arrays=arrays), compares)

    def attributes(self, setting: Setting) -> dict[str, Any]:
        if self.members.name or self.readout.name:
            return super().attributes(setting)
        return _theory_of(setting).source.attributes(setting)

    def seconds(self, setting: Setting) -> float:
        return super().seconds(setting) * layers.cost(setting)

    def variant(self, setting: Setting, fields: Collection[str], is_traced: bool) -> dict[str, Any]:
        source = self.source.solver(setting if self._is_plain_ridge and not is_traced else None)
        source = layers.solver(source, setting, is_traced) if "depth" in self.options else source
        readout = self.readout.tuned(self.source, setting, fields, is_traced)
        return {"variant": Kernel(source, readout, with_state=not {*STATE}.isdisjoint(fields))}

    def in_range(self, setting: Setting, compares: bool) -> None:
        self.members.in_range(setting)
        layers.in_range(setting)
        self.source.in_range(setting, partial(self._extent, setting, compares))
        self.readout.in_range(self.source, setting)

    def cautions(self, setting: Setting, compares: bool) -> Iterator[str]:
        yield from self.source.cautions(partial(self._extent, setting, compares))
        yield from self.readout.cautions(setting, compares)

    def scale(self, name: str, setting: Setting) -> Floats | float:
        return self.source.scale(common_name(name), setting)

    def decades(self, name: str) -> tuple[int, int]:
        """A time acts as one over a ridge."""
        first, last = self.search_decades
        return (-last, -first) if common_name(name) == "time" else (first, last)

    def trusted_range(self, name: str, setting: Setting) -> tuple[ArrayLike, ArrayLike]:
        extent = partial(self._extent, setting, False)
        if name == "shared_layers":
            return 0, setting.arrays.get("depth", 1) - 1
        own = self.readout.trusted_range(name, setting)
        return own or self.source.trusted_range(name, setting, extent)

    def thresholds(self, name: str, setting: Setting) -> list[Floats]:
        return self.members.thresholds(self.source, name, setting)

    def lowest_dip(self, name: str, setting: Setting, low: Floats, high: Floats) -> Floats | None:
        readout = minima.searcher(self.source, self.readout, name, setting)
        if readout is None or self.members != EQUAL:
            return None
        return minima.lowest_dip(self.with_readout(readout), setting, low, high)

    def target_power(self, setting: Setting) -> Floats | float:
        return self.source.target_power(setting) if self.objective == "total" else 1.0

    @property
    def uncertain(self) -> tuple[str, ...]:
        return self.source.uncertain if self.members == EQUAL else ()

    def standard_errors(
        self, setting: Setting, baseline: Setting | None = None
    ) -> dict[str, Floats]:
        errors = super().standard_errors(setting)
        if self.uncertain:
            ours, theirs = (self.stopped(side) for side in (setting, baseline or setting.single()))
            errors |= _theory_of(ours).source.standard_errors(ours, theirs)
        return errors


def _theory_of(setting: Setting) -> Theory:
    """The one that the setting's optional parameters chose."""
    assert isinstance(setting.model, Theory)
    return setting.model
