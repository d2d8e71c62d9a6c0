"""Whole models give the results of XLA's evaluator."""

import pytest

import corpus
import hlocore
from evaluation import assert_close, run_xla
from xla_reference import XlaError

# Rounding differences grow along a model. docs/evaluating.md states this figure.
TOLERANCE = 1024
MAY_BE_UNSUPPORTED = (
    *("custom-call", "fft", "cholesky", "triangular-solve", "rng", "infeed", "outfeed", "send", "recv"),
    *("all-", "collective-", "reduce-scatter", "ragged-all-to-all", "partition-id", "replica-id"),
)


@pytest.mark.parametrize("path", corpus.hlo_files("jax/models"))
def test_a_model_gives_the_result_that_xla_gives(xla, path):
    module = hlocore.load(path)
    try:
        arguments, expected = run_xla(xla, path, module)
    except XlaError as error:
        pytest.skip(f"XLA's evaluator does not run it: {error}"[:120])
    try:
        result = hlocore.evaluate(module, *arguments)
    except hlocore.UnsupportedError as error:
        culprit = error.instruction
        is_elided = culprit.opcode == "constant" and culprit.literal is None
        assert is_elided or culprit.opcode.startswith(MAY_BE_UNSUPPORTED), error
    else:
        assert_close(result, expected, TOLERANCE)
