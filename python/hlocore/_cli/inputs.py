"""Turns the paths on a command line into modules."""

from __future__ import annotations

import os
import re
import sys

from .._errors import HloError
from .._handles import Module
from .._loading import load, read_stream, unreadable

_STANDARD_INPUT = "-"
_PEEK_BYTES = 1 << 16
# After any comments comes the header, or else a computation's name and its signature or brace.
_MODULE_START = (
    rb"(?:\xef\xbb\xbf)?(?:\s|//[^\n]*|/\*.*?\*/)*+"
    rb"(?:HloModule\b|ENTRY\s|%?[\w.-]+\s*(?:\([^\n]*->[^\n]*)?\{\s*(?:ROOT\s+)?%?[\w.-]+\s*=)"
)


def read(path: str) -> Module:
    """The module in a file, or on standard input for `-`."""
    if path != _STANDARD_INPUT:
        return load(path)
    if sys.stdin is None:
        raise HloError("cannot read standard input: it is closed")
    return read_stream(sys.stdin.buffer, "<stdin>")  # type: ignore[arg-type]


class Inputs:
    """The files that paths name, with each folder replaced by the modules in and below it."""

    def __init__(self, paths: list[str]) -> None:
        self.passed_over = 0
        self._found: dict[str, HloError | None] = {}
        for path in dict.fromkeys(paths):
            if path != _STANDARD_INPUT and os.path.isdir(path):
                self._add_folder(path)
            else:
                self._found[path] = None

    def paths(self) -> list[str]:
        """Every input once, in sorted order."""
        return sorted(self._found)

    def read(self, path: str) -> Module:
        """The module at one of `paths`. A folder that gave none raises the reason."""
        if error := self._found[path]:
            raise error
        return read(path)

    def _add_folder(self, folder: str) -> None:
        found: dict[str, HloError | None] = {}

        def refused(error: OSError) -> None:
            found[error.filename] = unreadable(error.filename, error)

        for parent, _, names in os.walk(folder, onerror=refused):
            for name in names:
                path = os.path.join(parent, name)
                if _is_module(path):
                    found[path] = None
                else:
                    self.passed_over += 1
        self._found |= found or {folder: HloError(f"{folder} holds no HLO text in a .hlo or .txt file")}


def _is_module(path: str) -> bool:
    """A `.hlo` file has to be a module. XLA also writes its reports as `.txt`, so look inside those."""
    suffix = os.path.splitext(path.removesuffix(".gz"))[1]
    if suffix not in (".hlo", ".txt") or (os.path.exists(path) and not os.path.isfile(path)):
        return False
    if suffix == ".hlo":
        return True
    import gzip
    import zlib

    try:
        with gzip.open(path) if path.endswith(".gz") else open(path, "rb") as stream:
            return re.match(_MODULE_START, stream.read(_PEEK_BYTES), re.DOTALL) is not None
    except (OSError, EOFError, zlib.error):
        return True  # It may be one, and reading it reports what is wrong.
