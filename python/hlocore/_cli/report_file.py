"""The file of `analyze --html`."""

from __future__ import annotations

import os
from collections.abc import Generator
from contextlib import suppress
from typing import TYPE_CHECKING

from .._errors import HloError
from .._report.page import Page
from .output_files import replacing

if TYPE_CHECKING:
    from .._schema import Fields

_PAGE_START = b"<!doctype html"


class ReportFile:
    """A page that grows a record at a time. It takes the place of `path` only if it is finished."""

    def __init__(self, path: str) -> None:
        self._page = Page()
        # In a generator, `replacing` sees its own errors, and not those of the caller's other files.
        self._writer = self._write(path)
        next(self._writer)

    def _write(self, path: str) -> Generator[None, bytes | None, None]:
        with replacing(path) as stream:
            _check_old(path)
            stream.write(self._page.start())
            while (entry := (yield)) is not None:
                stream.write(entry)
            stream.write(self._page.end())

    def add(self, record: Fields, section: Fields | None) -> None:
        self._writer.send(self._page.entry(record, section))

    def finish(self) -> None:
        with suppress(StopIteration):
            self._writer.send(None)

    def close(self) -> None:
        self._writer.close()


def _check_old(path: str) -> None:
    """`analyze --html *.hlo` must not overwrite the first module."""
    if os.path.isfile(path) and not path.lower().endswith((".html", ".htm")):
        with open(path, "rb") as old:
            if not _PAGE_START.startswith(old.read(len(_PAGE_START))):
                raise HloError(
                    f"{path} exists and is not a web page; --html needs the name of a file to write"
                )
