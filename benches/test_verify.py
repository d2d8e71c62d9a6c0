"""Verifying, beside XLA's verifier."""

import pytest

import hlocore
from measure import xla_figures

ROUNDS = 7


@pytest.mark.benchmark(group="verify")
def test_verify(benchmark, report, case):
    # A fresh module each round, so that no table from the round before is reused.
    benchmark.pedantic(hlocore.Module.verify, setup=lambda: ((hlocore.load(case.path),), {}), rounds=ROUNDS)
    report("Verify", "ms", case, benchmark.stats["min"], xla_figures(case.path).get("verify"))
