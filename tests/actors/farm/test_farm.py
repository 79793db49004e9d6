"""`troupe farm`: where commands come from, how they run, and what they print."""

import gzip
import json
import os
import pty
import signal
import subprocess
import time

import pytest
from conftest import alive, lines, parent_of, ranks_of, status_fields, wait_until
from farming import background, counts, farm

__all__ = ["background", "farm"]

HEAD = (
    '[actors.scheduler]\nkind = "tasks"\non = "each-rank"\n'
    '[actors.farm]\nkind = "farm"\nuses.scheduler = "scheduler"\n'
)


@pytest.fixture
def tables(troupe, tmp_path):
    def run(commands, *flags, verb="run", **options):
        text = HEAD
        for each in commands:
            text += "[[actors.farm.command]]\n"
            text += "".join(f"{key} = {json.dumps(value)}\n" for key, value in each.items())
        (tmp_path / "job.toml").write_text(text)
        return troupe(verb, "job.toml", *flags, **options)

    return run


@pytest.mark.parametrize("ranks", [None, 2, 3])
def test_every_command_runs_once_and_keeps_its_order(farm, tmp_path, ranks):
    commands = [f"echo {n}; echo $PPID >> ran; sleep 0.0{n % 3}; echo {n}" for n in range(300)]
    result = farm(commands, "--keep-order", "--json", ranks=ranks, threads=4)
    assert result.stdout.splitlines()[:-1] == [str(n // 2) for n in range(600)]
    assert counts(result) == [300, 0, 0]
    assert len(lines(tmp_path / "ran")) == 300
    assert len(set(lines(tmp_path / "ran"))) == (ranks or 1)


def test_output_is_grouped(farm):
    commands = [f"for i in 1 2 3; do echo {n}; echo e{n} >&2; sleep 0.02; done" for n in range(8)]
    result = farm(commands, "--quiet", ranks=2)
    for prefix, stream in (("", result.stdout), ("e", result.stderr)):
        words = stream.split()
        assert words[::3] == words[1::3] == words[2::3]
        assert sorted(words[::3]) == [f"{prefix}{n}" for n in range(8)]


def test_output_beyond_the_memory_limit_arrives_whole(farm, tmp_path):
    commands = [f"seq {n} 2000000" for n in range(3)] + ["head -c 40000000 /dev/zero"]
    here = {"TMPDIR": str(tmp_path)}
    result = farm(commands, "--keep-order", ranks=2, threads=1, env=here, bulky=True)
    expected = subprocess.check_output(";".join(commands), shell=True, text=True)
    same = result.stdout == expected
    assert same
    assert os.listdir(tmp_path) == ["commands.txt"]
    broken = farm(commands[3:], env={"TMPDIR": "missing"}, status=1)
    assert "waiting output in missing: cannot create" in broken.stderr


def test_json_has_a_line_of_its_own(farm):
    assert farm(["printf open"]).stdout == "open"
    result = farm(["printf open"], "--json")
    assert result.stdout.splitlines()[0] == "open"
    assert counts(result) == [1, 0, 0]


@pytest.mark.parametrize("ranks", [None, 2])
def test_failures_are_listed(farm, ranks):
    commands = ["true", "exit 3", "", "no-such-program x", "kill -SEGV $$", "-x"]
    result = farm(commands, "--json", "--quiet", ranks=ranks, status=1)
    assert counts(result) == [1, 4, 0]
    assert result.stderr.splitlines()[-5:] == [
        "commands.txt:2: exit status 3: exit 3",
        "commands.txt:4: exit status 127: no-such-program x",
        "commands.txt:5: signal 11 (Segmentation fault): kill -SEGV $$",
        "commands.txt:6: exit status 127: -x",
        "troupe: 4 commands failed",
    ]


def test_a_failure_has_a_line_of_its_own(farm):
    result = farm(["printf open >&2", "false"], "--quiet", "--retries=1", threads=1, status=1)
    assert result.stderr.splitlines()[:2] == ["open", "commands.txt:2: exit status 1: false"]


def test_retries_show_the_last_attempt(farm, tmp_path):
    commands = ["echo >> a; wc -l < a; test $(wc -l < a) = 3", "echo >> b; false"]
    result = farm(commands, "--retries", 3, "--json", status=1)
    assert result.stdout.splitlines()[:-1] == ["3"]
    assert counts(result) == [1, 1, 0]
    assert [len(lines(tmp_path / name)) for name in "ab"] == [3, 4]


TEXT = "# heading\n\necho é\n   \n  # indented\n\techo b\\  \necho c"


@pytest.mark.parametrize(
    "data",
    [
        TEXT.encode(),
        TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
        TEXT.replace("\n", "\r").encode(),
        TEXT.encode("utf-16"),
        gzip.compress(TEXT.encode()),
    ],
    ids=["plain", "windows", "cr", "utf16", "gzip"],
)
def test_files_as_people_save_them(troupe, data):
    result = troupe("farm", "-", "--keep-order", "--json", stdin=data)
    assert result.stdout.splitlines()[:-1] == ["é", "b ", "c"]
    assert counts(result) == [3, 0, 0]


def test_standard_input_is_for_the_farm_alone(troupe):
    result = troupe("farm", "-", "--keep-order", stdin="cat\nreadlink /proc/self/fd/0\n", ranks=2)
    assert result.stdout == "/dev/null\n"
    refused = troupe("farm", "-", "--set", "farm.on=1", ranks=2, status=2)
    assert "must be on rank 0" in refused.stderr


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("echo a \\", "commands.txt:2:8: each line is a command"),
        ("echo a\0b", "commands.txt:2:7: a NUL byte"),
        ("x" * 131072, "commands.txt:2: the command is longer than 131071 bytes"),
        ("x" * 900000, "commands.txt:2: the line is longer than 131071 bytes"),
    ],
    ids=["continued", "nul", "long", "huge"],
)
def test_a_bad_line_stops_everything(farm, tmp_path, line, message):
    assert farm(["touch ran", line], "--journal", "j", status=2).stderr.startswith(message)
    assert os.listdir(tmp_path) == ["commands.txt"]


