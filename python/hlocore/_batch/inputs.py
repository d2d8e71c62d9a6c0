"""Turns files and folders into inputs, lazily and in sorted path order."""

from __future__ import annotations

import heapq
import os
import sys

from .._errors import HloError
from .._handles import Module
from .._loading import each_module, located, read_file, read_stream, unreadable
from .._record import Record
from .._schema import Origin

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from .._core import Modules

STANDARD_INPUT = "-"
_OWN_DESCRIPTORS = ("/dev/stdin", "/dev/fd/", "/proc/self/")
_SUFFIXES = (".hlo", ".txt", ".log", ".pb")


def read(path: str, directory: str = "") -> Modules:
    """What a file holds, or standard input for `-`."""
    if path != STANDARD_INPUT:
        return read_file(path, directory)
    if sys.stdin is None:
        raise HloError("cannot read standard input: it is closed")
    return read_stream(sys.stdin.buffer, "<stdin>")  # type: ignore[arg-type]


class Input(Record):
    """A file that was named or found in a folder, or else a folder and the `problem` with it.

    A relative `path` starts at `directory`, whatever the working directory of the process that reads it.
    """

    __slots__ = ("path", "directory", "is_named", "problem")  # noqa: RUF023 (the order of the fields)
    path: str
    directory: str
    is_named: bool
    problem: str | None

    @property
    def is_stream(self) -> bool:
        """Whether the path means something else in another process."""
        return self.path == STANDARD_INPUT or self.path.startswith(_OWN_DESCRIPTORS)

    def is_wanted(self) -> bool:
        """Whether it gets a record. Finding out may read the file."""
        return any(True for _ in self.modules())

    def modules(self) -> Iterator[tuple[Origin, Module | HloError]]:
        """Each module that it holds, or what is wrong. Nothing for a file that a folder passes over."""
        suffix = os.path.splitext(self.path.lower().removesuffix(".gz"))[1]
        try:
            if self.problem is not None:
                raise HloError(self.problem)
            if not (self.is_named or (suffix in _SUFFIXES and not self._is_special())):
                return
            found = read(self.path, self.directory)
        except HloError as error:
            yield Origin(self.path, None), error
            return
        # XLA writes its reports as `.txt` and `.pb` too, but a `.hlo` file has to be a module.
        if not found.is_foreign or self.is_named or suffix == ".hlo":
            is_alone = len(found) == 1
            for index, module in enumerate(each_module(found)):
                yield Origin(self.path, None if is_alone else index), module

    def _is_special(self) -> bool:
        """Opening a pipe or a device could wait for ever."""
        path = located(self.path, self.directory)
        return not os.path.isfile(path) and os.path.exists(path)


class Inputs:
    """The files that paths name, with each folder replaced by the files in and below it."""

    def __init__(self, paths: Iterable[str]) -> None:
        unique = sorted(set(paths))
        try:
            self._directory = os.getcwd()
        except FileNotFoundError:
            self._directory = ""
        self._folders = {
            path
            for path in unique
            if path != STANDARD_INPUT and os.path.isdir(located(path, self._directory))
        }
        self._files = [path for path in unique if path not in self._folders]

    @property
    def is_one_file(self) -> bool:
        return len(self._files) == 1 and not self._folders

    def __iter__(self) -> Iterator[Input]:
        named = (Input(path, self._directory, True, None) for path in self._files)
        merged = heapq.merge(named, *map(self._announced, self._folders), key=lambda input: input.path)
        previous = None
        for input in merged:  # Of two with one path, the named one comes first.
            if input.is_named and input.path in self._folders:
                if any(found.is_wanted() for found in self._walk(input.path)):
                    continue
                problem = f"{input.path} holds no HLO module in a file that ends in {', '.join(_SUFFIXES)}"
                input = Input(input.path, self._directory, True, problem)
            if input.path != previous:
                previous = input.path
                yield input

    def _announced(self, folder: str) -> Iterator[Input]:
        """The folder comes before its files, so that merging does not list it until its turn."""
        yield Input(folder, self._directory, True, None)
        yield from self._walk(folder)

    def _walk(self, folder: str) -> Iterator[Input]:
        # A folder's name ends in the separator, which sorts it where the paths below it belong.
        pending = [("", [os.path.join(folder, "")])]
        while pending:
            parent, names = pending[-1]
            if not names:
                pending.pop()
            elif not (path := parent + names.pop()).endswith(os.sep):
                yield Input(path, self._directory, False, None)
            else:
                try:
                    pending.append((path, sorted(_names(located(path, self._directory)), reverse=True)))
                except OSError as error:
                    yield Input(path, self._directory, False, str(unreadable(path, error)))


def _names(folder: str) -> Iterator[str]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                yield entry.name + os.sep
            elif not (entry.is_symlink() and os.path.isdir(entry.path)):
                yield entry.name
