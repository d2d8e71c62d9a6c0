"""The record of one module: plain data, which `analyze --json` writes and every other view is made from."""

from __future__ import annotations

from ._cost import Amount, Cost, LoopCost, Totals
from ._cost.cost import is_annotated, is_unbounded
from ._cost.display import MEASURES
from ._handles import Instruction, Module
from ._loops.loop import Loop, LoopAnalysis
from ._record import Record
from ._schema import new_record, place

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

    from ._schema import Fields


class Settings(Record):
    """What is asked of every module of a run. It is pickled for the workers."""

    __slots__ = ("assume", "step_budget", "rules", "group_by", "for_report")  # noqa: RUF023 (the order of the fields)
    assume: Mapping[str, tuple[float, float]]
    step_budget: int
    rules: Mapping[str, Any]
    group_by: tuple[str, ...]
    for_report: bool

    def assumed_in(self, module: Module) -> dict[str, tuple[float, float]]:
        """The assumptions about parameters that `module` has."""
        names = {parameter.name for parameter in module.entry.parameters} if self.assume else set()
        return {name: limits for name, limits in self.assume.items() if name in names}


def module_record(path: str, module: Module, settings: Settings) -> Fields:
    """The record of a module. It holds only what JSON can. `for_report` adds a private `section`."""
    cost = Cost(LoopAnalysis(module, settings.assumed_in(module), settings.step_budget), settings.rules)
    record = cost_record(path, cost, settings.group_by)
    if settings.for_report:
        from ._report.section import section

        record["section"] = section(cost)
    return record


def cost_record(path: str | None, cost: Cost, group_by: tuple[str, ...] = ()) -> Fields:
    """The record of the module that `cost` belongs to."""
    analysis = cost._analysis
    module, loops = analysis.module, [Loop(analysis, id) for id in analysis.facts()]
    indices = {loop.instruction: index for index, loop in enumerate(loops)}
    weighed = {indices[each.loop.instruction]: each for each in cost.loops}
    return new_record(
        path,
        name=module.name,
        computation_count=module._graph.computation_count(),
        instruction_count=module.instruction_count,
        opcode_counts=module.opcode_counts(),
        loops=[_loop(loop, indices) | {"cost": _loop_cost(weighed.get(at))} for at, loop in enumerate(loops)],
        cost={
            **_totals(cost),
            "flops_by_type": {name: _amount(flops) for name, flops in cost.flops_by_type.items()},
            "collectives": [
                {
                    "kind": each.kind,
                    "group_size": each.group_size,
                    "executions": _amount(each.executions),
                    "bytes": _amount(each.bytes),
                }
                for each in cost.collectives
            ],
            "unbounded_loops": [index for index, each in weighed.items() if is_unbounded(each)],
            "annotated_loops": [index for index, each in weighed.items() if is_annotated(each)],
            "uncounted": [
                {
                    "name": each.name,
                    "reason": each.reason,
                    "instruction_count": len(each.instructions),
                    "executions": _amount(each.executions),
                }
                for each in cost.uncounted
            ],
            "by": {key: cost.by(key) for key in group_by},
        },
    )


def _amount(amount: Amount) -> Fields:
    return {"lower_bound": amount.lower_bound, "upper_bound": amount.upper_bound, "proved": amount.proved}


def _totals(totals: Totals | Cost) -> Fields:
    return {measure: _amount(getattr(totals, measure)) for measure in MEASURES}


def _loop_cost(cost: LoopCost | None) -> Fields | None:
    if cost is None:
        return None
    return {
        "trips": _amount(cost.trips),
        "executions": _amount(cost.executions),
        "per_iteration": _totals(cost.per_iteration),
        "total": _totals(cost.total),
    }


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
