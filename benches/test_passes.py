"""The three conditional passes to a fixed point, beside XLA's, and how their time grows."""

import time

import pytest

import cases
import corpus
import hlocore
from xla_reference import SIMPLIFY_CONDITIONALS


def seconds_to_simplify(text, passes, rounds=5):
    """The least of several runs. Like XLA's figure, it leaves out parsing and the first verification."""
    times = []
    for _ in range(rounds):
        module = hlocore.parse(text)
        module.verify()
        start = time.perf_counter()
        hlocore.simplify(module, passes=passes)
        times.append(time.perf_counter() - start)
    return min(times)


def test_passes(report, case):
    text, theirs = corpus.read(case.path), None
    if corpus.xla_is_enabled() and not cases.has_large_elided_constants(hlocore.parse(text)):
        xla = corpus.require_xla()
        theirs = min(xla.bench(case.path, reachability=False)["seconds"]["passes"] for _ in range(3))
        xla.close()
    report("Conditional passes", "ms", case, seconds_to_simplify(text, SIMPLIFY_CONDITIONALS), theirs)


@pytest.mark.parametrize("count", [1_000, 10_000, 100_000])
def test_growth_with_conditionals(report, count):
    seconds = seconds_to_simplify(cases.conditional_chain(count), SIMPLIFY_CONDITIONALS)
    report(
        "Conditional passes, per conditional", "ns", cases.Case(f"chain_{count}", None, True), seconds / count
    )
