"""Gets modules from text, files and JAX."""

from __future__ import annotations

import os

from . import _core
from ._errors import HloError
from ._handles import Module

TYPE_CHECKING = False
if TYPE_CHECKING:
    from io import BufferedReader
    from typing import Any, Protocol

    class JaxStage(Protocol):
        def as_text(self) -> str | None: ...


_GZIP_FIRST_BYTE = b"\x1f"


def parse(text: str) -> Module:
    """Reads a module from HLO text. Raises `ParseError` if the text is not HLO."""
    return _parse(text, "<text>")


def load(source: str | os.PathLike[str] | JaxStage) -> Module:
    """Reads a module from a file of HLO text, plain or gzipped, or from JAX's `Lowered` or `Compiled`.

    Raises `HloError` if it cannot be read, and its subclass `ParseError` if it is not HLO.
    """
    if isinstance(source, str | os.PathLike):
        return load_file(os.fsdecode(source))
    return _load_jax(source)


def read_stream(stream: BufferedReader, origin: str, size: int = 0) -> Module:
    """Reads a plain or gzipped stream to its end. `size` is its length, if that is known."""
    try:
        # A pipe may give one byte at first. No text starts with this one.
        if stream.peek(1)[:1] != _GZIP_FIRST_BYTE:
            return Module(_core.parse_stream(stream, size, origin))
        import gzip
        import zlib

        try:
            with gzip.GzipFile(fileobj=stream) as unzipped:
                return Module(_core.parse_stream(unzipped, 0, origin))
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise HloError(f"{origin}: the gzip data is damaged: {error}") from error
    except OSError as error:
        raise unreadable(origin, error) from error


def unreadable(path: str, error: Exception) -> HloError:
    """The error for a path that the operating system refuses."""
    return HloError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}")


def located(path: str, directory: str) -> str:
    """Where `path` is, seen from `directory`. The empty path stays nowhere."""
    return path and os.path.join(directory, path)


def load_file(path: str, directory: str = "") -> Module:
    """Reads a file. A relative path starts at `directory`, which errors leave out."""
    origin = path.encode(errors="backslashreplace").decode()
    try:
        with open(located(path, directory), "rb") as stream:
            return read_stream(stream, origin, os.fstat(stream.fileno()).st_size)
    except (OSError, ValueError) as error:
        if "\n" in path:
            raise HloError("`load` takes a path; use `parse` for HLO text") from None
        raise unreadable(origin, error) from error


def _load_jax(stage: Any) -> Module:
    if not hasattr(stage, "as_text"):
        hint = "; call its `lower` method first" if hasattr(stage, "lower") and callable(stage) else ""
        raise TypeError(f"expected a path or JAX's Lowered or Compiled, but got {type(stage).__name__}{hint}")
    is_lowered = hasattr(stage, "compile")
    text = stage.as_text(dialect="hlo", debug_info=True) if is_lowered else stage.as_text()
    if text is None:
        raise HloError("this JAX backend does not give the HLO of a compiled function")
    return _parse(text, "<jax>")


def _parse(text: str, origin: str) -> Module:
    try:
        return Module(_core.parse_text(text, origin))
    except UnicodeEncodeError as error:
        raise HloError(f"{origin}: the text is not valid Unicode at character {error.start}") from None
