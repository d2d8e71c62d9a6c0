"""`python -m hlocore`."""

import sys

from ._cli import command

if __name__ == "__main__":
    sys.exit(command())
