"""Troupe under the launcher of another MPI, which the tests imitate by its variables."""

import subprocess

import pytest
from conftest import wait_until

FARM = ["farm", "-", "--quiet"]
FOREIGN = [
    ({"PMI_RANK": "0", "PMI_SIZE": "2"}, "PMI_SIZE=2"),
    ({"PMI_ID": "0", "MPI_LOCALNRANKS": "3"}, "MPI_LOCALNRANKS=3"),
    ({"PALS_RANKID": "0", "PALS_LOCAL_SIZE": "4"}, "PALS_LOCAL_SIZE=4"),
    ({"MV2_COMM_WORLD_RANK": "0", "MV2_COMM_WORLD_SIZE": "2"}, "MV2_COMM_WORLD_SIZE=2"),
    ({"SLURM_PROCID": "0", "SLURM_STEP_NUM_TASKS": "8"}, "SLURM_STEP_NUM_TASKS=8"),
]


@pytest.mark.parametrize(("variables", "evidence"), FOREIGN)
def test_a_foreign_launcher_is_refused(troupe, tmp_path, variables, evidence):
    errors = troupe(*FARM, stdin="touch ran\n", env=variables, status=2).stderr
    assert f"has started several tasks ({evidence}), but MPI sees only one" in errors
    assert f"built for {troupe('doctor', '--json').json['mpi']}: launch it with" in errors
    assert not (tmp_path / "ran").exists()
    troupe(*FARM, stdin="touch ran\n", env=variables | {"TROUPE_ALONE": "1"})
    assert (tmp_path / "ran").exists()


def test_a_later_task_is_refused_too_and_leaves_the_message_to_the_first(troupe):
    assert troupe(*FARM, stdin="true\n", env={"PALS_RANKID": "5"}, status=2).stderr == ""


@pytest.mark.parametrize(
    "variables",
    [
        {"SLURM_NTASKS": "64", "SLURM_PROCID": "0"},
        {"SLURM_STEP_NUM_TASKS": "1", "SLURM_PROCID": "0"},
        {"PMI_RANK": "0", "PMI_SIZE": "1"},
    ],
    ids=["batch script", "step of one task", "one task"],
)
def test_a_single_process_still_runs(troupe, variables):
    assert troupe(*FARM, stdin="echo ran\n", env=variables).stdout == "ran\n"


def test_one_rank_runs_within_a_larger_step(troupe):
    step = {"SLURM_STEP_NUM_TASKS": "4"}
    assert troupe(*FARM, stdin="echo ran\n", env=step, ranks=1).stdout == "ran\n"


def test_a_farm_can_run_troupe(troupe, troupe_binary):
    outer = {"PALS_RANKID": "1", "PALS_LOCAL_SIZE": "2", "PMI_ID": "1", "MPI_LOCALNRANKS": "2"}
    found = troupe(*FARM, stdin=f"{troupe_binary} doctor --json\n", env=outer, ranks=2).json
    assert (found["ranks"], found["launcher"]) == (1, "none")


def test_ranks_can_be_told_to_run_alone(troupe):
    printed = troupe("doctor", env={"TROUPE_ALONE": "1"}, ranks=2).stdout
    assert printed.count("rank 0 of 1") == printed.count("thread level: not started") == 2


@pytest.mark.parametrize("words", ["--help", "--version", "sort --help"])
def test_help_never_starts_mpi(troupe, words):
    broken = {"OMPI_MCA_pml": "absent", "PMI_SIZE": "2"}
    text = troupe(*words.split()).stdout
    assert troupe(*words.split(), env=broken | {"PMI_RANK": "0"}).stdout == text
    assert troupe(*words.split(), env=broken | {"PMI_RANK": "1"}).stdout == ""
    assert troupe(*words.split(), env=broken, ranks=2).stdout == text


def test_a_checkpoint_folder_is_locked_through_a_regular_file(troupe, troupe_binary, tmp_path):
    """NFS keeps the lock of a folder to one host."""
    flags = ["evolve", "--command=touch begun; until [ -e go ]; do sleep 0.05; done; echo {a}"]
    flags += ["--param=a=real:0:1", "--evaluations=1", "--checkpoint=saved", "--resume"]
    with subprocess.Popen([troupe_binary, *flags], cwd=tmp_path) as job:
        try:
            wait_until((tmp_path / "begun").exists, job)
            assert "another job is using" in troupe(*flags, status=2).stderr
            lock = tmp_path / "saved/.troupe-lock"
            assert lock.is_file()
            assert subprocess.run(["flock", "-n", lock, "true"], check=False).returncode == 1
        finally:
            (tmp_path / "go").touch()
        assert job.wait(60) == 0
    assert not (tmp_path / "saved").exists()
