"""Ranks the default optimizer and four of pagmo's on the 30 CEC2014 functions in 10 dimensions.

Prints a Markdown table of median errors. With --json, each peer's mean rank over ours instead.
The peers' errors are kept in the input cache, since the seeds decide them.
"""

import hashlib
import statistics
from argparse import Namespace
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from support import harness

PEERS = ["de1220", "sade", "cmaes", "pso"]
FUNCTIONS = range(1, 31)
DIMENSIONS, EVALUATIONS, FIRST_SEED, SEEDS = 10, 100_000, 1, 11
SOLVED = 1e-8
SOURCE = harness.ROOT / "apps/bench/evolve/cec.cpp"


def median_error(flags: Namespace, algorithm: str, function: int) -> float:
    numbers = [str(each) for each in (DIMENSIONS, EVALUATIONS, FIRST_SEED, SEEDS, function)]

    def run() -> list[bytes]:
        program = flags.troupe.with_name("bench_cec")
        return [harness.run([program, algorithm, *numbers]).stdout.encode()]

    if algorithm == "auto":
        errors = run()[0]
    else:
        settings = hashlib.sha256(SOURCE.read_bytes()).hexdigest()[:12]
        path = flags.data / f"cec-{settings}" / ("-".join([algorithm, *numbers]) + ".txt")
        errors = harness.cached(path, run).read_bytes()
    median = statistics.median(float(line) for line in errors.split())
    # Runs that end in the same local minimum differ in their last digits, and should tie.
    return 0.0 if median < SOLVED else float(f"{median:.6g}")


def print_row(title: str, cells: Sequence[str]) -> None:
    print(f"| {title} | {' | '.join(cells)} |")


def main() -> None:
    flags = harness.parse_flags(__doc__, PEERS)
    algorithms = ["auto", *(f"pagmo.{peer}" for peer in flags.cases)]

    def measure(function: int) -> list[float]:
        return [median_error(flags, algorithm, function) for algorithm in algorithms]

    with ThreadPoolExecutor(flags.cores) as pool:
        table = list(pool.map(measure, FUNCTIONS))
    mean_ranks = [
        statistics.mean(column) for column in zip(*map(harness.ranks, table), strict=True)
    ]
    if flags.json:
        ratios = [rank / mean_ranks[0] for rank in mean_ranks[1:]]
        harness.finish(dict(zip(flags.cases, ratios, strict=True)), as_json=True)
        return
    print_row("Function", ["Troupe", *(f"`{peer}`" for peer in flags.cases)])
    print("|---" + "|--:" * len(algorithms) + "|")
    for function, errors in zip(FUNCTIONS, table, strict=True):
        cells = [f"**{error:.4g}**" if error == min(errors) else f"{error:.4g}" for error in errors]
        print_row(f"F{function}", cells)
    print_row("Mean rank", [f"{rank:.2f}" for rank in mean_ranks])


if __name__ == "__main__":
    main()
