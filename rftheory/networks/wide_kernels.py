"""The two kernels of a lazy MLP of infinite width: its tangent kernel, and its output's prior.

The recursion is that of Jacot et al. (2018) and Lee et al. (2019), with a switch for each layer.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from rftheory.activations import functions, resolution
from rftheory.activations.resolution import Activation
from rftheory.core.results import Floats
from rftheory.networks import abc_rules
from rftheory.networks.parametrization import Parametrization
from rftheory.spectra import kernel_matrix
from rftheory.spectra.kernel_matrix import Block

_TILE = 192
_SERIES = kernel_matrix.Series(most_terms=2048, tolerance=1e-12, warn_above=1e-7)
_PARALLEL = 1 - 1e-14
MEASURE_IT = "To measure such networks, use rftheory.validation.abc_split or the study abc-split"


class Lazy(NamedTuple):
    """All that the limit keeps of a parametrization."""

    in_tangent: tuple[bool, ...]
    """Whether each layer's updates still move the output, the output layer last."""
    has_start: bool
    """Whether the initial function keeps its size."""

    @classmethod
    def of(cls, parametrization: Parametrization) -> "Lazy":
        if check_regular(parametrization).feature_learning:
            raise ValueError(
                "the parametrization learns features (r = 0), so its tangent kernel changes in "
                "training; the limit is for lazy ones, such as 'ntk' and 'sp'. For μP with one or "
                "two hidden layers, use rftheory.validation.network_pilot or the command "
                f"network-pilot. {MEASURE_IT}"
            )
        a, c = parametrization.a, parametrization.c
        start = a[-1] + parametrization.b[-1]
        # A hidden layer adds its rate, times its inputs' squared norm (1 or n), times that of the
        # backward signal, n^(1 − 2 start). A pass through W − W(0) carries too little to count.
        hidden = [
            not parametrization.delta_backward
            and 2 * a[layer] + c[layer] - int(layer > 0) + 2 * start == 1
            for layer in range(parametrization.hidden_layers)
        ]
        output = abc_rules.output_update(parametrization)[1] == 1
        return cls((*hidden, output), start == abc_rules.HALF)


def check_regular(parametrization: Parametrization) -> abc_rules.Classification:
    """Refuse one that no prediction serves, whether or not it learns features."""
    if not isinstance(parametrization, Parametrization):
        raise ValueError(
            "parametrization must be a Parametrization, such as Parametrization.named('ntk'); got "
            f"{parametrization!r:.60}"
        )
    if free := parametrization.free_symbols:
        raise ValueError(
            f"parametrization has the symbols {sorted(map(str, free))}; set them with .subs"
        )
    if parametrization.optimiser == "adam":
        raise ValueError(
            "Adam's steps are not linear in the errors, so no tangent kernel describes them; the "
            f"predictions are for gradient descent, with optimiser='sgd'. {MEASURE_IT}"
        )
    verdict = parametrization.classify()
    for name, fault in (("stable", "unstable"), ("nontrivial", "trivial")):
        if not getattr(verdict, name):
            raise ValueError(
                f"the parametrization is {fault}: {'; '.join(verdict.reasons[name])}. Change its "
                "exponents, or use a preset such as 'ntk', 'sp' or 'mup'"
            )
    return verdict


def _slope_rule(scales: Floats, activation: Activation, values: Block) -> Block:
    """E φ′(h)φ′(h′), with the φ′ that backpropagation uses, which is blind to a jump."""
    source = activation.source
    name = resolution.parse_name(source)[0] if isinstance(source, str) else None
    if name == "fourier":
        return values
    if name == "sign":
        return lambda cosines, rows, columns: np.zeros_like(cosines)
    if name in kernel_matrix.PIECEWISE_LINEAR:
        linear, even = activation.mu1**2, activation.mu0**2
        return lambda cosines, rows, columns: linear + even * np.arcsin(cosines)
    function = functions.traceable(activation) if functions.is_traceable(activation) else source

    def slope(z: Floats) -> jax.Array:
        return jax.jvp(function, (jnp.asarray(z),), (jnp.ones_like(z),))[1]

    try:
        jax.eval_shape(slope, np.ones(2, np.float32))
    except TypeError:
        raise ValueError(
            f"the tangent kernel needs the slope of the activation {activation.name}, and JAX "
            "cannot differentiate it; give a name, a SymPy expression or a function in jax.numpy"
        ) from None
    derivative = replace(activation, name=f"the slope of {activation.name}", source=slope)
    return kernel_matrix.rule(scales, derivative, _SERIES)


