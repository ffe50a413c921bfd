"""`network_pilot`: predict ensembles of μP networks from a few small ones."""

from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

from rftheory.analysis.values import evaluate
from rftheory.api.networks import described_network
from rftheory.core import checks, progress
from rftheory.core.errors import require_equinox
from rftheory.core.results import Advantage, Floats
from rftheory.data import Data
from rftheory.networks.parametrization import Parametrization
from rftheory.networks.pilot_model import PilotModel, check_mup
from rftheory.validation.networks.mlps import dealing, shapes
from rftheory.validation.networks.mlps.settings import activation_name
from rftheory.validation.running.settings import data_set

MOST_ROWS, MOST_STEPS, MOST_TRIALS, LEAST_TRIALS = 10_000, 10_000, 10_000, 4
_MOST_BYTES, _MOST_OPERATIONS = 4e9, 1e15


@dataclass(frozen=True, repr=False, eq=False)
class NetworkPilot:
    """A wide μP network has the variance v/n and the bias B∞ + b/n, summed over the outputs.

    The predictions also hold the next term of each, in 1/n².
    """

    model: PilotModel
    """For `rftheory.analysis`, with the parameters `width` and `k`."""

    @property
    def v(self) -> float:
        return self.model.constants.v

    @property
    def b(self) -> float:
        return self.model.constants.b

    @property
    def v_se(self) -> float:
        return float(self.model.errors_of_v_and_b()[0])

    @property
    def b_se(self) -> float:
        return float(self.model.errors_of_v_and_b()[1])

    def advantage(self, width: ArrayLike, k: ArrayLike = 2) -> Advantage[Floats]:
        """By how much K networks beat one of this width, with as many weights between them."""
        return Advantage.of(evaluate(self.model, fields=Advantage.field_names(), width=width, k=k))

    def interval(self, width: ArrayLike, k: ArrayLike = 2) -> tuple[Floats, Floats]:
        """The ends of a 95% interval for χ. It allows for the terms that the law leaves out."""
        found = evaluate(self.model, fields=["chi", "chi_se"], width=width, k=k)
        margin = self.model.errors_in_interval * found["chi_se"]
        return found["chi"] - margin, found["chi"] + margin

    def __repr__(self) -> str:
        rough = "; with two hidden layers it gives only χ's sign and rough size"
        return (
            f"<NetworkPilot at widths {', '.join(map(str, self.model.widths))}: "
            f"{self.model.summary()}{rough * (self.model.hidden_layers > 1)}>"
        )


def _check_size(shape: shapes.Shape, data: Data, steps: int, trials: int, hands: int) -> None:
    if (rows := max(len(data.x), len(data.x_test))) > MOST_ROWS:
        raise ValueError(
            f"a pilot takes at most {MOST_ROWS:,} training rows and as many test rows; got "
            f"{rows:,}. Use a subset"
        )
    size = dealing.POOL * (shape.bytes_in_training + 32 * hands * data.y_test.size)
    # Each step costs six operations for each weight and row, at each of three widths.
    operations = 18 * shape.parameters * len(data.x) * steps * dealing.POOL * trials
    if size > _MOST_BYTES or operations > _MOST_OPERATIONS:
        raise ValueError(
            f"this pilot needs about {size / 1e9:.2g} GB and {operations:.1g} operations, and the "
            f"limits are {_MOST_BYTES / 1e9:g} GB and {_MOST_OPERATIONS:g}; use fewer rows, steps "
            "or trials, or smaller widths"
        )


def network_pilot(
    parametrization: Parametrization,
    data: Data,
    gamma: float = 0.5,
    steps: int = 100,
    activation: str = "relu",
    gain: float = 1,
    centred: bool = False,
    *,
    widths: Any = None,
    trials: int = 16,
    seed: int = 0,
) -> NetworkPilot:
    """Estimate v and b for an MLP in μP, and so the advantage of K members at any larger budget.

    It trains wide networks as `rftheory.network_limit` assumes, deals their initial neurons to
    narrow ones, and trains those. It refuses if n·Var is not steady across the widths.

    Args:
        parametrization: μP for SGD, however it is written, with one hidden layer or two. With two,
            only χ's sign and rough size are claimed.
        data: At most 10,000 training rows and as many test rows.
        gamma: The rate γ.
        steps: Of full-batch gradient descent on the squared loss, up to 10,000.
        activation: A name.
        gain: A factor on every initial weight. Kaiming's for ReLU is √2.
        centred: Whether the network's output is f − f₀, without its initial function.
        widths: Three, of which the first two divide the last. No member may be narrower than the
            first. By default 64, 128 and 1,024, or with two hidden layers 64, 128 and 256.
        trials: Each trains four wide networks, and those that are dealt from them.
        seed: Every random draw follows from it.
    """
    check_mup(parametrization)
    shapes.check_numeric(parametrization)
    data_set("data", data)
    widths = dealing.checked_widths("widths", widths, parametrization.hidden_layers)
    gamma, gain = checks.positive("gamma", gamma), checks.positive("gain", gain)
    steps = checks.whole_number("steps", steps, MOST_STEPS)
    trials = checks.whole_number("trials", trials, MOST_TRIALS, LEAST_TRIALS)
    seeds = np.random.SeedSequence(checks.whole_number("seed", seed, 2**53, 0)).spawn(trials)
    (rows, inputs), outputs = data.x.shape, data.y.shape[1]
    shape = shapes.Shape(
        parametrization, inputs, widths[-1], outputs, activation_name("activation", activation),
        "float32", max(rows, shapes.ROWS_AT_ONCE), gain, checks.flag("centred", centred),
    )  # fmt: skip
    _check_size(shape, data, steps, trials, widths[-1] // widths[0])
    require_equinox()
    from rftheory.validation.networks.mlps.training import Members, in_chunks

    x, y = (jnp.asarray(array, shape.dtype) for array in (data.x, data.y))
    batches = jnp.tile(jnp.arange(rows, dtype=jnp.int32), (steps, 1))

    def train(members: Members) -> Members:
        return members.trained(x, y, batches, steps, gamma, cross_entropy=False)

    measured = np.full((2, trials, len(widths)), np.nan)
    with progress.task(trials) as task, np.errstate(all="ignore"):
        for trial, own_seed in enumerate(seeds):
            wide = list(in_chunks(shape, dealing.POOL, own_seed))
            measured[:, trial] = dealing.pilot_trial(
                wide, widths, train, data.x, (data.x_test, data.y_test)
            )
            if np.isnan(measured[:, trial]).any():
                break
            task.advance()
    about = described_network(parametrization, data, shape.activation, gain, shape.centred)
    about |= {"gamma": gamma, "steps": steps, "trials": trials, "seed": seed}
    about["pilot_widths"] = ", ".join(map(str, widths))
    depth = parametrization.hidden_layers
    return NetworkPilot(PilotModel(widths, measured[0], measured[1], depth, data, about))
