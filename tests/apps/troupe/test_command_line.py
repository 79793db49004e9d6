"""Flags and job files, without a launcher."""

import os
import re
import subprocess
import tomllib

import pytest

EXAMPLES = "1 |a x y |b u\n-1 |a y z |b v\n1 |a x |b u v\n"


@pytest.fixture(autouse=True)
def data(tmp_path):
    (tmp_path / "d.vw").write_text(EXAMPLES)


@pytest.fixture
def job_of(troupe):
    return lambda *words: tomllib.loads(troupe(*words, "--print-job").stdout)


@pytest.fixture
def job_file(troupe, tmp_path):
    """A job in a folder of its own, beside its data."""
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub/own.vw").write_text(EXAMPLES * 2)
    path = tmp_path / "sub/job.toml"
    path.write_text(troupe("train", "own.vw", "-f", "model", "--print-job").stdout)
    return path.relative_to(tmp_path)


def test_version_is_the_project_s(troupe, root):
    version = re.search(r"Troupe VERSION (\S+)", (root / "CMakeLists.txt").read_text())[1]
    assert troupe("--version").stdout == f"troupe {version}\n"


@pytest.mark.parametrize("command", ["run", "check", "train", "predict", "kinds"])
def test_every_command_has_help(troupe, command):
    assert re.search(rf"(?m)^ +{command} ", troupe("--help").stdout)
    assert f"troupe {command} [OPTIONS]" in troupe(command, "-h").stdout


def test_every_learning_parameter_is_a_flag(troupe):
    flags = set(re.findall(r"--(\w+)", troupe("train", "--help").stdout))
    kinds = re.findall(r"(?m)^learn\.\S+", troupe("kinds").stdout)
    reference = "".join(troupe("kinds", kind).stdout for kind in kinds)
    parameters = set(re.findall(r"(?m)^  (\w+) = ", reference))
    assert {"data", "predictions", "learning_rate"} <= parameters <= flags


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("-b20", {"bit_precision": 20}),
        ("-b 20 --bit_precision=20", {"bit_precision": 20}),
        ("-l .25 --power_t=1", {"learning_rate": 0.25, "power_t": 1.0}),
        (
            "--min_prediction -2 --max_prediction=-.5",
            {"min_prediction": -2, "max_prediction": -0.5},
        ),
        ("-q ab -qcd --quadratic ::", {"quadratic": ["ab", "cd", "::"]}),
        ("-q []", {"quadratic": ["[]"]}),
        ("--sgd --noconstant", {"sgd": True, "noconstant": True}),
        ("-f 12", {"final_regressor": "12"}),
        ("-b 20 --set learner.bit_precision=10", {"bit_precision": 10}),
    ],
)
def test_flags_become_parameters(job_of, words, expected):
    actors = job_of("train", *words.split(), "d.vw")["actors"]
    assert actors["learner"] == {"kind": "learn.learner", **expected}
    assert actors["reader"]["data"] == ["d.vw"]


