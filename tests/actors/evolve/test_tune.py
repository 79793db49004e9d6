"""configs/tune.toml: evolution, the stealing schedulers, the learner and top-k in one job."""

import csv
import re
import shutil
import signal
import subprocess

import pytest
from conftest import wait_until

SMALL = "--set=search.evaluations=24"


@pytest.fixture
def tune(troupe, root, glosses, tmp_path):
    """Runs the job in a folder that looks like a built checkout, and returns it and its winners."""
    shutil.copytree(root / "configs", tmp_path / "configs")
    (tmp_path / "build/data").mkdir(parents=True)
    (tmp_path / "build/data/glosses.vw").symlink_to(glosses)

    def run(*flags, **options):
        winners = tmp_path / "build/tune.csv"
        winners.unlink(missing_ok=True)
        result = troupe("run", "configs/tune.toml", "--json", *flags, timeout=300, **options)
        return result.json, list(csv.DictReader(winners.read_text().splitlines()))

    return run


def has_saved_an_evaluation(folder):
    """A checkpoint holds the search's CSV so far."""
    try:
        parts = [part.read_bytes() for part in folder.glob("*.troupe-part")]
    except FileNotFoundError:  # A newer checkpoint has replaced it.
        return False
    return any(re.search(rb",failure\n\d", part) for part in parts)


def test_the_winners_beat_the_defaults_and_survive_a_stop(
    tune, troupe, troupe_binary, mpirun, tmp_path
):
    whole, winners = tune(ranks=2)
    losses = [float(row["value"]) for row in winners]
    assert len(losses) == 5
    assert losses == sorted(losses)
    assert losses[0] == whole["best_value"]
    plain = ["train", "-d", "build/data/glosses.vw", "--loss_function=logistic", "--json"]
    # The defaults get as many passes as the search may use, and the best of them counts.
    assert losses[0] < 0.95 * troupe(*plain, "--passes=4").json["average_loss"]

    history = "--set=search.csv=history.csv"
    words = [mpirun, "-n", "4", troupe_binary, "run"]
    words += ["configs/tune.toml", history, "--threads=1", "--checkpoint-every=0.05"]
    with subprocess.Popen(words, cwd=tmp_path, stdin=subprocess.DEVNULL) as job:
        try:
            wait_until(lambda: has_saved_an_evaluation(tmp_path / "build/tune.ckpt"), job)
            job.send_signal(signal.SIGUSR1)
            assert job.wait(120) == 75
        finally:
            job.terminate()
    resumed, again = tune(history, "--resume", ranks=2)
    assert again == winners
    assert resumed["evaluations"] == whole["evaluations"]
    assert 0 < resumed["tasks"] < whole["tasks"]


def test_the_winners_are_the_same_on_any_number_of_ranks(tune, glosses, tmp_path):
    (tmp_path / "sample.vw").write_text("".join(glosses.read_text().splitlines(True)[:3000]))
    flags = [SMALL, "--set=trials.task.data=sample.vw"]
    _, alone = tune(*flags, "--threads=2")
    for ranks in (1, 2, 3, 4):
        assert tune(*flags, "--threads=1", ranks=ranks)[1] == alone


def test_the_commented_line_tunes_a_program(tune, tmp_path):
    job = tmp_path / "configs/tune.toml"
    job.write_text(re.sub(r"(?m)^task = .*\n", "", job.read_text()).replace("# task =", "task ="))
    program = tmp_path / "configs/simulate"
    program.write_text('#!/bin/sh\necho "simulating $*"\necho $1\n')
    program.chmod(0o755)
    _, winners = tune(SMALL, ranks=2)
    assert len(winners) == 5
    assert all(float(row["value"]) == float(row["learning_rate"]) for row in winners)
