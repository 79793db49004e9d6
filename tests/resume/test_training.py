"""Training that is stopped and resumed equals training that never was."""

import gzip
import itertools
import os
import re
import shutil
import signal
from pathlib import Path

import pytest
from conftest import wait_until
from resuming import examples, figures, started

SAVING = ["--checkpoint=saved", "--resume"]
OUTPUTS = ["-f", "model.out", "-p", "p.out", "-r", "raw.out"]
ENDLESS = ["train", "-d", "data.vw", "--passes=1000000", "--holdout_off", "-b", "8", "-f", "model"]

RANKING = """
[actors]
reader = { kind = "learn.reader", data = "data.vw" }
broker = { kind = "learn.broker", in.examples = "reader.examples", uses.learner = "learner" }
learner = { kind = "learn.learner", quadratic = "ab" }
best = { kind = "topk", k = 50, in.items = "broker.scored", output = "best.out" }
order = { kind = "sort", in.items = "broker.scored" }
auc = { kind = "auc", in.items = "order.sorted" }
"""

CASES = {
    "l1": "train data.vw -q ab --l1 1e-6 --l2 1e-7 --invert_hash names.out -b 12",
    "early_stop": "train data.vw --passes 30 --early_terminate 6 --decay_learning_rate 1.5"
    " --readable_model text.out",
    "oaa_ftrl": "train classes.vw --oaa 3 --ftrl --loss_function logistic --probabilities",
    "files_cached": "train small.vw packed.vw.gz untidy.vw --skip-bad-lines -c --passes 4",
    "csv": "train table.csv --label y --passes 2 --sgd -l 0.01",
    "named": "train named.csv --label y --oaa 3 --text note --ignore amount --passes 2",
    "backprop": "train data.vw --shards 4 --delay 7000 --passes 2 --decay_learning_rate 0.5",
    "corrective": "train data.vw --shards 3 --delay 30 --rule corrective",
    "averaged": "train data.vw --average 3 --passes 3 -b 14 --l1 1e-7",
    "sharded_classes": "train classes.vw --oaa 3 --shards 2 --delay 30 --rule corrective --l2 1e-6",
    "merged": "train data.vw --average 3 --merge-every 300K --passes 2 -b 14 --l1 1e-7 --auc",
    "merged_files": "train packed.vw.gz data.vw small.vw --average 3 --merge-every 300K -b 14",
    "continued": "train data.vw -i initial",
    "predict": "predict data.vw -i initial -p p.out",
    "scored": "run ranking.toml",
    "spilled": "run ranking.toml --set reader.data=many.vw --set order.memory=8M",
}


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    text = examples(50_000)
    rows = (f"{row * 7 % 5},{row % 5},k{row % 101},{'x' * 60}\n" for row in range(50_000))
    # The classes turn up one after another, and so between checkpoints.
    named = (f"c{row // 17_000},{row % 5},k{row % 101} {'x' * 60}\n" for row in range(50_000))
    for name, content in {
        "named.csv": "y,amount,note\n" + "".join(named),
        "data.vw": text,
        "many.vw": text * 6,
        "small.vw": examples(100),
        "untidy.vw": f"1 | a:oops\n{examples(11_000)}1 | b:oops\n",
        "classes.vw": examples(50_000, classes=3),
        "table.csv": "y,amount,kind,note\n" + "".join(rows),
        "ranking.toml": RANKING,
    }.items():
        (folder / name).write_text(content)
    (folder / "packed.vw.gz").write_bytes(gzip.compress(examples(25_000).encode(), 1))
    return folder


@pytest.fixture
def _data(inputs, tmp_path):
    for each in inputs.iterdir():
        (tmp_path / each.name).symlink_to(each)


pytestmark = pytest.mark.usefixtures("_data")


def take_outcome(result, folder):
    """With the closing summary, but for its times. The outputs are removed."""
    files = {each.name: each.read_bytes() for each in folder.glob("*.out")}
    for name in files:
        (folder / name).unlink()
    summary = result.stderr.partition("finished run")[2].partition("time = ")[0]
    assert files
    assert summary
    return figures(result.json), summary, files


def run_in_turns(troupe, folder, words, limit):
    """Returns the last turn's result, and whether some turn began in mid-pass."""
    mid_pass = False
    for turn, ranks in enumerate(itertools.cycle([None, 2, None, 3])):
        flags = [f"--time-limit={0.001 + limit * 1.5**turn}", "--checkpoint-every=0.001"]
        result = troupe(
            *words, *SAVING, *flags, f"--threads={turn % 2 + 1}", ranks=ranks, status=None
        )
        mid_pass |= bool(re.search(r"Resuming pass \d+ after [1-9]", result.stderr))
        if result.returncode == 0:
            return result, mid_pass
        # The time may also run out when a job is all but done, and can no longer be saved.
        assert result.returncode == 75 or "with no checkpoint" in result.stderr, result.stderr
        assert not list(folder.glob("*.out"))
    raise AssertionError


