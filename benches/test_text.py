"""Parsing, printing and memory, beside XLA."""

import sys

import pytest

import corpus
import hlocore
from measure import our_memory, xla_figures

ROUNDS = 7


@pytest.mark.benchmark(group="parse")
def test_parse(benchmark, report, case):
    benchmark.pedantic(hlocore.parse, (corpus.read(case.path),), rounds=ROUNDS)
    report("Parse", "ms", case, benchmark.stats["min"], xla_figures(case.path).get("parse"))


@pytest.mark.benchmark(group="print")
def test_print(benchmark, report, case):
    benchmark.pedantic(hlocore.load(case.path).to_text, rounds=ROUNDS)
    report("Print", "ms", case, benchmark.stats["min"], xla_figures(case.path).get("print"))


@pytest.mark.skipif(sys.platform != "linux", reason="memory is read from /proc")
def test_memory(report, case):
    report("Memory", "MB", case, our_memory(case.path)["loaded"], xla_figures(case.path).get("memory"))
