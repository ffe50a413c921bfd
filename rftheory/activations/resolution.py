"""Turn anything that describes an activation into its Gaussian moments."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, TypeAlias

import jax

from rftheory.activations import generated_moments, quadrature
from rftheory.core import checks
from rftheory.core.errors import unknown_name
from rftheory.core.parameters import Choice, Chosen
from rftheory.core.text import exact

NAMES = tuple(sorted([*generated_moments.MOMENTS, "leaky_relu"]))
CONSTANT = "activation is constant (mu1 = mu_star = 0), so it has no features; use another"
_DEFAULT_SLOPE = 0.01
_SMALLEST, _LARGEST = 1e-15, 1e15


@dataclass(frozen=True)
class Activation:
    """An activation as the theory sees it. μ₀ drops out of the risk in the limit."""

    name: str
    mu0: float
    mu1: float
    mu_star: float
    source: Any = field(default=None, compare=False, repr=False)
    """The name, expression or callable that a simulation applies, if there is one."""

    def __post_init__(self) -> None:
        sizes = (abs(self.mu1), self.mu_star)
        if not all(size == 0 or _SMALLEST <= size <= _LARGEST for size in sizes):
            raise ValueError(
                f"activation has (mu1, mu_star) = ({exact(self.mu1)}, {exact(self.mu_star)}); "
                f"|mu1| and mu_star must each be 0, or between {_SMALLEST:g} and {_LARGEST:g}"
            )
        if not any(sizes):
            raise ValueError(CONSTANT)

    @property
    def has_phase(self) -> bool:
        """Whether each feature is shifted by a random phase, as Fourier features are."""
        return isinstance(self.source, str) and self.source == "fourier"

    @property
    def zeta(self) -> float:
        """ζ = μ★²/μ₁²."""
        return (self.mu_star / self.mu1) ** 2 if self.mu1 else math.inf


ActivationLike: TypeAlias = str | Activation | Sequence[float] | Callable[[Any], Any]


def parse_name(text: str) -> tuple[str, float]:
    """A canonical name, and the slope of "leaky_relu(0.2)"."""
    name = re.sub(r"(?<=[a-z])[ -](?=[a-z])", "_", text.strip().lower())
    if with_slope := re.fullmatch(
        r"leaky_relu\(\s*([-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d\d?)?)\s*\)", name
    ):
        return "leaky_relu", float(with_slope[1])
    name = "fourier" if name == "rbf" else name
    if name not in NAMES:
        raise ValueError(unknown_name("activation", text, [*NAMES, "leaky_relu(0.2)"]))
    return name, _DEFAULT_SLOPE


@lru_cache
def _named(text: str) -> Activation:
    name, slope = parse_name(text)
    if name == "leaky_relu":
        return Activation(f"{name}({slope:g})", *generated_moments.leaky_relu(slope), text)
    return Activation(name, *generated_moments.MOMENTS[name], name)


def resolve(activation: ActivationLike) -> Activation:
    """The moments of a name, a SymPy expression, a callable or a pair (μ₁, μ★), as floats.

    A callable is integrated on every use. Pass this function's result instead, to do so once.
    """
    if isinstance(activation, Activation):
        return activation
    if isinstance(activation, str):
        return _named(activation)
    if hasattr(activation, "to_floats"):
        mu0, mu1, mu_star = activation.to_floats()
        return Activation(f"mu1={mu1:g}, mu_star={mu_star:g}", mu0, mu1, mu_star)
    if hasattr(activation, "free_symbols"):
        # Whoever holds a SymPy object has already imported SymPy.
        from rftheory.activations.closed_forms import float_moments

        return Activation(str(activation), *float_moments(activation), activation)
    if callable(activation):
        name = getattr(activation, "__name__", type(activation).__name__)
        return Activation(name, *quadrature.gaussian_moments(activation), activation)
    try:
        mu1, mu_star = map(float, activation)
    except (TypeError, ValueError):
        raise ValueError(
            "activation must be a name, a SymPy expression, a callable or a pair (mu1, mu_star); "
            f"got {activation!r:.80}. To vary the moments along an axis, use mu_ratio"
        ) from None
    return Activation(f"mu1={mu1:g}, mu_star={mu_star:g}", 0.0, mu1, mu_star)


def _chosen(activation: Any) -> Chosen:
    if isinstance(activation, tuple | list) and checks.is_traced(activation):
        mu1, mu_star = activation
        return Chosen({"mu1": mu1, "mu_star": mu_star}, {})
    if isinstance(activation, str | Activation):
        found = resolve(activation)
    else:
        # A JAX function is integrated now, even if someone's `jit` is tracing the call.
        with jax.ensure_compile_time_eval():
            found = resolve(activation)
    moments = {"mu1": found.mu1, "mu_star": found.mu_star}
    return Chosen(moments, {"activation": found.name, **moments})


def from_text(text: str) -> ActivationLike:
    """A name, or two moments with a comma between them."""
    try:
        mu1, mu_star = map(float, text.split(","))
    except ValueError:
        return text
    return mu1, mu_star


ACTIVATION = Choice(
    "activation",
    "relu",
    "A name, a SymPy expression, a callable or a pair (μ₁, μ★).",
    _chosen,
    from_text,
    f"One of {', '.join(NAMES)}; 'leaky_relu(0.2)'; or two moments MU1,MU_STAR.",
)


activation = resolve
