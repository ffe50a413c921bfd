"""The symbols of the theory. Each is named as its keyword argument and typeset as in the paper."""

import re
from functools import cached_property
from typing import Any

import sympy as sp
from sympy.printing.pretty.stringpict import prettyForm

from rftheory.core import trees
from rftheory.symbolic.algebra.linked import Linked

# name: (LaTeX, Unicode)
NOTATION = {
    "p_over_n": (r"\left(P/N\right)", "(P/N)"),
    "p_over_d": (r"\left(P/D\right)", "(P/D)"),
    "n_over_d": (r"\psi_{2}", "ψ₂"),
    "psi1": (r"\psi_{1}", "ψ₁"),
    "ridge": (r"\lambda", "λ"),
    "k": ("K", "K"),
    "signal": ("F", "F"),
    "noise_std": (r"\tau", "τ"),
    "nonlinear": (r"F_{\star}", "F★"),
    "mu0": (r"\mu_{0}", "μ₀"),
    "mu1": (r"\mu_{1}", "μ₁"),
    "mu_star": (r"\mu_{\star}", "μ★"),
    "width": ("P", "P"),
    "samples": ("N", "N"),
    "input_dim": ("D", "D"),
    "subsample": (r"\varphi", "φ"),
    "shared_features": ("f", "f"),
    "time": ("t", "t"),
    "step": ("s", "s"),
    "momentum": (r"\mu", "μ"),
    "rate": (r"\mathrm{rate}", "rate"),
    "batch_size": (r"\mathrm{batch}", "batch"),
    "batch_noise": ("c", "c"),
    "outputs": ("C", "C"),
    "readout_variance": ("v", "v"),
    "from_start": (r"\xi_{\mathrm{start}}", "ξ_start"),
    "from_batches": (r"\xi_{\mathrm{batches}}", "ξ_batches"),
    "phi": (r"\phi", "φ"),
    "psi": (r"\psi", "ψ"),
    "alpha": (r"\alpha", "α"),
    "beta": (r"\beta", "β"),
    "rho": (r"\rho", "ρ"),
    "omega": (r"\omega", "ω"),
    "Gamma": (r"\Gamma", "Γ"),
    "a_tilde": (r"\tilde{a}", "ã"),
    "b_tilde": (r"\tilde{b}", "b̃"),
    "Delta_tilde": (r"\tilde{\Delta}", "Δ̃"),
    "E_tilde": (r"\tilde{E}", "Ẽ"),
    "split": (r"\mathrm{split}", "split"),
    "zeta": (r"\zeta", "ζ"),
    "Delta": (r"\Delta", "Δ"),
    "kappa": (r"\kappa", "κ"),
    "kappa1": (r"\kappa_{1}", "κ₁"),
    "df": (r"\mathrm{df}", "df"),
    "df2": (r"\mathrm{df}_{2}", "df₂"),
    "single": (r"E_{\mathrm{one}}", "E_one"),
    "pair": (r"E_{\mathrm{pair}}", "E_pair"),
    "bias": (r"\xi_{\mathrm{Bias}}", "ξ_Bias"),
    "samp": (r"\xi_{\mathrm{Samp}}", "ξ_Samp"),
    "init": (r"\xi_{\mathrm{Init}}", "ξ_Init"),
    "noise": (r"\xi_{\mathrm{Noise}}", "ξ_Noise"),
    "total": (r"E_{\mathrm{test}}", "E_test"),
    "single_total": (r"E_{\mathrm{test}}^{K=1}", "E_test[K=1]"),
    "chi": (r"\chi_{K}", "χ"),
    "train": (r"E_{\mathrm{train}}", "E_train"),
    "flip": (r"\varepsilon", "ε"),
    "nu": (r"\nu", "ν"),
    "A2": ("A_{2}", "A₂"),
    "xi": (r"\xi", "ξ"),
    "ell": (r"\ell", "ℓ"),
    "own": (r"\sigma_{\mathrm{own}}", "σ_own"),
    "direct": (r"\sigma_{0}", "σ₀"),
    "mean_pull": (r"\bar{e}", "ē"),
    "mean": (r"\mathbb{E}", "E"),
    "var": (r"\mathrm{Var}", "Var"),
    "u_bar": (r"\bar{u}", "ū"),
    "v_k": (r"v_{K}", "v_K"),
    "error": (r"\mathrm{error}", "error"),
    "kappa_bar": (r"\bar{\kappa}", "κ̄"),
    "rise_G": (r"\hat{G}", "Ĝ"),
    "rise_B": (r"\hat{B}", "B̂"),
    "sigma": (r"\sigma", "σ"),
    "best_k": (r"K^{*}", "K_best"),
    "V_inf": (r"V_{\infty}", "V∞"),
    "B_inf": (r"B_{\infty}", "B∞"),
    "rest": ("r", "r"),
    "log_x": (r"\log x", "log x"),
    "gamma": (r"\gamma", "γ"),
    "eta": (r"\eta", "η"),
    "repeats": ("n", "n"),
    "power": ("{w^{2}}", "w²"),
    "covariance": ("C", "C"),
    "b_own": (r"\hat{b}", "b̂"),
    "s_mean": (r"\bar{s}", "s̄"),
    "disagreement": (r"\mathrm{Dis}", "Dis"),
}
_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")


