"""The exceptions that input can cause."""


class HloError(Exception):
    """The base of every error that a module, a file or a question about them can cause."""

    __module__ = "hlocore"


class ParseError(HloError):
    """Text that is not HLO. `str()` shows the place, with a caret in a window of its line.

    `message` says what is wrong, at `line` and `column` of `path`. Both count from 1.
    """

    __module__ = "hlocore"

    def __init__(self, message: str, path: str, line: int, column: int, excerpt: str = "") -> None:
        super().__init__(message, path, line, column, excerpt)
        self.message = message
        self.path = path
        self.line = line
        self.column = column
        self._excerpt = excerpt

    def __str__(self) -> str:
        return f"{self.message}\n --> {self.path}:{self.line}:{self.column}\n{self._excerpt}".rstrip()
