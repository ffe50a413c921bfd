"""LaTeX that fits a paper's column: long formulas broken into lines, and words made ASCII."""

import re
import textwrap
import unicodedata
from collections.abc import Iterable, Iterator

import sympy as sp

from rftheory.symbolic.printing.latex_names import latex
from rftheory.symbolic.printing.natural import ordered_terms, with_p_over_d

COLUMN = 385
"""In points at a 10-point type size: 5.5 inches, less a margin for the error of `_width`."""
_LETTER, _SCRIPT, _OPERATOR, _BRACKETS = 6.8, 4.8, 13, 13
_WIDEST_LEFT = 60
_GREEK = "αβγδΓΔζηθκλμξπρστχψωΦ"
_COMMANDS = {
    letter: "\\" + (name.title() if letter.isupper() else name.lower())
    for letter in _GREEK
    for name in unicodedata.name(letter).split()[-1:]
} | {
    "λ": r"\lambda", "φ": r"\varphi", "Σ": r"\sum", "∞": r"\infty", "→": r"\to", "∂": r"\partial",
    "≤": r"\le", "≥": r"\ge", "·": r"\cdot", "×": r"\times", "★": r"_\star", "−": "-", "′": "'",
    "Ẽ": r"\tilde{E}", "ᵀ": r"^\top", "ⁿ": "^n", "†": r"^\dagger",
}  # fmt: skip
_DIGITS = str.maketrans("₀₁₂₃₄₅₆₇₈₉⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789" * 2 + "-")


def _as_math(word: str) -> str:
    word = re.sub(r"_([A-Za-z]{2,})", r"_{\1}", word)
    word = re.sub(r"(?<![A-Za-z])(df|min)(?![a-z])", r"\\mathrm{\1}", word)
    word = re.sub("[⁰¹²³⁴-⁹⁻]+", r"^{\g<0>}", re.sub("[₀-₉]+", r"_{\g<0>}", word)).translate(
        _DIGITS
    )
    return "".join(f"{_COMMANDS[c]} " if c in _COMMANDS else c for c in word).strip()


def words(text: str) -> str:
    """One of our own explanations, with its symbols set as mathematics."""
    found = []
    for word in text.split():
        body, stop = re.fullmatch(r"(.*?)([.,:;]?)", word).groups()  # type: ignore[union-attr]
        is_math = not body.isascii() or re.search(r"[_=<>+/]|^\(?[B-Zb-z]\)?$|\w\(", body)
        found.append(f"${_as_math(body)}${stop}" if is_math else word)
    return " ".join(found).replace("$ $", " ")


def _width(expr: sp.Basic) -> float:
    if expr.is_Add:
        return sum(map(_width, expr.args)) + _OPERATOR * (len(expr.args) - 1)
    if expr.is_Mul or (expr.is_Pow and expr.exp.is_negative):
        above, below = sp.fraction(expr)
        if below != 1:
            return max(_width(above), _width(below)) + 6
        factors = (_width(f) + _BRACKETS * f.is_Add for f in expr.args if f != -1)
        return sum(factors) + 4 * expr.could_extract_minus_sign()
    if expr.is_Pow:
        return (
            _width(expr.base)
            + _SCRIPT
            + _BRACKETS * (expr.base.is_Add or expr.exp.q > 1 if expr.exp.is_Rational else 1)
        )
    text = re.sub(r"\\(left|right|mathrm|operatorname|tilde)", "", latex(expr))
    main, *scripts = re.split("[_^]", re.sub(r"\\[A-Za-z]+", "x", text), maxsplit=1)
    is_one_name = expr.is_Atom or hasattr(expr, "symbol")
    counts = [len(re.sub(r"[{}_^ ]", "", part)) for part in (main, "".join(scripts))]
    return _LETTER * counts[0] + (5.5 if is_one_name else _LETTER) * counts[1]


Piece = tuple[str, float]


def _pieces(expr: sp.Expr, room: float) -> list[Piece]:
    """The expression in parts that each fit, and between which a line may be broken."""
    if _width(expr) <= room or not (expr.is_Add or expr.is_Mul or expr.is_Pow):
        return [(latex(expr), _width(expr))]
    found: list[Piece] = []
    if expr.is_Add:
        for term in ordered_terms(expr):
            is_negative = term.could_extract_minus_sign()
            size = -term if is_negative else term
            (text, width), *rest = (_bracketed if size.is_Add else _pieces)(size, room - _OPERATOR)
            sign = "- " if is_negative else "+ " if found else ""
            found += [(sign + text, width + _OPERATOR), *rest]
        return found
    if expr.is_Pow:
        return _bracketed(expr.base, room, f"^{{{latex(expr.exp)}}}")
    factors = sorted(sp.Mul.make_args(with_p_over_d(expr)), key=_width)
    while len(factors) > 1 and _width(sp.Mul(*factors[:2])) <= room - _OPERATOR:
        factors[:2] = [sp.Mul(*factors[:2], evaluate=not factors[1].is_Add)]
    for factor in factors:
        (text, width), *rest = (_bracketed if factor.is_Add else _pieces)(factor, room - _OPERATOR)
        found += [((r"\times " if found else "") + text, width + _OPERATOR), *rest]
    return found


def _bracketed(expr: sp.Expr, room: float, power: str = "") -> list[Piece]:
    found = _pieces(expr, room - _BRACKETS)
    found[0] = (r"\Bigl(" + found[0][0], found[0][1] + _BRACKETS / 2)
    found[-1] = (found[-1][0] + r"\Bigr)" + power, found[-1][1] + _BRACKETS * (1 if power else 0.5))
    return found


def _lines(expr: sp.Expr, room: float) -> Iterator[str]:
    line, used = "", 0.0
    for text, width in _pieces(expr, room):
        if line and used + width > room:
            yield line
            line, used = "", 0.0
        line, used = f"{line} {text}".strip(), used + width
    yield line


def rows(equations: Iterable[sp.Eq]) -> list[str]:
    """The rows of an `aligned` block. A long left side goes to the right, to be broken."""
    sides = [
        eq.args[::-1] if _width(eq.lhs) > _WIDEST_LEFT >= _width(eq.rhs) else eq.args
        for eq in equations
    ]
    room = COLUMN - max((_width(left) for left, _ in sides), default=0) - 2 * _OPERATOR
    found = []
    for left, right in sides:
        first, *others = _lines(right, room)
        found += [f"{latex(left)} &= {first}", *(rf"&\quad {{}}{line}" for line in others)]
    return found


def text_rows(text: str) -> list[str]:
    """Words as rows of an `aligned` block, which MathJax can also show."""
    return [rf"&\text{{{words(line)}}}" for line in textwrap.wrap(text, 60)]


def aligned(lines: Iterable[str]) -> str:
    return "\\begin{aligned}\n" + " \\\\\n".join(f"  {line}" for line in lines) + "\n\\end{aligned}"
