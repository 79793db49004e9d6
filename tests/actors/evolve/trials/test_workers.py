"""--worker: programs that stay, and answer lines of JSON."""

import json
import shlex
import sys

import pytest
from conftest import alive, lines, wait_until
from searches import rows

WORKER = """
import json, os, sys, time
print(os.getpid(), file=open("starts", "a"))
for line in sys.stdin:
    print(line, end="", file=open("asked", "a"))
    trial = json.loads(line)
    number, a = trial["evaluation"], trial["parameters"]["a"]
    {}
    print(json.dumps({{"value": (a - 0.5) ** 2, "evaluation": number}}), flush=True)
print(os.getpid(), file=open("ends", "a"))
"""


@pytest.fixture
def work(troupe, tmp_path):
    def run(statement, *flags, **options):
        (tmp_path / "worker.py").write_text(WORKER.format(statement))
        words = [f"--worker={sys.executable} worker.py", "--param=a=real:0:1", "--csv=all.csv"]
        return troupe("evolve", *words, "--json", *flags, **options)

    return run


def test_each_slot_keeps_one_worker_and_the_answer_is_the_same(work, tmp_path):
    tables = set()
    for ranks, threads in ((1, 1), (2, 2), (3, 1)):
        found = work("", "--evaluations=60", f"--threads={threads}", ranks=ranks).json
        assert found["best_value"] < 1e-8
        tables.add((tmp_path / "all.csv").read_text())
        started = lines(tmp_path / "starts")
        assert 1 <= len(started) <= ranks * threads
        assert sorted(lines(tmp_path / "ends")) == sorted(started)
        for name in ("starts", "ends"):
            (tmp_path / name).unlink()
    assert len(tables) == 1


def test_the_example_fits_its_line(troupe, root):
    folder = root / "apps/examples/worker"
    words = shlex.split(lines(folder / "worker.py")[0].strip('"'))
    assert troupe(*words[1:], "--json", cwd=folder).json["best_x"] == pytest.approx(
        [2, 1], abs=1e-3
    )


def test_parameters_have_their_types(work, tmp_path):
    space = ["k=int:3:3", "c=choice:16,32", 'w=choice:a"b,1', "v=choice:3.1,3.10"]
    work("", *(f"--param={each}" for each in space), "--evaluations=1", '--start=1,3,32,a"b,3.10')
    asked = json.loads((tmp_path / "asked").read_text())
    assert 0 <= asked.pop("seed") < 2**31
    expected = {"evaluation": 0, "parameters": {"a": 1.0, "k": 3, "c": 32, "w": 'a"b', "v": "3.10"}}
    assert repr(asked) == repr(expected)


def test_a_long_request_gets_through(work):
    flags = ["--dim=9000", "--bounds=0:1", "--evaluations=8", "--algorithm=genetic"]
    assert work("", *flags).json["failed"] == 0


def says(text):
    return f"print({text}, flush=True); continue"


FAULTS = [
    ("1 / 0", "the worker ended with exit status 1: ", "ZeroDivisionError"),
    ("os.kill(os.getpid(), 9)", "the worker ended with ", ""),
    ("sys.exit()", "the worker ended with exit status 0", ""),
    ("time.sleep(600)", "timed out", ""),
    (says("'loading'"), "the worker's line 'loading' is no JSON object", ""),
    (says("0.5"), "the worker's line '0.5' is no JSON object", ""),
    (says("json.dumps({'valeu': 1})"), "the worker's line ", "did you mean 'value'"),
    (says("json.dumps({'value': '1'})"), "the worker's line ", "needs 1 number"),
    (says("json.dumps({'value': 1, 'evaluation': 2})"), "the worker's ", "about evaluation 3"),
    (says("'[' * 500_000"), "the worker's line ", "lists within lists"),
    (says("'x' * 9_000_000"), "the worker's line ", "is longer than"),
    (says(r"""'{"value": 0}\n{"value": 0}'"""), "the worker's line ", "came unasked"),
]


@pytest.mark.parametrize(("statement", "start", "part"), FAULTS, ids=range(len(FAULTS)))
def test_a_fault_fails_one_trial_and_the_worker_starts_again(
    work, tmp_path, statement, start, part
):
    flags = ["--evaluations=10", "--threads=1", "--timeout=3"]
    assert work(f"if number == 3: {statement}", *flags).json["failed"] == 1
    reason = rows(tmp_path / "all.csv")[3]["failure"]
    assert reason.startswith(start)
    assert part in reason
    assert len(lines(tmp_path / "starts")) == 2
    assert not any(map(alive, lines(tmp_path / "starts")))


def test_a_worker_can_give_up_on_a_trial_or_add_constraints(work, tmp_path):
    reply = "{'error': 'too hot'} if number == 3 else {'value': a, 'constraints': [0.25 - a]}"
    found = work(says(f"json.dumps({reply})"), "--threads=1").json
    assert found["best_value"] == pytest.approx(0.25, abs=1e-3)
    assert rows(tmp_path / "all.csv")[3]["failure"] == "too hot"
    assert len(lines(tmp_path / "starts")) == 1


def test_a_worker_that_leaves_after_each_answer_fails_nothing(troupe):
    worker = """--worker=read trial; printf '{"value": 1}'"""
    flags = ["--param=a=real:0:1", "--evaluations=30", "--json"]
    assert troupe("evolve", worker, *flags).json["failed"] == 0
    assert troupe("evolve", worker + "; echo", *flags).json["failed"] == 0


def test_a_retry_gets_a_new_worker(work):
    statement = "if number == 3 and not os.path.exists('died'): open('died', 'w'); sys.exit(1)"
    assert work(statement, "--evaluations=8", "--retries=1").json["failed"] == 0


def test_a_worker_that_cannot_start_fails_the_job(troupe):
    errors = troupe("evolve", "--worker=./absent", "--param=a=real:0:1", status=1).stderr
    assert "the worker ended with exit status 127" in errors
    assert "absent" in errors


def test_no_worker_outlives_a_job_that_fails(work, tmp_path):
    work("time.sleep(600)", "--time-limit=1", ranks=2, status=1)
    wait_until(lambda: not any(map(alive, lines(tmp_path / "starts"))))


def test_a_failed_command_keeps_the_end_of_its_output(troupe, tmp_path):
    script = "[ {k} = 1 ] || exec echo 1; seq 999; echo out of fuel >&2; exit 3"
    troupe("evolve", f"--command={script}", "--param=k=int:0:1", "--start=1", "--csv=all.csv")
    reason = rows(tmp_path / "all.csv")[0]["failure"]
    assert reason.startswith("exit status 3: out of fuel; its output ended with: ...")
    assert reason.endswith(" 998 999")
    assert len(reason) < 500
