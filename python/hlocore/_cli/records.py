"""The JSON records of `--json`, one line for each input."""

from .._errors import HloError, ParseError
from .._handles import Instruction, Module
from .._loops import Loop
from .._verification import Fault

SCHEMA_VERSION = 1


def success(path: str, module: Module, loops: list[Loop]) -> str:
    """The record of a module."""
    indices = {loop.instruction: index for index, loop in enumerate(loops)}
    return line(
        path,
        name=module.name,
        computation_count=module._graph.computation_count(),
        instruction_count=module.instruction_count,
        opcode_counts=module.opcode_counts(),
        loops=[_loop(loop, indices) for loop in loops],
    )


def failure(path: str | None, error: HloError) -> str:
    """The record of an input that could not be analysed."""
    if isinstance(error, ParseError):
        return line(path, error={"message": error.message, "line": error.line, "column": error.column})
    return line(path, error={"message": str(error), "line": None, "column": None})


def inferred(path: str, instructions: list[dict[str, object]]) -> str:
    """The record of what was inferred about instructions."""
    return line(path, instructions=instructions)


def simplified(path: str, fields: dict[str, object]) -> str:
    """The record of a module that was simplified."""
    return line(path, **fields)


def verdict(path: str, faults: tuple[Fault, ...]) -> str:
    """The record of a module that was verified."""
    listed = [
        {
            "instruction": None if fault.instruction is None else place(fault.instruction),
            "message": fault.message,
            "line": fault.line,
            "column": fault.column,
        }
        for fault in faults
    ]
    return line(path, valid=not faults, faults=listed)


def _loop(loop: Loop, indices: dict[Instruction, int]) -> dict[str, object]:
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


def place(instruction: Instruction) -> dict[str, object]:
    """The fields that name an instruction."""
    return {"name": instruction.name, "computation": instruction.computation.name}


def line(path: str | None, **fields: object) -> str:
    """A record with `fields`."""
    import json

    return json.dumps({"schema_version": SCHEMA_VERSION, "path": path, **fields})
