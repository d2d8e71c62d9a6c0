"""Checked int64 arithmetic: `None` when the true result does not exist or does not fit.

An argument outside int64 raises `OverflowError`.
"""

from collections.abc import Iterable

from . import _core

__all__ = ["add", "divide", "multiply", "negate", "product", "remainder", "subtract"]


def add(a: int, b: int, /) -> int | None:
    """`a + b`."""
    return _core.checked_add(a, b)


def subtract(a: int, b: int, /) -> int | None:
    """`a - b`."""
    return _core.checked_subtract(a, b)


def multiply(a: int, b: int, /) -> int | None:
    """`a * b`."""
    return _core.checked_multiply(a, b)


def divide(a: int, b: int, /) -> int | None:
    """`a / b`, truncated towards zero."""
    return _core.checked_divide(a, b)


def remainder(a: int, b: int, /) -> int | None:
    """The remainder of `divide`, which takes the sign of `a`."""
    return _core.checked_remainder(a, b)


def negate(a: int, /) -> int | None:
    """`-a`."""
    return _core.checked_negate(a)


def product(factors: Iterable[int], /) -> int | None:
    """The product of all factors whenever it fits, even if a partial product does not."""
    return _core.checked_product(tuple(factors))
