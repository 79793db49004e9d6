"""The errors that Troupe's default and its peers reach in 100 and 300 trials, and their ranks."""

import hashlib
import json
import shlex
import statistics
import sys
from argparse import Namespace
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from support import harness

from cases import search_peers
from cases.search_functions import BOUND, WORDS, Function, Instance

BUDGETS = (100, 300)
SEEDS = range(9)
SOLVED = 1e-8
HERE = Path(__file__).parent
RANGES = {
    "real": f"real:{-BOUND}:{BOUND}",
    "int": f"int:{-BOUND}:{BOUND}",
    "choice": "choice:" + ",".join(map(str, range(WORDS))),
}

Errors = dict[str, float]  # By searcher.


def troupe_error(flags: Namespace, function: Function, seed: int, trials: int) -> float:
    python = [sys.executable, "-m", "cases.search_worker", function.title, str(seed)]
    worker = f"cd {shlex.quote(str(HERE.parent))} && exec {shlex.join(python)}"
    search = [flags.troupe, "evolve", f"--worker={worker}", f"--evaluations={trials}"]
    search += [f"--param=x{at}={RANGES[kind]}" for at, kind in enumerate(function.types)]
    found = harness.run([*search, f"--seed={seed}", "--threads=1", "--json"]).stdout
    return Instance(function, seed).true_value(json.loads(found.splitlines()[-1])["best_x"])


def peer_errors(flags: Namespace, peer: str, function: Function) -> list[list[float]]:
    """For each seed and budget. No peer knows its budget, so one search serves both."""

    def run() -> list[bytes]:
        instances = [Instance(function, seed) for seed in SEEDS]
        for seed, instance in zip(SEEDS, instances, strict=True):
            search_peers.PEERS[peer](instance, seed, max(BUDGETS))
        return [json.dumps([list(map(each.error, BUDGETS)) for each in instances]).encode()]

    sources = (HERE / "search_peers.py", HERE / "search_functions.py", HERE / "../requirements.txt")
    settings = hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()[:12]
    path = flags.data / f"search-{settings}" / f"{peer}, {function.title}, {len(SEEDS)}.json"
    return list(json.loads(harness.cached(path, run).read_bytes()))


def measure(flags: Namespace, function: Function) -> list[Errors]:
    """The median errors, for each budget."""
    runs = {"troupe": [[troupe_error(flags, function, s, n) for n in BUDGETS] for s in SEEDS]}
    for peer in search_peers.PEERS:
        if search_peers.supports(peer, function):
            runs[peer] = peer_errors(flags, peer, function)
    medians = [
        {name: statistics.median(run[at] for run in each) for name, each in runs.items()}
        for at in range(len(BUDGETS))
    ]
    return [{name: 0 if e < SOLVED else e for name, e in each.items()} for each in medians]


def mean_rank(name: str, contests: Sequence[Errors]) -> float:
    return statistics.mean(
        harness.ranks(list(each.values()))[list(each).index(name)] for each in contests
    )


def rank_ratios(flags: Namespace, functions: Sequence[Function]) -> dict[str, float]:
    """Each peer's mean rank over ours, on the functions that it supports."""
    with ProcessPoolExecutor(flags.cores) as pool:
        table = list(pool.map(partial(measure, flags), functions))
    names = ["troupe", *search_peers.PEERS]
    harness.say("| Function | " + " | ".join(f"{a}, {n}" for n in BUDGETS for a in names) + " |")
    for function, row in zip(functions, table, strict=True):
        cells = [
            ("**{:.2g}**" if each[name] == min(each.values()) else "{:.2g}").format(each[name])
            if name in each
            else ""
            for each in row
            for name in names
        ]
        harness.say(f"| {function.title} | {' | '.join(cells)} |")
    shared = [row for row in table if len(row[0]) == len(names)]
    means = [mean_rank(name, column) for column in zip(*shared, strict=True) for name in names]
    harness.say(f"| Mean rank, without choices | {' | '.join(f'{m:.2f}' for m in means)} |")
    ratios = {}
    for peer in search_peers.PEERS:
        contests = [each for row in table for each in row if peer in each]
        ratios[peer] = mean_rank(peer, contests) / mean_rank("troupe", contests)
    return ratios
