"""Which members train together, and how much time and memory they take."""

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import jax
from jax import Array

if TYPE_CHECKING:
    from rftheory.validation.networks.deep.training import Trainer

_MOST_TOGETHER, _SMALL_BYTES = 4, 1_000_000_000


class Place(NamedTuple):
    """One member of one pool. Its `unit` is the name under which it is stored."""

    epochs: int
    width: int
    number: int

    @classmethod
    def of(cls, unit: str) -> "Place":
        return cls(*map(int, unit.split("-")[1::2]))

    @property
    def pool(self) -> str:
        return f"epochs-{self.epochs}-width-{self.width}"

    @property
    def unit(self) -> str:
        return f"{self.pool}-member-{self.number}"


class Scheduler:
    """`together` members train as one batch. If it is None, the device decides."""

    def __init__(self, together: int | None) -> None:
        self.together = together
        self._timings: dict[tuple[int, int], float] = {}

    def groups(self, units: Sequence[str]) -> list[list[str]]:
        """By member number, so that a resumed run forms the groups that the first one did."""

        def block(unit: str) -> tuple[int, ...]:
            epochs, width, number = Place.of(unit)
            return epochs, width, number // (self.together or _MOST_TOGETHER)

        return [list(group) for _, group in itertools.groupby(units, block)]

    def seconds_per_step(self, trainer: "Trainer", data: Sequence[Array], count: int = 1) -> float:
        key = (trainer.recipe.width, count)
        if key not in self._timings:
            self._timings[key] = trainer.seconds_per_step(data[0], data[1], count)
        return self._timings[key]

    def at_once(self, trainer: "Trainer", data: Sequence[Array], count: int) -> int:
        """On a CPU, one by one is faster. Elsewhere small members are timed both ways."""
        if self.together is not None or count == 1:
            return count
        if jax.default_backend() == "cpu" or trainer.bytes_per_member() > _SMALL_BYTES:
            return 1
        batched, alone = (self.seconds_per_step(trainer, data, size) for size in (count, 1))
        return count if batched < count * alone else 1

    def bytes_needed(self, widest: "Trainer") -> int:
        member = widest.bytes_per_member()
        if self.together:
            return member * self.together
        at_once = 1 if jax.default_backend() == "cpu" else _MOST_TOGETHER
        return max(member, at_once * min(member, _SMALL_BYTES))
