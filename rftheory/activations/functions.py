"""An activation as a function to apply, where the theory needs only its moments."""

import math
from collections.abc import Callable
from functools import partial

from jax import Array

from rftheory.activations import quadrature, resolution
from rftheory.activations.resolution import Activation
from rftheory.kernels import generated_activations


def is_traceable(activation: Activation) -> bool:
    """A user's callable may be written for NumPy or for one number, so JAX never traces it."""
    source = activation.source
    return source is None or isinstance(source, str) or hasattr(source, "free_symbols")


def traceable(activation: Activation) -> Callable[[Array], Array]:
    """σ in JAX. Moments alone stand for μ₀ + μ₁z + μ★(z² − 1)/√2."""
    source = activation.source
    if source is None:
        curvature = activation.mu_star / math.sqrt(2)
        return lambda z: activation.mu0 + activation.mu1 * z + curvature * (z**2 - 1)
    if isinstance(source, str):
        name, slope = resolution.parse_name(source)
        function = getattr(generated_activations, name)
        function = partial(function, slope=slope) if name == "leaky_relu" else function
    else:
        from rftheory.activations import closed_forms
        from rftheory.core import codegen

        outputs = {"value": closed_forms.in_variable(source)}
        code = codegen.function_source("f", [closed_forms.VARIABLE], outputs)
        function = codegen.load(code)["f"]
    return lambda z: function(z)[0]


def at_scale(activation: Activation, scale: float) -> Activation:
    """z ↦ σ(scale · z), which is what a θ of variance scale² makes of it."""
    if scale == 1:
        return activation
    function = traceable(activation) if is_traceable(activation) else activation.source
    moments = quadrature.gaussian_moments(lambda z: function(scale * z))
    return Activation(activation.name, *moments)