def test_the_longest_command_and_the_empty_list(farm):
    assert farm(["echo " + "x" * 131066]).stdout == "x" * 131066 + "\n"
    assert farm(["expr" + " 1 +" * 8000 + " 1"]).stdout == "8001\n"
    assert "has no commands" in farm(["# nothing"]).stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "needs a file of commands"),
        (["missing.txt"], "missing.txt: cannot open"),
        (["-", "--resume"], "--resume: there is nothing to resume"),
        (["-", "--timeout", "0"], "--timeout: 'timeout' must be at least"),
        (["-", "--retries", "-1"], "--retries: 'retries' must be at least 0"),
        (["-", "--device", "gpu"], "--device: 'device' cannot be 'gpu'; did you mean 'cuda'?"),
        (["-", "--keep_order"], "did you mean '--keep-order'"),
        (["-", "--journal", "--resume"], "looks like a flag"),
        (["-", "--journal", "/dev/null"], "must be a regular file"),
        (["-", "--template", "a {a}", "--param", "a=1"], "not both"),
        (["--template", "a"], "needs values from"),
        (["--template", "a {a}", "--param", "a"], "is not NAME=A,B"),
        (["--template", "a {a}", "--param", "a=@-"], "<stdin>: has no values"),
        (["--template", "a {a}", "--param", "a=1", "--param", "a=2"], "given twice"),
        (["--template", "a {rat}", "--param", "rate=1"], "did you mean 'rate'"),
        (["--template", "echo ${a}", "--param", "a=1"], "never uses {a}"),
        (["--template", "echo '{a}", "--param", "a=1"], "never closed"),
        (["--template", "echo `echo {a}`", "--param", "a=1"], "in backquotes"),
        (["--template", "echo $(({a} + 1))", "--param", "a=1"], "in $((...))"),
        (["--template", "echo ${x:-{a}}", "--param", "a=1"], "in ${...}"),
        (["--template", "echo # {a}", "--param", "a=1"], "in a comment"),
        (["--template", "cat <<E\n{a}\nE", "--param", "a=1"], "after <<"),
    ],
)
def test_bad_usage(troupe, words, message):
    assert message in troupe("farm", *words, status=2).stderr


def test_a_template_covers_every_combination(troupe, tmp_path):
    (tmp_path / "b.txt").write_bytes(b"\xef\xbb\xbfx,y\r\n\r\n# z\r\n")
    words = ["--template", "echo {a} {b} | awk '{print}'", "--param=a=1,2", "--param=b=@b.txt"]
    (tmp_path / "job.toml").write_text(troupe("farm", *words, "--keep-order", "--print-job").stdout)
    assert troupe("run", "job.toml").stdout == "1 x,y\n1 # z\n2 x,y\n2 # z\n"


