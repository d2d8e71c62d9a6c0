"""What the JSON records of all commands share."""

from __future__ import annotations

from ._errors import HloError, ParseError
from ._handles import Instruction

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, TypeAlias

    Fields: TypeAlias = dict[str, Any]

SCHEMA_VERSION = 1


def new_record(path: str | None, **fields: object) -> Fields:
    """A record with `fields`."""
    return {"schema_version": SCHEMA_VERSION, "path": path, **fields}


def failure_record(path: str | None, error: HloError) -> Fields:
    """The record of an input that failed."""
    if isinstance(error, ParseError):
        return new_record(path, error={"message": error.message, "line": error.line, "column": error.column})
    return new_record(path, error={"message": str(error), "line": None, "column": None})


def encoded(record: Fields) -> str:
    """A record as one line of ASCII."""
    import json

    return json.dumps(record, check_circular=False)


def place(instruction: Instruction) -> Fields:
    """The fields that name an instruction."""
    return {"name": instruction.name, "computation": instruction.computation.name}
