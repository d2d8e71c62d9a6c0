"""Steps a loop on ranges of values, which bounds shifts, divisions and bisection from unknown inputs."""

from __future__ import annotations

import math

from .model import Model
from .ranking import Bounds

# Enough for anything that halves a 64-bit range, even on every other trip.
_MOST_TRIPS = 140
# Roughly how many terms may be worked out in all.
_BUDGET = 30_000


def step_boxes(model: Model, known_upper: float, *, split: bool) -> Bounds:
    """With `split`, each outcome of an undecided select gets a box of its own."""
    solver = model.solver
    if split and not _is_closed(model):
        return 0, math.inf
    parts = solver.terms.closure([model.condition, *model.short_nexts.values()])
    selects = [part for part in parts if solver.node(part)[2] == "select"] if split else []
    # One that is the same on every trip only sets a limit or a step, and its range will do.
    choices = list(
        dict.fromkeys(solver.node(each)[3][0] for each in selects if model.varying_parts(each) != [])
    )
    if split and not choices:
        return 0, math.inf
    most_trips, budget = (
        int(min(_MOST_TRIPS, solver.step_budget, known_upper)),
        _BUDGET if split else _BUDGET // 20,
    )
    lower, upper = model.outer.step(
        model.condition, model.variables, choices, most_trips, budget // len(parts)
    )
    return lower, math.inf if upper is None else upper


def _is_closed(model: Model) -> bool:
    """Whether the condition reads only state, all of which starts as known numbers and is followed."""
    return (
        model.short_nexts == model.nexts
        and all(first.is_exact for _, first, next in model.variables if next is not None)
        and bool(model.varying_parts(model.condition))
    )
