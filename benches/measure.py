"""The figures of one module, from fresh processes of hlocore and of XLA."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import corpus
import hlocore
from cases import has_large_elided_constants
from xla_reference import Xla, XlaError

JOB = ("parse", "verify", "loops", "passes", "print")
# XLA's reachability map takes n * n / 8 bytes.
LARGEST_FOR_XLA = 150_000
XLA_PATIENCE = 120


@dataclass
class Figures:
    """The least of each figure over the runs."""

    seconds: dict = field(default_factory=dict)
    loaded: int | None = None

    def add(self, seconds, loaded=None):
        self.seconds.update({stage: min(new, self.seconds.get(stage, new)) for stage, new in seconds.items()})
        self.loaded = min(filter(None, (self.loaded, loaded)), default=None)

    @property
    def job(self):
        return sum(self.seconds[stage] for stage in JOB) if set(JOB) <= set(self.seconds) else None


@dataclass
class Comparison:
    name: str
    size: int
    scan: float
    ours: Figures = field(default_factory=Figures)
    all_cores: Figures = field(default_factory=Figures)
    theirs: Figures = field(default_factory=Figures)


@contextmanager
def one_core():
    """Holds this process and those that it starts to one core, where the system can."""
    if not hasattr(os, "sched_setaffinity"):
        yield
        return
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def seconds(function, *arguments, **keywords):
    start = time.perf_counter()
    function(*arguments, **keywords)
    return time.perf_counter() - start


def command_seconds(command):
    return seconds(subprocess.run, command, check=True, stdout=subprocess.DEVNULL)


def compare(name, path, rounds, xla_rounds):
    """The two sides take turns, so that a busy spell of the machine falls on both."""
    print(f"measuring {name}", file=sys.stderr)
    data, module = path.read_bytes(), hlocore.load(path)
    found = Comparison(name, len(data), min(seconds(data.find, b"\0") for _ in range(rounds)))
    is_fair = not has_large_elided_constants(module)
    has_map = max(each.instruction_count for each in module.computations) <= LARGEST_FOR_XLA
    for turn in range(rounds):
        found.all_cores.add(run_job(path, JOB[1:])["seconds"])
        with one_core():
            run = run_job(path, JOB[1:])
            found.ours.add(run["seconds"], run["loaded"])
            found.ours.add({"reachability": run_job(path, ["reachability"])["seconds"]["reachability"]})
            if is_fair and turn < xla_rounds:
                is_fair = _add_xla(found.theirs, path, has_map and turn < 2)
    return found


def run_job(path, stages):
    command = [sys.executable, Path(__file__).with_name("job.py"), path, *stages]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def _add_xla(figures, path, reachability):
    """Says whether XLA took the module."""
    from jaxlib import _hlo

    try:
        if corpus.xla_is_enabled():
            xla = Xla(XLA_PATIENCE)
            try:
                reply = xla.bench(path, reachability=reachability)
            finally:
                xla.close()
            figures.add(reply["seconds"], loaded=reply["resident_bytes"])
    except XlaError as error:
        print(f"XLA has no figure for {path.name}: {error}"[:300], file=sys.stderr)
        return False
    text, start = corpus.read(path), time.perf_counter()
    try:
        module = _hlo.hlo_module_from_text(text)
    except RuntimeError:
        return True  # It does not know the newest syntax.
    figures.add({"parse": time.perf_counter() - start, "print": seconds(module.to_string)})
    return True