class _Layer(NamedTuple):
    inverse_norms: Floats
    """Of each row's inputs to this layer, or zero where those are zero."""
    values: Block
    slopes: Block | None
    """None if no layer up to this one is in the tangent kernel."""


class WideKernels:
    """Between any rows of `x`, computed a tile at a time so that depth costs little memory."""

    def __init__(
        self, x: Floats, in_tangent: Sequence[bool], activation: Activation, gain: float
    ) -> None:
        if activation.source is None:
            raise ValueError(
                "a network's kernels need the activation itself, and not only its moments; give a "
                "name, a SymPy expression or a function in jax.numpy"
            )
        self._inputs = np.asarray(x, np.float64) / math.sqrt(x.shape[1])
        self._in_tangent, self._gain, self._layers = in_tangent, gain, list[_Layer]()
        with np.errstate(over="ignore", invalid="ignore"):
            powers = _in_range(np.sum(self._inputs**2, axis=1))
            for depth in range(1, len(in_tangent)):
                norms = np.sqrt(powers)
                values = kernel_matrix.rule(gain * norms, activation, _SERIES)
                has_slopes = any(in_tangent[:depth])
                slopes = _slope_rule(gain * norms, activation, values) if has_slopes else None
                self._layers.append(_Layer(1 / np.where(norms > 0, norms, np.inf), values, slopes))
                powers = _in_range(_diagonal(values, len(x)))
        self.prior_variance: Floats = gain**2 * powers

    def between(self, rows: slice, columns: slice) -> tuple[Floats, Floats]:
        """The tangent kernel and the prior. If `rows` is `columns`, half of each is mirrored."""
        tangent, prior = (
            np.empty((rows.stop - rows.start, columns.stop - columns.start)) for _ in range(2)
        )
        for down, own_rows in _tiles(rows):
            for across, own_columns in _tiles(columns):
                if rows == columns and across.start > down.start:
                    break
                for whole, tile in zip((tangent, prior), self._tile(down, across), strict=True):
                    whole[own_rows, own_columns] = tile
                    if rows == columns:
                        whole[own_columns, own_rows] = tile.T
        return tangent, prior

    def _tile(self, rows: slice, columns: slice) -> tuple[Floats, Floats]:
        products = self._inputs[rows] @ self._inputs[columns].T
        tangent = self._in_tangent[0] * products
        for layer, is_in in zip(self._layers, self._in_tangent[1:], strict=True):
            cosines = layer.inverse_norms[rows, None] * products * layer.inverse_norms[columns]
            # At a kink, a rounding error in the cosine of equal rows would count as its root.
            np.copyto(cosines, np.sign(cosines), where=abs(cosines) > _PARALLEL)
            products = layer.values(cosines, rows, columns)
            if layer.slopes is not None:
                with np.errstate(over="ignore", invalid="ignore"):
                    tangent *= self._gain**2 * layer.slopes(cosines, rows, columns)
            if is_in:
                tangent += products
        return _in_range(tangent, least=0), self._gain**2 * products


def _tiles(span: slice) -> Iterator[tuple[slice, slice]]:
    """Each piece of a span, counted from the first row of all and from the span's own."""
    for start in range(span.start, span.stop, _TILE):
        stop = min(start + _TILE, span.stop)
        yield slice(start, stop), slice(start - span.start, stop - span.start)


def _diagonal(block_of: Block, rows: int) -> Floats:
    spans = [span for span, _ in _tiles(slice(0, rows))]
    return np.concatenate([block_of(np.eye(s.stop - s.start), s, s).diagonal() for s in spans])


def _in_range(kernel: Floats, least: float = 1e-100) -> Floats:
    if not ((largest := abs(kernel).max()) == 0 or least < largest < 1e100):
        raise ValueError(
            f"the network's kernels reach {largest:.3g}, outside the 1e-100 … 1e100 that can be "
            "computed; standardise the inputs, and choose a gain that keeps each layer's size, "
            "such as √2 for ReLU"
        )
    return kernel
