"""Turn the table of questions into functions and methods, with their signatures and help."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from rftheory import analysis
from rftheory.api import mixtures
from rftheory.api.questions import QUESTIONS, Question
from rftheory.core.errors import unknown_name
from rftheory.core.parameters import LOSS, OPTIONAL_LOSS, STEPS, Choice, Parameter
from rftheory.core.results import Record, Risk, TrainedRisk
from rftheory.core.text import argument_help, wrapped
from rftheory.core.training import TRAINING
from rftheory.models import combinations
from rftheory.models.combinations import KIND_OF
from rftheory.models.readouts import MarginLoss
from rftheory.models.selection import OPTIONAL, select
from rftheory.models.sources import Source
from rftheory.models.theory import EQUAL

_POSITIONAL, _KEYWORD = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY
_TRACED = (
    "as JAX arrays, for `jit`, `vmap` and `grad`.",
    "It needs 64-bit JAX, and does not check traced values. A point that has no value is NaN.",
)


@dataclass(frozen=True)
class Surface:
    """Where the questions are asked: of one source by functions, or of a spectrum's by methods."""

    source: Any
    """A `Source`. For methods it is the class, and each instance has its own as `_source`."""
    module: str
    owner: str = ""
    """The class of the methods."""
    is_traced: bool = False

    def entries(self, further: Iterable[Question] = ()) -> list["Entry"]:
        traceable = (question for question in QUESTIONS if question.ask is analysis.evaluate)
        return [Entry(self, q) for q in (*(traceable if self.is_traced else QUESTIONS), *further)]


