"""Farms with a checkpoint folder, and the batch script of docs/guides/checkpoints.md."""

import os
import re
import shutil
import signal
from contextlib import suppress

import pytest
from conftest import wait_until
from resuming import started

FARM = ["farm", "commands.txt", "--threads=1", "--checkpoint=saved"]

# The second command runs until it is ended, unless the file `ready` exists.
HELD = ["echo a >> ran", "test -e ready || { echo $$ > held; exec sleep 600; }; echo b >> ran"]


@pytest.fixture
def write(tmp_path):
    return lambda commands: (tmp_path / "commands.txt").write_text("\n".join(commands))


def await_held(folder, process):
    """Returns the process id of the command that is held."""
    held = folder / "held"
    wait_until(lambda: held.exists() and held.read_text().endswith("\n"), process)
    pid = int(held.read_text())
    held.unlink()
    return pid


def ran(folder):
    return sorted((folder / "ran").read_text().split())


def test_stops_cost_no_attempts_and_the_list_may_change(troupe, troupe_binary, write, tmp_path):
    write(HELD)
    # Three lost attempts would be the end of a command.
    for number, ranks in [
        (signal.SIGTERM, None),
        (signal.SIGINT, None),
        (signal.SIGUSR1, None),
        (signal.SIGUSR1, 2),
    ]:
        with started([troupe_binary, *FARM, "--resume"], tmp_path, ranks) as process:
            await_held(tmp_path, process)
            process.send_signal(number)
            assert process.wait(60) == 75
        assert "nothing to resume" not in (tmp_path / "log").read_text()
    troupe(*FARM, "--resume", "--time-limit=0.1", status=75)
    assert "pass --resume" in troupe(*FARM, status=2).stderr
    (tmp_path / "ready").touch()
    write(["echo c >> ran", *HELD])
    report = troupe(*FARM, "--resume", "--retries=1", "--json", ranks=2).json
    assert (report["succeeded"], report["failed"], report["resumed"]) == (3, 0, 1)
    assert ran(tmp_path) == ["a", "b", "c"]
    assert not (tmp_path / "saved").exists()
    assert troupe(*FARM, "--json").json["resumed"] == 0


def test_a_command_that_gets_the_signal_too_has_not_failed(troupe, troupe_binary, write, tmp_path):
    write(HELD)
    with started([troupe_binary, *FARM], tmp_path) as process:
        command = await_held(tmp_path, process)
        process.terminate()
        with suppress(ProcessLookupError):
            os.kill(command, signal.SIGTERM)
        assert process.wait(60) == 75
    (tmp_path / "ready").touch()
    troupe(*FARM, "--resume")
    assert ran(tmp_path) == ["a", "b"]


def test_checkpoints_do_not_forgive_lost_attempts(troupe, troupe_binary, write, tmp_path):
    write(HELD[1:])
    for _ in range(3):
        with started([troupe_binary, *FARM, "--resume"], tmp_path) as process:
            await_held(tmp_path, process)
            process.kill()
        if (tmp_path / "saved/manifest").exists():
            continue
        with started([troupe_binary, *FARM, "--resume"], tmp_path) as process:
            await_held(tmp_path, process)
            process.terminate()
            assert process.wait(60) == 75
    assert "its rank died 3 times" in troupe(*FARM, "--resume", status=1).stderr


def test_failures_keep_the_journal(troupe, write, tmp_path):
    write(["echo a >> ran", "test -e ready"])
    troupe(*FARM, status=1)
    assert [each.name for each in (tmp_path / "saved").iterdir()] == ["farm.journal"]
    assert "holds an earlier run" in troupe(*FARM, status=2).stderr
    (tmp_path / "ready").touch()
    assert "No checkpoint" not in troupe(*FARM, "--resume", status=1).stderr
    # A kill leaves this on a file system whose temporary files have names.
    (tmp_path / "saved/.troupe-0123abcd-1.farm.0.troupe-part.tmp").touch()
    troupe(*FARM, "--resume-failed")
    assert ran(tmp_path) == ["a"]
    assert not (tmp_path / "saved").exists()


def test_a_job_file_resumes_with_a_journal_of_its_own(troupe, write, tmp_path):
    write(HELD)
    job = troupe(*FARM, "--journal=j", "--set=job.resume=true", "--print-job").stdout
    (tmp_path / "job.toml").write_text(job)
    troupe("run", "job.toml", "--time-limit=0.1", status=75)
    assert [each.name for each in (tmp_path / "saved").iterdir()] == ["manifest"]
    assert "farm.journal was a file" in troupe(*FARM, "--resume", status=2).stderr
    (tmp_path / "ready").touch()
    troupe("run", "job.toml")
    assert troupe("run", "job.toml", "--json").json["resumed"] == 2


def test_frequent_checkpoints_run_each_command_once(troupe, write):
    write([f"echo {each}" for each in range(300)])
    result = troupe(*FARM, "--checkpoint-every=0.002", "--keep-order", ranks=2)
    assert result.stdout.split() == [str(each) for each in range(300)]


def test_the_batch_script_requeues(execute, root, troupe_binary, mpirun, write, tmp_path):
    page = (root / "docs/guides/checkpoints.md").read_text()
    (tmp_path / "requeue.sh").write_text(re.search(r'(?s)"requeue.sh"\n(.*?)```', page)[1])
    tools = tmp_path / "tools"
    tools.mkdir()
    (tools / "scontrol").write_text('#!/bin/sh\necho "$@" >> asked\n')
    (tools / "scontrol").chmod(0o755)
    (tools / "troupe").symlink_to(troupe_binary)
    path = [tools, os.path.dirname(shutil.which(mpirun)), os.environ["PATH"]]
    slurm = {"PATH": os.pathsep.join(map(str, path)), "SLURM_JOB_ID": "17", "SLURM_NTASKS": "2"}
    # Open MPI must not take the variables for a real allocation.
    slurm |= dict.fromkeys(["OMPI_MCA_ras", "OMPI_MCA_plm"], "^slurm")
    script = ["bash", "requeue.sh", "farm", "commands.txt"]
    write(HELD)
    with started(script, tmp_path, env=slurm) as shell:
        await_held(tmp_path, shell)
        shell.send_signal(signal.SIGUSR1)
        assert shell.wait(60) == 0, (tmp_path / "log").read_text()
    assert (tmp_path / "job-17.ckpt/manifest").exists()
    (tmp_path / "ready").touch()
    execute(*script, env=slurm)
    assert "b" in ran(tmp_path)
    write(["false"])
    execute(*script, env=slurm, status=1)
    assert (tmp_path / "asked").read_text() == "requeue 17\n"
