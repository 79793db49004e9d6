"""What commit 090125b stored still gives what that commit gave.

The files in released/ are its output for the commands here. Never write them again.
"""

import shutil
from pathlib import Path

import pytest

RELEASED = Path(__file__).parent / "released"

MODELS = {
    "plain": "lines.vw -q ab",
    "penalised": "lines.vw --l1 1e-4 --l2 1e-4",
    "ftrl": "lines.vw --ftrl",
    "classes": "classes.vw --oaa 3",
    "sharded": "lines.vw --shards 2 --delay 8",
    "averaged": "lines.vw --average 2",
    "table": "table.csv --label y --categorical zip --ignore hour",
}
PREDICTING = {"table": "table.csv --label y --categorical zip", "classes": "classes.vw"}

# These updates use only correctly rounded operations, so the weights suit any machine.
TRAINING = "train --adaptive --normalized -b 6 --passes 4 --holdout_off --readable_model weights"
TRAININGS = {
    "plain": "lines.vw",
    "sharded": "lines.vw --shards 2 --delay 8 --rule global",
    "table": MODELS["table"],
}

SEARCH = "evolve --command=./score\t{a} --param=a=real:-1:1 --evaluations=40 --csv=all.csv"
COMMANDS = "echo one\nexit 3\necho two\n"


def write_inputs(folder, rows):
    padding = "c" * 90
    features = [f"|a x{n % 7} |b y{n % 11}:0.5 {padding}\n" for n in range(rows)]
    for name, classes in (("lines.vw", 2), ("classes.vw", 3)):
        lines = (f"{n * n % 7 % classes + classes - 2} {rest}" for n, rest in enumerate(features))
        (folder / name).write_text("".join(lines))
    cells = (f"{n * n % 7 % 2},{n % 7}.0,{n % 24},{n % 5},{padding}\n" for n in range(rows))
    (folder / "table.csv").write_text("y,zip,hour,units,note\n" + "".join(cells))


@pytest.mark.parametrize("name", MODELS)
def test_a_model_predicts_as_it_did(troupe, tmp_path, name):
    write_inputs(tmp_path, 20)
    words = PREDICTING.get(name, "lines.vw").split()
    result = troupe("predict", "-i", RELEASED / f"{name}.model", *words, "-p", "-", ranks=2)
    assert result.stdout == (RELEASED / f"{name}.predictions").read_text()


@pytest.mark.parametrize("name", TRAININGS)
def test_training_resumes_to_the_weights_that_it_would_have_reached(troupe, tmp_path, name):
    write_inputs(tmp_path, 30_000)
    shutil.copytree(RELEASED / f"{name}.checkpoint", tmp_path / "saved")
    words = [*TRAINING.split(), *TRAININGS[name].split()]
    result = troupe(*words, "--checkpoint=saved", "--resume", ranks=3)
    assert "Resuming pass" in result.stderr
    assert (tmp_path / "weights").read_text() == (RELEASED / f"{name}.weights").read_text()


def test_a_search_keeps_its_evaluations(troupe, tmp_path):
    """The last digits of later points may depend on the instruction set."""
    (tmp_path / "score").write_text('#!/bin/sh\necho >> started\necho "$1"\n')
    (tmp_path / "score").chmod(0o755)
    shutil.copytree(RELEASED / "search.checkpoint", tmp_path / "saved")
    result = troupe(*SEARCH.split(" "), "--checkpoint=saved", "--resume", "--json", ranks=2)
    assert result.json["algorithm"] == "cmaes"
    rows = (tmp_path / "all.csv").read_text().splitlines()
    released = (RELEASED / "search.csv").read_text().splitlines()
    assert rows[:16] == released[:16]
    now, then = ([float(row.split(",")[1]) for row in each[1:]] for each in (rows, released))
    assert now == pytest.approx(then, abs=1e-9)
    assert len((tmp_path / "started").read_text()) == 25


def test_a_journal_keeps_its_results(troupe, tmp_path):
    shutil.copy(RELEASED / "farm.journal", tmp_path)
    commands = COMMANDS + "echo new\n"
    result = troupe("farm", "-", "--journal=farm.journal", "--resume", stdin=commands, status=1)
    assert result.stdout == "new\n"
    assert "exit status 3 in an earlier run" in result.stderr
