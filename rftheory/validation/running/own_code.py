"""Before stored members are reused, check that the user's function still trains them so."""

import shutil
from abc import abstractmethod
from collections.abc import Callable, Generator
from contextlib import closing

import numpy as np

from rftheory.validation.running.estimates import Arrays
from rftheory.validation.running.study import Study
from rftheory.validation.running.unit_store import DamagedUnit, StoredCheckpoints, Units

Compute = Callable[[Study, list[str], Units], Generator[str, None, None]]
"""Computes and stores these units, here or on a cluster, and names each as it finishes."""

_ROUNDING = 1e-5


class OwnCodeStudy(Study):
    """A study whose units, `POOL-member-N`, may come from code that its identity cannot hold."""

    function: str
    """The argument that takes the user's function."""

    @abstractmethod
    def programs(self) -> dict[str, str | None]:
        """The pools to check, cheapest first, each with a digest of all that it runs, if known."""

    def repeatable(self, unit: str, stored: Arrays) -> Arrays:
        """The arrays of a finished unit that computing it again must give again."""
        return stored

    def replayed(self, unit: str, checkpoint: Arrays) -> Arrays:
        """The checkpoint's state, reached again from the start."""
        raise NotImplementedError("a study that keeps checkpoints must replay them")


def check_unchanged(study: OwnCodeStudy, units: Units, compute: Compute) -> None:
    """Retrain a stored member of each pool, unless its program is known to be the same.

    One pool would not do, since an edit may touch only the wide members.
    """
    witnesses: list[str] = []
    for pool, program in study.programs().items():
        if program is not None and program == _recorded(units, pool):
            continue
        stored = sorted(path.stem for path in units.folder.glob(f"{pool}-member-*.npz"))
        finished = _witnesses(study, units, [unit for unit in stored if "." not in unit])
        witnesses += finished
        if not finished:
            _replay_one(study, units, [unit.partition(".")[0] for unit in stored])
    if witnesses:
        _retrain(study, units, witnesses, compute)


def record_programs(study: OwnCodeStudy, units: Units) -> None:
    for pool, program in study.programs().items():
        if program is not None and program != _recorded(units, pool):
            units.save(f"{pool}.program", {"digest": np.array(program)})


def _recorded(units: Units, pool: str) -> str | None:
    try:
        return str(units.load(f"{pool}.program", counts=False)["digest"])
    except DamagedUnit:
        return None


def _witnesses(study: OwnCodeStudy, units: Units, members: list[str]) -> list[str]:
    """One member, if it has predictions that any edit would move. Labels or NaN may not move."""
    whole = []
    for unit in (unit for unit in members if units.has(unit, whole=True)):
        if not (arrays := study.repeatable(unit, units.load(unit, counts=False))):
            continue
        values = arrays["test"]
        if values.dtype.kind == "f" and np.any(np.isfinite(values) & (values != values.round())):
            return [unit]
        whole.append(unit)
    return whole


def _replay_one(study: OwnCodeStudy, units: Units, members: list[str]) -> None:
    for unit in members:
        if (checkpoint := StoredCheckpoints(units).load(unit)) is not None:
            _compare(study, units, unit, study.replayed(unit, checkpoint), checkpoint)
            return


def _retrain(study: OwnCodeStudy, units: Units, witnesses: list[str], compute: Compute) -> None:
    folder = units.folder / "retrained"
    # What a killed check left here may come from yet another version of the function.
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    try:
        again = Units(folder, study)
        with closing(compute(study, witnesses, again)) as finished:
            for unit in finished:
                stored = study.repeatable(unit, units.load(unit, counts=False))
                _compare(study, units, unit, stored, again.load(unit))
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _compare(study: OwnCodeStudy, units: Units, unit: str, first: Arrays, second: Arrays) -> None:
    if not all(name in second and _agree(values, second[name]) for name, values in first.items()):
        raise ValueError(
            f"{units.folder} belongs to a study with another {study.function}: {unit} was trained "
            f"again, and came out differently. If {study.function} or anything that it uses has "
            "changed, choose a new output name. If nothing has, and its training is just not "
            "repeatable, as on a GPU or without the seed, pass unchanged=True"
        )


def _agree(first: np.ndarray, second: np.ndarray) -> bool:
    if first.shape != second.shape or not first.dtype.kind == second.dtype.kind == "f":
        return np.array_equal(first, second)
    # Neither a large mean nor a repeated filler, such as −1e9 among logits, may hide an edit.
    values = np.unique(first[np.isfinite(first)]).astype(np.float64)
    middle = float(np.median(values)) if values.size else 0.0
    spread = float(np.median(abs(values - middle))) if values.size else 0.0
    with np.errstate(invalid="ignore"):
        wide = first.astype(np.float64)
        last_digits = 8 * min(float(np.finfo(first.dtype).eps), 2**-23) * abs(wide)
        allowed = _ROUNDING * (spread + abs(wide - middle)) + last_digits
        is_close = np.isfinite(wide) & (abs(wide - second) <= allowed)
    return bool(np.all(is_close | (first == second) | (np.isnan(first) & np.isnan(second))))
