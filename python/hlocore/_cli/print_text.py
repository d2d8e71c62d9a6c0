"""`hlocore print`."""

import argparse
import sys

from .._handles import Module
from . import inputs
from .terminal import visible_lines

HELP = "print a module as HLO text"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    inputs.add_file(parser)
    parser.add_argument(
        "-o", "--output", metavar="OUT", help="write the module to OUT, gzipped if that ends in .gz"
    )


def run(options: argparse.Namespace) -> int:
    module = inputs.chosen_module(options)
    if options.output in (None, "-"):
        write(module)
    else:
        save(module, options.output)
    return 0


def save(module: Module, path: str) -> None:
    from .output_files import replacing

    data = module.to_text().encode()
    if path.endswith(".gz"):
        import gzip

        data = gzip.compress(data, compresslevel=6, mtime=0)
    with replacing(path) as stream:
        stream.write(data)


def write(module: Module) -> None:
    """Writes HLO text to standard output, unchanged unless that is a terminal."""
    text = module.to_text()
    if sys.stdout.isatty():
        sys.stdout.write(visible_lines(text))
    else:
        sys.stdout.buffer.write(text.encode())
