"""The result of loop analysis."""

from __future__ import annotations

from .. import _core
from .._errors import HloError
from .._handles import Instruction, Module
from .annotation import annotated_trip_count
from .facts import Facts
from .reason import describe_count, explain

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping


class Loop:
    """What is proved of one `while`. It is true wherever and whenever the loop is reached."""

    __slots__ = ("_facts", "_instruction", "_parents")

    def __init__(self, module: Module, facts: Facts) -> None:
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
        return explain(self._facts, self._unknowns(), self.depends_on)

    @property
    def depends_on(self) -> tuple[Instruction, ...]:
        """The inputs that set the count, when nothing but their type limits it."""
        return self._instruction._module._instructions(self._facts.depends_on)

    @property
    def annotated_trip_count(self) -> int | None:
        """The `known_trip_count` that XLA wrote into the dump. It can be wrong, and no proof uses it."""
        return annotated_trip_count(self._instruction)

    @property
    def contradicts_annotation(self) -> bool:
        """Whether `annotated_trip_count` lies outside what is proved."""
        count = self.annotated_trip_count
        if count is None:
            return False
        return (
            self.infinite
            or count < self.lower_bound
            or (self.upper_bound is not None and count > self.upper_bound)
        )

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


def analyze_loops(
    module: Module,
    *,
    assume: Mapping[str, tuple[float, float]] | None = None,
    step_budget: int = _core.DEFAULT_STEP_BUDGET,
) -> list[Loop]:
    """Counts the trips of every `while` in `module`, in the order of its text.

    `assume` gives parameters of the entry computation a range, as in `{"n": (0, 100)}`.
    A loop with no closed form is stepped, for at most `step_budget` trips.
    """
    if not isinstance(module, Module):
        raise TypeError(f"expected a Module, as `load` or `parse` gives, but got {type(module).__name__}")
    if not 0 <= step_budget < 2**63:
        raise HloError(f"the step budget has to be from 0 to 2^63 - 1, not {step_budget}")
    found = [Facts(facts) for facts in _core.analyze_loops(module._graph, step_budget)]
    unsettled = [facts for facts in found if facts.may_gain_from_ranges]
    if unsettled or assume:
        from .._inference.solver import Solver

        values = Solver(module, assume, portable=True, step_budget=step_budget).loops
        for facts in unsettled:
            facts.tighten(values)
    loops = {facts.instruction: Loop(module, facts) for facts in found}
    for loop in loops.values():
        loop._parents = tuple(loops[parent] for parent in loop._facts.parents)
    return list(loops.values())
