"""Run a study unit by unit, so that it survives being killed, and store its result."""

import json
import os
import warnings
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import xarray as xr

from rftheory._version import __version__
from rftheory.core import checks, files
from rftheory.core.errors import require
from rftheory.core.parameters import PARAMETERS
from rftheory.core.text import duration
from rftheory.validation.running import own_code
from rftheory.validation.running.devices import check_name, environment, require_device
from rftheory.validation.running.estimates import Arrays
from rftheory.validation.running.study import FORMAT_VERSION, Study
from rftheory.validation.running.unit_store import (
    Begun,
    DamagedUnit,
    StoredCheckpoints,
    Units,
    begun_in,
    folder_of,
    refuse_other_study,
    sole_runner,
)

_SECONDS = PARAMETERS["time"].domain


def load_result(path: str | os.PathLike[str]) -> xr.Dataset:
    """Read a study's NetCDF result into memory, checking its format version."""
    result = files.read_netcdf(path, FORMAT_VERSION)
    try:
        dict(json.loads(result.attrs["study"]))
    except (KeyError, ValueError, TypeError, RecursionError):
        raise ValueError(
            f"{path} is not the result of a study, or is damaged; make one with `rftheory run`"
        ) from None
    return result


def _existing_result(destination: Path) -> xr.Dataset | None:
    try:
        return load_result(destination) if destination.exists() else None
    except ValueError as error:
        raise ValueError(
            f"refusing to overwrite {destination}; choose a new name. ({error})"
        ) from None


def _check_existing_result(destination: Path, study: Study) -> None:
    if (existing := _existing_result(destination)) is None:
        return
    refuse_other_study(destination, json.loads(existing.attrs["study"]), study)
    if lacking := study.lacks(existing):
        raise ValueError(
            f"{destination} has {lacking[0]} that this study leaves out; keep them, or choose a "
            "new output name"
        )
    if existing.trials > study.trials:
        raise ValueError(
            f"{destination} already has {existing.trials} trials; ask for at least as many, "
            "or choose a new output name"
        )


def _placed(study: Study, out: str | os.PathLike[str]) -> tuple[Study, Path]:
    """The study as it was started at `out`, if it was, and where its result goes."""
    if not isinstance(study, Study):
        raise ValueError("study must come from validation.load_study, or be a validation.Study")
    destination = files.checked_destination(out, (".nc",)).resolve()
    begun = begun_in(folder_of(destination))
    if begun is None and (existing := _existing_result(destination)) is not None:
        is_ours = f"rftheory {__version__}," in existing.attrs.get("versions", "")
        begun = Begun(json.loads(existing.attrs["study"]), __version__ if is_ours else "")
    # Within one release, any difference is the user's own, and is refused.
    if begun is None or begun.release == __version__ or study.rebuild is None:
        return study, destination
    if not (changed := study.differences(begun.identity)):
        return study, destination
    if (started := study.rebuild(begun.identity)) is None:
        return study, destination
    warnings.warn(
        f"this run began with other values of {' and '.join(changed)}, and carries on with "
        "those; for the current settings, choose a new output name",
        stacklevel=3,
    )
    started.release = begun.release
    return started, destination


def cluster_module() -> Any:
    require("distributed", extra="cluster")
    from rftheory.validation.running import cluster

    return cluster


def _computed_here(study: Study, missing: list[str], units: Units) -> Generator[str, None, None]:
    checkpoints = StoredCheckpoints(units)
    for group in study.groups(missing):
        needed = [units.load(name) for name in study.needs(group[0])]
        for unit, arrays in study.compute_group(group, needed, checkpoints):
            units.save(unit, arrays)
            checkpoints.discard(unit)
            yield unit


def _completed(
    study: Study,
    units: Units,
    distrusts: bool,
    progress: Callable[[int, int], None] | None,
    compute: own_code.Compute,
) -> xr.Dataset:
    """The result, once the units that are missing have been computed and stored."""
    names, report = study.units(), progress or (lambda done, total: None)
    missing = [unit for unit in names if not units.has(unit, whole=distrusts)]
    report(len(names) - len(missing), len(names))
    finished = compute(study, missing, units)
    with closing(finished):
        for done, _ in enumerate(finished, len(names) - len(missing) + 1):
            report(done, len(names))
    return study.result(units.load)


