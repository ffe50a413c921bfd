"""The manual's tables of parameters, outputs and combinations, as rows of Markdown cells."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from rftheory.api.asking import Entry, Surface
from rftheory.api.questions import OF_DATA
from rftheory.api.spectrum import Spectrum
from rftheory.core.domains import FLAG, Domain
from rftheory.core.parameters import ANOVA, OUTPUTS, PARAMETERS, Choice
from rftheory.models.combinations import KINDS, NO_THEORY
from rftheory.models.gaussian import GAUSSIAN, GAUSSIAN_INPUTS
from rftheory.models.spectral import OfSpectrum

Rows = Iterator[tuple[str, ...]]
_FUNCTIONS = Surface(GAUSSIAN_INPUTS, "rftheory").entries()
_METHODS = Surface(OfSpectrum, "rftheory", "Spectrum").entries(OF_DATA)


def _number(value: float) -> str:
    return f"{value:g}".replace("e+0", "e").replace("e+", "e")


def _accepted(domain: Domain) -> str:
    if domain == FLAG:
        return domain.meaning
    between = f"{_number(domain.smallest)} … {_number(min(domain.largest, domain.most))}"
    values = ["0"] * domain.allows_zero + [between] + ["`inf`"] * domain.allows_infinity
    return "whole numbers: " * domain.is_whole + ", ".join(values)


def _by_default(name: str, entries: Iterable[Entry]) -> list[tuple[str, list[str]]]:
    """Each default that the signatures give `name`, with its questions, the commonest first."""
    questions = defaultdict(list)
    for entry in entries:
        if found := entry.signature.parameters.get(name):
            is_given = found.default is not None and found.default is not found.empty
            shown = f"`{found.default!r}`" if is_given else "none"
            questions[shown].append(f"`{entry.question.name}`")
    return sorted(questions.items(), key=lambda item: -len(item[1]))


def _default(name: str, declared: object) -> str:
    of_spectra = _by_default(name, _METHODS)
    found = _by_default(name, _FUNCTIONS) or of_spectra
    if not found:
        return "none" if declared is None else f"`{declared!r}`"
    (usual, _), *others = found
    parts = [usual, *(f"{default} in {', '.join(questions)}" for default, questions in others)]
    if len(of_spectra) == 1 and of_spectra[0][0] != usual:
        parts.append(f"{of_spectra[0][0]} for a spectrum")
    return "; ".join(parts)


def parameters() -> Rows:
    # A model may widen a parameter's domain, as to an infinite budget.
    in_models = {**Spectrum([1], [1]).model.parameters, **GAUSSIAN.parameters}
    for name, declared in PARAMETERS.items():
        accepted = _accepted(in_models.get(name, declared).domain)
        yield f"`{name}`", declared.description, _default(name, declared.default), accepted


def choices() -> Rows:
    declared = {name: e for entry in _FUNCTIONS for name, e in entry.declared.items()}
    for name, choice in declared.items():
        if isinstance(choice, Choice):
            yield f"`{name}`", choice.description, _default(name, choice.default)


def outputs() -> Rows:
    return ((f"`{output.name}`", output.label) for output in (*OUTPUTS.values(), *ANOVA))


def combinations() -> Rows:
    for one, others, reason in NO_THEORY:
        yield KINDS[one].words, "; ".join(KINDS[key].words for key in others), reason
