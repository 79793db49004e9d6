"""--async, and the warning about idle slots."""

import pytest
from searches import BOWL, SEARCH, rows, write_program

LINE = "--param=a=real:0:1"


@pytest.mark.parametrize("ranks", [1, 2, 3])
def test_a_slow_trial_holds_up_no_other(troupe, ranks):
    """Trial 0 ends only once trial 99 has begun, which no generation would allow."""
    waiting = "[ {evaluation} = 0 ] && until [ -e 99 ]; do sleep 0.01; done"
    command = f"--command=touch {{evaluation}}; {waiting}; echo {{a}}"
    flags = ["--async", "--evaluations=100", "--threads=2", "--json"]
    assert troupe("evolve", command, LINE, *flags, ranks=ranks).json["evaluations"] == 100


def test_every_slot_of_every_rank_gets_a_trial(execute, troupe_binary):
    """Each of the first 21 waits for the others."""
    waiting = "until [ $(ls | wc -l) -ge 21 ]; do sleep 0.05; done"
    words = [troupe_binary, "evolve", f"--command=touch {{evaluation}}; {waiting}; echo {{a}}"]
    words += [LINE, "--async", "--evaluations=30", "--json"]
    assert execute(*words, "--threads=7", ranks=3).json["failed"] == 0


@pytest.mark.parametrize("algorithm", ["auto", "cmaes", "genetic"])
def test_each_algorithm_learns_from_a_stream(troupe, tmp_path, algorithm):
    write_program(tmp_path / "bowl", BOWL)
    flags = ["--async", f"--algorithm={algorithm}", "--evaluations=400", "--threads=3"]
    found = troupe(*SEARCH, *flags, ranks=2).json
    listed = rows(tmp_path / "all.csv")
    assert [int(row["evaluation"]) for row in listed] == list(range(400))
    assert len({(row["a"], row["k"]) for row in listed}) == 400
    assert found["best_value"] == min(float(row["value"] or "inf") for row in listed) < 1e-3
    assert float(listed[found["best_evaluation"]]["a"]) == found["best_x"][0]


def test_quick_failures_do_not_end_a_search_whose_success_is_slow(troupe):
    waiting = "until [ $(ls | wc -l) -ge 65 ]; do sleep 0.01; done; sleep 0.2"
    command = (
        f"--command=touch {{evaluation}}; [ {{evaluation}} = 0 ] || exit 1; {waiting}; echo {{a}}"
    )
    flags = ["--async", "--evaluations=70", "--threads=2", "--json"]
    assert troupe("evolve", command, LINE, *flags).json["failed"] == 69


def test_the_default_names_the_flag_when_most_slots_would_idle(troupe):
    flags = ["evolve", "--command=echo {a}", LINE, "--evaluations=40", "--quiet"]
    errors = troupe(*flags, "--threads=16", ranks=2).stderr
    assert errors.count("generations of 8 trials leave most of the 32 slots idle; --async") == 1
    for more in (["--threads=8"], ["--threads=16", "--async"], ["--threads=16", "--population=20"]):
        assert troupe(*flags, *more, ranks=2).stderr == ""


def test_it_also_does_when_one_slow_trial_holds_up_the_rest(troupe):
    command = "--command=n={evaluation}; [ $((n % 8)) -lt 3 ] && sleep 2; echo {a}"
    errors = troupe("evolve", command, LINE, "--evaluations=17", "--threads=16", "--quiet").stderr
    assert errors.count("waits for its slowest trial; --async") == 1


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--algorithm=jso", "--algorithm: jso needs whole generations"),
        ("--islands=2", "--islands: 'islands' go with neither"),
        ("--population=16", "--population: 'population' has no effect"),
    ],
)
def test_what_a_stream_cannot_do_is_refused(troupe, flags, message):
    assert (
        message in troupe("evolve", "--command=echo {a}", LINE, "--async", flags, status=2).stderr
    )
