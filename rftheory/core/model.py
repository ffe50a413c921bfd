"""The seam. A `Model` declares what it computes; everything else is written against that."""

from __future__ import annotations

import keyword
import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from jax import Array
from numpy.typing import ArrayLike

from rftheory.core import checks
from rftheory.core.errors import caution, unknown_name
from rftheory.core.parameters import OUTPUTS, PARAMETERS, Choice, Output, Parameter
from rftheory.core.results import Floats

Kernel = Callable[..., Mapping[str, Any]]
GainAndCost = Callable[[Mapping[str, Any], Mapping[str, Any]], tuple[Array, Array]]
COMPARISONS = ("chi", "increment", "ensemble_gain", "shrinkage_cost")
_RESERVED = ("fields", "tolerance", "constants", *COMPARISONS)


class Model:
    """A theory that can be checked, mapped, optimised, plotted and judged.

    Args:
        name: What messages and maps call it.
        parameters: Each is a `Parameter`, or the name of one of the package's, such as "ridge".
            With one named "k", the model gains `chi` and `increment`; if it also has the outputs
            `bias` and `variance`, it gains `ensemble_gain` and `shrinkage_cost`.
        outputs: Each is an `Output` or a name.
        kernel: A JAX function. It gets each parameter by keyword, as float64 arrays of one shape,
            treats each cell on its own, and returns a dict that holds the outputs.
        objective: The output that optima minimise and that χ compares.
        choices: Arguments that are not numbers. The kernel also gets their numbers.
        constants: Arrays that the kernel gets whole, as `constants`. Models that differ only in
            their values share their compiled code.
        extras: Further outputs, which are computed only when they are asked for by name.
        single: The kernel of the one model that χ compares with, if that is not `kernel` at K = 1.
            It takes the same arguments.
        gain_and_cost: Finds both from the kernel's dicts for fewer and for more members, where
            plain differences would lose digits. χ is then the gain minus the cost.

    A subclass may override the methods from `attributes` on, to say what it knows of itself.
    """

    rounding = 1e-13
    """Two values of the objective that differ by less than this share of it are a tie."""
    has_exact_chi = False
    """Whether χ keeps its digits even where the two values of the objective are a tie."""
    omits_neutral = False
    """Whether the kernel does without a parameter of the design that has its default."""
    cell_cost = 1
    """How many times the usual memory one cell takes."""
    seconds_per_cost = 5e-7
    along: str | None = None
    """A parameter whose values the kernel passes through in turn. It then gets one row of cells at
    a time, in which only that parameter varies."""
    search_decades = (-12, 6)
    if_nan = "leave that point out, or make its kernel take the limit there"
    """What an error advises where the kernel gives NaN."""

    def __init__(
        self,
        name: str,
        parameters: Sequence[str | Parameter],
        outputs: Sequence[str | Output],
        kernel: Kernel,
        *,
        objective: str = "total",
        choices: Sequence[Choice] = (),
        constants: Any = None,
        extras: Sequence[str | Output] = (),
        single: Kernel | None = None,
        gain_and_cost: GainAndCost | None = None,
    ) -> None:
        declared = [_parameter(entry) for entry in _listed("parameters", parameters)]
        computed = [_output(entry) for entry in _listed("outputs", outputs)]
        further = [_output(entry) for entry in extras]
        _check_names([entry.name for entry in (*declared, *computed, *further, *choices)])  # type: ignore[attr-defined]
        if not callable(kernel):
            raise ValueError("kernel must be a function from the parameters to a dict of outputs")
        self.name, self.kernel, self.objective = str(name), kernel, objective
        self.constants, self.single, self.gain_and_cost = constants, single, gain_and_cost
        self.parameters = {parameter.name: parameter for parameter in declared}
        self.outputs = {output.name: output for output in computed}
        self.extras = {output.name: output for output in further}
        self.choices = {choice.name: choice for choice in choices}
        if objective not in self.outputs:
            raise ValueError(
                f"{unknown_name('objective', objective, self.outputs)}. Name the output to "
                "minimise with objective="
            )
        for parameter in declared:
            if parameter.default is not None:
                default = (
                    parameter.default + 0
                    if isinstance(parameter.default, bool)
                    else parameter.default
                )
                checks.scalar(f"the default of {parameter.name}", default, parameter.domain)
            if parameter.instead_of not in (None, *self.parameters):
                raise ValueError(f"with {parameter.name}, also list {parameter.instead_of}")

    def __repr__(self) -> str:
        arguments = ", ".join([*self.parameters, *self.choices])
        return f"<Model {self.name!r}: ({arguments}) → {', '.join(self.fields)}>"

    @cached_property
    def comparisons(self) -> tuple[str, ...]:
        """The fields that compare K members with fewer."""
        if "k" not in self.parameters and self.single is None:
            return ()
        names = COMPARISONS if self.outputs.keys() >= {"bias", "variance"} else COMPARISONS[:2]
        return tuple(name for name in names if name != "increment" or "k" in self.parameters)

    @cached_property
    def design(self) -> dict[str, float]:
        """The parameters that shape only the ensemble, with their values for the single model."""
        return {n: float(p.default or 0) for n, p in self.parameters.items() if p.of_design}

    @property
    def fields(self) -> tuple[str, ...]:
        """Everything that a map holds unless it is told otherwise, in order."""
        return (*self.comparisons, *self.outputs, *(f"{name}_se" for name in self.uncertain))

    def described(self, name: str) -> Parameter | Output:
        own = self.outputs.get(name) or self.parameters.get(name) or self.extras.get(name)
        return own or OUTPUTS.get(name) or Output(name, label=f"standard error of {name[:-3]}")

    def bind(
        self,
        values: Mapping[str, Any],
        *,
        compares: bool = False,
        without: str | None = None,
        is_traceable: bool = False,
    ) -> Setting:
        """Check a call's arguments, and fill in the defaults.

        If the call `compares` ensembles, K defaults to 2. A search binds `without` its variable.
        """
        for name in values.keys() - self.parameters.keys() - self.choices.keys():
            raise ValueError(self.unknown("argument", name, [*self.parameters, *self.choices]))
        numbers: dict[str, Any] = {}
        recorded: dict[str, Any] = {}
        for name, choice in self.choices.items():
            chosen = choice.resolve(values.get(name, choice.default))
            numbers |= chosen.numbers
            recorded |= chosen.attributes
        given, arrays = {}, {}
        for name, ways in self._ways.items():
            if without in ways:
                for way in (way for way in ways if values.get(way) is not None):
                    raise ValueError(f"{without} is being searched; leave {way} out")
            elif not self._is_omitted(name, values):
                way = checks.one_of(values, ways) if ways[1:] else name
                default = 2 if name == "k" and compares else self.parameters[way].default
                # A default was checked with the model, which saves a scalar call much of its time.
                arrays[way] = np.array(default or 0, np.float64)
                if way in values or default is None:
                    given[way] = values.get(way)
        is_split = bool(numbers.get("split", True))
        domains = {name: self.parameters[name].domain_when(is_split) for name in given}
        check = checks.traceable_arrays if is_traceable else checks.checked_arrays
        arrays |= check(given, domains)
        return Setting(self.specialised([*arrays, without or ""]), arrays, numbers, recorded)

    @cached_property
    def _ways(self) -> dict[str, tuple[str, ...]]:
        """Each parameter, and the names under which it may be given."""
        return {
            name: (name, *(n for n, other in self.parameters.items() if other.instead_of == name))
            for name, entry in self.parameters.items()
            if not entry.instead_of
        }

    def _is_omitted(self, name: str, values: Mapping[str, Any]) -> bool:
        if not (self.parameters[name].is_optional or (self.omits_neutral and name in self.design)):
            return False
        value = values.get(name, default := self.parameters[name].default)
        return value is default or (
            default is not None
            and not checks.is_traced(value)
            and (array := checks.as_array(name, value)).ndim == 0
            and bool(array == default)
        )

    def attributes(self, setting: Setting) -> dict[str, Any]:
        """What a map records beside its coordinates."""
        return {"model": self.name, **setting.recorded}

    def seconds(self, setting: Setting) -> float:
        """About how long one core takes over this setting's cells."""
        return self.seconds_per_cost * self.cell_cost * setting.size

    def variant(self, setting: Setting, fields: Collection[str], is_traced: bool) -> dict[str, Any]:
        """Hashable keywords that let the kernel skip work which this call does not need.

        Under `jit`, `vmap` and `grad`, the setting holds only the arguments that are not traced.
        """
        return {}

    def unknown(self, what: str, name: Any, choices: Iterable[str]) -> str:
        """The message that refuses an argument or a field which the model lacks."""
        return unknown_name(what, name, choices)

    def specialised(self, names: Collection[str]) -> Model:
        """The model that answers a call with these parameters, if an optional one changes it."""
        return self

    def in_range(self, setting: Setting, compares: bool) -> None:
        """Raise `ValueError` if the model cannot answer. Traced or searched values are absent."""

    def has_fewer(self, setting: Setting) -> np.ndarray:
        """The cells whose ensemble also exists with K − 1 members. Elsewhere `increment` is χ."""
        return np.array(True)

    def cautions(self, setting: Setting, compares: bool) -> Iterable[str]:
        """Why the answer may be further off than usual."""
        return ()

    def limits(self, cells: Setting, name: str) -> Floats | None:
        """A field's values in a column of cells where the kernel gave NaN, if it has any."""
        return None

    def scale(self, name: str, setting: Setting) -> Floats | float:
        """A typical size of a parameter, about which searches look."""
        return 1.0

    def decades(self, name: str) -> tuple[int, int]:
        """A search is fine between these powers of ten times `scale`, and coarse beyond."""
        return self.search_decades

    def trusted_range(self, name: str, setting: Setting) -> tuple[ArrayLike, ArrayLike]:
        """The values of a parameter that a search covers, unless it is given others."""
        return self.parameters[name].domain.ends

    def thresholds(self, name: str, setting: Setting) -> list[Floats]:
        """The values of a parameter beside which χ varies fastest."""
        return []

    def lowest_dip(self, name: str, setting: Setting, low: Floats, high: Floats) -> Floats | None:
        """Where the objective has its lowest local minimum in a parameter, if the model can tell.

        It is `high` in a cell that has none between the bounds, and NaN in one that must be
        searched after all. The search compares it with the bounds.
        """
        return None

    def target_power(self, setting: Setting) -> Floats | float:
        """The unit of the tolerance by which `phase` ignores a small χ."""
        return 1.0

    @property
    def uncertain(self) -> tuple[str, ...]:
        """The fields whose standard errors a map holds."""
        return ()

    def standard_errors(
        self, setting: Setting, baseline: Setting | None = None
    ) -> dict[str, Floats]:
        """The standard error of each output, and of χ against `baseline`, which has K = 1."""
        return {name: np.zeros(setting.shape)[()] for name in (*self.outputs, *self.extras, "chi")}


