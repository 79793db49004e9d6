"""Messages between two ranks: Troupe beside raw MPI and CAF's own TCP networking."""

import statistics
from dataclasses import dataclass

from support.harness import finish, parse_flags, run, say

MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "2"]
OVER_TCP = ["--mca", "pml", "ob1", "--mca", "btl", "tcp,self", "--mca", "btl_tcp_if_include", "lo"]
BULK_MB = 4 * 2**20 / 1e6


@dataclass(frozen=True)
class Path:
    """One way to move messages. `launcher` is empty when both actors share a process."""

    name: str
    program_path: str
    launcher: tuple[str, ...]
    slow: bool = False  # It gets fewer messages, to keep the run short.


def both_bindings(name: str, path: str) -> list[Path]:
    """The middleman has several threads, so it may do better bound to a core or not."""
    return [
        Path(f"{name}, bound", path, (*MPIRUN,), slow=True),
        Path(f"{name}, unbound", path, (*MPIRUN, "--bind-to", "none"), slow=True),
    ]


TROUPE = Path("Troupe", "troupe", (*MPIRUN,))
TROUPE_TCP = Path("Troupe over TCP", "troupe", (*MPIRUN, *OVER_TCP), slow=True)
TROUPE_LOCAL = Path("Troupe, one rank", "troupe", ())
MPI = Path("raw MPI", "mpi", (*MPIRUN,))
MPI_TCP = Path("raw MPI over TCP", "mpi", (*MPIRUN, *OVER_TCP), slow=True)
MIDDLEMEN = [
    *both_bindings("middleman", "middleman"),
    *both_bindings("tuned middleman", "middleman_tuned"),
]
TUNED_CAF = Path("tuned plain CAF", "caf_tuned", ())
PLAIN_CAF = [Path("plain CAF", "caf", ()), TUNED_CAF]

# Messages in one run of each shape, for fast and for slow paths.
COUNTS = {
    "round_trip": (100_000, 4_000),
    "stream": (2_000_000, 200_000),
    "bulk": (800, 100),
    "bulk_vector": (200, 10),
}


@dataclass(frozen=True)
class Case:
    """Troupe's speed over that of the best peer. `others` are only reported.

    The time of `added` counts towards the peer's.
    """

    shape: str
    ours: Path
    peers: list[Path]
    others: list[Path]
    added: tuple[Path, ...] = ()


CASES = {
    "round_trip": Case("round_trip", TROUPE, MIDDLEMEN, [MPI, MPI_TCP]),
    "round_trip_tcp": Case("round_trip", TROUPE_TCP, MIDDLEMEN, []),
    "round_trip_floor": Case("round_trip", TROUPE, [MPI], [], added=(TROUPE_LOCAL,)),
    "small_messages": Case("stream", TROUPE, MIDDLEMEN, [MPI, MPI_TCP]),
    "small_messages_tcp": Case("stream", TROUPE_TCP, MIDDLEMEN, []),
    "small_messages_floor": Case("stream", TROUPE, [TUNED_CAF], []),
    "bulk": Case("bulk", TROUPE, [MPI], [MPI_TCP]),
    "bulk_tcp": Case("bulk", TROUPE_TCP, MIDDLEMEN, []),
    "bulk_vector": Case("bulk_vector", TROUPE, [MPI], []),
    "local": Case("stream", TROUPE_LOCAL, PLAIN_CAF, []),
    "local_round_trip": Case("round_trip", TROUPE_LOCAL, PLAIN_CAF, []),
}


def describe(shape: str, seconds: float) -> str:
    if shape == "round_trip":
        return f"{seconds * 1e6:10.2f} us"
    if shape == "stream":
        return f"{1e-6 / seconds:10.2f} M/s"
    return f"{BULK_MB / seconds:10.0f} MB/s"


def main() -> None:
    flags = parse_flags(__doc__, list(CASES))
    program = flags.troupe.with_name("bench_messaging")
    cases = {name: CASES[name] for name in flags.cases}
    seconds: dict[tuple[str, Path], list[float]] = {
        (case.shape, path): []
        for case in cases.values()
        for path in [case.ours, *case.peers, *case.added, *case.others]
    }
    for _ in range(flags.rounds):
        for (shape, path), times in seconds.items():
            count = COUNTS[shape][path.slow]
            command = [*path.launcher, program, path.program_path, shape, str(count)]
            times.append(float(run(command).stdout) / count)

    for (shape, path), times in seconds.items():
        say(f"{shape:<12} {path.name:<26} {describe(shape, statistics.median(times))}")
    idle = float(run([*MPIRUN, program, "idle", "stream", "0"]).stdout)
    say(f"an idle rank uses {idle:.2%} of a core")

    ratios = {}
    for name, case in cases.items():
        best = min((seconds[case.shape, peer] for peer in case.peers), key=statistics.median)
        parts = zip(best, *(seconds[case.shape, path] for path in case.added), strict=True)
        pairs = zip(map(sum, parts), seconds[case.shape, case.ours], strict=True)
        ratios[name] = statistics.median(theirs / ours for theirs, ours in pairs)
    finish(ratios, flags.json)


if __name__ == "__main__":
    main()