def notation(name: str) -> tuple[str, str]:
    """The LaTeX and Unicode spellings of a name. A suffix such as _12 or _ab names members.

    Before that, one such as _l3 names a layer.
    """
    if match := re.fullmatch(r"\(d(.+)/d(\w+)\)", name):
        (latex, text), (by, by_text) = notation(match[1]), notation(match[2])
        by = by if match[2] in NOTATION else rf"\mathrm{{{re.sub('[^A-Za-z0-9]', '', by)}}}"
        return rf"(\partial_{{{by}}} {latex})", f"(∂{text}/∂{by_text})"
    if name.startswith("test_") and not name.endswith("_prime"):
        latex, text = notation(name.removeprefix("test_"))
        return rf"{{{{{latex}}}^{{\dagger}}}}", f"{text}†"
    if match := re.fullmatch(r"(\w+)_l(\d+)(?:_(\d+))?", name):
        (latex, text), members = notation(match[1]), match[3] or ""
        latex = f"{{{latex}}}" if "_" in latex else latex
        lowered = members.translate(_SUBSCRIPTS)
        return f"{latex}_{{{members}[{match[2]}]}}", f"{text}{lowered}[{match[2]}]"
    if match := re.fullmatch(r"(\w+)_(next|prime)", name):
        latex, text = notation(match[1])
        latex, text = (f"({latex})", f"({text})") if text.startswith("log") else (latex, text)
        return f"{latex}'", f"{text}′"
    if name in NOTATION or not (match := re.fullmatch(r"(\w+)_(\d+|a|b|ab|ba)", name)):
        return NOTATION.get(name, (name, name))
    (latex, text), members = notation(match[1]), match[2]
    lowered = members.translate(_SUBSCRIPTS) if members.isdigit() else f"_{members}"
    return f"{latex}_{{{members}}}", text + lowered


# The order in which factors and summands are printed; other names follow alphabetically.
# `subs` takes a dict in this order too, and P/D must be set while N/D is still a symbol.
_ORDER = (
    "signal nonlinear noise_std k subsample shared_features psi1 p_over_n p_over_d n_over_d width "
    "samples p N ridge mu1 mu_star zeta Delta B s c"
)


def print_order(name: str) -> tuple[int, int, str]:
    order = _ORDER.split()
    return 2, order.index(name) if name in order else len(order), name


class Notated(sp.Symbol):
    """A symbol that SymPy's own printers typeset by `NOTATION`."""

    @cached_property
    def _hash(self) -> int:
        """An ordinary namesake's, and one for both budgets, so that a search meets `_Listed`."""
        name = "p_over_n" if self.name in BUDGETS else self.name
        return hash(sp.Symbol(name, **self.assumptions0))

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return self is other or super().__eq__(_unlisted(other))

    @property
    def free_symbols(self) -> set[sp.Basic]:
        return {_LISTED.get(self, self)}

    def class_key(self) -> tuple[int, int, str]:
        return print_order(self.name)

    def _eval_subs(self, old: sp.Basic, new: sp.Basic) -> sp.Basic | None:
        return new if as_parameter(old) == self else super()._eval_subs(old, new)

    def _latex(self, printer: Any) -> str:
        return notation(self.name)[0]

    def _pretty(self, printer: Any) -> prettyForm:
        return prettyForm(notation(self.name)[1] if printer._use_unicode else self.name)


class _LinkedNotated(Linked, Notated):
    """Both."""

    def _eval_subs(self, old: sp.Basic, new: sp.Basic) -> sp.Basic | None:
        if self == p_over_n and as_parameter(old) == p_over_d != old:
            # In a dict, the name "n_over_d" would go first, and this would bring N/D back.
            raise ValueError(
                "the formulas hold the budget as p_over_n; to set P/D, give subs the symbol "
                "derive().symbols.p_over_d, and not its name"
            )
        return new if as_parameter(old) == self else super()._eval_subs(as_parameter(old), new)

    def _eval_derivative(self, by: sp.Basic) -> sp.Expr:
        return super()._eval_derivative(as_parameter(by) if isinstance(by, Linked) else by)


