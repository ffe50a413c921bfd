"""Which device and versions a study runs on."""

import platform
from functools import cache, partial
from importlib import metadata

import jax

from rftheory._version import __version__
from rftheory.core.errors import unknown_name

DEVICES = ("cpu", "gpu")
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
        'install a build of JAX for it, such as pip install "jax[cuda12]", and check the driver'
        if device == "gpu"
        else "set JAX_PLATFORMS=cpu before starting Python"
    )
    raise ValueError(f"device is {device!r}, but JAX is running on the {found}; {fix}")


@cache
def environment() -> dict[str, str]:
    device = jax.devices()[0]
    versions = [f"rftheory {__version__}", f"python {platform.python_version()}"]
    versions += [
        f"{name} {metadata.version(name)}" for name in ("jax", "jaxlib", "numpy", "scipy", "xarray")
    ]
    name = ": ".join(dict.fromkeys((device.platform, device.device_kind)))
    return {"device": name, "versions": ", ".join(versions)}