@dataclass(frozen=True, eq=False)
class Setting:
    """A model and its checked arguments: arrays that broadcast, and what its choices came to."""

    model: Model
    arrays: dict[str, Floats]
    numbers: dict[str, Any]
    recorded: dict[str, Any]

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return checks.broadcast_shape(self.arrays)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_plain(self) -> bool:
        """Whether the ensemble differs from the single model in K alone."""
        return self.model.single is None and self.arrays.keys().isdisjoint(self.model.design)

    @property
    def has_exact_chi(self) -> bool:
        return self.model.has_exact_chi and self.is_plain

    @property
    def is_single(self) -> np.ndarray:
        """The cells in which χ is zero by definition."""
        neutral = {"k": 1, **self.model.design}
        found = np.full(self.shape, self.model.single is None)
        for name in neutral.keys() & self.arrays.keys():
            found &= self.arrays[name] == neutral[name]
        return found

    def single(self) -> Setting:
        """That of the one model which χ compares this ensemble with."""
        model = self.model
        neutral = {"k": 1, **model.design}
        if (kernel := model.single) is not None:
            model = copy(model)
            model.kernel, model.single = kernel, None
        changes = {
            n: np.full(self.arrays[n].shape, neutral[n]) for n in neutral if n in self.arrays
        }
        return replace(self.with_arrays(**changes), model=model)

    def with_arrays(self, **arrays: ArrayLike) -> Setting:
        """A copy with some arguments replaced by values that are known to be valid."""
        floats = {name: np.asarray(value, dtype=np.float64) for name, value in arrays.items()}
        return replace(self, arrays=self.arrays | floats)

    def rows(self, index: slice | np.ndarray) -> Setting:
        """Some cells of the flattened broadcast, as a column, for a search along a second axis."""
        shape = self.shape
        return self.with_arrays(**{
            name: np.broadcast_to(array, shape).flat[index][:, None]
            for name, array in self.arrays.items()
        })  # fmt: skip

    def reviewed(self, compares: bool) -> Setting:
        """This setting, once the model has refused it or given its cautions."""
        self.model.in_range(self, compares)
        for message in self.model.cautions(self, compares):
            caution(message)
        return self


