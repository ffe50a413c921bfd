"""Wording shared by error messages."""

import difflib
from collections.abc import Iterable


def unknown_name(kind: str, name: object, choices: Iterable[str]) -> str:
    """Say that `name` is unknown, suggest the nearest choice, and list them all."""
    options = list(choices)
    nearest = difflib.get_close_matches(str(name), options, n=1)
    suggestion = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return f"unknown {kind} {name!r}.{suggestion} Choose from: {', '.join(options)}"
