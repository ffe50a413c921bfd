"""Export lists whose slower names are imported only when someone uses them."""

from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any


def on_demand(
    package: str, names_by_module: Mapping[str, str], require: Callable[[], None] = lambda: None
) -> Callable[[str], Any]:
    """A package's `__getattr__`. Each module of rftheory is listed with its names.

    "public=own" exports a name under another, and "public=" exports the module itself.
    """
    homes = {
        name.split("=")[0]: (module, name.split("=")[-1])
        for module, names in names_by_module.items()
        for name in names.split()
    }

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        require()
        home, own = import_module(f"rftheory.{homes[name][0]}"), homes[name][1]
        setattr(import_module(package), name, found := getattr(home, own) if own else home)
        return found

    return find
