"""gpu/check, around stand-ins for CMake, its program and the sanitizer."""

import json
import os

import pytest

PROGRAM = """#!/bin/sh
case $1 in
  device) echo 'Pretended "GPU", sm_90' ;;
  time) echo 'figure: {"work": "a", "speedup": 1.5}'; echo 'figure: {"work": "b"}' ;;
esac
echo "began $1" >> "$0.calls"
eval "${FAULTS:-}"
"""
STEPS = ["configure", "build", "device", "sample", "speed", "memcheck", "comparison"]


@pytest.fixture
def check(execute, root, tmp_path):
    (tmp_path / "bin").mkdir()
    tools = {"gpu_check": PROGRAM, "cmake": "#!/bin/sh\n", "compute-sanitizer": "#!/bin/sh\n"}
    for name, text in tools.items():
        (tmp_path / "bin" / name).write_text(text)
        (tmp_path / "bin" / name).chmod(0o755)
    (tmp_path / "CMakeCache.txt").write_text(f"CMAKE_CUDA_COMPILER:FILEPATH={tmp_path}/bin/nvcc\n")

    def run(faults, status, seconds="60"):
        env = {
            "PATH": f"{tmp_path}/bin{os.pathsep}{os.environ['PATH']}",
            "TROUPE_CHECK_BUILD": str(tmp_path),
            "TROUPE_CHECK_SECONDS": seconds,
            "FAULTS": faults,
        }
        printed = execute(root / "gpu/check", env=env, status=status).stdout
        found = json.loads((tmp_path / "check.json").read_text())
        return printed, found, {step["name"]: step["result"] for step in found["steps"]}

    return run


def test_one_file_has_the_device_the_steps_and_the_figures(check):
    _, found, results = check("", 0)
    assert results == dict.fromkeys([*STEPS, "synccheck", "racecheck"], "passed")
    assert found["device"] == "Pretended GPU, sm_90"
    assert found["figures"] == [{"work": "a", "speedup": 1.5}, {"work": "b"}]


@pytest.mark.parametrize(
    ("faults", "status", "unpassed"),
    [
        ("[ $1 != time ] || exit 4", 4, {"speed": "missed"}),
        ("[ $1 != time ] || exit 1", 1, {"speed": "failed"}),
        (
            "case $1 in time) exit 4;; compare) exit 1;; esac",
            1,
            {"speed": "missed", "comparison": "failed"},
        ),
        ("[ $1 != device ]", 3, {"device": "failed"}),
    ],
)
def test_the_status_tells_a_wrong_answer_from_a_slow_one(check, faults, status, unpassed):
    results = check(faults, status)[2]
    assert {name: result for name, result in results.items() if result != "passed"} == unpassed


def test_a_step_that_hangs_is_ended_and_the_rest_run(check):
    printed, _, results = check("[ $1 != sample ] || { echo so far; sleep 60; }", 5, seconds="2")
    assert "so far" in printed
    assert (results["sample"], results["racecheck"]) == ("timed out", "passed")
