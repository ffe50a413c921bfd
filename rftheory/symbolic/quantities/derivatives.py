"""Total derivatives of high order, in a time that grows with an expression's distinct parts."""

from collections.abc import Callable
from functools import cache

import sympy as sp

from rftheory.core import trees
from rftheory.symbolic.quantities.quantities import Quantity

MOST_ORDER, MOST_LEAVES, MOST_DEPTH = 6, 2_000_000, 100


def chain_rule(expr: sp.Expr, of_leaf: Callable[[sp.Expr], sp.Expr]) -> sp.Expr:
    """A derivative repeats its parts many times over, and `diff` would work on each repeat."""

    @cache
    def slope(node: sp.Expr) -> sp.Expr:
        if node.is_Add:
            return sp.Add(*map(slope, node.args))
        if node.is_Mul:
            parts = ((i, slope(factor)) for i, factor in enumerate(node.args))
            return sp.Add(
                *(sp.Mul(*node.args[:i], p, *node.args[i + 1 :]) for i, p in parts if p != 0)
            )
        if node.is_Pow and node.exp.is_number:
            return node.exp * node.base ** (node.exp - 1) * slope(node.base)
        return of_leaf(node)

    return slope(expr)


def leaves(expr: sp.Basic) -> int:
    @cache
    def count(node: sp.Basic) -> int:
        return 1 if isinstance(node, Quantity) else sum(map(count, node.args)) or 1

    return count(expr)


def check_size(expr: sp.Basic) -> None:
    if sum(1 for _ in trees.levels(expr)) > MOST_DEPTH or leaves(expr) > MOST_LEAVES:
        raise ValueError(
            f"expr is past the limit of {MOST_DEPTH} levels of nesting or {MOST_LEAVES:,} symbols; "
            "compile its parts one by one, and combine them in JAX"
        )


def derivative(expr: sp.Expr, by: sp.Symbol, order: int) -> sp.Expr:
    size = leaves(expr)
    for taken in range(1, order + 1):
        expr, before = chain_rule(expr, lambda leaf: leaf.diff(by)), size
        size = leaves(expr)
        if taken < order and size * size / before > MOST_LEAVES:
            raise ValueError(
                f"past order {taken} this derivative would be too large to use; take higher ones "
                "as numbers, with jax.grad on rftheory.to_jax(expr) or on rftheory.kernels.risk"
            )
    return expr
