"""Name an argument in a message as its reader types it: a keyword in Python, or an option."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_AS_OPTIONS = ContextVar("as_options", default=False)


def as_option(name: str) -> str:
    return "--" + name.replace("_", "-")


def argument(name: str, value: object = None) -> str:
    """`ignore=['id']` in Python, and `--ignore id` inside `as_options`."""
    if not _AS_OPTIONS.get():
        return f"{name}=" if value is None else f"{name}={value!r}"
    if value is None or isinstance(value, bool):
        return as_option(f"no_{name}" if value is False else name)
    values = value if isinstance(value, list) else [value]
    return " ".join(f"{as_option(name)} {shlex.quote(str(each))}" for each in values)


@contextmanager
def as_options() -> Iterator[None]:
    token = _AS_OPTIONS.set(True)
    try:
        yield
    finally:
        _AS_OPTIONS.reset(token)
