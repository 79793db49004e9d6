"""Random tables against Python's csv module and sorted()."""

import csv
import gzip
import io
import random
from decimal import Decimal

import numpy as np
import pytest

NAMES = ["id", "amount", "word", "note", "stamp"]
NUMERIC = {"id", "amount", "stamp"}


def random_number(rng):
    kind = rng.randrange(12)
    if kind == 0:
        return rng.choice(["", "nan", "NaN", "inf", "-inf", "+Infinity", "0", "-0", "0.0", "-.0e5"])
    if kind == 1:
        return f"{rng.uniform(-9, 9):.3f}e{rng.randint(-400, 400)}"
    if kind == 2:
        return f"{rng.choice(['', '-'])}0.{'3' * rng.randint(13, 40)}{rng.randrange(10)}"
    if kind == 3:
        return repr(rng.gauss(0, 1))
    if kind == 4:
        size = rng.choice([1, 0.99999999, rng.random()]) * 10.0 ** rng.randint(-8, 9)
        return f"{rng.choice(['', '-', '+'])}{size:.{rng.randint(0, 9)}f}"
    return f"{rng.randint(-300, 300) / 4:0{rng.randint(1, 7)}.{rng.randint(0, 3)}f}"


def random_text(rng, letters, longest):
    return "".join(rng.choices(letters, k=rng.randint(0, longest)))


def random_table(rng, count, delimiter, end):
    """The header and the rows, each as its text."""

    def written(cell):
        # A quote that is not at the start of a cell needs no quotes, and often gets none.
        needs = any(sign in cell for sign in delimiter + "\r\n") or cell.lstrip().startswith('"')
        return '"' + cell.replace('"', '""') + '"' if needs or rng.random() < 0.1 else cell

    rows = []
    for _ in range(count):
        amount = random_number(rng)
        cells = [
            str(rng.randrange(5)),
            amount.replace(".", ",") if delimiter == ";" else amount,
            "x" + rng.choice(["", "common prefix "]) + random_text(rng, 'ab é"', 9),
            random_text(rng, f'ab"\n{delimiter}', rng.choice([0, 0, 3, 90])),
            str(rng.choice([2**63, -(2**63), 2**53, 10**15]) + rng.randint(-40, 40)),
        ]
        rows.append(delimiter.join(map(written, cells)) + end)
    return delimiter.join(NAMES) + end, rows


def expected_order(rows, delimiter, keys):
    cells = list(csv.reader(io.StringIO("".join(rows), newline=""), delimiter=delimiter))
    assert len(cells) == len(rows)
    order = list(range(len(rows)))
    for name, descending in reversed(keys):
        column = [row[NAMES.index(name)] for row in cells]
        values = {}
        for index, cell in enumerate(column):
            if cell.strip() and name in NUMERIC:
                number = Decimal(cell.replace(",", "."))
                if not number.is_nan():
                    values[index] = number
            elif cell.strip():
                values[index] = cell.encode()
        filled = sorted((i for i in order if i in values), key=values.get, reverse=descending)
        order = filled + [i for i in order if i not in values]
    return order


@pytest.mark.parametrize("seed", range(12))
def test_random_tables(troupe, tmp_path, seed):
    rng = random.Random(seed)
    ranks = 1 + seed % 4
    delimiter, end = ",;\t"[seed % 3], rng.choice(["\n", "\r\n"])
    header, rows = random_table(rng, [3, 400, 15_000][seed // 4], delimiter, end)
    header = rng.choice(["", "\ufeff"]) + header
    text = header + "".join(rows)
    (tmp_path / "in.csv").write_bytes(text.removesuffix(rng.choice(["", end])).encode())
    keys = [(name, rng.random() < 0.5) for name in rng.sample(NAMES, rng.randint(1, 3))]
    order = expected_order(rows, delimiter, keys)
    flags = ["in.csv", "-o", "out.csv", "--indices", "order.npy", "--threads", rng.randint(1, 3)]
    flags += ["--delimiter", delimiter] if len(rows) < 10 else []
    for name, descending in keys:
        flags += ["--by", name + (":desc" if descending else ":asc")]

    k = rng.randint(1, len(rows) // 3)
    for command, wanted in ((["sort"], order), (["topk", "-k", k], order[:k])):
        troupe(*command, *flags, ranks=ranks)
        assert np.load(tmp_path / "order.npy").tolist() == wanted
        written = (tmp_path / "out.csv").read_bytes()
        assert written == (header + "".join(rows[index] for index in wanted)).encode()


@pytest.mark.parametrize(("name", "ranks"), [("in.csv", 1), ("in.csv", 3), ("in.csv.gz", 2)])
def test_many_windows_and_long_ties(troupe, tmp_path, name, ranks):
    """Large enough that records are cut by reads, and that ties go through the sorter."""
    rng = random.Random(1)
    note = '"' + 'a,1\n""b"",2\n' * 12 + '"'
    keys = [f"{rng.choice('ab')} long common prefix {rng.randrange(9000)}" for _ in range(110_000)]
    rows = [f"{key},{index},{note}\n" for index, key in enumerate(keys)]
    data = ("key,row,note\n" + "".join(rows)).encode()
    (tmp_path / name).write_bytes(gzip.compress(data, 1) if name.endswith(".gz") else data)
    order = sorted(range(len(rows)), key=keys.__getitem__, reverse=True)
    for command, wanted in ((["sort", "--descending"], order), (["topk", "-k", 50], order[:50])):
        troupe(*command, name, "--by", "key", "-o", "out.csv", "--indices", "i.npy", ranks=ranks)
        assert np.load(tmp_path / "i.npy").tolist() == wanted
        same = (tmp_path / "out.csv").read_text() == "key,row,note\n" + "".join(
            rows[index] for index in wanted
        )
        assert same


def test_a_cell_that_covers_whole_parts(troupe, tmp_path):
    long_row = '2,"' + "0,looks like a row\n" * 40_000 + '"\n'
    (tmp_path / "in.csv").write_text(f"n,note\n3,c\n{long_row}1,a\n")
    troupe("sort", "in.csv", "--by", "n", "-o", "out.csv", ranks=4)
    same = (tmp_path / "out.csv").read_text() == f"n,note\n1,a\n{long_row}3,c\n"
    assert same
