"""Measure a pool of networks, and the narrow pools that are dealt from its initial neurons."""

from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import jax.numpy as jnp
import numpy as np

from rftheory.validation.running.estimates import Arrays
from rftheory.validation.running.settings import whole_numbers

if TYPE_CHECKING:
    from rftheory.validation.networks.mlps.training import Members

POOL = 4
"""The wide networks in one trial of a pilot."""
_WIDTHS = {1: (64, 128, 1024), 2: (64, 128, 256)}


def checked_widths(name: str, given: Any, hidden_layers: int) -> tuple[int, ...]:
    widths = _WIDTHS[hidden_layers] if given is None else whole_numbers(name, given)
    if len(widths) != 3 or any(widths[2] % low or 2 * low > high for low, high in pairwise(widths)):
        raise ValueError(
            f"{name} must be three widths that divide the last, each at least twice the one "
            f"before, such as 64, 128 and 1024; got {list(widths)!s:.60}"
        )
    return widths


def pool_terms(trained: "Iterable[Members]", x: np.ndarray, y: np.ndarray) -> Arrays:
    """Unbiased estimates of one member's bias and variance, summed over the outputs."""
    parts, diverged = [], False
    for members in trained:
        parts.append(members.outputs(x))
        diverged |= bool(members.diverged.any()) or not np.isfinite(parts[-1]).all()
    outputs = np.concatenate(parts) * (np.nan if diverged else 1)
    by_row = outputs.var(axis=0, ddof=1).sum(axis=1)
    of_average = np.sum((outputs.mean(axis=0) - y) ** 2, axis=1).mean()
    return {
        "bias": np.array(of_average - by_row.mean() / len(outputs)),
        "row_variance": by_row,
        "diverged": np.array(diverged),
    }


def dealt(wide: "Members", width: int, x: np.ndarray) -> "Members":
    """Untrained networks of one or two hidden layers, each cut into networks of this width.

    The narrow ones are independent, and distributed exactly as fresh ones are.
    """
    import equinox as eqx

    from rftheory.validation.networks.mlps.training import Members

    models, (first, *middle, last) = wide.models, map(np.asarray, wide.models.weights)
    count, hands = len(first), models.width // width
    if hands == 1:
        return wide

    def by_hand(neurons: Any) -> np.ndarray:
        """From (network, neuron, anything) to (network, hand, neuron, anything)."""
        return np.reshape(neurons, (count, hands, width, -1))

    layers = [by_hand(first), by_hand(last.mT).mT]
    if middle:
        # A member's second layer has fewer inputs. Among the maps with orthonormal rows, which keep
        # its weights Gaussian, this one brings its outputs on x nearest to the wide layer's.
        hidden = np.asarray(models.activation(jnp.asarray(wide.features(x)[0])))
        left, _, right = np.linalg.svd(by_hand(hidden.mT @ hidden), full_matrices=False)
        layers.insert(1, by_hand(middle[0]) @ (left @ right).mT)
    weights = tuple(
        hands ** float(b) * layer.reshape(-1, *layer.shape[2:])
        for layer, b in zip(layers, models.parametrization.b, strict=True)
    )
    narrow = eqx.tree_at(lambda model: model.weights, models, weights)
    starts, total = None if wide.starts is None else narrow, count * hands
    return Members(narrow, starts, wide.moments, np.zeros((total, 0)), np.zeros(total, bool))


def pilot_trial(
    wide: "Sequence[Members]",
    widths: Sequence[int],
    train: "Callable[[Members], Members]",
    x: np.ndarray,
    test_rows: tuple[np.ndarray, np.ndarray],
) -> np.ndarray:
    """One network's bias and variance at each width, as (2, width). NaN marks a divergence.

    All widths have the same initial neurons, so most of the noise leaves their differences.
    """
    pools = [
        pool_terms((train(dealt(chunk, width, x)) for chunk in wide), *test_rows)
        for width in widths
    ]
    return np.array([(pool["bias"], pool["row_variance"].mean()) for pool in pools]).T
