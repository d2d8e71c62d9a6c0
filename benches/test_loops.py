"""Loop analysis, beside XLA's with the passes that it needs first."""

import pytest

import corpus
import hlocore
from cases import has_large_elided_constants
from xla_reference import PREPARE_LOOPS


@pytest.mark.benchmark(group="loops")
def test_loops(benchmark, report, case):
    module = hlocore.load(case.path)
    if not module.find("while"):
        pytest.skip("the module has no loops")
    benchmark.pedantic(hlocore.analyze_loops, (module,), rounds=3)
    report("Loops", "ms", case, benchmark.stats["min"], _xla_seconds(case.path, module))


def _xla_seconds(path, module):
    if not corpus.xla_is_enabled() or has_large_elided_constants(module):
        return None
    xla = corpus.require_xla()
    try:
        seconds = xla.bench(path, passes=PREPARE_LOOPS, reachability=False)["seconds"]
    finally:
        xla.close()
    return seconds["passes"] + seconds["loops"]
