"""Steps a loop on ranges of values, which bounds shifts, divisions and bisection from unknown inputs."""

from __future__ import annotations

import math

from .model import Model
from .ranking import Bounds

# Enough for anything that halves a 64-bit range, even on every other trip.
_MOST_TRIPS = 140
# Roughly how many terms may be worked out in all.
_BUDGET = 30_000


def step_boxes(model: Model, *, split: bool) -> Bounds:
    """With `split`, each outcome of an undecided select gets a box of its own."""
    solver = model.solver
    parts = solver.terms.closure([model.condition, *model.short_nexts.values()])
    choices: list[int] = []
    if split:
        is_closed = model.short_nexts == model.nexts and all(
            first.is_exact for _, first, next in model.variables if next is not None
        )
        if is_closed and model.varying_parts(model.condition):
            selects = [
                operands[0] for _, _, operation, operands in map(solver.node, parts) if operation == "select"
            ]
            choices = list(dict.fromkeys(selects))
        if not choices:
            return 0, math.inf
    most_trips, budget = min(_MOST_TRIPS, solver.step_budget), _BUDGET if split else _BUDGET // 20
    lower, upper = model.outer.step(
        model.condition, model.variables, choices, most_trips, budget // len(parts)
    )
    return lower, math.inf if upper is None else upper
