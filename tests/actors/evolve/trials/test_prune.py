"""--prune, for commands, workers and the learner."""

import math
import sys

import pytest
from conftest import lines
from searches import rows

STEPS = 12

COMMAND = f"""
import sys
a = float(sys.argv[1])
for step in range(1, {STEPS} + 1):
    print("troupe-step", SIGN * (abs(a - 0.4) + 1 / step), flush=True)
print(SIGN * abs(a - 0.4))
"""

WORKER = f"""
import json, sys
for line in sys.stdin:
    a = json.loads(line)["parameters"]["a"]
    for step in range(1, {STEPS} + 1):
        print(step, file=open("steps", "a"))
        print(json.dumps({{"step": SIGN * (abs(a - 0.4) + 1 / step)}}), flush=True)
        if json.loads(input())["stop"]:
            break
    print(json.dumps({{"value": SIGN * abs(a - 0.4) if step == {STEPS} else -SIGN}}), flush=True)
"""


def reference_fates(points):
    """The step at which successive halving stops each trial, by the rule in the manual."""
    rungs = {step: [] for step in (1, 2, 4, 8)}
    fates = []
    for first in range(0, len(points), 8):
        earlier = {step: sorted(scores[-12:]) for step, scores in rungs.items()}
        for a in points[first : first + 8]:
            fates.append(None)
            for step, scores in earlier.items():
                rungs[step].append(abs(a - 0.4) + 1 / step)
                if scores and rungs[step][-1] > scores[math.ceil(len(scores) / 3) - 1]:
                    fates[-1] = step
                    break
    return fates


@pytest.mark.parametrize("sign", [1, -1])
def test_commands_and_workers_are_pruned_alike_on_any_ranks(troupe, tmp_path, sign):
    (tmp_path / "command.py").write_text(COMMAND.replace("SIGN", str(sign)))
    (tmp_path / "worker.py").write_text(WORKER.replace("SIGN", str(sign)))
    flags = ["evolve", "--param=a=real:0:1", "--evaluations=48", "--prune", "--csv=all.csv"]
    flags += [f"--maximize={str(sign < 0).lower()}", "--json"]
    found = troupe(*flags, f"--worker={sys.executable} worker.py", ranks=2).json
    table, listed = (tmp_path / "all.csv").read_text(), rows(tmp_path / "all.csv")
    fates = reference_fates([float(row["a"]) for row in listed])
    assert [row["failure"].partition(" with")[0] for row in listed] == [
        f"pruned at step {step}" if step else "" for step in fates
    ]
    assert all(row["value"] == "" for row in listed if row["failure"])
    assert (found["pruned"], found["failed"]) == (48 - fates.count(None), 0)
    assert found["pruned"] > 0
    assert found["steps"] == len(lines(tmp_path / "steps")) == sum(each or STEPS for each in fates)
    assert 0 <= sign * found["best_value"] < 0.01
    for ranks in (1, 3):
        troupe(*flags, f"--command={sys.executable} -S command.py {{a}}", ranks=ranks)
        assert (tmp_path / "all.csv").read_text() == table


@pytest.mark.parametrize("mode", [[], ["--async"]])
def test_a_pruned_command_is_ended_and_a_study_remembers(troupe, tmp_path, mode):
    late = "echo troupe-step 9; sleep 600"
    script = f"if [ {{evaluation}} -ge 8 ]; then {late}; fi; seq -f 'troupe-step %g' 3; echo {{a}}"
    flags = ["evolve", f"--command={script}", "--param=a=real:0:1", "--prune", "--study=a.study"]
    for budget in (8, 16, 16):
        found = troupe(*flags, *mode, f"--evaluations={budget}", "--json").json
        assert (found["pruned"], found["steps"]) == (budget - 8, 24 + budget - 8)


def test_steps_without_the_flag_and_the_flag_without_steps(troupe):
    flags = ["evolve", "--param=a=real:0:1", "--evaluations=24", "--json"]
    found = troupe(*flags, "--command=echo {a}; echo troupe-step {a}; echo troupe-step 7").json
    assert (found["best_value"], found["steps"]) == (found["best_x"][0], 48)
    assert "'prune' had no effect" in troupe(*flags, "--command=echo {a}", "--prune").stderr
    errors = troupe(*flags, "--command=echo troupe-step 1 {a}; echo 1", status=1).stderr
    assert "must have one number" in errors
    assert "no intermediate scores" in troupe(*flags, "--expr=a", "--prune", status=2).stderr


JOB = """
[actors.search]
kind = "evolve"
evaluations = 40
space.learning_rate = { log = [0.01, 10.0] }
uses.evaluate = "trials"
[actors.trials]
kind = "tasks"
task = { kind = "learn.holdout", data = "sample.vw", loss_function = "logistic", passes = 8 }
"""


def test_the_learner_reports_its_passes(troupe, glosses, tmp_path):
    (tmp_path / "sample.vw").write_text("".join(glosses.read_text().splitlines(True)[:5000]))
    (tmp_path / "job.toml").write_text(JOB)
    whole = troupe("run", "job.toml", "--json").json
    pruned = [
        troupe("run", "job.toml", "--json", "--set=search.prune=true", ranks=ranks).json
        for ranks in (1, 3)
    ]
    assert pruned[0]["steps"] == pruned[1]["steps"] < 0.75 * whole["steps"]
    assert pruned[0]["best_value"] == pruned[1]["best_value"] < 1.02 * whole["best_value"]
