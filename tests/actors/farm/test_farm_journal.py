"""The farm's journal: resuming, damage, and ranks that die."""

import os
import shutil
import signal
from collections import Counter
from pathlib import Path

import pytest
from conftest import lines, parent_of, wait_until
from farming import background, counts, farm

__all__ = ["background", "farm"]

HEADER, RECORD = 12, 32
STARTED, SETTLED = 1, 3
RESUME = ["--journal", "j", "--resume", "--json"]
THREE = [f"echo {n} >> ran" for n in range(3)]


def records(path):
    """Each whole record's key and event."""
    data = path.read_bytes()
    starts = range(HEADER, len(data) - RECORD + 1, RECORD)
    return [(data[at : at + 16], data[at + 16]) for at in starts]


@pytest.fixture
def written(farm, tmp_path):
    """The journal of three commands that ran one after another."""
    farm(THREE, "--journal", "j", threads=1)
    assert lines(tmp_path / "ran") == ["0", "1", "2"]
    (tmp_path / "ran").unlink()
    return tmp_path / "j"


def test_an_edited_list_is_matched_by_content(farm, written, tmp_path):
    edited = ["# moved", f"  {THREE[2]}", "echo new >> ran", THREE[0], THREE[0]]
    result = farm(edited, *RESUME)
    assert sorted(lines(tmp_path / "ran")) == ["0", "new"]
    assert (counts(result), result.json["resumed"]) == ([4, 0, 0], 2)
    assert "1 of its commands is no longer in the list" in result.stderr
    assert farm(edited, *RESUME).json["resumed"] == 4


def test_old_failures_set_the_status(farm, tmp_path):
    commands = ["echo a >> ran", "echo b >> ran; test -e mended"]
    farm(commands, "--journal", "j", status=1)
    (tmp_path / "mended").touch()
    result = farm([*commands, "true"], *RESUME, status=1)
    assert counts(result) == [2, 1, 0]
    assert "commands.txt:2: exit status 1 in an earlier run" in result.stderr
    farm(commands, "--journal", "j", "--resume-failed")
    farm(commands, *RESUME)
    assert sorted(lines(tmp_path / "ran")) == ["a", "b", "b"]


def test_a_journal_is_never_overwritten(farm, written, tmp_path):
    before = written.read_bytes()
    assert "holds an earlier run" in farm(THREE, "--journal", "j", status=2).stderr
    assert written.read_bytes() == before
    result = farm(THREE, "--journal", "commands.txt", "--resume", status=2)
    assert "not a farm's journal" in result.stderr
    assert lines(tmp_path / "commands.txt") == THREE
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "tear",
    [
        lambda data: data[:-1],
        lambda data: data[: 1 - RECORD],
        lambda data: data[:-1] + bytes([data[-1] ^ 1]),
        lambda data: data[:-9] + bytes(4096),
    ],
    ids=["one_byte_short", "one_byte_left", "altered", "zeros"],
)
def test_a_torn_last_record_loses_only_itself(farm, written, tmp_path, tear):
    written.write_bytes(tear(written.read_bytes()))
    assert "last record was torn" in farm(THREE, *RESUME).stderr
    assert "torn" not in farm(THREE, *RESUME).stderr
    assert lines(tmp_path / "ran") == ["2"]


@pytest.mark.parametrize("size", [0, 5])
def test_a_torn_header_is_an_empty_journal(farm, written, size):
    os.truncate(written, size)
    assert "nothing to resume" in farm(THREE, *RESUME).stderr
    assert farm(THREE, *RESUME).json["resumed"] == 3


@pytest.mark.parametrize(
    ("at", "message"),
    [
        (0, "not a farm's journal"),
        (8, "the journal has version"),
        (HEADER, "record 1 is damaged"),
        (-RECORD - 1, "record 5 is damaged"),
    ],
)
def test_other_damage_is_refused(farm, written, tmp_path, at, message):
    data = bytearray(written.read_bytes())
    data[at] ^= 2
    written.write_bytes(data)
    assert message in farm(THREE, *RESUME, status=2).stderr
    assert written.read_bytes() == data
    assert not (tmp_path / "ran").exists()