@pytest.mark.parametrize(
    "template",
    [
        "printf '%s\\n' \\<{v}\\>",
        "printf '%s\\n' '<{v}>'",
        "printf '%s\\n' \"<{v}>\"",
        "printf '%s\\n' \"<$(printf '%s' \"{v}\")>\"",
        "printf '%s\\n' \"<$(printf '%s' {v})>\"",
        "env printf '%s\\n' '<'{v}'>'",
        "printf '<%s>\\n' {v}>&1",
    ],
)
def test_a_value_stays_one_word(troupe, template):
    values = ["a  b", "it's", '"', "$HOME", "`id`", "$(id)", "*", "a;b", "\\", "2", "{v}", " é "]
    words = ["--template", template, "--param", "v=@-", "--keep-order"]
    result = troupe("farm", *words, stdin="\n".join(values))
    assert result.stdout.splitlines() == [f"<{each}>" for each in values]


@pytest.mark.parametrize("ranks", [None, 3])
def test_the_shipped_job(troupe, root, ranks):
    result = troupe("run", root / "configs/farm.toml", ranks=ranks)
    assert result.stdout == "2262 primes, 88893 digits\n"


def test_dependents_of_a_failure_are_skipped_until_it_is_mended(tables, tmp_path):
    commands = [
        {"name": "last", "run": "echo last >> ran", "after": ["middle", "free"]},
        {"name": "middle", "run": "echo middle >> ran", "after": "first"},
        {"name": "first", "run": "test -e mended"},
        {"name": "free", "run": "echo free >> ran"},
    ]
    flags = ["--set", "farm.journal=j", "--json"]
    for resume in ([], ["--resume"]):
        result = tables(commands, *flags, *resume, status=1)
        assert counts(result) == [1, 1, 2]
        assert "job.toml:9: skipped, since first failed: last" in result.stderr
    (tmp_path / "mended").touch()
    assert counts(tables(commands, *flags, "--resume-failed")) == [4, 0, 0]
    assert lines(tmp_path / "ran") == ["free", "middle", "last"]


@pytest.mark.parametrize(
    ("commands", "message"),
    [
        (
            [{"name": a, "after": b} for a, b in ("xa", "ab", "bc", "ca")],
            "job.toml:13:1: these commands wait for each other in a cycle: a -> b -> c -> a",
        ),
        ([{"name": "a", "after": "a"}], "cycle: a -> a"),
        ([{"name": "build"}, {"after": "biuld"}], "did you mean 'build'"),
        ([{"name": "a"}, {"name": "a"}], "two commands are named 'a'"),
        ([{"core": 2}], "did you mean 'cores'"),
        ([{"priority": "urgent"}], "'priority' cannot be 'urgent'"),
    ],
)
def test_bad_tables(tables, commands, message):
    whole = [{**each, "run": "true"} for each in commands]
    assert message in tables(whole, verb="check", status=2).stderr


THOUSAND = ",".join(["1"] * 1000)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ('commands = "c"\nresume_failed = true', "job.toml:8:1: there is nothing to resume"),
        ('commands = "-"\non = 1', "job.toml:7:1: only rank 0 has standard input"),
        ('template = "x {a}"\nparam = "a=@-"\non = 1', "job.toml:8:1: only rank 0 has"),
        (
            f'template = "x {{a}} {{b}} {{c}}"\nparam = {[f"{each}={THOUSAND}" for each in "abc"]}',
            "job.toml:7:1: the parameters have over 10000000 combinations",
        ),
    ],
    ids=["resume", "commands", "param", "combinations"],
)
def test_check_refuses_what_the_run_would(troupe, tmp_path, keys, message):
    (tmp_path / "job.toml").write_text(HEAD + keys)
    assert message in troupe("check", "job.toml", status=2).stderr


def test_priorities_order_the_ready_commands(tables):
    commands = [{"run": f"echo {each}", "priority": each} for each in ("low", "normal", "high")]
    assert tables(commands, "--threads", 1).stdout.split() == ["high", "normal", "low"]


def test_a_command_holds_its_cores(tables, tmp_path):
    run = "echo {0} >> load; sleep 0.05; echo -{0} >> load"
    tables([{"run": run.format(n), "cores": n} for n in [1, 2, 3, 1, 1] * 3], "--threads", 3)
    changes = [int(each) for each in lines(tmp_path / "load")]
    assert len(changes) == 30
    assert max(sum(changes[:end]) for end in range(30)) == 3
    assert "wants 9 cores" in tables([{"run": "true", "cores": 9}], "--threads", 1).stderr


def test_only_the_allotted_cores_are_used(execute, troupe_binary, tmp_path):
    core = min(os.sched_getaffinity(0))
    commands = "echo in >> log; sleep 0.05; echo out >> log\n" * 4
    execute("taskset", "-c", core, troupe_binary, "farm", "-", stdin=commands)
    assert lines(tmp_path / "log") == ["in", "out"] * 4


