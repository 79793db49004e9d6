"""Sharded and averaged training, through the program."""

import gzip
import random
import sys
from functools import partial
from itertools import pairwise

import pytest
import ring_reference
from conftest import RANK

RULES = ["local", "global", "corrective", "backprop"]
LOSSES = ["squared", "logistic", "hinge", "quantile"]
BITS = 7

# Progressive squared loss on the reference glosses, for 1, 2, 4 and 8 shards, from an independent
# serial simulation of the four rules.
SIMULATED = {
    ("local", 0): [0.2990, 0.3106, 0.3270, 0.3530],
    ("global", 0): [0.3088, 0.3099, 0.3123, 0.3156],
    ("global", 64): [0.3093, 0.3106, 0.3132, 0.3164],
    ("global", 1024): [0.3183, 0.3194, 0.3585, 0.4060],
    ("corrective", 0): [0.3054, 0.3065, 0.3082, 0.3115],
    ("corrective", 64): [0.3060, 0.3077, 0.3109, 0.3170],
    ("corrective", 1024): [0.3062, 0.3097, 0.3175, 0.3445],
    ("backprop", 0): [0.3012, 0.3026, 0.3108, 0.3293],
    ("backprop", 64): [0.3016, 0.3029, 0.3110, 0.3295],
    ("backprop", 1024): [0.3016, 0.3029, 0.3109, 0.3302],
}
VW_LOSS = 0.3088

# Runs the rest of its arguments, but on rank 1 stops and continues them all the time.
STUTTER = f"""
import os, signal, subprocess, sys, time
child = subprocess.Popen(sys.argv[1:], close_fds=False)
while os.path.expandvars("{RANK}") == "1" and child.poll() is None:
    child.send_signal(signal.SIGSTOP)
    time.sleep(0.015)
    child.send_signal(signal.SIGCONT)
    time.sleep(0.005)
sys.exit(child.wait())
"""


def ring(shards, delay, rule):
    return ["--shards", shards, "--rule", rule, *([] if rule == "local" else ["--delay", delay])]


def write_examples(path, count, seed, learnable=True):
    rng = random.Random(seed)
    truth = [rng.gauss(0, 1) for _ in range(1 << BITS)]
    examples = []
    for _ in range(count):
        slots = rng.sample(range(1 << BITS), rng.randint(1, 12))
        features = [(i, rng.choice([-1.5, 0.25, 0.5, 1, 2])) for i in slots]
        signal = sum(truth[i] * x for i, x in features) if learnable else 0
        examples.append((1 if signal + rng.gauss(0, 1) > 0 else -1, features))
    lines = (f"{y} | {' '.join(f'{i}:{x}' for i, x in features)}\n" for y, features in examples)
    path.write_text("".join(lines))
    return examples


def numbers(text):
    return [float(line) for line in text.split()]


@pytest.fixture(scope="module")
def reference_glosses(test_data, tmp_path_factory):
    path = tmp_path_factory.mktemp("reference") / "glosses.vw"
    path.write_bytes(gzip.decompress((test_data / "wordnet/glosses.vw.gz").read_bytes()))
    return path


@pytest.fixture(scope="module")
def some_glosses(glosses, tmp_path_factory):
    """Three blocks' worth."""
    path = tmp_path_factory.mktemp("some") / "glosses.vw"
    path.write_text("".join(glosses.read_text().splitlines(keepends=True)[:15000]))
    return path


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("loss", LOSSES)
def test_rules_follow_the_reference(troupe, tmp_path, rule, loss):
    rng = random.Random(rule + loss)
    for delay in (0, 1, rng.randint(2, 40)):
        shards = rng.randint(1, 5)
        examples = write_examples(tmp_path / "a.vw", 120, rng.random())
        flags = ["-b", BITS, "--loss_function", loss, *ring(shards, delay, rule)]
        found = numbers(troupe("train", "-d", "a.vw", "-p", "-", *flags).stdout)
        expected = ring_reference.sharded(examples, loss, BITS, shards, delay, rule)
        assert found == pytest.approx(expected, abs=2e-3), flags


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize(
    ("update", "make"),
    [
        ("--l1 1e-3 --l2 1e-2", partial(ring_reference.Learner, l1=1e-3, l2=1e-2)),
        ("--ftrl --l1 0.2 --l2 1", partial(ring_reference.Ftrl, l1=0.2, l2=1)),
    ],
)
def test_penalties_and_ftrl_follow_the_reference(troupe, tmp_path, rule, update, make):
    examples = write_examples(tmp_path / "a.vw", 200, rule)
    flags = ["-b", BITS, "--loss_function", "logistic", *ring(3, 5, rule), *update.split()]
    found = numbers(troupe("train", "-d", "a.vw", "-p", "-", *flags, ranks=3).stdout)
    expected = ring_reference.sharded(examples, "logistic", BITS, 3, 5, rule, make)
    assert found == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize("rule", RULES)
