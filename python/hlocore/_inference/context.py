"""The ranges of terms where some facts hold, such as inside one arm of a `select`."""

from __future__ import annotations

from . import linear
from .elementwise import bounds
from .range import FALSE, TRUE, Range, bits, is_integer, wrapped
from .refine import refine

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Generator

    from .solver import Solver

    # It yields a term, or a term in another context, and is sent that term's range.
    Steps = Generator["int | tuple[Context, int] | None", Range, Range]

# What keeps chains of selects linear: how deep their contexts nest, and how many terms each works out anew.
_MOST_NESTED = 2
_TERMS_PER_ARM = 48
_MOST_FACTS = 64
# For a comparison that holds: the sign and the least value of `b - a`.
_GAPS = {"LT": (1, 1), "LE": (1, 0), "GT": (-1, 1), "GE": (-1, 0)}
NEGATED = {"LT": "GE", "LE": "GT", "GT": "LE", "GE": "LT", "EQ": "NE", "NE": "EQ"}


class Context:
    __slots__ = ("_allowance", "_depth", "_facts", "_floor", "_memo", "_parent", "_relations", "solver")

    def __init__(
        self, solver: Solver, parent: Context | None = None, facts: dict[int, Range] | None = None
    ) -> None:
        self.solver = solver
        self._parent = parent
        self._facts = facts or {}
        # Terms are numbered after their operands, so none below this one is touched by a fact.
        self._floor = min(self._facts, default=0)
        # Forms whose value, before it wraps, is known to lie between two numbers.
        self._relations: list[tuple[linear.Form, int, int]] = list(parent._relations) if parent else []
        self._memo: dict[int, Range] = {}
        self._depth: int = parent._depth if parent else 0
        self._allowance = float("inf")

    def given(self, facts: dict[int, Range]) -> Context:
        """This context, with terms known to lie in ranges. Nothing is concluded about their operands."""
        return Context(self.solver, self, facts)

    def where(self, term: int, values: Range) -> Context | None:
        """This context where `term` lies in `values`, with all that follows. `None` if it cannot."""
        facts = self._implied(term, values, _MOST_NESTED)
        if facts is None:
            return None
        context = self.given(facts)
        for fact, truth in facts.items():
            if truth.is_exact:
                context._relate(fact, truth == TRUE, self)
        return context

    def range(self, term: int) -> Range:
        """The range of a term. The rules run as generators on one stack, so a long chain does not recurse."""
        value = self._memo.get(term)
        if value is not None:
            return value
        stack = [(self, term, self._work_out(term))]
        while stack:
            context, term, steps = stack[-1]
            try:
                request = steps.send(value)  # type: ignore[arg-type]
            except StopIteration as done:
                fact = context._facts.get(term)
                value = context._memo[term] = (fact and done.value.intersect(fact)) or fact or done.value
                stack.pop()
                continue
            if request is None:
                value = Range.of_type(self.solver.node(term)[1])
                continue
            context, term = request if isinstance(request, tuple) else (context, request)
            value = context._memo.get(term)
            if value is None:
                stack.append((context, term, context._work_out(term)))
        assert value is not None
        return value

    def span(self, form: linear.Form) -> tuple[int, int]:
        """The least and greatest value of a form, before it wraps."""
        return linear.span(form, [self.range(term) for term in form[0]])

    def _work_out(self, term: int) -> Steps:
        kind, ty, detail, operands = self.solver.node(term)
        if kind == "constant":
            return Range.exactly(detail)
        self._allowance -= 1
        self.solver.ranges_left -= 1
        if self._parent and (term < self._floor or not operands or self._allowance < 0):
            return (yield self._parent, term)
        if kind == "state" or self.solver.ranges_left < 0:
            return Range.of_type(ty)
        if kind == "opaque":
            return _of_type((yield from self.solver.opaque(term)), ty)
        if detail == "select":
            return (yield from self._select(*operands))
        ranges = []
        for operand in operands:
            ranges.append((yield operand))
        if kind == "either":
            return _of_type(_union(ranges), ty)
        result = bounds(detail, ty, self.solver.node(operands[-1])[1], ranges)
        if result.is_exact:
            return result
        if detail in linear.OPERATIONS and is_integer(ty) and term not in self.solver.form(term)[0]:
            return result.intersect((yield from self._wrapped(self.solver.form(term), ty))) or result
        if detail in NEGATED and is_integer(compared := self.solver.node(operands[0])[1]):
            return (yield from self._compare(detail, compared, operands, ranges))
        return result

    def _select(self, predicate: int, on_true: int, on_false: int) -> Steps:
        choice = yield predicate
        if choice.is_exact:
            return (yield on_true if choice.lower else on_false)
        arms = []
        for truth, arm in ((TRUE, on_true), (FALSE, on_false)):
            if self._depth >= _MOST_NESTED or self.solver.node(arm)[0] == "constant":
                arms.append((yield arm))
            elif context := self.where(predicate, truth):
                context._depth, context._allowance = self._depth + 1, _TERMS_PER_ARM
                arms.append((yield context, arm))
        return _union(arms) if arms else (yield on_true)

    def _wrapped(self, form: linear.Form, ty: str) -> Steps:
        ranges = []
        for term in form[0]:
            ranges.append((yield term))
        result = wrapped(ty, *linear.span(form, ranges))
        for related, low, high in self._relations:
            for sign in (1, -1):
                rest, offset = linear.combined(form, related, -sign, bits(ty))
                if form[0] and not rest:
                    ends = sign * low + offset, sign * high + offset
                    result = result.intersect(wrapped(ty, min(ends), max(ends))) or result
        return result

    def _compare(self, direction: str, ty: str, operands: list[int], ranges: list[Range]) -> Steps:
        """Decides a comparison by the difference of its sides, in which shared terms cancel."""
        (a, b), forms = ranges, [self.solver.form(operand) for operand in operands]
        signed = f"s{bits(ty)}"
        fits = Range.of_type(signed).contains(Range(a.lower - b.upper, a.upper - b.lower))
        if not (fits or direction in ("EQ", "NE")) or not (
            self._relations or forms[0][0].keys() & forms[1][0].keys()
        ):
            return Range(0, 1)
        difference = yield from self._wrapped(linear.combined(forms[0], forms[1], -1, bits(ty)), signed)
        return bounds(direction, "pred", signed, [difference, FALSE])

    def _relate(self, term: int, holds: bool, outer: Context) -> None:
        _, _, direction, operands = self.solver.node(term)
        if (
            len(operands) != 2
            or direction not in _GAPS
            or not is_integer(ty := self.solver.node(operands[0])[1])
        ):
            return
        sign, least = _GAPS[direction if holds else NEGATED[direction]]
        small, large = operands[::sign]
        gap = linear.combined(self.solver.form(large), self.solver.form(small), -1, bits(ty))
        if len(gap[0]) > 1:
            self._relations.append((gap, least, int(outer.range(large).upper - outer.range(small).lower)))
            self._floor = min(self._floor, *gap[0])

    def _implied(self, term: int, values: Range, splits: int) -> dict[int, Range] | None:
        """The narrower ranges that follow from one fact, or `None` if it contradicts this context."""
        facts: dict[int, Range] = {}
        pending = [(term, values)]
        while pending and len(facts) < _MOST_FACTS:
            term, values = pending.pop()
            known = facts.get(term) or self.range(term)
            narrowed = known.intersect(values)
            if narrowed is None:
                return None
            kind, ty, operation, operands = self.solver.node(term)
            if narrowed == known:
                continue
            facts[term] = narrowed
            if kind != "apply":
                continue
            ranges = [facts.get(operand) or self.range(operand) for operand in operands]
            refined = refine(operation, ty, self.solver.node(operands[-1])[1], narrowed, ranges)
            if refined is None:
                return None
            pending += zip(operands, refined, strict=True)
            if splits and ty == "pred" and (operation, narrowed) in (("and", FALSE), ("or", TRUE)):
                # One side or the other decides it, so what both imply holds.
                a, b = (self._implied(operand, narrowed, splits - 1) for operand in operands)
                if a is not None and b is not None:
                    pending += [(shared, a[shared].union(b[shared])) for shared in a if shared in b]
        return facts


def _union(ranges: list[Range]) -> Range:
    result = ranges[0]
    for other in ranges[1:]:
        result = result.union(other)
    return result


def _of_type(values: Range, ty: str) -> Range:
    """In an invalid module, a value can arrive from an operand of another type."""
    full = Range.of_type(ty)
    is_whole = isinstance(values.lower, int) and isinstance(values.upper, int)
    return values if not is_integer(ty) or (is_whole and full.contains(values)) else full
