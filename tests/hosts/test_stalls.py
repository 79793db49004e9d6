"""Stopped ranks and stuck jobs end the job. Slow ones do not."""

import os
import signal
import socket
import time

import pytest
from conftest import RANK
from namespaces import running_farm

MODES = ["background", "blocking"]

STUCK_JOB = """
[actors]
source = { kind = "source" }
blocked = { kind = "relay", on = 1, in.numbers = "source.numbers", uses.server = "mute" }
sink = { kind = "sink", in.numbers = "blocked.numbers" }
asker = { kind = "client", on = "each-rank", uses.server = "mute" }
mute = { kind = "server" }
"""

WAITS = {
    "actor 'source' on rank 0 waits for credit from 'blocked' on output 'numbers'",
    "actor 'blocked' on rank 1 waits for the answer to a request, and takes no message until then",
    "actor 'sink' on rank 0 waits for input 'numbers' from 'blocked' (1 instance open)",
    "actor 'asker' on ranks 0, 1 waits for the answer to 1 request (it uses 'mute'); "
    "the release of 1 hold",
}


@pytest.fixture
def program(troupe_binary):
    return troupe_binary.with_name("stall_probe")


def silence_of(rank):
    return f"troupe: rank {rank} on {socket.gethostname()} has been silent for 1 s"


@pytest.mark.parametrize("stopped", [0, 1])
def test_a_stopped_rank_ends_the_job_and_its_commands(mpirun, troupe_binary, tmp_path, stopped):
    with running_farm([mpirun], troupe_binary, tmp_path, ranks=3, stall_timeout=1) as farm:
        os.kill(farm.ranks[stopped], signal.SIGSTOP)
        [message] = farm.fail(timeout=30)
    assert message.startswith(silence_of(stopped))


def test_a_stopped_rank_leaves_the_old_output(execute, troupe_binary, tmp_path):
    (tmp_path / "all.csv").write_text("old")
    rank = f'export OWN_RANK={RANK} RANK_PROCESS=$$; exec "$@"'
    command = '[ "$OWN_RANK" = 0 ] || kill -STOP "$RANK_PROCESS"; sleep 0.1; echo {a}'
    words = ["sh", "-c", rank, "sh", troupe_binary]
    words += ["evolve", "--command", command, "--param=a=real:0:1", "--csv=all.csv", "--threads=1"]
    result = execute(*words, "--set=runtime.stall_timeout=1", ranks=2, status=1)
    assert result.stderr.count(silence_of(1)) == 1
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"all.csv": "old"}


def test_a_job_that_is_suspended_as_a_whole_goes_on(mpirun, troupe_binary, tmp_path):
    with running_farm([mpirun], troupe_binary, tmp_path, ranks=2, stall_timeout=1) as farm:
        for pid in farm.ranks:
            os.kill(pid, signal.SIGSTOP)
        time.sleep(2)
        for pid in farm.ranks:
            os.kill(pid, signal.SIGCONT)
            time.sleep(0.2)
        farm.complete()


@pytest.mark.parametrize("mode", MODES)
def test_slow_handlers_tasks_readers_and_hosts_are_no_stall(execute, program, mode):
    script = '"$@" | (head -c 1 >/dev/null; sleep 2; wc -c)'
    result = execute("bash", "-o", "pipefail", "-c", script, "-", program, mode, "slow", ranks=2)
    assert max(map(int, result.stdout.split())) == 2**20 - 1


def test_blocking_progress_notices_a_rank_that_stops_in_a_run(execute, program):
    result = execute(program, "blocking", "stopped_in_a_run", ranks=2, status=1)
    assert result.stderr.count(silence_of(1)) == 1


def test_a_host_is_ended_only_in_a_collective_call_such_as_the_shutdown(execute, program):
    result = execute(program, "background", "stopped_before_the_shutdown", ranks=2, status=1)
    assert "the host's own work is done" in result.stdout
    assert result.stderr.count(silence_of(1)) == 1


@pytest.mark.parametrize("options", ["", 'job = { checkpoint = "saved", checkpoint_every = 0.1 }'])
def test_a_stuck_job_says_who_waits_for_what(execute, program, tmp_path, options):
    (tmp_path / "job.toml").write_text(options + STUCK_JOB)
    errors = execute(program, "background", "job", "job.toml", ranks=2, status=1).stderr
    first, *rest = errors.splitlines()
    assert first.startswith("the job is stuck: nothing has happened for 1 s")
    assert {line.strip() for line in rest} == WAITS


PROGRESSING = {
    "evolve": 'space.a.real = [0, 1], uses.evaluate = "deaf"',
    "farm": 'command = { run = "true" }, uses.scheduler = "deaf"',
}


@pytest.mark.parametrize("kind", PROGRESSING)
def test_progress_does_not_hide_a_stuck_job(execute, program, tmp_path, kind):
    (tmp_path / "job.toml").write_text(f"""
        actors.deaf.kind = "server"
        actors.first = {{ kind = "{kind}", on = 1, {PROGRESSING[kind]} }}
        actors.second = {{ kind = "server", after = "first" }}
    """)
    errors = execute(program, "background", "job", "job.toml", ranks=2, status=1).stderr
    assert "the job is stuck" in errors
    assert "actor 'first' on rank 1 waits for " in errors
    assert "actor 'second' on rank 0 waits for the end of 'first'" in errors


def test_a_held_actor_with_a_timer_is_not_stuck(execute, program, tmp_path):
    (tmp_path / "job.toml").write_text('actors.timed.kind = "server"')
    execute(program, "background", "job", "job.toml")


def test_waiting_for_standard_input_or_a_command_is_not_stuck(execute, troupe_binary):
    script = """
        limit=--set=runtime.stall_timeout=0.1
        (sleep 3; echo '1 | a') | "$0" train -d - $limit & first=$!
        (sleep 3; echo true) | "$0" farm - $limit & second=$!
        "$0" evolve --command 'sleep 3; echo {a}' --param a=real:0:1 --evaluations 1 --quiet $limit
        wait $first
        wait $second
    """
    execute("sh", "-ec", script, troupe_binary)
