"""What the benchmarks share: flags, cached inputs, timed runs and the table of ratios."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]

Command = Sequence[str | Path]


@dataclass
class Run:
    seconds: float
    stdout: str
    stderr: str


@dataclass
class Contender:
    """A program on the real input, and on a tiny one that shows its start-up time."""

    command: Command
    tiny_command: Command


@dataclass
class Timings:
    net: list[float]  # Seconds for each round, without the start-up.
    startup: float
    last: Run


def parse_flags(
    description: str, cases: Sequence[str], rounds: int = 5, optional: Sequence[str] = ()
) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--json", action="store_true", help="print {case: median ratio}")
    usual = [case for case in cases if case not in optional]
    parser.add_argument(
        "--cases", nargs="+", choices=cases, default=usual, help=f"default: {usual}"
    )
    parser.add_argument("--rounds", type=int, default=rounds, help="timed runs of each program")
    parser.add_argument("--cores", type=int, default=2, help="cores that every program may use")
    parser.add_argument("--troupe", type=Path, default=ROOT / "build/bin/troupe")
    parser.add_argument("--data", type=Path, default=ROOT / "build/bench-data", help="input cache")
    flags = parser.parse_args()
    allowed = sorted(os.sched_getaffinity(0))
    if flags.rounds < 1 or not 1 <= flags.cores <= len(allowed):
        parser.error(f"--rounds must be at least 1, and --cores from 1 to {len(allowed)}")
    if not flags.troupe.is_file():
        parser.error(f"{flags.troupe} is not built; run scripts/build")
    os.sched_setaffinity(0, allowed[: flags.cores])
    return flags


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def cached(path: Path, make: Callable[[], Iterable[bytes]]) -> Path:
    """Writes the pieces to `path` unless it exists. An interrupted run leaves no such file."""
    if not path.exists():
        say(f"writing {path}")
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial")
        with partial.open("wb") as file:
            file.writelines(make())
            # Otherwise the kernel writes it out in the middle of a timed run.
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    return path


def launcher(ranks: int) -> list[str]:
    if ranks == 1:
        return []
    # Unbound ranks inherit this process's cores, as the peers do.
    options = ["--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
    return ["mpirun", *options, "-n", str(ranks)]


def run(command: Command) -> Run:
    start = time.perf_counter()
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    seconds = time.perf_counter() - start
    if done.returncode != 0:
        sys.exit(f"{' '.join(map(str, command))} ended with {done.returncode}:\n{done.stderr}")
    return Run(seconds, done.stdout, done.stderr)


def run_for_peaks(command: Command, ranks: int) -> tuple[Run, list[float]]:
    """Also gives each rank's peak resident MiB, lowest first."""
    with tempfile.NamedTemporaryFile("r") as peaks:
        watcher: Command = [sys.executable, ROOT / "apps/bench/support/peak.py", peaks.name]
        done = run([*launcher(ranks), *watcher, *command])
        return done, sorted(int(line) / 1024 for line in peaks)


def interleave(contenders: Sequence[Contender], rounds: int) -> list[Timings]:
    """Runs the programs in turn, so that a drift in the machine's speed touches all alike."""
    tiny: list[list[float]] = [[] for _ in contenders]
    full: list[list[Run]] = [[] for _ in contenders]
    for _ in range(rounds):
        for index, contender in enumerate(contenders):
            tiny[index].append(run(contender.tiny_command).seconds)
            full[index].append(run(contender.command))
    startups = [statistics.median(seconds) for seconds in tiny]
    return [
        Timings([one.seconds - startup for one in runs], startup, runs[-1])
        for runs, startup in zip(full, startups, strict=True)
    ]


def speedups(peer: Timings, ours: Timings) -> list[float]:
    if min(*peer.net, *ours.net) <= 0:
        sys.exit("a run was no slower than its start-up; the machine is too noisy")
    return [theirs / own for theirs, own in zip(peer.net, ours.net, strict=True)]


def ranks(errors: Sequence[float]) -> list[float]:
    """1 for the least. Equal errors share the mean of their places."""
    return [sum(other < own for other in errors) + (errors.count(own) + 1) / 2 for own in errors]


def finish(ratios: dict[str, float], as_json: bool) -> None:
    if as_json:
        print(json.dumps({case: round(ratio, 3) for case, ratio in ratios.items()}))
    else:
        for case, ratio in ratios.items():
            print(f"{case:<24} {ratio:.2f}")
