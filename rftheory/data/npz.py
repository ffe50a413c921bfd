"""Read arrays from .npz and .npy files, without pickles. Large ones are refused unread."""

import math
import tokenize
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import IO

import numpy as np

MOST_BYTES, MOST_LOADED_BYTES = 4_000_000_000, 10_000_000_000
UNREADABLE = (zipfile.BadZipFile, EOFError, zlib.error, NotImplementedError, tokenize.TokenError)
"""What a damaged archive raises, beside ValueError and OSError."""


def _claimed_bytes(file: IO[bytes]) -> tuple[int, int]:
    """As stored, and as floating-point numbers."""
    is_first = np.lib.format.read_magic(file) == (1, 0)
    read = np.lib.format.read_array_header_1_0 if is_first else np.lib.format.read_array_header_2_0
    shape, _, dtype = read(file)
    if dtype.hasobject:
        raise ValueError("it holds Python objects, which are never unpickled")
    loaded = np.result_type(dtype, np.float32) if dtype.kind in "fiub" else dtype
    return math.prod(shape) * dtype.itemsize, math.prod(shape) * loaded.itemsize


def read(path: Path, wanted: Callable[[str], bool] = bool) -> dict[str, np.ndarray | None]:
    """Every array's name, with None for those that are not `wanted`. A .npy's is its stem."""
    try:
        if path.suffix.lower() == ".npy":
            with path.open("rb") as file:
                _check(path, [(*_claimed_bytes(file), path.stat().st_size)])
            return {path.stem: np.load(path, allow_pickle=False)}
        with zipfile.ZipFile(path) as archive:
            entries = {e.filename.removesuffix(".npy"): e for e in archive.infolist()}
            chosen = {name: entry for name, entry in entries.items() if wanted(name)}
            _check(path, [(*_claimed_bytes(archive.open(e)), e.file_size) for e in chosen.values()])
            return dict.fromkeys(entries) | {
                name: np.lib.format.read_array(archive.open(entry), allow_pickle=False)
                for name, entry in chosen.items()
            }
    except UNREADABLE:
        raise ValueError(f"{path} is truncated, or is not a .npz file; save it again") from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}. Save plain arrays of numbers or strings") from None


def _check(path: Path, sizes: list[tuple[int, int, int]]) -> None:
    if any(claimed > present for claimed, _, present in sizes):
        raise ValueError("an array claims more values than the file holds, so it is truncated")
    for column, most in enumerate((MOST_BYTES, MOST_LOADED_BYTES)):
        if (size := sum(entry[column] for entry in sizes)) > most:
            raise OSError(f"{path} would take {size:,} bytes once read, past the limit of {most:,}")
