"""--study: a search that is killed, resumed, extended and replayed."""

import os
import random
import shutil
import signal
import struct
import subprocess
from pathlib import Path

import pytest
from conftest import lines, ranks_of, wait_until
from searches import BOWL, SEARCH, rows, write_program

STUDY = [*SEARCH, "--study=a.study"]
HEADER, RECORD, CONTENT = 12, 32, 24


@pytest.fixture(autouse=True)
def bowl(tmp_path):
    write_program(tmp_path / "bowl", BOWL)


def recorded(path):
    """The numbers of the finished trials, by the layout in docs/reference/formats.md."""
    stored = path.read_bytes()[HEADER:] if path.exists() else b""
    ends = range(RECORD, len(stored) + 1, RECORD)
    data = b"".join(stored[end - RECORD : end - RECORD + CONTENT] for end in ends)
    numbers = []
    while data and len(data) >= (size := 4 + struct.unpack_from("<I", data)[0]):
        if data[4] == 3:
            numbers.append(struct.unpack_from("<Q", data, 5)[0])
        data = data[-(-size // CONTENT) * CONTENT :]
    return numbers


def take_calls(folder):
    calls = [int(line) for line in lines(folder / "calls")]
    (folder / "calls").unlink(missing_ok=True)
    return calls


def is_unlocked(path):
    return subprocess.run(["flock", "-n", path, "true"], check=False).returncode == 0


@pytest.mark.parametrize(
    "mode",
    ["", "--async", "--algorithm=jso", "--algorithm=cmaes --async", "--constraint=a+k>=1 --async"],
)
def test_kills_repeat_no_recorded_trial(troupe, troupe_binary, mpirun, tmp_path, mode):
    dice = random.Random(mode)
    study, table = tmp_path / "a.study", tmp_path / "all.csv"
    flags = [*STUDY, *mode.split(), "--threads=2"]
    environment = {**os.environ, "PAUSE": "1"}
    for ranks, budget in ((1, 200), (3, 200), (2, 260)):
        before = recorded(study)
        words = [mpirun, "-n", str(ranks), troupe_binary, *flags, f"--evaluations={budget}"]
        enough = len(before) + dice.randrange(5, 30)
        with subprocess.Popen(words, cwd=tmp_path, env=environment) as job:
            try:
                wait_until(lambda enough=enough: len(recorded(study)) >= enough, job)
                os.kill(dice.choice(ranks_of(job)), signal.SIGKILL)
                assert job.wait(60) != 0
            finally:
                job.terminate()
        wait_until(lambda: is_unlocked(study))
        assert not set(take_calls(tmp_path)) & set(before)

    before = recorded(study)
    troupe(*flags, "--evaluations=260", ranks=2)
    assert not set(take_calls(tmp_path)) & set(before)
    assert sorted(recorded(study)) == list(range(260))
    shorter = table.read_bytes()
    result = troupe(*flags, "--evaluations=283", ranks=3)
    assert set(take_calls(tmp_path)) <= set(range(260, 283))
    whole, file = table.read_bytes(), study.read_bytes()
    assert whole.startswith(shorter)
    assert len({(row["a"], row["k"]) for row in rows(table)}) == 283
    for ranks in (None, 1, 2, 3):
        table.unlink()
        replayed = troupe(*flags, "--evaluations=283", ranks=ranks)
        assert (table.read_bytes(), study.read_bytes()) == (whole, file)
        assert replayed.json["best_x"] == result.json["best_x"]
        assert take_calls(tmp_path) == []


@pytest.mark.parametrize("algorithm", ["surrogate", "cmaes"])
def test_an_extended_study_equals_one_longer_search(troupe, tmp_path, algorithm):
    flags = [f"--algorithm={algorithm}", "--evaluations=90"]
    troupe(*SEARCH, *flags)
    unbroken = (tmp_path / "all.csv").read_text()
    troupe(*STUDY, flags[0], "--evaluations=37")
    assert "Going on from 37 trials in a.study" in troupe(*STUDY, *flags).stderr
    assert (tmp_path / "all.csv").read_text() == unbroken


def test_a_formula_can_have_a_study(troupe):
    flags = ["evolve", "--expr=(a-1)^2+abs(b)", "--param=a=log:0.1:9", "--param=b=real:-1:2"]
    plain = troupe(*flags, "--evaluations=60", "--csv=-").stdout
    troupe(*flags, "--evaluations=20", "--study=a.study")
    assert troupe(*flags, "--evaluations=60", "--csv=-", "--study=a.study").stdout == plain
    longer = troupe(*flags, "--evaluations=1200", "--study=a.study", "--json")
    assert longer.json["algorithm"] == "surrogate"


@pytest.mark.parametrize("mode", [[], ["--async"]])
@pytest.mark.parametrize("rule", ["--target=0.001", "--stall=12", "--param=c=choice:p,q"])
def test_a_study_that_ended_early_replays_to_the_same_end(troupe, tmp_path, mode, rule):
    flags = [*STUDY, rule, *mode, "--threads=4"]
    if "choice" in rule:
        flags[1:3] = ["--command=./bowl {evaluation} 0.5 {k} {c}"]
    first, table = troupe(*flags).json, (tmp_path / "all.csv").read_text()
    assert first["stopped_by"] != "budget"
    take_calls(tmp_path)
    assert troupe(*flags, ranks=2).json["stopped_by"] == first["stopped_by"]
    assert ((tmp_path / "all.csv").read_text(), take_calls(tmp_path)) == (table, [])


@pytest.mark.parametrize("mode", [[], ["--async"]])
def test_an_interrupted_study_gives_its_table_so_far(troupe, troupe_binary, tmp_path, mode):
    words = [troupe_binary, *STUDY, *mode, "--evaluations=900", "--threads=3"]
    with subprocess.Popen(words, cwd=tmp_path, env={**os.environ, "PAUSE": "1"}) as job:
        try:
            wait_until(lambda: len(recorded(tmp_path / "a.study")) >= 20, job)
            assert "another search is using this study" in troupe(*words[1:], status=2).stderr
            job.send_signal(signal.SIGINT)
            assert job.wait(60) != 0
        finally:
            job.kill()
    finished = sorted(recorded(tmp_path / "a.study"))
    troupe(*words[1:], "--wall-time=0")
    listed = rows(tmp_path / "all.csv")
    assert [int(row["evaluation"]) for row in listed] == finished
    assert {row["failure"] for row in listed} <= {"", "exit status 1: no luck"}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("real:0:1", "real:0:2", "search.space.a.real was [0.0, 1.0] and is now [0.0, 2.0]"),
        ("int:0:9", "logint:1:9", "search.space.k.int was [0.0, 9.0] and is now not set"),
        ("./bowl", "sh bowl", "objective.task.shell was "),
        ("--json", "--maximize", "search.maximize was false and is now true"),
        ("--json", "--async", "search.async was false and is now true"),
        ("--json", "--seed=1", "job.seed was 0 and is now 1"),
        ("=20", "=19", "the study has 20 trials already"),
    ],
)
def test_another_search_is_refused(troupe, tmp_path, old, new, message):
    flags = [*STUDY, "--evaluations=20"]
    troupe(*flags)
    file = (tmp_path / "a.study").read_bytes() + b"torn"
    (tmp_path / "a.study").write_bytes(file)
    errors = troupe(*(each.replace(old, new) for each in flags), ranks=2, status=2).stderr
    assert "a.study: " in errors
    assert message in errors
    assert (tmp_path / "a.study").read_bytes() == file
    troupe(*flags, "--timeout=99", "--retries=1")


