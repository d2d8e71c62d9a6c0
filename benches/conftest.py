"""Chooses the modules to measure, and ends the run with a table of our figures beside XLA's."""

import statistics
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import pytest

import cases
import corpus


@dataclass(frozen=True)
class Row:
    name: str
    ours: float
    theirs: float | None
    counts_in_mean: bool


TABLES = pytest.StashKey[dict[tuple[str, str], list[Row]]]()
PER_UNIT = {"ms": 1e3, "MB": 1e-6, "ns": 1e9}


def pytest_addoption(parser):
    parser.addoption("--hlo", action="append", type=Path, default=[], help="measure this file; repeatable")


def pytest_configure(config):
    config.stash[TABLES] = defaultdict(list)


def pytest_generate_tests(metafunc):
    if "case" in metafunc.fixturenames:
        sources = metafunc.config.getoption("--hlo") or [*cases.large_corpus_files(), *cases.GENERATED]
        metafunc.parametrize("case", sources, ids=_name, indirect=True, scope="session")


def _name(source):
    return Path(source).name.removesuffix(".gz").removesuffix(".hlo").removesuffix(".txt")


@pytest.fixture(scope="session")
def case(request, tmp_path_factory):
    source = request.param
    is_generated = not isinstance(source, Path)
    path = tmp_path_factory.mktemp("case") / f"{_name(source)}.hlo"
    path.write_text(cases.GENERATED[source]() if is_generated else corpus.read(source), encoding="utf-8")
    return cases.Case(_name(source), path, is_generated)


@pytest.fixture
def report(request):
    """`report(title, unit, case, ours, theirs)` adds a row of seconds or bytes to the closing tables."""

    def add(title, unit, case, ours, theirs=None):
        request.config.stash[TABLES][title, unit].append(Row(case.name, ours, theirs, not case.is_generated))

    return add


def pytest_terminal_summary(terminalreporter, config):
    write = terminalreporter.write_line
    for (title, unit), rows in config.stash[TABLES].items():
        write(f"\n| {title} | hlocore, {unit} | XLA, {unit} | XLA / hlocore |\n| --- | ---: | ---: | ---: |")
        for row in rows:
            theirs = (
                f"{row.theirs * PER_UNIT[unit]:,.1f} | {row.theirs / row.ours:.1f}" if row.theirs else "- | -"
            )
            write(f"| {row.name} | {row.ours * PER_UNIT[unit]:,.1f} | {theirs} |")
        ratios = [row.theirs / row.ours for row in rows if row.theirs and row.counts_in_mean]
        if len(ratios) > 1:
            mean = statistics.geometric_mean(ratios)
            write(f"| geometric mean of {len(ratios)} modules | | | {mean:.1f} |")
    if config.stash[TABLES] and not corpus.xla_is_enabled():
        write("\nXLA's figures are jaxlib's alone, if it is installed. HLOCORE_XLA=1 adds the rest (1.3 GB).")
