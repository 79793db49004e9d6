"""Stealing between ranks, beside a serial program and beside an ideal central queue."""

import argparse
import json
import statistics
from collections.abc import Callable

from support.harness import launcher, run, say


def measure(flags: argparse.Namespace, ranks: int, *words: str) -> dict[str, float]:
    command = [*launcher(ranks), flags.troupe.with_name("bench_ranks"), *words]
    figures: dict[str, float] = json.loads(run(command).stdout)
    return figures


def uts_2_ranks(flags: argparse.Namespace) -> float:
    """The speed of 2 ranks with one thread each over the serial program's, on the tree T3."""
    rounds = [
        (measure(flags, 1, "uts_serial")["seconds"], measure(flags, 2, "uts_tasks")["seconds"])
        for _ in range(flags.rounds)
    ]
    for name, times in zip(("serial", "2 ranks"), zip(*rounds, strict=True), strict=True):
        say(f"uts_2_ranks  {name:<8} {statistics.median(times):10.3f} s")
    return statistics.median(serial / ours for serial, ours in rounds)


def over_ideal(flags: argparse.Namespace, ranks: int) -> float:
    runs = [measure(flags, ranks, "heavy_tail", str(seed)) for seed in range(flags.rounds)]
    ratios = [one["seconds"] / one["ideal"] for one in runs]
    messages = statistics.median(one["steal_messages"] / one["tasks"] for one in runs)
    say(
        f"heavy_tail   {ranks:2} ranks: {statistics.median(ratios):.2f} times the ideal"
        f" ({min(ratios):.2f} to {max(ratios):.2f}), {messages:.2f} steal messages per task"
    )
    return statistics.median(ratios)


def heavy_tail(flags: argparse.Namespace) -> float:
    """The time of 16 ranks over an ideal queue's, so lower is better. Each round has a new seed."""
    return {ranks: over_ideal(flags, ranks) for ranks in (4, 8, 16)}[16]


CASES: dict[str, Callable[[argparse.Namespace], float]] = {
    "uts_2_ranks": uts_2_ranks,
    "heavy_tail": heavy_tail,
}
