"""The traffic of training with one shard or replica on each rank."""

import argparse
import json
import statistics
from collections.abc import Callable
from functools import partial
from pathlib import Path

from support import traffic, train_data
from support.harness import ROOT, Command, cached, run, say

RANKS = (16, 64, 256)
MODES = {"shards": "shards = {}", "merged": 'average = {}\nmerge_every = "12M"'}


def clicks(data: Path, megabytes: int) -> Path:
    path = data.resolve() / f"clicks-{megabytes}.vw"
    return cached(path, lambda: train_data.clicks(megabytes * 10**6))


def job_text(data: Path, learner: str = "") -> str:
    return f"""
        [actors.reader]
        kind = "learn.reader"
        data = "{clicks(data, 100)}"
        [actors.broker]
        kind = "learn.broker"
        in.examples = "reader.examples"
        uses.learner = "learner"
        [actors.learner]
        kind = "learn.learner"
        {learner}
    """


def in_process(mode: str, flags: argparse.Namespace, folder: Path) -> float:
    """The bytes that an average rank sends over those of the busiest, on the most ranks."""
    for ranks in RANKS:
        (folder / "job.toml").write_text(job_text(flags.data, MODES[mode].format(ranks)))
        found = traffic.in_process(flags.troupe, mode, ranks, folder / "job.toml")
    return found["bytes"] / RANKS[-1] / found["most_bytes"]


def on_16_ranks(name: str, command: Command) -> list[int]:
    moved = traffic.under_mpirun(16, [*command, "--threads=1", "--quiet"]).moved
    say(
        f"{name:<8} under mpirun on 16 ranks: {sum(moved) / 2e6:.0f} MB in all; a rank moves"
        f" {statistics.mean(moved) / 1e6:.1f} MB, the busiest {max(moved) / 1e6:.1f} MB"
    )
    return moved


def shards_mpirun(flags: argparse.Namespace, _folder: Path) -> float:
    """The bytes that an average rank moves over those of the busiest."""
    glosses = ROOT / "build/data/glosses.vw"
    data = cached(flags.data / "glosses-10.vw", lambda: [glosses.read_bytes()] * 10)
    moved = on_16_ranks("shards", [flags.troupe, "train", data, "--shards=16"])
    return statistics.mean(moved) / max(moved)


def merged_mpirun(flags: argparse.Namespace, folder: Path) -> float:
    """The input's bytes over those that the busiest rank moves."""
    data, unseen, model = clicks(flags.data, 300), folder / "unseen.vw", folder / "model"
    with clicks(flags.data, 320).open("rb") as longer:
        longer.seek(data.stat().st_size)
        unseen.write_bytes(longer.read())

    def loss_on_unseen() -> float:
        done = run([flags.troupe, "predict", unseen, "-i", model, "--json"])
        return float(json.loads(done.stdout)["average_loss"])

    train: Command = [flags.troupe, "train", data, "--loss_function=logistic", "-f", model]
    run(train)
    alone = loss_on_unseen()
    moved = on_16_ranks("merged", [*train, "--average=16", "--merge-every=32M"])
    say(f"merged   loss on unseen clicks {loss_on_unseen():.5f}, and of one learner {alone:.5f}")
    return data.stat().st_size / max(moved)


CASES: dict[str, Callable[[argparse.Namespace, Path], float]] = {
    **{mode: partial(in_process, mode) for mode in MODES},
    "shards_mpirun": shards_mpirun,
    "merged_mpirun": merged_mpirun,
}
