"""Keep the programs that JAX compiles from one run of the command to the next."""

import os
import stat
import sys
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

import platformdirs

from rftheory.core.text import printable

MOST_BYTES = 200_000_000
_FOLDER_VARIABLE = "JAX_COMPILATION_CACHE_DIR"
_SETTINGS = {
    "JAX_COMPILATION_CACHE_MAX_SIZE": str(MOST_BYTES),
    "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0.1",
    # XLA's own caches for a GPU would lie outside the bound.
    "JAX_PERSISTENT_CACHE_ENABLE_XLA_CACHES": "none",
    # On some Intel processors XLA logs a false mismatch of features for each program that it loads.
    "TF_CPP_MIN_LOG_LEVEL": "3",
}
_FAULT = "persistent compilation cache entry"
_IS_POSIX = os.name == "posix"
_folder_in_use: Path | None = None


def switch_on() -> None:
    """Before JAX is imported, since it then reads the environment. A user's own cache is kept."""
    global _folder_in_use
    if _FOLDER_VARIABLE in os.environ or (folder := private_folder()) is None:
        return
    _folder_in_use = folder
    os.environ.update(_SETTINGS | dict(os.environ) | {_FOLDER_VARIABLE: str(folder)})
    show = warnings.showwarning

    def show_others(message: Warning | str, *details: Any, **more: Any) -> None:
        if not recovers_from(message):
            show(message, *details, **more)

    warnings.showwarning = show_others


def recovers_from(warning: Warning | str) -> bool:
    """Whether this is JAX's warning about our cache, which is then emptied.

    JAX goes on by compiling, but would never replace an entry that is damaged or half written.
    """
    if _folder_in_use is None or _FAULT not in str(warning):
        return False
    for entry in (*_folder_in_use.glob("*-cache"), *_folder_in_use.glob("*-atime")):
        with suppress(OSError):
            entry.unlink()
    return True


def private_folder() -> Path | None:
    """A folder that only this user can change, since what it holds is run."""
    usual = platformdirs.user_cache_dir("rftheory")
    if _IS_POSIX:
        # Several users may share RFTHEORY_CACHE for its downloads.
        folder = Path(os.environ.get("RFTHEORY_CACHE") or usual, f"compiled-{os.geteuid()}")
    else:
        # Windows has no modes to check, and keeps the usual folder private.
        folder = Path(usual, "compiled")
    mask = os.umask(0o077)
    try:
        folder = folder.expanduser().resolve()
        folder.mkdir(parents=True, exist_ok=True)
        exposure = _exposure(folder) if _IS_POSIX else None
    except (OSError, RuntimeError):
        return None
    finally:
        os.umask(mask)
    if exposure:
        warning = f"warning: compiled code is not kept, because {exposure}. Set RFTHEORY_CACHE to"
        print(printable(f"{warning} a folder of your own"), file=sys.stderr)
    return folder if not exposure and os.access(folder, os.W_OK | os.X_OK) else None


def _exposure(folder: Path) -> str | None:
    """How another user could put code there, also by replacing a folder on the way to it."""
    user, is_reachable = os.geteuid(), True
    for parent in reversed(folder.parents):
        status = parent.lstat()
        if status.st_uid not in (0, user):
            return f"another user owns {parent}"
        if is_reachable and status.st_mode & 0o022 and not status.st_mode & stat.S_ISVTX:
            return f"others can write to {parent}"
        is_reachable &= bool(status.st_mode & 0o011)
    status = folder.lstat()
    if status.st_uid != user:
        return f"another user owns {folder}"
    return f"{folder} is open to others" if status.st_mode & 0o077 else None
