"""The result of loop analysis."""

from __future__ import annotations

from .. import _core
from .._errors import HloError
from .._handles import Instruction, Module
from .annotation import annotated_trip_count
from .reason import describe_count, explain


class Loop:
    """What is proved of one `while`. It is true wherever and whenever the loop is reached."""

    __slots__ = ("_facts", "_instruction", "_parents")

    def __init__(self, module: Module, facts: _core.LoopFacts) -> None:
        self._facts = facts
        self._instruction = Instruction(module, facts.instruction)
        self._parents: tuple[Loop, ...] = ()

    @property
    def instruction(self) -> Instruction:
        """The `while` instruction."""
        return self._instruction

    @property
    def trip_count(self) -> int | None:
        """How often the body runs, if that is always the same and is proved."""
        return self.lower_bound if self.lower_bound == self.upper_bound else None

    @property
    def lower_bound(self) -> int:
        """The body runs at least this often."""
        return self._facts.lower

    @property
    def upper_bound(self) -> int | None:
        """The body runs at most this often. None if no bound is proved."""
        return self._facts.upper

    @property
    def infinite(self) -> bool:
        """Whether it is proved that no input ends the loop."""
        return self._facts.infinite

    @property
    def reason(self) -> str:
        """One sentence on how the count was found, or why it is not known."""
        return explain(self._facts, self._unknowns())

    @property
    def depends_on(self) -> tuple[Instruction, ...]:
        """The module's parameters that set the count, when nothing but their type limits it."""
        if self.upper_bound is not None:
            return ()
        entry = self._instruction._module.entry
        return tuple(u for u in self._unknowns() if u.opcode == "parameter" and u.computation == entry)

    @property
    def annotated_trip_count(self) -> int | None:
        """The `known_trip_count` that XLA wrote into the dump. It can be wrong, and no proof uses it."""
        return annotated_trip_count(self._instruction)

    @property
    def induction_index(self) -> int | None:
        """The tuple index of the one slot that the condition reads and the body updates from itself."""
        return self._facts.induction_index

    @property
    def auxiliary_indices(self) -> tuple[int, ...]:
        """The tuple indices of the slots that the body updates by arithmetic with constants alone."""
        return tuple(_core.auxiliary_indices(self._instruction._module._graph, self._facts.instruction))

    @property
    def parents(self) -> tuple[Loop, ...]:
        """The loops directly around this one. There are several if they share the computation it is in."""
        return self._parents

    def _unknowns(self) -> list[Instruction]:
        return [Instruction(self._instruction._module, id) for id in self._facts.unknowns]

    def __repr__(self) -> str:
        return f"<Loop {self._instruction.name}: {describe_count(self._facts)}>"


def analyze_loops(module: Module, *, step_budget: int = _core.DEFAULT_STEP_BUDGET) -> list[Loop]:
    """Counts the trips of every `while` in `module`, in the order of its text.

    A loop with no closed form is stepped, for at most `step_budget` trips.
    """
    if not isinstance(module, Module):
        raise TypeError(f"expected a Module, as `load` or `parse` gives, but got {type(module).__name__}")
    if not 0 <= step_budget < 2**63:
        raise HloError(f"the step budget has to be from 0 to 2^63 - 1, not {step_budget}")
    loops = {
        facts.instruction: Loop(module, facts) for facts in _core.analyze_loops(module._graph, step_budget)
    }
    for loop in loops.values():
        loop._parents = tuple(loops[parent] for parent in loop._facts.parents)
    return list(loops.values())
