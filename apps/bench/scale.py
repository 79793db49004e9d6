"""Counts what ranks send as their number grows, and tries crowds of actors on two ranks.

These are counts from one machine, and not times on a cluster. A job's ratio is the messages of an
average rank on the fewest ranks, over those on the most, so 1 means that they do not grow.
"""

import argparse
import json
import statistics
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from cases import scale_training
from cases.sort_files import keys_file
from support import harness, traffic
from support.harness import launcher, run, say

IN_PROCESS_RANKS = (16, 128, 1024)
MPI_RANKS = (16, 64)
UNDER_MPIRUN = ("topk", "farm", "sort", "sort_all")
TASKS = '[actors.scheduler]\nkind = "tasks"\non = "each-rank"\n'


def ordering(kind: str, more: str, data: Path, folder: Path, size: int = 2**20) -> str:
    keys = keys_file(data, size)
    return f"""
        [actors.order]
        kind = "{kind}"
        input = "{keys}"
        output = "{folder}/out.npy"
        device = "cpu"
        {more}
    """


def farm(_data: Path, folder: Path) -> str:
    (folder / "commands.txt").write_text("true\n" * 500)
    return f"""
        [actors.farm]
        kind = "farm"
        uses.scheduler = "scheduler"
        commands = "{folder}/commands.txt"
        {TASKS}
    """


def evolve(_data: Path, _folder: Path) -> str:
    return f"""
        [actors.search]
        kind = "evolve"
        evaluations = 400
        space.x = {{ real = [-1.0, 1.0] }}
        uses.evaluate = "scheduler"
        {TASKS}
        task = {{ kind = "command", argv = ["echo", "{{x}}"] }}
    """


# The text of each job's file, given the folders for inputs and outputs.
JOBS: dict[str, Callable[[Path, Path], str]] = {
    "topk": partial(ordering, "topk", "k = 100"),
    "farm": farm,
    "train": lambda data, _folder: scale_training.job_text(data),
    "evolve": evolve,
    "sort": partial(ordering, "sort", ""),
    "sort_all": partial(ordering, "sort", "min_share = 1"),
}


def write_job(name: str, flags: argparse.Namespace, folder: Path) -> Path:
    (folder / "job.toml").write_text(JOBS[name](flags.data.resolve(), folder))
    return folder / "job.toml"


def in_process(name: str, flags: argparse.Namespace, folder: Path) -> float:
    job = write_job(name, flags, folder)
    each = []
    for ranks in IN_PROCESS_RANKS:
        each.append(traffic.in_process(flags.troupe, name, ranks, job)["messages"] / ranks)
    return each[0] / each[-1]


def under_mpirun(name: str, flags: argparse.Namespace, folder: Path) -> float:
    command: harness.Command = [flags.troupe, "run", write_job(name, flags, folder), "--threads=1"]
    totals = [traffic.under_mpirun(ranks, command) for ranks in MPI_RANKS]
    counts = [each.messages for each in totals]
    sizes = [round(sum(each.moved) / 2e6, 1) for each in totals]
    say(f"{name:<8} under mpirun on {MPI_RANKS} ranks: {counts} messages and {sizes} MB in all")
    return counts[0] / MPI_RANKS[0] / (counts[-1] / MPI_RANKS[-1])


def sort_balance(flags: argparse.Namespace, folder: Path) -> float:
    """The mean share of 2^26 floats on the most ranks, over the largest share."""
    job, ranks, size = folder / "job.toml", IN_PROCESS_RANKS[-1], 2**26
    job.write_text(ordering("sort", "", flags.data.resolve(), folder, size))
    return size / ranks / traffic.in_process(flags.troupe, "sort", ranks, job)["largest_share"]


def crowd(flags: argparse.Namespace, case: str, count: int) -> dict[str, float]:
    done = run([*launcher(2), flags.troupe.with_name("bench_crowds"), case, str(count)])
    found: dict[str, float] = json.loads(done.stdout)
    say(f"{case:<9} {count:8}: " + ", ".join(f"{key} {value:.4g}" for key, value in found.items()))
    return found


def spawns(flags: argparse.Namespace, _folder: Path) -> float:
    """The time for one of 10,000 outstanding spawns, over that for one of 40,000."""
    few, many = (
        statistics.median(crowd(flags, "spawns", count)["seconds"] / count for _ in range(3))
        for count in (10_000, 40_000)
    )
    return few / many


def senders(flags: argparse.Namespace, _folder: Path) -> float:
    """The share of a million actors' memory that comes back, on the worse rank."""
    found = crowd(flags, "senders", 10**6)
    return min(1 - found[f"left_{rank}"] / found[f"taken_{rank}"] for rank in (0, 1))


def producers(flags: argparse.Namespace, _folder: Path) -> float:
    """The threads before 2,000 producers ran, over those after."""
    found = crowd(flags, "producers", 2000)
    return found["threads_before"] / found["threads_after"]


CASES: dict[str, Callable[[argparse.Namespace, Path], float]] = {
    **{name: partial(in_process, name) for name in JOBS},
    **{f"{name}_mpirun": partial(under_mpirun, name) for name in UNDER_MPIRUN},
    "sort_balance": sort_balance,
    **scale_training.CASES,
    "spawns": spawns,
    "senders": senders,
    "producers": producers,
}


def main() -> None:
    flags = harness.parse_flags(__doc__, list(CASES), rounds=1)
    ratios = {}
    for name in flags.cases:
        rounds = []
        for _ in range(flags.rounds):
            with tempfile.TemporaryDirectory() as folder:
                rounds.append(CASES[name](flags, Path(folder)))
        ratios[name] = statistics.median(rounds)
    harness.finish(ratios, flags.json)


if __name__ == "__main__":
    main()