def _listed(name: str, entries: Any) -> Sequence[Any]:
    if isinstance(entries, str) or not isinstance(entries, Sequence) or not entries:
        raise ValueError(f"{name} must be a list with at least one entry; got {entries!r:.80}")
    return entries


def _parameter(entry: str | Parameter) -> Parameter:
    if isinstance(entry, Parameter):
        return entry
    if not isinstance(entry, str) or entry not in PARAMETERS:
        raise ValueError(
            f"{unknown_name('parameter', entry, PARAMETERS)}. Declare one of your own with "
            "rftheory.Parameter"
        )
    return PARAMETERS[entry]


def _output(entry: str | Output) -> Output:
    return entry if isinstance(entry, Output) else OUTPUTS.get(str(entry), Output(entry))


def _check_names(names: list[str]) -> None:
    for name in names:
        if not isinstance(name, str) or not name.isidentifier() or keyword.iskeyword(name):
            raise ValueError(f"{name!r} cannot be a keyword argument; choose another name")
        if (
            name in _RESERVED
            or name.endswith("_se")
            or (name[4:] in names and name[:4] in ("min_", "max_"))
        ):
            raise ValueError(f"the name {name!r} has a meaning for every model; choose another")
        if names.count(name) > 1:
            raise ValueError(f"the model declares {name!r} twice; rename or remove one")
