"""Actors that wait for others with `after`, and files that a job must spare."""

import pytest

TRAINING = """
reader = { kind = "learn.reader", data = "data.csv", label = "y", after = ["maker"] }
broker = { kind = "learn.broker", in.examples = "reader.examples", uses.learner = "learner" }
learner = { kind = "learn.learner", final_regressor = "model" }
"""

FARM = """
scheduler.kind = "tasks"
maker.kind = "farm"
maker.uses.scheduler = "scheduler"
maker.command.run = "sleep 0.3; cp fresh.csv data.csv"
"""

SORT = 'maker = { kind = "sort", input = "fresh.csv", by = "x", output = "data.csv" }\n'


@pytest.fixture
def job(troupe, tmp_path):
    (tmp_path / "data.csv").write_text("y,x\n1,1\n")
    (tmp_path / "fresh.csv").write_text("y,x\n1,3\n2,1\n3,2\n")

    def run(actors, *flags, command="run", **options):
        (tmp_path / "job.toml").write_text("[actors]\n" + actors)
        return troupe(command, "job.toml", *flags, **options)

    return run


@pytest.mark.parametrize("ranks", [None, 2, 3])
@pytest.mark.parametrize("maker", [FARM, SORT], ids=["farm", "sort"])
def test_a_reader_gets_the_file_that_its_predecessor_makes(job, maker, ranks):
    assert job(maker + TRAINING, "--json", ranks=ranks).json["examples"] == 3


def test_an_actor_that_serves_calls_ends_with_its_callers(job, tmp_path):
    copier = """
        copier.kind = "farm"
        copier.uses.scheduler = "scheduler"
        copier.command.run = "cp model copy"
        copier.after = "learner"
    """
    job(FARM + TRAINING + copier, ranks=3)
    assert (tmp_path / "copy").read_bytes() == (tmp_path / "model").read_bytes()


def test_an_actor_does_not_start_after_a_farm_that_failed(job, tmp_path):
    errors = job(FARM.replace("cp fresh", "cp missing") + TRAINING, ranks=2, status=1).stderr
    assert "1 command failed" in errors
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("reader.after=makr", "unknown actor 'makr'; did you mean 'maker'?"),
        ("maker.after=reader", "'reader' cannot start after 'maker', which cannot finish"),
        ("maker.after=maker", "'maker' cannot start after 'maker'"),
        ("broker.after=reader", "'broker' cannot start after 'reader'"),
        ("scheduler.after=maker", "'scheduler' cannot start after 'maker'"),
        ("job.checkpoint=saved", "a job with 'after' cannot take checkpoints"),
    ],
)
def test_an_order_that_cannot_be_kept_is_refused(job, change, cause):
    assert cause in job(FARM + TRAINING, "--set", change, command="check", status=2).stderr


def test_without_after_an_output_may_not_replace_an_input(job):
    assert (
        "would overwrite 'data.csv'"
        in job(SORT + TRAINING, "--set=reader.after=[]", status=2).stderr
    )


@pytest.mark.parametrize("flag", ["--report", "--trace"])
def test_a_file_of_values_is_an_input(troupe, tmp_path, flag):
    (tmp_path / "values").write_text("1\n")
    result = troupe("farm", "--template=echo {n}", "--param=n=@values", flag, "values", status=2)
    assert "would overwrite 'values'" in result.stderr
    assert (tmp_path / "values").read_text() == "1\n"