@pytest.mark.parametrize("cut", [1, RECORD, RECORD + 5])
def test_a_torn_last_record_is_dropped_with_a_warning(troupe, tmp_path, cut):
    troupe(*STUDY, "--evaluations=20")
    study, table = tmp_path / "a.study", (tmp_path / "all.csv").read_text()
    last = recorded(study)[-1]
    study.write_bytes(study.read_bytes()[:-cut])
    take_calls(tmp_path)
    assert "the last record was torn" in troupe(*STUDY, "--evaluations=20", "--quiet").stderr
    assert ((tmp_path / "all.csv").read_text(), take_calls(tmp_path)) == (table, [last])
    assert "torn" not in troupe(*STUDY, "--evaluations=20").stderr


def test_damage_and_other_files_are_refused_and_kept(troupe, tmp_path):
    troupe(*STUDY, "--evaluations=8")
    study = tmp_path / "a.study"
    good = study.read_bytes()
    for at in random.Random(1).sample(range(len(good) - RECORD), 20):
        bad = good[:at] + bytes([good[at] ^ 4]) + good[at + 1 :]
        study.write_bytes(bad)
        assert "a.study" in troupe(*STUDY, status=2).stderr
        assert study.read_bytes() == bad
    study.write_text("evaluation,value\n")
    assert "is not a search's study" in troupe(*STUDY, status=2).stderr


