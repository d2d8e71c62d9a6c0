"""XLA's figures for a module, and our memory in a fresh process."""

import functools
import importlib.util
import json
import subprocess
import sys
import time
from pathlib import Path

import corpus
import hlocore
from cases import has_large_elided_constants
from xla_reference import Xla, XlaError

XLA_ROUNDS = 3


@functools.cache
def xla_figures(path):
    """XLA's least seconds to `parse` and `print`, and its `memory`. Empty where there is no fair figure."""
    if has_large_elided_constants(hlocore.load(path)):
        return {}
    runs = [*_driver_runs(path, XLA_ROUNDS, reachability=False), *_jaxlib_runs(path)]
    return {job: min(run[job] for run in runs if job in run) for job in set().union(*runs)}


def xla_reachability_seconds(path):
    return min(
        (run["reachability"] for run in _driver_runs(path, XLA_ROUNDS, reachability=True)), default=None
    )


def _driver_runs(path, rounds, reachability):
    if not corpus.xla_is_enabled():
        return []
    xla = Xla()
    try:
        replies = [xla.bench(path, passes=(), reachability=reachability) for _ in range(rounds)]
    except XlaError as error:
        print(f"XLA refuses {path.name}: {error}"[:300])
        return []
    finally:
        xla.close()
    return [{**reply["seconds"], "memory": reply["resident_bytes"]} for reply in replies]


def _jaxlib_runs(path):
    if importlib.util.find_spec("jaxlib") is None:
        return []
    from jaxlib import _hlo

    text, runs = corpus.read(path), []
    for _ in range(XLA_ROUNDS):
        start = time.perf_counter()
        try:
            module = _hlo.hlo_module_from_text(text)
        except RuntimeError as error:
            print(f"jaxlib refuses {path.name}: {error}"[:300])
            break
        parsed = time.perf_counter()
        module.to_string()
        runs.append({"parse": parsed - start, "print": time.perf_counter() - parsed})
        del module
    return runs


def our_memory(path, reachability=False):
    """In a fresh process: the resident bytes that loading adds, and the process's peak. Linux only."""
    command = [
        sys.executable,
        Path(__file__).with_name("resident.py"),
        path,
        *["reachability"] * reachability,
    ]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
