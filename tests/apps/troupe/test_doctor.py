"""troupe doctor, without a GPU and with the emulated ones."""

import os

import pytest
from conftest import IS_MPICH


@pytest.fixture
def emulated(troupe_binary):
    return {"LD_LIBRARY_PATH": str(troupe_binary.parents[1] / "tests/emulated")}


def test_it_shows_each_rank_once(troupe):
    result = troupe("doctor", "--threads", 3, ranks=2)
    assert result.stdout.count("threads: 3") == result.stdout.count("device:") == 2
    assert "rank 0 of 2" in result.stdout
    assert "rank 1 of 2" in result.stdout


def test_it_shows_the_mpi_the_folder_and_the_network(troupe, tmp_path):
    found = troupe("doctor", "--json", ranks=3).json
    assert "MPI" in found["mpi"]
    assert found["thread_level"] == "multiple"
    assert found["launcher"].endswith("MPICH's mpiexec" if IS_MPICH else "Open MPI's mpirun")
    assert {rank["folder"] for rank in found["by_rank"]} == {str(tmp_path.resolve())}
    assert found["by_rank"][0]["file_system"] != "unknown"
    [link] = found["links"]
    assert link["rank"] == 1
    assert min(link["round_trip_seconds"], link["bytes_per_second"]) > 0
    assert troupe("doctor", "--json").json["links"] == []


def test_it_shows_the_affinity_mask(execute, troupe_binary):
    core = max(os.sched_getaffinity(0))
    found = execute("taskset", "-c", core, troupe_binary, "doctor", "--json").json
    assert found["ranks"] == 1
    assert (found["by_rank"][0]["cores"], found["by_rank"][0]["threads"]) == ([core], 1)


def test_it_says_why_there_is_no_gpu(troupe):
    (rank,) = troupe("doctor", "--json", env={"CUDA_VISIBLE_DEVICES": ""}).json["by_rank"]
    assert rank["device"] == "cpu"
    assert "cuda" in rank["why_no_gpu"].lower()


def test_ranks_share_out_the_gpus_and_test_them(troupe, emulated):
    result = troupe("doctor", "--json", ranks=3, env=emulated | {"TROUPE_EMULATED_GPUS": "2"})
    ranks = result.json["by_rank"]
    assert [rank["gpu"][:10] for rank in ranks] == ["GPU 0 of 2", "GPU 1 of 2", "GPU 0 of 2"]
    assert {rank["self_test"] for rank in ranks} == {"passed"}


def test_a_gpu_that_fails_gives_status_1(troupe, emulated):
    result = troupe("doctor", env=emulated | {"TROUPE_EMULATED_FAIL_CALL": "20"}, status=1)
    assert "the GPU of rank 0 failed its self-test" in result.stderr
    assert "self-test: passed" not in result.stdout
