"""Under mpirun, everything appears once and every rank has the same exit status."""

import pytest
from conftest import IS_MPICH, RANK

# Records each rank's status and hides it from mpirun, which would end the others at the first.
RECORDER = f'"$@"; echo $? > status.{RANK}'


@pytest.fixture(autouse=True)
def files(tmp_path):
    (tmp_path / "d.vw").write_text("1 | x y\n-1 | y z\n")
    (tmp_path / "bad.vw").write_text("1 | x y\n-1 | y:1,5\n")
    (tmp_path / "bad.toml").write_text('[actors.a]\nkind = "learn.raeder"\n')


@pytest.mark.parametrize("ranks", [1, 2, 3])
def test_results_appear_once(troupe, ranks):
    result = troupe("train", "d.vw", "--json", "--quiet", ranks=ranks)
    assert len(result.stdout.splitlines()) == 1
    assert (result.json["ranks"], result.json["examples"]) == (ranks, 2)


@pytest.mark.parametrize(
    ("words", "ranks", "status"),
    [
        ("--help", 2, 0),
        ("train d.vw --print-job", 3, 0),
        ("train d.vw --lda 3", 3, 2),
        ("run bad.toml", 2, 2),
        ("train bad.vw --quiet", 3, 2),
        ("train absent.vw --quiet", 2, 2),
    ],
)
def test_ranks_answer_as_one_process_does(
    execute, troupe, troupe_binary, tmp_path, words, ranks, status
):
    alone = troupe(*words.split(), status=status)
    together = execute("sh", "-c", RECORDER, "sh", troupe_binary, *words.split(), ranks=ranks)
    assert (together.stdout, together.stderr) == (alone.stdout, alone.stderr)
    assert [file.read_text() for file in tmp_path.glob("status.*")] == [f"{status}\n"] * ranks


def test_the_message_gets_out_before_mpirun_ends_the_ranks(troupe):
    result = troupe("run", "bad.toml", ranks=3, status=2)
    message = "bad.toml:2:1: unknown kind 'learn.raeder'; did you mean 'learn.reader'?\n"
    assert result.stderr.count(message) == 1


def test_a_failed_job_has_status_1(troupe):
    result = troupe("train", "d.vw", "--quiet", "-p", "/dev/full", ranks=2, status=1)
    assert result.stderr.count("No space left on device") == 1


def test_check_knows_the_ranks(troupe, root):
    words = ["check", root / "configs/train.toml", "--set", "learner.on=2"]
    assert "no rank 2 in a run on 2 ranks" in troupe(*words, ranks=2, status=2).stderr
    assert troupe(*words, ranks=3).stdout.count("no mistakes") == 1


@pytest.mark.parametrize("name", ["-", "/dev/stdin"])
def test_a_job_on_standard_input_is_refused(troupe, name):
    job = troupe("train", "d.vw", "--print-job").stdout
    result = troupe("run", name, stdin=job, ranks=2, status=2)
    # Other launchers give the other ranks an empty file, or a copy.
    reason = "need the job in a file" if name == "-" or IS_MPICH else "(on rank 1)"
    assert result.stderr.count(reason) == 1


@pytest.mark.parametrize(
    ("other", "message"),
    [("-b 9", "ranks 0 and 1 have different jobs"), ("-b x", "must be an integer")],
)
def test_ranks_that_disagree_stop(troupe, troupe_binary, other, message):
    second = [":", "-n", 1, troupe_binary, "train", "d.vw", *other.split()]
    assert troupe("train", "d.vw", *second, ranks=1, status=2).stderr.count(message) == 1
