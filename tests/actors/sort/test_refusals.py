"""Bad input and failures of `sort` and `topk`: the cause is named once, and nothing is lost."""

import contextlib
import gzip
import io
import os
import re
import subprocess

import numpy as np
import pytest
from sorting import job_text


def npy(shape="(3,)", descr="'<f4'", data=12, version=b"\1\0"):
    text = f"{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}}}\n".encode()
    return b"\x93NUMPY" + version + len(text).to_bytes(2, "little") + text + bytes(data)


def archive():
    file = io.BytesIO()
    np.savez(file, a=np.zeros(3))
    return file.getvalue()


@pytest.fixture
def refused(troupe, tmp_path):
    """Runs a command that must end with status 2 and leave the old output alone."""
    (tmp_path / "out").write_text("old")

    def run(*words, **options):
        stderr = troupe(*words, "-o", "out", status=2, **options).stderr
        assert (tmp_path / "out").read_text() == "old"
        assert not list(tmp_path.glob(".troupe-*"))
        return stderr

    return run


BAD_FILES = {
    "it is empty": b"",
    "does not start as an .npy file": b"1,2,3\n4,5,6\n",
    ".npz archive": archive(),
    "cut short within its .npy header": npy()[:30],
    "cut short: the shape (3) takes 12 bytes of data, and there are 11": npy(data=11),
    "too long: the shape (3) takes 12 bytes of data, and there are 16": npy(data=16),
    "version 4.0": npy(version=b"\4\0"),
    "header claims 4294967295 bytes": b"\x93NUMPY\2\0\xff\xff\xff\xff",
    "expected a size": npy("(-3,)"),
    "shape (4294967296, 4294967296) is too large": npy("(4294967296, 4294967296)"),
    "a single number": npy("()", data=4),
    "type '<c8' cannot be sorted": npy(descr="'<c8'"),
    "type '|O' cannot be sorted": npy(descr="'|O'"),
    "type '' cannot be sorted": npy(descr="''"),
    "named fields": npy(descr="[('a', '<f4')]"),
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_bad_npy_file(refused, tmp_path, cause):
    (tmp_path / "in.npy").write_bytes(BAD_FILES[cause])
    assert re.search(rf"in\.npy: .*{re.escape(cause)}", refused("sort", "in.npy"))


def test_a_cut_file_is_named_once_on_several_ranks(refused, tmp_path):
    (tmp_path / "in.npy").write_bytes(npy(data=11))
    assert refused("sort", "in.npy", ranks=3).count("cut short") == 1


def test_an_array_is_not_sorted_as_lines_of_text(refused, troupe, tmp_path):
    assert "say --format npy" in refused("sort", "-", stdin=npy())
    (tmp_path / "in.npy.gz").write_bytes(gzip.compress(npy()))
    assert "give it unpacked" in refused("sort", "in.npy.gz")
    (tmp_path / "raw").write_bytes(np.random.default_rng(0).random(1000, "f4").tobytes())
    assert "binary data" in refused("sort", "raw")
    for cell, flags in [("b\0", []), ("b" + "\0" * 20, ["--format=csv"])]:
        done = troupe("sort", "-", "-o", "-", *flags, stdin=f"n\n{cell}\na\n")
        assert done.stdout == f"n\na\n{cell}\n"


def test_a_stream_of_the_wrong_size(refused):
    assert "cut short" in refused("sort", "-", "--format=npy", stdin=npy(data=11))
    assert "too long" in refused("sort", "-", "--format=npy", stdin=npy(data=13))
    assert "7 bytes are no whole" in refused("topk", "-", "--dtype=int32", "-k1", stdin=bytes(7))
    assert "number of items, 2" in refused("topk", "-", "--dtype=int32", "-k3", stdin=bytes(8))


@pytest.mark.parametrize(("k", "ranks"), [(4, None), (-1, None), (4, 2), (2**62, None)])
def test_k_out_of_range(refused, tmp_path, k, ranks):
    (tmp_path / "in.npy").write_bytes(npy())
    message = f"k is {k}, but it must be from 0 to the number of items, 3"
    assert refused("topk", "in.npy", "-k", k, ranks=ranks).count(message) == 1


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["absent.npy"], "absent.npy: cannot open"),
        (["in.npy", "--by", "1"], "'by' is for tables"),
        (["unnamed", "--delimiter", ";"], "'delimiter' is for tables"),
        (["in.npy", "--row-length", "3"], "'row_length' is for raw files"),
        (["in.npy", "--memory", "5"], "a number and a unit"),
        (["in.npy", "--indices", "out"], "would both write"),
        (["raw"], "say --dtype TYPE for raw numbers"),
        (["raw", "--format", "raw"], "needs a 'dtype'"),
        (["raw", "--dtype", "float64"], "12 bytes are no whole number of float64 items"),
        (["raw", "--dtype", "int32", "--row-length", "2"], "3 items are no whole number of rows"),
    ],
)
def test_bad_flags(refused, tmp_path, flags, cause):
    (tmp_path / "in.npy").write_bytes(npy())
    (tmp_path / "unnamed").write_bytes(npy())
    (tmp_path / "raw").write_bytes(bytes(12))
    assert cause in refused("sort", *flags)


