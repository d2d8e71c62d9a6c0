"""The record of one module: plain data, which `analyze --json` writes and every other view is made from."""

from __future__ import annotations

from ._handles import Instruction, Module
from ._loops import Loop, analyze_loops
from ._record import Record
from ._schema import new_record, place

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

    from ._schema import Fields


class Settings(Record):
    """What is asked of every module of a run. It is pickled for the workers."""

    __slots__ = ("assume", "step_budget", "rules", "group_by")  # noqa: RUF023 (the order of the fields)
    assume: Mapping[str, tuple[float, float]]
    step_budget: int
    rules: Mapping[str, Any]
    group_by: tuple[str, ...]

    def assumed_in(self, module: Module) -> dict[str, tuple[float, float]]:
        """The assumptions about parameters that `module` has."""
        names = {parameter.name for parameter in module.entry.parameters} if self.assume else set()
        return {name: limits for name, limits in self.assume.items() if name in names}


def module_record(path: str, module: Module, settings: Settings) -> Fields:
    """The record of a module. It holds only what JSON can."""
    loops = analyze_loops(module, assume=settings.assumed_in(module), step_budget=settings.step_budget)
    indices = {loop.instruction: index for index, loop in enumerate(loops)}
    return new_record(
        path,
        name=module.name,
        computation_count=module._graph.computation_count(),
        instruction_count=module.instruction_count,
        opcode_counts=module.opcode_counts(),
        loops=[_loop(loop, indices) for loop in loops],
    )


def _loop(loop: Loop, indices: dict[Instruction, int]) -> Fields:
    source = loop.instruction.source
    return {
        **place(loop.instruction),
        "parents": [indices[parent.instruction] for parent in loop.parents],
        "trip_count": loop.trip_count,
        "lower_bound": loop.lower_bound,
        "upper_bound": loop.upper_bound,
        "infinite": loop.infinite,
        "reason": loop.reason,
        "depends_on": [place(instruction) for instruction in loop.depends_on],
        "annotated_trip_count": loop.annotated_trip_count,
        "contradicts_annotation": loop.contradicts_annotation,
        "induction_index": loop.induction_index,
        "auxiliary_indices": list(loop.auxiliary_indices),
        "source": {
            "file": source.file,
            "line": source.line,
            "function": source.function,
            "op_name": source.op_name,
        },
    }
