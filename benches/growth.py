"""How time and memory grow when a generated module is ten times as large."""

import statistics
import sys
from itertools import pairwise

import cases
from measure import JOB, one_core, run_job
from tables import Table, figure, ms, ratio

FURTHER = ("reachability", "cost", "evaluate")
CONDITIONALS = (1_000, 10_000, 100_000)
PAIRS_PER_ROUND = 3


def tables(scratch, rounds):
    rows = []
    for make in cases.GENERATORS:
        paths = _written(scratch, make, (10**5, 10**6))
        job, further = (_turns(paths, stages, rounds) for stages in (JOB[1:], FURTHER))
        for kind, unit in (("seconds", "time"), ("peaks", "memory")):
            factors = [_factors(job, kind, stage) for stage in JOB]
            factors += [_factors(further, kind, stage) for stage in FURTHER]
            rows.append([f"{make.__name__}, {unit}", *(factor for (factor,) in factors)])
    yield Table(["Growth from 10^5 to 10^6", *JOB, *FURTHER], rows)

    turns = _turns(_written(scratch, cases.conditional_chain, CONDITIONALS), ["verify", "passes"], rounds)
    times = [statistics.median(run["seconds"]["passes"] for run in runs) for runs in zip(*turns, strict=True)]
    rows = zip(CONDITIONALS, times, ["", *_factors(turns, "seconds", "passes")], strict=True)
    yield Table(["Conditionals", "passes, ms", "growth"], [[f"{n:,}", ms(time), by] for n, time, by in rows])


def _written(scratch, make, counts):
    print(f"measuring {make.__name__}", file=sys.stderr)
    paths = [scratch / f"{count}.hlo" for count in counts]
    for path, count in zip(paths, counts, strict=True):
        path.write_text(make(count))
    return paths


def _turns(paths, stages, rounds):
    """The sizes take turns, so that neighbours meet the machine at the same speed."""
    with one_core():
        return [[run_job(path, stages) for path in paths] for _ in range(PAIRS_PER_ROUND * rounds)]


def _factors(turns, kind, stage):
    """From each size to the next, the median over the turns."""
    ratios = [[ratio(b[kind][stage], a[kind][stage]) for a, b in pairwise(runs)] for runs in turns]
    return [figure(None if None in step else statistics.median(step)) for step in zip(*ratios, strict=True)]