@pytest.mark.parametrize("case", CASES)
def test_a_run_in_turns_gives_the_same_bytes(troupe, tmp_path, case):
    words = [*CASES[case].split(), "--json"]
    if words[0] == "train":
        words += OUTPUTS
    if "initial" in words:
        troupe("train", "small.vw", "--shards=2", "-q", "ab", "-f", "initial")
    unbroken = troupe(*words)
    expected = take_outcome(unbroken, tmp_path)
    if case == "early_stop":
        # The best pass is among the first, so a checkpoint must carry its model.
        assert 6 < unbroken.json["passes"] < 10
    for attempt in range(10):
        limit = unbroken.json["seconds"] / (3 + 3 * attempt)
        result, mid_pass = run_in_turns(troupe, tmp_path, words, limit)
        assert take_outcome(result, tmp_path) == expected
        assert not (tmp_path / "saved").exists()
        if mid_pass:
            return
    pytest.fail("no stop fell in mid-pass")


@pytest.mark.parametrize(
    ("number", "ranks"),
    [(signal.SIGUSR1, None), (signal.SIGTERM, None), (signal.SIGINT, None), (signal.SIGUSR1, 2)],
)
def test_a_signal_stops_training_with_a_checkpoint(troupe, troupe_binary, tmp_path, number, ranks):
    (tmp_path / "model").write_text("old")
    with started([troupe_binary, *ENDLESS, *SAVING], tmp_path, ranks) as process:
        wait_until(lambda: " 1.0 " in (tmp_path / "log").read_text(), process)
        process.send_signal(number)
        assert process.wait(60) == 75
    assert "stopped on request; --resume goes on" in (tmp_path / "log").read_text()
    result = troupe(*ENDLESS, *SAVING, "--time-limit=0.001", status=75)
    assert re.search(r"Resuming pass (?!1 after 0 )", result.stderr)
    assert (tmp_path / "model").read_text() == "old"


def test_other_data_or_flags_are_refused(troupe, tmp_path):
    stop = [*SAVING, "--time-limit=0.001"]
    troupe(*ENDLESS, *stop, status=75)
    for flags, cause in [
        (["-l", "0.1"], "learner.learning_rate was not set and is now 0.1"),
        (["--shards=2"], "learner.shards was not set"),
        (["-p", "p.out"], "broker.predictions was not set"),
        (["-d", "small.vw"], "reader.data was a file and is now 2 files"),
    ]:
        assert cause in troupe(*ENDLESS, *stop, *flags, status=2).stderr
    assert "pass --resume" in troupe(*ENDLESS, "--checkpoint=saved", status=2).stderr
    troupe(*ENDLESS, *stop, "--window=2", "-c", "-k", "--cache_folder=.", status=75)
    data = tmp_path / "data.vw"
    edited = data.read_text().replace("w1", "w2", 1)
    data.unlink()
    data.write_text(edited)
    assert "data.vw' differs" in troupe(*ENDLESS, *stop, status=2).stderr


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["small.vw", "-p", "-"], "'predictions' must be a file"),
        (["small.vw", "-f", os.devnull], "'final_regressor' must be a file"),
        (["-d", "-"], "read '-' again"),
    ],
)
def test_what_cannot_resume_is_refused_at_the_start(troupe, flags, cause):
    result = troupe("train", *flags, "--checkpoint=saved", status=2)
    assert cause in result.stderr
    assert not result.stdout


# These updates use only correctly rounded operations, so the weights suit any machine.
FIRST_RELEASE = {
    "plain": [],
    "sharded": ["--shards=2", "--delay=8", "--rule=global"],
}


def first_release_job(folder, name):
    rows = (f"{n * n % 7 % 2} | a{n % 7} b{n % 11}:0.5 {'c' * 90}\n" for n in range(30_000))
    (folder / "rows.vw").write_text("".join(rows))
    common = "train rows.vw --adaptive --normalized -b 5 --passes 3 -f model.out --json"
    return [*common.split(), *FIRST_RELEASE[name]]


@pytest.mark.parametrize("name", FIRST_RELEASE)
def test_a_checkpoint_of_the_first_release_still_resumes(troupe, tmp_path, name):
    """Each was left by a time limit in the middle of the second pass."""
    words = first_release_job(tmp_path, name)
    shutil.copytree(Path(__file__).parent / "checkpoints" / name, tmp_path / "saved")
    result = troupe(*words, *SAVING, ranks=2)
    assert re.search("Resuming pass 2 after [1-9]", result.stderr)
    resumed = take_outcome(result, tmp_path)
    assert resumed == take_outcome(troupe(*words), tmp_path)
