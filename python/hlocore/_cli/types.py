"""`hlocore types`."""

import argparse

from .._errors import HloError
from .._schema import NOWHERE
from . import records
from .terminal import visible

HELP = "show an MLIR type or attribute in normal form, or how two types are compatible"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("a", metavar="A", help="a type such as 'tensor<2x?xf32>', or an attribute")
    parser.add_argument("b", metavar="B", nargs="?", help="a second type")
    parser.add_argument("--json", action="store_true", help="write one JSON record")


def run(options: argparse.Namespace) -> int:
    try:
        fields = _normal_form(options.a) if options.b is None else _comparison(options.a, options.b)
    except HloError as error:
        if options.json:
            print(records.failure(NOWHERE, error))
        raise
    print(records.line(NOWHERE, **fields) if options.json else "\n".join(map(visible, _lines(fields))))
    return 0


def _normal_form(text: str) -> dict[str, object]:
    from .. import mlir

    return {"a": str(mlir.parse_attribute(text))}


def _comparison(first: str, second: str) -> dict[str, object]:
    from .. import mlir

    a, b = mlir.parse_type(first), mlir.parse_type(second)
    refined, ignoring_ref = (
        mlir.cast_compatible_type(a, b, ignore_ref_of_a=ignore) for ignore in (False, True)
    )
    return {
        "a": str(a),
        "b": str(b),
        "refined": refined and str(refined),
        "conflict": mlir.cast_conflict(a, b),
        "refined_ignoring_ref_of_a": ignoring_ref and str(ignoring_ref),
        "broadcast_compatible": mlir.broadcast_compatible([a], [b]),
    }


def _lines(fields: dict[str, object]) -> list[str]:
    if "b" not in fields:
        return [str(fields["a"])]
    refined, ignoring_ref = fields["refined"], fields["refined_ignoring_ref_of_a"]
    cast = f"compatible, refined to {refined}" if refined else f"not compatible: {fields['conflict']}"
    lines = [f"A          {fields['a']}", f"B          {fields['b']}", f"cast       {cast}"]
    if ignoring_ref and not refined:
        lines.append(f"           where A may be a ref: compatible, refined to {ignoring_ref}")
    return [*lines, f"broadcast  {'compatible' if fields['broadcast_compatible'] else 'not compatible'}"]
