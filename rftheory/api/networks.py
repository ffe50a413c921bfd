"""`network_limit`: what a lazy MLP predicts at infinite width, and what an ensemble gains."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rftheory.activations import resolution
from rftheory.activations.resolution import ActivationLike
from rftheory.analysis.values import evaluate
from rftheory.core import checks
from rftheory.core.model import Model
from rftheory.core.results import Advantage, Floats, Risk
from rftheory.data import Data
from rftheory.networks.lazy_model import GAMMA, STEPS, LazyModel, check_stable
from rftheory.networks.lazy_training import Decomposed, check_rows
from rftheory.networks.parametrization import Parametrization
from rftheory.networks.wide_kernels import Lazy, WideKernels


@dataclass(frozen=True, repr=False, eq=False)
class NetworkLimit:
    """A trained network of infinite width. Errors are summed over the outputs."""

    mean: Floats
    """The output's mean over initial weights, in the shape of the test labels: (row, output)."""
    variance: Floats
    """Its variance over them, in the same shape. The outputs of a row have the same one."""
    largest_gamma: float
    """Training diverges from this rate on."""
    model: Model
    """For `rftheory.analysis`, with the parameters `gamma`, `steps` and `k`."""

    def risk(
        self, k: ArrayLike = 1, *, gamma: ArrayLike | None = None, steps: ArrayLike | None = None
    ) -> Risk[Floats]:
        """The error of the average of K networks, against the test labels.

        The training set is fixed, so `samp` and `noise` are zero. `gamma` and `steps` replace the
        limit's own without a new decomposition, and all three broadcast.
        """
        return Risk.of(self._fields(Risk.field_names(), k=k, gamma=gamma, steps=steps))

    def advantage(
        self, k: ArrayLike = 2, *, gamma: ArrayLike | None = None, steps: ArrayLike | None = None
    ) -> Advantage[Floats]:
        """χ = (1 − 1/K)V∞, by which K networks beat one as their common budget grows."""
        return Advantage.of(self._fields(Advantage.field_names(), k=k, gamma=gamma, steps=steps))

    def _fields(self, names: tuple[str, ...], **values: ArrayLike | None) -> dict[str, Floats]:
        given = {name: value for name, value in values.items() if value is not None}
        return evaluate(self.model, fields=names, **given)

    def __repr__(self) -> str:
        gamma, steps = (self.model.parameters[name].default for name in ("gamma", "steps"))
        return (
            f"<NetworkLimit on {len(self.mean):,} test rows, after {steps:,.0f} steps at "
            f"gamma={gamma:g} (stable below {self.largest_gamma:.3g}): "
            f"V∞ = {self.variance.sum(axis=1).mean():.4g}>"
        )


def described_network(
    parametrization: Parametrization, data: Data, activation: str, gain: float, centred: bool
) -> dict[str, Any]:
    """What a map records of a network and its data."""
    return data.description() | {
        "parametrization": json.dumps(parametrization.as_text()),
        "activation": activation,
        "gain": gain,
        "centred": int(centred),
    }


def network_limit(
    parametrization: Parametrization,
    data: Data,
    gamma: float = 0.5,
    steps: float = 100,
    activation: ActivationLike = "relu",
    gain: float = 1,
    centred: bool = False,
) -> NetworkLimit:
    """Predict an MLP of infinite width that keeps its features, and ensembles of it.

    The network has no biases, and divides its inputs by √D. It takes full-batch steps of gradient
    descent on Σ‖f − y‖²/(2N), and is solved as in Lee et al. (2019).

    Args:
        parametrization: Any that is stable, nontrivial, learns no features and is for SGD. Its
            exponents give the depth, and the layers that enter the tangent kernel.
        data: At most 10,000 training rows and 20,000 test rows.
        gamma: The rate γ, below the limit's `largest_gamma`.
        steps: A whole number, or inf for a network that has converged.
        activation: A name, a SymPy expression or a JAX function.
        gain: A factor on every initial weight. Kaiming's for ReLU is √2.
        centred: Whether the network's output is f − f₀, without its initial function. That keeps
            the mean and removes the variance.
    """
    lazy = Lazy.of(parametrization)
    if not isinstance(data, Data):
        raise ValueError(
            "data must come from rftheory.load_data, or be rftheory.Data(x, y, x_test, y_test)"
        )
    check_rows(len(data.x), len(data.x_test))
    gamma = checks.scalar("gamma", gamma, GAMMA.domain)
    steps = checks.scalar("steps", steps, STEPS.domain)
    gain, centred = checks.positive("gain", gain), checks.flag("centred", centred)
    resolved = resolution.resolve(activation)

    kernels = WideKernels(np.vstack([data.x, data.x_test]), lazy.in_tangent, resolved, gain)
    decomposed = Decomposed(kernels, data, lazy.has_start and not centred)
    check_stable(decomposed.modes, gamma)
    mean, variance, curves = decomposed.trained(gamma, steps)
    about = described_network(parametrization, data, resolved.name, gain, centred)
    model = LazyModel(curves, gamma, steps, about)
    model.bind({}).reviewed(compares=False)
    return NetworkLimit(mean, variance, curves.modes.largest_gamma, model)
