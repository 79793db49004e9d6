"""Full and read-only disks, inputs that one rank lacks, and closed pipes."""

from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from conftest import MPIRUN, RANK
from namespaces import namespace

SEARCH = "evolve --expr x[0]^2+x[1]^2 --dim 2 --bounds=-1:1 --evaluations 500"
WRITERS = {
    "train": "train -d in.vw -f disk/old",
    "sort": "sort in.npy -o disk/old",
    "evolve": f"{SEARCH} --csv disk/old",
}


@pytest.fixture(autouse=True)
def inputs(tmp_path):
    (tmp_path / "in.vw").write_text("1 | a b\n-1 | b c\n" * 100)
    np.save(tmp_path / "in.npy", np.arange(50_000, 0, -1, "i4"))
    (tmp_path / "in.csv").write_text("a,b\n" + "2,1\n1,2\n" * 100)
    (tmp_path / "commands").write_text("echo one\n")


class Disk:
    """A small file system that only commands started through `run` see, as the folder `disk`."""

    def __init__(self, mounts, execute, binary, folder):
        self.mounts = mounts
        self.mount_point = folder / "disk"
        self.mount_point.mkdir()
        mounts.require(f"mount -t tmpfs -o size=1m tmpfs '{self.mount_point}'")
        self.path = Path(f"/proc/{mounts.pid}/root{self.mount_point}")
        self.execute = partial(execute, *mounts.enter, "env", "-C", folder)
        self.binary = binary

    def run(self, *words, ranks=None, **options):
        # The launcher goes inside too, since it may refuse ranks that seem to be another user's.
        launcher = [] if ranks is None else [MPIRUN, "-n", ranks]
        return self.execute(*launcher, self.binary, *words, "--quiet", **options)

    def fill(self):
        with (self.path / "filler").open("wb", buffering=0) as filler, suppress(OSError):
            while True:
                filler.write(bytes(4096))

    def make_room(self):
        (self.path / "filler").unlink()

    def make_read_only(self):
        self.mounts.require(f"mount -o remount,bind,ro '{self.mount_point}'")

    def files(self):
        found = [each for each in self.path.rglob("*") if each.is_file() and each.name != "filler"]
        return {str(each.relative_to(self.path)): each.read_bytes() for each in found}


@pytest.fixture
def disk(execute, troupe_binary, tmp_path):
    with namespace("--mount") as mounts:
        yield Disk(mounts, execute, troupe_binary, tmp_path)


@pytest.mark.parametrize("job", WRITERS)
def test_a_full_disk_leaves_the_old_output(disk, job):
    (disk.path / "old").write_text("old")
    disk.fill()
    errors = disk.run(*WRITERS[job].split(), ranks=2, status=1).stderr
    assert errors.count("disk/old: cannot write: No space left on device") == 1
    assert disk.files() == {"old": b"old"}


def test_a_full_disk_leaves_a_journal_that_resumes(disk, tmp_path):
    farm = ["farm", "commands", "--journal=disk/journal", "--resume", "--json"]
    disk.run(*farm)
    before = disk.files()["journal"]
    (tmp_path / "commands").write_text("echo one\n" + "".join(f": {n}\n" for n in range(150)))
    disk.fill()
    errors = disk.run(*farm, ranks=2, status=1).stderr
    assert errors.count("disk/journal: cannot write: No space left on device") == 1
    assert disk.files()["journal"].startswith(before)
    disk.make_room()
    result = disk.run(*farm)
    assert result.json["succeeded"] == 151
    assert "one" not in result.stdout.splitlines()


def test_a_full_disk_leaves_the_previous_checkpoint(disk):
    search = ["evolve", "--command=[ -e fast ] || sleep 0.1; echo {a}", "--param=a=real:0:1"]
    search += ["--evaluations=60", "--threads=1", "--json"]
    resumable = [*search, "--checkpoint=disk/saved", "--resume"]
    disk.run(*resumable, "--time-limit=0.2", status=75)
    before = disk.files()
    disk.fill()
    errors = disk.run(*resumable, "--checkpoint-every=0.05", ranks=2, status=1).stderr
    assert errors.count("No space left on device") == 1
    assert "disk/saved/" in errors
    assert disk.files() == before
    disk.make_room()
    (disk.mount_point.parent / "fast").touch()
    assert disk.run(*resumable).json["best_x"] == disk.run(*search).json["best_x"]


