"""The types of options that several subcommands take."""

import argparse


def whole_number(text: str) -> int:
    """A count that fits an int64."""
    if not (text.isdecimal() and int(text) < 2**63):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 0 to 2^63 - 1")
    return int(text)
