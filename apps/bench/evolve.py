"""`troupe evolve` beside pagmo's sade on a cheap function, and beside itself on a costly one."""

import argparse
import json
import statistics
import sys
from collections.abc import Callable

from support.harness import finish, launcher, parse_flags, run, say

RASTRIGIN = "10*n + sum(i,0,n-1, x[i]^2 - 10*cos(2*pi*x[i]))"
CHEAP_EVALUATIONS = 300_000
COSTLY_EVALUATIONS = 400


def expression(flags: argparse.Namespace) -> float:
    """Evaluations per second on one thread. Each program times its own search."""
    search = [flags.troupe, "evolve", "--expr", RASTRIGIN, "--dim=30", "--bounds=-5.12:5.12"]
    search += [f"--evaluations={CHEAP_EVALUATIONS}", "--threads=1", "--device=cpu", "--json"]
    peer = [flags.troupe.with_name("bench_pagmo_sade"), str(CHEAP_EVALUATIONS)]
    ours: list[float] = []
    theirs: list[float] = []
    for _ in range(flags.rounds):
        found = json.loads(run(search).stdout.splitlines()[-1])
        if found["evaluations"] != CHEAP_EVALUATIONS:
            sys.exit(f"the search left evaluations out: {found}")
        ours.append(found["evaluations"] / found["seconds"])
        theirs.append(float(run(peer).stdout))
    for name, rates in (("Troupe", ours), ("sade", theirs)):
        say(f"{'expression':<16} {name:<8} {statistics.median(rates) / 1e6:8.2f} M evaluations/s")
    return statistics.median(own / other for own, other in zip(ours, theirs, strict=True))


def costly_2_ranks(flags: argparse.Namespace) -> float:
    """The job's time on one thread over its time on two ranks with one thread each."""
    if flags.cores < 2:
        sys.exit("costly_2_ranks needs 2 cores")
    program = [flags.troupe.with_name("bench_costly"), "1", str(COSTLY_EVALUATIONS)]
    times: dict[int, list[float]] = {1: [], 2: []}
    results = set()
    for _ in range(flags.rounds):
        for ranks, taken in times.items():
            seconds, best = run([*launcher(ranks), *program]).stdout.split()
            taken.append(float(seconds))
            results.add(best)
    if len(results) != 1:
        sys.exit(f"the runs found different values: {results}")
    for ranks, taken in times.items():
        say(f"{'costly_2_ranks':<16} {ranks} rank(s) {statistics.median(taken):7.2f} s")
    return statistics.median(one / two for one, two in zip(times[1], times[2], strict=True))


def islands_2_ranks(flags: argparse.Namespace) -> float:
    """The same for 4 islands on a formula."""
    search = [flags.troupe, "evolve", "--expr", RASTRIGIN, "--dim=100", "--bounds=-5.12:5.12"]
    search += ["--evaluations=4000000", "--islands=4", "--threads=1", "--device=cpu", "--json"]
    times: dict[int, list[float]] = {1: [], 2: []}
    results = set()
    for _ in range(flags.rounds):
        for ranks, taken in times.items():
            found = json.loads(run([*launcher(ranks), *search]).stdout.splitlines()[-1])
            taken.append(found["seconds"])
            results.add(json.dumps(found["actors"]))
    if len(results) != 1:
        sys.exit(f"the runs differ: {results}")
    for ranks, taken in times.items():
        say(f"{'islands_2_ranks':<16} {ranks} rank(s) {statistics.median(taken):7.2f} s")
    return statistics.median(one / two for one, two in zip(times[1], times[2], strict=True))


CASES: dict[str, Callable[[argparse.Namespace], float]] = {
    "expression": expression,
    "costly_2_ranks": costly_2_ranks,
    "islands_2_ranks": islands_2_ranks,
}


def main() -> None:
    flags = parse_flags(__doc__, list(CASES))
    finish({case: CASES[case](flags) for case in flags.cases}, flags.json)


if __name__ == "__main__":
    main()
