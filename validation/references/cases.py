"""Random points of each theory, with the errors of the package against a reference there."""

from collections.abc import Callable
from functools import partial

import numpy as np

import rftheory as rf
from validation.references import layers, pairs, ridge, shifts, training

Case = tuple[dict, dict[str, float]]


def _relative(ours: dict, expected: dict) -> dict[str, float]:
    return {name: ridge.relative_error(ours[name], value) for name, value in expected.items()}


def plain(rng: np.random.Generator, on_spectrum: bool = False) -> Case:
    if on_spectrum:
        given, point = ridge.random_spectrum_point(rng)
        spectrum = rf.Spectrum(**given)
        ours = vars(spectrum.risk(**point))
        return point, _relative(ours, ridge.spectrum_risk(spectrum, **point))
    point = ridge.random_point(rng)
    ours = vars(rf.risk(**point)) | vars(rf.advantage(**point))
    return point, _relative(ours, ridge.risk(**point) | ridge.advantage(**point))


def design(rng: np.random.Generator, on_spectrum: bool = False, is_mixture: bool = False) -> Case:
    point, *values = pairs.random_case(rng, is_mixture, on_spectrum)
    return point, pairs.errors(*values)


mixture = partial(design, is_mixture=True)


def flow(rng: np.random.Generator, on_spectrum: bool = False) -> Case:
    point, *values = training.random_flow(rng, on_spectrum)
    return point, training.errors(*values)


def deep(rng: np.random.Generator) -> Case:
    ours = vars(rf.risk(**(point := layers.random_point(rng))))
    expected = layers.risk(**point)
    return point, {
        n: layers.relative_error(ours[n], v, point["ridge"]) for n, v in expected.items()
    }


def shifted(rng: np.random.Generator, is_timed: bool = False) -> Case:
    point, *values = shifts.random_case(rng, rng.random() < 0.5, is_timed)
    return point, shifts.errors(*values, is_timed)


def steps(rng: np.random.Generator) -> Case:
    point, *values = training.random_steps(rng, rng.random() < 0.5)
    return point, training.errors(*values, least=1e-3)


def worst(
    draw: Callable[[np.random.Generator], Case], points: int, seed: int
) -> dict[str, tuple[float, dict]]:
    """Each output's largest error, and the point at which it was met. NaN counts as infinite."""
    rng, largest = np.random.default_rng(seed), {}
    for _ in range(points):
        point, errors = draw(rng)
        for name, error in errors.items():
            error = np.inf if np.isnan(error) else error
            if error >= largest.get(name, (0,))[0]:
                largest[name] = (error, point)
    return largest
