"""Flags from the scripts of Vowpal Wabbit's users, the area under the curve, and serving."""

import os
import re
import select
import subprocess

import pytest
from test_algorithms import examples

pytestmark = pytest.mark.usefixtures("_data")


@pytest.fixture
def _data(tmp_path):
    (tmp_path / "two.vw").write_text(examples(300))
    (tmp_path / "three.vw").write_text(examples(300, classes=3))
    names = {"1": "red", "2": "green", "3": "blue"}
    named = re.sub(r"(?m)^\d", lambda found: names[found[0]], examples(300, classes=3))
    (tmp_path / "named.vw").write_text(named)


# The average loss and the last prediction of Vowpal Wabbit 9.11, which was also given a cache.
@pytest.mark.parametrize(
    ("flags", "loss", "last"),
    [
        ("two.vw --holdout_after 200", 0.549754, "0.530493"),
        ("two.vw --holdout_after 200 --passes 4", 0.535855, "0.613964"),
        ("two.vw --classweight -1:0.5,1:3", 0.445169, "0.893007"),
        ("two.vw --classweight 1:0.1 --loss_function logistic", 0.302401, "-1.005516"),
        ("three.vw --oaa 3 --classweight 2:5", 0.204235, "3"),
        ("named.vw --oaa 3 --named_labels red,green,blue", 0.253333, "blue"),
        ("two.vw --save_resume --random_seed 7 --compressed -P 50", 0.726508, "0.507542"),
    ],
)
def test_results_are_those_of_vowpal_wabbit(troupe, tmp_path, flags, loss, last):
    found = troupe("train", "-d", *flags.split(), "-p", "out", "--json")
    assert found.json["average_loss"] == pytest.approx(loss, abs=2e-5)
    word = (tmp_path / "out").read_text().split()[-2]
    assert word == last if last.isalpha() else float(word) == pytest.approx(float(last), abs=1e-4)


def test_a_model_keeps_its_named_labels(troupe):
    troupe("train", "named.vw", "--oaa=3", "--named_labels=red,green,blue", "-f", "named")
    troupe("train", "three.vw", "--oaa=3", "-f", "numbered")
    numbers = troupe("predict", "three.vw", "-i", "numbered", "-p", "-").stdout.split()[::2]
    names = troupe("predict", "named.vw", "-i", "named", "-p", "-", ranks=2).stdout.split()[::2]
    assert names == [["red", "green", "blue"][int(each) - 1] for each in numbers]
    assert "gren" in troupe("predict", "-", "-i", "named", stdin="gren | a\n", status=2).stderr


@pytest.mark.parametrize(("spacing", "rows"), [("3", [3, 6, 9]), ("3.0", [1, 3, 9])])
def test_progress_rows_come_as_asked(troupe, spacing, rows):
    shown = troupe("train", "-", "-P", spacing, stdin="1 | a\n" * 10).stderr
    assert [int(each) for each in re.findall(r"(?m)^\d\S+ +\S+ +(\d+) ", shown)] == rows


def test_the_audit_explains_each_prediction(troupe):
    shown = troupe("train", "two.vw", "-q", "ab", "--audit", "--quiet").stdout.splitlines()
    assert len(shown) == 600
    for head, features in zip(shown[::2], shown[1::2], strict=True):
        terms = [re.fullmatch(r".*:\d+:(.*):(.*)@.*", each) for each in features.split("\t")[1:]]
        assert len(terms) == 9
        total = sum(float(term[1]) * float(term[2]) for term in terms)
        assert float(head.split()[0]) == pytest.approx(min(max(total, -1), 1), abs=1e-4)
    assert "a^v*b^z4:" in shown[-1]


def test_the_cache_file_only_names_a_folder(troupe, tmp_path):
    (tmp_path / "old.cache").write_text("stale")
    words = ["train", "two.vw", "--passes=2", "--json"]
    cached = troupe(*words, "--cache_file=old.cache")
    assert cached.json["average_loss"] == troupe(*words).json["average_loss"]
    assert (tmp_path / "old.cache").read_text() == "stale"
    assert "absent" in troupe(*words, "--cache_file=absent/cache", status=2).stderr


