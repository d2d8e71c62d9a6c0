"""Integer terms as sums of multiples of other terms, modulo the width. This is how `(b - a) + a` cancels."""

from __future__ import annotations

from .range import Range

# The coefficient of each term, and the constant.
Form = tuple[dict[int, int], int]

OPERATIONS = frozenset({"add", "subtract", "negate", "multiply", "shift-left"})
_MOST_TERMS = 16


def combined(a: Form, b: Form, scale: int, width: int) -> Form:
    """`a + scale * b`, with each number reduced to the signed range of `width` bits."""
    half, mask = 1 << (width - 1), (1 << width) - 1
    coefficients = dict(a[0])
    for term, coefficient in b[0].items():
        coefficients[term] = ((coefficients.get(term, 0) + scale * coefficient + half) & mask) - half
        if not coefficients[term]:
            del coefficients[term]
    return coefficients, ((a[1] + scale * b[1] + half) & mask) - half


def form_of(operation: str, operands: list[Form], width: int) -> Form | None:
    """The form of an operation on `operands`, if it has a short one."""
    a, b = operands[0], operands[-1]
    zero: Form = ({}, 0)
    if operation in ("add", "subtract"):
        form = combined(a, b, 1 if operation == "add" else -1, width)
    elif operation == "negate":
        form = combined(zero, a, -1, width)
    elif operation == "multiply" and not (a[0] and b[0]):
        form = combined(zero, a, b[1], width) if a[0] else combined(zero, b, a[1], width)
    elif operation == "shift-left" and not b[0] and 0 <= b[1] < width:
        form = combined(zero, a, 1 << b[1], width)
    else:
        return None
    return form if len(form[0]) <= _MOST_TERMS else None


def span(form: Form, ranges: list[Range]) -> tuple[int, int]:
    """The least and greatest sum, before it wraps, with each term in its range."""
    low = high = form[1]
    for coefficient, values in zip(form[0].values(), ranges, strict=True):
        ends = coefficient * int(values.lower), coefficient * int(values.upper)
        low, high = low + min(ends), high + max(ends)
    return low, high
