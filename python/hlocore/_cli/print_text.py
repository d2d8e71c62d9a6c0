"""`hlocore print`."""

import argparse
import sys

from . import inputs
from .terminal import visible_lines

HELP = "print a module as HLO text"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="HLO text, plain or gzipped; - is standard input")


def run(options: argparse.Namespace) -> int:
    text = inputs.read(options.file).to_text()
    if sys.stdout.isatty():
        sys.stdout.write(visible_lines(text))
    else:
        sys.stdout.buffer.write(text.encode())
    return 0
