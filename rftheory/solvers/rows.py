"""How a member draws its training rows. Its size takes NumPy's arrays as well as JAX's."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from rftheory.solvers import generated
from rftheory.solvers.bootstrap import Weights


class Overlap(NamedTuple):
    rho: Array
    """The share of a member's rows that another has too."""
    own_train_ratio: Array
    train_ratio: Array
    """The product of residuals over that of errors, for a member with itself and with another."""
    covariance: Array | None = None
    """What unequal weights add to a member's overlap with itself."""


class Rows(NamedTuple):
    """A random `subsample`, or one of the `parts` of a partition. With neither, all the rows.

    A subsample that is drawn with replacement counts as its distinct rows, which have `weights`.
    """

    subsample: Any = None
    parts: Any = None
    is_partition: Any = None
    weights: Weights | None = None

    @classmethod
    def of(cls, cells: Mapping[str, Any], members: Any) -> "Rows":
        rows = cls(cells.get("subsample"))
        if "split_data" in cells:
            is_partition = cells["split_data"] > 0
            parts = is_partition.__array_namespace__().where(is_partition, members, 1.0)
            rows = rows._replace(parts=parts, is_partition=is_partition)
        if "bootstrap" in cells:
            arrays, is_bootstrap = cells["bootstrap"].__array_namespace__(), cells["bootstrap"] > 0
            drawn = cells.get("subsample", arrays.ones_like(cells["bootstrap"]))
            distinct = arrays.where(is_bootstrap, -arrays.expm1(-drawn), drawn)
            rows = rows._replace(subsample=distinct, weights=Weights(drawn, is_bootstrap))
        return rows

    @property
    def are_all(self) -> bool:
        return self.subsample is None and self.parts is None

    def size(self, samples: Any) -> Any:
        drawn = samples if self.subsample is None else samples * self.subsample
        return drawn if self.parts is None else drawn / self.parts

    def either(self, if_partition: Any, if_drawn: Any) -> Array:
        if self.parts is None:
            return if_drawn
        return jnp.where(self.is_partition, if_partition, if_drawn)

    def overlap(self, residual_a: Array, residual_b: Array) -> Overlap:
        """A residual is a member's gap b over its rows."""
        parts, share = (1.0 if value is None else value for value in (self.parts, self.subsample))
        dealt = generated.pair.split_rows(parts, residual_a, residual_b)
        drawn = generated.pair.drawn_rows(share, residual_a, residual_b)
        overlap = Overlap(*map(self.either, dealt, drawn))
        if self.weights is None:
            return overlap
        covariance = self.weights.covariance(residual_a, residual_b)
        (gain,) = generated.pair.bootstrap_train_gain(share, residual_a, residual_b, covariance)
        own_ratio = overlap.own_train_ratio + gain
        return overlap._replace(own_train_ratio=own_ratio, covariance=covariance)
