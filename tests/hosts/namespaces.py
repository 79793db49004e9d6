"""Namespaces of a test's own, and jobs that a test interferes with while they run."""

import os
import signal
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from conftest import RANK, alive, wait_until

# ip and tc are not on every user's PATH.
ENVIRONMENT = {**os.environ, "PATH": os.environ["PATH"] + ":/usr/sbin:/sbin"}

# The addresses exist only inside the two namespaces.
SUBNET, NEAR, FAR = "192.0.2.0/24", "192.0.2.1", "192.0.2.2"
SET_UP = "hostname {}; ip address add {}/24 dev cable; ip link set cable up; ip link set lo up"


class Namespace:
    """Lasts as long as its holder, a process that ends when this one closes its input."""

    def __init__(self, holder, kinds, as_user):
        self.pid = holder.pid
        self.as_user = as_user
        user = ["--user", "--preserve-credentials"] if as_user else []
        self.enter = ["nsenter", f"--target={self.pid}", *user, *kinds]

    def shell(self, script, check=True):
        words = [*self.enter, "sh", "-ec", script]
        return subprocess.run(words, env=ENVIRONMENT, check=check, timeout=60).returncode == 0

    def require(self, script):
        if not self.shell(script, check=False):
            pytest.skip(f"this system does not allow in a namespace: {script}")


@contextmanager
def namespace(*kinds, within=None):
    """New namespaces of these kinds, such as --net. A user without privileges gets root's there."""
    starts = (
        [([], False), (["--map-root-user"], True)] if within is None else [([], within.as_user)]
    )
    for flags, as_user in starts:
        words = [*(within.enter if within else []), "unshare", *flags, *kinds]
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        with subprocess.Popen([*words, "sh", "-c", "echo; exec cat"], **pipes) as holder:
            if holder.stdout.readline():
                yield Namespace(holder, kinds, as_user)
                return
    pytest.skip(f"this system does not allow unshare {' '.join(kinds)}")


def end_processes_in(host):
    """Daemons stay behind, as mpirun's does after a job whose link was cut."""
    own = os.readlink(f"/proc/{host.pid}/ns/net")
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if os.readlink(process / "ns/net") == own:
                os.kill(int(process.name), signal.SIGKILL)


@contextmanager
def two_hosts():
    """Network namespaces with names of their own, joined by a virtual cable."""
    with namespace("--net", "--uts") as near, namespace("--net", "--uts", within=near) as far:
        near.require(f"ip link add cable type veth peer name cable netns {far.pid}")
        near.shell(SET_UP.format("near", NEAR))
        far.shell(SET_UP.format("far", FAR))
        # The carrier comes up to a second later, and some transports look for it only once.
        for host in (near, far):
            host.shell("until ip link show cable | grep -q 'state UP'; do sleep 0.02; done")
        try:
            yield near, far
        finally:
            end_processes_in(far)
            end_processes_in(near)


class Farm:
    """A farm whose ranks each run one command until the test lets them go."""

    WRAPPER = f'echo $$ > "rank.{RANK}"; exec "$@"'
    COMMAND = "echo $$ > command.{}; until [ -e go ]; do sleep 0.1; done; echo done\n"

    def __init__(self, process, folder, ranks):
        self.process = process
        self.folder = folder
        self.commands = [self.read_pid(f"command.{each}") for each in range(ranks)]
        self.ranks = [self.read_pid(f"rank.{each}") for each in range(ranks)]

    def read_pid(self, name):
        file = self.folder / name
        wait_until(lambda: file.exists() and file.read_text().endswith("\n"))
        return int(file.read_text())

    def ending(self, timeout):
        status = self.process.wait(timeout)
        return status, *((self.folder / name).read_text() for name in ("output", "errors"))

    def complete(self):
        (self.folder / "go").touch()
        status, output, errors = self.ending(timeout=60)
        assert (status, output) == (0, "done\n" * len(self.ranks)), errors

    def fail(self, timeout, status=1):
        """Waits for the whole job to fail, and returns Troupe's messages."""
        ended_with, _, errors = self.ending(timeout)
        assert ended_with == status, errors
        wait_until(lambda: not any(map(alive, self.ranks + self.commands)))
        return [line for line in errors.splitlines() if line.startswith("troupe: ")]


@contextmanager
def running_farm(launcher, binary, folder, ranks, stall_timeout):
    (folder / "commands").write_text("".join(map(Farm.COMMAND.format, range(ranks))))
    words = [
        *launcher,
        "-n",
        str(ranks),
        "sh",
        "-c",
        Farm.WRAPPER,
        "sh",
        binary,
        "farm",
        "commands",
    ]
    words += ["--quiet", "--threads=1", f"--set=runtime.stall_timeout={stall_timeout}"]
    # Not pipes, since a daemon that outlives mpirun would keep them open.
    with (
        (folder / "output").open("w") as output,
        (folder / "errors").open("w") as errors,
        subprocess.Popen(
            words,
            cwd=folder,
            env=ENVIRONMENT,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=errors,
        ) as process,
    ):
        farm = None
        try:
            yield (farm := Farm(process, folder, ranks))
        finally:
            for pid in filter(alive, farm.ranks if farm else []):
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            process.kill()
