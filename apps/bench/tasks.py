"""Tasks on one pool beside oneTBB, across ranks beside a serial program, and the command farm."""

import argparse
import statistics
from collections.abc import Callable
from functools import partial

from cases import tasks_farm, tasks_ranks
from support.harness import finish, parse_flags, run, say


def beside_tbb(shape: str, unit: str, flags: argparse.Namespace) -> float:
    """Troupe's speed over oneTBB's. Each program checks its answer and prints seconds per unit."""
    programs = {"Troupe": "bench_pool", "oneTBB": "bench_pool_tbb"}
    seconds: dict[str, list[float]] = {name: [] for name in programs}
    for _ in range(flags.rounds):
        for name, program in programs.items():
            command = [flags.troupe.with_name(program), shape, str(flags.cores)]
            seconds[name].append(float(run(command).stdout))
    for name, times in seconds.items():
        say(f"{shape:<12} {name:<8} {statistics.median(times) * 1e9:10.1f} ns per {unit}")
    pairs = zip(seconds["oneTBB"], seconds["Troupe"], strict=True)
    return statistics.median(theirs / ours for theirs, ours in pairs)


# Each case runs its programs in turn and returns the median ratio.
CASES: dict[str, Callable[[argparse.Namespace], float]] = {
    "fib": partial(beside_tbb, "fib", "spawn"),
    "wavefront": partial(beside_tbb, "wavefront", "cell"),
    "small_loop": partial(beside_tbb, "small_loop", "loop"),
    **tasks_ranks.CASES,
    **tasks_farm.CASES,
}


def main() -> None:
    flags = parse_flags(__doc__, list(CASES))
    finish({name: CASES[name](flags) for name in flags.cases}, flags.json)


if __name__ == "__main__":
    main()