def test_each_class_follows_the_reference(troupe, tmp_path, rule):
    rows = [features for _, features in write_examples(tmp_path / "a.vw", 150, rule)]
    labels = [features[0][0] % 3 + 1 for features in rows]
    lines = (tmp_path / "a.vw").read_text().splitlines()
    text = "".join(
        f"{y} |{line.partition('|')[2]}\n" for y, line in zip(labels, lines, strict=True)
    )
    flags = ["-b", BITS + 2, "--oaa", 3, "--loss_function", "logistic", *ring(3, 4, rule)]
    raw = troupe("train", "-d", "-", "-r", "-", *flags, stdin=text, ranks=3).stdout
    found = [float(word.partition(":")[2]) for word in raw.split()]
    for each in (1, 2, 3):
        examples = [(1 if y == each else -1, row) for y, row in zip(labels, rows, strict=True)]
        expected = ring_reference.sharded(examples, "logistic", BITS, 3, 4, rule)
        assert found[each - 1 :: 3] == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize(
    ("replicas", "per_block", "width", "turns"),
    [(1, 8, 128, 1), (2, 8, 128, 1), (3, 16, 128, 1), (7, 8, 128, 1), (2, 24, 16384, 2)],
)
def test_merging_follows_the_reference(troupe, tmp_path, replicas, per_block, width, turns):
    examples = write_examples(tmp_path / "a.vw", 333, replicas)
    lines = (tmp_path / "a.vw").read_text().splitlines()
    (tmp_path / "a.vw").write_text("".join(line.ljust(width - 1) + "\n" for line in lines))
    size = replicas * per_block * width * turns // 1024
    flags = ["--average", replicas, "--merge-every", f"{size}K", "--readable_model", "w", "-p", "p"]
    troupe("train", "-d", "a.vw", "-b", BITS, "--loss_function", "logistic", *flags, ranks=2)
    predictions, weights = ring_reference.merged(examples, BITS, replicas, per_block, turns)
    assert numbers((tmp_path / "p").read_text()) == pytest.approx(predictions, abs=2e-3)
    rows = [line.split()[0].split(":") for line in (tmp_path / "w").open() if line[0].isdigit()]
    assert {int(i): float(w) for i, w in rows} == pytest.approx(dict(weights), abs=2e-3)


@pytest.mark.parametrize("replicas", [2, 3])
def test_averaging_follows_the_reference(troupe, tmp_path, replicas):
    examples = write_examples(tmp_path / "a.vw", 1000, replicas)
    flags = ["-b", BITS, "--loss_function", "logistic", "--passes", 3, "--holdout_off"]
    troupe("train", "-d", "a.vw", "-p", "p", "--average", replicas, *flags)
    expected = ring_reference.averaged(examples, "logistic", BITS, replicas, 3)
    assert numbers((tmp_path / "p").read_text()) == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize(("rule", "delay"), SIMULATED)
def test_losses_match_the_simulation(troupe, reference_glosses, rule, delay):
    for shards, simulated in zip([1, 2, 4, 8], SIMULATED[rule, delay], strict=True):
        flags = [*ring(shards, delay, rule), "--threads", 1, "--json"]
        loss = troupe("train", "-d", reference_glosses, *flags).json["average_loss"]
        assert loss <= 1.02 * simulated, flags


def test_four_shards_are_close_to_vw(troupe, reference_glosses):
    result = troupe("train", "-d", reference_glosses, "--shards", 4, "--json", ranks=2)
    assert result.json["average_loss"] == pytest.approx(VW_LOSS, rel=0.02)


