"""--objectives and --front, and what the report shows of trials."""

import re

import pytest
from searches import rows

# The front is b = 0. The third number is a constraint, a <= 0.8.
TRADE = "--command=awk 'BEGIN { a = ARGV[1]; print S * a, S * (1 - a + ARGV[2]), a - 0.8 }' {a} {b}"
PLANE = ["--param=a=real:0:1", "--param=b=real:0:1", "--objectives=2"]


def reference_front(listed, sign):
    feasible = [row for row in listed if row["violation"] == "0"]
    scores = [(sign * float(row["value"]), sign * float(row["value2"])) for row in feasible]
    return {
        feasible[scores.index(own)]["evaluation"]
        for own in scores
        if not any(other != own and other[0] <= own[0] and other[1] <= own[1] for other in scores)
    }


@pytest.mark.parametrize("mode", [[], ["--async"]])
@pytest.mark.parametrize("sign", [1, -1])
def test_the_front_has_the_points_that_none_beats(troupe, tmp_path, mode, sign):
    flags = ["evolve", TRADE.replace("S", str(sign)), *PLANE, *mode, "--evaluations=300", "--json"]
    flags += [f"--maximize={str(sign < 0).lower()}", "--csv=all.csv", "--front=front.csv"]
    result = troupe(*flags, "--study=a.study", "--quiet", ranks=2)
    assert result.stderr == ""
    front, listed = rows(tmp_path / "front.csv"), rows(tmp_path / "all.csv")
    assert list(front[0]) == ["evaluation", "value", "value2", "a", "b"]
    assert {row["evaluation"] for row in front} == reference_front(listed, sign)
    assert all(row.items() <= listed[int(row["evaluation"])].items() for row in front)
    assert [row["value"] for row in front] == sorted((row["value"] for row in front), key=float)
    assert result.json["front_size"] == len(front) > 30
    assert sum(float(row["b"]) for row in front) / len(front) < 0.03
    for ranks in (1, 3):
        troupe(*flags, *(["--study=a.study"] if mode else []), ranks=ranks)
        assert (rows(tmp_path / "front.csv"), rows(tmp_path / "all.csv")) == (front, listed)


def test_without_a_file_the_front_is_printed(troupe):
    printed = troupe("evolve", "--command=echo {k} -{k}", "--param=k=int:1:2", "--objectives=2")
    pattern = r"a front of 2 points\nevaluation,value,value2,k\n\d,1,-1,1\n\d,2,-2,2\n2 evaluations"
    assert re.match(pattern, printed.stdout)


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        ("--objectives=3", 1, "it gave 2 numbers for 3 objectives"),
        ("--front=f.csv", 2, "--front: a front needs 'objectives'"),
        ("--objectives=2 --target=1", 2, "--target: 'target' needs a single objective"),
        ("--objectives=2 --prune", 2, "--prune: 'prune' needs a single objective"),
        ("--objectives=2 --algorithm=jso", 2, "--algorithm: several objectives"),
        ("--objectives=2 --front=a --csv=a", 2, "would both write"),
    ],
)
def test_mistakes(troupe, flags, status, message):
    words = ["evolve", "--command=echo {a} 1", "--param=a=real:0:1", *flags.split()]
    assert message in troupe(*words, status=status).stderr


@pytest.mark.parametrize(("more", "status"), [([], 0), (["--time-limit=3"], 1)])
def test_the_report_shows_the_trials(troupe, tmp_path, more, status):
    stuck = "[ {evaluation} = 16 ] && sleep 600;" if more else ""
    script = f"{stuck} sleep 0.02; [ {{evaluation}} != 5 ] || {{ echo '<b>' >&2; exit 1; }}"
    flags = [f"--command={script}; echo {{a}} -{{a}}; : {{c}}", "--param=a=real:0:1"]
    flags += ["--param=c=choice:<i>,plain", "--objectives=2", "--evaluations=24", *more]
    troupe("evolve", *flags, "--report=page.html", "--set=evolve.on=1", ranks=2, status=status)
    page = (tmp_path / "page.html").read_text()
    table = page.partition("evolve: trials")[2].partition("</table>")[0]
    header, *listed = [re.findall("<t[hd]>(.*?)<", row) for row in table.split("<tr>")[1:]]
    assert header == ["evaluation", "seconds", "value", "value2", "a", "c", "note"]
    assert len(listed) == (16 if more else 24)
    assert all(float(row[1]) >= 0.02 for row in listed)
    assert listed[5][-1] == "exit status 1: &#60;b&#62;"
    assert "<i>" not in page
    scores = [row[2] for row in listed if row[2]]
    plots = {"the front, value2 by value": set(scores), "value by a": scores, "value by c": scores}
    for title, points in plots.items():
        dots = re.search(f'evolve: {title}<.*?class="dots" d="(.*?)"', page, re.DOTALL)[1]
        assert dots.count("M") == len(points)
