"""Sorts beyond `memory`: NumPy's order for arrays, and the bytes of a sort in memory for tables."""

import gzip
import os
import random
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from conftest import wait_until
from sorting import Cases, assert_same_bits, awkward, stable_order

RANKS = [None, 2, 3]
LEAST = "--memory=8M"


@pytest.mark.parametrize("ranks", RANKS)
def test_arrays(troupe, tmp_path, ranks):
    """A merge takes 8 runs here, so the first array needs an earlier merge of some."""
    cases = Cases(troupe, tmp_path)
    cases.add(awkward("f8", 2_500_000), memory="8M")
    cases.add(awkward(">i2", 1_500_000), memory="8M", descending=True)
    cases.add(awkward("f4", 3_000_000), with_indices=False, memory="8M")
    cases.add(np.asfortranarray(awkward("f4", (3, 600_000))), memory="8M")
    cases.add(np.zeros(1_500_000, "u1"), memory="8M")
    cases.add(np.arange(1_500_000, 0, -1), memory="8M")
    cases.add(awkward("i8", (3000, 500)), memory="8M")
    for report in cases.check(ranks=ranks).json["actors"].values():
        assert report["largest_share"] <= 1.25 * report["items"] / (ranks or 1)


@pytest.mark.parametrize("ranks", [None, 2])
@pytest.mark.parametrize("size", [3 * 2**18, 1_000_001])
@pytest.mark.parametrize("flag", ["--dtype=float64", "--format=npy"])
def test_an_array_from_a_pipe(troupe, tmp_path, flag, size, ranks):
    """The first size is a whole number of runs."""
    keys = awkward("f8", size)
    np.save(tmp_path / "in.npy", keys)
    given = (tmp_path / "in.npy").read_bytes() if "npy" in flag else keys.tobytes()
    troupe("sort", "-", flag, LEAST, "-o", "out", "--indices=at", stdin=given, ranks=ranks)
    for name, expected in [("at", stable_order(keys)), ("out", keys[stable_order(keys)])]:
        found = np.frombuffer((tmp_path / name).read_bytes()[-8 * size :], expected.dtype)
        assert_same_bits(found, expected)


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    """Many ties, keys of several words, quoted lines, and long rows that sort side by side."""
    rng = random.Random(5)
    notes = ["", "plain", '"two\r\nlines, quoted"', "x" * 90]
    rows = [
        f"{rng.randrange(900) / 4},a common start {rng.randrange(3000)},{rng.choice(notes)}\r\n"
        for _ in range(500_000)
    ]
    for at in range(1000, 300_000, 1000):
        rows[at] = f",z,{'y' * 9000}\r\n"
    path = tmp_path_factory.mktemp("table") / "in.csv"
    path.write_bytes(("amount,word,note\r\n" + "".join(rows)).encode())
    path.with_suffix(".csv.gz").write_bytes(gzip.compress(path.read_bytes(), 1))
    return path


@pytest.mark.parametrize("by", ["--by=amount:desc", "--by=word:text --by=amount"])
def test_tables(troupe, tmp_path, table, by):
    def outputs(source, *flags, **options):
        done = troupe("sort", source, *by.split(), "-o", "out", "--indices=at", *flags, **options)
        warnings = re.findall(r"warning: .*?(:\d+:.*)", done.stderr)
        return (tmp_path / "out").read_bytes(), (tmp_path / "at").read_bytes(), warnings

    expected = outputs(table)
    for ranks in RANKS:
        assert outputs(table, LEAST, ranks=ranks) == expected, ranks
    assert outputs(table, "--memory=70M", ranks=3) == expected
    assert outputs(f"{table}.gz", LEAST, ranks=3) == expected
    assert outputs("-", LEAST, stdin=table.read_bytes()) == expected


def test_parts_that_cannot_write_send_their_output(troupe, tmp_path, table):
    troupe("sort", table, "--by=amount", "-o", "expected")
    os.mkfifo(tmp_path / "pipe")
    with subprocess.Popen(["cmp", "pipe", "expected"], cwd=tmp_path) as reader:
        troupe("sort", table, "--by=amount", LEAST, "-o", "pipe", ranks=3)
        assert reader.wait(60) == 0


def test_a_bad_row_after_the_first_run_is_named(troupe, tmp_path):
    (tmp_path / "in.csv").write_text("n\n" + "1\n" * 900_000 + "one\n")
    assert "in.csv:900002:1" in troupe("sort", "in.csv", LEAST, "-o", "out", status=2).stderr


@pytest.mark.parametrize("name", ["in.csv", "in.npy"])
def test_memory_stays_near_the_limit(execute, troupe_binary, root, tmp_path, name):
    keys = np.random.default_rng(1).random(2**24, "f4")
    np.save(tmp_path / "in.npy", keys)
    (tmp_path / "in.csv").write_text("".join(f"{key}\n" for key in keys[:5000]) * 600)
    watcher = [sys.executable, root / "apps/bench/support/peak.py", "peaks", troupe_binary]
    for limit in ["4G", "16M"]:
        execute(
            *watcher, "sort", name, "-o", "out", "--indices=at", f"--memory={limit}", "--threads=2"
        )
    free, limited = (int(line) / 1024 for line in (tmp_path / "peaks").open())
    assert limited < 16 + 80 < 200 < free


@pytest.mark.parametrize(("name", "limit"), [("large.npy", "8.0"), ("small.csv", r"[0-7]\.\d")])
def test_the_least_limit_that_is_named_will_do(troupe, tmp_path, name, limit):
    np.save(tmp_path / "large.npy", np.zeros(2**21, "f4"))
    (tmp_path / "small.csv").write_text("1\n" * 30_000)
    refusal = troupe("sort", name, "--memory=1M", "-o", "out", status=2).stderr
    least = re.search(rf"needs ({limit}) MiB of memory .* 1\.0 MiB", refusal)[1]
    troupe("sort", name, f"--memory={least}M", "-o", "out")


def test_a_missing_folder_is_refused_before_the_work(troupe):
    done = troupe("sort", "-", "-o", "-", "--temp-dir=absent", stdin="1\n", status=2)
    assert re.search("absent.*No such file", done.stderr)


def test_a_killed_sort_leaves_no_file(troupe_binary, tmp_path):
    def spilled():
        files = Path(f"/proc/{process.pid}/fd").iterdir()
        return sum(each.stat().st_size for each in files if "/spill/" in str(each.resolve()))

    (tmp_path / "spill").mkdir()
    words = [troupe_binary, "sort", "-", "--dtype=int32", LEAST, "--temp-dir=spill", "-o", "-"]
    with subprocess.Popen(words, stdin=subprocess.PIPE, cwd=tmp_path) as process:
        process.stdin.write(bytes(20_000_000))
        wait_until(lambda: spilled() > 10_000_000, process)
        process.kill()
    assert not list((tmp_path / "spill").iterdir())


def test_progress_gives_each_phase_and_then_clears_its_line(execute, troupe_binary, table):
    terminal = [sys.executable, "-c", "import pty, sys; pty.spawn(sys.argv[1:])"]
    words = ["sort", table, "--by=amount", LEAST, "-o", "out"]
    shown = execute(*terminal, troupe_binary, *words).stdout
    assert {"reading", "sorting", "merging"} <= set(re.findall(r"sort: ([a-z]+)", shown))
    assert shown.endswith("\r\x1b[Ksort: 500000 items, auto picked cpu\r\n")
