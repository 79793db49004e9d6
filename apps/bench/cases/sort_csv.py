"""`troupe sort` on a 200 MB table, from file to file, beside DuckDB, Polars and GNU sort.

Every output is synced. Beside the engines, start-up is measured on a few rows and left out.
"""

import argparse
import filecmp
import random
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from support.harness import Command, Contender, Timings, cached, interleave, run, say, speedups

ENGINES = Path(__file__).with_name("sort_engines.py")
SIZE = 200_000_000
TEXT, NUMBER = 2, 3  # Columns, from 1.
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
    """GNU sort's time over Troupe's, start-up included."""
    source = cached(flags.data / "table.csv", table)
    cores = str(flags.cores)
    with tempfile.TemporaryDirectory(dir=flags.data) as folder:
        own_output, peer_output = Path(folder, "troupe.csv"), Path(folder, "sort.csv")
        own: Command = [flags.troupe, "sort", source, "--by", "3", "-o", own_output]
        peer: Command = ["env", "LC_ALL=C", "sort", "-t,", "-k3,3n", "--stable", "-S", "2G"]
        ours, theirs = [], []
        for _ in range(flags.rounds):
            ours.append(run([*own, "--threads", cores, "--device", "cpu"]).seconds)
            sorting = run([*peer, f"--parallel={cores}", "-o", peer_output, source])
            theirs.append(sorting.seconds + run(["sync", peer_output]).seconds)
            if not filecmp.cmp(own_output, peer_output, shallow=False):
                sys.exit("Troupe and GNU sort wrote different files")
            own_output.unlink()
            peer_output.unlink()
    for name, times in (("Troupe", ours), ("sort -n", theirs)):
        say(f"{'csv':<12} {name:<8} {statistics.median(times) * 1000:10.0f} ms")
    return statistics.median(peer / own for peer, own in zip(theirs, ours, strict=True))


def describe(case: str, name: str, timings: Timings) -> None:
    say(
        f"{case:<12} {name:<8} {statistics.median(timings.net) * 1e3:10.0f} ms"
        f" after {timings.startup * 1e3:.0f} ms of start-up"
    )


def column_of(path: Path, column: int) -> list[float] | list[bytes]:
    cells = [line.split(b",")[column - 1] for line in path.read_bytes().splitlines()]
    return [float(cell) for cell in cells] if column == NUMBER else cells


def beside_engines(case: str, column: int, megabytes: int, flags: argparse.Namespace) -> float:
    """The faster engine's time over Troupe's. Polars takes no limit on memory."""
    source = cached(flags.data / "table.csv", table)
    with source.open("rb") as file:
        tiny = cached(flags.data / "table.tiny.csv", lambda: file.readlines(1000))
    names = ["Troupe", "duckdb"] if megabytes else ["Troupe", "duckdb", "polars"]
    with tempfile.TemporaryDirectory(dir=flags.data) as folder:

        def command(name: str, data: Path) -> Command:
            output = Path(folder, f"{name}-{data.name}")
            if name != "Troupe":
                numbers = map(str, (column, flags.cores, megabytes))
                return [sys.executable, ENGINES, name, data, output, *numbers]
            limit = [f"--memory={megabytes}M", "--temp-dir", folder] if megabytes else []
            options = [f"--by={column}", f"--threads={flags.cores}", "--device=cpu", *limit]
            return [flags.troupe, "sort", data, "-o", output, *options]

        contenders = [Contender(command(name, source), command(name, tiny)) for name in names]
        timings = interleave(contenders, flags.rounds)
        # The engines respell numbers and need not keep ties in order, so only keys are compared.
        ours, *theirs = (column_of(Path(folder, f"{name}-table.csv"), column) for name in names)
        if any(keys != ours for keys in theirs):
            sys.exit(f"{case}: the programs wrote different orders")
    for name, each in zip(names, timings, strict=True):
        describe(case, name, each)
    return min(statistics.median(speedups(peer, timings[0])) for peer in timings[1:])


CASES: dict[str, Callable[[argparse.Namespace], float]] = {
    "csv": csv,
    "csv_number": partial(beside_engines, "csv_number", NUMBER, 0),
    "csv_text": partial(beside_engines, "csv_text", TEXT, 0),
    "csv_spilled": partial(beside_engines, "csv_spilled", NUMBER, 128),
}
