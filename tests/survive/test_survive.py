"""--survive under a real launcher. Only Open MPI 5 has ULFM."""

import csv
import socket

import pytest
from conftest import IS_OPEN_MPI_5, MPIRUN, RANK
from surviving import JOBS, ULFM, Survivor

needs_ulfm = pytest.mark.skipif(not IS_OPEN_MPI_5, reason="needs Open MPI 5")

# The guardian's parent is the rank.
KILL_RANK = "kill -9 $(cut -d ' ' -f 4 /proc/$PPID/stat); sleep 60"


@pytest.fixture
def farm(execute, troupe_binary, tmp_path):
    """Each command finds its rank's number in $R."""

    def run(commands, *flags, ranks, status=0):
        (tmp_path / "commands.txt").write_text("".join(f"{each}\n" for each in commands))
        wrapper = ["sh", "-c", f'R={RANK} exec "$@"', "sh"]
        words = [troupe_binary, "farm", "commands.txt", "--threads=1", "--json", *flags]
        return execute(MPIRUN, "-n", ranks, *ULFM, *wrapper, *words, status=status)

    return run


def test_without_ulfm_the_flag_is_refused_with_the_way_to_get_it(troupe, tmp_path):
    result = troupe("farm", "-", "--survive=1", stdin="touch ran", ranks=2, status=2)
    advice = "mpirun --with-ft ulfm" if IS_OPEN_MPI_5 else "--conda openmpi"
    assert result.stderr.count(advice) == 1
    assert not (tmp_path / "ran").exists()


@needs_ulfm
@pytest.mark.parametrize("name", JOBS)
def test_killed_ranks_change_no_result(troupe_binary, tmp_path, name):
    job = Survivor(troupe_binary, name, tmp_path)
    for seed in range(2):
        job.kill_and_compare(seed)


@needs_ulfm
def test_a_command_runs_again_and_the_loss_is_told_and_counted(farm, tmp_path):
    command = f'[ "$R" != 2 ] || {{ {KILL_RANK}; }}; sleep 0.1; echo $TROUPE_NUMBER $TROUPE_ATTEMPT'
    result = farm([command] * 12, "--survive=1", "--keep-order", "--joblog=log.csv", ranks=3)
    printed = [line.split() for line in result.stdout.splitlines()[:-1]]
    assert [number for number, _ in printed] == [str(each) for each in range(1, 13)]
    assert sorted(attempt for _, attempt in printed) == ["1"] * 11 + ["2"]
    assert (result.json["lost_ranks"], result.json["succeeded"]) == (1, 12)
    assert f"warning: rank 2 on {socket.gethostname()} has died" in result.stderr
    assert len(list(csv.DictReader((tmp_path / "log.csv").open()))) == 12


@needs_ulfm
def test_a_command_that_keeps_killing_its_rank_is_given_up(farm):
    commands = ["until [ -e begun ]; do sleep 0.01; done", f": > begun; {KILL_RANK}", "true"]
    result = farm(commands, "--survive=3", "--journal=journal", ranks=5, status=1)
    assert "commands.txt:2: given up, since its rank died 3 times" in result.stderr
    assert [result.json[key] for key in ("lost_ranks", "succeeded", "failed")] == [3, 2, 1]


@needs_ulfm
@pytest.mark.parametrize(
    ("victims", "cause"), [("0", "loss of rank 0"), ("[12]", "'survive' allows for only 1")]
)
def test_a_death_that_cannot_be_survived_ends_the_job_and_it_resumes(
    farm, tmp_path, victims, cause
):
    command = f"[ -e safe ] || case $R in {victims}) {KILL_RANK};; esac; sleep 0.1"
    flags = ["--survive=1", "--checkpoint=saved", "--resume"]
    assert cause in farm([command] * 12, *flags, ranks=4, status=1).stderr
    (tmp_path / "safe").touch()
    assert farm([command] * 12, *flags, ranks=2).json["succeeded"] == 12
