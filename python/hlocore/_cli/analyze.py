"""`hlocore analyze`."""

import argparse
import sys

from .._analysis import Settings, module_record
from .._core import DEFAULT_STEP_BUDGET
from .._errors import HloError
from .._handles import counted
from . import records
from .inputs import Inputs
from .options import add_assume, whole_number
from .summary import summary
from .terminal import report_error, visible

HELP = "summarise modules and count their loops"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", metavar="PATH", nargs="+", help="a file, a folder, or - for standard input")
    parser.add_argument("--json", action="store_true", help="write one JSON record per line and module")
    parser.add_argument(
        "--step-budget",
        metavar="N",
        type=whole_number,
        default=DEFAULT_STEP_BUDGET,
        help="the most iterations to step through for a loop whose count has no closed form",
    )
    add_assume(parser)


def run(options: argparse.Namespace) -> int:
    inputs = Inputs(options.paths)
    status, separator = 0, ""
    unused = dict(options.assume)
    for path in inputs.paths():
        try:
            text = _analyze(inputs, path, options, unused)
        except HloError as error:
            status = 1
            report_error(error)
            if options.json:
                print(records.failure(path, error), flush=True)
        else:
            print(separator + text, flush=True)
            separator = "" if options.json else "\n"
    if inputs.passed_over:
        print(f"passed over {counted(inputs.passed_over, 'file')} without HLO text", file=sys.stderr)
    for name in unused:
        print(f"warning: --assume names {visible(name)}, but no module has that parameter", file=sys.stderr)
    return status


def _analyze(inputs: Inputs, path: str, options: argparse.Namespace, unused: dict[str, object]) -> str:
    module = inputs.read(path)
    settings = Settings(dict(options.assume), options.step_budget, {}, ())
    for name in settings.assumed_in(module):
        unused.pop(name, None)
    return (records.encoded if options.json else summary)(module_record(path, module, settings))
