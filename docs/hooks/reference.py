"""Write the reference from the live package: its public names, signatures and docstrings.

Many functions and their help are made from tables at import, so their source would not show them.
"""

import inspect
import re
import textwrap
from collections.abc import Iterator
from functools import cached_property
from types import ModuleType
from typing import Any

import rftheory
from rftheory import validation
from rftheory.core.results import Record

MARKER = "<!-- The site adds the reference here. -->"
MODULES = {
    "rf": rftheory,
    "rf.analysis": rftheory.analysis,
    "rf.kernels": rftheory.kernels,
    "validation": validation,
}
_ARGUMENTS = re.compile(r"^Args:\n((?: {4}.*\n?)+)", re.MULTILINE)
_EXAMPLE = re.compile(r"^>>> .*(?:\n.+)*", re.MULTILINE)


class _Text(str):
    """A default as a reader would type it."""

    def __repr__(self) -> str:
        return str(self)


def _signature(target: Any) -> inspect.Signature:
    """Without types or `self`, and with a function or a class that is a default by its name."""
    if inspect.isclass(target) and not inspect.isfunction(target.__init__):
        return inspect.Signature()
    shown = []
    for parameter in inspect.signature(target).parameters.values():
        default = parameter.default
        if default is not parameter.empty and hasattr(default, "__name__"):
            default = _Text(default.__name__)
        if parameter.name != "self":
            shown.append(parameter.replace(annotation=parameter.empty, default=default))
    return inspect.Signature(shown)


def _table(arguments: str, signature: inspect.Signature) -> str:
    rows = ["| argument | meaning |", "|---|---|"]
    for entry in re.split(r"\n(?! )", textwrap.dedent(arguments).strip()):
        name, _, meaning = " ".join(entry.split()).replace("|", r"\|").partition(": ")
        parameter = signature.parameters.get(name)
        if parameter and parameter.default is not parameter.empty and parameter.default is not None:
            meaning += f" Default: `{parameter.default!r}`."
        rows.append(f"| `{name}` | {meaning} |")
    return "\n".join(rows) + "\n"


def _help(target: Any, signature: inspect.Signature) -> str:
    text = _EXAMPLE.sub("```pycon\n\\g<0>\n```", inspect.getdoc(target) or "")
    return _ARGUMENTS.sub(lambda found: _table(found[1], signature), text)


def _is_ours(target: Any) -> bool:
    return getattr(target, "__module__", "").startswith("rftheory")


def _members(owner: type) -> Iterator[tuple[str, Any]]:
    """The methods and properties that the package defines and documents."""
    ours = filter(_is_ours, owner.__mro__)
    for name in sorted({name for base in ours if base is not Record for name in vars(base)}):
        member = getattr(owner, name, None)
        # scikit-learn puts methods of its own on each subclass.
        is_method = inspect.isroutine(member) and _is_ours(member)
        is_code = is_method or isinstance(member, property | cached_property)
        if is_code and member.__doc__ and not name.startswith("_"):
            yield name, member


def _entry(name: str, target: Any, level: int = 3) -> Iterator[str]:
    yield f'{"#" * level} `{name}` {{ id="{name}" }}'
    if isinstance(target, rftheory.Model):
        listed = ", ".join(f"`{parameter}`" for parameter in target.parameters)
        yield f"A built-in [`Model`](#rf.Model), with the parameters {listed}."
    elif isinstance(target, property | cached_property):
        yield _help(target, inspect.Signature())
    elif callable(target):
        signature = _signature(target)
        yield f"```python\n{name.rpartition('.')[2]}{signature}\n```\n\n{_help(target, signature)}"
        for attribute, member in _members(target) if inspect.isclass(target) else ():
            yield from _entry(f"{name}.{attribute}", member, level + 1)
    else:
        yield f"```python\n{target!r}\n```"


def reference(modules: dict[str, ModuleType]) -> str:
    parts, documented = [], []
    for prefix, module in modules.items():
        parts += [f"## `{prefix}`", inspect.getdoc(module) or ""]
        for name in sorted(module.__all__, key=str.lower):
            if not name.startswith("_") and not inspect.ismodule(target := getattr(module, name)):
                parts += _entry(f"{prefix}.{name}", target)
                documented.append(target)

    functions = filter(inspect.isfunction, documented)
    returned = {inspect.signature(function).return_annotation for function in functions}
    unlisted = returned - {*filter(inspect.isclass, documented)}
    parts += ["## What functions return", "You get these from a function, and do not make them."]
    for kind in sorted(filter(inspect.isclass, unlisted), key=lambda kind: kind.__name__):
        if _is_ours(kind):
            parts += [
                f'### `{kind.__name__}` {{ id="{kind.__name__}" }}',
                inspect.getdoc(kind) or "",
            ]
            for attribute, member in _members(kind):
                parts += _entry(f"{kind.__name__}.{attribute}", member, 4)
    return "\n\n".join(parts)


def on_page_markdown(markdown: str, **_: object) -> str:
    return markdown.replace(MARKER, reference(MODULES)) if MARKER in markdown else markdown
