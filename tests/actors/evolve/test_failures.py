"""A search tells an objective that fails at some points from one that cannot work."""

import csv

import pytest

LINE = "--param=a=real:0:1"
SAME = ("best_value", "best_x", "evaluations", "failed", "history")

# It breaks for good at the call whose number is in the file `lifetime`.
FRAGILE = """#!/bin/sh
echo >> calls
[ -e lifetime ] && [ "$(wc -l < calls)" -gt "$(cat lifetime)" ] && { echo no mount >&2; exit 1; }
case $1 in 0.3*) exit 2;; esac
echo "$1"
"""

JOB = """
job.checkpoint = "saved"
[actors.search]
kind = "evolve"
evaluations = 100
space.a.real = [0, 1]
uses.evaluate = "trials"
csv = "all.csv"
[actors]
trials = { kind = "tasks", task = { kind = "command", argv = ["./fragile", "{a}"] } }
order = { kind = "sort", in.items = "search.scored", output = "sorted.csv" }
"""


@pytest.fixture
def evolve(troupe):
    return lambda *flags, **options: troupe("evolve", "--json", "--quiet", *flags, **options)


@pytest.fixture
def job(troupe, tmp_path):
    (tmp_path / "fragile").write_text(FRAGILE)
    (tmp_path / "fragile").chmod(0o755)
    (tmp_path / "job.toml").write_text(JOB)

    def run(lifetime, *flags, **options):
        for name in ("calls", "lifetime"):
            (tmp_path / name).unlink(missing_ok=True)
        if lifetime is not None:
            (tmp_path / "lifetime").write_text(str(lifetime))
        result = troupe("run", "job.toml", "--resume", "--json", "--threads=1", *flags, **options)
        if result.returncode != 0:
            return result.stderr
        files = [(tmp_path / name).read_text() for name in ("all.csv", "sorted.csv")]
        return [result.json[key] for key in SAME], files

    return run


@pytest.mark.parametrize("lifetime", [3, 30, 88])
def test_a_command_that_breaks_leaves_a_checkpoint_from_before(job, tmp_path, lifetime):
    clean = job(None)
    errors = job(lifetime, "--checkpoint-every=0.001", status=1)
    assert "the objective no longer works" in errors
    assert "no mount; --resume goes on from the checkpoint in saved" in errors
    assert len((tmp_path / "calls").read_text()) < lifetime + 30
    assert "no longer works" in job(0, ranks=3, status=1)
    assert job(None, ranks=2) == clean
    assert len((tmp_path / "calls").read_text()) <= 100 - lifetime + 8


def test_checkpoints_among_ordinary_failures_change_nothing(job):
    assert job(None, "--checkpoint-every=0.001") == job(None)


@pytest.mark.parametrize("seed", range(8))
def test_a_search_in_which_a_tenth_of_the_space_works_gets_a_result(evolve, seed):
    command = "--command=case {a} in 0.9*) echo {a};; *) exit 1;; esac"
    found = evolve(command, LINE, "--evaluations=100", f"--seed={seed}").json
    assert (found["evaluations"], found["stopped_by"]) == (100, "budget")
    assert 0.9 <= found["best_value"] < 1
    assert all(value is not None for _, value in found["history"])


def test_a_long_run_of_bad_points_does_not_stop_a_command_that_works(evolve):
    command = "--command=test {evaluation} -lt 10 && echo {a}"
    assert evolve(command, LINE, "--evaluations=100").json["failed"] == 90


def test_no_rule_ends_a_search_before_its_first_result(evolve):
    command = "--command=test {evaluation} -ge 20 && echo {a}"
    found = evolve(command, LINE, "--maximize", "--target=0", "--stall=5").json
    assert (found["failed"], found["stopped_by"]) == (20, "target")


def test_commands_wait_for_file_descriptors(evolve, execute, troupe_binary):
    flags = ["--command=sleep 0.05; echo {a}", LINE, "--evaluations=100", "--population=100"]
    words = [troupe_binary, "evolve", *flags, "--threads=100", "--json"]
    found = execute("prlimit", "--nofile=64", *words).json
    assert found["failed"] == 0
    assert found["best_x"] == evolve(*flags, "--threads=20").json["best_x"]


def test_a_command_that_can_never_start_fails_the_job(execute, troupe_binary):
    words = [troupe_binary, "evolve", "--command=echo {a}", LINE, "--quiet"]
    errors = execute("prlimit", "--nofile=7", *words, status=1).stderr
    assert "a command could not start (Too many open files)" in errors
    assert "rank worst" not in errors


def test_choices_that_a_number_would_merge_stay_text(evolve):
    command = "--command=test {v} = 3.10 && echo 0 || echo 1"
    assert evolve(command, "--param=v=choice:3.1,3.10").json["best_x"] == ["3.10"]
    assert evolve(command, "--param=v=choice:3.2,3.10").json["best_x"] == [3.1]


@pytest.mark.parametrize("line", [r"\033[1;32m%s\033[0m\n", r"\033[32m%s\n\033(B\033[m\n"])
def test_colours_around_a_score_are_ignored(evolve, line):
    found = evolve(f"--command=printf '{line}' {{a}}", LINE, "--evaluations=8").json
    assert (found["failed"], found["best_value"]) == (0, found["best_x"][0])


def test_further_numbers_are_said_once_to_be_constraints(evolve):
    result = evolve("--command=echo {a} -1", LINE, "--evaluations=40", ranks=3)
    assert result.stderr.count("taken as constraints") == 1


def test_a_search_can_choose_its_shell(evolve):
    flags = ["--command=[[ 1 ]] && echo {a}", LINE, "--evaluations=8"]
    assert evolve(*flags, "--shell=bash").json["failed"] == 0
    assert "cannot run the shell 'bosh'" in evolve(*flags, "--shell=bosh", status=2).stderr


def test_cells_that_a_spreadsheet_would_run_stay_text(evolve, tmp_path):
    kept = ["-O2", "-1.5", "+3", "a=b"]
    guarded = ["=1+1", "@x", "-f(x)", "+a|b", "-A!1", '="x"']
    evolve("--command=echo 1; : {v}", f"--param=v=choice:{','.join(kept + guarded)}", "--csv=a.csv")
    cells = {row["v"] for row in csv.DictReader((tmp_path / "a.csv").read_text().splitlines())}
    assert cells == {*kept, *(f"'{each}" for each in guarded)}
