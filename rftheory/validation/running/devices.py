"""Which device and versions a study runs on."""

import os
import platform
import shutil
import subprocess
from functools import cache, partial
from importlib import metadata

import jax

from rftheory._version import __version__
from rftheory.core.errors import unknown_name

DEVICES = ("cpu", "gpu")
_USABLE_MEMORY = 0.85
_MEMORY_SHARE = ("XLA_CLIENT_MEM_FRACTION", "XLA_PYTHON_CLIENT_MEM_FRACTION")
# A GPU would otherwise be free to round the factors of a product.
matmul = partial(jax.numpy.matmul, precision=jax.lax.Precision.HIGHEST)


def check_name(device: str | None) -> None:
    if device is not None and device not in DEVICES:
        raise ValueError(unknown_name("device", device, DEVICES))


def require_device(device: str | None) -> None:
    """Studies use JAX's default device. Refuse to go on if that is not the one asked for."""
    check_name(device)
    if device is None or device == (found := jax.default_backend()):
        return
    fix = (
        'install a build of JAX for it, with pip install "jax[cuda13]" or, for an older driver or '
        'card, "jax[cuda12]"'
        if device == "gpu"
        else "set JAX_PLATFORMS=cpu before starting Python"
    )
    raise ValueError(f"device is {device!r}, but JAX is running on the {found}; {fix}")


def _cards() -> list[str]:
    """The GPUs that this process may use, found without starting CUDA."""
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [card for card in visible.replace(" ", "").split(",") if card not in ("", "-1")]
    if shutil.which("nvidia-smi") is None:
        return []
    query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
    listed = subprocess.run(query, capture_output=True, text=True, check=False)
    return [] if listed.returncode else listed.stdout.split()


def of_workers(count: int, device: str | None) -> list[dict[str, str]]:
    """Each local worker's environment. They take the cards in turn, and share a card's memory."""
    if device == "cpu" or not (cards := _cards()):
        return [{"JAX_PLATFORMS": "cpu"} if device == "cpu" else {}] * count
    # jaxlib refuses to start if both names are set, so a user's choice of name is kept.
    name = next(filter(os.environ.__contains__, _MEMORY_SHARE), _MEMORY_SHARE[0])
    usable = float(os.environ.get(name) or _USABLE_MEMORY)
    chosen = [cards[number % len(cards)] for number in range(count)]
    return [
        {
            "CUDA_VISIBLE_DEVICES": card,
            name: f"{usable / chosen.count(card):.3f}",
            "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
        }
        for card in chosen
    ]


def capacity() -> int | None:
    """The bytes that this process may use on its device, if that can be told."""
    found = (jax.devices()[0].memory_stats() or {}).get("bytes_limit")
    if found is None and hasattr(os, "sysconf"):
        return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return found


def is_accelerated() -> bool:
    return jax.default_backend() != "cpu"


@cache
def environment() -> dict[str, str]:
    device = jax.devices()[0]
    versions = [f"rftheory {__version__}", f"python {platform.python_version()}"]
    versions += [
        f"{name} {metadata.version(name)}" for name in ("jax", "jaxlib", "numpy", "scipy", "xarray")
    ]
    name = ": ".join(dict.fromkeys((device.platform, device.device_kind)))
    return {"device": name, "versions": ", ".join(versions)}
