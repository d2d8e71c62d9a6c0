"""What the core found of a loop, and then what ranges add."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from .._core import LoopFacts, Ranges


class Facts:
    """`found` holds what ranges do not change. Slots keep a module of many loops cheap for the collector."""

    __slots__ = ("depends_on", "found", "infinite", "instruction", "lower", "method", "upper")

    def __init__(self, found: LoopFacts) -> None:
        self.found, self.instruction, self.method = found, found.instruction, found.method
        self.lower, self.upper, self.infinite = found.lower, found.upper, found.infinite
        self.depends_on: Sequence[int] = ()

    @property
    def may_gain_from_ranges(self) -> bool:
        return not self.infinite and self.lower != self.upper and self.method != "malformed"

    @property
    def rests_on_rounding(self) -> bool:
        """Whether a compiler that rounds floats in another way could run the loop more or less often."""
        return self.method in ("stepping", "ranges") and self.found.rounds and self.upper == self.lower != 0

    def allows(self, trips: int) -> bool:
        return not self.infinite and self.lower <= trips and (self.upper is None or trips <= self.upper)

    def inherit(self, shared: Facts) -> None:
        """Adds what holds of the loop that this one is a copy of."""
        if shared.upper is not None and (self.upper is None or shared.upper < self.upper):
            self.upper, self.depends_on = shared.upper, shared.depends_on
        self.infinite |= shared.infinite
        self.lower = max(self.lower, shared.lower)
        # The bounds can cross only for a loop that is never reached.
        self.lower = self.lower if self.upper is None else min(self.lower, self.upper)

    def tighten(self, ranges: Ranges) -> None:
        lower, upper, infinite = ranges.trips(self.instruction)
        if infinite:
            self.lower, self.infinite, self.method = 1, True, "ranges"
            return
        if upper is None:
            self.lower, self.depends_on = lower, ranges.limiting_inputs(self.instruction)
            return
        is_new_bound = upper != self.upper
        if is_new_bound or lower >= upper:
            self.upper, self.method = upper, "ranges"
        # The bounds can cross only for a loop that is never reached.
        self.lower = min(lower, upper)
        if is_new_bound and lower < upper:
            self.depends_on = ranges.limiting_inputs(self.instruction)
