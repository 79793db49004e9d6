"""Classes, penalties, FTRL and passes on the command line and through <troupe/model.hpp>."""

import os
import re

import pytest


def examples(count, classes=None):
    """Lines whose label follows from their features, but for every seventh."""
    lines = []
    for i in range(count):
        x, y = i * 37 % 11, i * i % 13
        group = x + (i % 7 == 0)
        label = group % classes + 1 if classes else 1 - group % 2 * 2
        lines.append(f"{label} {1 + i % 3} 't{i} |a x{x} v:{(y + 1) / 16} |b y{y} z{i % 5}\n")
    return "".join(lines)


def numbers(line):
    return [float(word.split(":")[-1]) for word in line.split() if not word.startswith("t")]


@pytest.fixture(autouse=True)
def data(tmp_path):
    (tmp_path / "two.vw").write_text(examples(300))
    (tmp_path / "five.vw").write_text(examples(300, classes=5))


# The average loss and the last prediction of Vowpal Wabbit 9.10, which was also given a cache.
@pytest.mark.parametrize(
    ("flags", "loss", "last"),
    [
        ("two.vw --l1 1e-3", 0.704883, "0.480386"),
        ("two.vw --l2 1e-2 --loss_function logistic", 0.616956, "0.257584"),
        ("two.vw --l1 1e-3 --l2 1e-3 --passes 3", 0.551246, "0.452686"),
        ("two.vw --ftrl", 0.782323, "0.434229"),
        ("two.vw --ftrl --ftrl_alpha 2 --ftrl_beta 3 --l1 1 --l2 5", 0.897851, "0.071797"),
        ("two.vw --ftrl --loss_function hinge --passes 20", 0.269587, "0.933503"),
        ("two.vw --interactions abab --interactions ba", 0.840468, "0.543027"),
        ("two.vw --passes 4 --holdout_period 4 --decay_learning_rate 0.5", 0.538478, "0.613617"),
        ("five.vw --oaa 5 -q ab", 0.291667, "4"),
        ("five.vw --oaa 5 --ftrl --l1 0.5", 0.268333, "4"),
        ("five.vw --oaa 5 --passes 3 --holdout_off --l1 1e-4", 0.182222, "4"),
        (
            "five.vw --oaa 5 --loss_function logistic --probabilities",
            0.293333,
            "1:0.0780363 2:0.0638675 3:0.0514986 4:0.618363 5:0.188235",
        ),
    ],
)
def test_results_are_those_of_vowpal_wabbit(troupe, tmp_path, flags, loss, last):
    found = troupe("train", "-d", *flags.split(), "-p", "out", "--json")
    assert found.json["average_loss"] == pytest.approx(loss, abs=2e-5)
    lines = (tmp_path / "out").read_text().splitlines()
    assert len(lines) == 300
    assert numbers(lines[-1]) == pytest.approx(numbers(last), abs=1e-4)


def test_the_log_loss_is_that_of_vowpal_wabbit(troupe):
    flags = ["-d", "five.vw", "--oaa", 5, "--loss_function", "logistic", "--probabilities"]
    shown = re.search(r"multiclass log loss = (\S+)", troupe("train", *flags).stderr)
    assert float(shown[1]) == pytest.approx(0.968071, abs=2e-5)


def test_raw_scores_are_neither_clipped_nor_linked(troupe, tmp_path):
    flags = ["-d", "-", "--link", "logistic", "-p", "out", "-r", "raw"]
    troupe("train", *flags, stdin="0 1 2.5 'x | a\n")
    assert (tmp_path / "raw").read_text() == "2.500000 x\n"
    assert (tmp_path / "out").read_text() == "0.500000 x\n"


def test_l1_leaves_fewer_weights_in_the_readable_model(troupe, tmp_path):
    def count(*flags):
        troupe("train", "-d", "two.vw", "-q", "ab", "--readable_model", "text", *flags)
        return len(re.findall(r"(?m)^\d+:", (tmp_path / "text").read_text()))

    assert 0 < count("--l1", 0.002) < count() / 2


def test_blank_lines_do_not_move_the_holdout(troupe, tmp_path):
    def outputs(name, *flags):
        found = troupe("train", "-d", name, "--passes", 3, "-c", "-f", "model", "--json", *flags)
        return found.json["average_loss"], (tmp_path / "model").read_bytes()

    lines = examples(300).splitlines()
    ends = ["\r\n", "\n\n", "\n", "\n  \n", "\n"]
    untidy = "".join(line + ends[i % len(ends)] for i, line in enumerate(lines))
    (tmp_path / "untidy.vw").write_bytes(("\ufeff" + untidy.rstrip()).encode())
    assert outputs("untidy.vw") == outputs("two.vw")
    assert outputs("untidy.vw", "--holdout_blank_lines", "count") != outputs("two.vw")


def test_too_few_lines_for_a_holdout_give_the_training_loss(troupe, tmp_path):
    (tmp_path / "few.vw").write_text(examples(9))
    flags = ["train", "-d", "few.vw", "--passes", 5, "-c", "--json"]
    found = troupe(*flags, "-f", "model")
    plain = troupe(*flags, "-f", "plain", "--holdout_off")
    assert found.stderr.count("too few examples for a holdout") == 1
    assert f"average loss = {plain.json['average_loss']:.6f}\n" in found.stderr
    assert (tmp_path / "model").read_bytes() == (tmp_path / "plain").read_bytes()


def test_a_cache_never_gives_stale_data(troupe, tmp_path):
    def model(*flags):
        troupe("train", "-d", "two.vw", "--passes", 2, "-f", "model", *flags)
        return (tmp_path / "model").read_bytes()

    before = model("-c")
    # Neither the size nor the time of writing shows this change.
    path = tmp_path / "two.vw"
    times = path.stat()
    path.write_text(path.read_text().replace("x3", "x4"))
    os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert model("-c") == model() != before


@pytest.fixture
def api(execute, troupe_binary):
    return lambda *words, **options: execute(
        troupe_binary.parent / "model_driver", *words, **options
    )


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("two.vw", "--loss_function logistic --link logistic -q ab --ngram 2"),
        ("two.vw", "--ftrl --l1 0.1 --binary --ignore b"),
        ("five.vw", "--oaa 5 --l1 1e-4 --l2 1e-4 -b 10"),
    ],
)
def test_the_api_equals_the_command(troupe, api, tmp_path, name, flags):
    printed = troupe("train", "-d", name, *flags.split(), "-f", "command", "-p", "-").stdout
    lines = (tmp_path / name).read_text().splitlines(keepends=True)
    found = api("learn", flags, "api", stdin="".join(lines[:100])).stdout
    found += api("continue", "api", stdin="".join(lines[100:])).stdout
    assert numbers(found) == pytest.approx(numbers(printed), abs=1e-6)
    assert (tmp_path / "api").read_bytes() == (tmp_path / "command").read_bytes()


def test_the_api_only_predicts_with_a_sharded_model(troupe, api):
    troupe("train", "-d", "two.vw", "-q", "ab", "--shards", 3, "--delay", 4, "-f", "model")
    printed = troupe("predict", "-d", "two.vw", "-i", "model", "-p", "-").stdout
    found = api("predict", "model", stdin=examples(300)).stdout
    assert numbers(found) == pytest.approx(numbers(printed), abs=1e-6)
    assert "cannot train a sharded" in api("continue", "model", stdin="1 | a\n", status=2).stderr
