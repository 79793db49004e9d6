"""Times `troupe train` beside Vowpal Wabbit on the same text, with logistic loss.

A ratio is VW's time over Troupe's, both without start-up.
"""

import argparse
import json
import re
import statistics
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from support import harness, train_data
from support.harness import Command, Contender, Timings, say


@dataclass
class Case:
    shape: Callable[[int], Iterator[bytes]]
    megabytes: int
    flags: tuple[str, ...] = ()
    ranks: int = 1
    own_flags: tuple[str, ...] = ()  # For Troupe alone. They change the model, and so the loss.
    cached: bool = False  # Both programs use a cache, and VW's exists before it is timed.

    def data(self, folder: Path) -> Path:
        path = folder / f"{self.shape.__name__}-{self.megabytes}.vw"
        return harness.cached(path, lambda: self.shape(self.megabytes * 10**6))

    def arguments(self, data: Path) -> Command:
        cache = ["-c"] if self.cached else []
        return ["-d", data, "--loss_function", "logistic", *self.flags, *cache]


CASES = {
    "clicks": Case(train_data.clicks, 300),
    "sparse": Case(train_data.sparse, 300),
    "quadratic": Case(train_data.clicks, 100, ("-q", "ic")),
    "clicks_2_ranks": Case(train_data.clicks, 300, ranks=2),
    "sharded_quadratic": Case(
        train_data.clicks, 100, ("-q", "ic"), 2, ("--shards", "2", "--rule", "local")
    ),
    "sharded_backprop": Case(train_data.clicks, 100, ("-q", "ic"), 2, ("--shards", "2")),
    "averaged": Case(train_data.clicks, 300, own_flags=("--average", "2")),
    "averaged_2_ranks": Case(train_data.clicks, 300, (), 2, ("--average", "2")),
    "merged_2_ranks": Case(train_data.clicks, 300, (), 2, ("--average=2", "--merge-every=32M")),
    "passes": Case(train_data.clicks, 100, ("--passes", "5", "--holdout_off"), cached=True),
}


def vw_figure(timings: Timings, name: str) -> float:
    found = re.search(rf"^{name}(?: per pass)? = (\S+)", timings.last.stderr, re.MULTILINE)
    if not found:
        sys.exit(f"Vowpal Wabbit printed no '{name}':\n{timings.last.stderr}")
    return float(found[1])


def describe(name: str, timings: Timings, loss: float, size: int) -> None:
    seconds = statistics.median(timings.net)
    say(
        f"  {name:<7}{seconds:6.3f} s {size / seconds / 1e6:6.0f} MB/s   loss {loss:.6f}"
        f"   start-up {timings.startup * 1000:.0f} ms"
    )


def compare(case: Case, flags: argparse.Namespace) -> float:
    data = case.data(flags.data)
    with data.open("rb") as file:
        tiny = harness.cached(data.with_suffix(".tiny"), lambda: [file.readline()])
        # Neither program should be the one that waits for the disk.
        while file.read(1 << 20):
            pass
    programs: list[Command] = [
        [sys.executable, "-m", "vowpalwabbit"],
        [*harness.launcher(case.ranks), flags.troupe, "train", "--json", *case.own_flags],
    ]
    if case.cached:
        for text in (data, tiny):
            harness.run([*programs[0], *case.arguments(text), "-k"])
    vw, ours = harness.interleave(
        [Contender([*p, *case.arguments(data)], [*p, *case.arguments(tiny)]) for p in programs],
        flags.rounds,
    )
    result = json.loads(ours.last.stdout.splitlines()[-1])
    vw_loss = vw_figure(vw, "average loss")
    describe("VW", vw, vw_loss, data.stat().st_size)
    describe("Troupe", ours, result["average_loss"], data.stat().st_size)
    if result["examples"] != vw_figure(vw, "number of examples"):
        sys.exit("the programs read different numbers of examples")
    if not case.own_flags and abs(result["average_loss"] / vw_loss - 1) > 1e-3:
        sys.exit("the losses differ by more than 0.1%, so the times cannot be compared")
    ratios = harness.speedups(vw, ours)
    say(f"  ratio by round: {', '.join(f'{ratio:.2f}' for ratio in ratios)}")
    return statistics.median(ratios)


def main() -> None:
    flags = harness.parse_flags(__doc__, list(CASES))
    say(f"Vowpal Wabbit {version('vowpalwabbit')}, {flags.cores} cores, {flags.rounds} rounds")
    ratios = {}
    for name in flags.cases:
        say(name)
        ratios[name] = compare(CASES[name], flags)
    harness.finish(ratios, flags.json)


if __name__ == "__main__":
    main()