@pytest.mark.parametrize("words", [*WRITERS.values(), "farm commands --journal disk/new"])
def test_an_unwritable_output_is_refused(disk, words):
    (disk.path / "old").write_text("old")
    disk.make_read_only()
    result = disk.run(*words.split(), ranks=2, status=2)
    assert result.stderr.count("Read-only file system") == 1
    assert words.split()[-1] in result.stderr
    assert (result.stdout, disk.files()) == ("", {"old": b"old"})


TUNING = """
[actors]
trials = { kind = "tasks", on = "each-rank", task = { kind = "learn.holdout", data = "in.vw" } }
[actors.search]
kind = "evolve"
space.learning_rate.real = [0.1, 1.0]
uses.evaluate = "trials"
csv = "old"
"""


@pytest.mark.parametrize(
    ("words", "missing"),
    [
        ("train -d in.vw -f old", "in.vw"),
        ("sort in.npy -o old", "in.npy"),
        ("sort in.csv --by a -o old", "in.csv"),
        ("run tuning.toml", "in.vw"),
        ("run tuning.toml", "tuning.toml"),
        ("farm commands --set farm.on=1", "commands"),
    ],
)
def test_a_rank_that_cannot_see_an_input_is_named(execute, troupe_binary, tmp_path, words, missing):
    (tmp_path / "old").write_text("old")
    (tmp_path / "tuning.toml").write_text(TUNING)
    files = list(tmp_path.iterdir())
    (tmp_path / "other").mkdir()
    for file in files:
        if file.name != missing:
            (tmp_path / "other" / file.name).symlink_to(file)
    script = f'[ "{RANK}" = 0 ] || cd other; exec "$@" --quiet'
    errors = execute(
        "sh", "-c", script, "-", troupe_binary, *words.split(), ranks=2, status=2
    ).stderr
    [message] = errors.splitlines()
    assert missing in message
    assert "rank 1" in message
    assert (tmp_path / "old").read_text() == "old"


@pytest.mark.parametrize(
    "words",
    [
        "train -d in.vw -p - -f old",
        "sort in.npy -o - --indices old",
        f"{SEARCH} --csv old",
        "farm endless --threads 2",
    ],
)
def test_a_closed_pipe_fails_the_job(execute, troupe_binary, tmp_path, words):
    (tmp_path / "old").write_text("old")
    (tmp_path / "endless").write_text("echo one\nsleep 600\n")
    script = 'exec > >(true); wait $!; exec "$@" --quiet'
    result = execute("bash", "-c", script, "-", troupe_binary, *words.split(), ranks=2, status=1)
    assert result.stderr.count("standard output: cannot write: Broken pipe") == 1
    assert (tmp_path / "old").read_text() == "old"


@pytest.mark.parametrize(("source", "ranks"), [("large.npy", None), ("large.npy", 2), ("-", None)])
def test_a_full_temporary_folder_is_named_with_the_room_needed(disk, tmp_path, source, ranks):
    np.save(tmp_path / "large.npy", np.zeros(2**22, "f4"))
    (tmp_path / "old").write_text("old")
    given = (b"1\n" * 2**20) if source == "-" else b""
    flags = ["--memory=8M", "--temp-dir=disk", "-o", "old"]
    stderr = disk.run("sort", source, *flags, stdin=given, ranks=ranks, status=1).stderr
    needed = "at least 1." if source == "-" else "about 16.0 MiB"
    assert "disk" in stderr
    assert f"the sort needs {needed}" in stderr
    assert (tmp_path / "old").read_text() == "old"
    assert not disk.files()
