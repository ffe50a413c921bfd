"""Write files so that a failure never damages the one already there, and check what is read."""

import hashlib
import io
import numbers
import os
import shutil
import uuid
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from rftheory.core.text import printable

if TYPE_CHECKING:
    import xarray as xr

# HDF5 ignores what follows its own end, so any NetCDF reader opens a file with this trailer.
_SEAL, _SEAL_BYTES = b"\nrftheory sha256 ", 64
# An HDF5 comment, unlike an attribute, is not carried into a copy that another program writes.
_PROMISE_OF_SEAL = b"rftheory ends this file with a checksum"
_ON_DAMAGE = "use another copy, or delete it and run the command that made it again"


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
        if destination.exists():
            shutil.copymode(destination, temporary)
        temporary.replace(destination)
    except OSError as error:
        raise OSError(
            error.errno, f"cannot write {destination}: {error.strerror or error}"
        ) from error
    finally:
        temporary.unlink(missing_ok=True)


def write(destination: Path, *parts: bytes | memoryview) -> None:
    """HDF5 and Matplotlib fail badly on a full disk, so their files are built in memory."""
    with replacing(destination) as temporary, temporary.open("wb") as file:
        file.writelines(parts)


def write_netcdf(dataset: "xr.Dataset", destination: Path) -> None:
    """Any reader checks each array's own sum. Ours also checks that of the whole file."""
    import h5netcdf
    import h5py
    from xarray.backends import H5NetCDFStore

    summed = {
        name: {"fletcher32": True}
        for name, values in dataset.variables.items()
        if values.ndim and values.size and values.dtype.kind in "fiub"
    }
    # Under a default Dask client, `to_netcdf` asks the scheduler for a lock, and fails.
    with H5NetCDFStore(h5netcdf.File(buffer := io.BytesIO(), "w"), mode="w") as store:
        dataset.compute().dump_to_store(store, encoding=summed)
    with h5py.File(buffer, "r+") as file:
        file["/"].id.set_comment(b".", _PROMISE_OF_SEAL)
    contents = buffer.getvalue()
    write(destination, contents, _SEAL, hashlib.sha256(contents).hexdigest().encode())


def check_version(path: Path, version: object, newest: int) -> None:
    if not isinstance(version, numbers.Integral):
        raise ValueError(f"{path} has no whole format_version, so rftheory did not write it")
    if int(version) > newest:
        raise ValueError(f"{path} has format version {version}; upgrade rftheory to read it")


def _is_sealed(source: Path, contents: bytes) -> bool:
    """Whether the file ends in a checksum. One that does not match is an error."""
    end = len(contents) - len(_SEAL) - _SEAL_BYTES
    if contents[end:-_SEAL_BYTES] != _SEAL:
        return False
    if hashlib.sha256(memoryview(contents)[:end]).hexdigest().encode() != contents[-_SEAL_BYTES:]:
        raise ValueError(f"{source} is damaged, since its checksum does not match; {_ON_DAMAGE}")
    return True


def read_netcdf(path: str | os.PathLike[str], newest_version: int) -> "xr.Dataset":
    import h5py
    import xarray as xr

    source = Path(path).expanduser()
    if not source.is_file():
        raise FileNotFoundError(f"there is no file {source}")
    contents = source.read_bytes()
    is_sealed = _is_sealed(source, contents)
    try:
        # If h5netcdf cannot read the attributes, it prints a traceback as it is thrown away.
        with h5py.File(io.BytesIO(contents)) as file:
            dict(file.attrs)
            was_sealed = file["/"].id.get_comment(b".") == _PROMISE_OF_SEAL
        dataset = xr.load_dataset(io.BytesIO(contents), engine="h5netcdf")
    # Damage makes HDF5 and its wrappers raise errors of every kind.
    except Exception as error:
        if is_sealed or isinstance(error, ImportError | MemoryError):
            raise
        raise ValueError(
            f"{source} is damaged, or is not a whole NetCDF-4 file; {_ON_DAMAGE}"
        ) from error
    if was_sealed and not is_sealed:
        raise ValueError(
            f"{source} is damaged or was edited, since it no longer ends in its checksum; "
            f"{_ON_DAMAGE}"
        )
    check_version(source, dataset.attrs.get("format_version"), newest_version)
    # Some sealed files lack the comment, but every sealed file has the arrays' own sums.
    if not is_sealed and any(v.encoding.get("fletcher32") for v in dataset.variables.values()):
        warnings.warn(
            printable(
                f"{source} does not end in its checksum, so only its arrays were verified. It was "
                "cut short, or saved again by another program; if neither was meant, use another "
                "copy"
            ),
            stacklevel=3,
        )
    return dataset
