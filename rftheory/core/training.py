"""`SGD`: how a readout is trained, where it is not solved for."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike

from rftheory.core import checks
from rftheory.core.parameters import Parameter

TRAINING = Parameter("training", description="An `SGD`, which then trains the readout.")


@dataclass(frozen=True, eq=False)
class SGD:
    """Heavy-ball SGD, for the `training` of a `Spectrum`'s methods.

    Its objective is the ridge loss divided by the number of outputs, as in `simulate_sgd`. Each
    field broadcasts with the other arguments, and can be an axis of a map.

    Args:
        rate: The learning rate.
        iterations: The number of steps, up to a million. A whole learning curve costs about as
            much as its last point.
        batch_size: The rows in each batch, which is drawn afresh at each step. None is all of them,
            and a member with fewer rows uses all that it has.
        momentum: μ in the update v ← μv + gradient, a ← a − rate · v.
        readout_variance: Each of a member's p readout weights starts with this variance over p.
    """

    rate: ArrayLike
    iterations: ArrayLike
    batch_size: ArrayLike | None = None
    momentum: ArrayLike = 0
    readout_variance: ArrayLike = 0

    def __post_init__(self) -> None:
        for name, value in self.arguments().items():
            if not checks.is_traced(value):
                checks.checked(name, value)

    def arguments(self) -> dict[str, Any]:
        """As keywords for `Spectrum.sgd_model`."""
        given = dict(vars(self))
        return {n: v for n, v in given.items() if n != "batch_size" or v is not None}