def run_study(
    study: Study,
    out: str | os.PathLike[str],
    progress: Callable[[int, int], None] | None = None,
    *,
    client: Any = None,
    device: str | None = None,
    patience: float = 600,
    unchanged: bool = False,
) -> xr.Dataset:
    """Compute the units that `out`.units lacks, and write the result to `out`.

    A rerun resumes, and one with more trials extends the result; either gives the numbers of an
    uninterrupted run. `progress(done, total)` is called at the start and after each unit.

    With a `distributed.Client`, its workers compute the units. `device`, "cpu" or "gpu", makes it
    an error for them to be computed on anything else. If the cluster has no workers for `patience`
    seconds, the run ends with a `ConnectionError`, ready to resume.

    If a function of yours trains the members, some stored ones are first trained again, and the run
    is refused if they differ. If nothing was edited, `unchanged=True` skips that check.
    """
    study, destination = _placed(study, out)
    folder = folder_of(destination)
    check_name(device)
    seconds = checks.scalar("patience", patience, _SECONDS)
    unchanged = checks.flag("unchanged", unchanged)
    compute: own_code.Compute = _computed_here
    if client is None:
        require_device(device)
        study.check_memory()
    else:
        compute = partial(cluster_module().computed_on, client, device=device, patience=seconds)
    # Checked before the folder is made, so that a refusal leaves nothing, and again under the lock.
    _check_existing_result(destination, study)
    try:
        with sole_runner(folder):
            _check_existing_result(destination, study)
            units = Units(folder, study)
            units.open_for_writing()
            if isinstance(study, own_code.OwnCodeStudy):
                if not unchanged:
                    own_code.check_unchanged(study, units, compute)
                own_code.record_programs(study, units)
            try:
                result = _completed(study, units, False, progress, compute)
            except DamagedUnit:
                # A unit's arrays are read only when they are used, so some damage shows only then.
                result = _completed(study, units, True, progress, compute)
            result.attrs |= {
                key: "; ".join(sorted(seen)) for key, seen in units.environments.items()
            }
            result.attrs["study"] = json.dumps(units.begun.identity)
            files.write_netcdf(result, destination)
    except ConnectionError:
        raise
    except OSError as error:
        raise OSError(
            error.errno,
            f"{error.strerror or error}{f': {error.filename}' if error.filename else ''}. Finished "
            "units are kept; put that right, and run the same command to resume",
        ) from error
    return result


@dataclass(frozen=True, repr=False)
class DryRun:
    """What a run would take. `seconds` leaves out compiling, and is None if it cannot fit."""

    units: tuple[str, ...]
    missing: tuple[str, ...]
    bytes: int
    seconds: float | None
    device: str

    def __repr__(self) -> str:
        lines = [f"units:  {len(self.missing):,} to compute, of {len(self.units):,}"]
        lines += [f"        {self.missing[0]} … {self.missing[-1]}"] if self.missing else []
        lines.append(f"memory: about {self.bytes / 1e9:,.1f} GB on {self.device}")
        if self.seconds is None:
            return "\n".join(
                [*lines, "time:   not measured, since that is more than the device has"]
            )
        return "\n".join([*lines, f"time:   about {duration(self.seconds)}, plus compiling"])


def dry_run(study: Study, out: str | os.PathLike[str]) -> DryRun:
    """Count what `run_study` would compute, and time a little of it. Nothing is written."""
    study, destination = _placed(study, out)
    _check_existing_result(destination, study)
    units, names = Units(folder_of(destination), study), study.units()
    missing = [unit for unit in names if not units.has(unit)]
    try:
        study.check_memory()
    except ValueError:
        seconds = None
    else:
        seconds = study.seconds_needed(missing) if missing else 0.0
    return DryRun(
        tuple(names), tuple(missing), study.bytes_needed(), seconds, environment()["device"]
    )


def load_units(study: Study, out: str | os.PathLike[str], names: Sequence[str]) -> list[Arrays]:
    """What these units of the run that wrote `out` stored, such as a pool's predictions."""
    study, destination = _placed(study, out)
    units = Units(folder_of(destination), study)
    for name in names:
        if not units.has(name):
            raise ValueError(f"{units.folder} has no unit {name}; run the study with it first")
    return [units.load(name) for name in names]