@pytest.mark.parametrize(
    ("actors", "cause"),
    [
        ({"a": {"kind": "sort", "input": "in.npy"}}, "needs an 'output'"),
        ({"a": {"kind": "topk", "k": -1}}, "k is -1"),
        ({"a": {"kind": "topk", "k": 1, "indices": "at"}}, "'indices' is for files"),
        (
            {
                "a": {"kind": "topk", "k": 1, "input": "in.npy"},
                "b": {"kind": "topk", "k": 1, "in.items": "a.best"},
            },
            "not from a file",
        ),
    ],
)
def test_bad_jobs(troupe, tmp_path, actors, cause):
    (tmp_path / "in.npy").write_bytes(npy())
    (tmp_path / "job.toml").write_text(job_text(actors))
    assert cause in troupe("run", "job.toml", status=2).stderr


@pytest.mark.parametrize("keys", [{}, {"input": "in.npy", "in.items": "b.best"}])
def test_check_wants_exactly_one_input(troupe, tmp_path, keys):
    (tmp_path / "job.toml").write_text(job_text({"a": {"kind": "sort", "output": "out", **keys}}))
    assert "either an 'input' file or 'in.items'" in troupe("check", "job.toml", status=2).stderr


def test_check_refuses_a_checkpoint_for_a_file(troupe, tmp_path):
    actors = {"a": {"kind": "sort", "input": "in.npy", "output": "out"}}
    (tmp_path / "job.toml").write_text(job_text(actors))
    done = troupe("check", "job.toml", "--set=job.checkpoint=saved", status=2)
    assert "sorting a file takes no checkpoints" in done.stderr


def test_standard_input_is_not_taken_for_empty_on_another_rank(troupe, tmp_path):
    actors = {"a": {"kind": "sort", "input": "-", "output": "out", "on": 1}}
    (tmp_path / "job.toml").write_text(job_text(actors))
    done = troupe("run", "job.toml", stdin="n\n1\n", ranks=2, status=2)
    assert "only rank 0 has standard input" in done.stderr
    assert not (tmp_path / "out").exists()


def test_data_that_cannot_fit_is_refused_with_the_amount(refused, troupe, tmp_path):
    with (tmp_path / "sparse").open("wb") as file:
        file.truncate(2**42)
    words = ["sparse", "--dtype=int8"]
    stderr = troupe("sort", *words, "--temp-dir=.", "-o", "out", status=1).stderr
    assert re.search(r"has only .* free; the sort needs about 16\.0 TiB", stderr)
    assert re.search(r"needs \d+\.\d TiB of memory", refused("topk", *words, "-k", 2**41))
    (tmp_path / "sparse").unlink()
    np.save(tmp_path / "in.npy", np.zeros(2**21, "f4"))
    stderr = refused("sort", "in.npy", "--memory=1M", ranks=2)
    assert re.search(r"needs \d+\.\d MiB of memory .* 1\.0 MiB", stderr)
    troupe("sort", "in.npy", "--memory=64M", "-o", "out", ranks=2)


@pytest.mark.parametrize("ranks", [None, 2])
def test_a_full_disk_leaves_the_old_outputs(execute, troupe_binary, tmp_path, ranks):
    """The limit lies within the last rank's part of the indices."""
    np.save(tmp_path / "in.npy", np.zeros(3 * 2**20, "f2"))
    for name in ["out", "at"]:
        (tmp_path / name).write_text("old")
    limited = ["bash", "-c", 'trap "" XFSZ; ulimit -f 20000; exec "$@"', "-", troupe_binary]
    flags = ["in.npy", "-o", "out", "--indices", "at"]
    assert "at: cannot write" in execute(*limited, "sort", *flags, ranks=ranks, status=1).stderr
    assert [(tmp_path / name).read_text() for name in ["out", "at"]] == ["old", "old"]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["at", "in.npy", "out"]


def test_a_single_process_that_is_killed_leaves_no_file(troupe_binary, tmp_path):
    try:
        os.close(os.open(tmp_path, os.O_TMPFILE | os.O_WRONLY))
    except OSError:
        pytest.skip("this file system has no nameless files")
    command = [troupe_binary, "sort", "-", "--format=npy", "-o", tmp_path / "out"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        # More than a pipe holds, so this returns only once the rows are being read and written.
        process.stdin.write(npy("(4000, 1000)", data=2**21))
        process.stdin.flush()
        process.kill()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("flag", "start"),
    [("--format=npy", None), ("--format=npy", npy(data=5)), ("--dtype=int8", b"1")],
    ids=["no writer", "npy", "raw"],
)
def test_a_silent_pipe_does_not_outlast_the_job(troupe, tmp_path, flag, start):
    os.mkfifo(tmp_path / "pipe")
    with contextlib.ExitStack() as writers:
        if start:
            writers.enter_context((tmp_path / "pipe").open("r+b", buffering=0)).write(start)
        done = troupe("sort", "pipe", flag, "-o", "out", "--time-limit", 0.2, status=1)
    assert "time limit" in done.stderr
