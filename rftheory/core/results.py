"""The records that the theory returns. Those that kernels return are JAX pytrees."""

from dataclasses import dataclass, fields
from typing import Any, Generic, Self, TypeVar

import jax
import numpy as np
from numpy.typing import NDArray

Value = TypeVar("Value")
Floats = NDArray[np.float64]
"""An array of the arguments' broadcast shape; a NumPy scalar if they were all scalars."""


@dataclass(frozen=True, repr=False, eq=False)
class Record:
    # A slot keeps the noise out of `vars`, which holds the fields alone.
    __slots__ = ("__dict__", "__weakref__", "_noise_std")

    @classmethod
    def field_names(cls) -> tuple[str, ...]:
        return tuple(field.name for field in fields(cls))

    @classmethod
    def of(cls, found: Any) -> Self:
        """From what a function of `rftheory.analysis` returns."""
        return cls(**found)

    def assuming(self, noise_std: Any) -> Self:
        """It then prints the label noise, whose default differs from one model to another."""
        object.__setattr__(self, "_noise_std", noise_std)
        return self

    def __dir__(self) -> list[str]:
        return [name for name in super().__dir__() if name not in ("of", "assuming")]

    def __setstate__(self, state: Any) -> None:
        for part in state if isinstance(state, tuple) else [state]:
            for name, value in part.items():
                object.__setattr__(self, name, value)

    def __repr__(self) -> str:
        def show(value: object) -> str:
            if isinstance(value, np.ndarray):
                return np.array2string(value, precision=6, threshold=12, edgeitems=2)
            return str(value)

        rows = (f"    {name}={show(value)}," for name, value in vars(self).items())
        closing = ")"
        if (noise := getattr(self, "_noise_std", None)) is not None:
            shown = show(np.asarray(noise)) if np.ndim(noise) else f"{float(noise):g}"
            closing += f"  # with noise_std={' '.join(shown.split())}"
        return "\n".join([f"{type(self).__name__}(", *rows, closing])


@jax.tree_util.register_dataclass
@dataclass(frozen=True, repr=False, eq=False)
class Risk(Record, Generic[Value]):
    """The test error `total` = `bias` + `variance`, with `variance` = `samp` + `init` + `noise`.

    `bias` is the squared bias. `train` is the training error against the noisy labels.
    """

    bias: Value
    samp: Value
    init: Value
    noise: Value
    variance: Value
    total: Value
    train: Value


@jax.tree_util.register_dataclass
@dataclass(frozen=True, repr=False, eq=False)
class TrainedRisk(Risk[Value]):
    """The `Risk` after SGD, with what its own randomness adds to the total.

    `from_start` is a part of `init`. So is `from_batches`, apart from `noise_from_batches`: the
    label noise drives that, and it is a part of `noise`. SGD diverges from `largest_rate` on.
    """

    from_start: Value
    from_batches: Value
    noise_from_batches: Value
    largest_rate: Value


@jax.tree_util.register_dataclass
@dataclass(frozen=True, repr=False, eq=False)
class Advantage(Record, Generic[Value]):
    """`chi` = `ensemble_gain` − `shrinkage_cost` is positive where K members beat one.

    `increment` is χ_K − χ_{K−1}, and zero at K = 1.
    """

    chi: Value
    increment: Value
    ensemble_gain: Value
    shrinkage_cost: Value


@jax.tree_util.register_dataclass
@dataclass(frozen=True, repr=False, eq=False)
class Classification(Record, Generic[Value]):
    """How K classifiers do on test labels that have neither noise nor flips.

    `error` and `log_loss` are those of the averaged scores, and `vote_error` is that of a majority
    vote with ties settled by a coin. `train_error` is one member's, on its own training labels.
    """

    error: Value
    vote_error: Value
    log_loss: Value
    train_error: Value


@jax.tree_util.register_dataclass
@dataclass(frozen=True, repr=False, eq=False)
class State(Record, Generic[Value]):
    """One member: its width, its effective ridge κ, df = Σ η/(η + κ) and df₂ = Σ η²/(η + κ)².

    For Gaussian inputs these three are in units of D, as Dκ, df/D and df₂/D. `disagreement` is the
    mean squared difference of two members' outputs on test inputs.
    """

    member_width: Value
    kappa: Value
    df: Value
    df2: Value
    disagreement: Value


@dataclass(frozen=True, repr=False, eq=False)
class StandardError(Risk[Value]):
    """The standard error of each field of a predicted `Risk`, and of χ."""

    chi: Value


@jax.tree_util.register_dataclass
@dataclass(frozen=True, repr=False, eq=False)
class Anova(Record, Generic[Value]):
    """The test error `total`, as the squared bias plus five variances that are never negative.

    Each is named for its sources: `p` is the learner's own randomness, `x` the training inputs, and
    `noise` the label noise, which has no effect on its own.
    """

    bias: Value
    p: Value
    x: Value
    px: Value
    x_noise: Value
    px_noise: Value
    total: Value


@jax.tree_util.register_dataclass
@dataclass(frozen=True, repr=False, eq=False)
class Mixture(Risk[Value]):
    """The `Risk` of a weighted average. The last axis of `weights` lists the members.

    `error_products[..., a, b]` is the expected product of two members' test errors, so that `total`
    is `weights @ error_products @ weights`.
    """

    weights: Value
    error_products: Value
