"""`sort` and `topk` on arrays, against NumPy."""

import io
import os
import sys
import threading

import numpy as np
import pytest
from sorting import RANKS, TYPES, Cases, assert_same_bits, awkward, stable_order


@pytest.fixture
def cases(troupe, tmp_path):
    return Cases(troupe, tmp_path)


def saved(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def test_every_type_and_shape_gives_the_same_files_on_any_ranks(cases):
    for dtype in TYPES:
        for shape in [(3001,), (5, 700), (41, 2, 33)]:
            array = awkward(dtype, shape)
            cases.add(array, with_indices=False)
            cases.add(array, descending=True)
            cases.add(array, k=7)
            cases.add(array, k=shape[-1] // 2, smallest=True, with_indices=False)
    cases.check()
    alone = cases.outputs()
    for ranks in [2, 3, 4]:
        cases.check(ranks=ranks)
        assert cases.outputs() == alone


@pytest.mark.parametrize("ranks", [None, 3])
def test_arrays_of_several_blocks(cases, ranks):
    cases.add(awkward("f4", 3_300_000))
    cases.add(awkward("i2", (5000, 650)), descending=True)
    cases.add(awkward("f2", (2, 1_100_000)), k=300)
    cases.add(np.arange(3_300_000, dtype="u4"), k=5000)
    cases.check(ranks=ranks)


def test_floats_of_one_sign(cases):
    """Those merge by their bits, unless a zero or a NaN is among them."""
    for dtype in ["f2", "f4", "f8"]:
        for extras in [[np.inf], [0.0, -0.0], [np.nan, -np.nan]]:
            array = np.random.default_rng(4).choice([1, 1.5, 7, 100, *extras], 60).astype(dtype)
            cases.add(array, descending=dtype == "f4")
            cases.add(-array, descending=dtype == "f8")
    cases.check(ranks=2)


@pytest.mark.parametrize("ranks", RANKS)
def test_empty_tiny_and_constant_arrays(cases, ranks):
    for shape in [(0,), (0, 5), (5, 0), (3, 0, 2), (1,), (2,), (3,), (1, 1), (3, 2)]:
        array = awkward("f8", shape)
        cases.add(array)
        cases.add(array, k=0)
        cases.add(array, k=shape[-1])
    for filler in [
        np.float32(-np.inf),
        np.float32(np.nan),
        np.int32(2**31 - 1),
        np.uint64(2**64 - 1),
    ]:
        for length in [3, 33, 257, 1025]:
            cases.add(np.full((3, length), filler), descending=length == 33)
            cases.add(np.full((3, length), filler), k=3, smallest=length == 257)
    cases.check(ranks=ranks)


def test_top_k_is_a_prefix_of_top_k_plus_one(cases, tmp_path):
    array = np.array([0.0, np.nan, -0.0, 1, -np.nan, 1, 0.0, -np.inf, np.inf], "f4")
    for k in range(10):
        cases.add(array, k=k)
    cases.check(ranks=4)
    for k in range(10):
        assert list(np.load(tmp_path / f"case{k}.indices")) == [1, 4, 8, 3, 5, 0, 2, 6, 7][:k]


@pytest.mark.parametrize("ranks", [None, 3])
def test_every_layout_of_npy(cases, ranks):
    plain = awkward("f4", (2, 90))
    for version in [(1, 0), (2, 0), (3, 0)]:
        cases.add(plain, saved=saved(plain, version))
    text = b'{"shape": (2L, 90L), "fortran_order": False, "descr": "<f4"}'.ljust(100_000) + b"\n"
    long_header = b"\x93NUMPY\2\0" + len(text).to_bytes(4, "little") + text
    cases.add(plain, saved=long_header + plain.tobytes())
    for dtype in [">f2", ">f4", ">i8", ">i2", "<u4", "i1"]:
        for shape in [(2, 301), (3, 4, 5, 17)]:
            cases.add(awkward(dtype, shape))
            cases.add(np.asfortranarray(awkward(dtype, shape)))
            cases.add(np.asfortranarray(awkward(dtype, shape)), k=4)
    cases.check(ranks=ranks)


@pytest.mark.parametrize("ranks", [2, 3, 4])
def test_no_rank_gets_much_more_than_its_share(cases, ranks):
    random = np.random.default_rng(1)
    size = 60_000
    for array in [
        np.zeros(size, "f4"),
        random.random(size) < 0.1,
        random.zipf(1.3, size),
        random.standard_cauchy(size),
        np.arange(size)[::-1],
        random.random((5, size // 5)),
        random.random((ranks * 10 + 1, 100)),
    ]:
        cases.add(array)
    reports = cases.check(ranks=ranks).json["actors"]
    for name, array in cases.arrays.items():
        assert reports[name]["items"] == array.size
        assert array.size <= reports[name]["largest_share"] * ranks <= 1.1 * array.size


@pytest.mark.parametrize("ranks", [None, 3])
def test_raw_files(troupe, tmp_path, ranks):
    array = awkward("i8", (4, 250))
    array.tofile(tmp_path / "in.bin")
    flags = ["in.bin", "--dtype", "int64", "-o", "out", "--indices", "at"]
    troupe("sort", *flags, ranks=ranks)
    assert (tmp_path / "out").read_bytes() == np.sort(array, axis=None).tobytes()
    assert (tmp_path / "at").read_bytes() == stable_order(array.ravel()).tobytes()
    troupe("topk", *flags, "-k", 2, "--row-length", 250, ranks=ranks)
    assert (tmp_path / "at").read_bytes() == stable_order(array, True)[:, :2].tobytes()


@pytest.mark.parametrize("ranks", [None, 3])
def test_winners_are_printed_without_an_output(troupe, tmp_path, ranks):
    np.save(tmp_path / "one.npy", np.array([0.1, -65504, np.nan, 6e-8, -0.0], "f2"))
    printed = troupe("topk", "one.npy", "-k", 5, ranks=ranks)
    assert printed.stdout == "index,value\n2,nan\n0,0.1\n3,6e-08\n4,-0\n1,-65500\n"
    assert "topk: 5 items, auto picked cpu" in printed.stderr
    for rows in [2, 40]:
        np.save(tmp_path / "rows.npy", np.arange(rows * 3).reshape(rows, 3))
        printed = troupe("topk", "rows.npy", "-k", 2, "--smallest", ranks=ranks).stdout
        lines = [f"{row},{i},{3 * row + i}" for row in range(rows) for i in range(2)]
        assert printed.splitlines() == ["row,index,value", *lines]


@pytest.mark.parametrize("ranks", [None, 2])
def test_standard_input(troupe, tmp_path, ranks):
    array = awkward("f4", (3, 400))
    for layout in [array, np.asfortranarray(array)]:
        troupe("sort", "-", "--format", "npy", "-o", "out", stdin=saved(layout), ranks=ranks)
        assert_same_bits(np.load(tmp_path / "out"), np.sort(array, kind="stable"))
    raw = ["-", "--dtype", "float32", "--indices", "at"]
    troupe("sort", *raw, stdin=array.tobytes(), ranks=ranks)
    assert (tmp_path / "at").read_bytes() == stable_order(array.ravel()).tobytes()
    troupe("topk", *raw, "-k", 9, stdin=array.tobytes(), ranks=ranks)
    assert (tmp_path / "at").read_bytes() == stable_order(array.ravel(), True)[:9].tobytes()


def test_a_pipe_gets_the_parts_in_order(troupe, tmp_path):
    array = np.random.default_rng(2).integers(0, 2**40, 1_700_000)
    np.save(tmp_path / "in.npy", array)
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    received = []
    reader = threading.Thread(target=lambda: received.append(pipe.read_bytes()), daemon=True)
    reader.start()
    troupe("sort", "in.npy", "-o", "pipe", "--indices", "at.npy", ranks=3)
    reader.join(60)
    assert_same_bits(np.load(io.BytesIO(received[0])), np.sort(array))
    assert_same_bits(np.load(tmp_path / "at.npy"), stable_order(array))


@pytest.mark.parametrize("ranks", [None, 3])
def test_a_file_is_sorted_onto_itself(troupe, tmp_path, ranks):
    array = awkward("u4", (90, 50))
    np.save(tmp_path / "a.npy", array)
    troupe("sort", "a.npy", "-o", "a.npy", ranks=ranks)
    assert_same_bits(np.load(tmp_path / "a.npy"), np.sort(array))


def test_top_k_streams_more_than_two_billion_items(execute, troupe_binary, root, tmp_path):
    size = 2**31 + 1000
    with (tmp_path / "sparse").open("wb") as file:
        for index, byte in [(5, 8), (2**31 + 1, 9), (size - 1, 8)]:
            file.seek(index)
            file.write(bytes([byte]))
    measured = [sys.executable, root / "apps/bench/support/peak.py", "peaks", troupe_binary]
    result = execute(*measured, "topk", "sparse", "--dtype=uint8", "-k", 4, timeout=600)
    (tmp_path / "sparse").unlink()
    assert result.stdout.split() == ["index,value", f"{2**31 + 1},9", "5,8", f"{size - 1},8", "0,0"]
    assert int((tmp_path / "peaks").read_text()) * 1024 < size / 4
