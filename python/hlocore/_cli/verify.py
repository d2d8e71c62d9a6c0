"""`hlocore verify`."""

import argparse

from .._batch.inputs import Input, Inputs
from .._errors import HloError
from .._handles import counted
from .._verification import Fault, VerificationError
from . import records
from .inputs import report_passed_over
from .terminal import report_error, visible

HELP = "check the shapes, attributes and calls of modules"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", metavar="PATH", nargs="+", help="a file, a folder, or - for standard input")
    parser.add_argument("--json", action="store_true", help="write one JSON record per line and module")


def run(options: argparse.Namespace) -> int:
    status = passed_over = 0
    for input in Inputs(options.paths):
        if not input.is_wanted():
            passed_over += 1
        elif not _verify(input, options.json):
            status = 1
    report_passed_over(passed_over)
    return status


def _verify(input: Input, as_json: bool) -> bool:
    path = input.path
    faults: tuple[Fault, ...] = ()
    try:
        for module in input.modules():
            module.verify()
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
