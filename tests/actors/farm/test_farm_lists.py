"""--rows, --range, --dry-run, --halt, --joblog and what a command learns from its environment."""

import csv
import gzip
import random
import socket
import time
from decimal import Decimal

import pytest
from farming import counts, farm

__all__ = ["farm"]

SHOW = "printf '[%s]' {name} {learning_rate}; echo"
TABLE = 'name,learning rate,note\nplain,0.5,\n"a, ""b"" $HOME",1e-3,x\nzoë,007,\n'
SHOWN = '[plain][0.5]\n[a, "b" $HOME][1e-3]\n[zoë][007]\n'


@pytest.fixture
def rows(troupe, tmp_path):
    def run(table, *flags, template=SHOW, **options):
        (tmp_path / "rows.csv").write_bytes(table.encode() if isinstance(table, str) else table)
        words = ["--rows=rows.csv", "--template", template, "--keep-order", "--quiet"]
        return troupe("farm", *words, *flags, **options)

    return run


@pytest.mark.parametrize("ranks", [1, 2, 3])
def test_columns_fill_the_template(rows, ranks):
    assert rows(TABLE, ranks=ranks).stdout == SHOWN


@pytest.mark.parametrize(
    "table",
    [
        "\ufeff" + TABLE.replace("\n", "\r\n"),
        TABLE.replace("\n", "\r"),
        TABLE.rstrip(),
        TABLE.encode("utf-16"),
        gzip.compress(TABLE.encode(), mtime=0),
        "My trials\n\n" + TABLE + ",,\n\n",
        TABLE.replace("\nzoë", "\nname,learning rate,note\nzoë"),
        TABLE.replace(",", ";").replace("a;", "a,"),
        TABLE.replace(",", "\t").replace("a\t", "a,"),
    ],
    ids=range(9),
)
def test_a_table_as_users_save_it_gives_the_same_commands(rows, table):
    assert rows(table).stdout == SHOWN


def test_rows_change_slowest_and_ranges_fastest(rows):
    flags = ["--range=n=1:2", "--param=p=x,y", "--dry-run"]
    result = rows("a\nfirst\nsecond\n", *flags, template="echo {a} {p} {n}")
    expected = [["echo", a, p, n] for a in ("first", "second") for p in "xy" for n in "12"]
    assert [line.replace("'", "").split() for line in result.stdout.splitlines()] == expected


@pytest.mark.parametrize(
    ("table", "template", "message"),
    [
        ('a,b\n"1\n1",2\n3\n', "touch {a}", "rows.csv:4: this row lacks the column 'b'"),
        (
            "a,b\n1,2\n3,4\n5,6,7\n",
            "touch {a}",
            "rows.csv:4: this row has 3 cells",
        ),
        ('a,b\n1,2\n"3,4\n', "touch {a}", "rows.csv:3: a quote is not closed"),
        ("a,b\n", "touch {a}", "rows.csv: has no rows"),
        ("", "touch {a}", "rows.csv: has no rows"),
        ("1,2\n3,4\n", "touch {a}", "the names of the columns in its first row"),
        ("name,b\n1,2\n", "touch {nmae}", "did you mean 'name'?"),
        ("a,b\n1,2\n", "touch 1", "uses no column"),
        ("a b,a-b\nx,y\n", "touch {a_b}", "also for another column"),
    ],
)
def test_a_bad_table_runs_nothing(rows, tmp_path, table, template, message):
    assert message in rows(table, template=template, status=2).stderr
    assert [each.name for each in tmp_path.iterdir()] == ["rows.csv"]


def test_a_last_row_of_totals_is_pointed_out(rows):
    assert "rows.csv:5: this row may hold totals" in rows(TABLE + "Total,7.501,\n").stderr


def test_a_failure_names_its_row(rows):
    assert "rows.csv:3: exit status 4" in rows("c\n0\n4\n", template="exit {c}", status=1).stderr


def numbers(troupe, text, **options):
    result = troupe("farm", "--template={n}", f"--range=n={text}", "--dry-run", **options)
    return result.stderr if result.returncode else result.stdout.replace("'", "").split()


