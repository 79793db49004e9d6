"""Kills a random rank at a random moment, resumes on another rank count, and compares."""

import json
import os
import random
import shutil
import signal
import sys
import time
from contextlib import suppress

from conftest import KILLED, alive, ranks_of, wait_until
from kill_runs import main
from resuming import examples, figures, started

COMMANDS = 40
TRAIN = ["train", "-d", "../data.vw", "--passes=4", "-b", "16", "-f", "model", "-p", "predictions"]
EXPRESSION = "sum(k,1,2000, sum(i,0,n-1, sqrt(x[i] + 6) * sin(k * x[i])))"
SEARCH = ["--dim=4", "--bounds=-5:5", "--evaluations=12000", "--population=200", "--csv=all.csv"]
JOBS = {
    "train": [*TRAIN, "-q", "ab"],
    "sharded": [*TRAIN, "--shards=4", "--delay=512"],
    "merged": [*TRAIN, "-q", "ab", "--average=4", "--merge-every=400K"],
    "evolve": ["evolve", "--expr", EXPRESSION, *SEARCH, "--device=cpu"],
    "farm": ["farm", "../commands.txt"],
}
SAVING = ["--checkpoint=saved", "--checkpoint-every=0.02"]


class Victim:
    """One job, with the result and the duration of an unbroken run."""

    def __init__(self, binary, name, folder):
        self.words = [binary, *JOBS[name], "--threads=1", "--quiet", "--json"]
        self.name = name
        self.folder = folder / "run"
        if name == "farm":
            lines = (f'sleep 0.01; echo {each} >> "$RUN.ran"\n' for each in range(COMMANDS))
            (folder / "commands.txt").write_text("".join(lines))
        elif name != "evolve":
            (folder / "data.vw").write_text(examples(40_000))
        self.clear()
        report = self.finish([], 2)
        self.expected = self.result(report)
        self.seconds = report["seconds"]

    def clear(self):
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir()

    def finish(self, flags, ranks):
        with started([*self.words, *flags], self.folder, ranks, {"RUN": "last"}) as process:
            status = process.wait(120)
        log = (self.folder / "log").read_text()
        assert status == 0, log
        return json.loads(next(line for line in log.splitlines() if line.startswith("{")))

    def result(self, report):
        if self.name != "farm":
            files = [each for each in self.folder.iterdir() if each.name[0] != "."]
            made = {each.name: each.read_bytes() for each in files if each.name != "log"}
            return figures(report), made
        ran = {each.stem: each.read_text().split() for each in self.folder.glob("*.ran")}
        # A command may run twice, but not once its result is recorded.
        assert len(ran.get("last", [])) == COMMANDS - report["resumed"]
        return figures(report), {number for numbers in ran.values() for number in numbers}

    def kill_and_resume(self, seed):
        """Returns when the kill came: "early", "mid-run" after a checkpoint, or "late"."""
        chance = random.Random(f"{self.name} {seed}")
        before = chance.choice([1, 2, 2, 3])
        after = chance.choice([count for count in (1, 2, 3) if count != before])
        target, delay = chance.randrange(before), chance.uniform(0, self.seconds)
        saved = self.folder / "saved"
        # Most delays count from the first checkpoint, and the others from the job's start.
        origin = saved / "manifest" if chance.random() < 0.85 else saved
        self.clear()
        with started([*self.words, *SAVING], self.folder, before, {"RUN": "first"}) as launcher:
            wait_until(lambda: origin.exists() or launcher.poll() is not None)
            ranks = ranks_of(launcher) if launcher.poll() is None else []
            time.sleep(delay)
            if len(ranks) == before and ranks[target] in ranks_of(launcher):
                with suppress(ProcessLookupError):
                    os.kill(ranks[target], signal.SIGKILL)
            status = launcher.wait(120)
        assert status in (0, KILLED), (self.folder / "log").read_text()
        wait_until(lambda: not any(map(alive, ranks)))
        moment = "mid-run" if (saved / "manifest").exists() else "early"
        if status == 0 or (moment == "early" and (origin != saved or not saved.exists())):
            moment = "late"
        result = self.result(self.finish([*SAVING, "--resume"], after))
        assert result == self.expected, f"{self.name}, seed {seed}: the result differs"
        assert not saved.exists()
        return moment


def summarize(counts):
    return (
        f"{counts['mid-run']} kills came in mid-run after a checkpoint, "
        f"{counts['early']} before the first, and {counts['late']} too late"
    )


if __name__ == "__main__":
    prog = "scripts/kill-test"
    sys.exit(main(prog, __doc__, JOBS, lambda *job: Victim(*job).kill_and_resume, summarize))
