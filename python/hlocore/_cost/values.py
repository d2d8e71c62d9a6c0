"""The values that a cost is made of."""

# ruff: noqa: RUF023 (slots are in the order of the fields)
from __future__ import annotations

from .._record import Record
from .display import amount_text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

    from .._handles import Instruction
    from .._loops import Loop


class Amount(Record):
    """A whole number that lies from `lower_bound` to `upper_bound`, which is `None` when it is unbounded.

    `proved` is false when the range rests on a trip count that only XLA's annotation gives.
    It equals a number only if it is proved to be just that number, and is false only if it equals 0.
    """

    __slots__ = ("lower_bound", "upper_bound", "proved")
    lower_bound: int
    upper_bound: int | None
    proved: bool

    def _text(self, unit: str) -> str:
        return amount_text(self.lower_bound, self.upper_bound, unit) + (
            "" if self.proved else " (not proved)"
        )

    def __str__(self) -> str:
        return self._text("")

    def _exact(self) -> int | None:
        return self.lower_bound if self.proved and self.lower_bound == self.upper_bound else None

    def __eq__(self, other: object) -> bool:
        return self._exact() == other if isinstance(other, int | float) else super().__eq__(other)

    def __bool__(self) -> bool:
        return self._exact() != 0

    def __hash__(self) -> int:
        return super().__hash__() if self._exact() is None else hash(self._exact())

    def _refuse_order(self, other: object) -> NoReturn:
        raise TypeError(f"an Amount is a range, here {self}; compare its `upper_bound` or its `lower_bound`")

    __lt__ = __le__ = __gt__ = __ge__ = _refuse_order


class Totals(Record):
    """The four measures of cost."""

    __slots__ = ("flops", "transcendentals", "bytes_accessed", "collective_bytes")
    flops: Amount
    transcendentals: Amount
    bytes_accessed: Amount
    collective_bytes: Amount

    def __str__(self) -> str:
        def named(amount: Amount, unit: str, noun: str) -> str:
            return amount._text(unit).replace("unbounded", f"unbounded {noun}")

        text = f"{named(self.flops, 'FLOP', 'FLOPs')}, {named(self.bytes_accessed, 'B', 'bytes')} accessed"
        exchanged = self.collective_bytes
        return (
            text if exchanged.upper_bound == 0 else f"{text}, {named(exchanged, 'B', 'bytes')} in collectives"
        )


class LoopCost(Record):
    """What one loop costs, with the loops inside it.

    `trips` is the count that the totals use, and `executions` is how often the loop is started.
    `per_iteration` is one test of the condition and one run of the body. `total` is for the whole program.
    """

    __slots__ = ("loop", "trips", "executions", "per_iteration", "total")
    loop: Loop
    trips: Amount
    executions: Amount
    per_iteration: Totals
    total: Totals


class Collective(Record):
    """The exchanges of one kind and group size. `bytes` is for one device, over all `executions`.

    `group_size` is `None` for an exchange between pairs, and where the module does not say.
    """

    __slots__ = ("kind", "group_size", "executions", "bytes")
    kind: str
    group_size: int | None
    executions: Amount
    bytes: Amount


class Uncounted(Record):
    """Instructions that run, but whose work is not known. `name` is their custom-call target or opcode."""

    __slots__ = ("name", "reason", "instructions", "executions")
    name: str
    reason: str
    instructions: tuple[Instruction, ...]
    executions: Amount
