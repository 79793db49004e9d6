"""troupe evolve on a GPU: the real CUDA sources, run on the CPU by tests/gpu/emulator."""

import csv
import math
import os

import pytest

# tests/gpu/cuda_search_test.cpp compiles these with the real NVRTC.
SPHERE = ["--expr=sum(i, 0, n-1, x[i]^2)", "--constraint=x[0] >= 1", "--constraint=x[1] >= 1"]
RASTRIGIN = ["--expr=10*n + sum(i, 0, n-1, (x[i]-1)^2 - 10*cos(2*pi*(x[i]-1)))"]
PARTLY_UNDEFINED = ["--expr=sqrt(x[0]) + x[1] + x[2]"]
BOX = ["--dim=3", "--bounds=-5:5"]
SAME = ("best_value", "best_x", "best_evaluation", "evaluations", "failed", "history")


@pytest.fixture
def evolve(troupe, troupe_binary):
    folder = troupe_binary.parents[1] / "tests/emulated"
    assert (folder / "libtroupe_cuda.so").exists(), "build the target emulated_cuda"
    paths = os.pathsep.join([str(folder), *filter(None, [os.environ.get("LD_LIBRARY_PATH")])])

    def run(*flags, device="cuda", env=None, **options):
        env = {"LD_LIBRARY_PATH": paths, **(env or {})}
        return troupe("evolve", "--json", f"--device={device}", *flags, env=env, **options)

    return run


def outcome(result):
    return [result.json[key] for key in SAME]


def test_the_search_reaches_a_constrained_optimum_on_any_number_of_ranks(evolve):
    flags = [*SPHERE, *BOX, "--evaluations=4001", "--population=40"]
    result = evolve(*flags)
    assert (result.json["device"], result.json["algorithm"]) == ("cuda", "lshade")
    assert result.json["evaluations"] == 4001
    assert result.json["best_x"] == pytest.approx([1, 1, 0], abs=0.05)
    assert 2 <= result.json["best_value"] < 2.01
    assert outcome(evolve(*flags, ranks=2)) == outcome(result)


def test_the_csv_lists_every_evaluation_of_a_mixed_space(evolve, tmp_path):
    space = ["--param=a=int:-1:4", "--param=b=log:0.01:10", "--param=c=choice:0.5,7,-2"]
    flags = [*PARTLY_UNDEFINED, *space, "--maximize", "--evaluations=300", "--start=4,0.3,-2"]
    result = evolve(*flags, "--csv=all.csv")
    with (tmp_path / "all.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [int(row["evaluation"]) for row in rows] == list(range(300))
    assert [rows[0][name] for name in "abc"] == ["4", "0.3", "-2"]
    scored = [row for row in rows if not row["failure"]]
    for row in scored:
        assert float(row["value"]) == math.sqrt(int(row["a"])) + float(row["b"]) + float(row["c"])
    assert result.json["failed"] == sum(row["a"] == "-1" for row in rows) == 300 - len(scored) > 0
    assert result.json["best_value"] == max(float(row["value"]) for row in scored)
    assert result.json["best_x"] == pytest.approx([4, 10, 7], rel=0.1)
    assert outcome(evolve(*flags)) == outcome(result)


def test_a_stopped_search_resumes_to_the_same_result(evolve):
    flags = [*RASTRIGIN, *BOX, "--evaluations=6000"]
    resuming = [*flags, "--checkpoint=saved", "--resume"]
    evolve(*resuming, "--time-limit=0.001", status=75)
    result = evolve(*resuming, "--time-limit=0.3", status=None)
    if result.returncode == 75:
        result = evolve(*resuming)
    assert outcome(result) == outcome(evolve(*flags))


def test_points_that_tie_with_the_best_do_not_put_off_a_stall(evolve):
    flags = [*PARTLY_UNDEFINED, *(f"--param={name}=int:0:1" for name in "abc")]
    found = evolve(*flags, "--population=20", "--evaluations=2000", "--stall=100").json
    assert (found["stopped_by"], found["best_value"]) == ("stall", 0)
    assert found["evaluations"] < 200


def test_an_algorithm_on_the_host_evaluates_on_the_gpu(evolve):
    flags = [*SPHERE, *BOX, "--evaluations=500", "--algorithm=cmaes"]
    result = evolve(*flags)
    assert (result.json["device"], result.json["algorithm"]) == ("cuda", "cmaes")
    # These expressions are correctly rounded on both devices.
    assert outcome(result) == outcome(evolve(*flags, device="cpu"))


def test_auto_leaves_a_small_search_on_the_cpu(evolve):
    assert evolve(*RASTRIGIN, *BOX, device="auto").json["device"] == "cpu"


@pytest.mark.parametrize(
    ("env", "status", "message"),
    [
        ({"TROUPE_EMULATED_GPUS": "0"}, 2, "there is no GPU"),
        ({"TROUPE_EMULATED_MEMORY": "20000"}, 1, "bytes of GPU memory, but the limit is"),
        ({"TROUPE_EMULATED_FAIL_CALL": "200"}, 1, "injected failure"),
    ],
)
def test_trouble_with_the_gpu_is_reported(evolve, env, status, message):
    assert message in evolve(*RASTRIGIN, *BOX, env=env, status=status).stderr


def test_auto_falls_back_to_the_cpu_with_one_warning(evolve):
    flags = [*RASTRIGIN, "--dim=30", "--bounds=-5:5", "--evaluations=100000000", "--target=400"]
    result = evolve(*flags, device="auto", env={"TROUPE_EMULATED_MEMORY": "20000"})
    assert result.stderr.count("runs on the CPU, because the GPU cannot be used") == 1
    assert outcome(result) == outcome(evolve(*flags, device="cpu"))


def test_four_islands_give_the_same_bytes_on_any_number_of_gpus(evolve, tmp_path):
    flags = [*RASTRIGIN, *BOX, "--evaluations=1500", "--islands=4", "--migrate-every=3"]
    found = []
    for ranks in (1, 2, 4):
        result = evolve(*flags, "--csv=all.csv", ranks=ranks, env={"TROUPE_EMULATED_GPUS": "4"})
        assert result.json["device"] == "cuda"
        assert (f"The islands run on {ranks} ranks" in result.stderr) == (ranks > 1)
        found.append((outcome(result), (tmp_path / "all.csv").read_bytes()))
    assert found[1:] == found[:1] * 2
