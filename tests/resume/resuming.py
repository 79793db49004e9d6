"""What the tests of stopping and resuming share."""

import os
import random
import subprocess
from contextlib import contextmanager

from conftest import MPIRUN

# The fields of --json that depend on how a job was run.
INCIDENTAL = {
    "ranks",
    "lost_ranks",
    "seconds",
    "resumed",
    "tasks",
    "steal_messages",
    "largest_share",
}


def figures(report):
    if not isinstance(report, dict):
        return report
    return {key: figures(value) for key, value in report.items() if key not in INCIDENTAL}


def examples(count, classes=0):
    """About 100 bytes for each, so 5,000 fill a block. The labels are noisy."""
    chance = random.Random(count)
    lines = []
    for number in range(2000):
        a, b = (chance.choices(range(3000), k=size) for size in (8, 7))
        signal = a[0] if chance.random() < 0.7 else b[0]
        label = signal % classes + 1 if classes else signal % 2 * 2 - 1
        features = " ".join(f"w{each}" for each in a), " ".join(f"v{each}:0.5" for each in b)
        lines.append((label, f" 'n{number}|a {features[0]} |b {features[1]}\n"))
    picked = chance.choices(lines, k=count)
    # Some labels are wrong, so that the lines that repeat are not simply remembered.
    return "".join(
        f"{label if chance.random() < 0.8 else chance.choice(lines)[0]}{rest}"
        for label, rest in picked
    )


@contextmanager
def started(words, folder, ranks=None, env=None):
    """Runs a command during the block, with its output in the file `log`."""
    launcher = [] if ranks is None else [MPIRUN, "-n", ranks]
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(
            [str(word) for word in [*launcher, *words]],
            cwd=folder,
            env={**os.environ, **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.wait(10)
        except subprocess.TimeoutExpired:
            process.kill()
