"""The file of `analyze --output`, which `--resume` continues."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain, groupby
from typing import TYPE_CHECKING

from .._analysis import Settings
from .._batch.inputs import Input
from .._errors import HloError
from .._schema import Origin
from . import records
from .progress import write_all

if TYPE_CHECKING:
    from .._schema import Fields

_RECORD_START = records.line(Origin("", None)).removesuffix('"}').encode()


class RecordFile:
    """JSON Lines that grow a record at a time. What they held stays until the first new record."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._kept_bytes: int | None = None
        if path.endswith((".gz", ".hlo")):
            raise HloError(f"the output is plain JSON Lines, so it cannot be called {path}")
        with self._reporting():
            if os.path.isfile(path):
                with open(path, "rb") as old:
                    if not _starts_a_record(old.read(len(_RECORD_START))):
                        raise HloError(f"{path} exists and is not the output of `hlocore analyze`")
                self._kept_bytes = 0
            self._stream = open(path, "ab", buffering=0)  # noqa: SIM115 (`close` does it)

    def resume(
        self, inputs: Iterator[Input], settings: Settings, take: Callable[[list[Fields]], None]
    ) -> Iterator[Input]:
        """Gives `take` the records of each input that is finished, and returns the other inputs.

        The last input in the file is not finished: it may have more records than were written.
        """
        if self._kept_bytes is None:
            return inputs
        last: list[Input] = []
        held: list[Fields] = []
        for path, group in groupby(self._old_records(settings), lambda pair: pair[1]["path"]):
            if held:
                take(held)
            offsets, found = zip(*group, strict=True)
            self._kept_bytes, held = offsets[0], list(found)
            for input in inputs:
                if input.path == path:
                    last = [input]
                    break
                if input.path > path or input.is_wanted():
                    raise self._refusal(f"it has a record of {path} where these inputs have {input.path}")
                take([])
            else:
                raise self._refusal(f"it has a record of {path} after the last of these inputs")
        return chain(last, inputs)

    def _old_records(self, settings: Settings) -> Iterator[tuple[int, Fields]]:
        """Each whole record, after its offset."""
        offset, wanted = 0, settings.field().get("settings")
        with self._reporting(), open(self._path, "rb") as old:
            for number, line in enumerate(old, 1):
                if not line.endswith(b"\n") and _starts_a_record(line):
                    return
                if (record := _parsed(line)) is None:
                    raise self._refusal(f"line {number} is not a record of `hlocore analyze`")
                if "error" not in record and record.get("settings") != wanted:
                    used = record.get("settings")
                    made = f"the settings {json.dumps(used)}" if used else "the default settings"
                    raise self._refusal(f"it was made with {made}")
                yield offset, record
                offset += len(line)

    def write(self, line: str) -> None:
        """Adds a record."""
        with self._reporting():
            if self._kept_bytes is not None:
                self._stream.truncate(self._kept_bytes)
                self._kept_bytes = None
            write_all(self._stream, f"{line}\n".encode())

    def close(self) -> None:
        with self._reporting():
            self._stream.close()

    def _refusal(self, reason: str) -> HloError:
        return HloError(f"cannot resume {self._path}: {reason}")

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise HloError(f"cannot write {self._path}: {error.strerror}") from error


def _starts_a_record(data: bytes) -> bool:
    # After a power cut, the end of a file may be zeros.
    return _RECORD_START.startswith(data[: len(_RECORD_START)].rstrip(b"\0"))


def _parsed(line: bytes) -> Fields | None:
    try:
        record: Fields = json.loads(line) if line.startswith(_RECORD_START) else {}
    except (ValueError, RecursionError):
        return None
    return record if "error" in record or "cost" in record else None
