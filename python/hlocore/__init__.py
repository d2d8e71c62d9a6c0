"""Read and analyse XLA HLO programs without XLA."""

from . import checked
from ._core import __version__
from ._errors import BudgetError, HloError, ParseError, UnsupportedError
from ._evaluation import evaluate
from ._handles import Computation, Instruction, Module
from ._loading import load, parse
from ._loops import Loop, analyze_loops
from ._reachability import Reachability
from ._shape import Layout, Shape
from ._source import Frame, Source
from ._verification import Fault, VerificationError

__all__ = [
    "BudgetError",
    "Computation",
    "Fault",
    "Frame",
    "HloError",
    "Instruction",
    "Layout",
    "Loop",
    "Module",
    "ParseError",
    "Reachability",
    "Shape",
    "Source",
    "UnsupportedError",
    "VerificationError",
    "__version__",
    "analyze_loops",
    "checked",
    "evaluate",
    "load",
    "parse",
]
