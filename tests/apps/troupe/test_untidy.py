"""Job files as editors save them, and paths as people name them.

The tests of learning, sorting and the farm cover the forms of their own data files.
"""

import os
import unicodedata

import numpy as np
import pytest

JOB = """# Größe
[actors.order]
kind = "sort"
input = "in.csv"
output = "out.csv"
by = ["größe"]
"""

SAVED = {
    "crlf": JOB.replace("\n", "\r\n").encode(),
    "mark": JOB.encode("utf-8-sig"),
    "mark and crlf": JOB.replace("\n", "\r\n").encode("utf-8-sig"),
    "no last newline": JOB.rstrip().encode(),
    "tabs and blanks": JOB.replace(" = ", "\t=\t").replace("\n", " \n\n\t").encode(),
}


@pytest.mark.parametrize("saved", SAVED.values(), ids=SAVED)
def test_a_job_file_as_saved(troupe, tmp_path, saved):
    (tmp_path / "job.toml").write_bytes(saved)
    (tmp_path / "in.csv").write_bytes("a,größe\nx,2\ny,1\n".encode())
    troupe("run", "job.toml")
    assert (tmp_path / "out.csv").read_bytes() == "a,größe\ny,1\nx,2\n".encode()


REFUSED = {
    "utf-16": (JOB.encode("utf-16"), "1:1", "save the job file as UTF-8"),
    "utf-16 without a mark": (JOB.encode("utf-16-be"), "1:1", "save the job file as UTF-8"),
    "windows-1252": (JOB.encode("cp1252"), "1:", "save the job file as UTF-8"),
    "carriage returns": (JOB.replace("\n", "\r").encode(), "1:", "lines must end in LF or CRLF"),
    "no-break space": (JOB.replace("kind ", "kind\xa0").encode(), "3:", "a no-break space"),
    "curly quotes": (JOB.replace('"sort"', "“sort”").encode(), "3:", "straight quotes"),
    "backslashes": (JOB.replace("in.csv", r"C:\data\in.csv").encode(), "4:", "single quotes"),
}


@pytest.mark.parametrize(("saved", "place", "cause"), REFUSED.values(), ids=REFUSED)
def test_a_job_file_that_is_not_toml(troupe, tmp_path, saved, place, cause):
    (tmp_path / "job.toml").write_bytes(saved)
    message = troupe("check", "job.toml", status=2).stderr
    assert message.startswith(f"job.toml:{place}")
    assert cause in message


NAMES = {
    "accents": "mes données d'été (1)",
    "combining accents": unicodedata.normalize("NFD", "Größe {a} 100% 表"),
    "latin-1": os.fsdecode("données brutes".encode("latin-1")),
}


@pytest.fixture(params=NAMES.values(), ids=NAMES)
def odd(request, tmp_path):
    """Makes the path of a file with an odd name, in a folder with the same."""
    folder = tmp_path / request.param
    folder.mkdir()
    return lambda suffix: folder / (request.param + suffix)


def test_paths_of_learning(troupe, tmp_path, odd):
    for data, model in [(tmp_path / "a.vw", tmp_path / "a.model"), (odd(".vw"), odd(".model"))]:
        data.write_text("1 | a b\n0 | b c\n")
        assert troupe("train", data, "-f", model, "--json").json["examples"] == 2
        troupe("predict", data, "-i", model, "-p", data.with_suffix(".txt"))
    assert odd(".model").read_bytes() == (tmp_path / "a.model").read_bytes()
    assert odd(".txt").read_text() == (tmp_path / "a.txt").read_text()


def test_paths_of_sorting(troupe, odd):
    odd(".csv").write_text("n\n3\n1\n2\n")
    troupe("sort", odd(".csv"), "-o", odd(" 2.csv"), "--indices", odd(".npy"), "--json")
    assert odd(" 2.csv").read_text() == "n\n1\n2\n3\n"
    troupe("topk", odd(".npy"), "-k", 2, "-o", odd(" 2.npy"))
    assert np.load(odd(" 2.npy")).tolist() == [2, 1]


def test_paths_of_a_farm(troupe, tmp_path, odd):
    odd(".txt").write_text("echo ran >> log\n")
    words = ["farm", odd(".txt"), "--journal", odd(".journal"), "--json"]
    assert troupe(*words).json["succeeded"] == 1
    troupe(*words, "--resume")
    assert (tmp_path / "log").read_text() == "ran\n"


def test_paths_in_a_job_file_on_two_ranks(troupe, odd):
    odd(".toml").write_bytes(JOB.replace("out.csv", "trié 1.csv").encode())
    odd("").with_name("in.csv").write_bytes("größe\n2\n1\n".encode())
    troupe("run", odd(".toml"), ranks=2)
    assert odd("").with_name("trié 1.csv").read_bytes() == "größe\n1\n2\n".encode()


def test_the_path_of_a_checkpoint(troupe, odd):
    words = ["evolve", "--expr=x[0]^2", "--dim=2", "--bounds=-1:1", "--evaluations=1000000000000"]
    words += ["--checkpoint", odd(".ckpt"), "--time-limit=0.01", "--device=cpu"]
    troupe(*words, status=75)
    assert (odd(".ckpt") / "manifest").is_file()
    assert "seed" in troupe(*words, "--resume", "--seed=9", status=2).stderr
    troupe(*words, "--resume", status=75)
