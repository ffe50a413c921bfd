"""The settings of a deep study, and the checks of its images and targets."""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, Self

from pydantic import SkipValidation, model_validator

from rftheory.core import checks
from rftheory.core.errors import unknown_name
from rftheory.data import Data
from rftheory.validation.running.settings import (
    Counts,
    Flag,
    NonNegative,
    Positive,
    Settings,
    Trials,
    TwoOrMore,
    checked_by,
    whole,
    whole_numbers,
)

# Each model's class, its Adam rate in the paper, and the step between its possible widths.
MODELS = {"resnet18": ("ResNet18", 1e-3, 1), "vit": ("ViT", 1e-4, 8)}
OPTIMISERS, SGD_RATE = ("adam", "sgd"), 0.1
_MOST_WIDTH, _MOST_STEPS = 100_000, 2**24


def _images(name: str, data: object) -> Data:
    if not isinstance(data, Data) or not data.image_shape:
        raise ValueError(
            "data must be images from rftheory.load_data: (row, height, width[, channel])"
        )
    if data.image_shape[0] <= 4 < data.image_shape[2]:
        raise ValueError(f"data's images are {data.image_shape}; save them with the channels last")
    checks.whole_number("the number of test rows", len(data.x_test), least=2)
    return data


def _model(name: str, model: object) -> object:
    if not callable(model) and not (isinstance(model, str) and model in MODELS):
        raise ValueError(unknown_name("model", model, MODELS))
    return model


def check_dropout(name: str, rate: float) -> float:
    if (rate := checks.nonnegative(name, rate)) >= 1:
        raise ValueError(
            f"{name} is the share of values dropped, so it must be below 1; got {rate}"
        )
    return rate


def _optimiser(name: str, optimiser: object) -> object:
    if optimiser not in OPTIMISERS:
        raise ValueError(unknown_name(name, optimiser, OPTIMISERS))
    return optimiser


def _schedules(name: str, table: object) -> dict[str, int]:
    if not isinstance(table, Mapping) or not table:
        raise ValueError("schedules must map names to epochs, such as {'short': 200, 'long': 1000}")
    return {str(key): checks.whole_number(f"{name}.{key}", count) for key, count in table.items()}


class DeepSettings(Settings):
    data: Annotated[Data, checked_by(_images)]
    """Images from `load_data`."""
    model: Annotated[str | Callable[..., Any], checked_by(_model)]
    """"resnet18", "vit", or a function (width, image_shape, outputs, key) ↦ an Equinox module."""
    widths: Annotated[Sequence[int], checked_by(whole_numbers, 1, _MOST_WIDTH)]
    """The widths of the single models, whose parameter counts are the budgets."""
    schedules: Annotated[Mapping[str, int], checked_by(_schedules)]
    """Names and numbers of epochs. Each is a separate run, annealed to zero."""
    ks: Counts = (1, 2)
    """The numbers of members."""
    trials: Trials = 16
    """The pool of members at each width, which must exceed K."""
    rate: Positive | None = None
    """The first rate. By default Adam has the paper's for the model, or 1e-3, and SGD has 0.1."""
    optimiser: Annotated[str, checked_by(_optimiser)] = "adam"
    """"adam", or "sgd" with a momentum of 0.9."""
    weight_decay: NonNegative = 0
    """As in PyTorch's AdamW and SGD, and on every trained array."""
    hidden_head: Flag = False
    """For "vit": give the head a hidden layer, as the paper does."""
    dropout: Annotated[float, checked_by(check_dropout)] = 0
    """For "vit": the share of values that dropout removes."""
    batch_size: TwoOrMore = 128
    """The images in each step. An epoch drops its incomplete batch."""
    augment: Flag = False
    """Shift each image by up to an eighth of its size, and mirror half of them."""
    bfloat16: Flag = False
    """Multiply in bfloat16. The weights stay in float32."""
    gaze: Flag = False
    """The targets are (pitch, yaw) in radians. The angular error is then reported, and mirroring
    an image negates its yaw."""
    samples: TwoOrMore | None = None
    """A fixed random subset of the training rows; by default all."""
    test_points: TwoOrMore | None = None
    """The same for the test rows."""
    width_step: Annotated[int, whole(most=_MOST_WIDTH)] | None = None
    """A member's width is a multiple of this: by default 1, or 8 for ViT."""
    together: Annotated[int, whole(most=1000)] | None = None
    """How many members to train as one batch. By default 1, or off the CPU 4 if that is faster."""
    checkpoint_seconds: NonNegative = 60
    """The time between checkpoints."""

    @property
    def target_kind(self) -> str:
        return "gaze" if self.gaze else "classes" if self.data.is_classification else "numbers"

    @model_validator(mode="after")
    def _suits_the_data(self) -> Self:
        data, rows = self.data, len(self.data.x)
        if (self.hidden_head or self.dropout) and self.model != "vit":
            raise ValueError('hidden_head and dropout are options of model = "vit"; leave them out')
        is_angles = not data.is_classification and data.y.shape[1] == 2
        if self.gaze and not (is_angles and abs(data.y).max() <= math.pi):
            raise ValueError("with gaze, the targets must be (pitch, yaw) in radians")
        if self.augment and self.target_kind == "numbers":
            raise ValueError(
                "augment mirrors images, which may change a numeric target; turn it off"
            )
        samples = checks.whole_number("samples", self.samples or rows, rows, least=2)
        checks.whole_number("batch_size", self.batch_size, samples, least=2)
        most_epochs = _MOST_STEPS // (samples // self.batch_size)
        for name, epochs in self.schedules.items():
            checks.whole_number(f"schedules.{name}", epochs, most_epochs)
        return self


class DeepSplitArguments(DeepSettings):
    out: SkipValidation[str | os.PathLike[str] | None] = None
    """A .nc file. With one, the run keeps its result, predictions and checkpoints, and resumes."""
    unchanged: Flag = False
    """Reuse the members in `out` without retraining any to check that `model` is the same."""
