"""What must hold for the members of a design, and their overlaps, to exist."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import sympy as sp

from rftheory.symbolic.algebra.conditions import Condition
from rftheory.symbolic.algebra.symbols import samples
from rftheory.symbolic.printing.display import as_line


def of_members(members: Sequence[Any]) -> Iterator[Condition]:
    for number, member in enumerate(members, 1):
        for each in dict.fromkeys(member.widths):
            fault = f"member {number} has width = {as_line(each)}, which must be positive"
            yield Condition(each, fault, is_strict=True)
        for name, margin, demand in (
            ("rows", member.rows, "positive"),
            ("rows", 1 - member.rows / samples, "at most N"),
            ("ridge", member.ridge, "zero or positive"),
            ("count", member.count - 1, "at least 1"),
        ):
            value = as_line(getattr(member, name))
            fault = f"member {number} has {name} = {value}, which must be {demand}"
            yield Condition(margin, fault, is_strict=demand == "positive")


def of_overlaps(design: Any, what: str) -> Iterator[Condition]:
    """`what` is "rows" or "features"."""
    sizes = [member.rows if what == "rows" else member.width for member in design.members]
    table = design.shared_rows if what == "rows" else design.shared_features
    unit, counts = sp.Add(*sizes), [member.count for member in design.members]
    if table.is_zero_matrix and what == "features":
        return
    for i, j, *_ in (pair for pair in design.pairs if not pair.is_own):
        common, exists = table[i, j], counts[i] - 1 if i == j else 1
        limits = [(common, "a negative number")]
        limits += [(sizes[n] - common, "more than one of them has") for n in {i, j}]
        if what == "rows":
            limits += [(samples - sizes[i] - sizes[j] + common, "too few to fit in N rows")]
        who = f"two members of kind {i + 1}" if i == j else f"members {i + 1} and {j + 1}"
        for margin, reason in limits:
            fault = f"{who} cannot share {as_line(common)} {what}: that is {reason}"
            yield Condition(exists * margin / unit, f"{fault}. Change shared_{what}")

    fault = f"no arrangement of the {what} gives all these overlaps at once. Change shared_{what}"
    for trio in itertools.combinations(range(len(sizes)), 3):
        common = [table[pair] for pair in itertools.combinations(trio, 2)][::-1]
        margins = [sizes[n] + 2 * c - sum(common) for n, c in zip(trio, common, strict=True)]
        margins += [samples - sum(sizes[n] for n in trio) + sum(common)] * (what == "rows")
        yield from (Condition(margin / unit, fault) for margin in margins)

    def covariance(i: int, j: int) -> sp.Expr:
        """Of how many members of each kind hold a row, or a feature."""
        own = (sizes[i] - table[i, i]) / counts[i] if i == j else 0
        chance = sizes[i] * sizes[j] / samples if what == "rows" else 0
        return (table[i, j] + own - chance) / unit

    yield Condition(sp.ImmutableMatrix(len(sizes), len(sizes), covariance), fault)
