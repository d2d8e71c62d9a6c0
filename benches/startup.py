"""The whole command on a small module, beside an interpreter that does nothing."""

import os
import sys
from pathlib import Path

import corpus
from measure import command_seconds
from tables import Table, figure, ms


def tables(scratch, rounds):
    # Installed packages have their bytecode cached.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    analyze = [Path(sys.executable).with_name("hlocore"), "analyze"]
    commands = {"python -c pass": [sys.executable, "-c", "pass"]}
    commands |= {f"hlocore analyze {path.name}": [*analyze, path] for path in corpus.EXAMPLES}
    runs = [[command_seconds(command) for command in commands.values()] for _ in range(4 * rounds)]
    least = list(map(min, zip(*runs, strict=True)))
    rows = [[name, ms(each), figure(each / least[0])] for name, each in zip(commands, least, strict=True)]
    return [Table(["Start-up", "ms", "times a bare Python"], rows)]