@pytest.mark.parametrize("mode", [[], ["--async"]])
@pytest.mark.parametrize(("lifetime", "cause"), [(0, "have failed"), (30, "no longer works")])
def test_the_failures_of_a_broken_command_are_tried_again(troupe, tmp_path, mode, lifetime, cause):
    breaking = f'[ "$(wc -l < calls)" -gt {lifetime} ] && exit 9\ncase'
    write_program(tmp_path / "bowl", BOWL.replace("case", breaking))
    assert cause in troupe(*STUDY, *mode, "--threads=1", status=1).stderr
    write_program(tmp_path / "bowl", BOWL)
    assert troupe(*STUDY, *mode).json["evaluations"] == 200
    assert {row["failure"] for row in rows(tmp_path / "all.csv")} <= {"", "exit status 1: no luck"}


def test_a_study_of_the_first_version_opens(troupe, tmp_path):
    here = Path(__file__).parent
    shutil.copy(here / "version-1.study", tmp_path / "a.study")
    troupe(*STUDY, "--async", "--evaluations=24")
    assert lines(tmp_path / "all.csv")[:17] == lines(here / "version-1.csv")
    assert sorted(take_calls(tmp_path)) == list(range(16, 24))


JOB = """
job.checkpoint = "saved"
[actors.search]
kind = "evolve"
evaluations = 150
space.a.real = [0, 1]
space.k.int = [0, 9]
uses.evaluate = "trials"
csv = "all.csv"
[actors.trials]
kind = "tasks"
task = { kind = "command", shell = "./bowl {evaluation} {a} {k}" }
[actors]
order = { kind = "sort", in.items = "search.scored", output = "sorted.csv" }
"""


@pytest.mark.parametrize("keys", ["async=true", "study=a.study", "async=true study=a.study"])
def test_a_checkpoint_gives_the_next_actor_each_trial_once(troupe, tmp_path, keys):
    (tmp_path / "job.toml").write_text(JOB)
    flags = ["run", "job.toml", "--resume", "--threads=2"]
    flags += [f"--set=search.{each}" for each in keys.split()]
    for ranks in (None, 2):
        troupe(*flags, "--time-limit=0.3", env={"PAUSE": "5"}, ranks=ranks, status=75)
    assert take_calls(tmp_path)
    troupe(*flags, ranks=3)
    assert len(take_calls(tmp_path)) < 150
    listed = rows(tmp_path / "all.csv")
    assert [int(row["evaluation"]) for row in listed] == list(range(150))
    good = sorted((row["evaluation"], row["a"]) for row in listed if not row["failure"])
    assert sorted((row["evaluation"], row["a"]) for row in rows(tmp_path / "sorted.csv")) == good
