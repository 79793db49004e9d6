"""Trials of uneven length on 32 slots: how full they are, and what is found in equal time."""

import heapq
import json
import random
import statistics
import tempfile
from argparse import Namespace
from pathlib import Path

import optuna
from support import harness

SLOTS, RANKS, TRIALS, PARAMETERS = 32, 2, 960, 10

# awk -f TRIAL LENGTHS NUMBER X...: sleeps for the trial's length, and prints Rosenbrock's function.
TRIAL = """BEGIN {
  for (i = 0; i <= ARGV[2]; i++) getline seconds < ARGV[1]
  system("sleep " seconds)
  for (i = 3; i < ARGC; i++) x[i] = ARGV[i] - 3 * sin(i)
  for (i = 4; i < ARGC; i++) sum += 100 * (x[i] - x[i - 1]^2)^2 + (x[i - 1] - 1)^2
  printf "%.17g\\n", sum
}
"""


def ideal_seconds(lengths: list[float]) -> float:
    """A queue in which a free slot starts the next trial at no cost."""
    free = [0.0] * SLOTS
    for length in lengths:
        heapq.heapreplace(free, free[0] + length)
    return max(free)


def with_troupe(flags: Namespace, trial: list[str], seed: int, *more: str) -> dict[str, float]:
    values = " ".join(f"{{x{at}}}" for at in range(PARAMETERS))
    search = [flags.troupe, "evolve", f"--command={' '.join(trial)} {{evaluation}} {values}"]
    search += [f"--dim={PARAMETERS}", "--bounds=-5:5", f"--evaluations={TRIALS}", f"--seed={seed}"]
    search += [f"--threads={SLOTS // RANKS}", "--json", *more]
    done = harness.run([*harness.launcher(RANKS), *search])
    return dict(json.loads(done.stdout.splitlines()[-1]))


def with_optuna(trial: list[str], seed: int, seconds: float) -> float:
    def objective(asked: optuna.Trial) -> float:
        point = [str(asked.suggest_float(f"x{at}", -5, 5)) for at in range(PARAMETERS)]
        return float(harness.run([*trial, str(asked.number), *point]).stdout)

    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
    study.optimize(objective, n_trials=TRIALS, timeout=seconds, n_jobs=SLOTS)
    harness.say(f"Optuna finished {len(study.trials)} trials")
    return float(study.best_value)


def slot_ratios(flags: Namespace) -> dict[str, float]:
    """The other two get the time that `--async` took, and may then finish what they have begun."""
    uses: list[float] = []
    best: dict[str, list[float]] = {"async": [], "optuna": [], "default": []}
    for seed in range(flags.rounds):
        dice = random.Random(seed)
        lengths = [round(0.15 * dice.lognormvariate(0, 1), 4) for _ in range(TRIALS)]
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "trial.awk").write_text(TRIAL)
            Path(folder, "lengths").write_text("".join(f"{each}\n" for each in lengths))
            trial = ["awk", "-f", f"{folder}/trial.awk", f"{folder}/lengths"]
            found = with_troupe(flags, trial, seed, "--async")
            seconds = found["seconds"]
            uses.append(ideal_seconds(lengths) / seconds)
            best["async"].append(found["best_value"])
            best["optuna"].append(with_optuna(trial, seed, seconds))
            waiting = with_troupe(flags, trial, seed, f"--wall-time={seconds}")
            best["default"].append(waiting["best_value"])
        busy = sum(lengths) / SLOTS / seconds
        harness.say(f"--async took {seconds:.2f} s, {busy:.0%} busy, {uses[-1]:.3f} of the ideal")
    medians = {name: statistics.median(values) for name, values in best.items()}
    harness.say(f"median best values: {medians}")
    return {
        "async_slots": statistics.median(uses),
        "async_over_optuna": medians["optuna"] / medians["async"],
        "async_over_default": medians["default"] / medians["async"],
    }
