"""`Parametrization`: how an MLP's weights and learning rates scale with its width."""

import math
import numbers
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import sympy as sp

from rftheory.core import checks
from rftheory.core.errors import unknown_name
from rftheory.symbolic import abc_rules
from rftheory.symbolic.abc_rules import HALF, Classification

MOST_LAYERS = 1000
LABELS = {
    "sp": "SP",
    "mup": "μP",
    "schut": "Schut et al.",
    "ntk": "NTK",
    "mean-field": "mean-field",
}
# a, b and c, each for the first layer, the other hidden layers and the output layer.
PRESETS = {
    "sp": ((0, 0, 0), (0, HALF, HALF), (1, 1, 1)),
    "mup": ((-HALF, 0, HALF), (HALF, HALF, HALF), (0, 0, 0)),
    "schut": ((-HALF, 0, 0), (HALF, HALF, HALF), (0, 0, 1)),
    "ntk": ((0, HALF, HALF), (0, 0, 0), (0, 0, 0)),
    "mean-field": ((0, None, 1), (0, None, 0), (-1, None, -1)),
}
_WRITTEN_NUMBER = re.compile(r"[-+]?(\d{1,15}(/[1-9]\d{0,14})?|\d{0,15}\.\d{1,20})")


@dataclass(frozen=True, init=False)
class Parametrization:
    """A layer's weights are n^(−a) w, with w ~ N(0, n^(−2b)) trained by SGD at the rate γ n^(−c).

    Each of `a`, `b` and `c` lists the hidden layers and then the output layer, or is one value for
    all. A value is a number, text such as "1/2", or a SymPy expression. `delta_backward` sends the
    output layer's backward pass through W − W(0), as Schut et al. do.

    These rules hold for SGD, and not for Adam or other adaptive optimisers.
    """

    a: tuple[sp.Expr, ...]
    b: tuple[sp.Expr, ...]
    c: tuple[sp.Expr, ...]
    delta_backward: bool

    def __init__(self, a: Any, b: Any, c: Any, delta_backward: bool = False) -> None:
        given = {"a": a, "b": b, "c": c}
        listed = {
            name: list(values)
            for name, values in given.items()
            if isinstance(values, Iterable) and not isinstance(values, str | Mapping | set)
        }
        lengths = {len(values) for values in listed.values()}
        if len(lengths) != 1 or not 2 <= min(lengths) <= MOST_LAYERS + 1:
            found = ", ".join(f"{name} has {len(values)}" for name, values in listed.items())
            raise ValueError(
                f"a, b and c must list the same 2 to {MOST_LAYERS + 1:,} layers, the output layer "
                f"last; {found or 'none is a list'}"
            )
        for name, value in given.items():
            values = listed.get(name, [value] * min(lengths))
            object.__setattr__(self, name, tuple(_exact(name, each) for each in values))
        object.__setattr__(self, "delta_backward", checks.flag("delta_backward", delta_backward))

    @classmethod
    def named(cls, name: str, hidden_layers: int | None = None) -> "Parametrization":
        """One of "sp", "ntk", "mup", "mean-field" and "schut".

        There are two hidden layers by default, but mean-field is defined only for one.
        """
        spelled = {label.lower(): key for key, label in LABELS.items()}
        key = spelled.get(str(name).lower(), str(name).lower().replace("_", "-"))
        if key not in PRESETS:
            raise ValueError(unknown_name("parametrization", name, PRESETS))
        default = 1 if key == "mean-field" else 2
        depth = default if hidden_layers is None else hidden_layers
        depth = checks.whole_number("hidden_layers", depth, MOST_LAYERS)
        if key == "mean-field" and depth != 1:
            raise ValueError("mean-field needs hidden_layers=1; 'mup' extends it to any depth")
        a, b, c = ([first, *[middle] * (depth - 1), last] for first, middle, last in PRESETS[key])
        return cls(a, b, c, delta_backward=key == "schut")

    @property
    def hidden_layers(self) -> int:
        return len(self.a) - 1

    @property
    def free_symbols(self) -> set[sp.Symbol]:
        return sp.Tuple(*self.a, *self.b, *self.c).free_symbols

    def classify(self) -> Classification:
        """What happens at infinite width. With symbols, the conditions under which it does."""
        return abc_rules.classify(self.a, self.b, self.c, self.delta_backward)

    def replace(self, **changes: Any) -> "Parametrization":
        """A copy with some of `a`, `b`, `c` and `delta_backward` changed."""
        return Parametrization(**vars(self) | changes)

    def subs(self, values: Mapping[sp.Symbol, Any]) -> "Parametrization":
        exact = {symbol: _exact(str(symbol), value) for symbol, value in values.items()}
        return self.replace(**{n: [e.subs(exact) for e in getattr(self, n)] for n in "abc"})

    def shifted(self, theta: Any, layer: int | None = None) -> "Parametrization":
        """(a + θ, b − θ, c − 2θ) in one layer, counted from 1, or in all. SGD cannot tell."""
        layers = range(1, len(self.a) + 1)
        chosen = layers if layer is None else [checks.whole_number("layer", layer, layers[-1])]
        shifts = [_exact("theta", theta) * int(number in chosen) for number in layers]
        return self.replace(**{
            name: [e + weight * shift for e, shift in zip(getattr(self, name), shifts, strict=True)]
            for name, weight in (("a", 1), ("b", -1), ("c", -2))
        })  # fmt: skip

    def as_text(self) -> dict[str, Any]:
        """The constructor's arguments as JSON values."""
        exponents = {name: list(map(str, getattr(self, name))) for name in "abc"}
        return exponents | {"delta_backward": self.delta_backward}

    def __repr__(self) -> str:
        lists = ", ".join(f"{name}={list(getattr(self, name))}" for name in "abc")
        return f"Parametrization({lists}, delta_backward={self.delta_backward})"


def _exact(name: str, value: Any) -> sp.Expr:
    """The conditions are equalities, so a float stands for the simple fraction that it rounds."""
    if isinstance(value, str):
        if _WRITTEN_NUMBER.fullmatch(text := value.strip().replace("−", "-")):
            return sp.Rational(Fraction(text))
    elif isinstance(value, sp.Expr):
        if value.is_real is not False and not value.has(sp.nan, sp.oo, -sp.oo, sp.zoo):
            return value.xreplace({f: _exact(name, float(f)) for f in value.atoms(sp.Float)})
    elif isinstance(value, numbers.Real) and not isinstance(value, bool) and math.isfinite(value):
        if isinstance(value, numbers.Rational):
            return sp.Rational(int(value.numerator), int(value.denominator))
        simple = Fraction(float(value)).limit_denominator(10_000)
        is_simple = abs(simple - float(value)) < 1e-12
        return sp.Rational(simple if is_simple else Fraction(str(value)))
    raise ValueError(
        f"each of {name} must be a finite real number, text such as '-1/2', or a SymPy "
        f"expression; got {value!r:.60}"
    )
