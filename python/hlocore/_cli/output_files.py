"""Writes a file so that a failure leaves the old one whole."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from .._errors import HloError


@contextmanager
def replacing(path: str) -> Iterator[BinaryIO]:
    """A stream whose bytes take the place of `path` at the end. A link is followed and the mode is kept."""
    try:
        exists = os.path.exists(path)
        if (exists and not os.path.isfile(path)) or not os.path.basename(path):
            # A device or a pipe has no old content, and must not be replaced by a file.
            with open(path, "wb") as stream:
                yield stream
            return
        if exists and not os.access(path, os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        target = os.path.realpath(path)
        with tempfile.TemporaryDirectory(dir=os.path.dirname(target)) as folder:
            draft = os.path.join(folder, "draft")
            with open(draft, "wb") as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            if exists:
                shutil.copymode(target, draft)
            os.replace(draft, target)
    except OSError as error:
        raise HloError(f"cannot write {path}: {error.strerror}") from error
