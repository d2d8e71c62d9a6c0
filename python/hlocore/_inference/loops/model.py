"""A loop as scalar terms, and the ranges of its state."""

from __future__ import annotations

from functools import cached_property
from operator import itemgetter

from ..._core import Context
from ..range import Range

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from ..._core import Variable
    from ..solver import Solver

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
        self._also = also
        self.is_malformed = recurrence is None
        self.condition, variables = recurrence or (0, [])
        self.starts = {state: start for state, start, _ in variables}
        self.nexts = {state: next for state, _, next in variables if next is not None}

    @cached_property
    def short_nexts(self) -> dict[int, int]:
        """The updates that are cheap enough to work out again and again."""
        sizes = self.solver.terms.sizes(list(self.nexts.values()), _LONGEST_UPDATE)
        chosen = sorted(
            (pair for pair in zip(sizes, self.nexts, strict=True) if pair[0] <= _LONGEST_UPDATE),
            key=itemgetter(0),
        )
        return {state: self.nexts[state] for _, state in chosen[:_MOST_UPDATES]}

    def first(self, state: int) -> Range:
        """The range of a variable before the first trip."""
        return self.solver.tightest(self.starts[state], self.outer)

    @cached_property
    def variables(self) -> list[Variable]:
        """Those whose ranges matter. Any other is not tested, and can be anything after one trip."""
        wanted = {*self.short_nexts, *self._also, *self.solver.terms.leaves([self.condition])}
        return [
            (state, self.first(state), self.short_nexts.get(state))
            for state in self.starts
            if state in wanted
        ]

    def invariant(self, patience: int = 2) -> Context:
        """What holds whenever the condition is tested. Ranges widen after `patience` rounds."""
        return self.outer.invariant(self.condition, self.variables, patience)

    def varying_parts(self, term: int) -> list[int] | None:
        """The variables in a term. `None` if anything else in it can change from trip to trip."""
        states = []
        for part in self.solver.terms.leaves([term]):
            kind, _, detail, _ = self.solver.node(part)
            if kind == "state":
                states.append(part)
            elif detail[3]:
                return None
        return states
