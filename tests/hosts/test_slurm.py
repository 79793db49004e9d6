"""Jobs under a Slurm of the test's own, on two hosts that are made of namespaces.

Debian's packages of the daemons set them up as services, so no script installs them. These tests
run where slurmctld, slurmd and slurm-client are installed, and only as root.
"""

import os
import re
import shutil
import subprocess

import pytest
from conftest import wait_until
from namespaces import ENVIRONMENT, FAR, NEAR, two_hosts

PROGRAMS = ["slurmctld", "slurmd", "srun"]
pytestmark = pytest.mark.skipif(
    os.geteuid() != 0 or not all(shutil.which(each, path=ENVIRONMENT["PATH"]) for each in PROGRAMS),
    reason="needs Slurm's daemons, and root",
)

CONFIGURATION = """
ClusterName=test
SlurmctldHost=near({near})
SlurmUser=root
AuthType=auth/none
CredType=cred/none
AuthInfo=cred_expire=5
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SlurmdParameters=config_overrides
StateSaveLocation={folder}
SlurmctldPidFile={folder}/controller.pid
SlurmctldLogFile={folder}/controller.log
SlurmdPidFile={folder}/%n.pid
SlurmdLogFile={folder}/%n.log
SlurmdSpoolDir={folder}/%n
TmpFS={folder}/%n
NodeName=near NodeAddr={near} CPUs=2
NodeName=far NodeAddr={far} CPUs=2
PartitionName=all Nodes=near,far Default=YES
"""

LAUNCHERS = {
    "srun": ["srun", "--nodes=2", "--ntasks=2", "--mpi=pmix"],
    "mpirun": ["salloc", "--nodes=2", "--ntasks=2", "mpirun", "--bind-to", "none"],
}

# While the file `hold` exists, the calls after the first 10 never end.
SCORE = "echo >> started; test -e hold && test $(wc -l < started) -gt 10 && sleep 600; echo {a}"
SEARCH = ["evolve", f"--command={SCORE}", "--param=a=real:0:1", "--evaluations=30", "--csv=all.csv"]


@pytest.fixture(scope="module")
def login(tmp_path_factory, troupe_binary):
    """The words that run a command on the cluster's first host."""
    folder = tmp_path_factory.mktemp("slurm")
    (folder / "slurm.conf").write_text(CONFIGURATION.format(near=NEAR, far=FAR, folder=folder))
    settings = ["env", f"SLURM_CONF={folder}/slurm.conf", f"TMPDIR={folder}"]
    settings.append(f"PATH={troupe_binary.parent}:{ENVIRONMENT['PATH']}")
    with two_hosts() as (near, far):
        for host, daemon in ((near, "slurmctld"), (near, "slurmd"), (far, "slurmd")):
            subprocess.run([*host.enter, *settings, daemon], check=True, timeout=60)
        yield [*near.enter, *settings]


@pytest.fixture
def unbroken(troupe, tmp_path):
    troupe(*SEARCH)
    expected = (tmp_path / "all.csv").read_text()
    for name in ("all.csv", "started"):
        (tmp_path / name).unlink()
    return expected


def await_held(folder):
    started = folder / "started"
    wait_until(lambda: started.exists() and len(started.read_text()) > 10)


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_two_nodes_give_the_model_of_one(login, execute, troupe, glosses, tmp_path, launcher):
    words = ["train", "-d", glosses, "--shards=4", "--json"]
    assert execute(*login, *LAUNCHERS[launcher], "troupe", *words, "-f", "two").json["ranks"] == 2
    troupe(*words, "-f", "one")
    assert (tmp_path / "two").read_bytes() == (tmp_path / "one").read_bytes()


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_a_command_may_be_an_mpi_program(login, execute, tmp_path, launcher):
    both_run = "touch $(hostname); until test -e near -a -e far; do sleep 0.1; done"
    # The variable makes Troupe start MPI, as any MPI program does.
    (tmp_path / "commands").write_text(f"{both_run}; PMI_RANK=0 troupe doctor\n" * 2)
    farm = ["troupe", "farm", "commands", "--threads=1"]
    printed = execute(*login, *LAUNCHERS[launcher], *farm).stdout
    assert sorted(re.findall(r"rank 0 of 1 on (\w+)", printed)) == ["far", "near"]


@pytest.mark.parametrize("cancel", [[], ["--signal=USR1"]])
def test_a_signal_to_every_process_spoils_no_evaluation(login, execute, unbroken, tmp_path, cancel):
    words = [*login, *LAUNCHERS["srun"], "troupe", *SEARCH, "--checkpoint=saved", "--resume"]
    (tmp_path / "hold").touch()
    with subprocess.Popen(words, cwd=tmp_path, stdin=subprocess.DEVNULL) as job:
        try:
            await_held(tmp_path)
            execute(*login, "scancel", *cancel, "--name=troupe")
            assert job.wait(60) == 75
        finally:
            job.kill()
    (tmp_path / "hold").unlink()
    assert "Resuming" in execute(*words).stderr
    assert (tmp_path / "all.csv").read_text() == unbroken


def test_the_batch_script_is_requeued_and_completes(login, execute, unbroken, root, tmp_path):
    page = (root / "docs/guides/checkpoints.md").read_text()
    (tmp_path / "requeue.sh").write_text(re.search(r'(?s)"requeue.sh"\n(.*?)```', page)[1])
    (tmp_path / "hold").touch()
    job = execute(*login, "sbatch", "--parsable", "requeue.sh", *SEARCH).stdout.strip()
    await_held(tmp_path)
    execute(*login, "scancel", "--batch", "--signal=USR1", job)
    wait_until((tmp_path / f"job-{job}.ckpt/manifest").exists)
    (tmp_path / "hold").unlink()
    wait_until((tmp_path / "all.csv").exists)
    assert "Resuming" in (tmp_path / f"slurm-{job}.out").read_text()
    assert (tmp_path / "all.csv").read_text() == unbroken
