"""Runs the examples of the README and of each page, and checks their links.

A page's blocks run in order, in a process of its own and a scratch folder that holds `examples/`:

- Python blocks share a namespace, and a function named `test_...` is called.
- The `hlocore` commands of an `sh` block have to succeed.
- A `console` block is one command, and then exactly what it prints.
- `<!-- not run: needs ... -->` before a block leaves it out.
"""

import glob
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).resolve().parent.parent
MANUAL = sorted((ROOT / "docs").glob("*.md"))
PAGES = [ROOT / "README.md", *MANUAL]
COMMAND = re.compile(r"(?:^|&& )(?:\.venv/bin/)?hlocore (.*)", re.MULTILINE)


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def examples(page):
    previous = ""
    for token in tokens(page):
        if token.type == "fence" and not previous.startswith("<!-- not run: needs "):
            is_command = token.info == "sh" and COMMAND.search(token.content)
            if is_command or token.info in ("python", "console"):
                yield token
        previous = token.content


def run_command(line):
    arguments = []
    for word in shlex.split(line, comments=True):
        arguments += sorted(glob.glob(word)) or [word]
    command = [sys.executable, "-m", "hlocore", *arguments]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def run_examples(page):
    namespace = {"__name__": "example"}
    for block in examples(page):
        if block.info == "python":
            # The blank lines give a traceback the line numbers of the page.
            exec(compile("\n" * (block.map[0] + 1) + block.content, str(page), "exec"), namespace)
            for name in [name for name in namespace if name.startswith("test_")]:
                namespace.pop(name)()
        elif block.info == "console":
            line, _, shown = block.content.removeprefix("$ hlocore ").partition("\n")
            printed = run_command(line)
            assert printed == shown, f"hlocore {line} prints:\n{printed}"
        else:
            for line in COMMAND.findall(block.content):
                run_command(line)


def outcome(page, folder):
    shutil.copytree(ROOT / "examples", folder / "examples")
    # Examples set XLA's flags and register transformations, which last as long as their process.
    return subprocess.run(
        [sys.executable, __file__, page],
        cwd=folder,
        env={**os.environ, "JAX_PLATFORMS": "cpu"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )


def links(page):
    for token in tokens(page):
        for child in token.children or ():
            if child.type in ("link_open", "image"):
                yield child.attrGet("href") or child.attrGet("src")


def anchors(page):
    found = tokens(page)
    headings = [found[index + 1].content for index, each in enumerate(found) if each.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page):
    for link in links(page):
        parts = urlsplit(link)
        target = page.parent / parts.path if parts.path else page
        if not parts.scheme and not (
            target.exists() and (not parts.fragment or parts.fragment in anchors(target))
        ):
            yield link


@pytest.mark.parametrize("page", [page for page in PAGES if any(examples(page))], ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path):
    done = outcome(page, tmp_path)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("block", "message"),
    [
        ("python\ndef test_it():\n    assert False, 'too dear'", "too dear"),
        ("sh\ntrue && hlocore verify absent.hlo  # a comment", "cannot read absent.hlo"),
        ("console\n$ hlocore types f32\nf64", "prints:\nf32"),
    ],
    ids=["python", "sh", "console"],
)
def test_a_wrong_example_is_noticed(tmp_path, block, message):
    page = tmp_path / "page.md"
    page.write_text(f"<!-- not run: needs luck -->\n```python\n1 / 0\n```\n\n```{block}\n```\n")
    done = outcome(page, tmp_path)
    assert done.returncode == 1 and message in done.stderr


def test_links_and_anchors_resolve():
    pages = [*PAGES, *ROOT.glob("tests/*/README.md")]
    assert [(page.name, link) for page in pages for link in broken_links(page)] == []


def test_a_broken_link_is_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# A `b`, c\n\n[1](#a-b-c) [2](page.md#d) ![3](absent.png)\n")
    assert list(broken_links(page)) == ["page.md#d", "absent.png"]


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in MANUAL if f"](docs/{page.name}) |" not in readme] == []


if __name__ == "__main__":
    run_examples(Path(sys.argv[1]))
