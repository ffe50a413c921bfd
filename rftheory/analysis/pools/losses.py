"""What a prediction costs on each test row."""

from collections.abc import Iterable

import numpy as np
from scipy import optimize, special

from rftheory.core.results import Floats

METRICS = {
    "classes": ("error", "nll", "brier", "calibrated_nll"),
    "numbers": ("mse",),
    "gaze": ("mse", "angular_error"),
}
"""For each kind of target."""
LABELS = {
    "error": "classification error",
    "nll": "negative log-likelihood",
    "brier": "Brier score",
    "calibrated_nll": "temperature-scaled NLL",
    "mse": "squared error",
    "angular_error": "angular error (degrees)",
}


def squared_metric(metrics: Iterable[str]) -> str:
    """The one that splits into bias and variance."""
    return "brier" if "brier" in metrics else "mse"


def _logs(probabilities: Floats) -> Floats:
    return np.log(np.maximum(probabilities, np.finfo(np.float32).tiny))


def _nll(logits: Floats, targets: Floats) -> Floats:
    return -np.sum(special.log_softmax(logits, axis=-1) * targets, axis=-1)


def sharpness(probabilities: Floats, targets: Floats) -> float:
    """The inverse temperature at which these predictions have the least NLL."""
    logs = _logs(probabilities)
    best = optimize.minimize_scalar(
        lambda power: _nll(np.exp(power) * logs, targets).mean(),
        bounds=(-4, 4),
        options={"xatol": 1e-3},
    )
    return float(np.exp(best.x))


def _direction(pitch_and_yaw: Floats) -> Floats:
    pitch, yaw = np.moveaxis(pitch_and_yaw, -1, 0)
    return np.stack([np.cos(pitch) * np.sin(yaw), np.sin(pitch), np.cos(pitch) * np.cos(yaw)], -1)


def losses(
    predictions: Floats, targets: Floats, kind: str, sharpened: Floats | float = 1
) -> Floats:
    """(metric, …, row), from predictions over (…, row, output).

    Squared errors are summed over the outputs. `sharpened` is each row's inverse temperature.
    """
    squared = np.sum((predictions - targets) ** 2, axis=-1)
    if kind == "numbers":
        return squared[None]
    if kind == "gaze":
        chord = np.linalg.norm(_direction(predictions) - _direction(targets), axis=-1)
        return np.stack([squared, np.degrees(2 * np.arcsin(np.minimum(chord / 2, 1)))])
    logs, is_wrong = _logs(predictions), predictions.argmax(-1) != targets.argmax(-1)
    calibrated = _nll(np.reshape(sharpened, (-1, 1)) * logs, targets)
    return np.stack([is_wrong, -np.sum(logs * targets, axis=-1), squared, calibrated])
