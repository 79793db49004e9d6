"""Compressed, divided and tabular input gives the plain file's result, on any number of ranks."""

import gzip
import os
import random
import struct

import pytest


def sentences(count):
    """Lines whose label depends on which words follow each other."""
    dice = random.Random(1)
    lines = []
    for _ in range(count):
        words = [int(dice.random() * 12) for _ in range(9)]
        score = sum(a < b for a, b in zip(words, words[2:], strict=False)) + words[0] % 2
        w = [f"w{word}" for word in words]
        lines.append(
            f"{score} |a {' '.join(w[:4])} |b {w[4]}:0.5 {w[5]} | {w[6]} |ax {w[7]} {w[8]}\n"
        )
    return "".join(lines)


def zstd(data):
    """A valid zstd frame of uncompressed blocks, which needs no library to write."""
    size = 1 << 17
    frame = b"\x28\xb5\x2f\xfd\x00\x38"
    for start in range(0, len(data), size):
        piece = data[start : start + size]
        frame += struct.pack("<I", len(piece) << 3 | (start + size >= len(data)))[:3] + piece
    return frame


@pytest.fixture(scope="module")
def text():
    """Enough for several blocks."""
    return sentences(30000).encode()


@pytest.fixture
def model_of(troupe, tmp_path):
    def train(*flags, **options):
        troupe("train", *flags, "-f", "model", **options)
        return (tmp_path / "model").read_bytes()

    return train


@pytest.fixture
def chunks_of(model_of):
    """The payloads of a model's chunks, except the one that describes its table."""

    def train(*flags, **options):
        rest, found = model_of(*flags, **options)[12:], []
        while rest:
            name, size = struct.unpack_from("<4sI", rest)
            found += [] if name == b"TABL" else [rest[: 8 + size]]
            rest = rest[16 + size :]
        return found

    return train


# Vowpal Wabbit 9.11's average loss on sentences(600).
@pytest.mark.parametrize(
    ("flags", "loss"),
    [
        ("--ngram 2", 1.205321),
        ("--ngram 3 --skips 2", 1.290576),
        ("--ngram a3 --ngram b2 --skips a1", 1.285066),
        ("--ngram 2 -q ab", 1.432791),
        ("--ngram 2 --hash all -b 10", 1.234236),
        ("--ignore b", 1.069139),
        ("--keep b --keep a --ngram 2", 1.196762),
        ("--ignore a -q ::", 1.565986),
    ],
)
def test_feature_flags_match_vw(troupe, flags, loss):
    result = troupe("train", "-", "--json", *flags.split(), stdin=sentences(600))
    assert result.json["average_loss"] == pytest.approx(loss, rel=2e-5)


@pytest.mark.parametrize("ranks", [None, 2, 3])
def test_files_of_every_kind_read_as_one(model_of, tmp_path, text, ranks):
    (tmp_path / "whole").write_bytes(text * 5)
    parts = {
        "members": gzip.compress(text[:1001], 1) + gzip.compress(text[1001:], 1) + bytes(100),
        "empty": b"",
        "plain": text[:-1],
        "frames": b"\x50\x2a\x4d\x18\0\0\0\0" + zstd(text[:77]) + zstd(text[77:]),
        "wide": gzip.compress(text.decode().encode("utf-16"), 1),
    }
    for name, data in parts.items():
        (tmp_path / name).write_bytes(data)
    assert model_of(*parts, "-", stdin=gzip.compress(text, 1), ranks=ranks) == model_of("whole")


def test_files_keep_the_order_of_the_command(troupe, tmp_path):
    for name in ["a", "[b]", "c", "d"]:
        (tmp_path / name).write_text(f"1 {name}| x\n")
    lines = troupe("train", "c", "-d", "[b]", "a", "d", "-d", "c", "-p", "-").stdout.splitlines()
    assert [line.split()[1] for line in lines] == ["c", "[b]", "a", "d", "c"]
    assert "no use for '[a]'" in troupe("train", "c", "[a]", status=2).stderr


def test_a_bad_line_is_placed_in_its_own_file(troupe, tmp_path, text):
    (tmp_path / "first").write_bytes(text)
    (tmp_path / "second.gz").write_bytes(gzip.compress(text + b"1 | a:inf\n", 1))
    assert "second.gz:30001:7:" in troupe("train", "first", "second.gz", ranks=2, status=2).stderr


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: gzip.compress(data)[:-1], "the gzip data is cut short"),
        (lambda data: gzip.compress(data)[:-8] + bytes(8), "the gzip data is damaged"),
        (lambda data: gzip.compress(data) + b"1 | a\n", "the gzip data is damaged"),
        (lambda data: zstd(data)[:-1], "the zstd data is cut short"),
        (lambda data: zstd(data) + b"1 | a\n", "the zstd data cannot be unpacked"),
        (lambda data: data.decode().encode("utf-16")[:-1], "the UTF-16LE text is cut short"),
        (lambda data: b"\xfd7zXZ\0" + data, "the input is compressed with xz"),
    ],
)
def test_a_damaged_file_is_never_a_shorter_input(troupe, tmp_path, spoil, message):
    (tmp_path / "data").write_bytes(spoil(sentences(50).encode()))
    result = troupe("train", "data", "-f", "model", "--skip-bad-lines", status=2)
    assert f"data: {message}" in result.stderr
    assert os.listdir(tmp_path) == ["data"]


