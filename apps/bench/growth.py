"""Runs the other benchmarks' jobs at their size and at ten times that.

A case's ratio is the large job's time over the small one's, without start-up. `CASE_memory` is the
same for the peak resident memory of the fullest rank. The inputs take 12 GB of disk, and the
largest job 6 GB of memory.
"""

import argparse
import json
import shutil
import statistics
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from cases import sort_csv
from cases.sort_files import keys_file
from cases.tasks_farm import COMMANDS
from evolve import CHEAP_EVALUATIONS, COSTLY_EVALUATIONS, RASTRIGIN
from support import harness, train_data
from support.harness import Command, cached, say


@dataclass
class Job:
    """One run, whose inputs are `scale` times the usual size."""

    flags: argparse.Namespace
    scale: int
    outputs: Path

    def troupe(self, *arguments: str | Path) -> Command:
        return [self.flags.troupe, *arguments, "--quiet", "--json"]

    def program(self, name: str, *arguments: str) -> Command:
        return [self.flags.troupe.with_name(name), *arguments]

    def text(self, name: str, make: Callable[[], Iterator[bytes]]) -> Path:
        once = cached(self.flags.data / name, make)
        if self.scale == 1:
            return once
        copies = once.with_suffix(f".x{self.scale}{once.suffix}")
        return cached(copies, lambda: [once.read_bytes()] * self.scale)

    def train(self, megabytes: int, *more: str | Path) -> Command:
        data = self.text(f"clicks-{megabytes}.vw", lambda: train_data.clicks(megabytes * 10**6))
        return self.troupe("train", "-d", data, "--loss_function", "logistic", *more)

    def order(self, command: str, data: Path, *more: str | Path) -> Command:
        return self.troupe(command, data, "--device", "cpu", "-o", self.outputs / "out", *more)

    def keys(self, size: int, *more: int) -> Path:
        return keys_file(self.flags.data, size * self.scale, *more)


def passes(job: Job) -> Command:
    return job.train(100, "--passes", "5", "--holdout_off", "-c")


def checkpointed(job: Job) -> Command:
    folder = job.outputs / "checkpoint"
    model = job.outputs / "model"
    return job.train(300, "-f", model, "--checkpoint", folder, "--checkpoint-every", "0.25")


def argsort(job: Job) -> Command:
    return job.order("sort", job.keys(2**25), "--indices", job.outputs / "indices")


def table(job: Job) -> Command:
    return job.order("sort", job.text("table.csv", sort_csv.table), "--by", "3")


def expression(job: Job) -> Command:
    search = ["--expr", RASTRIGIN, "--dim=30", "--bounds=-5.12:5.12", "--threads=1", "--device=cpu"]
    return job.troupe("evolve", *search, f"--evaluations={CHEAP_EVALUATIONS * job.scale}")


def costly(job: Job) -> Command:
    return job.program("bench_costly", "1", str(COSTLY_EVALUATIONS * job.scale))


def farm(job: Job) -> Command:
    commands = job.outputs / "commands.txt"
    commands.write_text("/bin/true\n" * COMMANDS * job.scale)
    return job.troupe("farm", commands, "--journal", job.outputs / "journal")


def messages(job: Job) -> Command:
    return job.program("bench_messaging", "troupe", "stream", str(2_000_000 * job.scale))


# Each case's ranks and command.
CASES: dict[str, tuple[int, Callable[[Job], Command]]] = {
    "clicks": (1, lambda job: job.train(300)),
    "clicks_2_ranks": (2, lambda job: job.train(300)),
    "sharded_backprop": (2, lambda job: job.train(100, "-q", "ic", "--shards", "2")),
    "averaged_2_ranks": (2, lambda job: job.train(300, "--average", "2")),
    "passes": (1, passes),
    "checkpointed": (1, checkpointed),
    "keys": (1, lambda job: job.order("sort", job.keys(2**25))),
    "keys_2_ranks": (2, lambda job: job.order("sort", job.keys(2**25))),
    "argsort": (1, argsort),
    "rows": (1, lambda job: job.order("sort", job.keys(2**16, 256))),
    "topk": (1, lambda job: job.order("topk", job.keys(2**26), "-k", "100")),
    "csv": (1, table),
    "expression": (1, expression),
    "costly_2_ranks": (2, costly),
    "farm": (1, farm),
    "small_messages": (2, messages),
}


def warm(command: Command) -> None:
    """Brings the inputs into memory, as they are in the other benchmarks."""
    with open("/dev/null", "wb") as nowhere:
        for word in command:
            if isinstance(word, Path) and word.is_file():
                with word.open("rb") as file:
                    shutil.copyfileobj(file, nowhere, 1 << 20)


def measure(name: str, flags: argparse.Namespace, scale: int) -> tuple[float, float]:
    """The seconds that the program reports, and the MiB of its fullest rank."""
    ranks, make = CASES[name]
    with tempfile.TemporaryDirectory(dir=flags.data) as outputs:
        command = make(Job(flags, scale, Path(outputs)))
        warm(command)
        done, peaks = harness.run_for_peaks(command, ranks)
    last = done.stdout.splitlines()[-1]
    seconds = json.loads(last)["seconds"] if last.startswith("{") else float(last.split()[0])
    return seconds, max(peaks)


def main() -> None:
    flags = harness.parse_flags(__doc__, list(CASES), rounds=3)
    flags.data.mkdir(parents=True, exist_ok=True)
    ratios: dict[str, float] = {}
    for name in flags.cases:
        rounds = [
            (*measure(name, flags, 1), *measure(name, flags, 10)) for _ in range(flags.rounds)
        ]
        short, small, long, large = map(statistics.median, zip(*rounds, strict=True))
        say(f"{name:<18} {short:6.2f} s to {long:6.2f} s, {small:5.0f} MiB to {large:5.0f} MiB")
        ratios |= {name: long / short, f"{name}_memory": large / small}
    harness.finish(ratios, flags.json)


if __name__ == "__main__":
    main()
