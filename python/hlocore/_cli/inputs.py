"""What the commands share about their inputs."""

import sys

from .._batch.inputs import read
from .._handles import counted

__all__ = ["read", "report_passed_over"]


def report_passed_over(count: int) -> None:
    """Says how many files of the folders were not modules."""
    if count:
        print(f"passed over {counted(count, 'file')} without HLO text", file=sys.stderr)
