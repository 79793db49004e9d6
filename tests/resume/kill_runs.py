"""The command line of scripts/kill-test, which tries each job with many seeds."""

import argparse
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path


def main(prog, description, jobs, prepare, summarize):
    """Returns the exit status.

    `prepare(binary, name, folder)` gives a function of a seed, which asserts the job's result and
    returns what became of the kill. `summarize` puts the counts of those into words.
    """
    parser = argparse.ArgumentParser(prog=prog, description=description)
    parser.add_argument("--runs", type=int, default=25, help="for each job")
    parser.add_argument("--seed", type=int, default=0, help="of the first run")
    parser.add_argument("--job", action="append", choices=jobs, help="by default, all")
    flags = parser.parse_args()
    binary = Path(os.environ["TROUPE_BINARY"]).resolve()
    status = 0
    for name in flags.job or jobs:
        counts = Counter()
        with tempfile.TemporaryDirectory() as folder:
            attempt = prepare(binary, name, Path(folder))
            for seed in range(flags.seed, flags.seed + flags.runs):
                try:
                    counts[attempt(seed)] += 1
                except (AssertionError, subprocess.TimeoutExpired) as problem:
                    status = 1
                    print(f"{name}, seed {seed}: {problem}", file=sys.stderr)
        whole = f"{counts.total()} of {flags.runs} ended with the unbroken result"
        print(f"{name}: {whole}; {summarize(counts)}", flush=True)
    return status
