"""`hlocore print`."""

import argparse
import sys

from . import inputs
from .terminal import visible_lines

HELP = "print a module as HLO text"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    inputs.add_file(parser)


def run(options: argparse.Namespace) -> int:
    write(inputs.chosen_module(options).to_text())
    return 0


def write(text: str) -> None:
    """Writes HLO text to standard output, unchanged unless that is a terminal."""
    if sys.stdout.isatty():
        sys.stdout.write(visible_lines(text))
    else:
        sys.stdout.buffer.write(text.encode())
