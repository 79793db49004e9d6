"""Actor arrays and the aggregator on two ranks, beside hand-written MPI."""

import math
import statistics
import sys

from support.harness import finish, parse_flags, run, say

MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "2"]

# Each case's program, the one that it is compared with, and that one's share of the work.
CASES = {
    "histogram": ("histogram", "histogram_mpi", 1.0),
    "stencil": ("stencil", "stencil_mpi", 1.0),
    "rebalanced": ("rebalanced", "unbalanced", 1.0),
    "million": ("million", "quarter_million", 0.25),
}


def main() -> None:
    flags = parse_flags(__doc__, list(CASES))
    program = flags.troupe.with_name("bench_arrays")

    def measure(name: str) -> tuple[float, float]:
        seconds, check = map(float, run([*MPIRUN, program, name]).stdout.split())
        return seconds, check

    ratios = {}
    for name in flags.cases:
        ours, theirs, share = CASES[name]
        rounds = [(*measure(ours), *measure(theirs)) for _ in range(flags.rounds)]
        own_seconds, own_check, peer_seconds, peer_check = map(
            statistics.median, zip(*rounds, strict=True)
        )
        if name == "million":
            say(f"an element takes {own_check:.0f} bytes beyond its state")
        elif not all(math.isclose(each[1], each[3], rel_tol=1e-9) for each in rounds):
            sys.exit(f"{name}: the results differ, as in {own_check} and {peer_check}")
        each_ratio = [peer / share / own for own, _, peer, _ in rounds]
        ratios[name] = statistics.median(each_ratio)
        say(
            f"{ours:<12} {own_seconds:6.3f} s, {theirs:<16} {peer_seconds:6.3f} s;"
            f" rounds from {min(each_ratio):.2f} to {max(each_ratio):.2f}"
        )
    finish(ratios, flags.json)


if __name__ == "__main__":
    main()