class _Listed(Notated):
    """A parameter as `free_symbols` lists it. It equals the parameter.

    `diff`, `solve`, `series` and `integrate` look for their variable in that set, and if it is
    absent they answer before any hook is called. So the set's own comparison has to refuse. The
    parameter itself must not, since SymPy's cache compares it with every namesake.
    """

    __hash__ = Notated.__hash__

    def __eq__(self, other: Any) -> bool:
        if type(other) is sp.Symbol and hash(other) == hash(self):
            raise ValueError(
                f"your Symbol({other.name!r}) is not the formula's {other.name}, so SymPy would "
                f"take one of them for a constant. Use derive().symbols.{other.name}, or give a "
                "symbol of your own another name"
            )
        if type(other) is _LinkedNotated and {self.name, other.name} == BUDGETS:
            ratio = "/" if self.name == "p_over_n" else "*"
            raise ValueError(
                f"the expression holds the budget as {self.name}, so SymPy would take it for a "
                f"constant in {other.name}. With S = derive().symbols, first write it as "
                f"expr.subs(S.{self.name}, S.{other.name} {ratio} S.n_over_d)"
            )
        return BY_NAME[self.name] == other

    def __ne__(self, other: object) -> bool:
        return BY_NAME[self.name] != other


class _LinkedListed(Linked, _Listed):
    """Both."""


def _unlisted(symbol: object) -> object:
    return BY_NAME[symbol.name] if isinstance(symbol, _Listed) else symbol


BUDGETS = {"p_over_n", "p_over_d"}
_LINKED = (
    "p_over_n p_over_d n_over_d ridge width samples input_dim subsample time kappa p N k mu1 "
    "mu_star"
)


def positive(names: str) -> list[sp.Symbol]:
    # Zero is reached as a limit, so SymPy may treat every one of these as strictly positive.
    kinds = (
        (name, _LinkedNotated if name in _LINKED.split() else Notated) for name in names.split()
    )
    return [kind(name, positive=True) for name, kind in kinds]


# What a user chooses.
p_over_n, p_over_d, n_over_d, ridge, k = positive("p_over_n p_over_d n_over_d ridge k")
signal, noise_std, nonlinear, mu1, mu_star = positive("signal noise_std nonlinear mu1 mu_star")
width, samples, input_dim, subsample, time = positive("width samples input_dim subsample time")
split = Notated("split", nonnegative=True)
shared_features = _LinkedNotated("shared_features", nonnegative=True)
Linked.by_name["n_over_d"] = n_over_d
PARAMETERS = (
    p_over_n, p_over_d, n_over_d, width, samples, input_dim, ridge, k, subsample, shared_features,
    time, signal, noise_std, nonlinear, mu1, mu_star, split,
)  # fmt: skip

BY_NAME = {parameter.name: parameter for parameter in PARAMETERS}
_LISTED = {
    symbol: (_LinkedListed if isinstance(symbol, Linked) else _Listed)(name, **symbol.assumptions0)
    for name, symbol in BY_NAME.items()
}


def as_parameter(symbol: sp.Basic) -> sp.Basic:
    """Ours, for an ordinary symbol with a parameter's name. `subs` makes one of a string."""
    if isinstance(symbol, Linked) and symbol.name == kappa.name:
        return kappa
    return BY_NAME.get(symbol.name, symbol) if type(symbol) is sp.Symbol else _unlisted(symbol)


# Any spectrum: sizes, the effective ridge, and the positive quantities that the terms are made of.
p, N, D, kappa = positive("p N D kappa")
df, df2, h, a, b, Delta, B, u = positive("df df2 h a b Delta B u")


def _substituted(function: sp.Expr, old: sp.Basic, new: sp.Basic) -> sp.Basic | None:
    """A user writes df(κ), and what replaces it, in the κ of `derive().symbols`."""
    if old.func == function.func and old != function == old.func(*map(as_parameter, old.args)):
        return new.xreplace({old.args[0]: kappa})
    return sp.Function._eval_subs(function, old, new)


df_of_kappa, t_of_kappa = (
    sp.Function(name, __dict__={"_eval_subs": _substituted})(kappa) for name in ("df", "t")
)

# The paper's spectrum.
psi1, zeta, g, x, y, s, c, z, d = positive("psi1 zeta g x y s c z d")


def symbols_in(*exprs: sp.Basic) -> set[sp.Symbol]:
    """`free_symbols`, with each parameter as itself, to build further expressions from."""
    return set(map(_unlisted, trees.free_symbols(exprs)))


TERMS = ("bias", "samp", "init", "noise")


def of_members(symbol: sp.Symbol, members: str) -> sp.Symbol:
    """The same quantity for the member or the pair with this subscript, if it has one."""
    return Notated(f"{symbol.name}_{members}", positive=True) if members else symbol


def at_layer(symbol: sp.Symbol, layer: int) -> sp.Symbol:
    """The same quantity in one layer, counted from 1. It is typeset as x[1]."""
    return Notated(f"{symbol.name}_l{layer}", positive=True)


def tested(symbol: sp.Symbol) -> sp.Symbol:
    """The same sum on shifted test inputs. It is typeset with a dagger."""
    return Notated(f"test_{symbol.name}", positive=True)


def slope_of(symbol: sp.Symbol, by: sp.Symbol) -> sp.Symbol:
    """The name of a derivative."""
    return Notated(f"(d{symbol.name}/d{re.sub(r'[^A-Za-z0-9_]', '_', by.name)})")
