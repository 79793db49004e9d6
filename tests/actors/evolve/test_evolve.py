"""`troupe evolve` and the kind `evolve`: results, outputs, failures and bad input."""

import csv
import itertools
import math
import os
import pty
import subprocess

import pytest

RASTRIGIN = "10*n + sum(i,0,n-1, x[i]^2 - 10*cos(2*pi*x[i]))"
SPHERE = ["--expr", "sum(i,0,n-1,(x[i]-1)^2)", "--dim=3", "--bounds=-5:5"]
LINE = ["--param=a=real:-1:1"]
SAME = ("best_value", "best_x", "evaluations", "failed", "history", "stopped_by")


@pytest.fixture
def evolve(troupe):
    return lambda *flags, **options: troupe("evolve", "--json", *flags, **options)


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_it_finds_a_minimum_and_prints_it(evolve):
    result = evolve("--expr", RASTRIGIN, "--dim=5", "--bounds=-5.12:5.12", "--seed=7")
    found = result.json
    assert found["best_value"] < 1e-8
    assert found["best_x"] == pytest.approx([0] * 5, abs=1e-4)
    assert (found["evaluations"], found["stopped_by"], found["device"]) == (50000, "budget", "cpu")
    assert found["history"][-1] == [50000, found["best_value"]]
    assert result.stderr.startswith("Minimizing over 5 parameters with jso on the CPU: ")
    assert "seed 7" in result.stderr
    lines = result.stdout.splitlines()
    assert float(lines[0].removeprefix("minimum ")) == found["best_value"]
    assert float(lines[5].removeprefix("  x4 = ")) == found["best_x"][4]
    assert lines[6] == "50000 evaluations, seed 7, stopped by budget"


def test_every_type_of_parameter_in_the_order_given(evolve):
    result = evolve(
        *("--expr", "size - (log10(rate)+2)^2 - (k-3)^2 - (x-0.5)^2", "--maximize"),
        *("--param=x=real:0:1", "--param=rate=log:1e-5:1", "--param=k=int:-9:9"),
        "--param=size=choice:16,64,32",
    )
    assert result.json["best_x"] == pytest.approx([0.5, 0.01, 3, 64], rel=1e-4)
    assert result.json["best_parameters"]["size"] == 64
    assert result.stderr.startswith("Maximizing")
    assert result.stdout.startswith("maximum 6")


@pytest.mark.parametrize(
    "flags",
    [
        ["--expr", RASTRIGIN, "--dim=30", "--bounds=-5:5", "--evaluations=9000", "--islands=2"],
        ["--expr", "sum(i,0,9999,sin(a*i))", *LINE, "--evaluations=300"],
        ["--command", "test {c} != bad && echo {a}", *LINE, "--param=c=choice:good,bad,a b"],
    ],
    ids=["cheap", "costly", "command"],
)
def test_one_seed_gives_one_answer_at_any_scale(evolve, tmp_path, flags):
    def run(*more, **options):
        found = evolve(*flags, "--csv=all.csv", *more, **options).json
        return [found[key] for key in SAME], (tmp_path / "all.csv").read_text()

    alone = run("--threads=1")
    for ranks, threads in ((1, 4), (2, 1), (3, 2), (4, 1)):
        assert run(f"--threads={threads}", ranks=ranks) == alone
    assert run("--seed=1")[1] != alone[1]


@pytest.mark.parametrize("algorithm", ["jso", "cmaes", "genetic"])
@pytest.mark.parametrize("budget", [1, 37])
def test_the_budget_is_never_exceeded(evolve, tmp_path, algorithm, budget):
    flags = [f"--evaluations={budget}", f"--algorithm={algorithm}", "--csv=all.csv"]
    found = evolve("--command", "echo >> calls; echo {a}", *LINE, *flags).json
    assert found["evaluations"] == len((tmp_path / "calls").read_text()) == budget
    listed = rows(tmp_path / "all.csv")
    assert [int(row["evaluation"]) for row in listed] == list(range(budget))
    assert all(row["value"] == row["a"] for row in listed)
    assert float(listed[found["best_evaluation"]]["value"]) == found["best_value"]


