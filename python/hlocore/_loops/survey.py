"""One look at a module's control flow, in which all questions share their terms and ranges."""

from __future__ import annotations

from .. import _core
from .facts import Facts

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from .._assumptions import Assumptions
    from .._handles import Module
    from .._inference.solver import Solver


class Survey:
    """It holds until the module is edited, and is used under the module's lock."""

    def __init__(self, module: Module, assume: Assumptions, trip_budget: int) -> None:
        self.module, self.assume, self._trip_budget = module, assume, trip_budget
        self.terms = _core.Terms(module._graph, False)
        self.loops: dict[int, Facts] = {}
        self._solver: Solver | None = None
        if assume:
            self.solver()  # It refuses a wrong assumption.

    def solver(self) -> Solver:
        """It is made on first use, because most modules need no ranges."""
        if self._solver is None:
            from .._inference.solver import Solver

            self._solver = Solver(
                self.module, self.assume, terms=self.terms, portable=True, trip_budget=self._trip_budget
            )
        return self._solver

    def find_loops(self) -> None:
        """Fills `loops` with what the core finds without ranges."""
        found = _core.analyze_loops(self.terms, self._trip_budget)
        self.loops = {facts.instruction: Facts(facts) for facts in found}

    def tighten(self, chosen: Iterable[Facts]) -> None:
        """Adds what ranges tell of some of the loops."""
        if unsettled := [facts for facts in chosen if facts.may_gain_from_ranges]:
            ranges = self.solver().ranges
            for facts in unsettled:
                facts.tighten(ranges)
