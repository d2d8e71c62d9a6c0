"""Whole runs of `hlocore analyze` on many files, start-up included."""

import json
import os
import re
import subprocess
import sys
import time
from contextlib import suppress

import psutil

import corpus
import hlocore
from cases import has_large_elided_constants
from measure import command_seconds
from tables import Table, figure

PARSE_WITH_JAXLIB = """
import pathlib, sys
from jaxlib import _hlo
for path in sorted(pathlib.Path(sys.argv[1]).iterdir()):
    _hlo.hlo_module_from_text(path.read_text())
"""


def tables(scratch, rounds):
    mix = _write_mix(scratch)
    if not mix:
        print("There is no corpus in ../shared, so no batch is measured.", file=sys.stderr)
        return
    folders = {count: _folder_of(mix, count, scratch) for count in (1000, 10_000)}
    commands = {
        "jaxlib, parsing only": [sys.executable, "-c", PARSE_WITH_JAXLIB, folders[1000]],
        "hlocore, 1 job": _analyze(folders[1000], "--jobs=1"),
        "hlocore, 2 jobs": _analyze(folders[1000], "--jobs=2"),
    }
    runs = [[command_seconds(command) for command in commands.values()] for _ in range(rounds)]
    _check(folders[1000])
    least = list(map(min, zip(*runs, strict=True)))
    rows = [
        [name, f"{each:.2f}", figure(least[0] / each)] for name, each in zip(commands, least, strict=True)
    ]
    yield Table(["1,000 modules", "s", "times as fast as jaxlib"], rows)
    if sys.platform == "linux":
        rows = []
        for count, folder in folders.items():
            peaks = [_peaks(_analyze(folder, "--jobs=2")) for _ in range(rounds)]
            _check(folder)
            spreads = [f"{min(each) / 1e6:.1f} to {max(each) / 1e6:.1f}" for each in zip(*peaks, strict=True)]
            rows.append([f"{count:,} files", *spreads])
        yield Table(["Peak memory of a batch", "the command, MB", "its largest worker, MB"], rows)


def _write_mix(folder):
    """Every real dump of the corpus that jaxlib reads without filling in large constants, as plain text."""
    from jaxlib import _hlo

    paths = []
    for source in corpus.hlo_paths("jax", "public/dumps"):
        text = corpus.read(source)
        with suppress(RuntimeError):
            if not has_large_elided_constants(hlocore.parse(text)):
                _hlo.hlo_module_from_text(text)
                paths.append(folder / f"{len(paths)}.hlo")
                paths[-1].write_text(text, encoding="utf-8")
    return paths


def _folder_of(mix, count, scratch):
    """Takes the modules of the mix in turn."""
    folder = scratch / f"{count}_modules"
    folder.mkdir()
    for number in range(count):
        os.link(mix[number % len(mix)], folder / f"module_{number:05}.hlo")
    return folder


def _analyze(folder, *flags):
    return [sys.executable, "-m", "hlocore", "analyze", folder, "--output", f"{folder}.jsonl", *flags]


def _check(folder):
    with open(f"{folder}.jsonl") as output:
        assert sum("error" not in json.loads(line) for line in output) == len(os.listdir(folder))


def _peaks(command):
    """The peak resident bytes of a command, and of its largest worker."""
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
    return found.pop(process.pid), max(found.values())
