"""The named tasks `command` and `learn.holdout`, and how job files refer to them."""

import csv
import gzip
import json
import random

import pytest
from conftest import alive, lines

RATE = "space.learning_rate = { log = [0.01, 10] }\nstart = { learning_rate = 0.25 }"


@pytest.fixture
def search(troupe, tmp_path):
    """Runs a search, by default of the one point a = 3, from a job file in a subfolder."""
    (tmp_path / "jobs").mkdir()

    def run(task, *flags, space=None, evaluations=1, command="run", **options):
        (tmp_path / "jobs/job.toml").write_text(
            f'[actors.trials]\nkind = "tasks"\ntask = {{ {task} }}\n'
            f'[actors.search]\nkind = "evolve"\nuses.evaluate = "trials"\ncsv = "all.csv"\n'
            f"evaluations = {evaluations}\n"
            + (space or "space.a = { int = [0, 1000] }\nstart = { a = 3 }")
        )
        json_flag = ["--json"] if command == "run" and "--print-job" not in flags else []
        return troupe(command, "jobs/job.toml", *json_flag, *flags, **options)

    return run


def shell(text, more=""):
    return f'kind = "command", shell = {json.dumps(text)}{more}'


def script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


@pytest.mark.parametrize(
    "text",
    [
        "echo 9; echo {a}",
        r"printf 'step 1\r\n  +%s \r\n\r\n \n' {a}",
        r"printf '50%%\r%s' {a}",
        "head -c 30M /dev/zero; echo; yes | head -c 1M >&2; echo {a}; yes '' | head -c 1M",
    ],
)
def test_the_last_line_is_the_score(search, text):
    assert search(shell(text)).json["best_value"] == 3


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("echo {a}; seq 5000 >&2; echo broke >&2; exit 4", "4999 5000 broke"),
        ("echo {a}; exit 4", "exit status 4"),
        (": {a}; kill -9 $$", "signal 9"),
        (": {a}", "printed no score"),
        ("echo loss {a}", "'loss 3', is no score"),
        ("echo {a},5", "'3,5', is no score"),
        (": {a}; echo nan", "the score is NaN"),
        ("yes {a} | head -n 70000 | tr -d '\\n'", "longer than 65536 bytes"),
        ("./absent {a}", "absent"),
    ],
)
def test_a_failure_has_its_reason(search, text, reason):
    errors = search(shell(text), status=1).stderr
    assert reason in errors
    assert len(errors) < 2000


def test_further_numbers_are_constraints(search):
    space = "space.a = { int = [0, 1000] }\nstart = [{ a = 3 }, { a = 8 }]"
    found = search(shell("a={a}; echo $a $((5 - a)) -1"), space=space, evaluations=2).json
    assert found["best_value"] == 8


def test_a_timeout_ends_the_whole_group(search, tmp_path):
    slow = shell("sleep 100 & echo $! > pid; wait; echo {a}", ", timeout = 1")
    assert "timed out" in search(slow, status=1).stderr
    assert not any(alive(pid) for pid in lines(tmp_path / "pid"))


def test_retries_are_counted(search, tmp_path):
    text = "echo >> tries; test $(wc -l < tries) = 3 && echo {a}"
    search(shell(text, ", retries = 1"), status=1)
    (tmp_path / "tries").unlink()
    assert search(shell(text, ", retries = 5")).json["best_value"] == 3
    assert len(lines(tmp_path / "tries")) == 3


RANK_FIRST = "kill $rank; until grep -q 'ShdPnd:.0*$' /proc/$rank/status; do :; done; exit 1"
COMMAND_FIRST = (
    'setsid sh -c "touch apart; while kill -0 $$; do :; done; sleep 0.01; kill $rank" & '
    "until test -e apart; do :; done; kill $$"
)


@pytest.mark.parametrize("order", [RANK_FIRST, COMMAND_FIRST], ids=["rank_first", "command_first"])
def test_a_command_that_gets_the_stop_signal_too_has_not_failed(search, tmp_path, order):
    hit = f"rank=$(cut -d' ' -f4 /proc/$PPID/stat); {order}"
    task = shell(f"if mkdir hit; then {hit}; fi; test -e go || sleep 100; echo {{a}}")
    flags = ["--checkpoint=saved", "--resume", "--threads=1"]
    search(task, *flags, evaluations=2, status=75)
    (tmp_path / "go").touch()
    assert search(task, *flags, evaluations=2).json["failed"] == 0