@pytest.mark.parametrize("flags", ["", "-q ww --loss_function logistic", "--sgd -l 0.1 --passes 2"])
def test_one_shard_without_delay_is_the_unsharded_learner(troupe, tmp_path, some_glosses, flags):
    for name, mode in [("plain", []), ("ring", ring(1, 0, "global"))]:
        outputs = ["-p", name, "--readable_model", f"{name}.txt"]
        troupe("train", "-d", some_glosses, *outputs, *flags.split(), *mode)
    assert (tmp_path / "plain").read_bytes() == (tmp_path / "ring").read_bytes()
    plain, sharded = (
        [line for line in (tmp_path / name).read_text().splitlines() if line[:1].isdigit()]
        for name in ("plain.txt", "ring.txt")
    )
    assert len(plain) > 1000
    assert plain == sharded


@pytest.mark.parametrize("rule", RULES)
def test_no_rule_sees_the_label_early(troupe, tmp_path, rule):
    write_examples(tmp_path / "a.vw", 10000, 1, learnable=False)
    for shards, delay in [(1, 0), (4, 0), (4, 64), (8, 1024)]:
        result = troupe("train", "-d", "a.vw", "-b", BITS, "--json", *ring(shards, delay, rule))
        assert result.json["average_loss"] >= 0.99


@pytest.mark.parametrize(
    "mode",
    [
        "--shards 4",
        "--shards 3 --rule global --delay 200 -q ww --loss_function hinge",
        "--shards 5 --rule corrective --delay 100 --passes 2",
        "--shards 2 --rule local",
        "--shards 3 --ftrl --l1 0.1 --invert_hash names",
        "--average 3 --passes 3",
        "--average 3 --merge-every 200K --passes 3 -c --l1 1e-7",
    ],
)
def test_output_does_not_depend_on_ranks_or_timing(
    execute, troupe_binary, tmp_path, some_glosses, mode
):
    def outputs(*wrapper, ranks, threads=1):
        flags = ["-f", "m", "-p", "p", "--threads", threads, *mode.split()]
        execute(*wrapper, troupe_binary, "train", "-d", some_glosses, *flags, ranks=ranks)
        return (tmp_path / "m").read_bytes(), (tmp_path / "p").read_bytes()

    expected = outputs(ranks=None, threads=3)
    for ranks in (1, 2, 3, 4):
        assert outputs(ranks=ranks) == expected, ranks
    assert outputs(sys.executable, "-c", STUTTER, ranks=3) == expected


@pytest.mark.parametrize("mode", ["--shards 16 -q ww", "--average 16 --merge-every 300K"])
def test_sixteen_ranks_give_the_same_bytes(troupe, tmp_path, some_glosses, mode):
    def outputs(ranks):
        flags = ["-f", "m", "-p", "p", "--threads=1", "--json", *mode.split()]
        loss = troupe("train", "-d", some_glosses, *flags, ranks=ranks).json["average_loss"]
        return loss, (tmp_path / "m").read_bytes(), (tmp_path / "p").read_bytes()

    assert outputs(16) == outputs(1) == outputs(2) == outputs(3)


def test_merging_reads_pipes_and_compressed_files(troupe, tmp_path, some_glosses):
    def outputs(*data, **options):
        flags = ["--average=3", "--merge-every=100K", "-f", "m", "-p", "p", "--json"]
        assert troupe("train", *data, *flags, **options).json["examples"] == 15000
        return (tmp_path / "m").read_bytes(), (tmp_path / "p").read_text()

    text = some_glosses.read_text()
    (tmp_path / "all.gz").write_bytes(gzip.compress(text.encode(), 1))
    plain = outputs(some_glosses)
    assert outputs("-", stdin=text, ranks=3) == plain
    assert outputs("all.gz", ranks=2) == plain

    lines = [f"1 'n{n} |{line.partition('|')[2]}\n" for n, line in enumerate(text.splitlines())]
    names = [f"{n}.gz" for n in range(4)]
    for name, (start, end) in zip(names, pairwise([0, 9000, 9001, 11000, 15000]), strict=True):
        (tmp_path / name).write_bytes(gzip.compress("".join(lines[start:end]).encode(), 1))
    side_by_side = outputs(*names)
    assert side_by_side[1].split()[1::2] == [f"n{n}" for n in range(15000)]
    assert outputs(*names, ranks=2) == outputs(*names, ranks=3) == side_by_side


