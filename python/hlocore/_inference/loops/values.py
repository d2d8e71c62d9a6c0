"""What ranges add to loop analysis, and what loops add to value inference."""

from __future__ import annotations

import math

from ..._core import Context
from ..range import FALSE, TRUE, Range, bits, is_integer, wrapped
from .boxes import step_boxes
from .model import Model
from .ranking import Bounds, Ranking

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ..solver import Site, Solver

# How many loops may wait on one another's values. It keeps Python's stack short.
_MOST_NESTED = 12
# Rounds in which a float counter can double its way to where it stalls.
_FLOAT_PATIENCE = 70


def _both(a: Bounds, b: Bounds) -> Bounds:
    return max(a[0], b[0]), min(a[1], b[1])


def _is_settled(bounds: Bounds) -> bool:
    return bounds[0] >= bounds[1]


class LoopValues:
    def __init__(self, solver: Solver) -> None:
        self._solver, self._trips, self._open = solver, solver.loop_trips, solver.open_loops

    def _model(self, loop: int, *also: int) -> Model:
        return Model(self._solver, loop, self._solver.guarded(self._solver.module._graph.parent(loop)), also)

    def trips(self, loop: int) -> Bounds:
        """Tightens the bounds that the core found, which it is asked for unless the solver has them."""
        if loop not in self._trips:
            lower, upper, infinite = self._solver.core_trips.get(loop) or self._solver.terms.trips(
                loop, self._solver.step_budget
            )
            bounds = self._trips[loop] = (
                math.inf if infinite else lower,
                math.inf if upper is None else upper,
            )
            if not _is_settled(bounds) and not (model := self._model(loop)).is_malformed:
                self._trips[loop] = self._tightened(model, bounds)
        return self._trips[loop]

    def _tightened(self, model: Model, bounds: Bounds) -> Bounds:
        bounds = _both(bounds, Ranking(model, model.outer).trips())
        attempts: list[Callable[[], Bounds]] = [
            lambda: Ranking(model, model.invariant(_FLOAT_PATIENCE if bounds[0] > 1000 else 2)).trips(),
            lambda: step_boxes(model, bounds[1], split=False),
            lambda: step_boxes(model, bounds[1], split=True),
        ]
        # A plain counter is as tight as it gets. The rest costs more, and is for state that is not one.
        if bounds[1] == math.inf or not self._has_only_counters(model):
            for attempt in attempts:
                if not _is_settled(bounds):
                    bounds = _both(bounds, attempt())
        return bounds

    def _has_only_counters(self, model: Model) -> bool:
        integers = [state for state in model.nexts if is_integer(self._solver.node(state)[1])]
        return all(self._solver.ranges.form(model.nexts[state])[0].get(state) == 1 for state in integers)

    def limiting_inputs(self, loop: int) -> list[int]:
        """The instructions whose values set a loop's upper bound, with only their type to limit them."""
        solver, model, upper = self._solver, self._model(loop), self.trips(loop)[1]
        if model.is_malformed:
            return []
        free = {}
        for part in solver.terms.leaves([model.condition, *model.starts.values(), *model.nexts.values()]):
            kind, ty, detail, _ = solver.node(part)
            if (
                kind == "opaque"
                and not detail[3]
                and is_integer(ty)
                and model.outer.range(part) == Range.of_type(ty)
            ):
                free[part] = detail[0], ty
        widths = [bits(solver.node(state)[1]) for state in model.starts if is_integer(solver.node(state)[1])]
        if free and upper < 2 ** max(min(widths, default=64) - 2, 16):
            # If the bound moves when the types are a little narrower, then it came from the types.
            narrower = model.outer.given({part: _narrower(ty) for part, (_, ty) in free.items()})
            if Ranking(Model(solver, loop, narrower), narrower).trips()[1] >= upper:
                return []
        return list(dict.fromkeys(instruction for instruction, _ in free.values()))

    def parameter(self, site: Site) -> Range:
        """The range of a parameter, if it is the state of the loops that call its computation."""
        graph = self._solver.module._graph
        computation = graph.parent(site.instruction._id)
        loops = graph.callers(computation)
        if (
            computation == graph.entry()
            or not 0 < len(loops) <= 8
            or any(graph.opcode(loop) != "while" for loop in loops)
        ):
            return site.full
        result = None
        for loop in loops:
            is_tested = (
                getattr(self._solver.module._instructions([loop])[0].attributes.get("condition"), "_id", None)
                == computation
            )
            values = self._state(loop, site, None if is_tested else TRUE)
            result = values if result is None else result.union(values)
        return result or site.full

    def result(self, site: Site) -> Range:
        """The range of a loop's state when it ends."""
        return self._state(site.instruction._id, site, FALSE)

    def _state(self, loop: int, site: Site, outcome: Range | None) -> Range:
        """An element of the state when the condition is tested and has `outcome`, or either."""
        solver = self._solver
        state = solver.terms.state(loop, site.path, site.element)
        if (
            state is None
            or solver.node(state)[1] != site.ty
            or loop in self._open
            or (loop, site.path) in solver.free_arrays
            or len(self._open) >= _MOST_NESTED
        ):
            return site.full
        self._open.add(loop)
        try:
            operands = solver.module._graph.operands(loop)
            start = solver.terms.element(operands[0], site.path, site.element, None) if operands else None
            if start is None:
                return site.full
            if self._stays_free(loop, state, start, site.full):
                # Random bits fill whole arrays, and their other elements are not worth a walk each.
                if solver.portable and site.ty[0] == "u":
                    solver.free_arrays.add((loop, site.path))
                return site.full
            model = self._model(loop, state)
            if model.is_malformed:
                return site.full
            if state not in model.starts:
                return model.outer.range(start)
            tested = model.invariant()
            values = ((outcome and tested.where(model.condition, outcome)) or tested).range(state)
            return values.intersect(self._counted(model, state, tested, outcome) or values) or values
        finally:
            self._open.remove(loop)

    def _stays_free(self, loop: int, state: int, start: int, full: Range) -> bool:
        """Whether the state can start as anything and is never tested, so that no invariant can narrow it."""
        solver = self._solver
        if loop not in solver.tested_state:
            solver.tested_state[loop] = set(solver.terms.leaves([self._model(loop).condition]))
        outer = solver.guarded(solver.module._graph.parent(loop))
        return state not in solver.tested_state[loop] and solver.tightest(start, outer) == full

    def _counted(self, model: Model, state: int, tested: Context, outcome: Range | None) -> Range | None:
        """A counter's range from its start, its step and the number of trips."""
        ty = self._solver.node(state)[1]
        running = tested.where(model.condition, TRUE) if is_integer(ty) else None
        step = running and Ranking(model, tested).step(state, running)
        if not step:
            return None
        fewest, most = self.trips(model.loop)
        if most == math.inf:
            return None
        counts = (fewest if outcome == FALSE else 0, max(0, most - (outcome == TRUE)))
        moves = [int(count) * amount for count in counts for amount in step]
        first = model.first(state)
        return wrapped(ty, int(first.lower) + min(moves), int(first.upper) + max(moves))


def _narrower(ty: str) -> Range:
    full = Range.of_type(ty)
    return Range(full.lower - full.lower // 16, full.upper - full.upper // 16)