@pytest.mark.parametrize(("direction", "best"), [([], 0), (["--maximize"], 1)])
def test_nan_ranks_worst_and_is_counted(evolve, tmp_path, direction, best):
    result = evolve("--expr=sqrt(a)", *LINE, *direction, "--csv=all.csv")
    assert result.json["best_value"] == pytest.approx(best, abs=1e-3)
    failed = [row for row in rows(tmp_path / "all.csv") if float(row["a"]) < 0]
    assert len(failed) == result.json["failed"] > 0
    assert {(row["value"], row["failure"]) for row in failed} == {("", "the score is NaN")}
    assert result.stderr.count("the score is NaN") == 1


def test_failures_and_timeouts_are_retried_and_counted(evolve, tmp_path):
    script = "echo {k} >> calls; case {k} in 1) exit 3;; 2) sleep 600;; 3) echo nan;; esac"
    flags = ["--param=k=int:1:4", "--timeout=3", "--retries=1", "--csv=all.csv"]
    found = evolve("--command", script + "; test {k} = 4 && echo 7", *flags).json
    assert (found["best_x"], found["failed"], found["stopped_by"]) == ([4], 3, "exhausted")
    reasons = {row["k"]: row["failure"] for row in rows(tmp_path / "all.csv")}
    assert "3" in reasons["1"]
    assert "time" in reasons["2"]
    assert sorted((tmp_path / "calls").read_text().split()) == list("1122334")


@pytest.mark.parametrize(
    ("objective", "why"),
    [("--expr=log(a-5)", "NaN"), ("--command=echo no licence >&2; false {a}", "no licence")],
)
def test_a_search_in_which_everything_fails_stops_early(evolve, tmp_path, objective, why):
    result = evolve(objective, *LINE, "--csv=all.csv", ranks=2, status=1)
    assert result.stderr.count("so far have failed; evaluation 0 at a=") == 1
    assert 64 <= int(result.stderr.partition("all ")[2].split()[0]) < 150
    assert why in result.stderr
    assert not (tmp_path / "all.csv").exists()


def test_points_that_are_left_out_do_not_hide_a_broken_command(evolve):
    result = evolve("--command=false {a}", *LINE, "--constraint=a >= 0", status=1)
    assert "evaluations that met the constraints failed; evaluation " in result.stderr


def test_a_constraint_that_is_nan_is_not_blamed_on_the_command(evolve):
    flags = [*LINE, "--constraint=sqrt(a) >= 0.5", "--population=4", "--evaluations=10"]
    flags += [f"--start={a}" for a in (-1, -1, -1, 0, -1, -1, -1, -1, 1, 0.5)]
    assert evolve("--command=echo {a}", *flags).json["best_value"] == 0.5
    broken = evolve("--command=echo no licence >&2; false {a}", *flags, status=1)
    assert "no licence" in broken.stderr.split("2 evaluations that met the constraints failed; ")[1]


def test_it_stops_at_a_target(evolve):
    found = evolve(*SPHERE, "--target=1e-3").json
    assert found["stopped_by"] == "target"
    assert found["best_value"] <= 1e-3 < found["history"][-2][1]
    highest = evolve(*SPHERE, "--target=107", "--maximize").json
    assert highest["stopped_by"] == "target"
    assert highest["best_value"] >= 107


def test_it_stops_at_a_stall(evolve):
    found = evolve("--expr=floor(a)", *LINE, "--stall=100", "--population=10").json
    assert found["stopped_by"] == "stall"
    assert 100 < found["evaluations"] - found["best_evaluation"] <= 110


@pytest.mark.parametrize(
    "objective", ["--expr=sum(i,0,999999,sin(a*i))", "--command=sleep 0.05; echo {a}"]
)
def test_the_wall_time_ends_a_generation_early_with_a_result(evolve, tmp_path, objective):
    flags = ["--wall-time=0.2", "--population=100000", "--evaluations=1000000", "--threads=2"]
    found = evolve(objective, *LINE, *flags, "--csv=all.csv").json
    values = [float(row["value"]) for row in rows(tmp_path / "all.csv")]
    assert found["stopped_by"] == "wall_time"
    assert found["evaluations"] == len(values) < 100000
    assert found["best_value"] == min(values)


