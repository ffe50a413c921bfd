"""The one code generator: SymPy expressions in, the source of a JAX function out."""

from collections.abc import Mapping, Sequence
from typing import Any

import sympy as sp
from sympy.printing.codeprinter import PrintMethodNotImplementedError
from sympy.printing.numpy import JaxPrinter

PRELUDE = """\
from typing import Any

import jax.numpy as jnp
from jax import Array
"""
SPECIAL_PRELUDE = PRELUDE + "from jax.scipy import special\n"


class _Printer(JaxPrinter):
    """Floating-point constants only, and functions that accept arrays."""

    def _module_format(self, name: str, register: bool = True) -> str:
        if name.startswith("math."):
            # SymPy falls back on the math module, which fails on arrays.
            special = {"erf": "erf", "erfc": "erfc", "gamma": "gamma", "lgamma": "gammaln"}
            if name[5:] not in special:
                raise PrintMethodNotImplementedError(f"Unsupported: {name[5:]}")
            return f"special.{special[name[5:]]}"
        return name.replace("jax.numpy", "jnp")

    def _print_Rational(self, expr: sp.Rational) -> str:
        return repr(float(expr))

    _print_Half = _print_Float = _print_Integer = _print_Zero = _print_Rational

    def _as_ordered_terms(self, expr: sp.Add, order: Any = None) -> list[sp.Expr]:
        """In 1 − φ + tiny, the simple terms go first: they cancel exactly, and the rest is kept."""
        terms = super()._as_ordered_terms(expr, order)
        has_number = any(term.is_Number for term in terms)
        return (
            sorted(terms, key=lambda term: len(term.free_symbols))
            if has_number and len(terms) > 2
            else terms
        )

    def _print_Pow(self, expr: sp.Pow, rational: bool = False) -> str:
        if not expr.exp.is_Integer:
            return super()._print_Pow(expr, rational)
        # An integer exponent multiplies, and is differentiable at zero.
        base = self.parenthesize(expr.base, sp.printing.precedence.PRECEDENCE["Pow"])
        power = base if abs(expr.exp) == 1 else f"{base}**{abs(expr.exp)}"
        return power if expr.exp > 0 else f"(1.0/{power})"

    def _print_Piecewise(self, expr: sp.Piecewise) -> str:
        code = "jnp.nan"
        for value, condition in reversed(expr.args):
            branch = self._print(value)
            code = (
                branch
                if condition is sp.true
                else f"jnp.where({self._print(condition)}, {branch}, {code})"
            )
        return code

    def _print_And(self, expr: sp.And) -> str:
        return "(" + " & ".join(map(self._print, expr.args)) + ")"

    def _print_Or(self, expr: sp.Or) -> str:
        return "(" + " | ".join(map(self._print, expr.args)) + ")"

    def _print_Abs(self, expr: sp.Abs) -> str:
        return f"jnp.abs({self._print(expr.args[0])})"

    def _print_Max(self, expr: sp.Max) -> str:
        return self._expand_fold_binary_op("jax.numpy.maximum", expr.args)

    def _print_Min(self, expr: sp.Min) -> str:
        return self._expand_fold_binary_op("jax.numpy.minimum", expr.args)

    def _print_InfiniteUnlessZero(self, expr: sp.Function) -> str:
        return f"jnp.where({self._print(expr.args[0])} > 0.0, jnp.inf, 0.0)"


def function_source(
    name: str, arguments: Sequence[sp.Symbol], outputs: Mapping[str, sp.Expr], doc: str = "",
    returns_arrays: bool = True,
) -> str:  # fmt: skip
    """A function that returns `outputs` as a tuple, computing common subexpressions once."""
    if unbound := sp.Tuple(*outputs.values()).free_symbols - set(arguments):
        raise ValueError(f"{name} depends on {sorted(map(str, unbound))}, which are not arguments")
    shared, reduced = sp.cse(list(outputs.values()), sp.numbered_symbols("t"))
    printer = _Printer()
    try:
        body = [f"{symbol} = {printer.doprint(value)}" for symbol, value in shared]
        results = [printer.doprint(value) for value in reduced]
    except PrintMethodNotImplementedError as error:
        culprit = str(error).splitlines()[0].rpartition(": ")[2]
        raise ValueError(
            f"JAX has no counterpart of {culprit}; rewrite it in elementary functions, "
            "or call .doit() if it is an unevaluated derivative, sum or limit"
        ) from None
    wrap, kind = ("jnp.asarray({})", "Array") if returns_arrays else ("{}", "Any")
    rows = [
        f"    {wrap.format(code)},  # {label}" for label, code in zip(outputs, results, strict=True)
    ]
    parameters = ", ".join(f"{symbol}: Any" for symbol in arguments)
    lines = [*([f'"""{doc}"""'] if doc else []), *body, "return (", *rows, ")"]
    return f"def {name}({parameters}) -> tuple[{kind}, ...]:\n" + "".join(
        f"    {line}\n" for line in lines
    )


def load(source: str) -> dict[str, Any]:
    """The functions in `source`, which must have come from `function_source`."""
    namespace: dict[str, Any] = {}
    exec(compile(SPECIAL_PRELUDE + source, "<rftheory generated>", "exec"), namespace)
    return namespace
