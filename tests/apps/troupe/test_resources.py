"""A machine that runs short gives a message and status 1."""

import pytest

JOBS = {
    "train": "train data.vw -f model",
    "sort": "sort data.csv -o sorted.csv",
    "farm": "farm commands",
    "evolve": "evolve --expr=x[0] --dim=1 --bounds=0:1 --checkpoint=saved --resume",
}


@pytest.fixture(autouse=True)
def _inputs(tmp_path):
    (tmp_path / "data.vw").write_text("".join(f"1 | a{n}\n" for n in range(2000)))
    (tmp_path / "data.csv").write_text("n\n" + "".join(f"{n}\n" for n in range(2000)))
    (tmp_path / "commands").write_text("true\n")


@pytest.mark.parametrize("name", JOBS)
def test_no_limit_on_memory_makes_a_job_crash_or_hang(execute, troupe_binary, name):
    def loads(mebibytes):
        limited = ["prlimit", f"--as={mebibytes << 20}", troupe_binary, "--version"]
        return execute(*limited, status=None).returncode == 0

    # Below this, the system cannot even load the MPI's libraries.
    least = next(filter(loads, range(30, 1000, 2)))
    messages = ""
    for mebibytes in range(least, least + 80, 2):
        words = [troupe_binary, *JOBS[name].split(), "--threads=2", "--quiet"]
        result = execute("prlimit", f"--as={mebibytes << 20}", *words, status=None, timeout=20)
        assert result.returncode in (0, 1), (mebibytes, result)
        assert ("troupe: " in result.stderr) == (result.returncode == 1), (mebibytes, result)
        messages += result.stderr
    assert "cannot start a thread" in messages


@pytest.mark.parametrize("name", ["train", "sort"])
def test_a_limit_on_the_size_of_files_keeps_the_old_output(execute, troupe_binary, tmp_path, name):
    words = JOBS[name].split()
    (tmp_path / words[-1]).write_text("old")
    errors = execute("prlimit", "--fsize=1000", troupe_binary, *words, status=1).stderr
    assert f"{words[-1]}: cannot write: File too large" in errors
    assert (tmp_path / words[-1]).read_text() == "old"


def test_an_empty_tmpdir_is_not_the_root_folder(execute, troupe_binary):
    sort = 'prlimit --fsize=1000 "$0" sort - --dtype=int32 --memory=8M -o -'
    script = f"head -c 20000000 /dev/zero | {sort}"
    errors = execute("sh", "-c", script, troupe_binary, env={"TMPDIR": ""}, status=1).stderr
    assert "temporary file in /var/tmp: " in errors
