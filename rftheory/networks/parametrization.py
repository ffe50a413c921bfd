"""`Parametrization`: how an MLP's weights and learning rates scale with its width."""

import math
import numbers
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING, Any

import numpy as np
import sympy as sp

from rftheory.core import checks
from rftheory.core.errors import unknown_name
from rftheory.networks import abc_rules
from rftheory.networks.abc_rules import HALF, Classification, Exponents

if TYPE_CHECKING:
    import pandas as pd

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
ADAM_PRESETS = {
    # One rate for all layers, and the largest that is stable with two hidden layers or more.
    "sp": ((0, 0, 0), (0, HALF, HALF), (3 * HALF,) * 3),
    "mup": ((0, 0, 0), (0, HALF, 1), (0, 1, 1)),
    "schut": ((0, 0, 0), (0, HALF, HALF), (0, 1, 1)),
    "ntk": ((0, HALF, HALF), (0, 0, 0), (HALF, 1, HALF)),
    "mean-field": ((0, None, 1), (0, None, 0), (0, None, 0)),
}
OPTIMISERS = {"sgd": PRESETS, "adam": ADAM_PRESETS}
ADAM_EPSILON = 1e-8
_WRITTEN_NUMBER = re.compile(r"[-+]?(\d{1,15}(/[1-9]\d{0,14})?|\d{0,15}\.\d{1,20})")