@pytest.mark.parametrize("ranks", [None, 3])
def test_merging_names_the_first_bad_line(troupe, tmp_path, some_glosses, ranks):
    lines = some_glosses.read_text().splitlines(keepends=True)
    lines[7000] = lines[7400] = "1 | a:1,5\n"
    (tmp_path / "bad.vw").write_text("".join(lines))
    flags = ["train", "bad.vw", "--average=3", "--merge-every=100K", "-f", "m"]
    assert "bad.vw:7001:" in troupe(*flags, ranks=ranks, status=2).stderr
    assert not (tmp_path / "m").exists()
    assert troupe(*flags, "--skip-bad-lines", "--json", ranks=ranks).json["skipped_lines"] == 2


@pytest.mark.parametrize("rule", RULES)
def test_a_saved_sharded_model_goes_on_where_it_stopped(troupe, tmp_path, rule):
    write_examples(tmp_path / "all.vw", 400, 2)
    lines = (tmp_path / "all.vw").read_text().splitlines(keepends=True)
    (tmp_path / "first.vw").write_text("".join(lines[:250]))
    (tmp_path / "rest.vw").write_text("".join(lines[250:]))
    flags = ["-b", BITS, *ring(3, 0, rule)]
    whole = troupe("train", "-d", "all.vw", "-f", "whole", "-p", "-", *flags).stdout
    troupe("train", "-d", "first.vw", "-f", "half", *flags)
    troupe("train", "-d", "rest.vw", "-i", "half", "-f", "resumed", ranks=2)
    assert (tmp_path / "resumed").read_bytes() == (tmp_path / "whole").read_bytes()
    predicted = troupe("predict", "-i", "half", "-d", "rest.vw", "-p", "-", ranks=3).stdout
    assert predicted.split()[0] == whole.split()[250]


def test_no_rank_holds_more_than_its_shard(execute, troupe_binary, root, tmp_path, glosses):
    """A table of 1 GiB, touched all over."""
    measured = [sys.executable, root / "apps/bench/support/peak.py", "peaks", troupe_binary]
    execute(*measured, "train", "-d", glosses, "-b", 26, "--shards", 4, "-f", "m", ranks=4)
    execute(*measured, "predict", "-d", glosses, "-i", "m", "-p", "p", ranks=4)
    peaks = [int(kib) / 1024 for kib in (tmp_path / "peaks").read_text().split()]
    assert len(peaks) == 8
    assert max(peaks) <= 1024 / 4 + 128


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--shards 2 --average 2", "either sharded or averaged"),
        ("--average 2 --sgd", "must be adaptive"),
        ("--merge-every 1M", "without average"),
        ("--average 2 --merge-every 1000", "with a unit"),
        ("--average 4 --merge-every 2K", "at least 1K"),
        ("--average 2 --merge-every 1M --holdout_after 5", "no replica knows"),
        ("--shards 2 --audit", "whole model"),
        ("--delay 5", "shards"),
        ("--holdout_period 5", "single pass"),
        ("--passes 2 --holdout_off --early_terminate 1", "holdout_off"),
        ("--passes 2 --ftrl --decay_learning_rate 0.5", "ftrl"),
        ("--passes 2 -p -", "must be files"),
    ],
)
def test_settings_without_effect_are_refused(troupe, flags, message):
    result = troupe("train", "-d", "-", *flags.split(), stdin="1 | a\n", status=2)
    assert message in result.stderr


def test_the_saved_model_is_that_of_the_best_pass(troupe, tmp_path):
    """Noise overfits, so the holdout loss soon rises."""
    write_examples(tmp_path / "a.vw", 150, 3, learnable=False)
    result = troupe("train", "-d", "a.vw", "--passes", 50, "-f", "stopped", "--json").json
    best = result["passes"] - 3
    assert 1 <= best < 47
    # One pass has no holdout, but the second of two is then the worse one.
    troupe("train", "-d", "a.vw", "--passes", max(best, 2), "-f", "best")
    assert (tmp_path / "stopped").read_bytes() == (tmp_path / "best").read_bytes()


@pytest.mark.parametrize("name", ["train-sharded", "train-averaged"])
def test_the_job_files_learn(troupe, root, glosses, name):
    overrides = ["--set", f"reader.data={glosses}", "--set", "learner.final_regressor=m"]
    result = troupe("run", root / f"configs/{name}.toml", *overrides, "--json", ranks=2)
    assert result.json["average_loss"] < 0.13
