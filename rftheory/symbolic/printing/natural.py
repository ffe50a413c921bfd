"""What our printers do as a person would: P/N − K, and P/D for the product of P/N and N/D."""

from typing import Any

import sympy as sp
from sympy.printing.printer import Printer

from rftheory.symbolic.algebra.symbols import n_over_d, p_over_d, p_over_n


def ordered_terms(expr: sp.Expr) -> list[sp.Expr]:
    """SymPy's order, except that a sum starts with a positive term if it has one."""
    terms = expr.as_ordered_terms()
    first = next((n for n, term in enumerate(terms) if not term.could_extract_minus_sign()), 0)
    return [terms.pop(first), *terms]


def with_p_over_d(product: sp.Expr) -> sp.Expr:
    powers = dict(factor.as_base_exp() for factor in product.args)
    budget, samples = (powers.get(ratio, sp.S.Zero) for ratio in (p_over_n, n_over_d))
    if not (budget * samples).is_positive or not (budget - samples).is_number:
        return product
    common = min(budget, samples, key=abs)
    others = (f for f in product.args if f.as_base_exp()[0] not in (p_over_n, n_over_d))
    ratios = (p_over_n ** (budget - common), p_over_d**common, n_over_d ** (samples - common))
    return sp.Mul._from_args([*others, *(ratio for ratio in ratios if ratio != 1)])


def _is_decimal(number: sp.Expr) -> bool:
    """A float that was made exact reads better as it was."""
    return bool(number.is_Rational and number.q > 10**12 and number.p**2 > 10**12)


class Natural(Printer):
    def _as_ordered_terms(self, expr: sp.Expr, order: Any = None) -> list[sp.Expr]:
        return ordered_terms(expr)

    def _print_Rational(self, expr: sp.Rational) -> str:
        is_long = _is_decimal(expr)
        return self._print(sp.Float(expr, 15)) if is_long else super()._print_Rational(expr)

    def _print_Mul(self, expr: sp.Expr) -> str:
        shorter, (number, rest) = with_p_over_d(expr), expr.as_coeff_Mul()
        if _is_decimal(number):
            shorter = sp.Float(number, 15) * rest
        return super()._print_Mul(expr) if shorter is expr else self._print(shorter)
