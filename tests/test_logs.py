"""Files that hold more than a module's clean text, and files that are mistaken for HLO."""

import bz2
import gzip
import io
import json
import lzma
import re
import tarfile
import zipfile
from pathlib import Path

import pytest

import corpus
import hlocore as hlo
from test_cli import run

EXAMPLE = (Path(__file__).parent.parent / "examples" / "conjugate_gradient.hlo").read_text(encoding="utf-8")
LONE = (
    "%double (x: f32[4]) -> f32[4] {\n  %x = f32[4]{0} parameter(0)\n  ROOT %y = f32[4]{0} add(%x, %x)\n}\n"
)


def module(name, root="negate(x)"):
    return f"HloModule {name}\n\nENTRY main {{\n  x = f32[3] parameter(0)\n  ROOT y = f32[3] {root}\n}}\n"


def prefixed(prefix, text):
    return "".join(prefix(number) + line for number, line in enumerate(text.splitlines(True)))


PASTED = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "bom": lambda text: "\ufeff" + text,
    "fence": lambda text: f"```hlo\n{text}```\n",
    "fence in prose": lambda text: f"The HloModule is slow:\n\n```\n{text}\n```\n\nAny idea? /* or not",
    "prose": lambda text: f"My program:\n{text}It's slow {{sadly}}.\n",
    "shell": lambda text: f"$ python dump.py\nWARNING: no GPU\n{text}\n$ ",
    "no-break spaces": lambda text: text.replace("  ", "\xa0 ").replace(" = ", "\xa0= "),
    "indented": lambda text: prefixed(lambda _: "    ", text),
    "string in code": lambda text: f'text = """\n{text}"""\nprint(text)\n',
    "decorated": lambda text: text.replace("\n}\n", "\n}\n// -----\n"),
}
LOGGED = {
    "glog": lambda text: prefixed(lambda n: f"I0107 12:00:{n:02}.{n**3} {n * 7:>6} dump.cc:12] ", text),
    "timestamps": lambda text: prefixed(lambda n: f"2026-01-07T12:00:00.{n:07}Z ", text) + "done\n",
    "rank": lambda text: prefixed(lambda _: "[rank0]: ", text),
    "quoted": lambda text: prefixed(lambda _: "> ", text),
    "first line only": lambda text: f"INFO:root:compiled {text}INFO:root:step 1\n",
    "coloured": lambda text: f"\x1b[32m{text}\x1b[0m\n",
    "quoting an instruction": lambda text: f"{text}slow:\n  %dot.1 = f32[2] dot(%a, %b)\n",
}


@pytest.mark.parametrize(
    ("text", "change"),
    [
        *[pytest.param(EXAMPLE, change, id=name) for name, change in (PASTED | LOGGED).items()],
        *[pytest.param(LONE, change, id=f"lone, {name}") for name, change in PASTED.items()],
    ],
)
def test_a_saved_or_pasted_module_reads_as_the_clean_one(tmp_path, text, change):
    path = tmp_path / "Größe 模型.txt"
    path.write_bytes(change(text).encode())
    assert hlo.load(path).to_text() == hlo.parse(change(text)).to_text() == hlo.parse(text).to_text()


@pytest.mark.parametrize("between", ["", "// -----\n", "step 1: loss 0.5\n\n", "```\n\n```\n", "\ufeff"])
def test_each_module_of_a_file_is_found(tmp_path, between):
    texts = [module("a"), EXAMPLE, module("a"), module("b")]
    path = tmp_path / "many.log"
    path.write_text(between.join(texts), encoding="utf-8")
    expected = [hlo.parse(text).to_text() for text in texts]
    assert [each.to_text() for each in hlo.load_all(path)] == expected
    assert [each.to_text() for each in hlo.parse_all(between.join(texts))] == expected
    with pytest.raises(hlo.HloError, match=r"holds 4 modules; `load_all`"):
        hlo.load(path)


def test_separators_part_computations_that_have_no_header():
    found = hlo.parse_all(f"{LONE}// -----\n{LONE.replace('double', 'twice')}// -----\n// CHECK: nothing\n")
    assert [each.entry.name for each in found] == ["double", "twice"]


def test_a_comment_about_a_header_starts_no_module():
    text = module("a").replace("\n\n", "\n// CHECK: HloModule a\n")
    assert len(hlo.parse_all(f"output\n{text}{text}")) == 2


INVALID = module("c", "reshape(x)").replace("y = f32[3]", "y = f32[4]")
LOG = f"start\n{module('a')}step\n{module('b', 'negate(nope)')}{INVALID}"


def test_a_faulty_module_costs_only_itself_and_has_its_line_in_the_file():
    lines = LOG.splitlines()
    with pytest.raises(hlo.ParseError, match="nope"):
        hlo.parse_all(LOG)
    errors = []
    first, last = hlo.parse_all(LOG, on_error=errors.append)
    assert (first.name, last.name) == ("a", "c")
    assert ["nope" in lines[error.line - 1] for error in errors] == [True]
    with pytest.raises(hlo.VerificationError) as caught:
        last.verify()
    assert "reshape" in lines[caught.value.faults[0].line - 1]


def test_the_commands_tell_the_modules_of_a_file_apart(tmp_path):
    path = tmp_path / "run.log"
    path.write_text(LOG)
    for command in ("analyze", "verify"):
        status, output, _ = run(command, tmp_path, "--json")
        records = [json.loads(line) for line in output.splitlines()]
        assert status == 1
        assert [(each["module_index"], "error" in each) for each in records] == [
            (0, False),
            (1, True),
            (2, False),
        ]
        assert f"{path}[2]" in run(command, path)[1]
    assert run("print", path, "--module-index", "2")[1].startswith("HloModule c\n")
    assert json.loads(run("infer", path, "--module-index", "0", "--json")[1])["module_index"] == 0
    assert "holds 3 modules; choose one with --module-index 0 to 2" in run("simplify", path)[2]
    assert "the last index is 2" in run("run", path, "--module-index", "3")[2]
    assert "nope" in run("print", path, "--module-index", "1")[2]


