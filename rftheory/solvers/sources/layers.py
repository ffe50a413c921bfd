"""Further random layers over any modes: the chain of ridges that they feel, and their sums.

The chain is followed from the last layer down to the first, which takes only sums and products.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from rftheory.solvers import generated
from rftheory.solvers.numerics.arrays import or_one, padded
from rftheory.solvers.pairs.products import Pair, Parts, Sharing, Sums

_UNROLLED = 4


class Chain(NamedTuple):
    """One member at one ridge. Each array has the shape of its gaps."""

    x: Array
    """One over the ridge that the first layer's modes feel."""
    added: Array
    """What the further activations add to df."""
    mean: Array
    """The last activation's mean is a mode. This is its eigenvalue over the ridge."""
    below: tuple[tuple[Array, Array], ...]
    """For each layer from the last but one down: its gap p − d, and what the next adds to d."""


class Rises(NamedTuple):
    """What the common layers add to G and to B, and the `rest` of the first member's df."""

    G: Array
    B: Array
    rest: Array


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Layers:
    """Each number is one for all cells, or has the cells' shape."""

    depth: Array
    gain: Array
    """m: the share of a layer's kernel that the next activation keeps."""
    tail: Array
    mean: Array
    """μ★² and μ₀², in the unit of the modes. Only the last layer keeps its mean."""
    most: int = field(metadata={"static": True})
    """At least the depth of any cell."""

    def scan(self, step: Callable[..., Any], start: Any, listed: Any = None) -> Any:
        """`lax.scan` over the layers below the last: downwards, or upwards through those `listed`.

        `step` also gets each layer's number, counted from 1. A shallower cell's falls below that.
        """
        like = jax.tree.leaves(start)[0]

        def at(state: Any, layer: tuple[Any, Any]) -> Any:
            return step(state, padded(self.depth, like) - layer[0], layer[1])

        above = jnp.arange(1.0, self.most)
        if self.most > _UNROLLED:
            stacked = listed and jax.tree.map(lambda *each: jnp.stack(each), *listed)
            end, outputs = lax.scan(at, start, (above, stacked), reverse=listed is not None)
            return end, tuple(zip(*outputs, strict=True)) if outputs else ()
        outputs = []
        for index in range(len(above))[:: 1 if listed is None else -1]:
            start, output = at(start, (index + 1.0, listed and listed[index]))
            outputs.append(output)
        return start, tuple(outputs)

    def chain(self, x: Array, a: Array, width: Array, is_free: Any = False) -> Chain:
        """From the last layer's 1/κ̄ and gap. Where it `is_free`, no layer changes the ridge."""
        gain, tail, mean = padded(self.gain, x), padded(self.tail, x), padded(self.mean, x) * x

        def descend(state: tuple[Array, ...], number: Array, _: None) -> Any:
            x, gap, added = state
            z = jnp.where(number > 0, tail * x, 0)
            below = generated.layers.layer_below(x, gap, z, width, gain)
            # A trial far past a real root would overflow. No gap exceeds the width at the root.
            is_past = not jnp.iscomplexobj(x) and below.a > width
            lower = jnp.where(is_free | (number <= 0), x, jnp.where(is_past, gain * x, below.x))
            return (lower, below.a, added + z), (below.a, z)

        of_mean = mean / (1 + mean)
        (first, _, added), below = self.scan(descend, (x, a + of_mean, of_mean))
        return Chain(first, added, mean, below)


class DeepPair(NamedTuple):
    """A `Pair` whose `sums` are those of the first layer's modes."""

    flat: Pair
    other_a: Array
    """The first member's gap p − d."""
    first: Chain
    second: Chain
    layers: Layers

    def rises(self, common: Any, h_ratio: Any = 1.0) -> Rises:
        """If they have the share `common` of their layers, counted from the first.

        The rises are linear in h_ab, so its ratio on shifted inputs gives them there.
        """
        sums, (of_first, of_second) = self.flat.sums, self._of_mean()
        shared = common * padded(self.layers.depth, sums.G) + 0.5

        def through(state: tuple[Array, ...], is_shared: Array, gaps: tuple[Array, Array]) -> Any:
            rise_G, rise_B, h_ab, h_ba, u = state
            new = generated.layers.through_layer(h_ab, h_ba, u, *gaps)
            changed = (rise_G + new.rise_G, rise_B + new.rise_B, *new[2:])
            return tuple(jnp.where(is_shared, *pair) for pair in zip(changed, state, strict=True))

        def ascend(state: tuple[Array, ...], number: Array, layer: Any) -> Any:
            (a_a, z_a), (a_b, z_b) = layer
            *rises, h_ab, h_ba, u = through(state, (number > 0) & (number < shared), (a_a, a_b))
            return (*rises, h_ab + z_a, h_ba + z_b, u), None

        zero, listed = jnp.zeros_like(sums.G), zip(self.first.below, self.second.below, strict=True)
        start = (zero, zero, zero + h_ratio * sums.h_ab, zero + sums.h_ba, zero + sums.u)
        (*rises, h_ab, h_ba, u), _ = self.layers.scan(ascend, start, tuple(listed))
        state = (*rises, h_ab + of_first, h_ba + of_second, u)
        return Rises(*through(state, common == 1, (self.other_a, self.flat.a))[:3])

    def _of_mean(self) -> tuple[Array, Array]:
        """What its mode adds to h_ab and to h_ba."""
        both = (1 + self.first.mean) * (1 + self.second.mean)
        return self.first.mean / both, self.second.mean / both

    @property
    def sums(self) -> Sums:
        """For members with no layer in common."""
        sums, (of_first, of_second) = self.flat.sums, self._of_mean()
        h_ab, h_ba = (
            own + sum(z for _, z in chain.below) + of_mean
            for own, chain, of_mean in (
                (sums.h_ab, self.first, of_first), (sums.h_ba, self.second, of_second)
            )
        )  # fmt: skip
        return sums._replace(G=sums.G + of_first * self.second.mean, h_ab=h_ab, h_ba=h_ba)

    def pair(self) -> Pair:
        shifted = self.flat.shifted
        if shifted is not None:
            shifted = shifted._replace(G=shifted.G + self._of_mean()[0] * self.second.mean)
        return self.flat._replace(sums=self.sums, shifted=shifted, relation=self._parts)

    def _parts(self, pair: Pair, sharing: Sharing, noise_std: Array) -> Parts:
        rho, common, _, b_tilde = pair.overlaps(sharing)
        sums, rises, ratios = pair.sums, self.rises(common), None
        parts = generated.layers.parts(pair.rows, b_tilde, rho, sums.G, sums.B, *rises, noise_std)
        if pair.shifted is not None:
            tested = self.rises(common, pair.shifted.h_ratio)
            ratios = (
                tested.B / or_one(rises.B, rises.B == 0),
                tested.G / or_one(rises.G, rises.G == 0),
            )
        return pair.on_test(parts, sharing, noise_std, ratios, has_limits=False)