def test_argv_keeps_its_words_and_finds_the_program_beside_the_job(search, troupe, tmp_path):
    script(tmp_path / "jobs/simulate", 'printf "%s\\n" "$@" > words; echo 1')
    words = ["./simulate", "--c={c}", "it's $HOME *", "", "{{c}}", "{}", "{evaluation}", "{seed}"]
    task = f'kind = "command", argv = {json.dumps(words)}'
    space = """space.c = { choice = ["a 'b'; $c", "d"] }\nstart = { c = "a 'b'; $c" }"""
    search(task, space=space)
    got = lines(tmp_path / "words")
    assert got[:5] == ["--c=a 'b'; $c", "it's $HOME *", "", "{c}", "{}"]
    assert int(got[5]) <= 1
    assert 0 <= int(got[6]) < 2**31

    (tmp_path / "printed.toml").write_text(search(task, "--print-job", space=space).stdout)
    troupe("run", "printed.toml")
    troupe("run", "job.toml", cwd=tmp_path / "jobs")
    assert lines(tmp_path / "jobs/words") == lines(tmp_path / "words") == got


def test_commands_give_one_history_on_any_ranks(search, tmp_path):
    task = shell("a={a} s={seed}; echo $((a * a + s % 100))")
    histories = set()
    for ranks in (None, 3):
        search(task, evaluations=30, ranks=ranks)
        histories.add((tmp_path / "jobs/all.csv").read_text())
    assert len(histories) == 1


@pytest.mark.parametrize(
    ("task", "message"),
    [
        ('kind = "comand"', "3:10: unknown task kind 'comand'; did you mean 'command'?"),
        ('shell = "x"', "3:1: the task needs a 'kind'"),
        (shell("x {a}", ", timout = 1"), "unknown key 'timout' for task 'command'; did you mean"),
        (shell("x {a}", ", retries = -1"), "'retries' must be at least 0"),
        (shell("x {a}", ', argv = ["x"]'), "'argv' or 'shell', not both"),
        ('kind = "command"', "needs 'argv' or 'shell'"),
        ('kind = "command", argv = []', "must start with a program"),
        ('kind = "command", argv = ["x", "-{aa}"]', "{aa} is no parameter; did you mean 'a'?"),
        (shell("x"), "3:28: the template never uses {a}"),
        ('kind = "command", argv = ["./all.csv", "{a}"]', "which is 'trials.task.argv'"),
        ('kind = "learn.holdout", data = "all.csv"', "9:7: task 'learn.holdout' cannot tune 'a'"),
    ],
)
def test_check_refuses_a_bad_task(search, task, message):
    assert message in search(task, command="check", status=2).stderr


def test_set_reaches_into_a_task(search):
    sets = ["--set=trials.task.shell=echo 1{a}", "--set=trials.task.timeout=50"]
    assert search(shell("echo {a}"), *sets).json["best_value"] == 13


def test_kinds_describes_the_tasks(troupe):
    assert "learn.holdout" in troupe("kinds").stdout
    assert "retries = INTEGER" in troupe("kinds", "command").stdout


@pytest.fixture
def holdout(tmp_path, search):
    """A task on noisy examples of three classes, or of two."""
    draw = random.Random(1)
    rows = [(n % 3, [draw.randrange(40) + 9 * (n % 3) for _ in range(8)]) for n in range(3000)]
    draw.shuffle(rows)
    for name, labels in (("two.vw", (-1, 1, 1)), ("three.vw", (1, 2, 3))):
        text = [f"{labels[y]} |w {' '.join(f'f{v}' for v in x)}\n" for y, x in rows]
        text.insert(50, "\n")
        (tmp_path / "jobs" / name).write_text("".join(text))
    table = "y,p,q\n" + "".join(f"{y},{x[0]},{x[1]}\n" for y, x in rows)
    (tmp_path / "jobs/table.csv.gz").write_bytes(gzip.compress(table.encode()))
    return lambda keys="", data="two.vw": f'kind = "learn.holdout", data = "{data}"{keys}'


@pytest.mark.parametrize(
    ("data", "fixed"),
    [
        ("two.vw", {"loss_function": "logistic", "holdout_period": 7}),
        ("three.vw", {"oaa": 3, "decay_learning_rate": 0.5, "early_terminate": 1}),
        ("table.csv.gz", {"label": "y", "l2": 1e-6}),
    ],
)
def test_holdout_scores_as_train_does(search, holdout, troupe, tmp_path, data, fixed):
    keys = "".join(f", {key} = {json.dumps(value)}" for key, value in fixed.items())
    space = (
        "space.learning_rate = { log = [0.01, 2] }\nspace.passes = { int = [2, 9] }\n"
        'space.ngram = { choice = ["", 2] }\nspace.noconstant = { choice = [false, true] }'
    )
    search(holdout(keys, data), space=space, evaluations=6, ranks=2)
    rows = list(csv.DictReader(lines(tmp_path / "jobs/all.csv")))
    assert len(rows) == 6
    for row in rows:
        tuned = {key: row[key] for key in ("learning_rate", "passes", "ngram") if row[key]}
        flags = [f"--{key}={value}" for key, value in (fixed | tuned).items()]
        flags += ["--noconstant"] * (row["noconstant"] == "true")
        trained = troupe("train", "-d", f"jobs/{data}", *flags, "--json").json
        assert float(row["value"]) == trained["average_loss"]


