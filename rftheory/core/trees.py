"""Walks over an expression that visit each distinct part once.

A high derivative repeats its parts thousands of times, and SymPy's own walks visit every repeat.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from typing import Any

import sympy as sp


def levels(*exprs: sp.Basic) -> Iterator[set[sp.Basic]]:
    level = set(exprs)
    while level:
        yield level
        level = {part for node in level for part in node.args}


def nodes(*exprs: sp.Basic) -> set[sp.Basic]:
    return set().union(*levels(*exprs))


def atoms(expr: sp.Basic, kind: Any) -> set[Any]:
    return {node for node in nodes(expr) if isinstance(node, kind)}


def free_symbols(exprs: Iterable[sp.Basic]) -> set[sp.Symbol]:
    every = sp.Tuple(*exprs)
    found = nodes(every)
    if any(hasattr(node, "bound_symbols") for node in found):
        return every.free_symbols
    return {node for node in found if node.is_Symbol}


def rebuilt(expr: sp.Basic, change: Callable[[sp.Basic], sp.Basic]) -> sp.Basic:
    """With `change` applied to every part, from the leaves up."""

    @cache
    def visit(node: sp.Basic) -> sp.Basic:
        parts = tuple(map(visit, node.args))
        is_same = all(new is old for new, old in zip(parts, node.args, strict=True))
        return change(node if is_same else node.func(*parts))

    return visit(expr)


def renamed(expr: sp.Basic, symbols: Mapping[sp.Symbol, sp.Basic]) -> sp.Basic:
    changes = {old: new for old, new in symbols.items() if old != new}
    return rebuilt(expr, lambda node: changes.get(node, node)) if changes else expr