def test_constraints_hold_at_the_result(evolve):
    plane = ["--param=a=real:-2:2", "--param=b=real:-2:2"]
    found = evolve("--expr=a+b", *plane, "--constraint=a^2+b^2 <= 1", "--constraint=a >= 0").json
    assert found["best_x"] == pytest.approx([0, -1], abs=1e-4)
    assert found["best_violation"] == 0
    strict = evolve("--expr=k", "--param=k=int:0:9", "--constraint=k > 3").json
    assert strict["best_x"] == [4]
    hopeless = evolve("--expr=a", *LINE, "--constraint=a >= 3", "--quiet")
    assert hopeless.json["best_violation"] == pytest.approx(2)
    assert "no evaluated point meets the constraints" in hopeless.stderr


def test_a_command_is_spared_the_points_that_break_a_constraint(evolve, tmp_path):
    flags = ["--constraint=a >= 0.5", "--evaluations=60", "--start=0.75"]
    found = evolve("--command=echo {a} | tee -a calls", *LINE, *flags).json
    called = [float(word) for word in (tmp_path / "calls").read_text().split()]
    assert 0.5 <= min(called) == found["best_value"]
    assert len(called) < 60


def test_the_largest_seed_is_reported_as_it_was_given(evolve):
    seed = str(2**64 - 1)
    assert evolve("--expr=a", *LINE, f'--set=job.seed="{seed}"').json["seed"] == seed


def test_starting_points_come_first(troupe):
    flags = ["--param=c=choice:2,4", "--start=0.25,4", "--start=c=2,a=-1", "--evaluations=9"]
    lines = troupe("evolve", "--expr=a*c", *LINE, *flags, "--csv=-").stdout.splitlines()
    assert lines[:3] == ["evaluation,value,a,c,violation,failure", "0,1,0.25,4,0,", "1,-2,-1,2,0,"]
    assert len(lines) == 10


JOB = """
[actors.search]
kind = "evolve"
expr = "sqrt(z) + a"
evaluations = 40000
space.z = { real = [-1, 1] }
space.a = { int = [0, 3] }
constraint = "z + a <= 3.5"
csv = "all.csv"

[actors.best]
kind = "topk"
k = 5
in.items = "search.scored"
output = "best.csv"
"""


@pytest.mark.parametrize("maximize", [False, True])
def test_the_stream_has_no_failed_or_infeasible_point(troupe, tmp_path, maximize):
    (tmp_path / "job.toml").write_text(JOB)
    flags = [f"--set=search.maximize={str(maximize).lower()}"]
    flags += [f"--set=best.smallest={str(not maximize).lower()}"]
    found = troupe("run", "job.toml", "--json", *flags, ranks=2).json
    listed = rows(tmp_path / "all.csv")
    good = [row for row in listed if row["violation"] == "0"]
    assert any(row["failure"] for row in listed)
    assert any(row["violation"] not in ("", "0") for row in listed)
    good.sort(key=lambda row: float(row["value"]), reverse=maximize)
    best = rows(tmp_path / "best.csv")
    assert list(best[0]) == ["evaluation", "value", "z", "a"]
    assert [row["evaluation"] for row in best] == [row["evaluation"] for row in good[:5]]
    assert found["best_value"] == pytest.approx(3 + math.sqrt(0.5) if maximize else 0, abs=1e-3)


def test_a_printed_job_gives_the_same_run(troupe, tmp_path):
    (tmp_path / "job.toml").write_text(JOB)
    flags = ["--command=echo {z}; : {a}", "--param=z=log:1:9", "--param=a=choice:p,q", "--seed=3"]
    for words in (["run", "job.toml"], ["evolve", *flags, "--evaluations=20", "--start=2,q"]):
        (tmp_path / "printed.toml").write_text(troupe(*words, "--print-job").stdout)
        assert troupe("run", "printed.toml").stdout == troupe(*words).stdout


def test_a_terminal_gets_one_line_that_changes(troupe_binary):
    ours, theirs = pty.openpty()
    words = [troupe_binary, "evolve", *SPHERE, "--evaluations=100000000000", "--population=50"]
    shown = b""
    with subprocess.Popen(words, stderr=theirs) as process:
        os.close(theirs)
        try:
            while shown.count(b"\x1b[K") < 2:
                shown += os.read(ours, 1024)
        finally:
            process.kill()
            os.close(ours)
    assert shown.count(b"\n") == 1
    assert b"/100000000000 evaluations, best " in shown


