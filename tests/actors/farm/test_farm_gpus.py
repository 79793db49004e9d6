"""--gpus, with GPUs that only CUDA_VISIBLE_DEVICES pretends to have."""

from collections import Counter

import pytest
from farming import farm

__all__ = ["farm"]

HOLD = "echo + $CUDA_VISIBLE_DEVICES >> events; sleep 0.05; echo - $CUDA_VISIBLE_DEVICES >> events"


def replay(folder):
    """The holders of each GPU, after each start."""
    held, moments = Counter(), []
    for line in (folder / "events").read_text().splitlines():
        sign, names = line.split()
        (held.update if sign == "+" else held.subtract)(names.split(","))
        if sign == "+":
            moments.append(+held)
    return moments


def visible(names):
    return {"CUDA_VISIBLE_DEVICES": names}


def test_two_ranks_of_four_slots_keep_two_gpus_busy_and_hold_none_twice(farm, tmp_path):
    farm([HOLD] * 60, "--gpus=1", ranks=2, threads=4, env=visible("3,5"))
    moments = replay(tmp_path)
    assert len(moments) == 60
    assert max(count for each in moments for count in each.values()) == 1
    assert {name for each in moments for name in each} == {"3", "5"}
    # Commands that start in step find the other GPU idle every second time.
    assert sum(len(each) == 2 for each in moments) >= 25


@pytest.mark.parametrize(
    ("names", "ranks", "gpus", "sharing", "total"),
    [
        ("0,1", 2, 2, 1, 2),
        ("GPU-a1", 3, 1, 1, 1),
        ("0,1,2", 2, 1, 1, 3),
        ("0,1,2,3", 1, 2, 1, 4),
        ("0,1", 2, 0.5, 2, 4),
        ("0", 2, 0.3, 3, 3),
        ("0,1,1,-1,2", 1, 1, 1, 2),
    ],
)
def test_a_host_shares_out_its_gpus(farm, tmp_path, names, ranks, gpus, sharing, total):
    farm([HOLD] * 24, f"--gpus={gpus}", ranks=ranks, threads=4, env=visible(names))
    moments = replay(tmp_path)
    assert max(count for each in moments for count in each.values()) == sharing
    assert max(each.total() for each in moments) == total


def test_a_rank_without_gpus_leaves_their_commands_to_another(execute, mpirun, troupe_binary):
    words = [troupe_binary, "farm", "--template=echo $CUDA_VISIBLE_DEVICES; : {n}", "--gpus=1"]
    ranks = [["-n", 1, "env", f"CUDA_VISIBLE_DEVICES={each}", *words] for each in ("", "4", "")]
    launch = [word for each in ranks for word in [":", *each, "--range=n=1:9"]][1:]
    assert execute(mpirun, *launch).stdout == "4\n" * 9


def test_without_the_flag_a_command_sees_all(farm):
    assert farm(["printenv CUDA_VISIBLE_DEVICES"], env=visible("3,5")).stdout == "3,5\n"
    assert farm(["printenv CUDA_VISIBLE_DEVICES"], "--gpus=1", env=visible("3")).stdout == "3\n"


@pytest.mark.parametrize(
    ("names", "gpus", "message"),
    [
        ("0,1", 3, "--gpus: a task asks for 3 GPUs, but no host has more than 2"),
        ("", 0.5, "no host has any"),
        ("0,1", 1.5, "a whole number, or a fraction"),
    ],
)
def test_an_impossible_wish_starts_nothing(farm, troupe, tmp_path, names, gpus, message):
    options = {"ranks": 2, "env": visible(names), "status": 2}
    assert message in farm(["touch ran"], f"--gpus={gpus}", **options).stderr
    search = ["evolve", "--command=touch ran; echo {x}", "--param=x=int:1:9", f"--gpus={gpus}"]
    assert message in troupe(*search, **options).stderr
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "objective",
    [
        f"--command={HOLD}; test $TROUPE_NUMBER = {{evaluation}} && echo {{x}}",
        f"--worker=while read -r line; do {HOLD}; echo '{{\"value\": 1}}'; done",
    ],
    ids=["command", "worker"],
)
def test_the_trials_of_a_search_get_their_own(troupe, tmp_path, objective):
    flags = ["--param=x=real:0:1", "--evaluations=24", "--gpus=1", "--threads=4", "--csv=all.csv"]
    troupe("evolve", objective, *flags, ranks=2, env=visible("3,5"))
    moments = replay(tmp_path)
    assert len(moments) == 24
    assert max(count for each in moments for count in each.values()) == 1
    assert max(each.total() for each in moments) == 2
    assert "exit status" not in (tmp_path / "all.csv").read_text()
