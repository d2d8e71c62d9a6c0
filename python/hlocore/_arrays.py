"""Element types and literals in NumPy's terms. NumPy is slow to import, so import this on demand."""

from __future__ import annotations

import contextlib
import functools
import math
import reprlib
import warnings
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from ._errors import HloError
from ._shape import Shape, ShapeLike, array_shape, as_element_type

Literal: TypeAlias = "npt.NDArray[Any] | tuple[Literal, ...]"

_FAMILIES = {"s": "int", "u": "uint", "f": "float", "bf": "bfloat", "c": "complex"}


@functools.cache
def dtype_of(element_type: str) -> np.dtype[Any]:
    """The dtype of an HLO element type: `s4` is `int4`, and `f8e5m2` is `float8_e5m2`."""
    if element_type == "pred":
        return np.dtype(np.bool_)
    family = element_type[: 2 if element_type == "bf16" else 1]
    width = element_type.removeprefix(family).replace("e", "_e", 1)
    if not width[0].isdigit():
        raise HloError(f"only an array has a dtype, and this shape's type is `{element_type}`")
    name = _FAMILIES[family] + width
    if hasattr(np, name):
        return np.dtype(name)
    import ml_dtypes

    if not hasattr(ml_dtypes, name):
        raise HloError(f"ml_dtypes {ml_dtypes.__version__} has no type for `{element_type}`; upgrade it")
    dtype: np.dtype[Any] = np.dtype(getattr(ml_dtypes, name))
    return dtype


def literal_of(shape: Shape, data: bytes) -> Literal:
    """Read-only arrays over `data`, which holds the elements in row-major order, leaf after leaf."""
    offset = 0

    def read(shape: Shape) -> Literal:
        nonlocal offset
        if shape.is_tuple:
            return tuple(read(element) for element in shape.elements)
        sizes = [size or 0 for size in shape.dimensions]
        array = np.frombuffer(data, shape.dtype, math.prod(sizes), offset)
        offset += array.nbytes
        try:
            return array.reshape(sizes)
        except ValueError as error:  # Even an empty array's other dimensions have to fit in memory.
            raise HloError(f"NumPy cannot hold an array of shape {shape}") from error

    return read(shape)


def element_type_of(dtype: npt.DTypeLike) -> str:
    """The HLO element type of a dtype: the inverse of `dtype_of`."""
    name = np.dtype(dtype).name
    if name == "bool":
        return "pred"
    for family, prefix in _FAMILIES.items():
        if name.startswith(prefix):
            with contextlib.suppress(HloError):
                return Shape(f"{family}{name.removeprefix(prefix).replace('_', '')}[]").element_type
    raise HloError(f"HLO has no element type for dtype {name}")


def shape_of(array: npt.NDArray[Any]) -> Shape:
    return array_shape(element_type_of(array.dtype), array.shape)


def bytes_of(array: npt.NDArray[Any]) -> bytes:
    """The elements as the core holds them: little-endian, in row-major order."""
    return array.astype(dtype_of(element_type_of(array.dtype)), copy=False).tobytes()


def as_array(value: npt.ArrayLike, element_type: ShapeLike | None = None) -> npt.NDArray[Any]:
    """`value` in `element_type`. A float type rounds it, and any other type has to hold it exactly."""
    try:
        given = np.asarray(value)
    except ValueError as error:
        raise HloError("the lists of a constant have unequal lengths") from error
    if given.dtype.kind in "OSUMm":
        raise HloError(f"{reprlib.repr(value)} is not a number that HLO holds, or an array of such numbers")
    if element_type is None and hasattr(value, "dtype"):
        return given
    default = {"b": "pred", "i": "s32", "u": "s32", "c": "c64"}.get(given.dtype.kind, "f32")
    name = default if element_type is None else as_element_type(element_type)
    with warnings.catch_warnings(action="ignore"):
        array = given.astype(dtype_of(name))
        lost = array.astype(given.dtype) != given
        if name.startswith(("f", "bf", "c")):
            lost = given.dtype.kind == "c" and not name.startswith("c")
        elif name != "pred" and not np.any(lost):
            lost = (array.astype(np.float64) < 0) != (given.real.astype(np.float64) < 0)
    if np.any(lost):
        raise HloError(f"{name} cannot hold {reprlib.repr(value)}")
    return array
