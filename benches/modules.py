"""The stages of the job on single modules: real dumps, a user's own and generated ones."""

import statistics
import sys

import cases
import hlocore
from measure import JOB, compare
from tables import Table, figure, ms, ratio

STAGES = (*JOB, "reachability")
POWERS = (4, 5, 6)


def real_dumps(scratch, rounds):
    paths = cases.large_corpus_files()
    if not paths:
        print("There is no corpus in ../shared, so no real dump is measured.", file=sys.stderr)
    return of_files(paths, scratch, rounds) if paths else []


def of_files(paths, scratch, rounds):
    found = []
    for path in paths:
        try:
            hlocore.load(path).verify()
        except hlocore.HloError as error:
            raise SystemExit(f"error: {error}") from None
        (scratch / "module.hlo").write_text(cases.plain_text(path), encoding="utf-8")
        name = path.name.removesuffix(".gz").removesuffix(".hlo").removesuffix(".txt")
        found.append(compare(name[:40], scratch / "module.hlo", rounds, rounds))
    return [_job_table("Whole job", found, with_mean=True), _stage_table("Stages", found, with_mean=True)]


def generated(scratch, rounds):
    found = []
    for make in cases.GENERATORS:
        for power in POWERS:
            (scratch / "module.hlo").write_text(make(10**power))
            name, xla_rounds = f"{make.__name__} 10^{power}", 1 if power == POWERS[-1] else min(rounds, 2)
            found.append(compare(name, scratch / "module.hlo", rounds, xla_rounds))
    return [
        _job_table("Whole job, generated", found, with_mean=False),
        _stage_table("Stages, generated", found, with_mean=False),
    ]


def _mean(ratios):
    known = [each for each in ratios if each]
    return figure(statistics.geometric_mean(known) if known else None)


def _job_table(title, found, with_mean):
    ratios = [ratio(each.theirs.job, each.ours.job) for each in found]
    rows = [
        [
            each.name,
            figure(each.size, 1e-6),
            *map(ms, (each.scan, each.ours.job, each.all_cores.job, each.theirs.job)),
            figure(factor),
        ]
        for each, factor in zip(found, ratios, strict=True)
    ]
    if with_mean:
        rows.append([f"geometric mean of {sum(map(bool, ratios))}", *[""] * 5, _mean(ratios)])
    return Table(
        [title, "MB", "scan, ms", "hlocore, ms", "on all cores, ms", "XLA, ms", "XLA / hlocore"], rows
    )


def _stage_table(title, found, with_mean):
    rows, ratios = [], []
    for each in found:
        pairs = [(each.theirs.seconds.get(stage), each.ours.seconds[stage]) for stage in STAGES]
        ratios.append([ratio(*pair) for pair in [*pairs, (each.theirs.loaded, each.ours.loaded)]])
        own = [*(ms(ours) for _, ours in pairs), figure(each.ours.loaded, 1e-6)]
        rows.append([each.name, *(f"{a} ({figure(b)})" for a, b in zip(own, ratios[-1], strict=True))])
    if with_mean:
        rows.append(["geometric mean", *(f"({_mean(column)})" for column in zip(*ratios, strict=True))])
    return Table([title, *STAGES, "memory"], rows)