@pytest.mark.parametrize(
    "mode", ["", "--holdout_after 200", "--shards 2", "--average 2 --merge-every 4K"]
)
def test_the_area_is_the_share_of_pairs_in_order(troupe, tmp_path, mode):
    flags = ["--loss_function=hinge", "--auc", "-p", "p", "--json", *mode.split()]
    found = troupe("train", "two.vw", *flags, ranks=2).json["auc"]
    scores = map(float, (tmp_path / "p").read_text().split()[::2])
    labels = [int(line.split()[0]) for line in examples(300).splitlines()]
    rows = list(zip(labels, scores, strict=True))[200 if "holdout" in mode else 0 :]
    pairs = [(a > b) + (a == b) / 2 for high, a in rows for low, b in rows if high > low]
    assert found == pytest.approx(sum(pairs) / len(pairs), abs=1e-4)


def test_one_class_has_no_area(troupe):
    result = troupe("train", "-", "--auc", "--json", stdin="1 | a\n1 | b\n")
    assert result.json["auc"] is None
    assert "no AUC" in result.stderr


@pytest.mark.parametrize(
    ("labels", "flags"),
    [("False True", ""), ("FALSE TRUE", "--loss_function=logistic"), ("0 1 2", "--oaa=3")],
)
def test_tables_take_truth_values_and_classes_from_zero(troupe, tmp_path, labels, flags):
    names = labels.split()
    rows = "".join(f"{names[n % len(names)]},c{n % len(names)}\n" for n in range(1, 90))
    (tmp_path / "t.csv").write_text("y,kind\n" + rows)
    troupe("train", "t.csv", "--label=y", "-f", "m", *flags.split())
    binary = [] if "oaa" in flags else ["--binary"]
    result = troupe("predict", "t.csv", "-i", "m", "-p", "-", *binary)
    assert result.stdout.split() == [row.partition(",")[0] for row in rows.splitlines()]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--classweight 1=2", "not LABEL:WEIGHT"),
        ("--classweight 1:2 --classweight 1:3", "two weights"),
        ("--oaa 2 --classweight 0:2", "classes count from 1"),
        ("--named_labels a,b", "needs oaa"),
        ("--oaa 3 --named_labels a,b", "has 2 names"),
        ("--oaa 2 --auc", "cannot serve oaa"),
        ("-P 0.5", "factor above 1"),
        ("--holdout_after 5 --holdout_off", "holdout_off"),
    ],
)
def test_mistakes_are_refused(troupe, flags, message):
    assert message in troupe("train", "two.vw", *flags.split(), status=2).stderr


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize(("ranks", "mode"), [(None, []), (2, ["--shards=2"])])
def test_each_line_is_answered_before_the_next(
    troupe, troupe_binary, mpirun, tmp_path, ranks, mode, threads
):
    troupe("train", "two.vw", "-f", "m", *mode)
    expected = troupe("predict", "two.vw", "-i", "m", "-p", "-").stdout.splitlines(keepends=True)
    launcher = [mpirun, "-n", str(ranks)] if ranks else []
    words = [*launcher, troupe_binary, "predict", "-i", "m", "-d", "-", "-p", "-", "--quiet"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen([*words, f"--threads={threads}"], cwd=tmp_path, **pipes) as server:
        try:
            for line, answer in zip(examples(20).splitlines(), expected, strict=False):
                server.stdin.write(line[:9].encode())
                server.stdin.write(f"{line[9:]}\n".encode())
                assert select.select([server.stdout], [], [], 60)[0]
                assert os.read(server.stdout.fileno(), 100).decode() == answer
            server.stdin.close()
            assert server.wait(60) == 0
        finally:
            server.terminate()
