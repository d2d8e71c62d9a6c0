"""Turns the value given to `Instruction.set_attribute` into what the core takes."""

from __future__ import annotations

import numbers
from collections.abc import Iterator
from typing import Any

from . import _core
from ._errors import HloError, ParseError
from ._handles import Computation, Instruction, Module

# The parser knows the form of every attribute, so it reads the value on an instruction of this module.
_PROBE = """callee {{ p = f32[] parameter(0) }}
ENTRY main {{ earlier = f32[] parameter(0)
ROOT probe = f32[] probe(), {}={}
}}"""
_REFERENCES = {
    "computation": "a Computation",
    "computations": "a sequence of Computations",
    "instructions": "a sequence of Instructions",
}


def set_attribute(instruction: Instruction, name: str, value: object) -> None:
    module = instruction.module
    encoded = None if value is None else _encode(module, name, value)
    try:
        _core.set_attribute(module._graph, instruction._id, name, encoded)
    except TypeError:  # The parser keeps as text what does not have the attribute's form.
        raise HloError(f"{value!r} is not a value for `{name}`") from None


def _encode(module: Module, name: str, value: object) -> object:
    if isinstance(value, Computation):
        _require_form(name, "callee", "computation")
        return module._own(value)
    if isinstance(value, tuple | list) and value:
        if all(isinstance(each, Computation) for each in value):
            _require_form(name, "{callee}", "computations")
            return [module._own(each) for each in value]
        if all(isinstance(getattr(each, "instruction", each), Instruction) for each in value):
            _require_form(name, "{earlier}", "instructions")
            return [module._value(each) for each in value]
    text = _written(value)
    form, parsed = _read(name, text)
    if form in _REFERENCES:
        if parsed != ():
            raise HloError(f"`{name}` takes {_REFERENCES[form]}")
        return None  # XLA does not read an empty list of names.
    return list(_flattened(parsed)) if isinstance(parsed, tuple) else parsed


def _require_form(name: str, example: str, wanted: str) -> None:
    try:
        fits = _read(name, example)[0] == wanted
    except HloError:
        fits = False
    if not fits:
        raise HloError(f"`{name}` does not take {_REFERENCES[wanted]}")


def _read(name: str, text: str) -> tuple[str, Any]:
    try:
        graph = _core.parse_text(_PROBE.format(name, text), "<attribute>")
    except ParseError as error:
        raise HloError(f"{text!r} is not a value for `{name}`: {error.message}") from None
    found = graph.attributes(graph.root(graph.entry()))
    if graph.instruction_count() != 3 or [each[0] for each in found] != [name]:
        raise HloError(f"{text!r} is not one value for `{name}`")
    return found[0][1:]


def _written(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str | numbers.Real):
        return str(value)
    if isinstance(value, tuple | list):
        return f"{{{','.join(map(_written, value))}}}"
    raise TypeError(f"an attribute cannot hold a {type(value).__name__}; give its HLO text")


def _flattened(value: Any) -> Iterator[int]:
    for each in value:
        yield from _flattened(each) if isinstance(each, tuple) else [int(each)]
