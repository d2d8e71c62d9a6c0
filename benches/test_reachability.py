"""Building reachability maps beside XLA, and asking them."""

import numpy as np
import pytest

import hlocore
from cases import has_large_elided_constants
from measure import xla_reachability_seconds

# XLA's map takes n * n / 8 bytes.
LARGEST_FOR_XLA = 150_000
PAIRS = 100_000


@pytest.fixture
def largest(case):
    return max(hlocore.load(case.path).computations, key=lambda computation: computation.instruction_count)


@pytest.mark.benchmark(group="reachability: build")
def test_build(benchmark, report, case, largest):
    module = largest.module
    benchmark.pedantic(lambda: [computation.reachability() for computation in module.computations], rounds=3)
    comparable = largest.instruction_count <= LARGEST_FOR_XLA and not has_large_elided_constants(module)
    theirs = xla_reachability_seconds(case.path) if comparable else None
    report("Reachability of every computation", "ms", case, benchmark.stats["min"], theirs)


@pytest.mark.benchmark(group="reachability: query")
def test_query(benchmark, report, case, largest):
    pairs = np.random.default_rng(0).integers(largest.instruction_count, size=(2, PAIRS))
    benchmark.pedantic(largest.reachability().are_reachable, tuple(pairs), rounds=3)
    report("One of a batch of random reachability queries", "ns", case, benchmark.stats["min"] / PAIRS)