def test_version_1_stays_readable(farm, tmp_path):
    shutil.copy(Path(__file__).parent / "fixtures/version1.journal", tmp_path / "j")
    result = farm(["echo a", "echo a", "exit 3", "sleep 9", "echo a"], *RESUME, status=1)
    assert result.stdout.splitlines()[:-1] == ["a"]
    assert (counts(result), result.json["resumed"]) == ([3, 2, 0], 4)
    assert "exit status 3 in an earlier run" in result.stderr
    assert "timed out in an earlier run" in result.stderr


def test_a_second_farm_is_locked_out(farm, background, tmp_path):
    with background(["touch running; sleep 60"], "--journal", "j"):
        wait_until((tmp_path / "running").exists)
        assert "another farm is using" in farm(["true"], *RESUME, status=2).stderr
    farm(["true"], *RESUME)


@pytest.mark.parametrize(("before", "after"), [(3, 2), (2, None), (None, 3)])
def test_resuming_after_a_killed_rank(farm, background, tmp_path, before, after):
    commands = [f"echo {n} $PPID >> ran; sleep 0.02" for n in range(120)]
    # The journal's order tells which key is which command's.
    farm(commands, "--journal", "keys", "--timeout", 0.001, threads=1, status=1)
    keys = [key for key, event in records(tmp_path / "keys") if event == STARTED]
    (tmp_path / "ran").unlink(missing_ok=True)

    with background(commands, "--journal", "j", "--threads", "1", ranks=before) as process:
        wait_until(lambda: len(lines(tmp_path / "ran")) >= 30)
        os.kill(parent_of(lines(tmp_path / "ran")[-1].split()[1]), signal.SIGKILL)
        assert process.wait(30) != 0
    recorded = {keys.index(key) for key, event in records(tmp_path / "j") if event == SETTLED}
    assert 20 <= len(recorded) < 120

    result = farm(commands, *RESUME, ranks=after)
    assert (counts(result), result.json["resumed"]) == ([120, 0, 0], len(recorded))
    runs = Counter(int(line.split()[0]) for line in lines(tmp_path / "ran"))
    assert set(runs) == set(range(120))
    assert all(runs[each] == 1 for each in recorded)


def test_output_that_was_never_printed_is_made_again(farm, background, tmp_path):
    commands = ["test -e go || sleep 60; echo first", "echo second", "touch go"]
    flags = ["--journal", "j", "--keep-order"]
    with background(commands, *flags, "--threads", "2") as process:
        wait_until(lambda: (tmp_path / "go").exists() and len(records(tmp_path / "j")) == 5)
        process.kill()
    assert farm(commands, *flags, "--resume").stdout == "first\nsecond\n"


def test_a_command_that_kills_its_rank_is_given_up(farm, tmp_path):
    rank = "$(cut -d' ' -f4 /proc/$PPID/stat)"
    killer = f"echo >> kills; test -e mended || {{ sleep 0.3; kill -9 {rank}; sleep 60; }}"
    # This one runs beside the killer whenever it may, and then outlasts it.
    bystander = "sleep 1; echo bystander >> ran"
    commands = [bystander, killer, *(f"sleep 0.1; echo {n} >> ran" for n in range(3))]
    for _ in range(3):
        farm(commands, *RESUME, status=-signal.SIGKILL)
    for _ in range(2):
        result = farm(commands, *RESUME, status=1)
        assert counts(result) == [4, 1, 0]
        assert "commands.txt:2: given up, since its rank died 3 times" in result.stderr
    assert len(lines(tmp_path / "kills")) == 3
    assert sorted(lines(tmp_path / "ran")) == ["0", "1", "2", "bystander"]
    (tmp_path / "mended").touch()
    farm(commands, "--journal", "j", "--resume-failed")
