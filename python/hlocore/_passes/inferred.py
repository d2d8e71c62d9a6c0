"""The passes that rest on value inference and loop analysis."""

from __future__ import annotations

from .. import _core
from .._loops.branches import possible_branches
from .._loops.survey import Survey

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .._handles import Module
    from .builtin import Outcome, Threads

_FIRST_RANGES = 1 << 14
_RANGES_PER_INSTRUCTION = 16


def decide_conditionals(module: Module, threads: Threads) -> Outcome:
    budget = _FIRST_RANGES + _RANGES_PER_INSTRUCTION * module.instruction_count
    branches = possible_branches(Survey(module, {}, _core.DEFAULT_TRIP_BUDGET), budget)
    decided = [(id, taken[0]) for id, taken in branches.items() if len(taken) == 1]
    return _core.take_branches(module._graph, decided, threads) if decided else ((), ())


def annotate_trip_counts(module: Module, threads: Threads) -> Outcome:
    from .._loops.loop import analyze_loops

    counts: list[tuple[int, int | None]] = []
    for loop in analyze_loops(module):
        # The runtime would trust the count over the condition, which the compiler may round otherwise.
        if loop._facts.rests_on_rounding:
            continue
        count = loop.trip_count
        if count is not None and count < 2**63:
            if count != loop.annotated_trip_count:
                counts.append((loop.instruction._id, count))
        elif loop.contradicts_annotation:
            counts.append((loop.instruction._id, None))
    return _core.write_trip_counts(module._graph, counts, threads) if counts else ((), ())
