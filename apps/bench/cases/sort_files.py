"""`troupe sort` from file to file: an array on 2 ranks beside NumPy, and a table beside `sort`."""

import argparse
import filecmp
import io
import statistics
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from support.harness import Contender, cached, interleave, launcher, say, speedups

from cases import sort_csv

# NumPy's fastest sort, in place, and then what Troupe does to replace a file safely.
NUMPY_PROGRAM = """
import os, sys, numpy
keys = numpy.load(sys.argv[1])
keys.sort()
with open(sys.argv[2] + ".partial", "wb") as file:
    numpy.save(file, keys)
    file.flush()
    os.fsync(file.fileno())
os.replace(sys.argv[2] + ".partial", sys.argv[2])
"""


def keys_file(folder: Path, *shape: int) -> Path:
    def make() -> list[bytes]:
        file = io.BytesIO()
        # That sort is not stable, so no zero may be negative.
        np.save(file, np.random.default_rng(7).standard_normal(shape, np.float32) + np.float32(0))
        return [file.getvalue()]

    return cached(folder / f"keys-{'x'.join(map(str, shape))}.npy", make)


def keys_2_ranks(flags: argparse.Namespace) -> float:
    """NumPy's time over Troupe's for 2^25 float32 keys.

    Each side reads the file from the page cache, sorts, writes, syncs and renames. Each side's
    start-up, mpirun's or Python's, is measured on 1,000 keys and left out.
    """
    full, tiny = keys_file(flags.data, 2**25), keys_file(flags.data, 1000)
    with tempfile.TemporaryDirectory(dir=flags.data) as name:
        folder = Path(name)
        troupe = [*launcher(2), flags.troupe, "sort", "--device", "cpu"]
        numpy = [sys.executable, "-c", NUMPY_PROGRAM]
        contenders = [
            Contender([*troupe, full, "-o", folder / "ours"], [*troupe, tiny, "-o", folder / "a"]),
            Contender([*numpy, full, folder / "theirs"], [*numpy, tiny, folder / "b"]),
        ]
        ours, theirs = interleave(contenders, flags.rounds)
        if not filecmp.cmp(folder / "ours", folder / "theirs", shallow=False):
            sys.exit("keys_2_ranks: Troupe's file differs from NumPy's")
    for who, timings in (("Troupe", ours), ("NumPy", theirs)):
        say(
            f"{'keys_2_ranks':<20} {who:<8} {statistics.median(timings.net) * 1e3:10.1f} ms"
            f" after {timings.startup * 1e3:.0f} ms of start-up"
        )
    return statistics.median(speedups(theirs, ours))


CASES: dict[str, Callable[[argparse.Namespace], float]] = {
    **sort_csv.CASES,
    "keys_2_ranks": keys_2_ranks,
}
