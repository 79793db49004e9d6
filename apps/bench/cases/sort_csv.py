"""`troupe sort` beside GNU sort, on a 200 MB table by a numeric column."""

import argparse
import filecmp
import random
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from support.harness import Command, cached, run, say

SIZE = 200_000_000
WORDS = ["north", "south", "east", "west", "online", "retail", "wholesale", "partner"]


def table() -> Iterator[bytes]:
    """It has no header and no quotes, because GNU sort knows neither."""
    rng = random.Random(1)
    size = row = 0
    while size < SIZE:
        block = "".join(
            f"{number},user{rng.randrange(10**6)},{rng.gauss(0, 1000):.4f},"
            f"{rng.choice(WORDS)},2024-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}\n"
            for number in range(row, row + 10_000)
        ).encode()
        row += 10_000
        size += len(block)
        yield block


def csv(flags: argparse.Namespace) -> float:
    """GNU sort's time over Troupe's, start-up included. Only Troupe syncs its output."""
    source = cached(flags.data / "table.csv", table)
    cores = str(flags.cores)
    with tempfile.TemporaryDirectory(dir=flags.data) as folder:
        own_output, peer_output = Path(folder, "troupe.csv"), Path(folder, "sort.csv")
        own: Command = [flags.troupe, "sort", source, "--by", "3", "-o", own_output]
        peer: Command = ["env", "LC_ALL=C", "sort", "-t,", "-k3,3n", "--stable", "-S", "2G"]
        ours, theirs = [], []
        for _ in range(flags.rounds):
            ours.append(run([*own, "--threads", cores, "--device", "cpu"]).seconds)
            theirs.append(run([*peer, f"--parallel={cores}", "-o", peer_output, source]).seconds)
            if not filecmp.cmp(own_output, peer_output, shallow=False):
                sys.exit("Troupe and GNU sort wrote different files")
            own_output.unlink()
            peer_output.unlink()
    for name, times in (("Troupe", ours), ("sort -n", theirs)):
        say(f"{'csv':<12} {name:<8} {statistics.median(times) * 1000:10.0f} ms")
    return statistics.median(peer / own for peer, own in zip(theirs, ours, strict=True))


CASES: dict[str, Callable[[argparse.Namespace], float]] = {"csv": csv}
