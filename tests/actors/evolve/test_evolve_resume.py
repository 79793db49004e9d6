"""A search that is stopped and resumed equals one that never was."""

import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from conftest import wait_until

SAME = ("best_value", "best_x", "evaluations", "failed", "history", "stopped_by")
ALGORITHMS = ["jso", "cmaes", "genetic"]

# While the file `hold` exists, the calls after the first 25 never end.
SCORE = """#!/bin/sh
echo >> started
if [ -e hold ] && [ "$(wc -l < started)" -gt 25 ]; then touch held; exec sleep 600; fi
test "$2" != 2 && echo "$1"
"""


def command_search(algorithm):
    flags = ["evolve", "--command=./score {a} {k}", "--param=a=real:-1:1", "--param=k=int:0:5"]
    return [
        *flags,
        "--evaluations=60",
        "--population=10",
        f"--algorithm={algorithm}",
        "--csv=a.csv",
    ]


@pytest.fixture
def score(tmp_path):
    (tmp_path / "score").write_text(SCORE)
    (tmp_path / "score").chmod(0o755)


def stop_in_mid_generation(troupe_binary, folder, algorithm):
    """Leaves a checkpoint in `saved`, taken while an evaluation fills the only thread."""
    (folder / "hold").touch()
    words = [troupe_binary, *command_search(algorithm), "--threads=1", "--checkpoint=saved"]
    with subprocess.Popen(words, cwd=folder) as process:
        try:
            wait_until((folder / "held").exists, process)
            process.send_signal(signal.SIGUSR1)
            assert process.wait(60) == 75
        finally:
            process.kill()
    for name in ("hold", "started"):
        (folder / name).unlink()


def outcome(result, *files):
    return [result.json[key] for key in SAME], [file.read_bytes() for file in files]


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.usefixtures("score")
def test_finished_evaluations_are_kept(troupe, troupe_binary, tmp_path, algorithm):
    flags = [*command_search(algorithm), "--json"]
    stop_in_mid_generation(troupe_binary, tmp_path, algorithm)
    assert not (tmp_path / "a.csv").exists()
    resumed = outcome(troupe(*flags, "--checkpoint=saved", "--resume", ranks=3), tmp_path / "a.csv")
    # Whole generations alone would leave 40. The last answer may have been on its way.
    assert len((tmp_path / "started").read_text()) in (35, 36)
    assert resumed == outcome(troupe(*flags), tmp_path / "a.csv")


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.usefixtures("score")
def test_a_checkpoint_of_the_first_release_still_resumes(troupe, tmp_path, algorithm):
    """`stop_in_mid_generation` made these. Later points may depend on the instruction set."""
    shutil.copytree(Path(__file__).parent / "actor_checkpoints" / algorithm, tmp_path / "saved")
    result = troupe(*command_search(algorithm), "--json", "--checkpoint=saved", "--resume")
    assert result.json["evaluations"] == 60
    assert len((tmp_path / "started").read_text()) == 35
    assert len((tmp_path / "a.csv").read_text().splitlines()) == 61


JOB = """
[actors.search]
kind = "evolve"
expr = "sum(k,1,{terms}, sum(i,0,n-1, sqrt(x[i] + 4) * sin(k * x[i])))"
dim = 4
bounds = [-5, 5]
evaluations = {evaluations}
algorithm = "{algorithm}"
population = 200
csv = "all.csv"

[actors.best]
kind = "topk"
k = 20
smallest = true
in.items = "search.scored"
output = "best.csv"
"""


@pytest.mark.parametrize(
    ("algorithm", "terms", "evaluations"),
    [*((name, 2000, 30_000) for name in ALGORITHMS), ("jso", 100_000, 600)],
)
def test_an_expression_resumes_on_other_ranks(troupe, tmp_path, algorithm, terms, evaluations):
    text = JOB.format(algorithm=algorithm, terms=terms, evaluations=evaluations)
    (tmp_path / "job.toml").write_text(text)
    files = [tmp_path / "all.csv", tmp_path / "best.csv"]
    flags = ["run", "job.toml", "--json", "--checkpoint=saved", "--resume"]
    for ranks in (None, 2):
        troupe(*flags, "--time-limit=0.001", "--threads=1", ranks=ranks, status=75)
    assert "was 0 and is now 1" in troupe(*flags, "--set=job.seed=1", status=2).stderr
    resumed = outcome(troupe(*flags, "--threads=2", ranks=3), *files)
    assert resumed == outcome(troupe("run", "job.toml", "--json"), *files)


def test_a_space_in_another_order_is_refused(troupe, tmp_path):
    head = '[actors.search]\nkind = "evolve"\nexpr = "sum(k,1,100000, sin(k*a) + b)"\n'
    a, b = (f"space.{name} = {{ real = [0, 1] }}\n" for name in "ab")
    flags = ["run", "job.toml", "--checkpoint=saved", "--resume", "--time-limit=0.001"]
    (tmp_path / "job.toml").write_text(head + a + b)
    troupe(*flags, status=75)
    (tmp_path / "job.toml").write_text(head + b + a)
    assert "search.space was [{ a = " in troupe(*flags, status=2).stderr
