"""`hlocore verify`."""

import argparse
import sys

from .._errors import HloError
from .._handles import counted
from .._verification import Fault, VerificationError
from . import records
from .inputs import Inputs
from .terminal import report_error, visible

HELP = "check the shapes, attributes and calls of modules"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", metavar="PATH", nargs="+", help="a file, a folder, or - for standard input")
    parser.add_argument("--json", action="store_true", help="write one JSON record per line and module")


def run(options: argparse.Namespace) -> int:
    inputs = Inputs(options.paths)
    valid = [_verify(inputs, path, options.json) for path in inputs.paths()]
    if inputs.passed_over:
        print(f"passed over {counted(inputs.passed_over, 'file')} without HLO text", file=sys.stderr)
    return 0 if all(valid) else 1


def _verify(inputs: Inputs, path: str, as_json: bool) -> bool:
    faults: tuple[Fault, ...] = ()
    try:
        inputs.read(path).verify()
    except VerificationError as error:
        faults = error.faults
    except HloError as error:
        report_error(error)
        if as_json:
            print(records.failure(path, error), flush=True)
        return False
    if as_json:
        print(records.verdict(path, faults), flush=True)
    else:
        for fault in faults:
            report_error(VerificationError([fault]))
        print(f"{visible(path)}: {counted(len(faults), 'fault') if faults else 'valid'}", flush=True)
    return not faults
