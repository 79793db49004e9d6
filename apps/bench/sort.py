"""Sorting and top-k of float32 arrays beside NumPy, and of tables beside other programs."""

import argparse
import ctypes
import platform
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from cases import sort_files
from support.harness import finish, parse_flags, say

Array = np.ndarray[Any, Any]


class Troupe:
    """Troupe's sorter in this process. Like NumPy, it allocates its results in each call."""

    def __init__(self, library: ctypes.CDLL, state: ctypes.c_void_p) -> None:
        self.library = library
        self.state = state

    def run(self, keys: Array, keep: int, out: Array | None, indices: Array | None) -> None:
        length = keys.shape[-1]
        sizes = map(ctypes.c_size_t, (keys.size // length, length, keep))
        self.library.bench_sort(self.state, address(keys), *sizes, address(out), address(indices))

    def sort(self, keys: Array) -> Array:
        out = np.empty_like(keys)
        self.run(keys, keys.shape[-1], out, None)
        return out

    def argsort(self, keys: Array) -> Array:
        indices = np.empty(keys.shape, np.int64)
        self.run(keys, keys.shape[-1], None, indices)
        return indices

    def top(self, keys: Array, k: int) -> Array:
        shape = (*keys.shape[:-1], k)
        indices = np.empty(shape, np.int64)
        self.run(keys, k, np.empty(shape, np.float32), indices)
        return indices

    def read(self, keys: Array) -> int:
        return int(self.library.bench_read(self.state, address(keys), ctypes.c_size_t(keys.size)))


def address(array: Array | None) -> ctypes.c_void_p:
    return ctypes.c_void_p(None if array is None else array.ctypes.data)


@contextmanager
def open_troupe(flags: argparse.Namespace) -> Iterator[Troupe]:
    library = ctypes.CDLL(str(flags.troupe.parents[1] / "lib/libbench_sort.so"))
    library.bench_open.restype = ctypes.c_void_p
    library.bench_read.restype = ctypes.c_uint32
    state = ctypes.c_void_p(library.bench_open(flags.cores))
    try:
        yield Troupe(library, state)
    finally:
        library.bench_close(state)


def normal(*shape: int) -> Array:
    return np.random.default_rng(7).standard_normal(shape, np.float32)


def touch_memory(size: int = 2**31) -> None:
    """A virtual machine may take seconds to back pages that its guest has never used."""
    np.ones(size, np.uint8)


def instruction_set() -> str:
    flags = Path("/proc/cpuinfo").read_text().split()
    known = {"avx512vl": "AVX-512", "avx2": "AVX2", "asimd": "NEON"}
    return next((name for flag, name in known.items() if flag in flags), platform.machine())


def race(
    case: str, rounds: int, ours: Callable[[], Any], peer: Callable[[], Any], name: str = "NumPy"
) -> tuple[float, Any, Any]:
    """Runs the two in turn. Returns the median of the peer's time over ours, and their results."""
    ours()  # This loads the library and maps the scratch memory.
    seconds: dict[str, list[float]] = {"Troupe": [], name: []}
    results = {}
    for _ in range(rounds):
        for who, work in (("Troupe", ours), (name, peer)):
            start = time.perf_counter()
            result = work()
            seconds[who].append(time.perf_counter() - start)
            results[who] = result
    for who, times in seconds.items():
        say(f"{case:<20} {who:<8} {statistics.median(times) * 1e3:10.1f} ms")
    pairs = zip(seconds[name], seconds["Troupe"], strict=True)
    ratio = statistics.median(theirs / own for theirs, own in pairs)
    return ratio, results["Troupe"], results[name]


def require_equal(case: str, ours: Array, theirs: Array) -> None:
    if ours.shape != theirs.shape or ours.tobytes() != theirs.tobytes():
        sys.exit(f"{case}: Troupe's result differs from NumPy's")


def sort(case: str, shape: tuple[int, ...], flags: argparse.Namespace) -> float:
    # NumPy's fastest sort is not stable, so no zero may be negative.
    keys = normal(*shape) + np.float32(0)
    with open_troupe(flags) as troupe:
        ratio, ours, theirs = race(
            case, flags.rounds, partial(troupe.sort, keys), lambda: np.sort(keys)
        )
    require_equal(case, ours, theirs)
    return ratio


def argsort(flags: argparse.Namespace) -> float:
    keys = normal(2**25)
    with open_troupe(flags) as troupe:
        ratio, ours, theirs = race(
            "argsort",
            flags.rounds,
            partial(troupe.argsort, keys),
            lambda: np.argsort(keys, kind="stable"),
        )
    require_equal("argsort", ours, theirs)
    return ratio


def tenfold(flags: argparse.Namespace) -> float:
    """The time of a key among 2^25, over that among ten times as many."""
    many = normal(10 * 2**25)
    touch_memory(3 * many.nbytes)
    with open_troupe(flags) as troupe:
        sorts = (partial(troupe.sort, many), partial(troupe.sort, many[: 2**25].copy()))
        ratio, ours, _ = race("keys_tenfold", flags.rounds, *sorts, "a tenth")
    if (ours[1:] < ours[:-1]).any():
        sys.exit("keys_tenfold: the keys are not in order")
    return 10 * ratio


def check_top(case: str, keys: Array, indices: Array) -> None:
    """Only the keys that reach the lowest one chosen can be in the stable order's first k."""
    k = indices.shape[-1]
    if keys.ndim == 1:
        near = np.flatnonzero(keys >= keys[indices].min())
        require_equal(case, indices, near[np.argsort(-keys[near], kind="stable")[:k]])
    else:
        require_equal(case, indices, np.argsort(-keys, kind="stable")[:, :k])


def top(case: str, shape: tuple[int, ...], k: int, flags: argparse.Namespace) -> float:
    """NumPy only partitions. Troupe also puts the k in order, and writes their keys."""
    keys = normal(*shape)
    with open_troupe(flags) as troupe:
        ratio, ours, _ = race(
            case, flags.rounds, partial(troupe.top, keys, k), lambda: np.argpartition(keys, -k)
        )
    check_top(case, keys, ours)
    return ratio


def top_beside_read(case: str, ascending: bool, flags: argparse.Namespace) -> float:
    """The time of a plain read over that of the top 100, so 0.5 is twice as long."""
    keys = np.sort(normal(2**26)) if ascending else normal(2**26)
    with open_troupe(flags) as troupe:
        ratio, ours, folded = race(
            case, flags.rounds, partial(troupe.top, keys, 100), partial(troupe.read, keys), "read"
        )
    check_top(case, keys, ours)
    require_equal(case, np.array(folded, np.uint32), np.bitwise_xor.reduce(keys.view(np.uint32)))
    return ratio


# Each case runs its contenders in turn and returns the median ratio.
CASES: dict[str, Callable[[argparse.Namespace], float]] = {
    "keys": partial(sort, "keys", (2**25,)),
    "keys_tenfold": tenfold,
    "argsort": argsort,
    "rows": partial(sort, "rows", (2**16, 256)),
    "row_topk": partial(top, "row_topk", (2**16, 256), 8),
    "topk": partial(top, "topk", (2**26,), 100),
    "topk_read": partial(top_beside_read, "topk_read", False),
    "topk_rising_read": partial(top_beside_read, "topk_rising_read", True),
    **sort_files.CASES,
}


def main() -> None:
    flags = parse_flags(__doc__, list(CASES))
    ratios = {}
    for name in flags.cases:
        touch_memory()
        ratios[name] = CASES[name](flags)
        say(f"{name:<20} {ratios[name]:.2f} with {instruction_set()}")
    finish(ratios, flags.json)


if __name__ == "__main__":
    main()
