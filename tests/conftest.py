"""Fixtures for tests that run the built program.

CTest sets TROUPE_BINARY. Without it, the tests use build/bin/troupe.
"""

import json
import os
import re
import shlex
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent

MPIRUN = os.environ.get("TROUPE_MPIRUN", "mpirun")
# Whose launcher that is. Some tests depend on how it ends a job, or reaches another host.
IS_MPICH = b"HYDRA" in (_about := subprocess.check_output([MPIRUN, "--version"], timeout=60))
IS_OPEN_MPI_5 = b"(Open MPI) 5" in _about

# The status of mpirun when a rank was killed.
KILLED = signal.SIGKILL if IS_MPICH else 128 + signal.SIGKILL
# In a shell that mpirun has started, the rank.
RANK = "$PMI_RANK" if IS_MPICH else "$OMPI_COMM_WORLD_RANK"

# Lets Open MPI start any number of ranks as root, and keeps its own notices out of standard error.
os.environ |= {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_orte_execute_quiet": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    # After a nonzero exit, mpirun otherwise sleeps between the signals that it sends.
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
}
if IS_OPEN_MPI_5:
    # Probing for other transports more than doubles the start-up, and prints warnings.
    os.environ |= {"OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,sm"}
if IS_MPICH:
    # UCX's memory hooks serve only RDMA networks, and setting them up is most of the start-up.
    os.environ["UCX_MEM_EVENTS"] = "n"

# No option keeps Open MPI 5 from adding these after a nonzero exit. The second is about a rank that
# it has just ended.
EXIT_NOTICE = re.compile(
    r"^-{70,}\nprterun detected that one or more .*?^-{70,}\n"
    r"|^\[\S+\] PMIX ERROR: PMIX_ERR_UNREACH in file server/[^\n]*\n",
    re.S | re.M,
)
# Otherwise Open MPI 5 may move the start of a line from standard output to standard error.
KEEP_STREAMS_APART = ["--output", ":raw"] if IS_OPEN_MPI_5 else []

# Covers the build folder and the checkout with empty ones, and runs the remaining arguments.
# A conda environment in the build folder stays, since it takes the place of the system's packages.
HIDE = """
[ ! -d "$1/env" ] || { exec 9<"$1/env"; environment=/proc/self/fd/9; }
mount -t tmpfs none "$1"
mount -t tmpfs none "$2"
[ -z "${environment:-}" ] || { mkdir -p "$1/env"; mount -c --rbind "$environment" "$1/env"; }
shift 2
exec "$@"
"""


@dataclass
class Result:
    returncode: int
    stdout: str
    stderr: str

    @property
    def json(self):
        """The object that --json printed as the last line."""
        return json.loads(self.stdout.splitlines()[-1])


def wait_until(condition, process=None):
    """Fails if it takes two minutes, or if `process` ends first."""
    deadline = time.monotonic() + 120
    while not condition():
        assert process is None or process.poll() is None, f"{process.args} ended first"
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.003)


def lines(path):
    return path.read_text().splitlines() if path.exists() else []


def status_fields(pid):
    """The fields of /proc/PID/stat from the state on, or none if the process is gone."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return []


def alive(pid):
    return status_fields(pid)[:1] not in ([], ["Z"])


def parent_of(pid):
    fields = status_fields(pid)
    return int(fields[1]) if fields else None


def children_of(*parents):
    pids = (int(name) for name in os.listdir("/proc") if name.isdigit())
    return sorted(pid for pid in pids if parent_of(pid) in parents)


def ranks_of(launcher):
    """MPICH has a proxy between its launcher and the ranks."""
    started = children_of(launcher.pid)
    return children_of(*started) if IS_MPICH else started


def _stop(process):
    """Ends a process group, TERM first so that mpirun takes its ranks along."""
    os.killpg(process.pid, signal.SIGTERM)
    try:
        process.wait(5)
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, signal.SIGKILL)


@pytest.fixture(scope="session")
def root():
    """The top of the source tree."""
    return ROOT


@pytest.fixture(scope="session")
def troupe_binary():
    binary = Path(os.environ.get("TROUPE_BINARY", ROOT / "build/bin/troupe")).resolve()
    assert binary.is_file(), f"{binary} is not built; run scripts/build or set TROUPE_BINARY"
    return binary


@pytest.fixture(scope="session")
def build(troupe_binary):
    return troupe_binary.parent.parent


@pytest.fixture(scope="session")
def hiding(root, build, tmp_path_factory):
    """Words that put the checkout and the build folder out of a command's reach, if any can."""
    if any(tmp_path_factory.getbasetemp().is_relative_to(each) for each in (root, build)):
        return []
    for flags in (["--mount"], ["--mount", "--map-root-user"]):
        words = ["unshare", *flags, "sh", "-ec", HIDE, "hide", build, root]
        if subprocess.run([*words, "true"], capture_output=True, check=False).returncode == 0:
            return words
    return []


