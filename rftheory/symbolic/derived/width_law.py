"""The advantage of K trained networks at a large width, from one network's bias and variance."""

from dataclasses import dataclass
from functools import cache
from types import SimpleNamespace

import sympy as sp

from rftheory.symbolic.algebra.symbols import Notated, k, slope_of
from rftheory.symbolic.printing.display import Step, Steps, Summarised, equation

# Without assumptions, so that a name or a user's own symbol finds each of them.
n, m, v, b, V, B, ends = sp.symbols("n m v b V_inf B_inf c")


@dataclass(frozen=True, repr=False, eq=False)
class WidthLaw(Summarised):
    """K members of width m against one network of width n, with as many weights between them."""

    chi: sp.Expr
    """χ_K to order 1/n, at a fixed K and for members much wider than their inputs and outputs."""
    best_k: sp.Expr
    """The real K at which `chi` peaks as n grows. It is infinite if `chi` has no peak."""
    member_width: sp.Expr
    """m at any width, where c is the number of inputs and outputs together."""
    chi_in_widths: sp.Expr
    """χ_K in n, m and K."""
    symbols: SimpleNamespace
    summary: Steps


def shown(left: str | sp.Expr, right: sp.Expr) -> sp.Eq:
    """An equation in which V∞ and B∞ are typeset."""
    return equation(left, right.xreplace({limit: Notated(limit.name) for limit in (V, B)}))


@cache
def width_law(hidden_layers: int, uncertainty: bool) -> WidthLaw:
    left = V if uncertainty else sp.S.Zero
    positive = {symbol: sp.Dummy(symbol.name, positive=True) for symbol in (n, v, b, V, ends)}
    plain = {dummy: symbol for symbol, dummy in positive.items()}

    def weights(width: sp.Expr) -> sp.Expr:
        return ends * width + (hidden_layers - 1) * width**2

    def error(width: sp.Expr, members: sp.Expr) -> sp.Expr:
        return B + b / width + (left + v / width) / members

    def peak(gain: sp.Expr) -> sp.Expr:
        (root,) = sp.solve(sp.diff(gain.xreplace(positive), k), k)
        return root.xreplace(plain)

    roots = sp.solve((k * weights(m) - weights(n)).xreplace(positive), m)
    ratios = {sp.limit(root / positive[n], positive[n], sp.oo): root for root in roots}
    ratio = next(ratio for ratio in ratios if ratio.is_positive)
    in_widths = sp.collect(sp.expand(error(n, 1) - error(m, k)), (V, v, b))
    scaled = sp.collect(sp.expand(n * in_widths.subs({V: 0, m: ratio * n})), (v, b))
    chi = in_widths.subs({v: 0, b: 0}) + scaled / n

    if uncertainty:
        # The best K grows with n, and there v's term is small beside the other two.
        best = peak(chi.subs(v, 0))
        best_k = sp.Piecewise((best, b > 0), (sp.oo, True))
        about_best = Step(
            "If b > 0, the best K grows with the width. Otherwise χ rises with K.",
            (shown("best_k", best),),
        )
    elif hidden_layers == 1:
        slope = sp.diff(chi, k)
        best_k = sp.Piecewise((1, n * slope <= 0), (sp.oo, True))
        about_best = Step(
            "χ has no peak. One network is best if b > 0, and if b < 0 each further member gains.",
            (equation(slope_of(Notated("chi"), k), slope),),
        )
    else:
        best = peak(chi)
        best_k = sp.Piecewise((sp.Max(1, best), b > 0), (sp.oo, True))
        # In the square roots of v and b it factors.
        squares = {v: positive[v] ** 2, b: positive[b] ** 2}
        height = sp.factor(chi.subs(k, best).xreplace(squares))
        height = height.xreplace({positive[name]: sp.sqrt(name) for name in squares})
        about_best = Step(
            "If v > b > 0, χ has this peak. If b ≥ v one network is best, and if b ≤ 0 then χ "
            "rises with K.",
            (equation("best_k", best), equation("chi", height)),
        )
    member_width = ratios[ratio].xreplace(plain)
    summary = Steps((
        Step(
            "Suppose that a network's bias and its variance across seeds each approach their "
            "limits as one over its width. The average of K networks of width m then has the error",
            (shown("total", error(m, k)),),
        ),
        Step(
            "Against one network of width n, they gain",
            (shown("chi", in_widths),),
        ),
        Step(
            "Let them have as many weights as that network, and be much wider than their inputs "
            "and outputs.",
            (equation(m, ratio * n), shown("chi", chi)),
        ),
        about_best,
    ))  # fmt: skip
    symbols = SimpleNamespace(n=n, m=m, k=k, v=v, b=b, V_inf=V, c=ends)
    return WidthLaw(chi, best_k, member_width, in_widths, symbols, summary)
