"""The numbers: Vowpal Wabbit's, and the same at any scale."""

import csv
import os
import shutil
import sys

import pytest

LOGISTIC = ["--loss_function", "logistic"]


def test_losses_match_vowpal_wabbit(troupe, test_data):
    with (test_data / "vw/expected.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    assert len(rows) == 24
    for row in rows:
        found = troupe(
            "train", "-d", test_data / "vw" / row["file"], *row["flags"].split(), "--json"
        )
        assert found.json["examples"] == int(row["examples"]), row
        assert found.json["average_loss"] == pytest.approx(float(row["average_loss"]), 1e-3), row


def test_files_are_identical_at_any_scale(troupe, glosses, tmp_path):
    def outputs(*flags, data=glosses, **options):
        files = ["-f", "model", "-p", "predictions"]
        troupe("train", "-d", data, *LOGISTIC, "-q", "ww", *files, *flags, **options)
        paths = [tmp_path / "model", tmp_path / "predictions"]
        contents = [path.read_bytes() for path in paths]
        for path in paths:
            path.unlink()
        return contents

    expected = outputs()
    assert expected[1].count(b"\n") == 82115
    runs = {f"{ranks} ranks": outputs(ranks=ranks) for ranks in (1, 2, 3, 8)}
    runs |= {f"{count} threads": outputs("--threads", count) for count in (1, 5)}
    runs["narrow window"] = outputs("--window", 1, "--threads", 3, ranks=2)
    runs["pipe"] = outputs("--threads", 1, data="-", stdin=glosses.read_bytes())
    runs["pipe on 3 ranks"] = outputs(data="-", stdin=glosses.read_bytes(), ranks=3)
    assert [name for name, found in runs.items() if found != expected] == []


def test_the_main_job_learns_wherever_its_actors_are(troupe, root, glosses, tmp_path):
    shutil.copytree(root / "configs", tmp_path / "configs")
    (tmp_path / "build/data").mkdir(parents=True)
    shutil.copy(glosses, tmp_path / "build/data")
    model = tmp_path / "build/glosses.model"
    result = troupe("run", "configs/train.toml", "--json", ranks=2)
    assert result.json["examples"] == 82115
    assert result.json["average_loss"] < 0.12
    assert result.stderr.count("finished run") == 1

    expected = model.read_bytes()
    model.unlink()
    places = ["actors.learner.on=1", "actors.broker.on=2", "actors.reader.on=[1, 2]"]
    troupe("run", "configs/train.toml", *(f"--set={place}" for place in places), ranks=3)
    assert model.read_bytes() == expected


@pytest.mark.parametrize("update", ["-l 0.3", "--l1 1e-5 --l2 1e-5", "--ftrl --l1 0.5"])
def test_training_in_two_steps_equals_one(troupe, glosses, tmp_path, update):
    lines = glosses.read_text().splitlines(keepends=True)[:4000]
    flags = [*LOGISTIC, "-b", 16, "-q", "ww", *update.split()]
    troupe("train", "-d", "-", *flags, "-f", "whole", stdin="".join(lines))
    troupe("train", "-d", "-", *flags, "-f", "steps", stdin="".join(lines[:1500]))
    troupe("train", "-d", "-", "-i", "steps", "-f", "steps", stdin="".join(lines[1500:]))
    assert (tmp_path / "steps").read_bytes() == (tmp_path / "whole").read_bytes()


def test_predicting_learns_nothing_and_needs_no_labels(troupe):
    troupe("train", "-d", "-", "-f", "model", stdin="1 | a\n-1 | b\n" * 20)
    predict = ["predict", "-i", "model", "-d", "-", "-p", "-"]
    lines = troupe(*predict, stdin="-1 | a\n-1 | a\n'second | b\n").stdout.splitlines()
    assert lines[0] == lines[1]
    assert float(lines[0]) > 0.9
    value, tag = lines[2].split()
    assert (float(value) < -0.9, tag) == (True, "second")
    assert troupe(*predict, "--json", stdin="| a\n").json["average_loss"] is None


def test_a_model_can_pass_through_a_pipe(execute, troupe, troupe_binary, tmp_path):
    (tmp_path / "a.vw").write_text("1 | a\n-1 | b\n")
    troupe("train", "-d", "a.vw", "-f", "model")
    expected = troupe("predict", "-i", "model", "-d", "a.vw", "-p", "-").stdout
    script = '"$0" train -d a.vw -f - | "$0" predict -i - -d <(cat a.vw) -p -'
    assert execute("bash", "-c", script, troupe_binary).stdout == expected


def test_a_pipe_never_gets_the_models_of_several_passes(execute, troupe, troupe_binary, tmp_path):
    (tmp_path / "a.vw").write_text("1 | a\n-1 | b\n" * 10)
    script = 'set -o pipefail; "$0" train a.vw --passes 3 "$@" -f /dev/stdout | cat > piped'
    assert "cannot be a pipe" in execute("bash", "-c", script, troupe_binary, status=2).stderr
    execute("bash", "-c", script, troupe_binary, "--holdout_off")
    troupe("train", "a.vw", "--passes", 3, "--holdout_off", "-f", "model")
    assert (tmp_path / "piped").read_bytes() == (tmp_path / "model").read_bytes()


@pytest.mark.skipif("ASAN_OPTIONS" in os.environ, reason="a sanitizer's memory would count too")
@pytest.mark.parametrize("ranks", [None, 2])
def test_memory_is_bounded_behind_a_slow_learner(
    execute, troupe_binary, root, glosses, tmp_path, ranks
):
    # Parsed, these examples take twice the limit.
    data = tmp_path / "long.vw"
    data.write_bytes(glosses.read_bytes() * 12)
    measure = [sys.executable, root / "apps/bench/support/peak.py", "peaks"]
    train = [troupe_binary, "train", "-d", data, "-q", "ww", "-p", "out", "--threads", 2]
    execute(*measure, *train, ranks=ranks)
    data.unlink()
    peaks = [int(line) / 1024 for line in (tmp_path / "peaks").read_text().split()]
    assert len(peaks) == (ranks or 1)
    assert max(peaks) <= 4 + 64


@pytest.mark.skipif("ASAN_OPTIONS" in os.environ, reason="a sanitizer's memory would count too")
@pytest.mark.parametrize("flags", [[], ["--average", 2]])
def test_many_classes_need_no_memory_for_each_example(
    execute, troupe_binary, root, tmp_path, flags
):
    # The scores of this one block take 120 MB.
    (tmp_path / "a.vw").write_text("7 | a\n" + "| a\n" * 30_000)
    measure = [sys.executable, root / "apps/bench/support/peak.py", "peaks"]
    execute(*measure, troupe_binary, "train", "a.vw", "--oaa", 1000, "-b", 12, "-p", "out", *flags)
    assert (tmp_path / "out").read_text().splitlines()[1] == "7"
    assert int((tmp_path / "peaks").read_text()) / 1024 <= 64
