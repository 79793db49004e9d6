"""The islands of an expression on several ranks. One rank runs them by other code."""

import pytest

RASTRIGIN = "--expr=10*n + sum(i, 0, n-1, (x[i]-1)^2 - 10*cos(2*pi*(x[i]-1)))"
BOX = [RASTRIGIN, "--dim=5", "--bounds=-5:5"]
MIXED = ["--expr=sqrt(a) + log(b) * c", "--param=a=real:-1:4", "--param=b=log:0.01:10"]
SEARCHES = {
    "jso": [*BOX, "--evaluations=30001"],
    "cmaes": [*BOX, "--evaluations=6000", "--migrate-every=1"],
    "genetic": [*BOX, "--evaluations=3003", "--algorithm=genetic", "--population=42"],
    "surrogate": [*BOX, "--evaluations=200", "--algorithm=surrogate", "--migrate-every=2"],
    "target": [*BOX, "--evaluations=90000", "--target=3", "--migrate-every=50"],
    "stall": [*BOX, "--evaluations=90000", "--stall=900"],
    "failures": [*MIXED, "--param=c=real:0:1", "--maximize", "--constraint=a + b <= 2"],
    "starts": [*BOX, "--evaluations=4000", "--start=1,1,1,1,2", "--start=0,0,0,0,0"],
}


def outcome(result):
    found = result.json["actors"]["evolve"]
    warnings = [line for line in result.stderr.splitlines() if "warning: evaluation" in line]
    return found, result.stdout.splitlines()[:-1], warnings


@pytest.mark.parametrize("name", SEARCHES)
def test_four_islands_give_the_same_bytes_on_any_number_of_ranks(troupe, tmp_path, name):
    flags = ["evolve", *SEARCHES[name], "--islands=4", "--json"]
    expected = outcome(troupe(*flags, "--csv=alone.csv"))
    for ranks, threads, listing in [(2, 2, True), (3, 1, False), (4, 1, True)]:
        csv = [f"--csv={ranks}.csv"] if listing else []
        result = troupe(*flags, *csv, f"--threads={threads}", ranks=ranks)
        assert f"The islands run on {ranks} ranks" in result.stderr
        assert outcome(result) == expected
        if listing:
            assert (tmp_path / f"{ranks}.csv").read_text() == (tmp_path / "alone.csv").read_text()


@pytest.mark.parametrize(("islands", "ranks"), [(2, 3), (5, 2), (5, 3), (64, 3)])
def test_any_number_of_islands_is_shared_out(troupe, islands, ranks):
    flags = ["evolve", *BOX, "--evaluations=40000", "--migrate-every=3", "--json"]
    result = troupe(*flags, f"--islands={islands}", ranks=ranks)
    assert f"The islands run on {min(islands, ranks)} ranks" in result.stderr
    assert outcome(result) == outcome(troupe(*flags, f"--islands={islands}"))


def test_islands_that_must_avoid_each_others_points_stay_together(troupe):
    flags = ["evolve", *MIXED, "--param=c=int:0:9", "--evaluations=2000", "--islands=4", "--json"]
    result = troupe(*flags, ranks=2)
    assert "The islands run on" not in result.stderr
    assert outcome(result) == outcome(troupe(*flags))


def test_a_search_resumes_on_other_ranks_with_the_same_bytes(troupe, tmp_path):
    slow = "--expr=sum(k, 1, 400, sum(i, 0, n-1, sin(k * x[i]) / k))"
    flags = ["evolve", slow, *BOX[1:], "--evaluations=100000", "--islands=4", "--json"]
    flags += ["--threads=1", "--migrate-every=7"]
    expected = outcome(troupe(*flags, "--csv=unbroken.csv"))
    flags += ["--csv=all.csv", "--checkpoint=saved", "--checkpoint-every=0.01", "--resume"]
    for ranks in (2, 1, 3):
        troupe(*flags, "--time-limit=0.03", ranks=ranks, status=75)
    assert outcome(troupe(*flags, ranks=2)) == expected
    assert (tmp_path / "all.csv").read_text() == (tmp_path / "unbroken.csv").read_text()


def test_a_search_in_which_all_fails_says_so(troupe):
    flags = ["evolve", "--expr=sqrt(-9 - x[0])", *BOX[1:], "--islands=4"]
    last = [troupe(*flags, ranks=each, status=1).stderr.partition("all ")[2] for each in (1, 2)]
    assert last[0] == last[1] != ""
