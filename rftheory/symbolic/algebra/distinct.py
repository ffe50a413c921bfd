"""The share of the rows that a bootstrap reaches, as one factor that keeps its digits."""

from typing import Any

import sympy as sp
from sympy.codegen.cfunctions import expm1


class Distinct(sp.Function):
    """1 − e^(−φ), for φN draws with replacement from N rows. It is typeset as δ(φ)."""

    is_positive = True

    def written(self) -> sp.Expr:
        return 1 - sp.exp(-self.args[0])

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return sp.exp(-self.args[0])

    def _eval_evalf(self, prec: int) -> sp.Expr | None:
        return self.written()._eval_evalf(prec + 64) if self.args[0].is_number else None

    def _eval_as_leading_term(self, variable: sp.Symbol, *args: Any, **options: Any) -> sp.Expr:
        leading = self.args[0].as_leading_term(variable)
        return leading if leading.has(variable) else self.func(leading)

    def _sympystr(self, printer: Any) -> str:
        return f"({printer._print(self.written())})"

    def _line(self, printer: Any) -> str:
        return f"δ({printer._print(self.args[0])})"

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        return rf"\delta({printer._print(self.args[0])})" + (f"^{{{exp}}}" if exp else "")

    def _pythoncode(self, printer: Any) -> str:
        return f"(-{printer._print(expm1(-self.args[0], evaluate=False))})"

    _numpycode = _mpmathcode = _jaxcode = _lambdacode = _pythoncode