@pytest.mark.parametrize("ranks", [None, 2, 3])
def test_a_table_gives_the_model_of_its_vw_lines(chunks_of, tmp_path, ranks):
    rows = [(i % 7, i % 97 / 8, f"town {i % 13}") for i in range(60000)]
    lines = [f"{y} |size size:{size} |place place={t.replace(' ', '_')}\n" for y, size, t in rows]
    (tmp_path / "a.vw").write_text("".join(lines))
    saved = "Prices;;\n;;\nsize;place;price\n" + "".join(
        f"{size};{town!r};{y}\n".translate(str.maketrans(".' ", ',"\n')) for y, size, town in rows
    )
    (tmp_path / "a.csv").write_text(saved, encoding="utf-16", newline="\r\n")
    expected = chunks_of("a.vw", "-q", "sp")
    assert chunks_of("a.csv", "--label", "price", "-q", "sp", ranks=ranks) == expected


def test_codes_in_a_categorical_column_are_text(chunks_of):
    flags = ["-", "--label", "y", "--categorical", "id"]
    expected = chunks_of("-", stdin="1 |id id=007 |n n:7\n2 |id id=12e45678\n")
    assert chunks_of(*flags, stdin="y,id,n\n1,007,007\n2,12e45678,\n") == expected


def test_a_table_without_its_label_is_predicted(troupe, tmp_path):
    troupe("train", "-", "--label", "2", "-f", "model", stdin="town,y\nZürich,1\nBern,5\n")
    expected = troupe("predict", "-", "-i", "model", "-p", "-", stdin="|town town=Zürich\n").stdout
    assert float(expected) > 0
    (tmp_path / "new.csv").write_text("town\nZürich\n", encoding="cp1252")
    flags = ["-i", "model", "-p", "-", "--encoding", "windows-1252"]
    assert troupe("predict", "new.csv", *flags).stdout == expected
    result = troupe("predict", "new.csv", *flags, "--label", "y")
    assert result.stdout == expected
    assert "there is no column 'y'" in result.stderr


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("a.csv", "a.csv:1: training needs --label COLUMN"),
        ("a.csv --label price", "the columns are 'y', 'size'"),
        ("a.csv --label y", "a.csv:2:3: '1,234' may be 1234 or 1.234"),
        ("a.csv --label y --categorical zip", "no column of features is 'zip'"),
        ("a.csv --format vw", "give --label COLUMN or --format csv"),
        ("a.csv --format vw --label y", "has no effect"),
        ("a.csv --label y --delimiter ab", "cannot separate cells"),
        ("a.csv --label y --encoding klingon", "the encoding 'klingon' is unknown"),
        ("a.csv --label y --passes 2 --cache_folder absent", "absent: cannot create the cache"),
    ],
)
def test_mistakes_are_named(troupe, tmp_path, flags, message):
    (tmp_path / "a.csv").write_text("y;size\n1;1,234\n")
    assert message in troupe("train", *flags.split(), status=2).stderr


@pytest.mark.parametrize("ranks", [None, 2, 3])
def test_passes_are_the_same_from_file_cache_and_pipe(model_of, tmp_path, text, ranks):
    (tmp_path / "a").write_bytes(text)
    (tmp_path / "b").write_bytes(gzip.compress(text, 1))
    (tmp_path / "cache").mkdir()
    expected = model_of("a", "b", "--passes", 3, ranks=ranks)
    assert expected != model_of("a", "b")
    cached = ["-c", "-k", "--cache_folder", "cache"]
    assert model_of("a", "b", "--passes", 3, *cached, ranks=ranks) == expected
    assert model_of("a", "-", "--passes", 3, stdin=text, ranks=ranks) == expected
    assert os.listdir(tmp_path / "cache") == []


def test_changed_data_is_never_read_from_a_cache(model_of, tmp_path):
    (tmp_path / "a").write_text(sentences(100))
    before = model_of("a", "-c", "--passes", 2)
    (tmp_path / "a").write_text(sentences(100).replace("w1", "w2"))
    assert before != model_of("a", "-c", "--passes", 2) == model_of("a", "--passes", 2)


def test_one_pass_needs_no_cache_folder(model_of):
    assert model_of("-", "--cache_folder", "absent", stdin="1 | a") == model_of("-", stdin="1 | a")


def test_each_weight_of_an_inverted_model_has_its_name(troupe, tmp_path):
    flags = ["--cubic", "aab", "--invert_hash", "names", "--readable_model", "plain"]
    troupe("train", "-", *flags, stdin="1 |a x y |b z\n")
    named, plain = (
        (tmp_path / name).read_text().split("\n:0\n")[1].splitlines() for name in ["names", "plain"]
    )
    assert [line.split(":", 1)[1] for line in named] == plain
    assert {line.split(":")[0] for line in named} == {
        *("Constant", "a^x", "a^y", "b^z"),
        *("a^x*a^x*b^z", "a^x*a^y*b^z", "a^y*a^y*b^z"),
    }
