"""`troupe farm` beside GNU parallel, on short commands."""

import argparse
import json
import shutil
import statistics
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from support.harness import run, say

COMMANDS = 5000


def farm(flags: argparse.Namespace) -> float:
    """GNU parallel's time over Troupe's, start-up included. Both keep a journal."""
    if shutil.which("parallel") is None:
        sys.exit("the farm case needs GNU parallel; Debian's package is named parallel")
    with tempfile.TemporaryDirectory() as folder:
        commands, log = Path(folder, "commands.txt"), Path(folder, "log")
        commands.write_text("/bin/true\n" * COMMANDS)
        cores = str(flags.cores)
        ours, theirs = [], []
        for _ in range(flags.rounds):
            log.unlink(missing_ok=True)
            done = run(
                [flags.troupe, "farm", commands, "--threads", cores, "--journal", log, "--json"]
            )
            if json.loads(done.stdout)["succeeded"] != COMMANDS:
                sys.exit(f"the farm left commands out: {done.stdout}")
            ours.append(done.seconds)
            log.unlink()
            theirs.append(run(["parallel", "-j", cores, "--joblog", log, "-a", commands]).seconds)
            if len(log.read_text().splitlines()) != 1 + COMMANDS:
                sys.exit("GNU parallel left commands out")
    for name, times in (("Troupe", ours), ("parallel", theirs)):
        say(f"{'farm':<12} {name:<8} {statistics.median(times):10.2f} s for {COMMANDS} commands")
    return statistics.median(peer / own for peer, own in zip(theirs, ours, strict=True))


CASES: dict[str, Callable[[argparse.Namespace], float]] = {"farm": farm}
