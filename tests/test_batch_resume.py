import pytest

from batch_runs import counting, fill, trips
from hlocore._cli import main
from test_cli import records, run


@pytest.fixture
def finished(tmp_path):
    """A folder with a bad module and a report, the output of a whole run on it, and what that printed."""
    folder, output = tmp_path / "dumps", tmp_path / "out.jsonl"
    fill(folder, 5)[1].write_text("HloModule cut\nENTRY e {")
    (folder / "m00002.report.txt").write_text("BufferAssignment:")
    status, printed, _ = run("analyze", folder, "--output", output)
    assert status == 1
    assert output.read_text() == run("analyze", "--json", folder)[1]
    return folder, output, printed


def test_wherever_a_run_was_cut_it_ends_the_same(finished, capsys):
    folder, output, printed = finished
    whole = output.read_bytes()
    ends = [index + 1 for index, byte in enumerate(whole) if byte == ord("\n")]
    cuts = [whole[:size] for size in (0, 5, ends[0] - 1, ends[1], ends[2] + 40, ends[3] + 3, len(whole))]
    for cut in [*cuts, whole[: ends[2]] + bytes(100), None]:
        output.unlink() if cut is None else output.write_bytes(cut)
        assert main(["analyze", str(folder), "-o", str(output), "--resume", "-j", "1"]) == 1
        assert output.read_bytes() == whole
        shown = capsys.readouterr()
        assert shown.out == printed
        assert "passed over 1 file" in shown.err
        assert shown.err.count("error: ") == 1


def test_only_the_last_file_is_done_again_with_all_its_records(finished):
    folder, output, _ = finished
    kept = output.read_text().splitlines(keepends=True)[:4]
    output.write_text("".join([kept[0], *kept, kept[3]]))
    for path in folder.glob("*.hlo"):
        path.write_text(counting(77))
    run("analyze", folder, "--output", output, "--resume")
    assert trips(records(output.read_text())) == [0, 0, None, 2, 77, 77]


def test_without_resume_an_earlier_output_is_replaced(finished):
    folder, output, _ = finished
    run("analyze", folder / "m00003.hlo", "--output", output)
    assert trips(records(output.read_text())) == [3]


def test_another_run_is_not_resumed(finished):
    folder, output, _ = finished
    whole = output.read_text()

    def refused(reason, *arguments, content=whole):
        output.write_text(content)
        status, _, errors = run("analyze", *arguments, "--output", output, "--resume")
        assert (status, output.read_text()) == (1, content)
        assert reason in errors

    refused("where these inputs have", folder / "m00004.hlo")
    refused("after the last of these inputs", folder / "m00000.hlo")
    refused("made with the default settings", folder, "--assume", "n=1")
    refused("made with the default settings", folder, "--trip-budget", 3)
    refused("line 1 is not a record", folder, content=run("verify", "--json", folder)[1])
    refused("line 6 is not a record", folder, content=whole + "my notes")
    refused("line 2 is not a record", folder, content=whole.replace('"error"', "error"))
    (folder / "m00002a.hlo").write_text(counting(1))
    refused("m00002a.hlo", folder)


@pytest.mark.parametrize("flags", [[], ["--resume"]])
def test_a_file_of_something_else_is_left_alone(tmp_path, flags):
    dump = tmp_path / "dump.txt"
    dump.write_text(counting(1))
    status, _, errors = run("analyze", dump, "--output", dump, *flags)
    assert (status, dump.read_text()) == (1, counting(1))
    assert "is not the output of `hlocore analyze`" in errors
    for wrong in (tmp_path, tmp_path / "no/such", tmp_path / "out.gz"):
        status, _, errors = run("analyze", dump, "--output", wrong, *flags)
        assert (status, errors.count("\n")) == (1, 1)
        assert str(wrong) in errors
