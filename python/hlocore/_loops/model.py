"""A loop as scalar terms, and the ranges of its state."""

from __future__ import annotations

import math
from functools import cached_property

from .._core import Context
from .._inference.range import TRUE, Range, is_float

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from .._inference.solver import Solver

# The range of each variable.
Box = dict[int, Range]

_LONGEST_UPDATE = 80
_MOST_UPDATES = 16
# Following one float can reveal another, such as its step.
_MOST_FLOAT_ROUNDS = 3


class Model:
    """`outer` is what holds where the loop is reached. State that never changes is not a variable."""

    def __init__(self, solver: Solver, loop: int, outer: Context, also: Sequence[int] = ()) -> None:
        self.solver, self.loop, self.outer = solver, loop, outer
        recurrence = solver.terms.recurrence(loop, also)
        # The core does not follow a float that starts as data, but one with an assumed range is worth it.
        for _ in range(_MOST_FLOAT_ROUNDS):
            unfollowed = [(state, start) for state, start, next in (recurrence or (0, []))[1] if next is None]
            ranged = [state for state, start in unfollowed if solver.reads_assumption(start)]
            if not ranged:
                break
            also = [*also, *ranged]
            recurrence = solver.terms.recurrence(loop, also)
        self.is_malformed = recurrence is None
        self.condition, variables = recurrence or (0, [])
        self.starts = {state: start for state, start, _ in variables}
        self.nexts = {state: next for state, _, next in variables if next is not None}

    @cached_property
    def short_nexts(self) -> dict[int, int]:
        """The updates that are cheap enough to work out again and again."""
        sizes = {state: len(self.solver.terms.closure([next])) for state, next in self.nexts.items()}
        chosen = sorted((state for state in sizes if sizes[state] <= _LONGEST_UPDATE), key=sizes.__getitem__)
        return {state: self.nexts[state] for state in chosen[:_MOST_UPDATES]}

    def first_box(self) -> Box:
        return {state: self.solver.tightest(start, self.outer) for state, start in self.starts.items()}

    def running(self, box: Box) -> Context | None:
        """What holds in a trip that starts inside `box`. `None` if none does."""
        return self.outer.given(box).where(self.condition, TRUE)

    def after(self, trip: Context) -> Box:
        """The state after a trip."""
        return {
            state: trip.range(self.short_nexts[state]) if state in self.short_nexts else self._full(state)
            for state in self.starts
        }

    def invariant(self, patience: int = 2) -> Box:
        """Ranges that hold whenever the condition is tested. They widen after `patience` rounds."""
        first = box = self.first_box()
        rounds = 0
        while (trip := self.running(box)) is not None:
            after = self.after(trip)
            if all(box[state].contains(after[state]) for state in box):
                # Widening overshoots, and the condition takes some of that back.
                return {state: first[state].union(after[state]) for state in box}
            rounds += 1
            box = {state: self._widened(state, box[state], after[state], rounds - patience) for state in box}
        return box

    def _widened(self, state: int, old: Range, new: Range, overdue: int) -> Range:
        joined, full = old.union(new), self._full(state)
        if overdue > 4:
            return full
        if overdue > 0:
            lower = old.lower if joined.lower == old.lower else full.lower
            return Range(lower, old.upper if joined.upper == old.upper else full.upper, joined.nan)
        if is_float(self.solver.node(state)[1]) and joined != old:
            # A float counter stalls at a power of two.
            lower = old.lower if joined.lower == old.lower else -_power_of_two_from(-joined.lower)
            upper = old.upper if joined.upper == old.upper else _power_of_two_from(joined.upper)
            return Range(lower, upper, joined.nan).intersect(full) or full
        return joined

    def _full(self, state: int) -> Range:
        return Range.of_type(self.solver.node(state)[1])

    def varying_parts(self, term: int) -> list[int] | None:
        """The variables in a term. `None` if anything else in it can change from trip to trip."""
        states = []
        for part in self.solver.terms.closure([term]):
            kind, _, detail, _ = self.solver.node(part)
            if kind == "state":
                states.append(part)
            elif kind == "opaque" and detail[3]:
                return None
        return states


def _power_of_two_from(value: float) -> float:
    if value <= 0 or value > 2.0**1000:
        return 0.0 if value <= 0 else math.inf
    fraction, exponent = math.frexp(value)
    return value if fraction == 0.5 else math.ldexp(1, exponent)
