"""Puts what is known of a loop into words."""

from __future__ import annotations

from .._core import LoopFacts
from .._handles import Instruction

_MOST_NAMED = 3


def _trips(count: int) -> str:
    return f"{count:,} trip{'' if count == 1 else 's'}"


def describe_count(facts: LoopFacts) -> str:
    if facts.infinite:
        return "never ends"
    if facts.upper is None:
        return f"at least {_trips(facts.lower)}" if facts.lower else "unknown trips"
    if facts.upper == facts.lower:
        return _trips(facts.upper)
    return f"{facts.lower:,} to {_trips(facts.upper)}"


def _name(unknown: Instruction) -> str:
    kind = "elided constant" if unknown.opcode == "constant" else unknown.opcode
    return unknown.name if unknown.name.startswith(kind) else f"{kind} {unknown.name}"


def _dependence(unknowns: list[Instruction]) -> str:
    if not unknowns:
        return "state that cannot be followed from trip to trip"
    others = len(unknowns) - _MOST_NAMED
    return ", ".join(map(_name, unknowns[:_MOST_NAMED])) + (f" and {others} more" if others > 0 else "")


def explain(facts: LoopFacts, unknowns: list[Instruction]) -> str:
    if facts.method == "malformed":
        return "The condition or the body is missing, or does not fit the loop's state."
    if facts.method == "over budget":
        return "The state has no closed form, and stepping it used up the step budget."
    stepped = facts.method == "stepping"
    if facts.counter is None:
        basis = "Stepping the state" if stepped else "Solving the condition"
    else:
        start, step = facts.counter
        basis = f"{'Stepping' if stepped else 'Solving for'} a counter from {start:,} by {step:,}"
    if facts.infinite:
        return f"{basis} shows that the condition never turns false."
    if facts.upper == 0:
        return "The condition is false from the start."
    if facts.upper == facts.lower:
        return f"{basis} gives the count."
    if facts.upper is not None:
        return f"{basis} gives the bound; an earlier exit depends on {_dependence(unknowns)}."
    return f"The exit depends on {_dependence(unknowns)}."
