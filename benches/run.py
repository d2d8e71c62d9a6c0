"""Measures hlocore beside XLA, and prints the tables of docs/benchmarks.md."""

import argparse
import sys
import tempfile
from pathlib import Path

import batch
import corpus
import evaluator
import growth
import modules
import startup
from tables import write_into

SECTIONS = {
    "dumps": modules.real_dumps,
    "generated": modules.generated,
    "growth": growth.tables,
    "evaluation": evaluator.tables,
    "batch": batch.tables,
    "startup": startup.tables,
}


def main():
    parser = argparse.ArgumentParser("scripts/bench", description=__doc__)
    parser.add_argument("files", metavar="FILE", nargs="*", type=Path, help="measure these modules instead")
    parser.add_argument("--only", choices=SECTIONS, action="append", help="run this section; may be repeated")
    parser.add_argument("--rounds", type=int, default=5, help="a time is the least of so many runs")
    parser.add_argument("--write", action="store_true", help="put the tables into docs/benchmarks.md")
    options = parser.parse_args()
    if options.files and (options.only or options.write):
        parser.error("your own files go with neither --only nor --write")
    if options.rounds < 1:
        parser.error("--rounds has to be at least 1")
    if not corpus.xla_is_enabled():
        if options.write:
            parser.error("--write needs XLA's figures: set HLOCORE_XLA=1")
        print("XLA's figures are jaxlib's alone. HLOCORE_XLA=1 adds the rest (1.3 GB).", file=sys.stderr)
    own = [lambda scratch, rounds: modules.of_files(options.files, scratch, rounds)]
    for section in own if options.files else [SECTIONS[name] for name in options.only or SECTIONS]:
        with tempfile.TemporaryDirectory() as scratch:
            for table in section(Path(scratch), options.rounds):
                print(f"\n{table}", flush=True)
                if options.write:
                    write_into(corpus.ROOT / "docs" / "benchmarks.md", table)


if __name__ == "__main__":
    main()
