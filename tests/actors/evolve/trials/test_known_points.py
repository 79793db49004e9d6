"""--warm-start, the forms of a space, and points that are never given twice."""

import pytest
from conftest import lines
from searches import BOWL, SEARCH, rows, write_program

WARM = [*SEARCH, "--warm-start=known.csv", "--evaluations=8"]
KNOWN = "value,a,k\n0.5,0.25,7\n1e-9,0.625,3\n"


@pytest.fixture(autouse=True)
def bowl(tmp_path):
    write_program(tmp_path / "bowl", BOWL)


@pytest.mark.parametrize("mode", [[], ["--async"], ["--algorithm=genetic"], ["--study=a.study"]])
def test_an_earlier_table_is_taken_and_not_run_again(troupe, tmp_path, mode):
    first = troupe(*SEARCH, "--evaluations=30").json
    (tmp_path / "all.csv").rename(tmp_path / "known.csv")
    (tmp_path / "calls").unlink()
    known = [(row["value"], row["a"]) for row in rows(tmp_path / "known.csv") if row["value"]]
    found = troupe(*WARM, *mode, ranks=2).json
    listed = [(row["value"], row["a"]) for row in rows(tmp_path / "all.csv")]
    assert listed[: len(known)] == known
    assert (found["known"], found["evaluations"]) == (len(known), len(known) + 8)
    assert sorted(map(int, lines(tmp_path / "calls"))) == list(range(len(known), len(listed)))
    assert found["best_value"] <= first["best_value"]


def test_known_points_lead_the_search(troupe, tmp_path):
    flags = ["evolve", "--expr=sum(i,0,n-1,(x[i]-i/2)^2)", "--dim=6", "--bounds=-5:5", "--json"]
    troupe(*flags, "--evaluations=64", "--algorithm=jso", "--csv=known.csv")
    flags += ["--evaluations=24"]
    assert troupe(*flags, "--warm-start=known.csv").json["best_value"] < 1e-6
    assert troupe(*flags).json["best_value"] > 0.1


@pytest.mark.parametrize(
    "saved",
    [
        KNOWN.replace("\n", "\r\n").encode("utf-8-sig"),
        KNOWN.replace(",", "\t").encode("utf-16"),
        KNOWN.replace(",", ";").replace(".", ",").encode(),
        KNOWN.replace("\n", "\r").encode(),
        b'K, "A" ,Value\n\n7.0, .25 ,"+0.5"\n,,\n3,0.625,1E-09',
    ],
)
def test_a_table_as_people_save_it_gives_the_same(troupe, tmp_path, saved):
    (tmp_path / "known.csv").write_text(KNOWN)
    clean = troupe(*WARM, "--csv=all.csv").json, rows(tmp_path / "all.csv")
    (tmp_path / "known.csv").write_bytes(saved)
    assert troupe(*WARM).json["best_x"] == clean[0]["best_x"] == [0.625, 3]
    assert rows(tmp_path / "all.csv") == clean[1]


def test_what_is_left_out_is_said(troupe, tmp_path):
    text = "value,a,k,depth\n1,0.5,1,4\n,0.5,2,4\n1,1.5,1,4\n1,0.5,1.5,4\n"
    (tmp_path / "known.csv").write_text(text)
    errors = troupe(*WARM, "--quiet").stderr
    assert "known.csv:3: this row has no value; 1 such row left out" in errors
    assert "known.csv:4: parameter 'a': 1.5 is outside the bounds 0 and 1; 2 such rows" in errors
    assert "the column 'depth' is no parameter" in errors


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("value,a\n1,0.5\n", "known.csv: a warm start needs the column 'k'"),
        (KNOWN + "good,0.5,1\n", "known.csv:4: 'good' in the column 'value' is no number"),
        (KNOWN + "1,0.5\n", "known.csv:4: this row has 2 cells"),
        (KNOWN + "1,0,5,1\n", "known.csv:4: this row has 4 cells"),
        ("value;a;k\n1,250;1;1\n", "may have a decimal comma"),
        ("value,a,k\n", "no row has a point"),
        ("", "needs the column 'value'"),
    ],
)
def test_a_bad_table_is_refused(troupe, tmp_path, text, message):
    (tmp_path / "known.csv").write_text(text)
    assert message in troupe(*WARM, status=2).stderr


@pytest.mark.parametrize("mode", ["--algorithm=cmaes", "--algorithm=jso", "--async", "--quiet"])
def test_an_optimum_on_the_boundary_is_evaluated_once(troupe, tmp_path, mode):
    found = troupe(
        "evolve", "--command=echo {a} | tee -a calls", "--param=a=real:0:1", mode, "--json"
    )
    assert found.json["best_value"] < 1e-3
    assert len(set(lines(tmp_path / "calls"))) == 200


@pytest.mark.parametrize("algorithm", ["auto", "jso", "cmaes", "genetic"])
def test_steps_log_integers_and_fixed_values(troupe, tmp_path, algorithm):
    space = ["a=real:0:0.35:0.1", "b=int:1:10:4", "n=logint:1:5", "f=log:0.3:0.3"]
    flags = [*(f"--param={each}" for each in space), f"--algorithm={algorithm}", "--json"]
    words = ["evolve", "--command=echo {a} {b} {n} {f} >> calls; echo {a}", *flags]
    assert troupe(*words).json["stopped_by"] == "exhausted"
    assert sorted(lines(tmp_path / "calls")) == [
        f"{a} {b} {n} 0.3" for a in (0, 0.1, 0.2, 0.3) for b in (1, 5, 9) for n in range(1, 6)
    ]
    (tmp_path / "job.toml").write_text(troupe(*words[:-1], "--print-job").stdout)
    assert troupe("run", "job.toml", "--json").json["evaluations"] == 60


def test_a_log_integer_is_spread_over_its_orders_of_magnitude(troupe, tmp_path):
    flags = ["--evaluations=600", "--population=600", "--algorithm=genetic", "--csv=all.csv"]
    troupe("evolve", "--expr=n+x", "--param=n=logint:1:999999", "--param=x=real:0:1", *flags)
    digits = [len(row["n"]) for row in rows(tmp_path / "all.csv")]
    assert all(85 <= digits.count(count) <= 130 for count in range(1, 7))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--param=a=real:0:1:0", "the step 0 must be above 0"),
        ("--param=a=real:0:1:-1", "the step -1 must be above 0"),
        ("--param=a=real:0:1:2", "is longer than the range"),
        ("--param=a=real:0:1:1e-300", "is too short"),
        ("--param=a=int:0:9:1.5", "must be a whole number"),
        ("--param=a=log:1:9:2", "only for the types real and int"),
        ("--param=a=logint:0:9", "above 0 on a log scale"),
        ("--param=a=int:0:9:2 --start=3", "3 is not on the steps of 2 from 0"),
    ],
)
def test_a_bad_space_is_refused(troupe, flags, message):
    assert message in troupe("evolve", "--expr=a", *flags.split(), status=2).stderr
