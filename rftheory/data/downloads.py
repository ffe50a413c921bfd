"""Fetch official archives into a cache, checking their MD5 sums."""

from collections.abc import Mapping
from pathlib import Path

from rftheory.core.errors import require

RETRIES = 4


def fetch(name: str, address: str, sums: Mapping[str, str]) -> Path:
    """The data set's cache folder, once it holds these files. RFTHEORY_CACHE moves the cache."""
    pooch, _ = require("pooch"), require("tqdm")
    registry = {f"{name}/{file}": f"md5:{md5}" for file, md5 in sums.items()}
    cache = pooch.create(
        pooch.os_cache("rftheory"), address, env="RFTHEORY_CACHE", registry=registry,
        retry_if_failed=RETRIES, urls={entry: address + Path(entry).name for entry in registry},
    )  # fmt: skip
    try:
        for entry in registry:
            cache.fetch(entry, progressbar=True)
    except (OSError, ValueError) as error:
        raise OSError(
            f"could not download {name} from {address} ({error!s:.160}). Put {', '.join(sums)} in "
            "a folder, and name it with --data FOLDER, or folder= in Python"
        ) from error
    return Path(cache.abspath) / name
