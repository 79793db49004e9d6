"""Troupe as another project gets it: installed, or through FetchContent."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

CMAKE = os.environ.get("TROUPE_CMAKE", "cmake")
HERE = Path(__file__).resolve().parent

# The tutorial quotes these commands.
INSTALL = """
cmake --install build --prefix "$prefix"
"""
BUILD_EXAMPLE = """
cmake -S "$example" -B "$example/build" -DCMAKE_PREFIX_PATH="$prefix"
cmake --build "$example/build"
"""

TOOLS = {
    "PATH": os.pathsep.join([str(Path(shutil.which(CMAKE)).parent), os.environ["PATH"]]),
    "CMAKE_BUILD_PARALLEL_LEVEL": str(min(8, len(os.sched_getaffinity(0)))),
}


@pytest.fixture(scope="module")
def prefix(tmp_path_factory, build):
    """An installation that has been moved since it was made."""
    folder = tmp_path_factory.mktemp("install")
    (folder / "build").symlink_to(build)
    environment = {**os.environ, **TOOLS, "prefix": str(folder / "first")}
    subprocess.run(["sh", "-ec", INSTALL], cwd=folder, env=environment, check=True, timeout=120)
    return (folder / "first").rename(folder / "moved")


@pytest.fixture
def outside(execute, hiding, mpirun):
    """Like `execute`, for a user who has only the installation."""

    def run(*command, ranks=None, env=None, **options):
        launcher = [] if ranks is None else [mpirun, "-n", ranks]
        environment = {**TOOLS, **(env or {})}
        return execute(*hiding, *launcher, *command, env=environment, timeout=300, **options)

    return run


@pytest.fixture
def built(outside, prefix, tmp_path):
    """Builds a copy of a project. Returns its build folder and the build's output."""

    def run(source):
        copy = shutil.copytree(source, tmp_path / source.name)
        variables = {"example": str(copy), "prefix": str(prefix)}
        return copy / "build", outside("sh", "-ec", BUILD_EXAMPLE, env=variables).stdout

    return run


def greetings(ranks):
    return [f"Hello, world, from rank {rank}" for rank in range(ranks or 1)]


def test_the_checkout_is_out_of_reach(outside, hiding, root, troupe_binary):
    if not hiding:
        pytest.skip("no mount namespace is permitted, so the checkout stays visible")
    for file in (root / "CMakeLists.txt", troupe_binary):
        outside("test", "-e", file, status=1)


def test_nothing_installed_points_back(execute, prefix, root, build):
    files = [file for file in prefix.rglob("*") if file.is_file()]
    assert {"troupe", "runtime.hpp", "FindCAF.cmake"} <= {file.name for file in files}
    for file in files:
        content = file.read_bytes()
        text = content.decode(errors="replace")
        if content.startswith(b"\x7fELF"):
            text = execute("readelf", "--dynamic", file).stdout
        text = text.replace(f"{build}/env/", "")  # The libraries of a conda environment.
        for folder in (root, build, prefix.with_name("first")):
            assert not re.search(rf"(?<![\w}}]){re.escape(str(folder))}\b", text), file


@pytest.mark.parametrize("ranks", [None, 3])
def test_the_installed_program_trains(outside, prefix, tmp_path, ranks):
    (tmp_path / "data.vw").write_text("1 | a\n-1 | b\n")
    result = outside(prefix / "bin/troupe", "train", "-d", "data.vw", "--json", ranks=ranks).json
    assert (result["ranks"], result["examples"]) == (ranks or 1, 2)


def test_hello(built, outside, root):
    folder, _ = built(root / "apps/examples/hello")
    for ranks in (None, 1, 3):
        assert outside(folder / "hello", ranks=ranks).stdout.splitlines() == greetings(ranks)


def test_embed_mpi(built, outside, root):
    folder, _ = built(root / "apps/examples/embed_mpi")
    printed = [outside(folder / "embed_mpi", ranks=ranks).stdout for ranks in (None, 1, 3)]
    assert printed == [printed[0]] * 3
    # The 3000 cells of half a sine wave add up to 2 * 3001 / pi.
    assert printed[0].endswith("1910.5, peak 1\nconverged; the analysts agree with the solver\n")


def test_custom_kind(built, outside, root, prefix):
    folder, _ = built(root / "apps/examples/custom_kind")
    program = folder / "custom_kind"
    with_plugin = [prefix / "bin/troupe", "run", folder / "primes_plugin.toml"]
    for ranks in (None, 1, 3):
        assert outside(program, ranks=ranks).stdout == "78498 primes\n"
        assert outside(program, folder / "../primes.toml", ranks=ranks).stdout == "9592 primes\n"
        assert outside(*with_plugin, ranks=ranks).stdout == "9592 primes\n"
    assert "absent.toml" in outside(program, "absent.toml", status=2).stderr


def test_the_package_serves_a_project_in_c_and_cxx(built, outside):
    folder, log = built(HERE / "package")
    assert "learn.reader" in log
    assert outside(folder / "package_user").stdout.split() == ["reader", "broker", "learner"]


@pytest.fixture
def same_caf(build):
    """The setting that saves another project from building CAF again."""
    return f"-DCMAKE_PREFIX_PATH={build}/caf/prefix"


def test_makefiles_are_generated_without_cuda(execute, root, same_caf):
    settings = ["-G", "Unix Makefiles", "-DTROUPE_CUDA=OFF", same_caf]
    execute(CMAKE, "-S", root, "-B", ".", *settings, timeout=120)


def test_fetch_content(execute, root, tmp_path, same_caf):
    if not (root / ".git").exists():
        pytest.skip("the source tree is not a git checkout")
    origin = tmp_path / "origin"
    tracked = execute("git", "-c", f"safe.directory={root}", "ls-files", "-z", cwd=root).stdout
    for name in tracked.split("\0"):
        if (root / name).is_file():
            (origin / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(root / name, origin / name)
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    alone = {"GIT_CONFIG_GLOBAL": os.devnull}
    for command in ("init --initial-branch=main", "add --force .", "commit --message=Snapshot"):
        execute(*git, *command.split(), cwd=origin, env=alone)

    settings = [f"-DTROUPE_URL={origin.as_uri()}", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON", same_caf]
    execute(CMAKE, "-S", HERE / "fetch", "-B", "build", *settings, timeout=120)
    commands = json.loads((tmp_path / "build/compile_commands.json").read_text())
    extras = re.compile("-src/(tests|apps/bench|apps/examples)/")
    (own,) = (each for each in commands if extras.search(each["file"]))
    assert own["file"].endswith("hello.cpp")
    assert not re.search(" -(O|W|ffp|DNDEBUG)", own["command"])

    execute(CMAKE, "--build", "build", "--target", "hello", env=TOOLS, timeout=600)
    for ranks in (None, 3):
        assert execute("build/hello", ranks=ranks).stdout.splitlines() == greetings(ranks)
