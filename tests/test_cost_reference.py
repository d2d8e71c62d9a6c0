"""Costs against XLA's analysis, and against the runs of random programs."""

import os
import re
from collections import Counter

import pytest

import corpus
import hlocore as hlo
import random_loops
import random_programs
from hlocore._evaluation.seeded import seeded_arguments

PROGRAMS = int(os.environ.get("HLOCORE_PROGRAMS", "200"))
# XLA counts a body once, takes the dearest branch and gets `ragged-dot` wrong: docs/differences-from-xla.md.
COUNTED_OTHERWISE = {"while", "conditional", "scan", "ragged-dot"}


def test_the_corpus_without_control_flow_costs_what_xla_says(xla, shared):
    compared = 0
    for path in corpus.hlo_paths("jax", "public"):
        module = hlo.load(path)
        opcodes = module.opcode_counts()
        if COUNTED_OTHERWISE.isdisjoint(opcodes):
            cost, compared = hlo.cost(module), compared + 1
            for measure, theirs in xla.cost(path).items():
                ours = getattr(cost, measure)
                assert ours.lower_bound == ours.upper_bound, (path, measure)
                # XLA adds -1 for each custom call.
                slack = 0.002 * abs(theirs) + opcodes.get("custom-call", 0)
                assert abs(ours.lower_bound - theirs) <= slack, (path, measure)
    assert compared > 300


def test_the_llama_figures_in_the_docs(xla, shared):
    path = shared / "corpus/public/dumps/bench_llama31_405b_fp8_64x8.hlo.gz"
    cost, tokens, width = hlo.cost(hlo.load(path)), 8192, 16384
    down, embedding = 53248 * width, 128256 * width
    layer = 2 * width * width + 2 * 1024 * width + 3 * down
    usual = 6 * (126 * layer + 2 * embedding) * tokens
    recomputed, one_hot = 2 * 126 * (layer - down) * tokens, 2 * embedding * tokens
    by_opcode = dict(zip(cost.by("opcode")["opcode"], cost.by("opcode")["flops_upper"], strict=True))
    assert by_opcode["dot"] == usual + recomputed - one_hot
    total = cost.flops.upper_bound
    figures = [xla.cost(path)["flops"], usual, total, recomputed, one_hot, total - by_opcode["dot"]]
    page = (corpus.ROOT / "docs/cost.md").read_text()
    assert re.findall(r"(\d+\.\d{3}) \|$", page, re.M) == [f"{figure / 1e15:.3f}" for figure in figures]


def holds(amount, count):
    return amount.lower_bound <= count and (amount.upper_bound is None or count <= amount.upper_bound)


@pytest.mark.parametrize("is_assumed", [False, True])
def test_the_evaluator_runs_each_computation_as_often_as_reported(is_assumed):
    kinds = Counter()
    for seed in range(PROGRAMS):
        program = random_programs.Program(seed)
        module = hlo.parse(program.text)
        arguments, runs = seeded_arguments(module.entry, seed), []
        random_programs.trace(module, arguments, False, runs)
        pairs = list(zip(module.entry.parameters, arguments, strict=True))[:3]
        cost = hlo.cost(module, assume={p.name: (int(a), int(a)) for p, a in pairs if is_assumed})
        for computation in module.computations:
            amount, count = cost.executions(computation.root), runs.count(computation)
            if amount.proved or not program.has("wrong counts"):
                assert holds(amount, count), (seed, computation.name, amount, count)
                kinds[amount.lower_bound == amount.upper_bound, min(count, 2)] += 1
    # Answering "unknown" to everything would pass the checks above.
    assert min(kinds[is_exact, count] for is_exact in (False, True) for count in range(3)) > PROGRAMS / 20
    assert kinds[True, 1] + kinds[True, 2] > kinds[False, 1] + kinds[False, 2]


def test_loops_with_wrapping_counters_run_as_often_as_reported():
    exact = 0
    for seed in range(PROGRAMS // 2):
        program = random_loops.Program(seed)
        module = hlo.parse(program.text)
        cost = hlo.cost(module, step_budget=2000)
        amounts = {computation.name: cost.executions(computation) for computation in module.computations}
        for value in {random_loops.fit(program.input_type, value) for value in range(16)}:
            program.trips_left, program.calls = random_loops.MOST_TRIPS, Counter()
            try:
                program.entry.run((value,))
            except random_loops.UnfinishedError:
                continue
            for name, amount in amounts.items():
                assert holds(amount, program.calls[name]), (seed, value, name)
                exact += amount.lower_bound == amount.upper_bound > 1
    assert exact > PROGRAMS
