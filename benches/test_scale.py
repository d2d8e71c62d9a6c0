"""Generated modules of a hundred thousand and a million instructions, to show that the cost is linear."""

import sys

import pytest

import cases
import corpus
import hlocore
from measure import our_memory

SIZES = [(make, power) for make in (cases.one_computation, cases.many_computations) for power in (5, 6)]


@pytest.fixture(scope="module", params=SIZES, ids=lambda size: f"{size[0].__name__}_1e{size[1]}")
def sized(request, tmp_path_factory):
    if request.config.getoption("--hlo"):
        pytest.skip("only the files given are measured")
    make, power = request.param
    path = tmp_path_factory.mktemp("scale") / "module.hlo"
    path.write_text(make(10**power))
    yield cases.Case(f"{make.__name__}_1e{power}", path, is_generated=True)
    path.unlink()


@pytest.mark.benchmark(group="scale: parse")
def test_parse(benchmark, report, sized):
    benchmark.pedantic(hlocore.parse, (corpus.read(sized.path),), rounds=3)
    report("Scale: parse", "ms", sized, benchmark.stats["min"])


@pytest.mark.benchmark(group="scale: reachability")
def test_reachability(benchmark, report, sized):
    benchmark.pedantic(hlocore.load(sized.path).entry.reachability, rounds=3)
    report("Scale: reachability of the entry", "ms", sized, benchmark.stats["min"])


@pytest.mark.skipif(sys.platform != "linux", reason="memory is read from /proc")
def test_peak_memory(report, sized):
    peak = our_memory(sized.path, reachability=True)["peak"]
    report("Scale: peak of a process that loads and builds reachability", "MB", sized, peak)
