"""Write files so that a failure never damages the one already there, and check what is read."""

import numbers
import os
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import xarray as xr


def checked_destination(path: str | os.PathLike[str], suffixes: Collection[str]) -> Path:
    """Refuse a path that cannot be written, before any work is spent on its contents."""
    destination = Path(path).expanduser()
    if destination.suffix.lower() not in suffixes:
        raise ValueError(
            f"cannot tell the format of {destination}; end it in {', '.join(suffixes)}"
        )
    if not destination.parent.is_dir():
        raise ValueError(
            f"cannot write {destination}: create the folder {destination.parent} first"
        )
    if destination.is_dir():
        raise ValueError(f"cannot write {destination}: it is a folder; name a file")
    return destination


@contextmanager
def replacing(destination: Path) -> Iterator[Path]:
    """A temporary path with the same suffix, which becomes `destination` once it is complete."""
    temporary = destination.with_name(f".{uuid.uuid4().hex}{destination.suffix.lower()}")
    try:
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        temporary.replace(destination)
    finally:
        temporary.unlink(missing_ok=True)


def check_version(path: Path, version: object, newest: int) -> None:
    if not isinstance(version, numbers.Integral):
        raise ValueError(f"{path} has no whole format_version, so rftheory did not write it")
    if int(version) > newest:
        raise ValueError(f"{path} has format version {version}; upgrade rftheory to read it")


def read_netcdf(path: str | os.PathLike[str], newest_version: int) -> "xr.Dataset":
    import xarray as xr

    source = Path(path).expanduser()
    if not source.is_file():
        raise FileNotFoundError(f"there is no file {source}")
    try:
        dataset = xr.load_dataset(source, engine="h5netcdf")
    except OSError as error:
        raise ValueError(
            f"{source} is not a whole NetCDF-4 file; name a .nc that rftheory wrote"
        ) from error
    check_version(source, dataset.attrs.get("format_version"), newest_version)
    return dataset
