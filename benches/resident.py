"""`resident.py FILE [reachability]` loads a module and prints the memory that it took, as JSON."""

import json
import re
import sys
from pathlib import Path

import hlocore


def status_bytes(field):
    return 1024 * int(re.search(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())[1])


if __name__ == "__main__":
    hlocore.parse("ENTRY warm_up { ROOT p = f32[] parameter(0) }")
    before = status_bytes("VmRSS")
    module = hlocore.load(sys.argv[1])
    loaded = status_bytes("VmRSS") - before
    if sys.argv[2:] == ["reachability"]:
        module.entry.reachability()
    print(json.dumps({"loaded": loaded, "peak": status_bytes("VmHWM")}))
