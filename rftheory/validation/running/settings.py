"""How a study declares its settings. Checks, signatures, help and study files all read that."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, ParamSpec, Self, TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict, PlainValidator, ValidationError

from rftheory.core import checks, domains
from rftheory.core.domains import Domain
from rftheory.core.errors import unknown_name
from rftheory.core.text import argument_help, exact
from rftheory.data import Data

MOST_TRIALS, MOST_CELLS = 1_000_000, 100_000

Keywords = ParamSpec("Keywords")
Given = TypeVar("Given", bound="Settings")
Result = TypeVar("Result")


def checked_by(check: Callable[..., Any], *limits: Any) -> PlainValidator:
    """`check(name, value, *limits)` returns the value to keep, or raises an error naming it."""
    return PlainValidator(lambda value, info: check(info.field_name, value, *limits))


def whole(least: int = 1, most: int = checks.MOST_SIZE) -> PlainValidator:
    return checked_by(checks.whole_number, most, least)


def as_axis(name: str, values: Any, is_whole: bool = False) -> np.ndarray:
    """A number, a list, or a range {from, to, count}."""
    values = _expanded(name, values, is_whole) if isinstance(values, Mapping) else values
    array = np.atleast_1d(checks.as_array(name, values))
    if array.ndim != 1 or not 0 < array.size <= MOST_CELLS:
        raise ValueError(f"{name} must be a number, or a list of 1 to {MOST_CELLS:,} of them")
    return array


def real_numbers(name: str, values: Any, domain: Domain) -> tuple[float, ...]:
    return tuple(checks.checked(name, as_axis(name, values, domain.is_whole), domain).tolist())


def whole_numbers(
    name: str, values: Any, least: int = 1, most: int = checks.MOST_SIZE
) -> tuple[int, ...]:
    listed = as_axis(name, values, is_whole=True).tolist()
    return tuple(checks.whole_number(name, value, most, least) for value in listed)


def _expanded(name: str, table: Mapping[str, Any], is_whole: bool) -> list[float]:
    """Evenly spaced in the logarithm."""
    keys = ("from", "to", "count")
    for key in (key for key in table if key not in keys):
        raise ValueError(unknown_name(f"key in {name}", key, keys))
    low, high = (checks.positive(f"{name}.{end}", table.get(end)) for end in keys[:2])
    checks.check_rising(f"{name}.from", low, f"{name}.to", high)
    count = checks.whole_number(f"{name}.count", table.get("count"), MOST_CELLS, least=2)
    values = np.geomspace(low, high, count)
    if not is_whole:
        # Rounded, so that the study is the same one under another maths library.
        return [float(f"{value:.12g}") for value in values]
    if count > high - low + 1 or not (low.is_integer() and high.is_integer()):
        raise ValueError(
            f"{name} has no {count} whole numbers from {exact(low)} to {exact(high)}; lower count"
        )
    # Where rounding would repeat a value, the next whole number is taken.
    steps = np.arange(count)
    return (np.maximum.accumulate(values.round() - steps) + steps).tolist()


def data_set(name: str, value: object) -> Data:
    if not isinstance(value, Data):
        raise ValueError(f"{name} must come from rftheory.load_data, or be a rftheory.Data")
    return value


Count = Annotated[int, whole()]
TwoOrMore = Annotated[int, whole(least=2)]
Trials = Annotated[int, whole(2, MOST_TRIALS)]
Counts = Annotated[Sequence[int], checked_by(whole_numbers)]
Positive = Annotated[float, checked_by(checks.positive)]
Positives = Annotated[Sequence[float], checked_by(real_numbers, domains.POSITIVE)]
NonNegative = Annotated[float, checked_by(checks.nonnegative)]
Flag = Annotated[bool, checked_by(checks.flag)]
DataSet = Annotated[Data, checked_by(data_set)]


class Settings(BaseModel):
    """The keys of a kind of study. Each is followed by the sentence that `help` shows for it."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        arbitrary_types_allowed=True,
        use_attribute_docstrings=True,
        validate_default=True,
        defer_build=True,
    )

    trials: Trials = 50
    """The number of independent trials."""
    seed: Annotated[int, whole(0, 2**53)] = 0
    """Every random draw follows from it."""

    @classmethod
    def defaults(cls) -> dict[str, Any]:
        return {
            n: field.default for n, field in cls.model_fields.items() if not field.is_required()
        }

    @classmethod
    def check_keys(cls, given: Mapping[str, Any], also: Sequence[str] = ()) -> None:
        """Refuse a key that the study does not take, or the lack of one that it needs."""
        fields = cls.model_fields
        for name in (name for name in given if name not in fields and name not in also):
            raise ValueError(unknown_name("key", name, sorted([*fields, *also])))
        if missing := [n for n, field in fields.items() if field.is_required() and n not in given]:
            raise ValueError(f"this study needs {', '.join(missing)}")

    @classmethod
    def checked(cls, given: Mapping[str, Any]) -> Self:
        """The settings, or one plain `ValueError` that lists what is wrong with them."""
        cls.check_keys(given)
        try:
            return cls(**given)
        except ValidationError as error:
            faults = [
                str(fault.get("ctx", {}).get("error") or f"{fault['loc'][0]}: {fault['msg']}")
                for fault in error.errors()
            ]
            raise ValueError("\n".join(faults)) from None


def takes(
    declared: Callable[Keywords, Given],
) -> Callable[[Callable[[Given], Result]], Callable[Keywords, Result]]:
    """Turn a function of checked settings into one of their keywords, with their help."""
    kind: Any = declared
    fields = sorted(
        kind.model_fields.items(),
        key=lambda item: (not item[1].is_required(), item[0] in Settings.model_fields),
    )
    keywords = [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=inspect.Parameter.empty if field.is_required() else field.default,
        )
        for name, field in fields
    ]
    meanings = {name: " ".join((field.description or "").split()) for name, field in fields}

    def decorate(function: Callable[[Given], Result]) -> Any:
        def with_keywords(**given: Any) -> Result:
            return function(kind.checked(given))

        for attribute in ("__module__", "__name__", "__qualname__"):
            setattr(with_keywords, attribute, getattr(function, attribute))
        with_keywords.__doc__ = f"{inspect.getdoc(function)}\n\n{argument_help(meanings)}"
        with_keywords.__signature__ = inspect.signature(function).replace(parameters=keywords)  # type: ignore[attr-defined]
        return with_keywords

    return decorate