def test_ranges_agree_with_decimal_arithmetic(troupe):
    chance = random.Random(5)
    for _ in range(25):
        unit = Decimal(10) ** -chance.randrange(4)
        first, step = chance.randint(-300, 300), chance.choice([-1, 1]) * chance.randint(1, 150)
        last = first + int(step * chance.uniform(0, 9))
        expected = [f"{each * unit:f}" for each in range(first, last + step // abs(step), step)]
        assert numbers(troupe, f"{first * unit:f}:{last * unit:f}:{step * unit:f}") == expected


def test_a_range_keeps_leading_zeros(troupe):
    assert numbers(troupe, "008:11") == ["008", "009", "010", "011"]
    assert numbers(troupe, "0:1:.5") == ["0.0", "0.5", "1.0"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        *[(each, "is not FROM:TO") for each in ("5", "1..5", "1:", "a:z", "1:2:3:4", "1:1e3")],
        ("5:1", "give a negative one"),
        ("1:5:0", "does not lead"),
        ("1:99999999999999999", "over 10000000 combinations"),
        ("1:1" + "0" * 30, "at most 18 digits"),
    ],
)
def test_a_bad_range_is_refused(troupe, text, message):
    assert message in numbers(troupe, text, status=2)


def test_a_dry_run_prints_and_touches_nothing(farm, tmp_path):
    flags = ["--dry-run", "--journal=journal", "--joblog=log.csv", "--gpus=9"]
    assert farm(["touch a", "touch b"], *flags, ranks=2).stdout == "touch a\ntouch b\n"
    assert [each.name for each in tmp_path.iterdir()] == ["commands.txt"]
    assert "cannot resume" in farm(["true"], *flags, "--resume", status=2).stderr


@pytest.mark.parametrize("ranks", [1, 2, 3])
def test_a_halt_starts_no_more_and_a_resume_runs_the_rest(farm, tmp_path, ranks):
    commands = [f"echo {each} >> ran; sleep 0.02; test -e mended" for each in range(400)]
    flags = ["--journal=journal", "--json", "--keep-order"]
    result = farm(commands, *flags, "--halt=3", ranks=ranks, status=1)
    _, failed, skipped = counts(result)
    assert 3 <= failed <= 3 + 2 * ranks
    assert failed + skipped == 400
    assert len((tmp_path / "ran").read_text().split()) == failed
    assert "3 commands failed, so no more start" in result.stderr
    (tmp_path / "mended").touch()
    result = farm(commands, *flags, "--resume", threads=16, status=1)
    assert counts(result) == [skipped, failed, 0]


def read_log(path):
    with path.open(newline="") as file:
        return sorted(csv.DictReader(file), key=lambda row: int(row["number"]))


@pytest.mark.parametrize("ranks", [1, 3])
def test_the_job_log_has_a_row_for_each_command(farm, tmp_path, ranks):
    commands = ['sleep 0.2; echo "a,b"', "exit 3", "kill -9 $$", "sleep 60", "=1+1"]
    before = time.time()
    farm(commands, "--joblog=log.csv", "--timeout=2", "--retries=1", ranks=ranks, status=1)
    log = read_log(tmp_path / "log.csv")
    assert [(row["status"], row["code"], row["attempts"]) for row in log] == [
        ("succeeded", "0", "1"),
        ("failed", "3", "2"),
        ("killed", "9", "2"),
        ("timed out", "", "2"),
        ("failed", "127", "2"),
    ]
    assert [row["command"] for row in log] == [*commands[:-1], "'=1+1"]
    assert {row["host"] for row in log} == {socket.gethostname()}
    assert all(before - 1 < float(row["start"]) < time.time() for row in log)
    assert float(log[0]["seconds"]) >= 0.2


def test_a_resumed_farm_adds_to_its_log(farm, tmp_path):
    flags = ["--joblog=log.csv", "--journal=journal"]
    farm(["false", "true"], *flags, "--halt=1", threads=1, status=1)
    farm(["false", "true"], *flags, "--resume", status=1)
    assert [row["status"] for row in read_log(tmp_path / "log.csv")] in (
        ["failed", "skipped", "succeeded"],
        ["failed", "succeeded"],
    )
    (tmp_path / "log.csv").write_text("other data\n")
    assert "is no job log" in farm(["true"], *flags, "--resume", status=2).stderr
    assert (tmp_path / "log.csv").read_text() == "other data\n"
    assert "commands.txt" in farm(["true"], "--joblog=commands.txt", status=2).stderr


@pytest.mark.parametrize("ranks", [1, 2, 3])
def test_a_command_learns_its_slot_number_and_attempt(farm, ranks):
    command = (
        "mkdir $TROUPE_SLOT || echo $TROUPE_SLOT >> clash; sleep 0.02; rmdir $TROUPE_SLOT; "
        "echo $TROUPE_NUMBER $TROUPE_ATTEMPT $TROUPE_SLOT; cat clash 2> /dev/null; "
        "[ $TROUPE_ATTEMPT = 2 ]"
    )
    result = farm([command] * 20, "--retries=2", "--keep-order", ranks=ranks)
    printed = [[int(word) for word in line.split()] for line in result.stdout.splitlines()]
    assert [line[:2] for line in printed] == [[number, 2] for number in range(1, 21)]
    assert {line[2] for line in printed} <= set(range(1, 2 * ranks + 1))
