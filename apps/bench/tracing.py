"""Times jobs with `--trace` and without. A ratio is the traced time over the plain one.

Start-up is left out, but not the writing of the trace. The ratio of processor time, which includes
start-up, is shown too: it suffers less from other work on the machine.
"""

import argparse
import resource
import statistics
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from support import harness, train_data
from support.harness import Command, say

TARGET = 1.05


def training(folder: Path, *flags: str) -> Command:
    data = harness.cached(folder / "clicks-300.vw", lambda: train_data.clicks(300 * 10**6))
    return ["train", data, "--loss_function", "logistic", *flags]


def farm(folder: Path) -> Command:
    return ["farm", harness.cached(folder / "true-3000.txt", lambda: [b"/bin/true\n" * 3000])]


def search(_: Path) -> Command:
    rastrigin = "sum(i, 0, n-1, x[i]^2 - 10*cos(2*pi*x[i]))"
    return ["evolve", "--expr", rastrigin, "--dim=30", "--bounds=-5:5", "--evaluations=1000000"]


# Each case's ranks, and its arguments, given the folder for inputs.
CASES: dict[str, tuple[int, Callable[[Path], Command]]] = {
    "train": (1, training),
    "train_2_ranks": (2, training),
    "sharded_2_ranks": (2, lambda folder: training(folder, "--shards", "2")),
    "farm_2_ranks": (2, farm),
    "evolve": (1, search),
}


def processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def timed(command: Command) -> tuple[float, float]:
    before = processor_seconds()
    return harness.run(command).seconds, processor_seconds() - before


def compare(ranks: int, arguments: Command, flags: argparse.Namespace) -> float:
    program: Command = [*harness.launcher(ranks), flags.troupe]
    plain: Command = [*program, *arguments, "--quiet"]
    startup = statistics.median(harness.run([*program, "kinds"]).seconds for _ in range(3))
    harness.run(plain)  # Brings the input into memory.
    walls, processors = [], []
    with tempfile.TemporaryDirectory(dir=flags.data) as folder:
        trace = Path(folder, "trace.json")
        traced: Command = [*plain, "--trace", trace]
        for turn in range(flags.rounds):
            # Neither should always be the one that runs first.
            if turn % 2 == 0:
                off, on = timed(plain), timed(traced)
            else:
                on, off = timed(traced), timed(plain)
            if min(on[0], off[0]) <= startup:
                sys.exit("a run was no slower than its start-up; the machine is too noisy")
            walls.append((on[0] - startup) / (off[0] - startup))
            processors.append(on[1] / off[1])
        say(f"  {off[0] - startup:.2f} s untraced, {trace.stat().st_size / 1e6:.1f} MB of trace")
    say(f"  ratio by round: {', '.join(f'{ratio:.2f}' for ratio in walls)}")
    say(f"  ratio of processor time: {statistics.median(processors):.3f}")
    return statistics.median(walls)


def main() -> None:
    flags = harness.parse_flags(__doc__, list(CASES), rounds=21)
    flags.data.mkdir(parents=True, exist_ok=True)
    say(f"{flags.cores} cores, {flags.rounds} rounds; the target is at most {TARGET}")
    ratios = {}
    for name in flags.cases:
        say(name)
        ranks, arguments = CASES[name]
        ratios[name] = compare(ranks, arguments(flags.data), flags)
    harness.finish(ratios, flags.json)


if __name__ == "__main__":
    main()
