"""Errors, warnings, and the wording that their messages share."""

import difflib
import inspect
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from importlib import import_module
from types import ModuleType

# What a reader of the paper might type, and the names that it has here.
_SYMBOLS = {
    "lambda": ("ridge",), "tau": ("noise_std",), "k": ("ks", "k"), "n": ("samples",),
    "d": ("input_dim", "input_dims"), "p": ("widths",), "t": ("trials",), "lr": ("rate",),
}  # fmt: skip


class PredictionWarning(UserWarning):
    """The prediction was made, but may be further off than its standard error says."""


_COLLECTED: ContextVar[list[str] | None] = ContextVar("cautions", default=None)


@contextmanager
def collected_cautions() -> Iterator[list[str]]:
    """This thread's cautions go to a list. `catch_warnings` would take other threads' too."""
    token = _COLLECTED.set(messages := [])  # type: ignore[var-annotated]
    try:
        yield messages
    finally:
        _COLLECTED.reset(token)


def caution(message: str) -> None:
    """Give a `PredictionWarning` that points at the user's line, however deep the call was."""
    if (collected := _COLLECTED.get()) is not None:
        return collected.append(message)
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("rftheory."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, PredictionWarning, stacklevel=level)


class UnitsFailed(RuntimeError):
    """Some of a study's units failed on a cluster. `causes` gives each one's."""

    def __init__(self, causes: Mapping[str, str]) -> None:
        super().__init__(causes)
        self.causes = dict(causes)

    def __str__(self) -> str:
        by_cause: dict[str, list[str]] = {}
        for unit, cause in self.causes.items():
            by_cause.setdefault(cause, []).append(unit)
        lines = [
            f"  {', '.join(units[:3])}{f' and {len(units) - 3:,} more' if units[3:] else ''}: "
            f"{cause}"
            for cause, units in list(by_cause.items())[:10]
        ]
        heading = f"{len(self.causes):,} of the units failed, and a rerun will try only those:"
        return "\n".join([heading, *lines])


def unknown_name(kind: str, name: object, choices: Iterable[str]) -> str:
    """Say that `name` is unknown, suggest the nearest choice, and list them all."""
    options = list(choices)
    nearest = [meant for meant in _SYMBOLS.get(str(name).lower(), ()) if meant in options]
    nearest += [option for option in options if option.lower() == str(name).lower()]
    nearest += difflib.get_close_matches(str(name), options, n=1)
    suggestion = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return f"unknown {kind} {name!r}.{suggestion} Choose from: {', '.join(options)}"


def require_equinox() -> None:
    """For the networks, which Optax trains."""
    for module in ("equinox", "optax"):
        require(module)


def require(module: str, extra: str = "validation") -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f'{error.name} is not installed; run pip install "rftheory[{extra}]"'
        ) from error
