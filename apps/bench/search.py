"""Searches with few trials, beside Optuna and pycma: their errors, slots, pruning and own time."""

import csv
import json
import statistics
import tempfile
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

from cases.search_functions import REPORTED, TUNING
from cases.search_quality import rank_ratios
from cases.search_slots import slot_ratios
from support.harness import ROOT, Command, finish, parse_flags, run, say

ZDT1 = """BEGIN {
  for (i = 2; i < ARGC; i++) sum += ARGV[i]
  g = 1 + 9 * sum / (ARGC - 2)
  printf "%.17g %.17g\\n", ARGV[1], g * (1 - sqrt(ARGV[1] / g))
}"""

GLOSSES = """
[actors.search]
kind = "evolve"
evaluations = 100
space.learning_rate = { log = [0.01, 10.0] }
space.power_t = { real = [0.0, 1.0] }
space.ngram = { int = [1, 3] }
uses.evaluate = "trials"

[actors.trials]
kind = "tasks"
task = { kind = "learn.holdout", data = "glosses.vw", loss_function = "logistic", passes = 8 }
"""


def result_of(command: Command) -> Any:
    return json.loads(run([*command, "--json"]).stdout.splitlines()[-1])


def prune(flags: Namespace) -> dict[str, float]:
    """The passes and the holdout loss without `prune`, over those with it."""
    passes, losses = [], []
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "job.toml").write_text(GLOSSES)
        Path(folder, "glosses.vw").symlink_to(ROOT / "build/data/glosses.vw")
        for seed in range(flags.rounds):
            job = [flags.troupe, "run", f"{folder}/job.toml", f"--set=job.seed={seed}"]
            whole, pruned = result_of(job), result_of([*job, "--set=search.prune=true"])
            for name, each in (("whole", whole), ("pruned", pruned)):
                say(f"{name:<8} {each['steps']:4} passes, loss {each['best_value']:.5f}")
            passes.append(whole["steps"] / pruned["steps"])
            losses.append(whole["best_value"] / pruned["best_value"])
    return {"prune_passes": statistics.median(passes), "prune_loss": statistics.median(losses)}


def zdt1(flags: Namespace) -> dict[str, float]:
    """The hypervolume at (1.1, 1.1), over that of the true front."""
    values = " ".join(f"{{x{at}}}" for at in range(30))
    with tempfile.NamedTemporaryFile() as front:
        search = [flags.troupe, "evolve", f"--command=awk '{ZDT1}' {values}", "--objectives=2"]
        run([*search, "--dim=30", "--bounds=0:1", "--evaluations=25000", f"--front={front.name}"])
        rows = list(csv.DictReader(Path(front.name).read_text().splitlines()))
    volume, ceiling = 0.0, 1.1
    for first, second in ((float(row["value"]), float(row["value2"])) for row in rows):
        volume += (1.1 - first) * max(0, ceiling - second)
        ceiling = min(ceiling, second)
    say(f"hypervolume {volume:.4f}, from {len(rows)} points")
    return {"zdt1": volume / (1.21 - 1 / 3)}


def own_time(flags: Namespace) -> dict[str, float]:
    """5 ms over the optimizer's time for each of 1,000 trials, at the worst size."""
    formula = "sum(i,0,n-1, abs(x[i] - sin(i))^1.5 + cos(3 * x[i]))"
    search = [flags.troupe, "evolve", "--expr", formula, "--bounds=-5:5", "--evaluations=1000"]
    times = []
    for size in (2, 5, 10, 20, 40):
        for mode in ("--async=false", "--async"):
            times.append(result_of([*search, f"--dim={size}", mode])["seconds"])
            say(f"{size:2} parameters, {mode:<14} {times[-1]:.2f} ms a trial")
    return {"own_time": 5 / max(times)}


CASES: dict[str, Callable[[Namespace], dict[str, float]]] = {
    "ranks": lambda flags: rank_ratios(flags, REPORTED),
    "async": slot_ratios,
    "prune": prune,
    "zdt1": zdt1,
    "own_time": own_time,
    "tuning": lambda flags: {f"tuning_{a}": b for a, b in rank_ratios(flags, TUNING).items()},
}


def main() -> None:
    flags = parse_flags(__doc__, list(CASES), optional=["tuning"])
    finish({a: b for case in flags.cases for a, b in CASES[case](flags).items()}, flags.json)


if __name__ == "__main__":
    main()
