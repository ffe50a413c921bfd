"""Read pools of predictions from NumPy files."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from rftheory.analysis.pools.inputs import as_members
from rftheory.core import checks
from rftheory.core.spelling import argument
from rftheory.data import npz

_NAMES = ("predictions", "parameters", "targets")


def _arrays(path: Path, main: str) -> dict[str, np.ndarray]:
    """A .npy file holds the `main` array alone."""
    if path.suffix.lower() not in (".npy", ".npz"):
        raise ValueError(
            f"{path} is not a .npz or .npy file, and pickles such as PyTorch's are never opened. "
            f"Save the values with numpy.savez(path, {main}=…)"
        )
    is_lone = path.suffix.lower() == ".npy"
    present = npz.read(path, _NAMES.__contains__)
    found = {main if is_lone else n: array for n, array in present.items() if array is not None}
    if main not in found:
        raise ValueError(f"{path} holds {sorted(present)}; it needs an array named {main}")
    return found


def read(
    paths: Sequence[Path], targets_path: Path | None, counts: Sequence[float]
) -> tuple[dict[int, np.ndarray], np.ndarray]:
    """The pools and their targets. Files with one parameter count join one pool."""
    if counts and len(counts) != len(paths):
        raise ValueError(
            f"there are {len(paths)} files but {len(counts)} parameter counts; give one for each"
        )
    contents = [(path, _arrays(path, "predictions")) for path in paths]
    given = [(targets_path, _arrays(targets_path, "targets"))] if targets_path else []
    holders = [
        (path, arrays["targets"]) for path, arrays in given + contents if "targets" in arrays
    ]
    if not holders:
        raise ValueError(
            f"no file holds an array named targets; name one with {argument('targets')}"
        )
    first, targets = holders[0]
    for path, others in holders[1:]:
        if not np.array_equal(others, targets):
            raise ValueError(
                f"{path} and {first} hold different targets; score every member on the same test "
                "rows, in the same order"
            )
    pools: dict[int, list[np.ndarray]] = {}
    for number, (path, arrays) in enumerate(contents):
        count = counts[number] if counts else arrays.get("parameters")
        if count is None:
            raise ValueError(
                f"{path} has no array named parameters; save one member's parameter count in it, "
                f"or list the files' counts with {argument('parameters')}"
            )
        size = checks.whole_number(f"parameters in {path}", np.squeeze(count).tolist(), 10**15)
        members = as_members(str(path), arrays["predictions"], len(np.atleast_1d(targets)))
        if size in pools and members.shape[2] != pools[size][0].shape[2]:
            raise ValueError(
                f"{path} has {members.shape[2]} outputs, unlike the others of its size"
            )
        pools.setdefault(size, []).append(members)
    return {size: np.concatenate(parts) for size, parts in pools.items()}, targets
