"""Write the stubs that show editors each question's types: `python -m rftheory.api.generate`.

It also rewrites the tables in docs/combinations.md and docs/parameters.md.
"""

import inspect
import re
import textwrap
from importlib import import_module
from itertools import groupby
from pathlib import Path

from rftheory.api import tables
from rftheory.api.asking import Entry

COMMAND = "python -m rftheory.api.generate"
PACKAGE = Path(__file__).parents[1]
TABLES = {
    "combinations.md": {"this": tables.combinations},
    "parameters.md": {
        "parameter": tables.parameters, "choice": tables.choices, "field": tables.outputs,
    },
}  # fmt: skip
"""The generated tables of each page, by the heading of their first column."""
_HEADER = f"""# Generated from rftheory.api.questions. Do not edit: run `{COMMAND}`.
# ruff: noqa
# fmt: off
from typing import Any

import pandas as pd
import xarray as xr
from jax import Array
from numpy.typing import ArrayLike

from rftheory.activations.resolution import ActivationLike
from rftheory.api import records
from rftheory.core import results
from rftheory.core.results import Floats
from rftheory.core.training import SGD
"""
_TABLE = re.compile(r"(?P<head>\| (?P<first>\w+) \|.*\n[|-]+\n)(\|.*\n)*")
_TYPES = {
    "activation": "ActivationLike", "training": "SGD", "loss": "str", "split": "bool",
    "fields": "list[str]", "max_k": "int",
}  # fmt: skip


def _stub(entry: Entry) -> str:
    question, is_traced = entry.question, entry.surface.is_traced

    def typed(parameter: inspect.Parameter) -> str:
        name, default = parameter.name, parameter.default
        kind = _TYPES.get(name, "float" if name[:4] in ("min_", "max_") else "ArrayLike")
        kind = "Any" if is_traced and "Like" in kind else kind + " | None" * (default is None)
        shown = "..." if default == float("inf") else repr(default)
        return (
            name
            if name == "self"
            else f"{name}: {kind}" + f" = {shown}" * (default is not parameter.empty)
        )

    parameters = list(entry.signature.parameters.values())
    listed = [typed(parameter) for parameter in parameters]
    listed.insert(sum(p.kind is not p.KEYWORD_ONLY for p in parameters), "*")
    returns = question.returns
    if not isinstance(returns, str):
        values = (
            f"[{'Array' if is_traced else 'Floats'}]" if hasattr(returns, "__parameters__") else ""
        )
        returns = f"{returns.__module__.rpartition('.')[2]}.{returns.__name__}{values}"
    summary = " ".join(entry.summary.partition("\n\n")[0].split())
    text = f'def {question.name}({", ".join(listed)}) -> {returns}:\n    """{summary}"""\n'
    return textwrap.indent(text, "    " if entry.surface.owner else "")


def _module(name: str) -> str:
    parts = [_HEADER]
    for owner, entries in groupby(import_module(name).ENTRIES, lambda entry: entry.surface.owner):
        if owner:
            parts.append(f"\nclass {owner}:\n")
            parts.append(
                "    def __init__(self, source: Any) -> None: ...\n" * ("Kernels" in owner)
            )
        parts += ["\n" * (not owner), *map(_stub, entries)]
    return "".join(parts)


def _page(path: Path) -> str:
    """Its text, with the rows of its generated tables written afresh."""

    def rewritten(table: re.Match[str]) -> str:
        if not (rows := TABLES[path.name].get(table["first"])):
            return table[0]
        escaped = ([cell.replace("|", r"\|") for cell in row] for row in rows())
        return table["head"] + "".join(f"| {' | '.join(row)} |\n" for row in escaped)

    return _TABLE.sub(rewritten, path.read_text(encoding="utf-8"))


def generated_files() -> dict[Path, str]:
    modules = ("api.gaussian", "api.methods", "kernels")
    stubs = {PACKAGE / f"{m.replace('.', '/')}.pyi": _module(f"rftheory.{m}") for m in modules}
    return stubs | {(page := PACKAGE.parent / "docs" / name): _page(page) for name in TABLES}


if __name__ == "__main__":
    for path, text in generated_files().items():
        path.write_text(text, encoding="utf-8")
        print(f"wrote {path}")
