"""Read and analyse XLA HLO programs without XLA."""

from . import checked
from ._core import __version__
from ._errors import HloError, ParseError
from ._handles import Computation, Instruction, Module
from ._loading import load, parse
from ._reachability import Reachability
from ._shape import Layout, Shape
from ._source import Frame, Source

__all__ = [
    "Computation",
    "Frame",
    "HloError",
    "Instruction",
    "Layout",
    "Module",
    "ParseError",
    "Reachability",
    "Shape",
    "Source",
    "__version__",
    "checked",
    "load",
    "parse",
]