@dataclass(frozen=True, init=False)
class Parametrization(Exponents):
    """A layer's weights are n^(−a) w, with w ~ N(0, n^(−2b)) trained at the rate γ n^(−c).

    Each of `a`, `b` and `c` lists the hidden layers and then the output layer, or is one value for
    all. A value is a number, text such as "1/2", or a SymPy expression. `delta_backward` sends the
    output layer's backward pass through W − W(0), as Schut et al. do.

    `optimiser` is "sgd" or "adam". The same exponents behave differently under the two.
    """

    def __init__(
        self, a: Any, b: Any, c: Any, delta_backward: bool = False, optimiser: str = "sgd"
    ) -> None:
        object.__setattr__(self, "optimiser", check_optimiser(optimiser))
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
            object.__setattr__(self, name, tuple(exact(name, each) for each in values))
        object.__setattr__(self, "delta_backward", checks.flag("delta_backward", delta_backward))

    @classmethod
    def named(
        cls, name: str, hidden_layers: int | None = None, optimiser: str = "sgd"
    ) -> "Parametrization":
        """One of "sp", "ntk", "mup", "mean-field" and "schut", with its exponents for `optimiser`.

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
        preset = OPTIMISERS[check_optimiser(optimiser)][key]
        a, b, c = ([first, *[middle] * (depth - 1), last] for first, middle, last in preset)
        # With no layer between two wide ones, only the output layer limits SP's rate.
        return cls(a, b, 1 if key == "sp" and depth == 1 else c, key == "schut", optimiser)

    @property
    def hidden_layers(self) -> int:
        return len(self.a) - 1

    @property
    def free_symbols(self) -> set[sp.Symbol]:
        return sp.Tuple(*self.a, *self.b, *self.c).free_symbols

    def classify(self) -> Classification:
        """What happens at infinite width. With symbols, the conditions under which it does."""
        return abc_rules.classify(self)

    def table(self, width: int, gamma: float = 1.0) -> "pd.DataFrame":
        """The numbers to give each layer at this width, in any framework.

        Draw w with deviation `initial_std`, multiply it by `multiplier` in the forward pass, and
        train it at `rate`. If the network has no multipliers, use `weight_std` and `weight_rate`
        instead. The inputs are to be divided by the square root of their number. Under Adam,
        `epsilon` and `weight_epsilon` keep its ε as small beside the gradients as at width 1.
        """
        import pandas as pd

        if free := self.free_symbols:
            raise ValueError(f"set the symbols {sorted(map(str, free))} with .subs first")
        n, gamma = checks.whole_number("width", width), checks.positive("gamma", gamma)
        a, b, c, d = (
            np.array(exponents, float)
            for exponents in (self.a, self.b, self.c, abc_rules.gradient_exponents(self))
        )
        with np.errstate(over="ignore", under="ignore"):
            columns = {"multiplier": n**-a, "initial_std": n**-b, "rate": gamma * n**-c}
            columns["weight_std"] = n ** -(a + b)
            columns["weight_rate"] = gamma * n ** -(self._passes * a + c)
            if self.optimiser == "adam":
                columns["epsilon"] = ADAM_EPSILON * n**-d
                columns["weight_epsilon"] = ADAM_EPSILON * n ** (a - d)
        if not all((np.isfinite(values) & (values > 0)).all() for values in columns.values()):
            raise ValueError(f"a power of width {n} overflows; .shifted gives smaller exponents")
        layers = [*map(str, range(1, len(a))), "output"]
        return pd.DataFrame(columns, pd.Index(layers, name="layer"))

    @property
    def _passes(self) -> int:
        """How many times a layer's multiplier enters its update."""
        return 1 if self.optimiser == "adam" else 2

    def replace(self, **changes: Any) -> "Parametrization":
        """A copy with some of `a`, `b`, `c`, `delta_backward` and `optimiser` changed."""
        return Parametrization(**vars(self) | changes)

    def subs(self, values: Mapping[sp.Symbol, Any]) -> "Parametrization":
        fixed = {symbol: exact(str(symbol), value) for symbol, value in values.items()}
        return self.replace(**{n: [e.subs(fixed) for e in getattr(self, n)] for n in "abc"})

    def shifted(self, theta: Any, layer: int | None = None) -> "Parametrization":
        """The same training, written with (a + θ, b − θ, c − 2θ), or with c − θ under Adam.

        The shift applies to one `layer`, counted from 1, or to all.
        """
        layers = range(1, len(self.a) + 1)
        chosen = layers if layer is None else [checks.whole_number("layer", layer, layers[-1])]
        shifts = [exact("theta", theta) * int(number in chosen) for number in layers]
        return self.replace(**{
            name: [e + weight * shift for e, shift in zip(getattr(self, name), shifts, strict=True)]
            for name, weight in (("a", 1), ("b", -1), ("c", -self._passes))
        })  # fmt: skip

    def trains_as(self, name: str) -> bool:
        """Whether it is this preset, apart from a shift in each layer."""
        preset = Parametrization.named(name, self.hidden_layers, self.optimiser)
        for layer, (own, theirs) in enumerate(zip(self.a, preset.a, strict=True), 1):
            preset = preset.shifted(own - theirs, layer) if own != theirs else preset
        return preset == self

    def as_text(self) -> dict[str, Any]:
        """The constructor's arguments as JSON values."""
        exponents = {name: list(map(str, getattr(self, name))) for name in "abc"}
        # Stored studies name no optimiser when it is SGD.
        optimiser = {} if self.optimiser == "sgd" else {"optimiser": self.optimiser}
        return exponents | {"delta_backward": self.delta_backward} | optimiser

    def __repr__(self) -> str:
        lists = ", ".join(f"{name}={list(getattr(self, name))}" for name in "abc")
        optimiser = "" if self.optimiser == "sgd" else f", optimiser={self.optimiser!r}"
        return f"Parametrization({lists}, delta_backward={self.delta_backward}{optimiser})"


def check_optimiser(optimiser: object) -> str:
    if not isinstance(optimiser, str) or optimiser.lower() not in OPTIMISERS:
        raise ValueError(
            f"optimiser must be 'sgd' or 'adam', for which the abc rules are known; got "
            f"{optimiser!r:.40}"
        )
    return optimiser.lower()


def exact(name: str, value: Any) -> sp.Expr:
    """The conditions are equalities, so a float stands for the simple fraction that it rounds."""
    if isinstance(value, str):
        if _WRITTEN_NUMBER.fullmatch(text := value.strip().replace("−", "-")):
            return sp.Rational(Fraction(text))
    elif isinstance(value, sp.Expr):
        if value.is_real is not False and not value.has(sp.nan, sp.oo, -sp.oo, sp.zoo):
            return value.xreplace({f: exact(name, float(f)) for f in value.atoms(sp.Float)})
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
