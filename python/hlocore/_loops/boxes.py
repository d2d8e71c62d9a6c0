"""Steps a loop on ranges of values, which bounds shifts, divisions and bisection from unknown inputs."""

from __future__ import annotations

import math

from .._core import Context
from .._inference.range import FALSE, TRUE
from .model import Box, Model
from .ranking import Bounds

# Enough for anything that halves a 64-bit range, even on every other trip.
_MOST_TRIPS = 140
# Roughly how many terms may be worked out in all.
_BUDGET = 30_000
_MOST_CHOICES = 3


def step_boxes(model: Model, *, split: bool) -> Bounds:
    """With `split`, each outcome of an undecided select gets a box of its own."""
    solver = model.solver
    parts = solver.terms.closure([model.condition, *model.short_nexts.values()])
    selects = (solver.node(part) for part in parts)
    choices = list(
        dict.fromkeys(operands[0] for _, _, operation, operands in selects if operation == "select")
    )
    first = model.first_box()
    is_closed = model.short_nexts == model.nexts and all(first[state].is_exact for state in model.nexts)
    if split and not (choices and is_closed and model.varying_parts(model.condition)):
        return 0, math.inf
    boxes, lower, budget = [first], math.inf, _BUDGET if split else _BUDGET // 20
    most = min(_MOST_TRIPS, solver.step_budget)
    # The condition is tested once more than the body runs.
    for trip in range(most + 1):
        following: dict[tuple[object, ...], Box] = {}
        for box in boxes:
            budget -= len(parts)
            if budget < 0:
                return min(lower, trip), math.inf
            tested = model.outer.given(box)
            if tested.range(model.condition) != TRUE:
                lower = min(lower, trip)
            if running := tested.where(model.condition, TRUE):
                for case in _cases(running, choices) if split else [running]:
                    after = model.after(case)
                    following[tuple(after.values())] = after
        if not following:
            return min(lower, trip), trip
        previous, boxes = boxes, list(following.values())
        # The rules are monotone, so a box that holds the one before can only go on growing.
        if len(previous) == 1 and any(
            all(box[state].contains(previous[0][state]) for state in box) for box in boxes
        ):
            return min(lower, trip + 1), math.inf
    return min(lower, most + 1), math.inf


def _cases(running: Context, choices: list[int]) -> list[Context]:
    cases = [running]
    for choice in [choice for choice in choices if not running.range(choice).is_exact][:_MOST_CHOICES]:
        cases = [case for outer in cases for truth in (TRUE, FALSE) if (case := outer.where(choice, truth))]
    return cases