def test_a_timeout_sends_the_group_term_and_then_kill(tables, tmp_path):
    polite = "(trap 'sleep 0.2; touch cleaned; exit' TERM; sleep 60 & wait) & echo partial; wait"
    deaf = "trap '' TERM; sleep 60 & echo $! > deaf; wait"
    commands = [{"run": polite}, {"run": deaf}, {"run": "sleep 1.2", "timeout": 60}]
    result = tables(commands, "--set", "farm.timeout=1", "--threads", 3, "--json", status=1)
    assert counts(result) == [1, 2, 0]
    assert result.stderr.count(": timed out: ") == 2
    assert result.stdout.startswith("partial\n")
    assert (tmp_path / "cleaned").exists()
    assert not alive(int((tmp_path / "deaf").read_text()))


def test_a_failed_job_cancels_its_commands(background, tmp_path):
    waiting = "trap 'touch term; exit' TERM; sleep 60 & echo $! > pid; wait"
    printing = "until test -s pid; do sleep 0.02; done; echo lost"
    flags = ["--threads", "2", "--journal", "j"]
    with background([waiting, printing], *flags, stdout=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.wait(30) == 1
    assert (tmp_path / "term").exists()
    assert not alive(int((tmp_path / "pid").read_text()))
    # Neither has a result: one was cancelled, and the other's output was lost.
    records = (tmp_path / "j").read_bytes()[12:]
    assert sorted(records[16::32]) == [1, 1, 2]


ESCAPING = (
    "sleep 60 & echo $! >> pids; setsid sh -c 'echo $$ >> pids; touch $0; exec sleep 60' $$ & "
    "until test -e $$; do sleep 0.02; done"
)


def test_nothing_outlives_a_finished_job(farm, tmp_path):
    farm([ESCAPING] * 4, ranks=2, threads=1)
    assert len(lines(tmp_path / "pids")) == 8
    assert not any(map(alive, lines(tmp_path / "pids")))


@pytest.mark.parametrize("ranks", [None, 2])
def test_nothing_outlives_a_killed_rank(background, tmp_path, ranks):
    command = f"trap '' TERM; {ESCAPING}; echo $$ >> pids; echo $PPID >> guardians; wait"
    with background([command] * 8, "--threads", "1", ranks=ranks) as process:
        wait_until(lambda: len(lines(tmp_path / "guardians")) == (ranks or 1))
        started = lines(tmp_path / "pids") + lines(tmp_path / "guardians")
        assert all(map(alive, started))
        os.kill(parent_of(started[-1]), signal.SIGKILL)
        assert process.wait(30) != 0
        wait_until(lambda: not any(map(alive, started)))


def test_an_interrupted_job_lets_commands_clean_up(background, tmp_path):
    with background(["trap 'touch cleaned; exit' TERM; sleep 60 & touch running; wait"]) as process:
        wait_until((tmp_path / "running").exists)
        process.terminate()
        wait_until((tmp_path / "cleaned").exists)


def test_two_farms_share_a_guardian(troupe, tmp_path):
    (tmp_path / "commands.txt").write_text("echo $PPID\n" * 5)
    other = '[actors.other]\nkind = "farm"\nuses.scheduler = "scheduler"\n'
    commands = 'commands = "commands.txt"\n'
    (tmp_path / "job.toml").write_text(HEAD + commands + other + commands)
    parents = troupe("run", "job.toml").stdout.split()
    assert (len(parents), len(set(parents))) == (10, 1)


def test_a_killed_guardian_fails_the_job(farm):
    assert "guards this rank's commands was killed" in farm(["kill -9 $PPID"], status=1).stderr


def is_setting(name):
    return "_MCA_" in name and not name.startswith(("OMPI_MCA_ess", "OMPI_MCA_orte"))


def test_a_command_can_start_an_mpi_job_of_its_own(farm, mpirun, troupe_binary):
    # Open MPI 5's launcher keeps its own settings from the ranks.
    crowded = "PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe"
    result = farm([f"{crowded} {mpirun} -n 3 {troupe_binary} doctor --json"], "--quiet", ranks=2)
    assert result.json["ranks"] == 3


def test_no_rank_forks(execute, troupe_binary):
    """Some interconnects forbid it."""
    forbid = f"LD_PRELOAD={troupe_binary.parents[1]}/lib/libno_fork.so"
    words = ["env", forbid, troupe_binary, "farm", "-", "--quiet"]
    assert execute(*words, stdin="echo a | cat\n", ranks=2).stdout == "a\n"


def test_commands_start_clean(farm):
    commands = ["env", "grep -E '^Sig(Blk|Ign)' /proc/self/status", "ls /proc/self/fd"]
    kept = {"KEPT": "yes", "OMPI_MCA_btl_base_verbose": "0", "PMIX_MCA_ptl_base_verbose": "0"}
    given = kept | {"PALS_RANKID": "0", "SLURM_STEP_NUM_TASKS": "2"}
    result = farm(commands, "--keep-order", ranks=2, env=given)
    printed = result.stdout.splitlines()
    assert {f"{name}={value}" for name, value in kept.items()} <= set(printed)
    launchers = ("OMPI_", "PMIX_", "PMI_", "ORTE_", "PRTE_", "HYDI_", "PALS_", "SLURM_STEP")
    names = {each.partition("=")[0] for each in printed if each.startswith(launchers)}
    # Open MPI passes on the settings from its own files too.
    assert {each for each in names - set(os.environ) if not is_setting(each)} == set()
    # The C library keeps two signals above 31 for itself.
    assert [int(each.split()[1], 16) & 0x7FFFFFFF for each in printed[-6:-4]] == [0, 0]
    assert printed[-4:] == ["0", "1", "2", "3"]  # The last is the folder that ls reads.


def test_simple_commands_skip_the_shell_and_mean_the_same(farm, tmp_path):
    script = tmp_path / "script"
    script.write_text("echo no first line $1\n")
    script.chmod(0o755)
    commands = ["./script 'a  b'", "A=1 printenv A", "cd /", "umask", "expr '' = ''", "ls -d ~"]
    expected = [subprocess.check_output(each, shell=True, cwd=tmp_path) for each in commands]
    assert farm(commands, "--keep-order").stdout == b"".join(expected).decode()
    # A shell would correct this variable.
    assert farm(["printenv 'PWD'"], env={"PWD": "/stale"}).stdout == "/stale\n"


def test_commands_wait_for_descriptors_unless_none_can_come(execute, troupe_binary):
    words = [troupe_binary, "farm", "-", "--threads=8", "--json"]
    assert execute("prlimit", "--nofile=12", *words, stdin="sleep 0.05\n" * 8).json["failed"] == 0
    result = execute("prlimit", "--nofile=7", *words, stdin="sleep 0.2\n" * 8, status=1)
    assert result.json["failed"] == 8
    assert "could not start (Too many open files): sleep 0.2" in result.stderr


def test_no_core_spins_while_the_only_command_sleeps(background, tmp_path):
    with background(["echo $PPID > guardian; sleep 60"], ranks=3) as process:
        wait_until(lambda: lines(tmp_path / "guardian"))
        watched = ranks_of(process) + lines(tmp_path / "guardian")
        assert len(watched) == 4

        def ticks():
            return [sum(map(int, status_fields(each)[11:13])) for each in watched]

        before = ticks()
        time.sleep(1)
        used = [after - start for start, after in zip(before, ticks(), strict=True)]
    assert max(used) < 0.2 * os.sysconf("SC_CLK_TCK")


def test_progress_is_sparse_lines_or_a_bar(farm, background):
    logged = farm(["true", "sleep 2.6"]).stderr.splitlines()
    assert logged[0].startswith("1/2 done, 0:0")
    assert logged[0].endswith(" left")
    assert logged[-1].startswith("2 succeeded, 0 failed, 0 skipped in ")
    assert len(logged) <= 3

    ours, theirs = pty.openpty()
    with background(["true", "sleep 0.8"], stderr=theirs) as process:
        assert process.wait(30) == 0
    os.write(theirs, b"end")
    shown = b""
    while not shown.endswith(b"end"):
        shown += os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    assert b"\r[############------------] 1/2 done" in shown
    assert b"\r\x1b[K2 succeeded" in shown


def test_two_jobs_share_a_host_because_no_port_is_fixed(execute, troupe_binary, mpirun, tmp_path):
    for mine, theirs in ("ab", "ba"):
        meet = f"touch {mine}.up; until [ -e {theirs}.up ]; do sleep 0.05; done; echo {mine}\n"
        (tmp_path / f"{mine}.txt").write_text(meet)
    # The second starts once the first is up: two mpiruns race to make their shared scratch folder.
    both = """
        "$0" -n 2 "$1" farm a.txt --quiet & first=$!
        until [ -e a.up ]; do sleep 0.05; done
        "$0" -n 2 "$1" farm b.txt --quiet && wait $first
    """
    assert sorted(execute("sh", "-c", both, mpirun, troupe_binary).stdout.split()) == ["a", "b"]