@pytest.mark.parametrize(
    ("keys", "space", "message"),
    [
        ("", "space.learning_rat = { log = [1, 2] }", "did you mean 'learning_rate'?"),
        (", learning_rate = 1", RATE, "'learning_rate' is tuned, so this has no effect"),
        (", ftrl = true", RATE, "9:7: learning_rate has no effect with ftrl"),
        (", early_terminate = 2", RATE, "no effect on a single pass"),
        ("", "space.passes = { real = [1, 4] }", "does not take real numbers"),
        ("", "space.passes = { int = [0, 4] }", "9:7: 'passes' must be at least 1"),
        ("", "space.sgd = { int = [0, 1] }", 'takes a choice of "false" and "true"'),
        ("", 'space.link = { choice = ["identity", "logistik"] }', "did you mean 'logistic'?"),
    ],
)
def test_check_refuses_a_space_that_the_learner_cannot_use(search, holdout, keys, space, message):
    assert message in search(holdout(keys), space=space, command="check", status=2).stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 | a\none | b\n", "jobs/d.vw:2:"),
        ("1 | a\n", "no labelled example is held out"),
        ("| a\n", "no example has a label"),
        ("1 | a b c d e f g h\n" * 20000, "need 3 MiB on each rank, but 'memory' is 1"),
    ],
    ids=["bad line", "too short", "no labels", "too large"],
)
def test_bad_data_is_named_once(search, holdout, tmp_path, text, message):
    (tmp_path / "jobs/d.vw").write_text(text)
    task = holdout(", memory = 1", "d.vw")
    assert search(task, space=RATE, evaluations=20, ranks=2, status=2).stderr.count(message) == 1


def test_the_readers_warnings_are_shown_once(search, holdout, tmp_path):
    with (tmp_path / "jobs/two.vw").open("a") as data:
        data.write("one | b\n")
    task = holdout(", skip_bad_lines = true")
    errors = search(task, space=RATE, evaluations=20, ranks=3).stderr
    assert errors.count("jobs/two.vw:3002") == 1


def test_copies_that_do_not_fit_together_are_parsed_again(search, holdout, tmp_path):
    histories = set()
    for keys in ("", ", memory = 1"):
        space = RATE.splitlines()[0] + "\nspace.ngram = { int = [1, 3] }"
        search(holdout(keys), "--threads=2", space=space, evaluations=30)
        histories.add((tmp_path / "jobs/all.csv").read_text())
    assert len(histories) == 1


def test_a_conflict_among_tuned_settings_fails_only_its_evaluation(search, holdout):
    space = (
        "space.sgd = { choice = [true, false] }\nspace.initial_t = { int = [0, 1] }\n"
        "start = [{ sgd = true, initial_t = 0 }, { sgd = false, initial_t = 0 }]"
    )
    result = search(holdout(), space=space, evaluations=2)
    assert result.json["failed"] == 1
    assert "initial_t 0 makes the rate 0" in result.stderr


def test_the_data_is_an_input_of_the_job(search, holdout):
    clash = search(holdout(data="all.csv"), space=RATE, status=2)
    assert "would overwrite 'jobs/all.csv', which is 'trials.task.data'" in clash.stderr
    assert "it must be a file" in search(holdout(data="-"), space=RATE, status=2).stderr


def test_a_resume_refuses_another_program_or_other_arguments(search, tmp_path):
    program = tmp_path / "jobs/simulate"
    script(program, "test -e go || sleep 100; echo $1")
    task = 'kind = "command", argv = ["./simulate", "{a}"]'
    flags = ["--checkpoint=saved", "--resume"]
    search(task, *flags, "--set=job.time_limit=0.3", status=75)
    (tmp_path / "go").touch()
    other = search(task.replace('"{a}"', '"1{a}"'), *flags, status=2)
    assert "trials.task.argv was" in other.stderr
    original = program.read_text()
    script(program, "echo 0")
    assert "the input 'jobs/simulate'" in search(task, *flags, status=2).stderr
    program.write_text(original)
    assert search(task, *flags).json["best_value"] == 3
