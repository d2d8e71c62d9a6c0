"""Bounds a loop by counters that move towards a limit, where starts, steps and limits are only ranges."""

from __future__ import annotations

import math

from ..._core import Context, combined
from ..range import FALSE, TRUE, Range, bits, is_integer, wrapped
from .model import Model

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..._core import Form

# At least and at most so many trips. Either may be infinite.
Bounds = tuple[float, float]

UNKNOWN: Bounds = (0, math.inf)
_SWAPPED = {"LT": "GT", "LE": "GE", "GT": "LT", "GE": "LE", "EQ": "EQ", "NE": "NE"}
_NEGATED = {"LT": "GE", "LE": "GT", "GT": "LE", "GE": "LT", "EQ": "NE", "NE": "EQ"}
_MOST_PARTS = 100
_MOST_SPLITS = 4
_FEW_LANES = 8


class Ranking:
    """`tested` is what holds whenever the condition is tested."""

    def __init__(self, model: Model, tested: Context) -> None:
        self._model, self._solver, self._tested = model, model.solver, tested
        self._parts = 0
        self._open_flags: list[int] = []

    def trips(self) -> Bounds:
        running = self._tested.where(self._model.condition, TRUE)
        return (0, 0) if running is None else self._streak(self._model.condition, True, running)

    def step(self, term: int, trip: Context) -> tuple[int, int] | None:
        """The least and greatest change of an integer term in one trip, modulo its width."""
        states = self._model.varying_parts(term)
        if not states or any(state not in self._model.nexts for state in states):
            return None
        (after,) = self._solver.terms.substitute(
            [term], [(state, self._model.nexts[state]) for state in states]
        )
        width = bits(self._solver.node(term)[1])
        change = combined(self._solver.ranges.form(after), self._solver.ranges.form(term), -1, width)
        return self._span(change, width, trip, _MOST_SPLITS)

    def _span(self, form: Form, width: int, context: Context, splits: int) -> tuple[int, int]:
        """Takes selects apart, so that the counter cancels in `select(p, i + 2, i + 5) - i`."""
        select = max((term for term in form[0] if self._solver.node(term)[2] == "select"), default=None)
        if select is None or not splits:
            return context.span(form)
        predicate, *arms = self._solver.node(select)[3]
        rest = combined(form, ({select: 1}, 0), -form[0][select], width)
        spans = [
            self._span(
                combined(rest, self._solver.ranges.form(arm), form[0][select], width),
                width,
                inner,
                splits - 1,
            )
            for truth, arm in zip((TRUE, FALSE), arms, strict=True)
            if (inner := context.where(predicate, truth))
        ] or [context.span(form)]
        return min(low for low, _ in spans), max(high for _, high in spans)

    def _streak(self, term: int, wanted: bool, running: Context) -> Bounds:
        """For how many trips from the first a predicate has the value `wanted`, while the loop runs."""
        self._parts += 1
        truth = TRUE if wanted else FALSE
        if self._tested.range(term) == truth:
            return math.inf, math.inf
        kind, _, operation, operands = self._solver.node(term)
        if self._parts > _MOST_PARTS:
            return UNKNOWN
        if kind == "state":
            return self._flag(term, wanted, running)
        if kind != "apply":
            return UNKNOWN
        if operation == "not":
            return self._streak(operands[0], not wanted, running)
        if operation == ("and" if wanted else "or"):
            # The smaller side goes first, so that a long test of data cannot use up the limit on parts.
            sides = sorted(operands, key=lambda side: self._solver.terms.sizes([side], _MOST_PARTS**2))
            a, b = (self._streak(side, wanted, running) for side in sides)
            return min(a[0], b[0]), min(a[1], b[1])
        if operation in ("and", "or"):
            return self._either(term, wanted, running)
        if operation not in _NEGATED or not is_integer(self._solver.node(operands[0])[1]):
            return UNKNOWN
        trip = running.where(term, truth)
        if trip is None:
            return 0, 0
        direction = operation if wanted else _NEGATED[operation]
        a = self._approach(operands[0], direction, operands[1], trip)
        b = self._approach(operands[1], _SWAPPED[direction], operands[0], trip)
        return max(a[0], b[0]), min(a[1], b[1])

    def _flag(self, state: int, wanted: bool, running: Context) -> Bounds:
        """A predicate in the state is one trip behind the term that sets it."""
        if state in self._open_flags or state not in self._model.nexts:
            return UNKNOWN
        self._open_flags.append(state)
        lower, upper = self._streak(self._model.nexts[state], wanted, running)
        self._open_flags.pop()
        starts_so = self._model.outer.range(self._model.starts[state]) == (TRUE if wanted else FALSE)
        return (lower + 1 if starts_so else 0), upper + 1

    def _either(self, term: int, wanted: bool, running: Context) -> Bounds:
        """The longest of the lanes, as under `vmap`, if a lane that has stopped stays stopped."""
        operation, pending = self._solver.node(term)[2], [term]
        lanes: list[int] = []
        while pending:
            if len(lanes) + len(pending) > 1024:
                return UNKNOWN
            _, _, detail, operands = self._solver.node(part := pending.pop())
            if detail == operation:
                pending += operands
            else:
                lanes.append(part)
        streaks, parts = [], self._parts
        for lane in lanes:
            self._parts = parts + (_MOST_PARTS - parts) // 2
            trip = running.where(lane, TRUE if wanted else FALSE)
            streaks.append((0, 0) if trip is None else self._streak(lane, wanted, trip))
            # The other lanes can then add only to the lower bound, and are most likely like this one.
            if streaks[-1][1] == math.inf and (streaks[-1][0] <= 1 or len(streaks) >= _FEW_LANES):
                break
        self._parts = _MOST_PARTS if len(lanes) > _FEW_LANES else self._parts
        upper = max(upper for _, upper in streaks)
        return max(lower for lower, _ in streaks), upper if upper < math.inf and self._freeze(
            lanes, wanted
        ) else math.inf

    def _freeze(self, lanes: list[int], wanted: bool) -> bool:
        """Whether each lane's variables keep their values once it has stopped."""
        states = [self._model.varying_parts(lane) for lane in lanes]
        everything = [state for own in states for state in own or ()]
        nexts = Model(self._solver, self._model.loop, self._model.outer, everything).nexts
        stopped = self._solver.terms.truth(not wanted)
        return all(
            own is not None
            and all(state in nexts for state in own)
            and self._solver.terms.substitute([nexts[state] for state in own], [(lane, stopped)]) == own
            for lane, own in zip(lanes, states, strict=True)
        )

    def _approach(self, counter: int, direction: str, limit: int, trip: Context) -> Bounds:
        """For how many trips `counter DIRECTION limit` holds, going by how the counter moves."""
        solver, model = self._solver, self._model
        _, ty, operation, operands = solver.node(counter)
        if (
            operation == "convert"
            and is_integer(inner := solver.node(operands[0])[1])
            and Range.of_type(ty).contains(Range.of_type(inner))
        ):
            counter, ty = operands[0], inner
        step = None if direction == "EQ" else self.step(counter, trip)
        if step is None:
            return UNKNOWN
        (start,) = solver.terms.substitute([counter], list(model.starts.items()))
        is_fixed = model.varying_parts(limit) == [] and solver.node(limit)[1] == ty
        first = solver.tightest(start, model.outer)
        limits = solver.tightest(limit, model.outer if is_fixed else self._tested)
        gap = int(limits.lower - first.upper), int(limits.upper - first.lower)
        if is_fixed:
            gap = _congruent(
                gap,
                model.outer.span(
                    combined(solver.ranges.form(limit), solver.ranges.form(start), -1, bits(ty))
                ),
                bits(ty),
            )
        if direction == "NE":
            if not is_fixed or step[0] != step[1] or step[0] % 2 == 0:
                return UNKNOWN
            # An odd step visits every value once.
            distance = wrapped(f"u{bits(ty)}", *sorted(step[0] * end for end in gap))
            return (distance.lower, distance.upper) if abs(step[0]) == 1 else (0, 2 ** bits(ty) - 1)

        full, reached = Range.of_type(ty), trip.range(counter)
        room, travelled = full.upper - reached.upper, int(reached.upper - first.lower)
        if direction in ("GT", "GE"):
            step, gap = (-step[1], -step[0]), (-gap[1], -gap[0])
            room, travelled = reached.lower - full.lower, int(first.upper - reached.lower)
        if step[0] < 0 or step[1] == 0:
            return UNKNOWN
        strict = direction in ("LT", "GT")
        lower = max(0, (gap[0] - strict) // step[1] + 1)
        if step[0] == 0 or step[1] > room:  # It may stand still, or wrap round past the limit.
            return lower, math.inf
        return lower, max(0, min(gap[1] - strict, travelled) // step[0] + 1)


def _congruent(within: tuple[int, int], residues: tuple[int, int], width: int) -> tuple[int, int]:
    """The least and greatest number `within` that equals one of `residues` modulo `2**width`."""
    modulus, spread = 1 << width, residues[1] - residues[0]
    above, below = (within[0] - residues[0]) % modulus, (residues[1] - within[1]) % modulus
    low = within[0] + (0 if above <= spread else modulus - above)
    high = within[1] - (0 if below <= spread else modulus - below)
    return (low, high) if low <= high else within
