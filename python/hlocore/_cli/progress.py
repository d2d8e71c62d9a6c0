"""The screen of a run: whole lines of output and, on a terminal, a progress bar below them."""

from __future__ import annotations

import io
import signal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import TextIO


def uninterrupted(write: Callable[[], object]) -> None:
    """Holds Ctrl-C back until `write` is done. A second one gets through, as the reader may be stuck."""
    heard: list[int] = []

    def hear(number: int, _: object) -> None:
        if heard:
            raise KeyboardInterrupt
        heard.append(number)

    # `main` may be called from a thread, or by a program that handles the signal itself.
    is_held = signal.getsignal(signal.SIGINT) is signal.default_int_handler
    try:
        if is_held:
            signal.signal(signal.SIGINT, hear)
    except ValueError:
        is_held = False
    try:
        write()
    finally:
        if is_held:
            signal.signal(signal.SIGINT, signal.default_int_handler)
    if heard:
        raise KeyboardInterrupt


def write_all(stream: io.RawIOBase, data: bytes) -> None:
    """One write to an unbuffered stream may take only a part."""
    rest = memoryview(data)
    while rest:
        rest = rest[stream.write(rest) or 0 :]


class Screen:
    """Without a bar."""

    def show(self, text: str, stream: TextIO) -> None:
        uninterrupted(lambda: self._write(text, stream))

    def _write(self, text: str, stream: TextIO) -> None:
        if isinstance(raw := getattr(stream, "buffer", None), io.RawIOBase):
            # Under `python -u`, a text stream drops the rest of a write that a signal cuts short.
            write_all(raw, f"{text}\n".encode(stream.encoding, "backslashreplace"))
        else:
            stream.write(f"{text}\n")
            stream.flush()

    def advance(self) -> None:
        """Counts one more file as done."""

    def close(self) -> None:
        """Takes the bar away."""


class ScreenWithBar(Screen):
    """With a bar on standard error. The `files` are counted while the work starts."""

    def __init__(self, files: Iterable[object]) -> None:
        import threading

        from rich import progress
        from rich.console import Console

        self._bar = progress.Progress(
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            "files",
            progress.TimeElapsedColumn(),
            progress.TimeRemainingColumn(),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._task = self._bar.add_task("", total=None)
        self._bar.start()
        threading.Thread(target=self._count, args=(files,), daemon=True).start()

    def _count(self, files: Iterable[object]) -> None:
        self._bar.update(self._task, total=sum(1 for _ in files))

    def _write(self, text: str, stream: TextIO) -> None:
        if stream.isatty():
            self._bar.console.out(text, highlight=False)
        else:
            super()._write(text, stream)

    def advance(self) -> None:
        self._bar.advance(self._task)

    def close(self) -> None:
        self._bar.stop()
