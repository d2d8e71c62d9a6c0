"""Markdown tables, and their places in the docs."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Table:
    """The first heading names it."""

    headings: list[str]
    rows: list[list[str]]

    def __str__(self):
        rule = ["---", *["---:"] * (len(self.headings) - 1)]
        return "\n".join(f"| {' | '.join(row)} |" for row in [self.headings, rule, *self.rows])


def figure(value, scale=1):
    """Two or three digits, or a dash for a missing value."""
    if value is None:
        return "-"
    return f"{value * scale:,.{0 if value * scale >= 100 else 1 if value * scale >= 1 else 2}f}"


def ms(seconds):
    return figure(seconds, 1e3)


def ratio(theirs, ours):
    return None if theirs is None or not ours else theirs / ours


def write_into(page, table):
    """Replaces the table that has the same first heading."""
    old = rf"(?m)^\| {re.escape(table.headings[0])} \|.*\n(?:\|.*\n)*"
    text, count = re.subn(old, lambda _: f"{table}\n", page.read_text(encoding="utf-8"))
    if count != 1:
        raise SystemExit(f"{page} has {count} tables headed {table.headings[0]!r}")
    page.write_text(text, encoding="utf-8")
