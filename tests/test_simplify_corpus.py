"""Simplified corpus modules are valid for XLA, give the same results, and lose conditionals as XLA's do."""

import re

import pytest

import corpus
import hlocore as hlo
from xla_reference import SIMPLIFY_CONDITIONALS, XlaError

FOLDERS = ("jax", "public/dumps", "public/handwritten")
SEEDS = (0, 1, 2)
CONDITIONAL = re.compile(r"^\s*(?:ROOT )?\S+ = .*? conditional\(", re.MULTILINE)


def valid_module(path, xla):
    try:
        xla.verify(path)
    except XlaError:
        pytest.skip("XLA does not verify it")
    return hlo.load(path)


def xla_can_repeat(xla, path, seed):
    """False for what XLA cannot evaluate, and for random numbers."""
    try:
        return xla.same_result(path, path, seed)
    except XlaError:
        return False


def runs_for_long(module):
    """XLA's evaluator takes about 10 microseconds an instruction, and has no budget."""
    return any(loop.infinite or loop.lower_bound > 20_000 for loop in hlo.analyze_loops(module))


@pytest.mark.parametrize("path", corpus.hlo_files(*FOLDERS))
def test_the_default_pipeline_keeps_a_module_valid_and_its_results_equal(path, xla):
    module = valid_module(path, xla)
    is_slow = runs_for_long(module)
    result = hlo.simplify(module, verify=True)
    text = module.to_text()
    assert result.converged
    assert not hlo.simplify(module).changed
    assert not hlo.simplify(hlo.parse(text)).changed
    xla.verify(text)
    for seed in SEEDS if result.changed and not is_slow else ():
        try:
            agrees = xla.same_result(path, text, seed)
        except XlaError:
            agrees = False
        if not agrees:
            assert not xla_can_repeat(xla, path, seed)
            break


@pytest.mark.parametrize("path", corpus.hlo_files(*FOLDERS))
def test_no_more_conditionals_stay_than_with_xla(path, xla):
    if " conditional(" not in corpus.read(path):
        pytest.skip("it has no conditional")
    module = valid_module(path, xla)
    hlo.simplify(module, passes=SIMPLIFY_CONDITIONALS, verify=True)
    xla.verify(module.to_text())
    assert len(module.find("conditional")) <= len(CONDITIONAL.findall(xla.text(path, SIMPLIFY_CONDITIONALS)))