@pytest.mark.parametrize(
    "text",
    [
        module("a").replace("main {", "main (x: f32[3] -> f32[3] {").replace("\n\n", f"\n{LONE}"),
        module("a").replace("\n\n", f"\n{LONE}step 1 done\n"),
        f"HloModule a\n{LONE}main {{ oops\n  x = f32[] parameter(0)\n}}\n",
        f"  ROOT z = f32[] negate(w)\n}}\n{LONE}",
        f"{LONE}and then\n{LONE.replace('double', 'twice')}",
    ],
    ids=["bad signature", "interrupted", "bad last computation", "no start", "two without a separator"],
)
def test_damaged_hlo_is_never_skipped_as_other_output(text):
    with pytest.raises(hlo.ParseError):
        hlo.parse_all(f"log\n{text}")


def test_a_dump_cut_anywhere_is_refused_where_it_stops():
    whole = EXAMPLE.rstrip()
    line_ends = [found.end() for found in re.finditer("\n", whole)]
    for end in [*line_ends, *range(20, len(whole), 7)]:
        with pytest.raises(hlo.ParseError, match="truncated") as caught:
            hlo.parse(whole[:end])
        assert caught.value.line == whole[:end].rstrip().count("\n") + 1, whole[:end][-60:]


def zipped(data):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("m.hlo", data)
    return buffer.getvalue()


def tarred(data):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        member = tarfile.TarInfo("m.hlo")
        member.size = len(data)
        archive.addfile(member, io.BytesIO(data))
    return buffer.getvalue()


CLEAN = module("a").encode()
NEAR_MISSES = {
    "empty": (b"", "empty"),
    "blank": (b"\xef\xbb\xbf \r\n", "empty"),
    "empty gzip": (gzip.compress(b""), "empty"),
    "text proto": (b'name: "m"\ncomputations {\n instructions { opcode: "add" }\n}', "xla_dump_hlo_as_text"),
    "stablehlo": (b"log\nmodule @jit_f {\n  func.func @main() {\n}}", r'as_text\(dialect="hlo"\)'),
    "bytecode": (b"ML\xefR\x0dStableHLO\0", "MLIR bytecode"),
    "jaxpr": (b"{ lambda ; a:f32[]. let b:f32[] = sin a in (b,) }", "jaxpr"),
    "repr": (repr(module("a")).encode(), "`print` the string"),
    "drawing": (b"digraph G {\nrankdir = TB;\n}", "drawing"),
    "instructions": (b"  %a = f32[] parameter(0)\n  %b = f32[] negate(%a)\n", "inside `ENTRY main"),
    "prose": (b"nothing to see\n", "no HLO module"),
    "zip": (zipped(CLEAN), "zip; unpack"),
    "tar": (tarred(CLEAN), "tar; unpack"),
    "xz": (lzma.compress(CLEAN), "xz; unpack"),
    "bzip2": (bz2.compress(CLEAN), "bzip2; unpack"),
}


@pytest.mark.parametrize(("data", "cause"), NEAR_MISSES.values(), ids=NEAR_MISSES)
def test_a_near_miss_names_its_cause_and_is_passed_over_in_a_folder(tmp_path, data, cause):
    (tmp_path / "other.txt").write_bytes(data)
    (tmp_path / "REAL.TXT").write_bytes(CLEAN)
    with pytest.raises(hlo.HloError, match=cause):
        hlo.load_all(tmp_path / "other.txt")
    status, _, errors = run("verify", tmp_path)
    assert (status, errors) == (0, "passed over 1 file without a module\n")


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
def test_a_module_in_utf16_is_an_error_even_in_a_folder(tmp_path, encoding):
    (tmp_path / "dump.txt").write_bytes(module("a").encode(encoding))
    status, _, errors = run("verify", tmp_path)
    assert status == 1 and "UTF-16" in errors and "save it as UTF-8" in errors


def test_real_stablehlo_names_the_call_that_gives_hlo():
    jax = pytest.importorskip("jax")
    lowered = jax.jit(lambda x: jax.lax.fori_loop(0, 3, lambda i, y: y * i, x)).lower(1.0)
    for text in (lowered.as_text(), lowered.as_text(debug_info=True)):
        with pytest.raises(hlo.ParseError, match=r'as_text\(dialect="hlo"\)'):
            hlo.parse(text)
    assert hlo.analyze_loops(hlo.parse(lowered.as_text(dialect="hlo")))[0].trip_count == 3


def test_the_files_that_xla_refuses_load_or_name_the_cause(shared):
    causes = {"truncated": "truncated", "dynamic_param": "proto in text form", "simple": "proto in text form"}
    paths = sorted(shared.glob("corpus/public/*/xla-refuses/*"))
    assert len(paths) >= 9
    for path in paths:
        if cause := next((cause for part, cause in causes.items() if part in path.name), None):
            with pytest.raises(hlo.ParseError, match=cause):
                hlo.load_all(path)
            continue
        text, found = corpus.read(path), hlo.load_all(path)
        headers, separators = (len(re.findall(f"(?m)^{start}", text)) for start in ("HloModule", "// -----"))
        assert len(found) == max(headers, separators + 1), path.name
        assert sum(each.instruction_count for each in found) == len(
            re.findall(r"(?m)^ +(ROOT )?\S+ = ", text)
        )
