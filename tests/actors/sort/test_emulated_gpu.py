"""The workers on GPUs: the real CUDA sources, run on the CPU by tests/gpu/emulator."""

import os

import numpy as np
import pytest
from sorting import Cases, awkward


@pytest.fixture
def gpus(troupe_binary):
    """The environment of a program that has two GPUs."""
    folder = troupe_binary.parents[1] / "tests/emulated"
    assert (folder / "libtroupe_cuda.so").exists(), "build the target emulated_cuda"
    paths = [str(folder), *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]
    return {"LD_LIBRARY_PATH": os.pathsep.join(paths), "TROUPE_EMULATED_GPUS": "2"}


@pytest.mark.parametrize(("ranks", "used"), [(None, [0]), (3, [0, 1, 0])])
def test_ranks_share_out_the_gpus(troupe, tmp_path, gpus, ranks, used):
    cases = Cases(troupe, tmp_path)
    cases.add(awkward("f4", 9000), descending=True)
    cases.add(awkward("f2", (30, 40)))
    cases.add(awkward("i8", (2, 3000)), k=20)
    cases.add(awkward("f8", 3000), k=400, smallest=True)
    result = cases.check("--device", "cuda", ranks=ranks, env=gpus)
    assert result.json["device"] == "cuda"
    assert [report["gpus"] for report in result.json["actors"].values()] == [used] * 4
    assert "case0: 9000 items, on cuda" in result.stderr


def test_the_gpu_sorts_the_runs_of_a_spill(troupe, tmp_path, gpus):
    cases = Cases(troupe, tmp_path)
    cases.add(awkward("f2", 450_000), memory="8M")
    assert cases.check("--device", "cuda", env=gpus).json["device"] == "cuda"


def test_auto_leaves_small_work_on_the_cpu(troupe, tmp_path, gpus):
    cases = Cases(troupe, tmp_path)
    cases.add(awkward("f4", 9000))
    result = cases.check(env=gpus)
    assert result.json["device"] == "cpu"
    assert "auto picked cpu" in result.stderr


def test_gpus_that_are_too_old_are_passed_over(troupe, tmp_path, gpus):
    """On one thread, 2^25 keys are the fewest for which `auto` takes a GPU."""
    with (tmp_path / "zeros").open("wb") as file:
        file.truncate(2**26)
    flags = ["zeros", "--dtype=float16", "-o", "/dev/null", "--threads=1"]
    all_old = gpus | {"TROUPE_EMULATED_OLD_GPUS": "2"}
    assert "auto picked cpu" in troupe("sort", *flags, env=all_old).stderr
    assert "too old" in troupe("sort", *flags, "--device=cuda", env=all_old, status=2).stderr
    cases = Cases(troupe, tmp_path)
    cases.add(awkward("f4", 100))
    result = cases.check("--device=cuda", env=gpus | {"TROUPE_EMULATED_OLD_GPUS": "1"})
    assert result.json["device"] == "cuda"


@pytest.mark.parametrize(
    ("setting", "status"),
    [({"TROUPE_EMULATED_GPUS": "0"}, 2), ({"TROUPE_EMULATED_FAIL_CALL": "25"}, 1)],
)
def test_a_missing_or_failing_gpu_leaves_the_old_output(troupe, tmp_path, gpus, setting, status):
    np.save(tmp_path / "in.npy", awkward("f4", 9000))
    (tmp_path / "out").write_text("old")
    flags = ["in.npy", "-o", "out", "--device", "cuda"]
    result = troupe("sort", *flags, ranks=2, env=gpus | setting, status=status)
    assert "cuda" in result.stderr.lower()
    assert (tmp_path / "out").read_text() == "old"