BOX = "--dim=2 --bounds=0:1"
MISTAKES = [
    (f"--expr=x[0]+*2 {BOX}", "--expr: column 6 "),
    (f"--expr=x[2] {BOX}", "--expr: column "),
    (f"--expr=x[i] {BOX}", "unknown name 'i'; a coordinate is x[0], and a loop is sum(i, "),
    ("--expr=speed --dim=9999 --bounds=0:1", "'speed'; the choices are x[0], n, pi, e\n"),
    ("--expr=sweap --param=sweep=real:0:1", "did you mean 'sweep'"),
    (f"--expr={'(' * 300}1{')' * 300} {BOX}", "200"),
    ("--expr=c --param=c=choice:p,q", "--expr: column 1 "),
    ("--expr=x[0] --dim=2 --bounds=1:0", "--bounds: parameter 'x0': the bounds 1 and 0 are rev"),
    ("--expr=x[0] --dim=2 --bounds=1", "--bounds: expected LO:HI"),
    ("--expr=x[0] --dim=2", "--dim: 'dim' and 'bounds' need each other"),
    ("--expr=a --param=a=log:0:1", "--param: parameter 'a': the bounds 0 and 1 must be above 0"),
    ("--expr=a --param=a=rael:0:1", "did you mean 'real'"),
    ("--expr=a --param=a", "--param: expected NAME="),
    ("--expr=a --param=a,b=real:0:1", "cannot name a parameter"),
    ("--expr=a --param=a=int:0:1 --param=a=int:0:2", "appears twice"),
    ("--expr=a", "needs parameters"),
    (BOX, "needs one objective"),
    (f"--expr=1 --command=true {BOX}", "needs one objective"),
    (f"--command=echo{{x0}}{{x1}}{{y}} {BOX}", "--command"),
    (f"--command=echo{{x0}}{{x1}} {BOX} --device=cuda", "only an expression can run on a GPU"),
    (f"--expr=x[0] {BOX} --timeout=1", "--timeout: applies only to --command"),
    (f"--expr=x[0] {BOX} --migrate-every=3", "--migrate-every: nothing migrates"),
    (f"--expr=x[0] {BOX} --stall=99 --evaluations=99", "--stall: 'stall' has no effect"),
    (f"--expr=x[0] {BOX} --population=2", "--population: "),
    (f"--expr=x[0] {BOX} --population=9000 --islands=2000", "--islands: "),
    (f"--expr=x[0] {BOX} --evaluations=0", "--evaluations: "),
    (f"--expr=x[0] {BOX} --constraint=x[1]-1", "--constraint: 'x[1]-1' must compare"),
    (f"--expr=x[0] {BOX} --start=0,2", "--start: parameter 'x1': 2 is outside"),
    (f"--expr=x[0] {BOX} --start=0", "--start: expected 2 values"),
    (f"--expr=x[0] {BOX} --start=x0=0", "--start: a starting point lacks 'x1'"),
    (f"--expr=x[0] {BOX} --csv=missing/all.csv", "missing/all.csv"),
]


@pytest.mark.parametrize(("flags", "message"), MISTAKES, ids=itertools.count())
def test_bad_flags_are_refused_before_the_run(evolve, flags, message):
    result = evolve(*flags.split(), status=2)
    assert message in result.stderr
    assert "Minimizing" not in result.stderr


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[-1, 1]", "[1, -1]", "job.toml:6:7: parameter 'z': the bounds 1 and -1 are reversed"),
        ("{ int", "{ integer", "job.toml:7:13: unknown type 'integer'"),
        ("[0, 3]", "[0]", "job.toml:7:13: 'int' needs two numbers"),
        ("sqrt(z)", "sqrt(y)", "job.toml:4:"),
        ('expr = "sqrt(z) + a"', "", "job.toml:2:9: a search needs one objective"),
        ('csv = "all.csv"', 'uses.evaluate = "best"', "job.toml:4:1: a search needs one objective"),
    ],
)
def test_a_bad_job_file_is_refused_with_its_line(troupe, tmp_path, old, new, message):
    (tmp_path / "job.toml").write_text(JOB.replace(old, new))
    assert troupe("run", "job.toml", ranks=2, status=2).stderr.count(message) == 1
    assert message in troupe("check", "job.toml", status=2).stderr
