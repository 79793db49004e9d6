"""Mistakes get one message that names the place, and cost no file."""

import fcntl
import os
import threading

import pytest
from conftest import RANK

# Each repeat is a line. Together they fill several blocks.
GOOD = "1 | some words that take up room in the file\n"


@pytest.mark.parametrize(("ranks", "data"), [(None, "a.vw"), (3, "a.vw"), (2, "-")])
def test_the_first_bad_line_stops_the_run(troupe, tmp_path, ranks, data):
    text = GOOD * 34000 + "\n1 | a:1,5\n" + (GOOD * 1000 + "x | b\n") * 20
    (tmp_path / "a.vw").write_text(text)
    (tmp_path / "model").write_text("old")
    flags = ["-d", data, "-f", "model", "-p", "out", "--quiet"]
    result = troupe("train", *flags, ranks=ranks, stdin=text if data == "-" else "", status=2)
    name = "<stdin>" if data == "-" else data
    assert result.stderr.count(f"{name}:34002:7: the value '1,5'") == 1
    assert result.stderr.count(name) == 1
    assert (tmp_path / "model").read_text() == "old"
    assert sorted(os.listdir(tmp_path)) == ["a.vw", "model"]


@pytest.mark.parametrize("label", ["7", "0", "-1", "1.5"])
def test_a_label_that_is_no_class_is_a_bad_line(troupe, label):
    flags = ["train", "-d", "-", "--oaa", 3, "--probabilities"]
    text = f"1 | a\n{label} | b\n3 | c\n"
    assert "<stdin>:2:1:" in troupe(*flags, stdin=text, status=2).stderr
    found = troupe(*flags, "--skip-bad-lines", "--json", stdin=text).json
    assert (found["examples"], found["skipped_lines"]) == (2, 1)


def test_skipped_lines_are_counted_and_change_nothing(troupe, tmp_path):
    troupe("train", "-d", "-", "-f", "clean", stdin=GOOD * 30000)
    text = (GOOD * 15000 + "-1 | words a:inf\n") * 2
    result = troupe("train", "-d", "-", "-f", "model", "--skip-bad-lines", "--json", stdin=text)
    assert (result.json["examples"], result.json["skipped_lines"]) == (30000, 2)
    assert result.stderr.count("not finite") == 1
    assert "<stdin>:15001:14:" in result.stderr
    assert (tmp_path / "model").read_bytes() == (tmp_path / "clean").read_bytes()


def test_a_silent_writer_does_not_keep_a_failed_run_alive(troupe, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    writer = os.open(tmp_path / "pipe", os.O_RDWR)
    try:
        # A block and a bit, so that the reader is waiting for more when the bad line is found.
        fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 1 << 20)
        os.write(writer, ("x | a\n" + GOOD * 13000).encode())
        assert "pipe:1:1:" in troupe("train", "-d", "pipe", status=2).stderr
    finally:
        os.close(writer)


def test_a_line_is_refused_as_soon_as_it_passes_the_limit(troupe, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    # The line never ends, because the pipe stays open.
    with (tmp_path / "pipe").open("r+b", buffering=0) as pipe:
        text = (GOOD * 5000).encode() + b"x" * ((4 << 20) + 1)
        writer = threading.Thread(target=pipe.write, args=[text], daemon=True)
        writer.start()
        error = troupe("train", "-d", "pipe", status=2).stderr
        writer.join()
    assert "pipe:5001:1: the line is longer than 4 MiB" in error


def test_zero_labels_are_announced_once(troupe, tmp_path):
    flags = ["-d", "-", "--loss_function", "logistic", "--quiet", "-f"]
    assert troupe("train", *flags, "signed", stdin=(GOOD + "-1 | b\n") * 20000).stderr == ""
    result = troupe("train", *flags, "model", stdin=(GOOD + "0 | b\n") * 20000)
    assert result.stderr.count("read as -1") == 1
    assert "<stdin>:2:" in result.stderr
    assert (tmp_path / "model").read_bytes() == (tmp_path / "signed").read_bytes()


def test_a_label_that_touches_the_bar_is_a_tag_with_a_warning(troupe):
    result = troupe("train", "-d", "-", "-p", "-", stdin="1 | a\n1| a\n")
    assert "<stdin>:2: the line has a tag but no label" in result.stderr
    assert result.stdout.splitlines()[1].endswith(" 1")


@pytest.mark.parametrize("text", ["", "\n \n", "| a\n", "1| a\n"])
def test_training_without_a_label_fails(troupe, tmp_path, text):
    (tmp_path / "a.vw").write_text(text)
    assert "no example has a label" in troupe("train", "-d", "a.vw", "-f", "m", status=2).stderr
    assert not (tmp_path / "m").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("train -d nothing.vw", "nothing.vw"),
        ("train -d .", "folder"),
        ("train -d a.vw --lda 3", "--lda"),
        ("train -d a.vw -q abc", "2 namespaces"),
        ("train -d a.vw --quantile_tau 0.1", "no effect"),
        ("train -d a.vw --probabilities", "needs oaa"),
        ("train -d a.vw --ftrl -l 1", "ftrl_alpha"),
        ("train -d a.vw -i model --l1 0.1", "--l1 0.1 conflicts"),
        ("train -d a.vw -i model -b 20", "--bit_precision 20 conflicts"),
        ("train -d a.vw -i a.vw", "not a Troupe model"),
        ("train -d a.vw -f a.vw", "a.vw"),
        ("predict -d a.vw -i cut", "cut short"),
        ("train -d a.vw -t", "needs a model"),
    ],
)
def test_mistakes_are_named(troupe, tmp_path, flags, message):
    (tmp_path / "a.vw").write_text(GOOD)
    troupe("train", "-d", "a.vw", "-f", "model")
    (tmp_path / "cut").write_bytes((tmp_path / "model").read_bytes()[:-1])
    assert message in troupe(*flags.split(), status=2).stderr
    assert (tmp_path / "a.vw").read_text() == GOOD


@pytest.mark.parametrize(("other", "message"), [(None, "cannot open"), ("1 | b", "bytes")])
def test_a_rank_that_sees_another_file_is_named(execute, troupe_binary, tmp_path, other, message):
    for rank, text in enumerate([GOOD, other]):
        (tmp_path / str(rank)).mkdir()
        if text:
            (tmp_path / f"{rank}/a.vw").write_text(text)
    script = f'cd "{RANK}" && exec "$0" train -d a.vw'
    result = execute("sh", "-c", script, troupe_binary, ranks=2, status=2)
    assert message in result.stderr
    assert "rank 1" in result.stderr


def test_overflowing_weights_are_reported(troupe):
    text = "1e18 | a:1e18 b:1e18\n1 | a:1e18 b:-1e18\n"
    assert "lower learning_rate" in troupe("train", "-d", "-", "--sgd", stdin=text).stderr


def test_a_reader_that_feeds_nothing_is_refused(troupe, tmp_path):
    (tmp_path / "job.toml").write_text('[actors.lone]\nkind = "learn.reader"\ndata = "a.vw"\n')
    error = troupe("run", "job.toml", status=2).stderr
    assert error.startswith("job.toml:1:9: no actor reads 'lone.examples'")


def test_a_long_interaction_that_overflows_names_the_line(troupe):
    flags = ["train", "-d", "-", "--interactions", "aaaa"]
    error = troupe(*flags, stdin="1 |a x\n1 |a x:1e6\n", status=2).stderr
    assert "<stdin>:2:1: the interaction 'aaaa'" in error
