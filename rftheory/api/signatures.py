"""Give a thin function the signature and the help of the model behind it."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import wraps
from typing import Any, TypedDict, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from rftheory.core import checks
from rftheory.core.errors import unknown_name
from rftheory.core.parameters import DESIGN, LOSS, PARAMETERS, Choice, Parameter
from rftheory.core.spelling import argument
from rftheory.core.text import argument_help

Function = TypeVar("Function", bound=Callable[..., Any])


class Time(TypedDict, total=False):
    time: ArrayLike


class Loss(TypedDict, total=False):
    """With a loss, the members are classifiers."""

    loss: str | None
    flip: ArrayLike


OPTIONAL_LOSS = (replace(LOSS, default=None), PARAMETERS["flip"])


def without_no_loss(values: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments, less those of a classifier if there is no loss."""
    if values.get("loss") is not None:
        return dict(values)
    if "flip" in values and np.any(checks.checked("flip", values["flip"])):
        raise ValueError(f"flip is for classifiers; also give {argument('loss', 'logistic')}")
    return {name: value for name, value in values.items() if name not in Loss.__annotations__}


class DesignOfFeatures(TypedDict, total=False):
    split: bool
    shared_features: ArrayLike


class Design(DesignOfFeatures, total=False):
    """How K equal members divide the features and the rows."""

    subsample: ArrayLike
    split_data: ArrayLike


def spelled_out(
    shared: type, declared: Iterable[Parameter | Choice]
) -> Callable[[Function], Function]:
    """For functions that end in `**keywords: Unpack[shared]`, which editors read as it stands.

    `help` and `inspect.signature` then show each keyword too, with its default and its meaning.
    """
    by_name = {entry.name: entry for entry in declared}
    order = [*sorted(by_name, key=lambda name: name in (*DESIGN, "time", "training", "mu_ratio"))]
    keywords = [
        inspect.Parameter(
            name, inspect.Parameter.KEYWORD_ONLY, default=by_name[name].default, annotation=kind
        )
        for name, kind in sorted(
            shared.__annotations__.items(), key=lambda item: order.index(item[0])
        )
    ]

    def decorate(function: Function) -> Any:
        signature = inspect.signature(function)
        own = list(signature.parameters.values())[:-1]
        accepted = [parameter.name for parameter in (*own, *keywords) if parameter.name != "self"]
        known = frozenset(accepted)

        @wraps(function)
        def checked(*positional: Any, **given: Any) -> Any:
            for name in given.keys() - known:
                raise TypeError(
                    f"{function.__name__}(): {unknown_name('argument', name, accepted)}"
                )
            return function(*positional, **given)

        checked.__signature__ = signature.replace(parameters=[*own, *keywords])  # type: ignore[attr-defined]
        meanings = {name: by_name[name].description for name in accepted if name in by_name}
        checked.__doc__ = f"{inspect.getdoc(function)}\n\n{argument_help(meanings)}"
        return checked

    return decorate
