"""The folder beside a result, which holds its finished units and the checkpoints of the others."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import filelock
import numpy as np

from rftheory.core import files
from rftheory.validation.running.devices import environment
from rftheory.validation.running.estimates import Arrays
from rftheory.validation.running.study import FORMAT_VERSION, Checkpoints, Study

_RECORD = "_record"


def folder_of(result: Path) -> Path:
    return result.with_name(f"{result.name}.units")


class Begun(NamedTuple):
    """What a run stored of its study."""

    identity: dict[str, Any]
    release: str
    """Of rftheory, or empty if it was not recorded."""


def refuse_other_study(place: Path, stored: dict[str, Any], study: Study) -> None:
    if changed := study.differences(stored):
        raise ValueError(
            f"{place} belongs to a study with another {', '.join(changed)}; "
            "choose a new output name, or delete that result and its .units folder"
        )


def begun_in(folder: Path) -> Begun | None:
    """Of the study whose units the folder holds, if it holds any."""
    manifest = folder / "study.json"
    if not manifest.exists():
        if any(folder.glob("[!.]*.npz")):
            raise ValueError(f"{folder} has units but no study.json; delete it to start again")
        return None
    try:
        stored = json.loads(manifest.read_text(encoding="utf-8"))
        version, identity = stored["format_version"], dict(stored["study"])
    except (ValueError, KeyError, TypeError, RecursionError):
        raise ValueError(f"{manifest} is damaged; delete {folder} to start again") from None
    files.check_version(manifest, version, FORMAT_VERSION)
    return Begun(identity, str(stored.get("release", "")))


class DamagedUnit(ValueError):
    """A stored unit does not read back, or was copied from elsewhere."""


class Units:
    """The folder of finished units beside a result: one .npz each, written atomically."""

    def __init__(self, folder: Path, study: Study) -> None:
        self.folder, self.begun = folder, begun_in(folder) or Begun(study.identity(), study.release)
        refuse_other_study(folder, self.begun.identity, study)
        identity_text = json.dumps(self.begun.identity, sort_keys=True)
        self._study = hashlib.sha256(identity_text.encode()).hexdigest()
        self.environments: dict[str, set[str]] = {}

    def open_for_writing(self) -> None:
        """Only for the runner that holds the lock."""
        if not (manifest := self.folder / "study.json").exists():
            with files.replacing(manifest) as temporary:
                identity, release = self.begun
                record = {"format_version": FORMAT_VERSION, "study": identity, "release": release}
                temporary.write_text(json.dumps(record), encoding="utf-8")
        for leftover in self.folder.glob(".*.npz"):
            leftover.unlink()

    def has(self, unit: str, whole: bool = False) -> bool:
        """Whether its label reads back, which is quick, or with `whole` all of its arrays too."""
        try:
            self._read(unit, whole)
        except DamagedUnit:
            return False
        return True

    def _label(self, unit: str) -> dict[str, Any]:
        return {"format_version": FORMAT_VERSION, "study": self._study, "unit": unit}

    def save(self, unit: str, arrays: Arrays, made_on: dict[str, str] | None = None) -> None:
        record = json.dumps(self._label(unit) | {"environment": made_on or environment()})
        contents: dict[str, Any] = {**arrays, _RECORD: record}
        with files.replacing(self.folder / f"{unit}.npz") as temporary:
            np.savez(temporary, **contents)

    def load(self, unit: str, counts: bool = True) -> Arrays:
        """If it `counts`, the result lists the device and the versions that made it."""
        arrays, record = self._read(unit)
        for key, value in record["environment"].items() if counts else ():
            self.environments.setdefault(key, set()).add(value)
        return arrays

    def _read(self, unit: str, whole: bool = True) -> tuple[Arrays, dict[str, Any]]:
        path = self.folder / f"{unit}.npz"
        try:
            with path.open("rb") as file, np.load(file) as stored:
                record = json.loads(stored[_RECORD].item())
                arrays = {name: stored[name] for name in stored if whole and name != _RECORD}
            if self._label(unit).items() <= record.items():
                return arrays, record
        except (PermissionError, MemoryError):
            raise
        # Damage makes zipfile and NumPy raise errors of every kind, OSError among them.
        except Exception:
            pass
        raise DamagedUnit(f"{path} is missing or damaged; run the study again to compute it")


@contextmanager
def sole_runner(folder: Path) -> Iterator[None]:
    """The operating system holds the lock, so a killed runner leaves none behind."""
    folder.mkdir(exist_ok=True)
    try:
        with filelock.FileLock(folder / "lock", timeout=0):
            yield
    except filelock.Timeout:
        raise ValueError(
            f"another runner is working on {folder}; wait for it, or choose a new output name"
        ) from None


class StoredCheckpoints(Checkpoints):
    def __init__(self, units: Units) -> None:
        self._units = units

    def load(self, unit: str) -> Arrays | None:
        try:
            return self._units.load(f"{unit}.checkpoint")
        except DamagedUnit:
            return None

    def save(self, states: Mapping[str, Arrays], made_on: dict[str, str] | None = None) -> None:
        for unit, arrays in states.items():
            self._units.save(f"{unit}.checkpoint", arrays, made_on)

    def _path(self, unit: str) -> Path:
        return self._units.folder / f"{unit}.checkpoint.npz"

    def exists(self, unit: str) -> bool:
        return self._path(unit).exists()

    def discard(self, unit: str) -> None:
        self._path(unit).unlink(missing_ok=True)