@dataclass(frozen=True)
class Entry:
    """One question, as one surface offers it."""

    surface: Surface
    question: Question

    @cached_property
    def searched(self) -> str | None:
        name = self.question.searched
        return self.surface.source.sizes[0].name if name == "budget" else name

    @cached_property
    def declared(self) -> dict[str, Parameter | Choice]:
        """The model's arguments that have a theory beside this question."""
        source, kinds = self.surface.source, self.question.kinds
        if "mixture" in kinds:
            listed: list[Any] = [*mixtures.parameters(source), *source.choices]
        elif "loss" in kinds:
            listed = [*MarginLoss().arranged(EQUAL.parameters(source)), LOSS]
            listed += [*source.choices, *EQUAL.choices]
        else:
            listed = [*EQUAL.parameters(source), *source.choices, *EQUAL.choices]
            listed += [TRAINING, *OPTIONAL_LOSS]
        asked = {*kinds, "data" if "classes" in kinds else source.kind}
        kind_of = KIND_OF | {"flip": "loss"}
        return {
            entry.name: entry
            for entry in listed
            if not combinations.refusal({*asked, kind_of.get(entry.name, "")})
            and self.searched not in (entry.name, getattr(entry, "instead_of", None) or "")
        }

    @cached_property
    def own(self) -> list[inspect.Parameter]:
        """The arguments that reach the question even if they are not given, as their defaults."""
        surface, question, sizes = self.surface, self.question, self.surface.source.sizes
        positional = {
            size.name: ... for size in (sizes[0], sizes[-1]) if size.name != self.searched
        }
        # A function's budget can be given in two ways, so none of its sizes is required by name.
        lacking = inspect.Parameter.empty if surface.owner else None
        keywords = dict(question.keywords)
        for end, bound in zip(("min", "max"), question.bounds or (), strict=False):
            keywords[f"{end}_{self.searched}"] = None if surface.owner else bound
        return [
            *(
                inspect.Parameter(name, _POSITIONAL, default=lacking if default is ... else default)
                for name, default in {**positional, **question.positional}.items()
            ),
            *(inspect.Parameter(name, _KEYWORD, default=value) for name, value in keywords.items()),
        ]

    @cached_property
    def signature(self) -> inspect.Signature:
        taken = {parameter.name for parameter in self.own}
        others = sorted(
            (entry for name, entry in self.declared.items() if name not in taken),
            key=lambda entry: entry.name in OPTIONAL,
        )
        return inspect.Signature([
            *([inspect.Parameter("self", _POSITIONAL)] if self.surface.owner else []),
            *self.own,
            *(inspect.Parameter(entry.name, _KEYWORD, default=entry.default) for entry in others),
        ])  # fmt: skip

    @property
    def summary(self) -> str:
        surface, question = self.surface, self.question
        if surface.is_traced:
            home = "Spectrum" if surface.owner else "rftheory"
            paragraphs = [f"`{home}.{question.name}` {_TRACED[0]}", _TRACED[1]]
        else:
            paragraphs = [" ".join(text.split()) for text in question.doc.split("\n\n")]
            paragraphs += [question.for_spectra] if surface.owner and question.for_spectra else []
        return "\n\n".join(map(wrapped, paragraphs))

    @property
    def help(self) -> str:
        """A class's help lists all its methods, so only the first explains the shared arguments."""
        names = [name for name in self.signature.parameters if name in self.declared]
        meanings = {name: self.declared[name].description for name in names}
        if not self.surface.owner or self.question.name == "risk":
            return f"{self.summary}\n\n{argument_help(meanings)}"
        if self.question.name not in ("classification", "mixture"):
            others = " and `classification`" if "loss" in names else ""
            return f"{self.summary}\n\nThe other arguments are those of `risk`{others}."
        shared = {e.description for e in Entry(self.surface, QUESTIONS[0]).declared.values()}
        own = {name: meaning for name, meaning in meanings.items() if meaning not in shared}
        return f"{self.summary}\n\nThese arguments are not as in `risk`.\n\n{argument_help(own)}"

    def function(self) -> Callable[..., Any]:
        name, surface, signature = self.question.name, self.surface, self.signature
        # The search finds the ends of a range by itself, which for a classifier are finite.
        is_open = self.question.bounds == (0, float("inf"))
        defaults = {p.name: p.default for p in self.own if p.default is not p.empty}
        ends = {f"{end}_{self.searched}" for end in ("min", "max") if is_open}
        refused = OPTIONAL - {*STEPS, self.searched, *signature.parameters}

        def ask(*positional: Any, **given: Any) -> Any:
            for unknown in given.keys() - signature.parameters.keys() - refused:
                known = (keyword for keyword in signature.parameters if keyword != "self")
                raise TypeError(f"{name}(): {unknown_name('argument', unknown, known)}")
            values = {keyword: given.pop(keyword) for keyword in refused.intersection(given)}
            try:
                values = defaults | signature.bind(*positional, **given).arguments | values
            except TypeError as error:
                raise TypeError(f"{name}(): {error}") from None
            if not surface.owner:
                values |= {end: None for end in ends if _is_same(values[end], defaults[end])}
            return self._answer(
                values.pop("self")._source if surface.owner else surface.source, values
            )

        ask.__name__, ask.__qualname__ = name, f"{surface.owner}.{name}".lstrip(".")
        ask.__module__, ask.__doc__ = surface.module, self.help
        ask.__signature__ = signature  # type: ignore[attr-defined]
        return ask

    def _answer(self, source: Source, values: dict[str, Any]) -> Any:
        question, members = self.question, EQUAL
        if "mixture" in question.kinds:
            members, values = mixtures.spread(source, values)
        model, given = select(source, values, question.kinds, members)
        ask = analysis.kernel if self.surface.is_traced else question.ask
        ask = ask if question.fields is None else partial(ask, fields=question.fields)
        answer = ask(model, *([self.searched] if self.searched else []), **given)
        if isinstance(question.returns, str):
            return answer
        is_trained = question.returns is Risk and "largest_rate" in answer
        record: Record = (TrainedRisk if is_trained else question.returns).of(answer)
        if self.surface.is_traced:
            return record
        return record.assuming(given.get("noise_std", model.parameters["noise_std"].default))


def _is_same(value: Any, default: float) -> bool:
    return isinstance(value, int | float) and value == default


def functions(entries: Iterable[Entry]) -> dict[str, Callable[..., Any]]:
    return {entry.question.name: entry.function() for entry in entries}
