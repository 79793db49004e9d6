"""The workers on GPUs: the real CUDA sources, run on the CPU by tests/gpu/emulator."""

import os
import re

import numpy as np
import pytest
from conftest import RANK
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


@pytest.mark.parametrize(
    "trouble", [{"TROUPE_EMULATED_MEMORY": "900"}, {"TROUPE_EMULATED_FAIL_CALL": "12"}]
)
def test_auto_falls_back_to_the_cpu_with_one_warning(troupe, tmp_path, gpus, trouble):
    """The GPU is full, or cannot be opened."""
    keys = np.resize(np.arange(2000, 0, -1, dtype="f2"), 2**25)
    np.save(tmp_path / "in.npy", keys)
    result = troupe("sort", "in.npy", "-o", "out.npy", "--threads=1", "--json", env=gpus | trouble)
    assert result.stderr.count("sorts on the CPU, because its GPU cannot be used") == 1
    assert result.json["device"] == "cpu"
    values, counts = np.unique(keys.view("u2"), return_counts=True)
    assert np.array_equal(np.load(tmp_path / "out.npy").view("u2"), values.repeat(counts))


def test_a_t4_is_used_and_named_by_its_uuid(troupe, gpus):
    found = troupe("doctor", env=gpus | {"TROUPE_EMULATED_CAPABILITY": "75"}).stdout
    assert "sm_75, 1024 MiB, GPU-ab000000-0000-0000-0000-000000000000; self-test: passed" in found


@pytest.mark.parametrize(("own", "limit"), [(RANK, 700), ("0", 350)])
def test_only_ranks_on_one_gpu_share_its_memory(execute, troupe_binary, tmp_path, gpus, own, limit):
    """Each rank sees one GPU, and calls it number 0."""
    np.save(tmp_path / "in.npy", awkward("f4", 9000))
    wrapper = ["sh", "-c", f'CUDA_VISIBLE_DEVICES={own} exec "$@"', "sh", troupe_binary]
    env = gpus | {"TROUPE_EMULATED_GPUS": "1", "TROUPE_EMULATED_MEMORY": "800"}
    words = ["sort", "in.npy", "-o", "out.npy", "--device=cuda"]
    result = execute(*wrapper, *words, ranks=2, env=env, status=1)
    assert f"a limit of {limit} bytes" in result.stderr


def test_without_a_driver_the_one_that_is_needed_is_named(troupe, build):
    if not (build / "lib/libtroupe_cuda.so").exists() or os.path.exists("/dev/nvidiactl"):
        pytest.skip("needs the CUDA library, and no driver")
    assert re.search("CUDA 13 needs driver 580|CUDA 12 needs driver 525", troupe("doctor").stdout)
