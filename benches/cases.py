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


def _branch(name, opcode):
    vector = "f32[8]{0}"
    return (
        f"\n%{name} {{\n  %{name}.in = ({vector}, {vector}) parameter(0)\n"
        f"  %{name}.a = {vector} get-tuple-element(%{name}.in), index=0\n"
        f"  %{name}.b = {vector} get-tuple-element(%{name}.in), index=1\n"
        f"  %{name}.c = {vector} {opcode}(%{name}.a)\n  %{name}.d = {vector} {opcode}(%{name}.b)\n"
        f"  ROOT %{name}.out = ({vector}, {vector}) tuple(%{name}.c, %{name}.d)\n}}\n"
    )


def conditional_chain(count):
    """A chain of conditionals that are constant, cheap and indexed in turn. All carry one unused value."""
    vector, selectors = "f32[8]{0}", ["%yes", "%flag", "%index"]
    parts = ["HloModule chain\n"]
    entry = [
        f"  %a.0 = {vector} parameter(0)\n  %b.0 = {vector} parameter(1)\n  %flag = pred[] parameter(2)\n"
        "  %index = s32[] parameter(3)\n  %yes = pred[] constant(true)\n"
    ]
    for n in range(1, count + 1):
        parts += [_branch(f"left_{n}", "negate"), _branch(f"right_{n}", "abs")]
        entry.append(
            f"  %in.{n} = ({vector}, {vector}) tuple(%a.{n - 1}, %b.{n - 1})\n"
            f"  %out.{n} = ({vector}, {vector}) conditional({selectors[n % 3]}, %in.{n}, %in.{n}), "
            f"branch_computations={{%left_{n}, %right_{n}}}\n"
            f"  %b.{n} = {vector} get-tuple-element(%out.{n}), index=1\n"
            f"  %a.{n} = {vector} get-tuple-element(%out.{n}), index=0\n"
        )
    return "".join([*parts, "\nENTRY %main {\n", *entry, "}\n"])


GENERATED = {
    "one_computation_1e5": lambda: one_computation(100_000),
    "many_computations_1e5": lambda: many_computations(100_000),
}
