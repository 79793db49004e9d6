"""Two ways to count what ranks send."""

import json
import tempfile
from dataclasses import dataclass
from pathlib import Path

from support.harness import Command, launcher, run, say


@dataclass
class Traffic:
    messages: int
    moved: list[int]  # For each rank, the bytes that it sent and received.


def under_mpirun(ranks: int, command: Command) -> Traffic:
    """Open MPI's own count. Its lines E are for single messages, and I for collectives."""
    with tempfile.TemporaryDirectory() as folder:
        settings = {"enable": "2", "enable_output": "3", "filename": f"{folder}/counts"}
        options = [
            word
            for key, text in settings.items()
            for word in ("--mca", f"pml_monitoring_{key}", text)
        ]
        run([*launcher(ranks), *options, *command])
        texts = [file.read_text() for file in Path(folder).glob("counts.*.prof")]
    if len(texts) != ranks:
        raise SystemExit(f"Open MPI wrote counts for {len(texts)} of {ranks} ranks")
    total = Traffic(0, [0] * ranks)
    for line in "".join(texts).splitlines():
        if line.startswith(("E\t", "I\t")):
            sender, receiver, size, count = (int(cell.split()[0]) for cell in line.split("\t")[1:5])
            total.messages += count
            total.moved[sender] += size
            total.moved[receiver] += size
    return total


def in_process(troupe: Path, name: str, ranks: int, job: Path) -> dict[str, int]:
    """Runs a job file on many ranks of one process, and prints a line about it."""
    done = run([troupe.with_name("bench_scale"), str(ranks), job])
    found: dict[str, int] = json.loads(done.stdout.splitlines()[-1])
    say(
        f"{name:<8} {ranks:5} ranks: a rank sends {found['messages'] / ranks:6.0f} messages and"
        f" {found['bytes'] / ranks / 1e3:8.1f} kB, the busiest {found['most_messages']:6} and"
        f" {found['most_bytes'] / 1e3:8.1f} kB; {found['kib'] / ranks / 1024:.2f} MiB each"
    )
    return found
