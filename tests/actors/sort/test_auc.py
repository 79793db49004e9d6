"""configs/rank.toml: predictions through top-k, the distributed sort and the AUC."""

import csv
import random
import shutil
from fractions import Fraction

import numpy as np
import pytest


@pytest.fixture
def rank(troupe, root, tmp_path):
    """Runs the job on build/data/glosses.vw, with the model in build/glosses.model."""
    shutil.copytree(root / "configs", tmp_path / "configs")
    (tmp_path / "build/data").mkdir(parents=True)

    def run(*overrides, **options):
        sets = [f"--set={each}" for each in overrides]
        return troupe("run", "configs/rank.toml", "--json", *sets, **options)

    return run


def exact_auc(scores, labels):
    negatives = np.sort(scores[labels <= 0])
    positives = scores[labels > 0]
    halves = sum(
        int(np.searchsorted(negatives, positives, side).sum()) for side in ("left", "right")
    )
    return float(Fraction(halves, 2 * len(negatives) * len(positives)))


def rows_of(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def columns(rows):
    labelled = [row for row in rows if row["label"]]
    return (np.array([float(row[name]) for row in labelled]) for name in ("score", "label"))


def test_the_job_ranks_the_glosses_alike_on_any_ranks(troupe, rank, glosses, tmp_path):
    shutil.copy(glosses, tmp_path / "build/data")
    troupe("run", "configs/train.toml")
    best = tmp_path / "build/best-glosses.csv"
    area = rank("order.output=all.csv").json["auc"]
    expected = best.read_bytes()

    rows = sorted(rows_of(tmp_path / "all.csv"), key=lambda row: int(row["example"]))
    troupe("predict", "-i", "build/glosses.model", "-d", glosses, "-r", "raw.txt")
    scores, labels = columns(rows)
    raw = [float(line.split()[0]) for line in (tmp_path / "raw.txt").read_text().splitlines()]
    assert scores == pytest.approx(np.clip(raw, -50, 50), abs=1e-6)
    assert area == exact_auc(scores, labels) > 0.95
    assert rows_of(best) == sorted(rows, key=lambda row: -float(row["score"]))[:100]
    for ranks in (1, 2, 3, 4):
        assert rank(ranks=ranks).json["auc"] == area
        assert best.read_bytes() == expected


def prepare(troupe, tmp_path, lines, *flags):
    data = tmp_path / "build/data/glosses.vw"
    data.write_text("".join(lines))
    troupe("train", "-d", data, "-f", "build/glosses.model", *flags)


@pytest.mark.parametrize("kinds", [1, 2, 7])
def test_ties_that_span_ranks_count_half(troupe, rank, tmp_path, kinds):
    draw = random.Random(kinds)
    lines = []
    for _ in range(3000):
        kind = draw.randrange(kinds)
        label = "" if draw.random() < 0.1 else 1 if draw.random() < (kind + 1) / 9 else -1
        lines.append(f"{label} 'a,\"b| f{kind}\n")
    prepare(troupe, tmp_path, lines, "--loss_function", "logistic")
    area = rank("order.output=all.csv").json["auc"]
    rows = rows_of(tmp_path / "all.csv")
    assert {row["tag"] for row in rows} == {'a,"b'}
    assert area == exact_auc(*columns(rows))
    assert rank(ranks=3).json["auc"] == area
    assert rank("order.descending=true", ranks=3).json["auc"] == area


def test_what_has_no_auc_is_refused(troupe, rank, tmp_path):
    prepare(troupe, tmp_path, ["1 | a\n", "-1 | b\n"] * 100)
    unsorted = rank("quality.in.items=broker.scored", "order.output=all.csv", status=2)
    assert "not sorted" in unsorted.stderr
    prepare(troupe, tmp_path, ["1 | a\n"] * 200)
    assert "200 positive and 0 negative" in rank(status=2, ranks=2).stderr
    prepare(troupe, tmp_path, ["1 | a\n", "2 | b\n"], "--oaa", 2)
    assert "cannot serve oaa" in rank(status=2).stderr
