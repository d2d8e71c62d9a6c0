"""Element types and literals in NumPy's terms. NumPy is slow to import, so import this on demand."""

import functools
import math
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from ._errors import HloError
from ._shape import Shape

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
