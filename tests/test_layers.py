"""The layers of docs/architecture.md point one way."""

import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path

import hlocore as hlo

PACKAGE = Path(hlo.__file__).parent
CRATE = Path(__file__).parents[1] / "rust/src"

# Imported within a function, where a lower layer hands out or rebuilds an object of a higher one.
PYTHON_UPWARDS = {
    "_handles": {"_attribute_values", "_attributes", "_builder"},
    "_shape": {"_arrays", "mlir"},
    "_cost": {"_report"},
    "_pickles": {"_arrays", "_attributes", "_loops"},
}
RUST_LAYERS = "pages arith diagnostic ir parallel verify text proto input eval analysis rewrite bindings"


def imports(node, package, is_eager=True):
    """The part of hlocore that each relative import names, and whether it runs at import time."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.ImportFrom) and child.level:
            origin = [*package[: len(package) + 1 - child.level], *(child.module or "").split(".")]
            for alias in child.names:
                yield next(filter(None, [*origin, alias.name])), is_eager
        elif not (isinstance(child, ast.If) and ast.unparse(child.test) == "TYPE_CHECKING"):
            yield from imports(child, package, is_eager and not isinstance(child, ast.FunctionDef))


def test_python_layers_point_one_way():
    needs = {}
    for path in PACKAGE.rglob("*.py"):
        *package, name = path.relative_to(PACKAGE).with_suffix("").parts
        part = package[0] if package else name
        for other, is_eager in imports(ast.parse(path.read_text("utf-8")), package):
            if other != part and (is_eager or other not in PYTHON_UPWARDS.get(part, ())):
                needs.setdefault(part, set()).add(other)
    order = list(TopologicalSorter(needs).static_order())  # It raises for a cycle, and names it.
    assert order.index("_handles") < order.index("_inference") < order.index("_loops") < order.index("_cost")


def test_rust_layers_point_one_way():
    layers, upwards = RUST_LAYERS.split(), set()
    for path in CRATE.rglob("*.rs"):
        layer = path.relative_to(CRATE).parts[0].removesuffix(".rs")
        if layer != "lib" and path.name != "tests.rs":
            code = path.read_text("utf-8").partition("#[cfg(test)]\nmod tests {")[0]
            for other, item in re.findall(r"crate::(\w+)(?:::(\w+))?", code):
                if layers.index(other) > layers.index(layer):
                    upwards.add((layer, other, item))
    assert upwards == {("verify", "text", "parse_shape")}
