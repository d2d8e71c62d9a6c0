"""Whole runs of `hlocore analyze` on many files, start-up included."""

import importlib.util
import json
import os
import re
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

import corpus
import hlocore
from cases import Case, has_large_elided_constants

ROUNDS = 3
PARSE_WITH_JAXLIB = """
import pathlib, sys
from jaxlib import _hlo
for path in sorted(pathlib.Path(sys.argv[1]).iterdir()):
    _hlo.hlo_module_from_text(path.read_text())
"""


@pytest.fixture(scope="module")
def mix(tmp_path_factory):
    """Every real dump of the corpus that jaxlib reads without filling in large constants, as plain text."""
    corpus.require_shared()
    if importlib.util.find_spec("jaxlib") is None:
        pytest.skip("jaxlib is not installed")
    from jaxlib import _hlo

    folder, paths = tmp_path_factory.mktemp("mix"), []
    for source in corpus.hlo_paths("jax", "public/dumps"):
        text = corpus.read(source)
        with suppress(RuntimeError):
            if not has_large_elided_constants(hlocore.parse(text)):
                _hlo.hlo_module_from_text(text)
                paths.append(folder / f"{len(paths)}.hlo")
                paths[-1].write_text(text, encoding="utf-8")
    return paths


@pytest.fixture(scope="module")
def folder_of(mix, tmp_path_factory):
    """`folder_of(count)` takes the modules of the mix in turn."""

    def make(count):
        folder = tmp_path_factory.mktemp("modules")
        for number in range(count):
            os.link(mix[number % len(mix)], folder / f"module_{number:05}.hlo")
        return folder

    return make


def analyze(folder, *flags):
    return [sys.executable, "-m", "hlocore", "analyze", folder, "--output", f"{folder}.jsonl", *flags]


def check(folder):
    with open(f"{folder}.jsonl") as output:
        assert sum("error" not in json.loads(line) for line in output) == len(os.listdir(folder))


def seconds(command):
    start = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def test_speed(report, capsys, mix, folder_of):
    folder = folder_of(1000)
    commands = [
        analyze(folder, "--jobs=1"),
        analyze(folder, "--jobs=2"),
        [sys.executable, "-c", PARSE_WITH_JAXLIB, folder],
    ]
    rounds = [[seconds(command) for command in commands] for _ in range(ROUNDS)]
    one, two, jaxlib = map(min, zip(*rounds, strict=True))
    check(folder)
    for name, ours in (("1 job", one), ("2 jobs", two)):
        report("Analyse 1,000 modules, against parsing them", "ms", Case(name, folder, True), ours, jaxlib)
    megabytes = sum(path.stat().st_size for path in folder.iterdir()) / 1e6
    with capsys.disabled():
        print(f"\n{len(mix)} modules, {megabytes:.0f} MB: 2 jobs are {one / two:.2f} times as fast as 1")


def peaks(command):
    """The peak resident bytes of a command, and of each of its workers."""
    found = {}
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.Error, OSError):
                for each in [process, *process.children()]:
                    with open(f"/proc/{each.pid}/status") as status:
                        if peak := re.search(r"VmHWM:\s*(\d+) kB", status.read()):
                            found[each.pid] = 1024 * int(peak[1])
            time.sleep(0.02)
    assert process.returncode == 0
    return found.pop(process.pid), list(found.values())


@pytest.mark.skipif(sys.platform != "linux", reason="memory is read from /proc")
@pytest.mark.parametrize("count", [1000, 10_000])
def test_memory(report, folder_of, count):
    folder = folder_of(count)
    parent, workers = peaks(analyze(folder, "--jobs=2"))
    check(folder)
    for name, peak in (("the command", parent), ("its largest worker", max(workers))):
        report("Peak memory of a batch", "MB", Case(f"{count:,} files, {name}", folder, True), peak)
