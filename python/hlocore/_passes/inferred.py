"""The passes that rest on value inference and loop analysis."""

from __future__ import annotations

from .. import _core

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .._handles import Module
    from .._inference.range import Range
    from .builtin import Outcome, Threads

# A shared call graph has exponentially many terms. The ranges that one run works out are limited to a start
# and a share for each instruction. Once those are spent, each selector gets only a few.
_FIRST_RANGES = 1 << 14
_RANGES_PER_INSTRUCTION = 16
_LAST_RANGES = 1 << 7


def decide_conditionals(module: Module, threads: Threads) -> Outcome:
    decided, undecided = _core.sort_selectors(module._graph)
    if undecided:
        decided += _decided_by_ranges(module, undecided).items()
    return _core.take_branches(module._graph, decided, threads) if decided else ((), ())


def _decided_by_ranges(
    module: Module, conditionals: list[tuple[int, tuple[bool, list[int]]]]
) -> dict[int, int]:
    from .._inference.solver import Solver

    graph, solver = module._graph, Solver(module, portable=True)
    solver.ranges_left = _FIRST_RANGES + _RANGES_PER_INSTRUCTION * module.instruction_count
    decided: dict[int, int] = {}
    for conditional, (is_small, earlier) in conditionals:
        if earlier and decided.keys().isdisjoint(earlier):
            continue
        selector, *operands = graph.operands(conditional)
        term = solver.terms.element(selector, (), 0, None)
        if term is None:
            continue
        solver.ranges_left = max(solver.ranges_left, _LAST_RANGES)
        context = solver.guarded(graph.parent(conditional))
        # Trying every input walks the whole term, which for a chain of conditionals would be quadratic.
        values = solver.tightest(term, context) if is_small else context.range(term)
        branch = _only_branch(values, solver.node(term)[1], len(operands) - 1)
        if branch is not None:
            decided[conditional] = branch
    return decided


def _only_branch(values: Range, ty: str, last: int) -> int | None:
    if ty == "pred":
        return 1 - int(values.lower) if values.is_exact else None
    if values.upper < 0 or values.lower >= last:
        return last
    return int(values.lower) if values.is_exact else None


def annotate_trip_counts(module: Module, threads: Threads) -> Outcome:
    from .._loops.loop import analyze_loops

    counts: list[tuple[int, int | None]] = []
    for loop in analyze_loops(module):
        count = loop.trip_count
        if count is not None and count < 2**63:
            if count != loop.annotated_trip_count:
                counts.append((loop.instruction._id, count))
        elif loop.contradicts_annotation:
            counts.append((loop.instruction._id, None))
    return _core.write_trip_counts(module._graph, counts, threads) if counts else ((), ())