@pytest.fixture(scope="session")
def mpirun():
    return MPIRUN


@pytest.fixture
def execute(tmp_path, tmp_path_factory, mpirun):
    """Runs any command, by default in the test's own folder, and returns a Result.

    ranks: None for no launcher, or a count for mpirun.
    stdin: text or bytes, which arrive through a pipe.
    bulky: whether it prints many megabytes.
    status: the exit status to insist on, or None for any.
    """

    def run(
        *command, ranks=None, stdin=b"", cwd=tmp_path, env=None, timeout=60, status=0, bulky=False
    ):
        launcher = [] if ranks is None else [mpirun, *KEEP_STREAMS_APART, "-n", ranks]
        given = stdin.encode() if isinstance(stdin, str) else stdin
        printed = None
        if IS_MPICH and ranks is not None and len(given) > 60_000:
            # Its launcher gives up on more than a pipe holds, so rank 0 gets a pipe of its own.
            held = tmp_path_factory.mktemp("stdin") / "input"
            held.write_bytes(given)
            launcher += ["bash", "-c", f'[ {RANK} != 0 ] || exec < <(cat "$0"); exec "$@"', held]
            given = b""
        if IS_OPEN_MPI_5 and ranks is not None and bulky:
            # Its launcher's time grows as the square of the output.
            printed = tmp_path_factory.mktemp("stdout") / "output"
            launcher += ["sh", "-c", 'exec "$@" >> "$0"', printed]
        words = [str(word) for word in [*launcher, *command]]
        with subprocess.Popen(
            words,
            cwd=cwd,
            env={**os.environ, **(env or {})},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        ) as process:
            try:
                streams = process.communicate(given, timeout=timeout)
            except subprocess.TimeoutExpired:
                _stop(process)
                pytest.fail(f"{words} did not end within {timeout} s")
        output, errors = (each.decode(errors="replace") for each in streams)
        output = printed.read_text() if printed else output
        result = Result(process.returncode, output, EXIT_NOTICE.sub("", errors))
        if status is not None:
            assert result.returncode == status, f"{words}\n{result.stdout}\n{result.stderr}"
        return result

    return run


@pytest.fixture
def troupe(execute, troupe_binary):
    """Like `execute`, for the built program: troupe("train", "-d", path, ranks=2).json"""
    return lambda *arguments, **options: execute(troupe_binary, *arguments, **options)


@pytest.fixture
def compile_as(execute, build):
    """Runs the compiler with the flags of one of Troupe's libraries."""

    def run(library, *words, **options):
        entries = json.loads((build / "compile_commands.json").read_text())
        entry = next(each for each in entries if f"/troupe_{library}.dir/" in each["command"])
        flags = shlex.split(entry["command"].partition(" -o ")[0])
        return execute(*flags, *words, cwd=entry["directory"], **options)

    return run


@pytest.fixture(scope="session")
def test_data():
    """The folder of reference data that is too large for the repository."""
    folder = os.environ.get("TROUPE_TEST_DATA")
    if not folder:
        pytest.skip("TROUPE_TEST_DATA does not name a folder of reference data")
    assert Path(folder).is_dir(), f"TROUPE_TEST_DATA={folder} is not a folder"
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def glosses(tmp_path_factory):
    """The demo's training file, derived from WordNet."""
    path = tmp_path_factory.mktemp("data") / "glosses.vw"
    wordnet = os.environ.get("TROUPE_WORDNET", "/usr/share/wordnet")
    words = [ROOT / "scripts/make-glosses", "--wordnet", wordnet, path]
    subprocess.run(words, check=True, timeout=120)
    return path
