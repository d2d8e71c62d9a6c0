"""The JSON records of `--json`, one line for each input."""

from .._errors import HloError
from .._schema import encoded, failure_record, new_record, place
from .._verification import Fault


def failure(path: str | None, error: HloError) -> str:
    """The record of an input that failed."""
    return encoded(failure_record(path, error))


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


def line(path: str | None, **fields: object) -> str:
    """A record with `fields`."""
    return encoded(new_record(path, **fields))
