"""The modules that are measured: a user's own, or else the large files of the corpus and generated ones."""

import math
import random
from dataclasses import dataclass
from pathlib import Path

import corpus

LARGE_BYTES = 1_000_000
# XLA fills in elided constants. With more elements than this, that is what its parser's time would measure.
MOST_ELIDED_ELEMENTS = 100_000


@dataclass(frozen=True)
class Case:
    """A module to measure. `path` is plain text."""

    name: str
    path: Path
    is_generated: bool


def large_corpus_files():
    paths = corpus.hlo_paths("jax", "public/dumps")
    return [path for path in paths if len(corpus.read(path)) > LARGE_BYTES]


def has_large_elided_constants(module):
    shapes = [c.shape for c in module.find("constant") if "{...}" in c.to_text() and c.shape.is_array]
    return sum(math.prod(shape.dimensions) for shape in shapes) > MOST_ELIDED_ELEMENTS


def _body(count, rng):
    """Arithmetic in which one operand is recent and the other is anywhere above."""
    yield "  %value.0 = f32[64,64]{1,0} parameter(0)\n"
    for n in range(1, count):
        opcode = rng.choice(["add", "multiply", "subtract", "maximum"])
        near, far = max(0, n - rng.randint(1, 8)), rng.randrange(n)
        yield (
            f"  %value.{n} = f32[64,64]{{1,0}} {opcode}(%value.{near}, %value.{far}), "
            f'metadata={{op_name="jit(step)/{opcode}" source_file="model.py" source_line={n % 900 + 1}}}\n'
        )


def one_computation(count):
    """The text of a module whose entry has `count` instructions."""
    return "".join(["HloModule one\n\nENTRY %main {\n", *_body(count, random.Random(0)), "}\n"])


def many_computations(count):
    """The text of a module with about `count` instructions, in a chain of calls to computations of ten."""
    rng, shape = random.Random(0), "f32[64,64]{1,0}"
    parts, calls = ["HloModule many\n"], [f"  %call.0 = {shape} parameter(0)\n"]
    for n in range(1, count // 11 + 1):
        parts += [
            f"\n%step.{n} {{\n",
            *(line.replace("%value.", f"%value_{n}.") for line in _body(10, rng)),
            "}\n",
        ]
        calls.append(f"  %call.{n} = {shape} call(%call.{n - 1}), to_apply=%step.{n}\n")
    return "".join([*parts, "\nENTRY %main {\n", *calls, "}\n"])


GENERATED = {
    "one_computation_1e5": lambda: one_computation(100_000),
    "many_computations_1e5": lambda: many_computations(100_000),
}
