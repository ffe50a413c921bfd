"""Export lists whose slower names are imported only when someone uses them."""

from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any


def on_demand(
    package: str, names_by_module: Mapping[str, str], require: Callable[[], None] = lambda: None
) -> Callable[[str], Any]:
    """A package's `__getattr__`. Each module of rftheory is listed with its names."""
    homes = {name: module for module, names in names_by_module.items() for name in names.split()}

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        require()
        return getattr(import_module(f"rftheory.{homes[name]}"), name)

    return find
