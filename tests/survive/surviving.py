"""Kills one or two of 4 to 8 ranks at random moments, and compares with an unbroken run."""

import json
import os
import random
import shutil
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

from conftest import ROOT, alive, ranks_of, wait_until
from resume.kill_runs import main
from resume.resuming import examples, figures, started

ULFM = ["--with-ft", "ulfm"]
COMMANDS = 120
# Each prints more than its rank holds, so a death can cut its output off in the middle.
FARM = ": > started; echo {n}; [ {n} -gt 6 ] || seq 50000; sleep 0.03; echo end {n}"
SCORE = ": > started; sleep 0.03; x={x}; y={y}; echo $(((x - 30) * (x - 30) + y * y))"
SPACE = ["--param=x=int:-99:99", "--param=y=int:-99:99", "--evaluations=100", "--csv=all.csv"]
# Each makes something named `started` once it is under way.
JOBS = {
    "farm": ["farm", "--template", FARM, f"--range=n=1:{COMMANDS}", "--keep-order"],
    "search": ["evolve", "--command", SCORE, *SPACE],
    "tune": ["run", "../configs/tune.toml", "--set=best.output=tune.csv", "--checkpoint=started"],
    "tasks": None,
}


def rank_in(pid):
    with suppress(OSError):
        for entry in Path(f"/proc/{pid}/environ").read_bytes().split(b"\0"):
            if entry.startswith(b"OMPI_COMM_WORLD_RANK="):
                return int(entry.partition(b"=")[2])
    return None


class Survivor:
    """One job, with the result and the duration of an unbroken run."""

    def __init__(self, binary, name, folder):
        self.name = name
        self.folder = folder / "run"
        if name == "tasks":
            program = [binary.with_name("recursion")]
        else:
            program = [binary, *JOBS[name], "--threads=1", "--quiet", "--json", "--survive=2"]
        # The launcher's own lines stay out of this file.
        self.words = [*ULFM, "sh", "-c", 'exec "$@" >> output', "sh", *program]
        if name == "tune":
            shutil.copytree(ROOT / "configs", folder / "configs")
            (folder / "build/data").mkdir(parents=True)
            (folder / "build/data/glosses.vw").write_text(examples(20_000))
        self.expected, report = self.run(8, lambda ranks: None)
        self.seconds = report["seconds"]

    def run(self, size, meddle):
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir()
        with started(self.words, self.folder, size) as launcher:
            wait_until(lambda: (self.folder / "started").exists() or launcher.poll() is not None)
            ranks = {rank_in(pid): pid for pid in ranks_of(launcher)}
            meddle(ranks)
            status = launcher.wait(120)
        assert status == 0, (self.folder / "log").read_text()
        wait_until(lambda: not any(map(alive, ranks.values())))
        *printed, last = (self.folder / "output").read_text().splitlines()
        report = json.loads(last)
        files = {each.name: each.read_bytes() for each in self.folder.glob("*.csv")}
        return (printed, files, figures(report)), report

    def kill_and_compare(self, seed):
        """Returns how many ranks the job counted as lost."""
        chance = random.Random(f"{self.name} {seed}")
        size = chance.randint(4, 8)
        victims = chance.sample(range(1, size), chance.choice([1, 2]))

        def meddle(ranks):
            for victim in victims:
                time.sleep(chance.uniform(0, self.seconds / len(victims)))
                if victim in ranks and rank_in(ranks[victim]) == victim:
                    with suppress(ProcessLookupError):
                        os.kill(ranks[victim], signal.SIGKILL)

        result, report = self.run(size, meddle)
        assert result == self.expected, "the result differs"
        log = (self.folder / "log").read_text()
        assert sum(f"rank {each} on " in log for each in victims) >= report["lost_ranks"], log
        return report["lost_ranks"]


def summarize(counts):
    return (
        f"{counts[1]} lost one rank and {counts[2]} two, "
        f"and for {counts[0]} the kills came too late"
    )


if __name__ == "__main__":
    prog = "scripts/kill-test --survive"
    sys.exit(main(prog, __doc__, JOBS, lambda *job: Survivor(*job).kill_and_compare, summarize))