def test_common_flags_become_keys(job_of):
    job = job_of("predict", "-i", "m", "-", "--quiet", "--threads", "3", "--device", "cpu")
    assert job["job"] == {"quiet": True}
    assert job["runtime"] == {"threads": 3}
    assert {actor["device"] for actor in job["actors"].values()} == {"cpu"}
    assert job["actors"]["learner"]["testonly"] is True
    assert job["actors"]["reader"]["data"] == ["-"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "troupe needs a command"),
        ("trian -d d.vw", "unknown command 'trian'; did you mean 'train'?"),
        ("--quiet train d.vw", "unknown flag '--quiet'; flags follow the command"),
        ("run", "troupe run needs a job file"),
        ("run absent.toml", "absent.toml: cannot open"),
        ("run d.vw", "d.vw:1:3: "),
        ("run a.toml b.toml", "troupe run has no use for 'b.toml'"),
        ("run a.toml --oaa 3", "unknown flag '--oaa'; see troupe run --help"),
        ("kinds learn.lerner", "unknown kind 'learn.lerner'; did you mean 'learn.learner'?"),
        ("train", "troupe train needs -d FILE"),
        ("predict d.vw", "troupe predict needs a model: -i MODEL"),
        ("train d.vw --lda 3", "--lda: this flag of Vowpal Wabbit is not supported"),
        ("train d.vw --nn=3", "--nn: this flag of Vowpal Wabbit is not supported"),
        ("train d.vw -C 1", "-C: this flag of Vowpal Wabbit is not supported"),
        ("train d.vw --learning-rate 1", "did you mean '--learning_rate'?"),
        ("train d.vw --loss_function logistc", "did you mean 'logistic'?"),
        ("train d.vw -b ten", "-b: 'bit_precision' must be an integer, not the text 'ten'"),
        ("train d.vw -b 99", "-b: 'bit_precision' must be at most"),
        ("train d.vw -l nan", "-l: 'learning_rate' must be a finite number"),
        ("train d.vw -l 1 -l 2", "-l: given twice, as '1' and as '2'"),
        ("train d.vw -d e.vw", "e.vw: cannot open"),
        ("train d.vw -l", "--learning_rate: needs a value"),
        ("train d.vw --quiet=0", "--quiet: takes no value"),
        ("train d.vw -f --quiet", "-f: needs a file, but '--quiet' looks like a flag"),
        ("train -- d.vw --quiet", "-d: needs a file, but '--quiet' looks like a flag"),
        ("train d.vw --threads -1", "--threads: 'threads' must be at least 0"),
        ("train d.vw --device cuda", "--device: kind 'learn.reader' has no GPU path"),
        ("train d.vw --json --print-job", "--json: there are no results"),
        ("train d.vw -p ./d.vw", "-p: 'broker.predictions' would overwrite 'd.vw'"),
        ("train d.vw -p x -f x", "would both write 'x'"),
        ("train d.vw --set learner.on=1", "--set learner.on: there is no rank 1"),
    ],
)
def test_bad_usage_is_explained(troupe, tmp_path, words, message):
    result = troupe(*words.split(), status=2)
    assert message in result.stderr
    assert result.stdout == ""
    assert os.listdir(tmp_path) == ["d.vw"]
    assert (tmp_path / "d.vw").read_text() == EXAMPLES


def test_json_has_each_field_at_the_top_and_by_actor(troupe):
    result = troupe("train", "d.vw", "-p", "-", "--json", "--quiet")
    assert result.stderr == ""
    assert len(result.stdout.splitlines()) == 4
    fields = result.json
    assert (fields["ranks"], fields["device"], fields["examples"]) == (1, "cpu", 3)
    assert fields["seconds"] > 0
    assert list(fields["actors"]) == ["reader", "broker", "learner"]
    assert fields["actors"]["broker"]["average_loss"] == fields["average_loss"] > 0


def test_a_printed_job_runs_like_its_flags(troupe, tmp_path):
    flags = ["train", "d.vw", "-q", "ab", "-l", "0.3", "-f", "model"]
    troupe(*flags)
    expected = (tmp_path / "model").read_bytes()
    (tmp_path / "model").unlink()
    printed = troupe(*flags, "--print-job").stdout
    assert not (tmp_path / "model").exists()
    troupe("run", "-", stdin=printed)
    assert (tmp_path / "model").read_bytes() == expected


def test_paths_start_where_they_were_written(troupe, job_file, tmp_path):
    assert troupe("run", job_file, "--json").json["examples"] == 6
    assert (tmp_path / "sub/model").is_file()
    assert troupe("run", job_file, "--json", "--set", "reader.data=d.vw").json["examples"] == 3


def test_check_runs_nothing_and_allows_any_rank(troupe, job_file, tmp_path):
    result = troupe("check", job_file, "--set", "learner.on=70")
    assert result.stdout == "sub/job.toml: no mistakes found in 3 actors\n"
    assert not (tmp_path / "sub/model").exists()


def test_graph_shows_streams_and_calls(troupe, job_file):
    graph = troupe("check", job_file, "--graph").stdout
    assert '"reader" -> "broker" [label="examples"];' in graph
    assert '"broker" -> "learner" [label="learner", style=dashed];' in graph


def test_kinds_describes_a_plugin(troupe, troupe_binary):
    plugin = troupe_binary.parent.parent / "lib/libgood_plugin.so"
    assert "label = TEXT  Any text" in troupe("kinds", "--plugin", plugin, "plugged").stdout


def test_every_shipped_job_is_valid(troupe, root):
    jobs = list(root.glob("configs/*.toml"))
    assert jobs
    for job in jobs:
        troupe("check", job)


@pytest.mark.parametrize("words", ["--help", "train d.vw --quiet -p - -f model"])
def test_a_closed_output_is_a_failure_not_a_signal(troupe_binary, tmp_path, words):
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing) as pipe:
        command = [troupe_binary, *words.split()]
        ended = subprocess.run(
            command, cwd=tmp_path, stdout=pipe, stderr=subprocess.PIPE, timeout=60
        )
    assert ended.returncode == 1
    assert b"Broken pipe" in ended.stderr
    assert not (tmp_path / "model").exists()
