"""The settings of the abc studies."""

from collections.abc import Mapping
from typing import Annotated, Any

from rftheory.activations.resolution import resolve
from rftheory.core import checks
from rftheory.core.errors import unknown_name
from rftheory.data import Data
from rftheory.networks.parametrization import check_optimiser
from rftheory.validation.running.settings import (
    Count,
    Counts,
    DataSet,
    Flag,
    Positives,
    Settings,
    Trials,
    TwoOrMore,
    checked_by,
    whole,
)

GAMMAS = tuple(2.0**power for power in range(-4, 11))
ADAM_GAMMAS = tuple(gamma / 64 for gamma in GAMMAS)
SHUFFLED = "shuffled"
SQUARE, CROSS_ENTROPY = _LOSSES = ("square", "cross-entropy")


def activation_name(name: str, value: object) -> str:
    if not isinstance(value, str):
        raise ValueError("activation must be a name here; AbcMLP also takes a function")
    return resolve(value).name


def _loss(name: str, value: object) -> str | None:
    if value is None or (isinstance(value, str) and value in _LOSSES):
        return value
    raise ValueError(unknown_name(name, value, _LOSSES))


def _other_data(name: str, value: object) -> Data | str:
    if isinstance(value, Data) or (isinstance(value, str) and value == SHUFFLED):
        return value
    raise ValueError(f"other_data must be a data set, or {SHUFFLED!r}; got {value!r:.60}")


def _gains(name: str, table: object) -> dict[str, float] | None:
    if table is None:
        return None
    if not isinstance(table, Mapping):
        raise ValueError(
            "gains must map parametrizations' labels to numbers, such as {'SP': 1.414}"
        )
    return {str(key): checks.positive(f"{name}.{key}", gain) for key, gain in table.items()}


_Members = Annotated[int, whole(2, 10_000)]
_Loss = Annotated[str | None, checked_by(_loss)]


class AbcSettings(Settings):
    data: DataSet
    """From `load_data`."""
    widths: Counts
    """The widths n of the hidden layers."""
    steps: Annotated[int, whole(2, 10**7)]
    """The number of training steps."""
    parametrizations: Any = ("sp", "mup", "schut")
    """A list of presets, or a table from labels to presets, exponents or `Parametrization`s."""
    hidden_layers: Count | None = None
    """The presets' depth; 2 by default."""
    activation: Annotated[str, checked_by(activation_name)] = "relu"
    """A name."""
    batch_size: Count = 64
    """The rows in each step."""
    samples: Count | None = None
    """The training rows; by default all but those kept for the search for γ."""
    test_points: TwoOrMore = 2000
    """The most test rows to score."""
    gammas: Positives = GAMMAS
    """The candidates for the rate γ. One value skips the search. Adam's are 1/64 of SGD's."""
    gains: Annotated[Mapping[str, float] | None, checked_by(_gains)] = None
    """For some parametrizations' labels, a factor on every initial weight."""
    search_width: Count = 256
    """The width at which γ is chosen."""
    optimiser: Annotated[str, checked_by(lambda _, value: check_optimiser(value))] = "sgd"
    """"sgd" or "adam". The presets take their exponents for it."""
    loss: _Loss = None
    """"square" or "cross-entropy". By default classes take the cross-entropy."""
    centred: Flag = False
    """Whether a network's output is f − f₀, without its initial function."""
    trials: Trials = 10
    """The number of seeds, or of whole ensembles."""


class ScalingSettings(AbcSettings):
    members: _Members = 8
    """The size of each ensemble."""


class FeatureSettings(AbcSettings):
    components: Count = 15
    """The principal components that the probe sees."""
    probe_rows: Annotated[int, whole(least=20)] = 5000
    """The training rows that the probe is fitted on."""


class UncertaintySettings(AbcSettings):
    other_data: Annotated[Data | str, checked_by(_other_data)]
    """The unfamiliar data set, or "shuffled" to permute the inputs of `data`."""
    members: _Members = 5
    """The size of each ensemble."""


class SplitSettings(AbcSettings):
    ks: Counts = (1, 2)
    """The numbers of members."""
    shared_batches: Flag = True
    """Whether all members see the same batches, so that only their initial weights differ."""
    trials: Trials = 10
    """The pool of members at each width, at least 2K."""


class LimitSettings(AbcSettings):
    parametrizations: Any = ("ntk", "sp")
    """Lazy ones or μP, as in the other abc studies. They may differ in depth."""
    batch_size: Count | None = None  # type: ignore[assignment]
    """Every step takes all the training rows."""
    gammas: Positives = (0.5,)
    """The rate γ, or candidates for it."""
    loss: _Loss = SQUARE
    """The limit is known only for "square"."""
    ks: Counts = (4,)
    """The numbers of members."""
    members: _Members = 4
    """The size of each trial's pool at each width. It need not reach K."""
    trials: Trials = 10
    """The number of independent pools at each width, and of the trials of μP's pilot."""
    pilot_widths: Counts | None = None
    """The three widths of that pilot, as in `network_pilot`."""
